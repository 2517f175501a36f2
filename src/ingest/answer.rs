//! What ingest answers: a status, and a JSON body that says what was taken or why nothing was.

use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use serde::Serialize;

use crate::decode::{self, Position};
use crate::pipeline::{Counts, Rejection};
use crate::spool;

#[derive(Debug, Serialize)]
pub(super) struct Taken {
    #[serde(flatten)]
    pub counts: Counts,
    pub rejected: Vec<Rejection>,
    /// A request with this `Idempotency-Key` and body had been taken before, so this one added nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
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

impl From<decode::Error> for Refused {
    fn from(error: decode::Error) -> Self {
        match error {
            decode::Error::Malformed { cause, position, event } => {
                Self { position, index: event, ..Self::new(StatusCode::BAD_REQUEST, cause) }
            }
            decode::Error::Charset(_) => Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, error),
            decode::Error::TooLarge(_) => Self::new(StatusCode::PAYLOAD_TOO_LARGE, error),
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

pub(super) fn respond(answer: &Result<Taken, Refused>) -> Response {
    let mut json = Vec::with_capacity(128);
    let status = match answer {
        Ok(taken) => serde_json::to_writer(&mut json, taken).map(|()| StatusCode::OK),
        Err(refused) => serde_json::to_writer(&mut json, refused).map(|()| refused.status),
    };
    json.push(b'\n');
    let mut response = Response::new(Body::from(json));
    *response.status_mut() = status.expect("an answer is plain data");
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
