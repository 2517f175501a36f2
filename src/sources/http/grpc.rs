//! gRPC around OTLP: a unary call is a POST whose body is one framed message, and whose status comes in trailers.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::response::Response;
use base64::prelude::*;
use http_body_util::{BodyExt, Full};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use prost::Message;

use super::answer::Refused;
use crate::pipeline::InputError;

pub(super) const EXPORT_LOGS: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
pub(super) const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const CONTENT_TYPE: &str = "application/grpc";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');

pub(super) fn is_call(headers: &HeaderMap) -> bool {
    let rest = headers.get(header::CONTENT_TYPE).and_then(|name| name.as_bytes().strip_prefix(CONTENT_TYPE.as_bytes()));
    matches!(rest, Some(b"" | b"+proto" | [b';', ..]))
}

/// The message of a call, and whether it is compressed.
pub(super) fn message(body: &[u8]) -> Result<(&[u8], bool), InputError> {
    match body.split_first_chunk() {
        Some(([flag @ (0 | 1), a, b, c, d], message))
            if u32::from_be_bytes([*a, *b, *c, *d]) as usize == message.len() =>
        {
            Ok((message, *flag == 1))
        }
        _ => Err(InputError::malformed("the call is not one gRPC message")),
    }
}

pub(super) fn respond(answer: Result<Vec<u8>, &Refused>) -> Response {
    let status = |code: u16| (HeaderName::from_static("grpc-status"), HeaderValue::from(code));
    let mut response = match answer {
        Ok(message) => {
            let frame = [&[0], &(message.len() as u32).to_be_bytes()[..], &message].concat();
            let trailers = async move { Some(Ok::<_, Infallible>(HeaderMap::from_iter([status(0)]))) };
            Response::new(Body::new(Full::<bytes::Bytes>::from(frame).with_trailers(trailers)))
        }
        Err(refused) => {
            let mut response = Response::new(Body::empty());
            let cause = utf8_percent_encode(refused.cause(), ESCAPED).to_string().try_into();
            let cause = cause.map(|cause| (HeaderName::from_static("grpc-message"), cause));
            response.headers_mut().extend([status(code(refused.status))].into_iter().chain(cause));
            let wait = refused.retry_after.filter(|_| refused.status == StatusCode::TOO_MANY_REQUESTS);
            response.headers_mut().extend(wait.map(|seconds| retry_info(refused, seconds)));
            response
        }
    };
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(CONTENT_TYPE));
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("gzip,zstd"));
    response
}

/// `google.rpc.Status`.
#[derive(Message)]
struct Status {
    #[prost(uint32, tag = "1")]
    code: u32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, optional, tag = "3")]
    detail: Option<Detail>,
}

/// A `google.protobuf.Any` that holds a [`RetryInfo`].
#[derive(Message)]
struct Detail {
    #[prost(string, tag = "1")]
    type_url: String,
    #[prost(message, optional, tag = "2")]
    value: Option<RetryInfo>,
}

#[derive(Message)]
struct RetryInfo {
    /// A `Duration` of whole seconds is encoded like a wrapped number.
    #[prost(message, optional, tag = "1")]
    seconds: Option<u64>,
}

/// OTLP's clients send a call again after RESOURCE_EXHAUSTED only if it has this.
fn retry_info(refused: &Refused, seconds: u64) -> (HeaderName, HeaderValue) {
    let value = Some(RetryInfo { seconds: Some(seconds) });
    let detail = Some(Detail { type_url: "type.googleapis.com/google.rpc.RetryInfo".into(), value });
    let status = Status { code: code(refused.status).into(), message: refused.cause().into(), detail };
    let encoded = BASE64_STANDARD_NO_PAD.encode(status.encode_to_vec());
    (HeaderName::from_static("grpc-status-details-bin"), encoded.try_into().expect("base64 is a header's value"))
}

/// Of these, OTLP's clients send a call again after DEADLINE_EXCEEDED and UNAVAILABLE.
fn code(status: StatusCode) -> u16 {
    const INVALID_ARGUMENT: u16 = 3;
    const DEADLINE_EXCEEDED: u16 = 4;
    const RESOURCE_EXHAUSTED: u16 = 8;
    const FAILED_PRECONDITION: u16 = 9;
    const UNIMPLEMENTED: u16 = 12;
    const INTERNAL: u16 = 13;
    const UNAVAILABLE: u16 = 14;
    const UNAUTHENTICATED: u16 = 16;
    match status.as_u16() {
        400 => INVALID_ARGUMENT,
        401 => UNAUTHENTICATED,
        404 | 405 | 415 => UNIMPLEMENTED,
        408 | 504 => DEADLINE_EXCEEDED,
        413 | 429 => RESOURCE_EXHAUSTED,
        422 => FAILED_PRECONDITION,
        503 => UNAVAILABLE,
        _ => INTERNAL,
    }
}
