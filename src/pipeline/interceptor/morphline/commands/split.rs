//! `split` and `splitKeyValue`.

use std::ops::Range;

use memchr::memmem::Finder;
use serde::Deserialize;

use super::Command;
use crate::java;
use crate::java::regex::{Regex, StepLimit};
use crate::pipeline::interceptor::morphline::dictionary::{self, Dictionary};
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

enum Separator {
    Byte(u8),
    Literal(Box<Finder<'static>>),
    Regex(Box<Regex>),
}

impl Separator {
    fn read(command: &ConfigPlace<'_>, text: &str, is_regex: bool) -> Option<Self> {
        let dictionary = Dictionary::read(command);
        let place = command.get("separator");
        match text {
            "" => place.fail("it must not be empty"),
            _ if is_regex && !place.is_absent() => dictionary.compile(&place).map(Box::new).map(Self::Regex),
            _ if text.len() == 1 => text.bytes().next().map(Self::Byte),
            _ => Some(Self::Literal(Box::new(Finder::new(text).into_owned()))),
        }
    }

    /// Gives `visit` each place where it occurs in `text`, until that returns false.
    fn visit<'a>(
        &self,
        text: &str,
        mut visit: impl FnMut(Range<usize>) -> Result<bool, CommandError<'a>>,
    ) -> Result<(), CommandError<'a>> {
        let mut goes_on = |found: Result<_, StepLimit>| match found.map_err(CommandError::from).and_then(&mut visit) {
            Ok(true) => None,
            ended => Some(ended.map(drop)),
        };
        let ended = match self {
            Self::Byte(byte) => {
                memchr::memchr_iter(*byte, text.as_bytes()).find_map(|start| goes_on(Ok(start..start + 1)))
            }
            Self::Literal(finder) => {
                finder.find_iter(text.as_bytes()).find_map(|start| goes_on(Ok(start..start + finder.needle().len())))
            }
            Self::Regex(regex) => regex.captures_iter(text).find_map(|found| goes_on(found.map(|it| it.range()))),
        };
        ended.unwrap_or(Ok(()))
    }

    fn is_quick(&self) -> bool {
        !matches!(self, Self::Regex(regex) if !regex.is_linear())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SplitOptions {
    input_field: String,
    output_field: Option<String>,
    output_fields: Option<Vec<String>>,
    separator: String,
    #[serde(default)]
    is_regex: Switch<false>,
    #[serde(default)]
    limit: i64,
    #[serde(default)]
    add_empty_strings: Switch<false>,
    #[serde(default)]
    trim: Switch<true>,
}

struct Split {
    separator: Separator,
    options: SplitOptions,
}

pub fn split(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let options: SplitOptions = place.sharing(&dictionary::KEYS).read()?;
    if options.output_field.is_some() == options.output_fields.is_some() {
        place.error("expected either `outputField` or `outputFields`");
    }
    match Separator::read(place, &options.separator, options.is_regex.0)? {
        Separator::Regex(regex) if regex.is_whole_match("") == Ok(true) => {
            place.get("separator").fail("it must not match the empty text")
        }
        separator => Some(Box::new(Split { separator, options })),
    }
}

impl Command for Split {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        record.for_each(&self.options.input_field, |record, value| self.split(workspace.text(value)?, record))
    }

    fn is_quick(&self) -> bool {
        self.separator.is_quick()
    }
}

impl Split {
    /// Follows Guava's `Splitter`, where an omitted piece does not count towards the limit.
    fn split<'a>(&'a self, text: &'a str, record: &mut Record<'a>) -> Result<(), CommandError<'a>> {
        let SplitOptions { output_field, output_fields, limit, add_empty_strings: Switch(keeps_empty), .. } =
            &self.options;
        let is_space = |it: char| self.options.trim.0 && (it.is_whitespace() || it == '\u{180E}');
        let names = output_fields.as_deref().unwrap_or_default();
        let mut add = |number: usize, piece: &'a str| match output_field.as_ref().or(names.get(number)) {
            Some(name) if !name.is_empty() && (*keeps_empty || !piece.is_empty()) => {
                record.add(name, Value::Text(piece))
            }
            _ => Ok(()),
        };
        let (mut start, mut count) = (0, 0);
        let mut rest = None;
        self.separator.visit(text, |separator| {
            let led = text[start..separator.start].trim_start_matches(is_space);
            let piece = led.trim_end_matches(is_space);
            if !piece.is_empty() || *keeps_empty || output_field.is_none() {
                if usize::try_from(*limit) == Ok(count + 1) || (output_field.is_none() && count == names.len()) {
                    // Guava trims the start of the last piece only as far as its first separator.
                    rest = Some(&text[separator.start - led.len()..]);
                    return Ok(false);
                }
                add(count, piece)?;
                count += 1;
            }
            start = separator.end;
            Ok(true)
        })?;
        add(count, rest.unwrap_or_else(|| text[start..].trim_start_matches(is_space)).trim_end_matches(is_space))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KeyValueOptions {
    input_field: String,
    #[serde(default)]
    output_field_prefix: String,
    separator: Option<String>,
    #[serde(default)]
    is_regex: Switch<false>,
    #[serde(default)]
    add_empty_strings: Switch<false>,
    #[serde(default)]
    trim: Switch<true>,
}

struct SplitKeyValue {
    separator: Separator,
    options: KeyValueOptions,
}

pub fn key_value(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let options: KeyValueOptions = place.sharing(&dictionary::KEYS).read()?;
    let separator = Separator::read(place, options.separator.as_deref().unwrap_or("="), options.is_regex.0)?;
    Some(Box::new(SplitKeyValue { separator, options }))
}

impl Command for SplitKeyValue {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let trim = |text| if self.options.trim.0 { java::text::trim(text) } else { text };
        record.for_each(&self.options.input_field, |record, value| {
            let text = workspace.text(value)?;
            let (mut key, mut value) = (text, "");
            self.separator.visit(text, |separator| {
                (key, value) = (&text[..separator.start], trim(&text[separator.end..]));
                Ok(false)
            })?;
            if value.is_empty() && !self.options.add_empty_strings.0 {
                return Ok(());
            }
            let name = match &self.options.output_field_prefix[..] {
                "" => trim(key),
                prefix => workspace.join([prefix, trim(key)].into_iter())?,
            };
            record.add(name, Value::Text(value))
        })
    }

    fn is_quick(&self) -> bool {
        self.separator.is_quick()
    }

    fn takes_names_from_the_event(&self) -> bool {
        true
    }
}
