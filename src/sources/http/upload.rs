//! A request that has been read, as a batch for the intake.

use std::borrow::Cow;

use axum::http::{HeaderValue, Uri};
use sha2::{Digest, Sha256};

use super::body::{Compression, Received};
use super::{Http, grpc};
use crate::options::Size;
use crate::pipeline::Processor;
use crate::process::memory::Charge;
use crate::sources::{Batch, Refusal, Request, Source};

/// A guess at how much smaller compression makes a body.
const COMPRESSION_RATIO: usize = 8;

pub(super) struct Upload {
    pub body: Received,
    pub compression: Option<Compression>,
    pub is_grpc: bool,
    /// After decompression.
    pub max_bytes: Size,
    pub is_handler_quick: bool,
    pub content_type: Option<HeaderValue>,
    /// With the name of the source.
    pub idempotency_key: Option<(String, HeaderValue)>,
    pub uri: Uri,
}

impl Batch for Upload {
    fn size(&self) -> usize {
        self.max_bytes.bytes().min(self.body.len() * self.compression.map_or(1, |_| COMPRESSION_RATIO))
    }

    fn is_quick(&self) -> bool {
        self.is_handler_quick && self.compression.is_none()
    }

    fn takes_partial_answer(&self) -> bool {
        true
    }

    fn decode(&self, source: &dyn Source, processor: &mut Processor<'_>) -> Result<Option<u128>, Refusal> {
        let ((http, _), mut charge) = (Http::current(Some(source))?, Charge::default());
        let sent = self.body.load(processor.pipeline, &mut charge)?;
        let (message, is_compressed) = if self.is_grpc { grpc::message(&sent)? } else { (&sent[..], true) };
        let body = match self.compression.filter(|_| is_compressed) {
            Some(compression) => {
                let _sent = std::mem::take(&mut charge);
                let expanded = compression.expand(message, self.max_bytes, processor.pipeline, &mut charge)?;
                drop(sent);
                Cow::Owned(expanded)
            }
            None => Cow::Borrowed(message),
        };
        let content_type = self.content_type.as_ref().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let request = Request { body: &body, content_type: content_type.as_deref(), query: self.uri.query() };
        http.decode(request, processor)?;
        Ok(self.idempotency_key.as_ref().map(|(source, key)| spool_key(source, key.as_bytes(), request)))
    }
}

/// The request is part of the key, so that a client that reuses a key for other events loses none of them.
fn spool_key(source: &str, key: &[u8], request: Request<'_>) -> u128 {
    let mut hasher = Sha256::new();
    for part in [source.as_bytes(), key, request.query.unwrap_or_default().as_bytes(), request.body] {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    u128::from_le_bytes(*hasher.finalize().first_chunk().expect("a digest has 32 bytes"))
}
