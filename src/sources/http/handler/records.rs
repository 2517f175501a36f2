//! The `records` handler: JSON objects in arrays, alone, or one after another. Each one's text is an event's body.

use super::Cursor;
use super::json::{malformed, record_text};
use super::scanner::{Scanner, SyntaxError};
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
    let start = scanner.offset;
    scanner.skip_value(0)?;
    record_text(scanner, start)
}
