//! What the source answers: a status, and a JSON body that says what was taken or why nothing was.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use serde::Serialize;

use super::handler::otlp::{self, Encoding};
use crate::pipeline::{InputError, Position, Rejection};
use crate::process::memory::Overflow;
use crate::sources::{Partial, Refusal, Taken};

/// An answer with more rejections than this is large enough to need a buffer.
const FEW_REJECTIONS: usize = 8;

#[derive(Debug, Serialize)]
pub(super) struct Refused {
    #[serde(skip)]
    pub status: StatusCode,
    /// In seconds.
    #[serde(skip)]
    pub retry_after: Option<u64>,
    /// It stands for the whole body.
    #[serde(skip)]
    pub partial: Option<Box<Partial>>,
    error: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<Position>,
    /// The index of the event at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    index: Option<usize>,
}

impl Refused {
    pub fn new(status: StatusCode, cause: impl ToString) -> Self {
        let retry_after = (status == StatusCode::SERVICE_UNAVAILABLE).then_some(1);
        Self { status, retry_after, partial: None, error: cause.to_string(), position: None, index: None }
    }

    pub fn over_rate(address: Option<IpAddr>, wait: Duration) -> Self {
        let at = address.map(|address| format!(" at {address}")).unwrap_or_default();
        let cause = format!("the sender{at} is over its rate (rateLimit)");
        Self { retry_after: Some(wait.as_secs() + 1), ..Self::new(StatusCode::TOO_MANY_REQUESTS, cause) }
    }

    /// The cause of any other can quote the request.
    pub fn loggable_cause(&self) -> Option<&str> {
        matches!(self.status.as_u16(), 422 | 429 | 500..).then_some(&self.error)
    }

    pub fn cause(&self) -> &str {
        &self.error
    }
}

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        let status = StatusCode::from_u16(refusal.code()).expect("a refusal's code is a status");
        match refusal {
            Refusal::ForGood(InputError::Malformed { cause, position, event }) => {
                Self { position, index: event, ..Self::new(status, cause) }
            }
            Refusal::Unconfirmed(cause) => Self::new(status, format!("{cause}; resend with the same Idempotency-Key")),
            Refusal::Partial(partial) => {
                let cause = partial.cause.clone();
                Self { partial: Some(partial), ..Self::new(status, cause) }
            }
            refusal => Self::new(status, refusal),
        }
    }
}

pub(super) fn otlp_success(taken: &Taken, encoding: Encoding) -> Vec<u8> {
    let warning = |first: &Rejection| format!("{} kept as dead letters: {}", taken.counts.dead_lettered, first.reason);
    otlp::success_body(encoding, taken.rejected.first().map(warning))
}

/// `otlp` is the request's encoding, if it is for the handler of that name.
pub(super) fn respond(answer: &Result<Taken, Refused>, otlp: Option<Encoding>, overflow: &Arc<Overflow>) -> Response {
    let body = match (answer, otlp) {
        (Ok(taken), Some(encoding)) => otlp_success(taken, encoding).into(),
        (Err(refused), Some(encoding)) => otlp::error_body(encoding, refused.cause()).into(),
        (Ok(taken), None) if taken.rejected.len() > FEW_REJECTIONS => buffered(taken, overflow),
        (Ok(taken), None) => in_memory(taken),
        (Err(Refused { partial: Some(partial), .. }), None) => buffered(partial, overflow),
        (Err(refused), None) => in_memory(refused),
    };
    let mut response = Response::new(body);
    *response.status_mut() = answer.as_ref().map_or_else(|refused| refused.status, |_| StatusCode::OK);
    let retry_after = answer.as_ref().err().and_then(|refused| refused.retry_after);
    response.headers_mut().extend(retry_after.map(|seconds| (header::RETRY_AFTER, seconds.into())));
    let hint = match response.status() {
        StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
        StatusCode::METHOD_NOT_ALLOWED => Some((header::ALLOW, "POST")),
        _ => None,
    };
    for (name, value) in
        hint.into_iter().chain([(header::CONTENT_TYPE, otlp.map_or("application/json", Encoding::content_type))])
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn in_memory(answer: &impl Serialize) -> Body {
    let mut json = serde_json::to_vec(answer).expect("an answer is plain data");
    json.push(b'\n');
    json.into()
}

fn buffered(answer: &impl Serialize, overflow: &Arc<Overflow>) -> Body {
    let mut buffer = overflow.buffer();
    match buffer.write_json_line(answer) {
        Ok(()) => Body::from_stream(futures_util::stream::iter(buffer.into_chunks())),
        // The events are stored, so the answer must be given.
        Err(_) => in_memory(answer),
    }
}
