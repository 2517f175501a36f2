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
}

impl From<&Event<'_>> for OwnedEvent {
    fn from(event: &Event<'_>) -> Self {
        let headers = event.headers.iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
        Self { headers, body: event.body.bytes().into() }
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
        Ok(Event::new(headers, Body::new(arena.alloc_slice_copy(&self.body.bytes()?), Charset::Utf8)))
    }
}

impl From<&[u8]> for Content {
    fn from(bytes: &[u8]) -> Self {
        match str::from_utf8(bytes) {
            Ok(text) => Self { body: Some(text.to_owned()), body_base64: None },
            Err(_) => Self { body: None, body_base64: Some(BASE64_STANDARD.encode(bytes)) },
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

    /// The text, or else the bytes as HBase's shell spells them.
    pub fn text(&self) -> String {
        self.body.clone().unwrap_or_else(|| printable(&self.bytes().unwrap_or_default()))
    }
}
