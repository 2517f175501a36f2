//! What a template is filled from, with stand-ins for the fields that every Flume 0.9 event had beside its attributes.

use crate::event::{Arena, Event, Identity};

pub struct Input<'a> {
    pub event: &'a Event<'a>,
    pub identity: Identity,
    /// The machine that accepted the event.
    pub host: &'a str,
    /// For text that is needed until the next event.
    pub arena: &'a Arena,
}

/// Why an event must become a dead letter. It does not quote the event.
#[derive(Debug)]
pub struct Unusable(pub String);

impl<'a> Input<'a> {
    /// Milliseconds since the epoch: the `timestamp` header, or without one the time of acceptance.
    pub fn time(&self) -> Result<i64, Unusable> {
        const NO_TIME: &str = "the `timestamp` header is neither whole milliseconds nor RFC 3339 with an offset";
        let Some(text) = self.event.headers.get("timestamp") else { return Ok(self.identity.accepted_at) };
        parse_time(text).ok_or_else(|| Unusable(NO_TIME.into()))
    }

    pub fn host(&self) -> &'a str {
        self.event.headers.get("host").unwrap_or(self.host)
    }

    pub fn priority(&self) -> &'a str {
        self.event.headers.get("priority").unwrap_or("INFO")
    }
}

/// Whole milliseconds, or RFC 3339 with an offset.
pub fn parse_time(text: &str) -> Option<i64> {
    text.trim().parse().or_else(|_| text.trim().parse().map(jiff::Timestamp::as_millisecond)).ok()
}
