//! Flume's JSON handler: `[{"headers": {…}, "body": "…"}]`. An object with neither key is a *record*, as log shippers
//! send them: its JSON text is the body.

use foldhash::{HashSet, HashSetExt};
use serde::de::IgnoredAny;

use super::scanner::{Scanner, SyntaxError};
use crate::event::{Arena, Event, Headers};
use crate::pipeline::{InputError, Position};

/// Above this many headers, a hash set finds repeated names faster than the list does.
const FEW_HEADERS: usize = 24;

/// Reads the event after `offset`, which is number `index`, and moves `offset` past it.
pub(super) fn next_event<'a>(
    text: &'a str,
    offset: &mut usize,
    index: usize,
    arena: &'a Arena,
) -> Result<Option<Event<'a>>, InputError> {
    let mut scanner = Scanner { text, offset: *offset, arena };
    let event = match find_event(&mut scanner, index) {
        Ok(true) => Some(event(&mut scanner).map_err(|error| malformed(&scanner, error, Some(index)))?),
        Ok(false) => None,
        Err(error) => return Err(malformed(&scanner, error, None)),
    };
    *offset = scanner.offset;
    Ok(event)
}

/// Moves to the next event, or past the end of the array.
fn find_event(scanner: &mut Scanner<'_>, index: usize) -> Result<bool, SyntaxError> {
    if index == 0 {
        open_array(scanner)?;
    }
    if (index == 0 || scanner.has_more(b']')?) && !scanner.take(b']')? {
        return Ok(true);
    }
    scanner.offset = scanner.text.len() - scanner.rest().trim_ascii_start().len();
    if scanner.rest().is_empty() { Ok(false) } else { Err("text follows the array; send one array a request".into()) }
}

fn open_array(scanner: &mut Scanner<'_>) -> Result<(), SyntaxError> {
    const GUARD_AGAINST_EXECUTION: &str = ")]}'\n";
    scanner.peek().map_err(|_| "the request is empty; send an array of events")?;
    if scanner.rest().starts_with(GUARD_AGAINST_EXECUTION) {
        scanner.offset += GUARD_AGAINST_EXECUTION.len();
    }
    match scanner.peek()? {
        b'[' => scanner.offset += 1,
        b'{' => {
            return Err("this handler takes one JSON array; send lone objects and NDJSON to a source with \
                        `handler: records`, or put them in [ and ] with commas between them"
                .into());
        }
        _ => return Err(r#"expected an array of events, such as [{"headers": {}, "body": "text"}]"#.into()),
    }
    Ok(())
}

fn event<'a>(scanner: &mut Scanner<'a>) -> Result<Event<'a>, SyntaxError> {
    if scanner.peek()? != b'{' {
        return Err("an event must be an object".into());
    }
    let mut event = Event { headers: Headers::with_capacity(Headers::USUAL), ..Event::default() };
    let (start, mut has_flume_keys, mut has_other_keys) = (scanner.offset, false, false);
    scanner.members(|scanner, key| {
        match key {
            "body" => event.body = scanner.scalar("`body`")?.unwrap_or_default().into(),
            "headers" => read_headers(scanner, &mut event.headers)?,
            _ => {
                has_other_keys = true;
                return scanner.skip_value(0);
            }
        }
        has_flume_keys = true;
        Ok(())
    })?;
    // `{}` holds nothing that could be lost, and so stays Flume's empty event.
    match (has_flume_keys, has_other_keys) {
        (_, false) => {}
        (false, true) => event.body = record_text(scanner, start)?.into(),
        (true, true) => add_extra_keys(&mut event.headers, extra_keys(scanner, start)?)?,
    }
    Ok(event)
}

/// The object that was just read from `start`. It is rewritten only if later stages could not read it as it came: a
/// JSON parser if it is lenient, or a mask if needless escapes hide its characters.
pub(super) fn record_text<'a>(scanner: &mut Scanner<'a>, start: usize) -> Result<&'a str, SyntaxError> {
    let text = &scanner.text[start..scanner.offset];
    if !has_needless_escapes(text) && serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return Ok(text);
    }
    scanner.offset = start;
    strict_json(scanner)
}

pub(super) fn has_needless_escapes(json: &str) -> bool {
    let bytes = json.as_bytes();
    memchr::memchr_iter(b'\\', bytes).any(|at| matches!(bytes.get(at + 1), Some(b'u' | b'/')))
}

