//! Reads the parts of JSON text that is known to be valid, and gives them the spelling that Jackson does. Numbers are
//! read from their text, so none loses digits on the way.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::fault::{Fault, Kind};
use super::java_text;
use super::record::Value;
use super::workspace::Workspace;

const MAX_DEPTH: usize = 100;

pub const INVALID: Fault = Fault::new(Kind::Exception, "the body is not valid JSON");

/// A JSON string's contents.
struct Text<'a>(Cow<'a, str>);

impl<'de> Deserialize<'de> for Text<'de> {
    /// Asks for bytes, because serde_json refuses half a surrogate pair in text.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(TextVisitor)
    }
}

struct TextVisitor;

impl<'de> Visitor<'de> for TextVisitor {
    type Value = Text<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_borrowed_bytes<E: serde::de::Error>(self, bytes: &'de [u8]) -> Result<Text<'de>, E> {
        str::from_utf8(bytes).map(|text| Text(text.into())).map_err(E::custom)
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text<'de>, E> {
        // A surrogate is three invalid bytes, of which this is the first.
        let pieces =
            bytes.utf8_chunks().flat_map(|it| [it.valid(), if it.invalid() == [0xED] { "\u{FFFD}" } else { "" }]);
        Ok(Text(pieces.collect()))
    }
}

struct MemberVisitor<F>(F);

impl<'de, F: FnMut(Cow<'de, str>, &'de str)> Visitor<'de> for MemberVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<(), A::Error> {
        while let Some((Text(key), value)) = object.next_entry::<Text, &RawValue>()? {
            self.0(key, value.get());
        }
        Ok(())
    }
}

/// Visits the members of `object` as they are written, repeated keys included.
pub fn each_member<'a>(object: &'a str, visit: impl FnMut(Cow<'a, str>, &'a str)) -> Result<(), Fault<'a>> {
    serde_json::Deserializer::from_str(object).deserialize_map(MemberVisitor(visit)).map_err(|_| INVALID)
}

/// The members of `object`. A repeated key keeps its first place and its last value.
fn members(object: &str) -> Result<Vec<(Cow<'_, str>, &str)>, Fault<'_>> {
    let mut members = Vec::new();
    each_member(object, |key, value| members.push((key, value)))?;
    let mut keys = foldhash::HashSet::with_capacity_and_hasher(members.len(), Default::default());
    if members.iter().all(|(key, _)| keys.insert(&**key)) {
        return Ok(members);
    }
    let mut last: foldhash::HashMap<_, _> = members.iter().cloned().collect();
    Ok(members.into_iter().filter_map(|(key, _)| last.remove_entry(&key)).collect())
}

/// Takes the value that `rest` starts with, checking it.
pub fn take_value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_ascii_start();
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text)).ok()?.get();
    *rest = text[value.len()..].trim_ascii_start();
    Some(value)
}

/// Takes the next item from an array, or from what is left of one.
pub fn take_item<'a>(rest: &mut &'a str) -> Option<&'a str> {
    *rest = rest.strip_prefix(['[', ','])?;
    take_value(rest)
}

pub fn items(mut array: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || take_item(&mut array))
}

pub fn is_container(json: &str) -> bool {
    json.starts_with(['{', '['])
}

fn string(json: &str) -> Result<Cow<'_, str>, Fault<'_>> {
    match memchr::memchr(b'\\', json.as_bytes()) {
        None => Ok(json[1..json.len() - 1].into()),
        Some(_) => serde_json::from_str(json).map(|Text(text)| text).map_err(|_| INVALID),
    }
}

/// A number, a boolean or null.
fn literal(json: &str) -> Cow<'_, str> {
    if json == "-0" {
        return "0".into();
    }
    let fraction = json.contains(['.', 'e', 'E']).then(|| json.parse().ok()).flatten();
    fraction.map_or(json.into(), |number| java_text::double(number).into())
}

/// The value of anything but an object or an array. Null has none.
pub fn scalar<'a>(json: &'a str, workspace: &mut Workspace<'a>) -> Result<Option<Value<'a>>, Fault<'a>> {
    Ok(match json {
        "null" => None,
        _ if json.starts_with('"') => Some(Value::Text(workspace.own(string(json)?)?)),
        _ => Some(Value::Typed(workspace.own(literal(json))?)),
    })
}

/// Each level of nesting reads its text once more.
fn descend<'a>(json: &str, depth: usize, workspace: &mut Workspace<'a>) -> Result<usize, Fault<'a>> {
    if depth == MAX_DEPTH {
        return Err(Fault::new(Kind::Fatal, "the JSON nests over 100 deep"));
    }
    workspace.spend(json.len()).map(|()| depth + 1)
}

/// Visits every scalar in `json` but the nulls.
pub fn each_leaf<'a>(
    json: &'a str,
    depth: usize,
    workspace: &mut Workspace<'a>,
    visit: &mut impl FnMut(Value<'a>) -> Result<(), Fault<'a>>,
) -> Result<(), Fault<'a>> {
    if !is_container(json) {
        return scalar(json, workspace)?.map_or(Ok(()), visit);
    }
    let depth = descend(json, depth, workspace)?;
    match json.starts_with('[') {
        true => items(json).try_for_each(|item| each_leaf(item, depth, workspace, visit)),
        false => members(json)?.into_iter().try_for_each(|(_, value)| each_leaf(value, depth, workspace, visit)),
    }
}

/// The value written out again, with no whitespace.
pub fn compact<'a>(json: &'a str, workspace: &mut Workspace<'a>) -> Result<&'a str, Fault<'a>> {
    let mut output = String::with_capacity(json.len());
    write(json, 0, workspace, &mut output)?;
    workspace.keep(&output)
}

fn write<'a>(json: &'a str, depth: usize, workspace: &mut Workspace<'a>, output: &mut String) -> Result<(), Fault<'a>> {
    if json.starts_with('"') {
        write_string(&string(json)?, output);
    } else if json.starts_with('[') {
        let depth = descend(json, depth, workspace)?;
        output.push('[');
        for (index, item) in items(json).enumerate() {
            output.extend((index > 0).then_some(','));
            write(item, depth, workspace, output)?;
        }
        output.push(']');
    } else if json.starts_with('{') {
        let depth = descend(json, depth, workspace)?;
        output.push('{');
        for (index, (key, value)) in members(json)?.into_iter().enumerate() {
            output.extend((index > 0).then_some(','));
            write_string(&key, output);
            output.push(':');
            write(value, depth, workspace, output)?;
        }
        output.push('}');
    } else {
        output.push_str(&literal(json));
    }
    Ok(())
}

/// Unlike serde_json, Jackson writes hex digits in upper case.
fn write_string(text: &str, output: &mut String) {
    output.push('"');
    let mut rest = text;
    while let Some(index) = rest.bytes().position(|byte| byte < b' ' || byte == b'"' || byte == b'\\') {
        output.push_str(&rest[..index]);
        let byte = rest.as_bytes()[index];
        match b"\"\\\x08\x0C\n\r\t".iter().position(|short| *short == byte) {
            Some(short) => output.extend(['\\', b"\"\\bfnrt"[short].into()]),
            None => output.push_str(&format!("\\u{byte:04X}")),
        }
        rest = &rest[index + 1..];
    }
    output.extend([rest, "\""]);
}
