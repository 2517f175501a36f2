//! What ingest answers: a status, and a JSON body that says what was taken or why nothing was.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use serde::Serialize;

use crate::pipeline::{Counts, Rejection};
use crate::process::memory::{Lease, Overflow};
use crate::sources::http::handler::{self, Position};
use crate::spool;

/// An answer with more rejections than this is large enough to need a buffer.
const FEW_REJECTIONS: usize = 8;

#[derive(Serialize)]
pub(super) struct Taken {
    #[serde(flatten)]
    pub counts: Counts,
    pub rejected: Vec<Rejection>,
    /// A request with this `Idempotency-Key` and body had been taken before, so this one added nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
    #[serde(skip)]
    _lease: Lease,
}

impl Taken {
    pub fn new(counts: Counts, rejected: Vec<Rejection>, lease: Lease) -> Self {
        Self { counts, rejected, repeated: false, _lease: lease }
    }

    /// An event that any sink refused is not safe, so it no longer counts as accepted.
    pub fn add_rejections(&mut self, mut by_sinks: Vec<Rejection>) {
        by_sinks.sort_unstable();
        by_sinks.dedup();
        let dead = by_sinks.chunk_by(|a, b| a.index == b.index).count() as u64;
        self.counts.accepted = self.counts.accepted.saturating_sub(dead);
        self.counts.dead_lettered += dead;
        if dead > 0 {
            self.rejected.extend(by_sinks);
            self.rejected.sort_unstable();
        }
    }
}

#[derive(Debug, Serialize)]
pub(super) struct Refused {
    #[serde(skip)]
    pub status: StatusCode,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    /// The index of the event at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

impl Refused {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        Self { status, error: cause.to_string(), position: None, index: None }
    }

    /// Nothing was taken, and the same request may succeed later.
    pub fn for_now(cause: impl ToString) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub fn cause(&self) -> &str {
        &self.error
    }
}

impl From<handler::Error> for Refused {
    fn from(error: handler::Error) -> Self {
        match error {
            handler::Error::Malformed { cause, position, event } => {
                Self { position, index: event, ..Self::new(StatusCode::BAD_REQUEST, cause) }
            }
            handler::Error::Charset(_) => Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error),
            handler::Error::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
        }
    }
}

impl From<spool::Refusal> for Refused {
    fn from(refusal: spool::Refusal) -> Self {
        match refusal {
            spool::Refusal::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, refusal),
            _ => Self::for_now(refusal),
        }
    }
}

pub(super) fn respond(answer: &Result<Taken, Refused>, overflow: &Arc<Overflow>) -> Response {
    let in_memory = |value: serde_json::Result<Vec<u8>>| {
        let mut json = value.expect("an answer is plain data");
        json.push(b'\n');
        Body::from(json)
    };
    let body = match answer {
        Ok(taken) if taken.rejected.len() > FEW_REJECTIONS => {
            let mut buffer = overflow.buffer();
            match buffer.write_json_line(taken) {
                Ok(()) => Body::from_stream(futures_util::stream::iter(buffer.into_chunks())),
                // The events are stored, so the answer must be given.
                Err(_) => in_memory(serde_json::to_vec(taken)),
            }
        }
        Ok(taken) => in_memory(serde_json::to_vec(taken)),
        Err(refused) => in_memory(serde_json::to_vec(refused)),
    };
    let mut response = Response::new(body);
    *response.status_mut() = answer.as_ref().map_or_else(|refused| refused.status, |_| StatusCode::OK);
    let hint = match response.status() {
        StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "POST")),
        _ => None,
    };
    for (name, value) in hint.into_iter().chain([(header::CONTENT_TYPE, "application/json")]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
