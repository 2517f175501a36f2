//! What the readers, which turn the body into records, share.

use serde::Deserialize;

use crate::event::{Body, Charset};
use crate::java::text::take_line;
use crate::pipeline::interceptor::morphline::error::{CommandError, Kind};
use crate::pipeline::interceptor::morphline::json::Tokens;
use crate::pipeline::interceptor::morphline::place::ConfigPlace;
use crate::pipeline::interceptor::morphline::record::{ATTACHMENT_NAME, BODY, CHARSET, MIME_TYPE, Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

/// The options that [`Reading::new`] takes from a reader of text.
pub const KEYS: [&str; 2] = ["supportedMimeTypes", "charset"];

/// How a reader finds its records.
pub trait Format: Send + Sync {
    /// Adds the fields of the next record to `record`. False if there are no more.
    fn next<'a>(
        &'a self,
        cursor: &mut Cursor<'a>,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>>;

    fn is_quick(&self) -> bool {
        true
    }

    /// Whether bytes that are invalid in their charset are an error. If not, they read as U+FFFD.
    fn is_strict(&self) -> bool {
        false
    }
}

/// How far a body has been read.
#[derive(Default)]
pub struct Cursor<'a> {
    pub body: Body<'a>,
    pub rest: &'a str,
    /// What is left of a JSON array whose items are records.
    pub items: Tokens<'a>,
    pub is_at_start: bool,
    /// Whether the options had something left out.
    pub skipped_any: bool,
}

/// A reader command.
pub struct Reading {
    mime_types: MimeTypes,
    charset: Option<Charset>,
    format: Box<dyn Format>,
}

/// The records that a reader makes of one record.
pub struct Records<'r, 'a> {
    format: &'a dyn Format,
    input: &'r Record<'a>,
    cursor: Cursor<'a>,
}

impl Reading {
    pub fn new(place: &ConfigPlace<'_>, format: Option<impl Format + 'static>) -> Option<Self> {
        let (mime_types, charset) = (place.get(KEYS[0]).read(), place.get(KEYS[1]).read());
        Some(Self { mime_types: mime_types?, charset: charset?, format: Box::new(format?) })
    }

    pub fn is_quick(&self) -> bool {
        self.format.is_quick()
    }

    pub fn start<'r, 'a>(
        &'a self,
        input: &'r Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<Records<'r, 'a>, CommandError<'a>> {
        let (body, rest) = match self.mime_types.body(input, workspace)? {
            Value::Bytes(body) => (*body, self.decode(body, input, workspace)?),
            other => workspace.text(other).map(|text| (Body::Text(text), text))?,
        };
        Ok(Records {
            format: &*self.format,
            input,
            cursor: Cursor { body, rest, is_at_start: true, ..Cursor::default() },
        })
    }

    fn decode<'a>(
        &self,
        body: &Body<'a>,
        input: &Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<&'a str, CommandError<'a>> {
        if self.format.is_strict() {
            if matches!(body, Body::Bytes(bytes, charset) if charset.decode(bytes).is_err()) {
                return Err(CommandError::new(Kind::Exception, "the body is not valid text in its charset"));
            }
        } else if let Some(charset) = self.charset {
            return workspace.decode(body, charset);
        } else if let Some(name) = input.first(CHARSET) {
            let unknown = |_| CommandError::about(Kind::Exception, CHARSET, "names an unknown charset");
            let charset = workspace.text(name)?.parse().map_err(unknown)?;
            return workspace.decode(body, charset);
        }
        workspace.decode(body, body.charset())
    }
}

impl<'a> Records<'_, 'a> {
    /// Makes `record` the next one, with the fields that `step` adds. False if there are no more.
    pub fn fill(
        &mut self,
        record: &mut Record<'a>,
        step: Option<u32>,
        workspace: &mut Workspace<'a>,
    ) -> Result<bool, CommandError<'a>> {
        if !self.cursor.is_at_start && self.cursor.rest.is_empty() && self.cursor.items.0.is_empty() {
            return Ok(false);
        }
        let kept =
            self.input.fields.iter().filter(|it| !matches!(it.name, BODY | MIME_TYPE | CHARSET | ATTACHMENT_NAME));
        record.reset(self.input.fields.len());
        record.fields.extend(kept);
        record.step = step;
        let found = self.format.next(&mut self.cursor, record, workspace);
        self.cursor.is_at_start = false;
        found
    }

    pub fn skipped_any(&self) -> bool {
        self.cursor.skipped_any
    }
}

/// `supportedMimeTypes`. With none, a reader takes any body.
#[derive(Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct MimeTypes(Vec<(String, String)>);

fn split_mime_type(text: &str) -> Option<(&str, &str)> {
    let (kind, subtype) = text.split(';').next()?.split_once('/')?;
    Some((kind.trim(), subtype.trim()))
}

impl TryFrom<Vec<String>> for MimeTypes {
    type Error = String;

    fn try_from(texts: Vec<String>) -> Result<Self, String> {
        let parse = |text: &String| match split_mime_type(text) {
            Some((kind, subtype)) => Ok((kind.to_owned(), subtype.to_owned())),
            None => Err(format!("{text:?} is not a media type such as text/plain or \"text/*\"")),
        };
        texts.iter().map(parse).collect::<Result<_, _>>().map(Self)
    }
}

impl MimeTypes {
    /// The record's body, if it has one of these types.
    pub fn body<'a>(&self, record: &Record<'a>, workspace: &mut Workspace<'a>) -> Result<Value<'a>, CommandError<'a>> {
        let body = record.first(BODY).ok_or(CommandError::new(Kind::Failed, "there is no body to read"))?;
        if self.0.is_empty() {
            return Ok(body);
        }
        let given = record.first(MIME_TYPE).map(|value| workspace.text(value)).transpose()?;
        let fits = |range: &str, name: &str| range == "*" || range.eq_ignore_ascii_case(name);
        match given.and_then(split_mime_type) {
            Some((kind, subtype)) if self.0.iter().any(|range| fits(&range.0, kind) && fits(&range.1, subtype)) => {
                Ok(body)
            }
            _ => Err(CommandError::about(Kind::Failed, MIME_TYPE, "is not one of `supportedMimeTypes`")),
        }
    }
}

/// An option that is one character, or empty for none.
#[derive(Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub struct Character(pub Option<char>);

impl TryFrom<String> for Character {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut characters = text.chars();
        let first = characters.next();
        characters.next().map_or(Ok(Self(first)), |_| Err(format!("expected one character, found {text:?}")))
    }
}

impl Character {
    pub fn starts(self, line: &str) -> bool {
        self.0.is_some_and(|character| line.starts_with(character))
    }
}

impl Cursor<'_> {
    pub fn skip_first_line(&mut self) {
        if self.is_at_start {
            self.skipped_any = take_line(&mut self.rest).is_some();
        }
    }
}
