//! Stand-ins for the fields that every Flume 0.9 event had beside its attributes.

use super::{Input, Refusal};

impl<'a> Input<'a> {
    /// Milliseconds since the epoch: the `timestamp` header, or without one the time of acceptance.
    pub(super) fn time(&self) -> Result<i64, Refusal> {
        const NO_TIME: &str = "the `timestamp` header is neither whole milliseconds nor RFC 3339 with an offset";
        let Some(text) = self.event.headers.get("timestamp").map(str::trim) else {
            return Ok(self.identity.accepted_at);
        };
        let from_date = |_| text.parse().map(jiff::Timestamp::as_millisecond);
        text.parse().or_else(from_date).map_err(|_| Refusal::Failed(NO_TIME.into()))
    }

    pub(super) fn host(&self) -> &'a str {
        self.event.headers.get("host").unwrap_or(self.host)
    }

    pub(super) fn priority(&self) -> &'a str {
        self.event.headers.get("priority").unwrap_or("INFO")
    }
}
