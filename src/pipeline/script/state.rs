//! A Lua state with one script in its sandbox.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use mlua::chunk::ChunkMode;
use mlua::state::GcMode;
use mlua::{Error, Function, IntoLua, Lua, LuaOptions, StdLib};

use super::budget::Budget;
use super::headers::Borrowed;
use super::{Given, Script, Value, json, library, stack, strings};
use crate::options::Node;

const SANDBOX: &str = include_str!("sandbox.lua");
const SANDBOX_NAME: &str = "(sandbox)";
/// A script may put a whole event into its error.
const MAX_REASON_BYTES: usize = 300;

pub type Read<'r> = dyn FnMut(Value<'_>) -> Result<(), String> + 'r;

pub struct State {
    lua: Lua,
    run: Function,
    locate: Function,
    budget: Arc<Budget>,
    borrowed: Box<Borrowed>,
    loaded_bytes: usize,
}

pub enum Failure {
    /// With its file and line.
    Script(String),
    /// What the script gave back is of no use.
    Result(String),
    Memory,
}

impl State {
    pub fn new(script: &Script) -> mlua::Result<Self> {
        let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::UTF8, LuaOptions::default())?;
        let (budget, name) = (Arc::<Budget>::default(), script.name.clone());
        strings::install(&lua, &budget)?;
        json::install(&lua, &budget)?;
        library::install(&lua, &budget)?;

        let (for_errors, for_catching) = (budget.clone(), budget.clone());
        let locate = lua.create_function(move |lua, error| Ok(locate(lua, &name, &for_errors, error)))?;
        let is_spent = lua.create_function(move |_, ()| Ok(for_catching.is_spent()))?;
        // Each run passes the script a table of globals of its own.
        let chunk = lua.load(format!("local _ENV = ...; {}", script.text)).set_name(format!("={}", script.name));
        let chunk = chunk.set_mode(ChunkMode::Text).into_function()?;
        let options = if script.options == Node::Null { &Node::Map(Vec::new()) } else { &script.options };
        let sandbox = lua.load(SANDBOX).set_name(format!("={SANDBOX_NAME}"));
        let borrowed = Box::<Borrowed>::default();
        // SAFETY: the state keeps the box, and is the only way into Lua.
        let copy_headers = unsafe { borrowed.install(&lua) }?;
        let run = sandbox.call((chunk, script.entry, options, &locate, is_spent, copy_headers))?;

        // SAFETY: it keeps the budget too.
        unsafe { stack::count_steps(&lua, &budget) }?;
        // What an event leaves behind dies young.
        lua.gc_set_mode(GcMode::Generational(Default::default()));
        Ok(Self { loaded_bytes: lua.used_memory(), lua, run, locate, budget, borrowed })
    }

    /// What it takes between events, with room for their garbage.
    pub fn resting_bytes(&self) -> usize {
        2 * self.loaded_bytes
    }

    /// Without an event, it only loads the script.
    pub fn call(
        &self,
        given: Option<&Given<'_>>,
        size: usize,
        memory: usize,
        read: &mut Read<'_>,
    ) -> Result<(), Failure> {
        self.budget.reset(size, memory);
        _ = self.lua.set_memory_limit(memory);
        let mut outcome = Err(Failure::Memory);
        // Only a want of memory fails the call itself.
        _ = stack::call(&self.lua, &self.run, &self.locate, &self.borrowed, given, &mut |result| {
            outcome = match result {
                _ if self.budget.lacks_memory.load(Relaxed) => Err(Failure::Memory),
                Ok(value) => read(value).map_err(Failure::Result),
                Err(Value::Text(reason)) if reason != b"not enough memory" => {
                    let reason = String::from_utf8_lossy(reason);
                    Err(Failure::Script(reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned()))
                }
                Err(_) => Err(Failure::Memory),
            }
        });
        outcome
    }
}

/// Makes any error text that begins with the script's file and line.
fn locate(lua: &Lua, name: &str, budget: &Budget, error: mlua::Value) -> String {
    let text = match &error {
        mlua::Value::Error(error) => {
            budget.lacks_memory.fetch_or(matches!(cause(error), Error::MemoryError(_)), Relaxed);
            describe(error)
        }
        mlua::Value::String(text) => text.to_string_lossy(),
        other => format!("the error is a {}, not text", other.type_name()),
    };
    if text.strip_prefix(name).is_some_and(|rest| rest.starts_with(':')) {
        return text;
    }
    let text = text.strip_prefix(SANDBOX_NAME).and_then(|rest| rest.split_once(": ")).map_or(&text[..], |it| it.1);
    let line_at = |level| {
        lua.inspect_stack(level, |frame| {
            frame.current_line().filter(|_| frame.source().short_src.as_deref() == Some(name))
        })
    };
    match (1..20).map_while(line_at).flatten().next() {
        Some(line) => format!("{name}:{line}: {text}"),
        None => format!("{name}: {text}"),
    }
}

fn cause(error: &Error) -> &Error {
    if let Error::CallbackError { cause: inner, .. } = error { cause(inner) } else { error }
}

pub fn describe(error: &Error) -> String {
    match cause(error) {
        // A traceback follows an error that has passed through a library function.
        Error::RuntimeError(message) => message.split("\nstack traceback:").next().unwrap_or_default().to_owned(),
        Error::SyntaxError { message, .. } => message.clone(),
        other => other.to_string(),
    }
}

impl IntoLua for &Node {
    fn into_lua(self, lua: &Lua) -> mlua::Result<mlua::Value> {
        match self {
            Node::Null => Ok(mlua::Nil),
            Node::Text(text) => text.as_str().into_lua(lua),
            Node::List(items) => lua.create_sequence_from(items)?.into_lua(lua),
            Node::Map(entries) => {
                lua.create_table_from(entries.iter().map(|(key, node)| (&key[..], node)))?.into_lua(lua)
            }
        }
    }
}
