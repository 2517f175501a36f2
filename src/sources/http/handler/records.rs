//! The `records` handler: JSON objects in arrays, alone, or one after another. Each one's text is an event's body.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Cursor;
use super::json::{has_needless_escapes, malformed, record_text};
use super::scanner::{MAX_DEPTH, Scanner, SyntaxError};
use crate::event::{Arena, Event, Headers};
use crate::pipeline::InputError;

pub(super) fn next_record<'a>(
    text: &'a str,
    cursor: &mut Cursor,
    arena: &'a Arena,
) -> Result<Option<Event<'a>>, InputError> {
    let mut scanner = Scanner { text, offset: cursor.offset, arena };
    if !find_record(&mut scanner, &mut cursor.is_in_array).map_err(|error| malformed(&scanner, error, None))? {
        return Ok(None);
    }
    let body = record(&mut scanner).map_err(|error| malformed(&scanner, error, Some(cursor.count)))?;
    cursor.offset = scanner.offset;
    Ok(Some(Event { headers: Headers::with_capacity(2 * Headers::USUAL), body: body.into() }))
}

/// Moves to the next record, if there is one.
fn find_record(scanner: &mut Scanner<'_>, is_in_array: &mut bool) -> Result<bool, SyntaxError> {
    if *is_in_array && scanner.has_more(b']')? && !scanner.take(b']')? {
        return Ok(true);
    }
    while !scanner.rest().trim_ascii_start().is_empty() {
        *is_in_array = scanner.take(b'[')?;
        if !*is_in_array || !scanner.take(b']')? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn record<'a>(scanner: &mut Scanner<'a>) -> Result<&'a str, SyntaxError> {
    if scanner.peek()? != b'{' {
        return Err("a record must be a JSON object; send plain text to a source with `handler: lines`".into());
    }
    if let Some(text) = plain_record(scanner.rest()) {
        scanner.offset += text.len();
        return Ok(text);
    }
    let start = scanner.offset;
    scanner.skip_value(0)?;
    record_text(scanner, start)
}

/// Most records are strict JSON that can stay as it is, which one pass shows.
fn plain_record(rest: &str) -> Option<&str> {
    let text = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?.get();
    let is_shallow = memchr::memchr2_iter(b'{', b'[', text.as_bytes()).nth(MAX_DEPTH).is_none();
    (is_shallow && !has_needless_escapes(text)).then_some(text)
}
