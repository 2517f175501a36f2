//! What an explanation says. Its JSON is what `explain --json` prints and the playground answers.

use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::event::{Arena, Body, Charset, Event, Stage};

/// One event's way.
#[derive(Debug, Default, Serialize)]
pub struct Story {
    /// As it left the interceptors, if it did.
    pub event: Option<OwnedEvent>,
    /// The stage and reason, if it would be a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub steps: Vec<Step>,
    pub cells: Vec<Cell>,
    /// Cells that the event adds 1 to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Address>,
}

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

/// What one stage did.
#[derive(Debug, Serialize)]
pub struct Step {
    pub stage: String,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Headers that are new or changed.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub set: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<String>,
    /// The new body, if it changed.
    #[serde(flatten)]
    pub body: Content,
    /// Those that a selector chose.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sinks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Passed,
    Dropped,
    /// Under `onUnmapped: skip`.
    Skipped,
    Failed,
}

/// Rows, columns and values are spelled as by HBase's shell.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Address {
    pub sink: String,
    pub table: String,
    pub row: String,
    pub column: String,
}

#[derive(Debug, Serialize)]
pub struct Cell {
    #[serde(flatten)]
    pub address: Address,
    pub value: String,
}

impl Step {
    pub(super) fn new(stage: Stage<'_>, outcome: Outcome) -> Self {
        let (set, removed, body, sinks) = Default::default();
        Self { stage: stage.to_string(), outcome, reason: None, set, removed, body, sinks }
    }

    pub(super) fn between(stage: Stage<'_>, before: &OwnedEvent, after: &OwnedEvent) -> Self {
        let set = after.headers.iter().filter(|(name, value)| before.headers.get(*name) != Some(value));
        Self {
            set: set.map(|(name, value)| (name.clone(), value.clone())).collect(),
            removed: before.headers.keys().filter(|name| !after.headers.contains_key(*name)).cloned().collect(),
            body: if before.body == after.body { Content::default() } else { after.body.clone() },
            ..Self::new(stage, Outcome::Passed)
        }
    }
}

impl Story {
    pub(super) fn fail(&mut self, step: Step, reason: &str) {
        self.error.get_or_insert_with(|| format!("{}: {reason}", step.stage));
        self.steps.push(Step { outcome: Outcome::Failed, reason: Some(reason.to_owned()), ..step });
    }

    pub fn is_dropped(&self) -> bool {
        self.steps.iter().any(|step| step.outcome == Outcome::Dropped)
    }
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
        if headers.len() > crate::event::Headers::LIMIT {
            return Err(format!("an event has more than {} headers", crate::event::Headers::LIMIT));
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
        self.body.clone().unwrap_or_else(|| crate::hbase::printable(&self.bytes().unwrap_or_default()))
    }
}
