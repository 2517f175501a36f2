//! Finds the parts of JSON text that serde_json has checked, and spells them as Jackson does. Valid text needs no
//! parser to be taken apart, and a number read from its text loses no digit.

use std::borrow::Cow;
use std::ops::Range;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::{CommandError, Kind};
use super::record::{MAX_VALUES, Record, Value, first_repeated};
use super::workspace::Workspace;
use crate::event::Charset;
use crate::java;

const MAX_DEPTH: usize = 100;

/// What may follow a backslash, and what it then stands for.
const ESCAPES: [(char, char); 7] =
    [('"', '"'), ('\\', '\\'), ('n', '\n'), ('t', '\t'), ('r', '\r'), ('b', '\u{8}'), ('f', '\u{C}')];

/// Takes the value that `rest` starts with, if it is valid.
pub fn take_checked<'a>(rest: &mut &'a str) -> Result<&'a str, CommandError<'static>> {
    let text = rest.trim_ascii_start();
    let value = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(text));
    let value = value.map_err(|_| CommandError::new(Kind::Exception, "the body is not valid JSON"))?.get();
    *rest = text[value.len()..].trim_ascii_start();
    Ok(value)
}

pub fn is_container(json: &str) -> bool {
    json.starts_with(['{', '['])
}

/// What is left of a valid value.
#[derive(Clone, Copy, Default)]
pub struct Tokens<'a>(pub &'a str);

impl<'a> Tokens<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.0.split_at(length);
        self.0 = rest.trim_ascii_start();
        taken
    }

    /// Moves from the start of an array or object, or from the end of an entry, to the next entry or else out of it.
    fn advance(&mut self) -> bool {
        if self.0.starts_with(['[', '{', ',']) {
            self.take(1);
        }
        let ends = self.0.starts_with([']', '}']);
        self.take(usize::from(ends));
        !ends
    }

    pub fn value(&mut self) -> &'a str {
        let bytes = self.0.as_bytes();
        if !matches!(bytes.first(), Some(b'"' | b'[' | b'{')) {
            let end = bytes.iter().position(|byte| matches!(byte, b',' | b']' | b'}' | ..=b' '));
            return self.take(end.unwrap_or(bytes.len()));
        }
        let (mut end, mut depth) = (0, 0);
        while let Some(byte) = bytes.get(end) {
            end += 1;
            match byte {
                b'"' => end = string_end(bytes, end),
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => continue,
            }
            if depth == 0 {
                break;
            }
        }
        self.take(end)
    }

    /// The next item of an array.
    pub fn item(&mut self) -> Option<&'a str> {
        (!self.0.is_empty() && self.advance()).then(|| self.value())
    }

    /// The next key of an object, in its quotes.
    fn key(&mut self) -> Option<&'a str> {
        let key = self.item()?;
        self.take(":".len());
        Some(key)
    }
}

/// The index after the quote that closes a string whose contents start at `index`.
fn string_end(bytes: &[u8], mut index: usize) -> usize {
    while let Some(offset) = find_quote_or_backslash(&bytes[index..]) {
        index += offset + 1;
        if bytes[index - 1] == b'"' {
            return index;
        }
        index += 1;
    }
    bytes.len()
}

/// Most strings end before a call of `memchr` would pay, so the first eight bytes are searched as one word.
#[inline]
fn find_quote_or_backslash(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    if let Some(word) = bytes.first_chunk().map(|chunk| u64::from_le_bytes(*chunk)) {
        let marks = |byte: u8| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES) & !word & (ONES << 7);
        let found = marks(b'"') | marks(b'\\');
        if found != 0 {
            return Some(found.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr2(b'"', b'\\', bytes)
}

fn backslash(text: &str) -> Option<usize> {
    if text.len() < 16 { text.bytes().position(|byte| byte == b'\\') } else { memchr::memchr(b'\\', text.as_bytes()) }
}

/// The text that a quoted string spells. Half a surrogate pair becomes U+FFFD, where serde_json would refuse it.
pub fn string(quoted: &str) -> Cow<'_, str> {
    let mut rest = &quoted[1..quoted.len() - 1];
    if backslash(rest).is_none() {
        return rest.into();
    }
    let mut text = String::with_capacity(rest.len());
    while let Some(index) = backslash(rest) {
        text.push_str(&rest[..index]);
        rest = &rest[index..];
        let letter = char::from(rest.as_bytes()[1]);
        if letter == 'u' {
            let units = std::iter::from_fn(|| {
                let unit;
                (unit, rest) = rest.strip_prefix("\\u")?.split_at(4);
                u16::from_str_radix(unit, 16).ok()
            });
            text.extend(char::decode_utf16(units).map(|found| found.unwrap_or(char::REPLACEMENT_CHARACTER)));
        } else {
            text.push(ESCAPES.iter().find(|(other, _)| *other == letter).map_or(letter, |(_, meant)| *meant));
            rest = &rest[2..];
        }
    }
    (text + rest).into()
}

/// A number, a boolean or null.
fn literal(json: &str) -> Cow<'_, str> {
    if json == "-0" {
        return "0".into();
    }
    let fraction = json.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E')).then(|| json.parse().ok()).flatten();
    fraction.map_or(json.into(), |number| java::text::double(number).into())
}

/// One pass over a value, which puts what it makes of each part at the end of a list.
pub struct Pass<'a> {
    pub tokens: Tokens<'a>,
    depth: usize,
    /// For the objects that are open: each key so far, and where in the list its member went.
    members: Vec<(Cow<'a, str>, Range<usize>)>,
}

