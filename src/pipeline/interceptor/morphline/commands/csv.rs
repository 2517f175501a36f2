//! `readCSV`. Kite's quoting is looser than RFC 4180's and the `csv` crate's: a quote may open anywhere in a cell.

use std::borrow::Cow;

use serde::Deserialize;

use super::read::{self, Character, Cursor, Format, Reading};
use crate::java::{self, text::take_line};
use crate::pipeline::interceptor::morphline::error::{CommandError, Kind};
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    columns: Vec<String>,
    separator: Option<Character>,
    #[serde(default)]
    ignore_first_line: Switch<false>,
    #[serde(default)]
    trim: Switch<true>,
    #[serde(default)]
    add_empty_strings: Switch<true>,
    #[serde(default)]
    quote_char: Character,
    #[serde(default)]
    comment_prefix: Character,
    max_characters_per_record: Option<usize>,
    #[serde(default)]
    on_max_characters_per_record: OnTooLong,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum OnTooLong {
    #[default]
    ThrowException,
    IgnoreRecord,
}

struct Csv {
    separator: char,
    max_characters: usize,
    options: Options,
}

/// The record being read, which quotes may spread over several lines.
struct Row<'c, 'a> {
    cursor: &'c mut Cursor<'a>,
    /// What is left of the current line.
    line: &'a str,
    characters: usize,
}

pub fn read(place: &ConfigPlace<'_>) -> Option<Reading> {
    let csv = place.sharing(&read::KEYS).read().and_then(|options: Options| match options.separator {
        Some(Character(None)) => place.get("separator").fail("expected one character"),
        separator => match separator.and_then(|it| it.0).unwrap_or(',') {
            same if options.quote_char.0 == Some(same) => {
                place.get("quoteChar").fail("it is the same as the separator")
            }
            separator => {
                Some(Csv { separator, max_characters: options.max_characters_per_record.unwrap_or(1_000_000), options })
            }
        },
    });
    Reading::new(place, csv)
}

impl Format for Csv {
    fn next<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        if self.options.ignore_first_line.0 {
            cursor.skip_first_line();
        }
        let inherited = record.fields.len();
        while let Some(line) = take_line(&mut cursor.rest) {
            let mut row = Row { cursor, line, characters: java::text::length(line) };
            if self.fits(&row)? && !self.options.comment_prefix.starts(line) {
                if java::text::trim(line).is_empty() {
                    continue;
                } else if self.read_cells(&mut row, record, workspace)? {
                    return Ok(true);
                }
            }
            record.fields.truncate(inherited);
            cursor.skipped_any = true;
        }
        Ok(false)
    }
}

impl Csv {
    fn fits(&self, row: &Row<'_, '_>) -> Result<bool, CommandError<'static>> {
        match self.options.on_max_characters_per_record {
            _ if row.characters <= self.max_characters => Ok(true),
            OnTooLong::IgnoreRecord => Ok(false),
            OnTooLong::ThrowException => {
                Err(CommandError::new(Kind::Exception, "a record passes `maxCharactersPerRecord`"))
            }
        }
    }

    /// False if the row turns out too long.
    fn read_cells<'a>(
        &'a self,
        row: &mut Row<'_, 'a>,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        for column in 0.. {
            let Some(cell) = self.take_cell(row)? else { return Ok(false) };
            let cell = workspace.own(cell)?;
            let is_last = row.line.is_empty();
            if is_last && column == 0 && cell.is_empty() {
                break;
            }
            let name = match self.options.columns.get(column) {
                Some(name) => name,
                None => workspace.join(["column", itoa::Buffer::new().format(column)].into_iter())?,
            };
            let cell = if self.options.trim.0 { java::text::trim(cell) } else { cell };
            if !name.is_empty() && (!cell.is_empty() || self.options.add_empty_strings.0) {
                record.add(name, Value::Text(cell))?;
            }
            if is_last {
                break;
            }
            row.line = &row.line[self.separator.len_utf8()..];
        }
        Ok(true)
    }

    /// Takes all before the next separator that is not in quotes. `None` if the row turns out too long.
    fn take_cell<'a>(&self, row: &mut Row<'_, 'a>) -> Result<Option<Cow<'a, str>>, CommandError<'a>> {
        let mut cell = Cow::Borrowed("");
        let quote = self.options.quote_char.0.unwrap_or(self.separator);
        let mut is_quoted = false;
        loop {
            let end = if is_quoted { row.line.find(quote) } else { find_either(row.line, self.separator, quote) };
            let text;
            (text, row.line) = row.line.split_at(end.unwrap_or(row.line.len()));
            cell += text;
            match row.line.strip_prefix(quote).filter(|_| quote != self.separator) {
                Some(after) if after.starts_with(quote) && (is_quoted || !cell.is_empty()) => {
                    cell.to_mut().push(quote);
                    row.line = &after[quote.len_utf8()..];
                }
                Some(after) => (is_quoted, row.line) = (!is_quoted, after),
                None if is_quoted => {
                    cell.to_mut().push('\n');
                    row.line = take_line(&mut row.cursor.rest)
                        .ok_or(CommandError::new(Kind::Exception, "a quote is not closed"))?;
                    row.characters += java::text::length(row.line);
                    if !self.fits(row)? {
                        return Ok(None);
                    }
                }
                None => return Ok(Some(cell)),
            }
        }
    }
}

fn find_either(text: &str, one: char, other: char) -> Option<usize> {
    match one.is_ascii() && other.is_ascii() {
        true => memchr::memchr2(one as u8, other as u8, text.as_bytes()),
        false => text.find([one, other]),
    }
}
