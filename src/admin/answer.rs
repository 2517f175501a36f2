use std::future::pending;
use std::io;

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;

use crate::process::memory::{Buffer, Need};
use crate::process::panics;
use crate::runtime::instance::Instance;

const FIRST_LEASE_BYTES: usize = 256 << 10;

pub(super) type Answer = Result<Response, ApiError>;

#[derive(Debug)]
pub(super) struct ApiError(pub StatusCode, pub String);

impl ApiError {
    pub fn bad_request(cause: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, cause.to_string())
    }

    pub fn internal(cause: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, cause.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({"error": self.1}))).into_response()
    }
}

/// Runs `work` on a thread, within the memory budget. It is run again if it ran short.
pub(super) async fn budgeted<T: Send + 'static>(
    mut work: impl FnMut() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    let finished = Need::of(FIRST_LEASE_BYTES).run(pending::<()>(), move || panics::contain(&mut work)).await;
    finished.and_then(|(result, _)| result).unwrap_or_else(|| Err(ApiError::internal("an internal error")))
}

/// Answers with the result of [`budgeted`] work, from a buffer that a slow client can take its time over.
pub(super) async fn json<T: Serialize>(
    instance: &Instance,
    mut work: impl FnMut() -> Result<T, ApiError> + Send + 'static,
) -> Answer {
    let overflow = instance.overflow.clone();
    let render = move || {
        let mut buffer = overflow.buffer();
        buffer.write_json_line(&work()?).map(|()| buffer).map_err(ApiError::internal)
    };
    budgeted(render).await.map(json_from)
}

/// Like [`json`], for a value whose memory the caller has leased.
pub(super) fn json_of(instance: &Instance, value: &impl Serialize) -> Answer {
    let mut buffer = instance.overflow.buffer();
    buffer.write_json_line(value).map(|()| json_from(buffer)).map_err(ApiError::internal)
}

fn json_from(buffer: Buffer) -> Response {
    json_chunks(chunks_of(buffer))
}

pub(super) fn json_chunks(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], Body::from_stream(chunks)).into_response()
}

pub(super) fn chunks_of(buffer: Buffer) -> impl Stream<Item = io::Result<Bytes>> {
    stream::iter(buffer.into_chunks())
}

pub(super) fn push_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("it is plain data");
    lines.push(b'\n');
}

/// The lines of an export, a buffer at a time. It holds nothing else while its client reads. An error is its last line.
pub(super) fn export_lines(buffers: impl Stream<Item = Result<Buffer, ApiError>> + Send + 'static) -> Response {
    json_lines(buffers.flat_map(|buffer| match buffer {
        Ok(buffer) => chunks_of(buffer).left_stream(),
        Err(ApiError(_, cause)) => {
            stream::iter([Ok(format!("{}\n", serde_json::json!({"error": cause})).into())]).right_stream()
        }
    }))
}

pub(super) fn json_lines(chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static) -> Response {
    ([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)).into_response()
}
