//! An event and its parts. Events borrow from the request or spool frame that carries them, and text made on the
//! way lives in an [`Arena`], so handling one copies next to nothing.

mod body;
mod charset;
mod fault;
mod headers;
mod identity;

pub use body::Body;
pub use charset::{Charset, InvalidText, UnknownCharset};
pub use fault::{Fault, Stage};
pub use headers::Headers;
pub use identity::{Identity, now_millis};

/// Holds the text that stages add to events, until those events are done with.
pub type Arena = bumpalo::Bump;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Event<'a> {
    pub headers: Headers<'a>,
    pub body: Body<'a>,
}

impl<'a> Event<'a> {
    pub fn new(headers: impl IntoIterator<Item = (&'a str, &'a str)>, body: impl Into<Body<'a>>) -> Self {
        Self { headers: headers.into_iter().collect(), body: body.into() }
    }

    /// Bytes in the body, header names and header values.
    pub fn size(&self) -> usize {
        self.body.bytes().len() + self.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
    }
}

/// The form that commands and the admin API show: `headers`, and `body` or, if it is not UTF-8, `body_base64`.
impl serde::Serialize for Event<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use base64::prelude::*;
        use serde::ser::SerializeMap;

        let mut map = serializer.serialize_map(Some(2))?;
        map.serialize_entry("headers", &self.headers)?;
        match str::from_utf8(self.body.bytes()) {
            Ok(text) => map.serialize_entry("body", text)?,
            Err(_) => map.serialize_entry("body_base64", &BASE64_STANDARD.encode(self.body.bytes()))?,
        }
        map.end()
    }
}
