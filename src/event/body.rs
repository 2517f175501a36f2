use std::borrow::Cow;

use super::{Arena, Charset, InvalidText};

/// An event's bytes, and the charset they came in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Body<'a> {
    /// Valid UTF-8, which readers need not check again.
    Text(&'a str),
    /// Another charset, or bytes that are not text.
    Bytes(&'a [u8], Charset),
}

impl<'a> Body<'a> {
    pub fn new(bytes: &'a [u8], charset: Charset) -> Self {
        match charset {
            Charset::Utf8 => str::from_utf8(bytes).map_or(Self::Bytes(bytes, charset), Self::Text),
            _ => Self::Bytes(bytes, charset),
        }
    }

    /// The body that spells `text` in `charset`.
    pub fn encode(text: &'a str, charset: Charset, arena: &'a Arena) -> Result<Self, InvalidText> {
        Ok(match charset.encode(text)? {
            Cow::Borrowed(_) if charset == Charset::Utf8 => Self::Text(text),
            Cow::Borrowed(bytes) => Self::Bytes(bytes, charset),
            Cow::Owned(bytes) => Self::Bytes(arena.alloc_slice_copy(&bytes), charset),
        })
    }

    pub fn bytes(&self) -> &'a [u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Bytes(bytes, _) => bytes,
        }
    }

    pub fn charset(&self) -> Charset {
        match self {
            Self::Text(_) => Charset::Utf8,
            Self::Bytes(_, charset) => *charset,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The body as text, read in `charset` or else in its own. As in Java, invalid bytes read as U+FFFD.
    pub fn text(&self, charset: Option<Charset>, arena: &'a Arena) -> &'a str {
        match (self, charset.unwrap_or(self.charset())) {
            (Self::Text(text), Charset::Utf8) => text,
            (_, charset) => match charset.decode_lossy(self.bytes()) {
                Cow::Borrowed(text) => text,
                Cow::Owned(text) => arena.alloc_str(&text),
            },
        }
    }
}

impl Default for Body<'_> {
    fn default() -> Self {
        Self::Text("")
    }
}

impl<'a> From<&'a str> for Body<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}
