//! `readLine`, `readMultiLine`, `readClob` and `readBlob`.

use serde::Deserialize;

use super::Command;
use super::read::{Character, Cursor, Format, KEYS, MimeTypes, Reading};
use crate::java::regex::Regex;
use crate::java::text::{lines, take_line};
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{BODY, MESSAGE, Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    ignore_first_line: Switch<false>,
    comment_prefix: Character,
}

pub fn line(place: &ConfigPlace<'_>) -> Option<Reading> {
    Reading::new(place, place.sharing(&KEYS).read::<Line>())
}

impl Format for Line {
    fn next<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        record: &mut Record<'a>,
        _: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        if self.ignore_first_line.0 {
            cursor.skip_first_line();
        }
        while let Some(line) = take_line(&mut cursor.rest) {
            if self.comment_prefix.starts(line) {
                cursor.skipped_any = true;
            } else if !line.is_empty() {
                return record.set(MESSAGE, Value::Text(line)).map(|()| true);
            }
        }
        Ok(false)
    }
}

#[derive(Deserialize)]
struct MultiLine {
    regex: Regex,
    #[serde(default)]
    negate: Switch<false>,
    #[serde(default)]
    what: Neighbour,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Neighbour {
    #[default]
    Previous,
    Next,
}

pub fn multi_line(place: &ConfigPlace<'_>) -> Option<Reading> {
    Reading::new(place, place.sharing(&KEYS).read::<MultiLine>())
}

impl Format for MultiLine {
    fn next<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        loop {
            let start = cursor.rest;
            let Some(mut length) = take_line(&mut cursor.rest).map(str::len) else { return Ok(false) };
            let mut ahead = cursor.rest;
            while let Some(line) = take_line(&mut ahead)
                && (self.regex.is_whole_match(line)? != self.negate.0) == (self.what == Neighbour::Previous)
            {
                length = start.len() - cursor.rest.len() + line.len();
                cursor.rest = ahead;
            }
            let text = match &start[..length] {
                "" => continue,
                text if text.contains('\r') => {
                    let end = if text.ends_with(['\r', '\n']) { "\n" } else { "" };
                    workspace.join(lines(text).flat_map(|line| ["\n", line]).skip(1).chain([end]))?
                }
                text => text,
            };
            return record.set(MESSAGE, Value::Text(text)).map(|()| true);
        }
    }

    fn is_quick(&self) -> bool {
        self.regex.is_linear()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Clob {
    output_field: Option<String>,
}

pub fn clob(place: &ConfigPlace<'_>) -> Option<Reading> {
    Reading::new(place, place.sharing(&KEYS).read::<Clob>())
}

impl Format for Clob {
    fn next<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        record: &mut Record<'a>,
        _: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        let text = std::mem::take(&mut cursor.rest);
        record.set(self.output_field.as_deref().unwrap_or(MESSAGE), Value::Text(text)).map(|()| true)
    }
}

/// Unlike the other readers, it keeps the record and its body.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadBlob {
    output_field: Option<String>,
    #[serde(default)]
    supported_mime_types: MimeTypes,
}

impl Command for ReadBlob {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let body = self.supported_mime_types.body(record, workspace)?;
        record.set(self.output_field.as_deref().unwrap_or(BODY), body)
    }
}
