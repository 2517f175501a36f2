//! `removeFields`, `removeValues` and `replaceValues`, which choose by lists of patterns.

use serde::Deserialize;

use super::Command;
use crate::java::regex::{Regex, StepLimit};
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::place::ConfigPlace;
use crate::pipeline::interceptor::morphline::record::{Field, Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

/// What patterns see of bytes. Java shows them an array's address, so a rule meant for headers leaves the body alone.
const BYTES: &str = "[B@1b6d3586";

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Pattern {
    Any,
    Literal(String),
    /// A glob that only ends in `*`.
    Prefix(String),
    Regex(Box<Regex>),
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let regex =
            |pattern: &str| Regex::new(pattern).map(Box::new).map(Self::Regex).map_err(|error| error.to_string());
        match text.split_once(':') {
            _ if matches!(&text[..], "*" | "glob:*" | "regex:.*") => Ok(Self::Any),
            Some(("literal", text)) => Ok(Self::Literal(text.into())),
            Some(("regex", pattern)) => regex(pattern),
            Some(("glob", glob)) => match glob.strip_suffix('*') {
                Some(prefix) if !prefix.contains(['*', '?', '{', '[', '\\']) => Ok(Self::Prefix(prefix.into())),
                _ => regex(&glob_as_regex(glob)).map_err(|_| format!("{glob:?} is not a valid glob")),
            },
            _ => Err(format!("{text:?} must start with `literal:`, `glob:` or `regex:`")),
        }
    }
}

/// Hadoop's globs: `*`, `?`, `[a-z]`, `[!a-z]` and `{one,other}`.
fn glob_as_regex(glob: &str) -> String {
    let mut regex = String::new();
    let (mut braces, mut in_set) = (0, false);
    let mut characters = glob.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => regex.extend([Some('\\'), characters.next()].into_iter().flatten()),
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '{' => regex.push_str("(?:"),
            ',' if braces > 0 => regex.push('|'),
            '}' if braces > 0 => regex.push(')'),
            '!' if in_set && regex.ends_with('[') => regex.push('^'),
            '^' if in_set => regex.push('^'),
            '.' | '$' | '(' | ')' | '|' | '+' | '^' => regex.extend(['\\', character]),
            other => regex.push(other),
        }
        braces = (braces + usize::from(character == '{')).saturating_sub(usize::from(character == '}'));
        in_set = character == '[' || (in_set && character != ']');
    }
    regex
}

impl Pattern {
    fn matches(&self, text: &str) -> Result<bool, StepLimit> {
        // A glob's `*` is Java's `.*`, which stops at these.
        const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
        match self {
            Self::Any => Ok(true),
            Self::Literal(literal) => Ok(literal == text),
            Self::Prefix(prefix) => Ok(text.strip_prefix(prefix).is_some_and(|rest| !rest.contains(LINE_ENDS))),
            Self::Regex(regex) => regex.is_whole_match(text),
        }
    }
}

/// Whether `text` is on the blacklist, which by default has everything, and not on the whitelist.
fn is_chosen(text: &str, blacklist: &Option<Vec<Pattern>>, whitelist: &[Pattern]) -> Result<bool, StepLimit> {
    let is_on =
        |list: &[Pattern]| list.iter().map(|it| it.matches(text)).find(|it| *it != Ok(false)).unwrap_or(Ok(false));
    Ok(blacklist.as_deref().map_or(Ok(true), is_on)? && !is_on(whitelist)?)
}

fn are_quick(blacklist: &Option<Vec<Pattern>>, whitelist: &[Pattern]) -> bool {
    !blacklist.iter().flatten().chain(whitelist).any(|it| matches!(it, Pattern::Regex(regex) if !regex.is_linear()))
}

fn remove_if<'a>(
    record: &mut Record<'a>,
    mut test: impl FnMut(&mut Field<'a>) -> Result<bool, CommandError<'a>>,
) -> Result<(), CommandError<'a>> {
    let mut result = Ok(());
    record
        .fields
        .retain_mut(|field| result.is_err() || !test(field).map_err(|error| result = Err(error)).unwrap_or(false));
    result
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RemoveFields {
    blacklist: Option<Vec<Pattern>>,
    whitelist: Vec<Pattern>,
    #[serde(rename = "cacheCapacity")]
    _cache_capacity: usize,
}

impl Command for RemoveFields {
    fn apply<'a>(&'a self, record: &mut Record<'a>, _: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        remove_if(record, |field| Ok(is_chosen(field.name, &self.blacklist, &self.whitelist)?))
    }

    fn is_quick(&self) -> bool {
        are_quick(&self.blacklist, &self.whitelist)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Lists {
    name_blacklist: Option<Vec<Pattern>>,
    name_whitelist: Vec<Pattern>,
    value_blacklist: Option<Vec<Pattern>>,
    value_whitelist: Vec<Pattern>,
    #[serde(rename = "nameCacheCapacity")]
    _name_cache_capacity: usize,
    #[serde(rename = "valueCacheCapacity")]
    _value_cache_capacity: usize,
}

struct ReplaceValues {
    lists: Lists,
    /// With none, the values are removed.
    replacement: Option<String>,
}

pub fn remove_values(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    Some(Box::new(ReplaceValues { lists: place.read()?, replacement: None }))
}

pub fn replace_values(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let lists = place.sharing(&["replacement"]).read();
    let replacement =
        place.get("replacement").read::<Option<String>>()?.or_else(|| place.fail("`replacement` is required"))?;
    Some(Box::new(ReplaceValues { lists: lists?, replacement: Some(replacement) }))
}

impl Command for ReplaceValues {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let Lists { name_blacklist, name_whitelist, value_blacklist, value_whitelist, .. } = &self.lists;
        remove_if(record, |field| {
            if !is_chosen(field.name, name_blacklist, name_whitelist)? {
                return Ok(false);
            }
            let text = if matches!(field.value, Value::Bytes(_)) { BYTES } else { workspace.text(field.value)? };
            let is_chosen = is_chosen(text, value_blacklist, value_whitelist)?;
            if is_chosen && let Some(replacement) = &self.replacement {
                field.value = Value::Text(replacement);
            }
            Ok(is_chosen && self.replacement.is_none())
        })
    }

    fn is_quick(&self) -> bool {
        let Lists { name_blacklist, name_whitelist, value_blacklist, value_whitelist, .. } = &self.lists;
        are_quick(name_blacklist, name_whitelist) && are_quick(value_blacklist, value_whitelist)
    }
}
