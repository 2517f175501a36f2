//! Handlers turn a request's bytes into events.

mod blob;
mod json;
mod scanner;
mod text;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::{Arena, Charset, Event, Headers, UnknownCharset};
use crate::options::{Catalog, Section};
use crate::pipeline::{Decoded, InputError};
use crate::sources::Request;
use text::Text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Handler {
    Json,
    Lines,
    Blob(blob::Options),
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

    pub fn open<'a>(&'a self, request: Request<'a>) -> Result<Input<'a>, InputError> {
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

/// How far a request has been read. Its events come one by one, so that they need not all be in memory at once.
#[derive(Default)]
pub struct Cursor {
    offset: usize,
    count: usize,
    finished: bool,
}

impl Cursor {
    #[inline]
    pub fn next<'a>(&mut self, input: &'a Input<'_>, arena: &'a Arena) -> Result<Option<Decoded<'a>>, InputError> {
        let decoded = match &input.0 {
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
        self.count += 1;
        Ok(decoded)
    }

    fn next_line<'t>(&mut self, text: &'t str) -> Option<&'t str> {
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
