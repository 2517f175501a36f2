//! A request's work before the spool: decompression, the pipeline, and the entry that holds the result.

use axum::http::{HeaderValue, Uri};
use sha2::{Digest, Sha256};

use super::answer::Refused;
use super::body::{Compression, Received};
use crate::event::{Arena, Identity, host_name, now_millis};
use crate::pipeline::{Intake, Source, Tables, Unwritten};
use crate::process::memory::Charge;
use crate::runtime::instance::{Instance, Snapshot};
use crate::sinks::hbase::serializer::Input;
use crate::sources::http::handler::Request;
use crate::spool::{Entry, Refusal, RequestInfo, record};

/// A request that has been read.
pub(super) struct Upload {
    pub body: Received,
    pub compression: Option<Compression>,
    pub content_type: Option<HeaderValue>,
    pub idempotency_key: Option<HeaderValue>,
    pub uri: Uri,
}

pub(super) struct Prepared {
    /// Without its records.
    pub intake: Intake,
    pub entry: Entry,
    pub first: Identity,
    pub key: Option<u128>,
    /// Of the body, decompressed.
    pub bytes: usize,
}

impl Upload {
    pub fn prepare(&self, instance: &Instance, snapshot: &Snapshot, source: &Source) -> Result<Prepared, Refused> {
        let mut charge = Charge::default();
        let body = self.body.load(self.compression, source, &mut charge)?;
        let content_type = self.content_type.as_ref().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let request = Request { body: &body, content_type: content_type.as_deref(), query: self.uri.query() };
        let now = now_millis();
        let mut intake = snapshot.pipeline().take_in(source, request, now, &mut instance.taps.observer())?;

        let first = Identity::reserve(intake.counts.received, now);
        if instance.spool.are_letters_full() && would_a_sink_refuse(snapshot, &intake, first) {
            return Err(Refusal::LettersFull.into());
        }
        let key = self.idempotency_key.as_ref().map(|key| spool_key(&source.name, key.as_bytes(), request));
        let (info, shares) =
            (RequestInfo { host: host_name(), summary: intake.counts.into() }, snapshot.shares(&intake));
        let entry = Entry::of_request(first, key, info, shares, std::mem::take(&mut intake.records));
        Ok(Prepared { intake, entry, first, key, bytes: body.len() })
    }
}

/// Once the dead letters are full, a sender of bad events must not go on to fill the spool for everybody.
fn would_a_sink_refuse(snapshot: &Snapshot, intake: &Intake, first: Identity) -> bool {
    let (mut tables, mut arena) = (Tables::default(), Arena::new());
    record::records(&intake.records).any(|(route, record)| {
        let _rows = Charge::of(intake.records.len() + 2 * record.event.size());
        let sinks = snapshot.pipeline().sinks.iter().zip(&snapshot.sinks).enumerate();
        sinks.filter(|(bit, _)| route & 1 << bit != 0).any(|(_, (sink, running))| {
            tables.clear();
            arena.reset();
            let (identity, host) = (first.plus(record.index), host_name());
            match sink.add_row(&Input { event: &record.event, identity, host, arena: &arena }, 0, &mut tables) {
                Ok(added) => running.handle.would_refuse(&added.table, added.rows.get(0)),
                Err(unwritten) => unwritten != Unwritten::Skipped,
            }
        })
    })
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
