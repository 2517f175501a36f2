//! Reading and decompressing a request's body, within its size and time limits.

use std::io::Read;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, header};
use bytes::Bytes;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout, timeout_at};

use super::answer::Refused;
use super::memory::Reservation;
use crate::config::Size;

/// A body may pause for this long, and fall this far behind `MIN_BYTES_PER_SECOND`.
const PATIENCE: Duration = Duration::from_secs(10);
const MIN_BYTES_PER_SECOND: f64 = 64.0 * 1024.0;
const DISCARD_FOR: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Compression {
    Gzip,
    Zstd,
}

fn too_large(limit: Size) -> Refused {
    Refused::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("the request is larger than maxRequestBytes, {limit}; split it"),
    )
}

pub(super) async fn read(body: &mut Incoming, limit: Size, reservation: &mut Reservation) -> Result<Bytes, Refused> {
    let announced = body.size_hint().exact().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
    let at_most = announced.unwrap_or(limit.bytes());
    if at_most > limit.bytes() {
        return Err(too_large(limit));
    }
    reservation.cover(announced.unwrap_or(1), at_most).await?;

    let (mut bytes, mut deadline) = (Vec::new(), None);
    loop {
        // Most bodies come with their head, and need no timer.
        let frame = match body.frame().now_or_never() {
            Some(frame) => frame,
            None => timeout_at(*deadline.get_or_insert_with(|| Instant::now() + PATIENCE), body.frame())
                .await
                .map_err(|_| Refused::new(StatusCode::REQUEST_TIMEOUT, "the request's body comes too slowly"))?,
        };
        let Some(frame) = frame else { break };
        let frame = frame
            .map_err(|_| Refused::new(StatusCode::BAD_REQUEST, "the request's body is cut short or badly chunked"))?;
        let Ok(chunk) = frame.into_data() else { continue };
        if Some(chunk.len()) == announced {
            return Ok(chunk);
        }
        if bytes.len() + chunk.len() > limit.bytes() {
            return Err(too_large(limit));
        }
        reservation.cover(bytes.len() + chunk.len(), at_most).await?;
        bytes.reserve(announced.unwrap_or(0).saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
        let earned = Duration::from_secs_f64(chunk.len() as f64 / MIN_BYTES_PER_SECOND);
        deadline = deadline.map(|deadline| (deadline + earned).min(Instant::now() + PATIENCE));
    }
    reservation.shrink_to(bytes.len());
    Ok(bytes.into())
}

/// Closing a connection with unread bytes resets it, and the client would then miss the answer.
pub(super) async fn discard(mut body: Incoming, headers: &HeaderMap) {
    if !headers.contains_key(header::EXPECT) {
        _ = timeout(DISCARD_FOR, async { while let Some(Ok(_)) = body.frame().await {} }).await;
    }
}

impl Compression {
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Refused> {
        let name = headers.get(header::CONTENT_ENCODING).map(|name| name.as_bytes().trim_ascii().to_ascii_lowercase());
        match name.as_deref() {
            None | Some(b"" | b"identity") => Ok(None),
            Some(b"gzip" | b"x-gzip") => Ok(Some(Self::Gzip)),
            Some(b"zstd") => Ok(Some(Self::Zstd)),
            // Some of Flume's clients put their charset here, and Flume ignores it.
            Some(b"utf-8" | b"utf8") => Ok(None),
            Some(_) => Err(Refused::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "unknown Content-Encoding; use gzip, zstd or none",
            )),
        }
    }

    /// Runs on a blocking thread.
    pub fn expand(self, compressed: &[u8], limit: Size, reservation: &mut Reservation) -> Result<Vec<u8>, Refused> {
        const STEP: usize = 128 << 10;
        let corrupt = |error| {
            Refused::new(StatusCode::BAD_REQUEST, format!("the body does not match its Content-Encoding: {error}"))
        };
        let mut decoder: Box<dyn Read> = match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(compressed)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(compressed).map_err(corrupt)?),
        };
        let mut bytes = Vec::with_capacity((compressed.len() * 8).min(STEP));
        while (&mut decoder).take(STEP as u64).read_to_end(&mut bytes).map_err(corrupt)? > 0 {
            if bytes.len() > limit.bytes() {
                return Err(too_large(limit));
            }
            tokio::runtime::Handle::current().block_on(reservation.cover(bytes.len(), limit.bytes()))?;
        }
        reservation.shrink_to(bytes.len().max(compressed.len()));
        Ok(bytes)
    }
}