impl<'a> Pass<'a> {
    pub fn new(json: &'a str) -> Self {
        Self { tokens: Tokens(json), depth: 0, members: Vec::new() }
    }

    /// Has `visit` take each entry of the array or object that comes next. It gets the key, if there is one, and
    /// returns where in the list it put the entry, if it has a use for that key. If keys repeat, this returns how to
    /// mend the list.
    fn entries(
        &mut self,
        mut visit: impl FnMut(&mut Self, Option<&'a str>) -> Result<Option<Range<usize>>, CommandError<'a>>,
    ) -> Result<Option<Repeats>, CommandError<'a>> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(CommandError::new(Kind::Fatal, "the JSON nests over 100 deep"));
        }
        let outer = self.members.len();
        if self.tokens.0.starts_with('[') {
            while self.tokens.advance() {
                visit(self, None)?;
            }
        } else {
            while let Some(key) = self.tokens.key() {
                let Some(place) = visit(self, Some(key))? else { continue };
                self.members.push((string(key), place));
                if self.members.len() > MAX_VALUES {
                    return Err(CommandError::new(Kind::Fatal, "a JSON object has more than 250000 members"));
                }
            }
        }
        let repeats = Repeats::among(&self.members[outer..]);
        self.members.truncate(outer);
        self.depth -= 1;
        Ok(repeats)
    }

    /// Has `visit` add to `record` from each entry of the array or object that comes next. It gets the key in its
    /// quotes, if there is one, and tells whether it has a use for it.
    pub fn add_from_entries(
        &mut self,
        record: &mut Record<'a>,
        mut visit: impl FnMut(&mut Self, Option<&'a str>, &mut Record<'a>) -> Result<bool, CommandError<'a>>,
    ) -> Result<(), CommandError<'a>> {
        let repeats = self.entries(|pass, key| {
            let start = record.fields.len();
            Ok(visit(pass, key, record)?.then_some(start..record.fields.len()))
        })?;
        if let Some(repeats) = repeats {
            repeats.rearrange(&mut record.fields);
        }
        Ok(())
    }

    /// Adds to `field` every scalar in the next value but the nulls.
    pub fn add_leaves(
        &mut self,
        field: &'a str,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<(), CommandError<'a>> {
        if !is_container(self.tokens.0) {
            return match self.tokens.value() {
                "null" => Ok(()),
                json if json.starts_with('"') => record.add(field, Value::Text(workspace.own(string(json))?)),
                json => record.add(field, Value::Typed(workspace.own(literal(json))?)),
            };
        }
        self.add_from_entries(record, |pass, _, record| pass.add_leaves(field, record, workspace).map(|()| true))
    }

    fn write(&mut self, output: &mut Vec<u8>) -> Result<(), CommandError<'a>> {
        let brackets = match self.tokens.0.as_bytes().first() {
            Some(b'[') => b"[]",
            Some(b'{') => b"{}",
            _ => {
                write_scalar(self.tokens.value(), output);
                return Ok(());
            }
        };
        output.push(brackets[0]);
        let repeats = self.entries(|pass, key| {
            let start = output.len();
            if let Some(key) = key {
                write_scalar(key, output);
                output.push(b':');
            }
            pass.write(output)?;
            output.push(b',');
            Ok(Some(start..output.len()))
        })?;
        if let Some(repeats) = repeats {
            repeats.rearrange(output);
        }
        output.pop_if(|last| *last == b',');
        output.push(brackets[1]);
        Ok(())
    }
}

/// An object whose keys repeat. In Jackson such a key keeps its first place and its last value.
struct Repeats {
    start: usize,
    kept: Vec<Range<usize>>,
}

impl Repeats {
    fn among(members: &[(Cow<'_, str>, Range<usize>)]) -> Option<Self> {
        first_repeated(members, |(key, _)| key)?;
        let mut last: foldhash::HashMap<_, _> = members.iter().cloned().collect();
        Some(Self { start: members[0].1.start, kept: members.iter().filter_map(|(key, _)| last.remove(key)).collect() })
    }

    fn rearrange<T: Copy>(&self, list: &mut Vec<T>) {
        let kept: Vec<T> = self.kept.iter().flat_map(|place| &list[place.clone()]).copied().collect();
        list.truncate(self.start);
        list.extend(kept);
    }
}

fn write_scalar(json: &str, output: &mut Vec<u8>) {
    if !json.starts_with('"') {
        return output.extend_from_slice(literal(json).as_bytes());
    }
    if !memchr::memchr_iter(b'\\', json.as_bytes()).any(|index| json[index + 1..].starts_with(['u', '/'])) {
        return output.extend_from_slice(json.as_bytes());
    }
    output.push(b'"');
    for byte in string(json).bytes() {
        match ESCAPES.iter().find(|(_, meant)| *meant == char::from(byte)) {
            Some((letter, _)) => output.extend([b'\\', *letter as u8]),
            None if byte < b' ' => output.extend(format!("\\u{byte:04X}").bytes()),
            None => output.push(byte),
        }
    }
    output.push(b'"');
}

/// The value written out again, with no whitespace.
pub fn compact<'a>(json: &'a str, workspace: &mut Workspace<'a>) -> Result<&'a str, CommandError<'a>> {
    let mut output = Vec::with_capacity(json.len());
    Pass::new(json).write(&mut output)?;
    workspace.keep(&Charset::Utf8.decode_lossy(&output))
}
