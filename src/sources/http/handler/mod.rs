//! Handlers turn a request's bytes into events.

mod blob;
mod json;
mod scanner;
mod text;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::{Arena, Charset, Event, Headers, UnknownCharset};
use crate::options::{Catalog, Section};
use crate::process::memory::Exhausted;
use text::Text;

/// The most events that a request may hold.
pub const MAX_EVENTS: usize = 250_000;

#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// Already decompressed.
    pub body: &'a [u8],
    pub content_type: Option<&'a str>,
    pub query: Option<&'a str>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Handler {
    Json,
    Lines,
    Blob(blob::Options),
}

/// Why none of a request's events can be taken.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{cause}")]
    Malformed { cause: String, position: Option<Position>, event: Option<usize> },
    #[error(transparent)]
    Charset(#[from] UnknownCharset),
    #[error("{0}")]
    TooLarge(String),
}

impl From<Exhausted> for Error {
    fn from(exhausted: Exhausted) -> Self {
        Self::TooLarge(exhausted.to_string())
    }
}

/// Lines and columns count from 1, and the offset in characters from 0.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub offset: usize,
}

pub struct Decoded<'a> {
    pub event: Event<'a>,
    /// Why the event is a dead letter from the start.
    pub failure: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NoOptions {}

impl Handler {
    pub fn catalog() -> Catalog<Self, ()> {
        let mut catalog = Catalog::new("handler");
        let json = ["json", "org.apache.flume.source.http.JSONHandler", "org.apache.flume.http.source.JSONHandler"];
        catalog.register(&json, |NoOptions {}, _, ()| Some(Self::Json));
        catalog.register(&["lines"], |NoOptions {}, _, ()| Some(Self::Lines));
        let blob = ["blob", "org.apache.flume.sink.solr.morphline.BlobHandler"];
        catalog.register(&blob, |options, _, ()| Some(Self::Blob(blob::Options::with_content_type(options, true))));
        let bare_blob = ["org.apache.flume.source.http.BLOBHandler"];
        catalog
            .register(&bare_blob, |options, _, ()| Some(Self::Blob(blob::Options::with_content_type(options, false))));
        catalog
    }

    pub fn read(section: &Section<'_>) -> Option<Self> {
        Self::catalog().build(section, Some("json"), &()).map(|(_, handler)| handler)
    }

    pub fn open<'a>(&'a self, request: Request<'a>) -> Result<Input<'a>, Error> {
        let charset = charset_of(request.content_type);
        Ok(match self {
            Self::Json => Input(Content::Json(Text::new(request.body, charset?)?)),
            Self::Lines => Input(Content::Lines(Text::new(request.body, charset?)?)),
            // A blob need not be text, so a charset that we do not know is no reason to refuse it.
            Self::Blob(options) => Input(Content::Blob(options, request, charset.unwrap_or_default())),
        })
    }
}

/// No charset means UTF-8, whatever the media type.
fn charset_of(content_type: Option<&str>) -> Result<Charset, UnknownCharset> {
    let parameters = content_type.unwrap_or_default().split(';').filter_map(|parameter| parameter.split_once('='));
    let name = parameters.filter(|(key, _)| key.trim().eq_ignore_ascii_case("charset")).map(|(_, name)| name).next();
    name.map_or(Ok(Charset::Utf8), |name| name.trim().trim_matches(['"', '\'']).parse())
}

/// A request whose text has been decoded.
pub struct Input<'a>(Content<'a>);

enum Content<'a> {
    Json(Text<'a>),
    Lines(Text<'a>),
    Blob(&'a blob::Options, Request<'a>, Charset),
}

/// Yields a request's events one by one, so that they need not all be in memory at once.
pub struct Events<'a> {
    content: &'a Content<'a>,
    /// How much of the text has been read.
    offset: usize,
    count: usize,
    finished: bool,
}

impl Input<'_> {
    pub fn events(&self) -> Events<'_> {
        Events { content: &self.0, offset: 0, count: 0, finished: false }
    }
}

impl<'t> Events<'t> {
    pub fn next<'a>(&mut self, arena: &'a Arena) -> Result<Option<Decoded<'a>>, Error>
    where
        't: 'a,
    {
        let decoded = match self.content {
            _ if self.finished => None,
            Content::Json(text) => json::next_event(text.as_str(), &mut self.offset, self.count, arena)?
                .map(|event| text.finish(event, arena)),
            Content::Lines(text) => self.next_line(text.as_str()).map(|line| {
                text.finish(Event { headers: Headers::with_capacity(Headers::USUAL), body: line.into() }, arena)
            }),
            Content::Blob(..) if self.count > 0 => None,
            Content::Blob(options, request, charset) => {
                Some(Decoded { event: options.event(*request, *charset, arena)?, failure: None })
            }
        };
        self.finished = decoded.is_none();
        self.count += usize::from(!self.finished);
        if self.count > MAX_EVENTS {
            return Err(Error::TooLarge(format!("the request has more than {MAX_EVENTS} events; split it")));
        }
        Ok(decoded)
    }

    fn next_line(&mut self, text: &'t str) -> Option<&'t str> {
        while self.offset < text.len() {
            let rest = &text[self.offset..];
            let length = memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len());
            self.offset += length + 1;
            if !rest[..length].trim_ascii().is_empty() {
                return Some(&rest[..length]);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests;
