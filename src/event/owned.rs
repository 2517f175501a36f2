//! An event as the commands and the admin API show and take it.

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Arena, Body, Charset, Event, Headers};
use crate::event::printable;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OwnedEvent {
    #[serde(default)]
    pub headers: Map<String, Value>,
    #[serde(flatten)]
    pub body: Content,
}

/// Bytes in JSON: as text if they are UTF-8.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Content {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    /// The one that the bytes came in, unless that is UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_charset: Option<String>,
}

impl From<&Event<'_>> for OwnedEvent {
    fn from(event: &Event<'_>) -> Self {
        let headers = event.headers.iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        Self { headers, body: event.body.into() }
    }
}

impl OwnedEvent {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.as_str()
    }

    pub fn borrow<'a>(&'a self, arena: &'a Arena) -> Result<Event<'a>, String> {
        let headers = self.headers.iter().map(|(name, value)| match value {
            Value::String(text) => (&name[..], &text[..]),
            other => (&name[..], &*arena.alloc_str(&other.to_string())),
        });
        if headers.len() > Headers::LIMIT {
            return Err(format!("an event has more than {} headers", Headers::LIMIT));
        }
        Ok(Event::new(headers, Body::new(arena.alloc_slice_copy(&self.body.bytes()?), self.body.charset()?)))
    }
}

impl From<Body<'_>> for Content {
    fn from(body: Body<'_>) -> Self {
        let body_charset = (body.charset() != Charset::Utf8).then(|| body.charset().name().into());
        match str::from_utf8(body.bytes()) {
            Ok(text) => Self { body: Some(text.to_owned()), body_base64: None, body_charset },
            Err(_) => Self { body: None, body_base64: Some(BASE64_STANDARD.encode(body.bytes())), body_charset },
        }
    }
}

impl Content {
    pub fn bytes(&self) -> Result<Vec<u8>, String> {
        match (&self.body, &self.body_base64) {
            (body, None) => Ok(body.clone().unwrap_or_default().into_bytes()),
            (None, Some(encoded)) => BASE64_STANDARD.decode(encoded).map_err(|error| format!("body_base64: {error}")),
            (Some(_), Some(_)) => Err("set only one of body and body_base64".into()),
        }
    }

    pub fn charset(&self) -> Result<Charset, String> {
        let charset = self.body_charset.as_deref().map_or(Ok(Charset::Utf8), str::parse);
        charset.map_err(|error| format!("body_charset: {error}"))
    }

    /// The text, or else the bytes as HBase's shell spells them.
    pub fn text(&self) -> String {
        self.body.clone().unwrap_or_else(|| printable(&self.bytes().unwrap_or_default()))
    }
}