fn strict_json<'a>(scanner: &mut Scanner<'a>) -> Result<&'a str, SyntaxError> {
    let mut json = String::new();
    scanner.copy_value(&mut json, 0)?;
    Ok(scanner.arena.alloc_str(&json))
}

fn read_headers<'a>(scanner: &mut Scanner<'a>, headers: &mut Headers<'a>) -> Result<(), SyntaxError> {
    headers.clear();
    let mut names: Option<HashSet<&str>> = None;
    let mut header = |scanner: &mut Scanner<'a>, name: &'a str| {
        let is_repeated = match headers.len() {
            ..FEW_HEADERS => headers.contains(name),
            Headers::LIMIT.. => return Err(too_many_headers()),
            _ => names.get_or_insert_with(|| names_of(headers)).contains(name),
        };
        if is_repeated {
            return Err(format!("the header {name:?} is repeated").into());
        }
        if let Some(value) = scanner.scalar("a header's value")? {
            headers.push(name, value);
            names.iter_mut().for_each(|names| _ = names.insert(name));
        }
        Ok(())
    };
    match scanner.peek()? {
        b'{' => scanner.members(header),
        b'[' => scanner.items(|scanner| {
            const NOT_A_PAIR: SyntaxError = SyntaxError::Borrowed("a header in an array must be [name, value]");
            let name = if scanner.take(b'[')? { scanner.scalar("a header's name")? } else { None };
            let (Some(name), Ok(true)) = (name, scanner.has_more(b']')) else { return Err(NOT_A_PAIR) };
            header(scanner, name)?;
            if scanner.take(b']')? { Ok(()) } else { Err(NOT_A_PAIR) }
        }),
        _ => {
            let start = scanner.offset;
            scanner.scalar("`headers`")?.map_or(Ok(()), |_| {
                scanner.offset = start;
                Err("`headers` must be an object".into())
            })
        }
    }
}

/// With room for more, as growing would hash them all again.
fn names_of<'a>(headers: &Headers<'a>) -> HashSet<&'a str> {
    let mut names = HashSet::with_capacity(4 * headers.len());
    names.extend(headers.iter().map(|(name, _)| name));
    names
}

/// Reads the object at `start` again, for its keys beside `headers` and `body`.
fn extra_keys<'a>(scanner: &mut Scanner<'a>, start: usize) -> Result<Vec<(&'a str, Option<&'a str>)>, SyntaxError> {
    let mut extra = Vec::new();
    scanner.offset = start;
    scanner.members(|scanner, key| {
        match (key, scanner.peek()?) {
            ("body" | "headers", _) => scanner.skip_value(0)?,
            _ if extra.len() == Headers::LIMIT => return Err(too_many_headers()),
            (_, b'{' | b'[') => extra.push((key, Some(strict_json(scanner)?))),
            _ => extra.push((key, scanner.scalar("a value")?)),
        }
        Ok(())
    })?;
    Ok(extra)
}

/// An event's other keys become headers. `headers` wins a clash, and of repeated keys the last.
fn add_extra_keys<'a>(headers: &mut Headers<'a>, extra: Vec<(&'a str, Option<&'a str>)>) -> Result<(), SyntaxError> {
    let mut taken = names_of(headers);
    let winners: Vec<_> = extra.into_iter().rev().filter(|(key, _)| taken.insert(key)).collect();
    for (key, value) in winners.into_iter().rev() {
        value.into_iter().for_each(|value| headers.push(key, value));
    }
    if headers.len() > Headers::LIMIT { Err(too_many_headers()) } else { Ok(()) }
}

fn too_many_headers() -> SyntaxError {
    format!("an event may have at most {} headers", Headers::LIMIT).into()
}

#[cold]
pub(super) fn malformed(scanner: &Scanner<'_>, error: SyntaxError, event: Option<usize>) -> InputError {
    let before = &scanner.text[..scanner.offset];
    let position = Position {
        line: 1 + before.matches('\n').count(),
        column: 1 + before.chars().rev().take_while(|character| *character != '\n').count(),
        offset: before.chars().count(),
    };
    InputError::Malformed { cause: error.into_owned(), position: Some(position), event }
}
