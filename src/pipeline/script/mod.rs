//! Lua scripts, for the `lua` interceptor and serializer.
//!
//! A script starts afresh for each event and sees nothing else, so a run can be repeated. That is how its memory grows: a
//! run that needs more is charged for more, and starts again.

mod budget;
mod headers;
mod json;
mod library;
mod pattern;
mod stack;
mod state;
mod strings;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::{Arena, Charset, Event, Identity};
use crate::options::{Nested, Node, Place, Problem, Section, Size};
use crate::pipeline::template::Input;
use crate::process::memory::Charge;
pub use headers::Replaced;
#[cfg(fuzzing)]
pub use pattern::Matcher;
pub use stack::{Table, Value};
use state::{Failure, State};

/// The most events that a script may make of one, and the most cells.
pub const MAX_RESULTS: usize = 10_000;
const FIRST_MEMORY_BYTES: usize = 64 << 10;
const MAX_MEMORY_BYTES: usize = 16 << 20;
/// A script may hold this many copies of its event beside that.
const EVENT_COPIES: usize = 4;
/// Lua cuts a longer name short in its messages.
const MAX_NAME_BYTES: usize = 59;

/// Runs a Lua script.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Script")]
pub struct ScriptOptions {
    /// The script's text. This or `file` is required.
    script: Option<String>,
    /// A file that holds the script.
    file: Option<String>,
    /// Any values, which the script gets as `options`. Like headers they are text, so use `tonumber`. Default: none.
    #[serde(default, rename = "options")]
    _options: Nested,
}

pub struct Script {
    /// Of the file that it is written in.
    name: String,
    text: String,
    /// The function that it defines.
    entry: &'static str,
    options: Node,
    idle: Mutex<Vec<State>>,
}

/// An event as a script gets it.
pub struct Given<'a> {
    pub event: &'a Event<'a>,
    /// In UTF-8, if it is text.
    pub body: &'a [u8],
    pub identity: Identity,
    /// `None` if the `timestamp` header is no time.
    pub time: Option<i64>,
}

impl<'a> Given<'a> {
    pub fn new(event: &'a Event<'a>, identity: Identity, arena: &'a Arena) -> Self {
        let (bytes, charset) = (event.body.bytes(), event.body.charset());
        let text = (charset != Charset::Utf8).then(|| charset.decode(bytes).ok()).flatten();
        let body = text.map_or(bytes, |text| arena.alloc_slice_copy(text.as_bytes()));
        Self { event, body, identity, time: Input { event, identity, host: "", arena }.time().ok() }
    }
}

impl Script {
    /// Refuses a script that does not compile, fails as it loads, or does not define the function `entry`.
    pub fn read(options: ScriptOptions, section: &Section<'_>, entry: &'static str) -> Option<Self> {
        let (key, file, text) = match (options.script, options.file) {
            (Some(text), None) => {
                // Blank lines make Lua count as the configuration does. A block begins on the line after its key.
                let place = section.get("script").place();
                let before = place.line.unwrap_or(1) - usize::from(!text.contains('\n'));
                ("script", place.file, "\n".repeat(before) + &text)
            }
            (None, Some(file)) => ("file", file.clone(), section.get("file").read_file(file.trim())?),
            _ => return section.fail("set either `script` or `file`"),
        };
        let name = Path::new(file.trim()).file_name().unwrap_or_default().to_string_lossy();
        let name = name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned();
        let script = Self { name, text, entry, options: section.get("options").node().clone(), idle: Mutex::default() };
        let Err(error) = script.call(None, &mut |_| Ok(())) else { return Some(script) };
        let located = error.strip_prefix(&format!("{}:", script.name)).and_then(|rest| rest.split_once(": "));
        match located.and_then(|(line, message)| Some((line.parse().ok()?, message))) {
            Some((line, message)) => {
                let place = Place { file: file.trim().into(), line: Some(line), ..section.get(key).place() };
                section.include([Problem::error(place, message)]);
            }
            None => section.get(key).error(error),
        }
        None
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    /// Shows `read` what the script makes of an event. An error begins with the script's file.
    pub fn run(&self, given: &Given<'_>, mut read: impl FnMut(Value<'_>) -> Result<(), String>) -> Result<(), String> {
        self.call(Some(given), &mut read)
    }

    fn call(&self, given: Option<&Given<'_>>, read: &mut state::Read<'_>) -> Result<(), String> {
        let size = given.map_or(0, |given| given.event.size());
        let idle = self.idle.lock().unwrap().pop();
        let state = idle.map_or_else(|| State::new(self), Ok).map_err(|error| state::describe(&error))?;
        let (mut memory, mut charge) = (FIRST_MEMORY_BYTES, Charge::default());
        let result = loop {
            let limit = state.resting_bytes() + memory + EVENT_COPIES * size;
            charge.raise_to(limit).map_err(|exhausted| format!("{}: {exhausted}", self.name))?;
            match state.call(given, size, limit, read) {
                Ok(()) => break Ok(()),
                Err(Failure::Script(reason)) => break Err(reason),
                Err(Failure::Result(reason)) => break Err(format!("{}: {reason}", self.name)),
                Err(Failure::Memory) if memory < MAX_MEMORY_BYTES => memory *= 16,
                Err(Failure::Memory) => {
                    let limit = Size(MAX_MEMORY_BYTES as u64);
                    return Err(format!("{}: the script needs more than its {limit} of memory", self.name));
                }
            }
        };
        // A state that has grown would keep what it no longer needs.
        if memory == FIRST_MEMORY_BYTES && size <= FIRST_MEMORY_BYTES {
            self.idle.lock().unwrap().push(state);
        }
        result
    }
}
