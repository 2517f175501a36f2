//! From a request's bytes to its answer: the pipeline, the spool and, under `ack: hbase`, the wait for HBase.

use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderValue, StatusCode, Uri};
use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout, timeout_at};

use super::answer::{Refused, Taken};
use super::body::Compression;
use super::forecast;
use super::memory::Reservation;
use crate::decode::Request;
use crate::delivery::Waiter;
use crate::event::{Identity, now_millis};
use crate::instance::{Instance, Snapshot};
use crate::metrics::SourceMetrics;
use crate::pipeline::{Ack, Intake, Source};
use crate::spool::{Entry, Receipt, Refusal};
use crate::telemetry::traces::Span;

/// Work on a larger request would hold up the other connections of its thread.
const QUICK_BYTES: usize = 256 << 10;
/// More than there are cores, so that quick requests get their turn beside slow ones.
static WORKING_THREADS: Semaphore = Semaphore::const_new(16);
/// A full disk gives no sign when somebody else makes room on it.
const RETRY_DISK_AFTER: Duration = Duration::from_millis(500);

/// A request that has been read.
pub(super) struct Upload {
    pub body: Bytes,
    pub compression: Option<Compression>,
    pub content_type: Option<HeaderValue>,
    pub idempotency_key: Option<HeaderValue>,
    pub uri: Uri,
    pub reservation: Reservation,
}

/// A source under one configuration.
#[derive(Clone)]
pub(super) struct Gate {
    pub snapshot: Arc<Snapshot>,
    pub index: usize,
}

struct Prepared {
    intake: Intake,
    first: Identity,
    entry: Entry,
}

impl Gate {
    pub fn open(instance: &Instance, source: &str) -> Option<Self> {
        let snapshot = instance.snapshot();
        Some(Self { index: snapshot.source_index(source)?, snapshot })
    }

    pub fn source(&self) -> &Source {
        &self.snapshot.pipeline().sources[self.index]
    }

    pub fn metrics(&self) -> &SourceMetrics {
        &self.snapshot.sources[self.index].metrics
    }

    pub async fn accept(
        &self,
        instance: &Arc<Instance>,
        mut upload: Upload,
        span: &mut Span,
    ) -> Result<Taken, Refused> {
        let mut reopened = None;
        loop {
            let gate: &Self = reopened.as_ref().unwrap_or(self);
            let prepared;
            (upload, prepared) = gate.prepare_where_fit(instance, upload).await;
            let Prepared { mut intake, first, entry } = prepared?;
            span.remember(first);
            span.record("millrace.events", intake.counts.received);

            let waiters = gate.waiters(&entry, first).await?;
            let receipt = match gate.store(instance, entry).await {
                // A reload has removed a sink since the events were routed, so route them again.
                Err(Refusal::LaneClosed) => {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    drop(waiters);
                    reopened = Some(Self::open(instance, &self.source().name).ok_or(Refusal::LaneClosed)?);
                    continue;
                }
                receipt => receipt?,
            };
            if receipt != Receipt::Repeated {
                gate.count(&intake, upload.body.len());
            }
            drop(upload);
            if !waiters.is_empty() {
                Box::pin(gate.wait_for_hbase(waiters, &mut intake)).await?;
            }
            return Ok(Taken {
                counts: intake.counts,
                rejected: intake.rejected,
                repeated: receipt == Receipt::Repeated,
            });
        }
    }

    async fn prepare_where_fit(
        &self,
        instance: &Arc<Instance>,
        mut upload: Upload,
    ) -> (Upload, Result<Prepared, Refused>) {
        if self.source().is_quick && upload.compression.is_none() && upload.body.len() <= QUICK_BYTES {
            let prepared = self.prepare(instance, &mut upload);
            return (upload, prepared);
        }
        let _turn = WORKING_THREADS.acquire().await;
        let (gate, instance) = (self.clone(), instance.clone());
        let work = tokio::task::spawn_blocking(move || {
            let prepared = gate.prepare(&instance, &mut upload);
            (upload, prepared)
        });
        work.await.expect("the pipeline catches its stages' panics")
    }

    fn prepare(&self, instance: &Instance, upload: &mut Upload) -> Result<Prepared, Refused> {
        let source = self.source();
        if let Some(compression) = upload.compression.take() {
            upload.body =
                compression.expand(&upload.body, source.options.max_request_bytes, &mut upload.reservation)?.into();
        }
        let content_type = upload.content_type.as_ref().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let request = Request { body: &upload.body, content_type: content_type.as_deref(), query: upload.uri.query() };
        let now = now_millis();
        let mut intake = self.snapshot.pipeline().take_in(source, request, now, &mut instance.taps.observer())?;

        let first = Identity::reserve(intake.counts.received, now);
        let mut shares = self.snapshot.shares(&intake);
        if forecast::is_due(&instance.spool) {
            forecast::add_expected_letters(&self.snapshot, &intake, first, &mut shares);
        }
        let key = upload.idempotency_key.as_ref().map(|key| spool_key(&source.name, key.as_bytes(), request));
        let entry = Entry::new(first, key, shares, std::mem::take(&mut intake.records));
        Ok(Prepared { intake, first, entry })
    }

    /// Under `ack: hbase`, one for each sink that the request needs.
    async fn waiters(&self, entry: &Entry, first: Identity) -> Result<Vec<Waiter<'_>>, Refused> {
        let (options, mut waiters) = (&self.source().options, Vec::new());
        let sinks = self.snapshot.sinks.iter().zip(entry.shares());
        for (sink, _) in sinks.filter(|(_, share)| options.ack == Ack::HBase && share.count > 0 && !share.is_optional) {
            let away =
                |cause| Refused::for_now(format!("HBase is away for the sink {}: {cause}", sink.outlet.lane.name()));
            Box::pin(sink.outlet.check_reachable(options.ack_timeout.0)).await.map_err(away)?;
            waiters.push(sink.outlet.expect(first));
        }
        Ok(waiters)
    }

    async fn store(&self, instance: &Instance, mut entry: Entry) -> Result<Receipt, Refusal> {
        if entry.shares().is_empty() {
            return Ok(Receipt::Stored { left_out: 0 });
        }
        let mut waiting = None;
        loop {
            let answer;
            (entry, answer) = instance.committer.append(entry).await;
            let refusal = match answer {
                Ok(Receipt::Stored { left_out }) => {
                    self.snapshot.count_queued(entry.shares(), left_out);
                    return answer;
                }
                Err(refusal @ (Refusal::Full | Refusal::AtCapacity(_))) => refusal,
                Err(Refusal::Disk(error)) if error.kind() == std::io::ErrorKind::StorageFull => Refusal::Disk(error),
                _ => return answer,
            };
            // The first refusal may itself have freed a segment, so the second try follows at once.
            let Some((room, deadline)) = &mut waiting else {
                waiting = Some((
                    instance.spool.room(),
                    Instant::now() + self.snapshot.pipeline().options.spool.wait_for_room.0,
                ));
                continue;
            };
            if Instant::now() >= *deadline {
                return Err(refusal);
            }
            _ = timeout_at((*deadline).min(Instant::now() + RETRY_DISK_AFTER), room.changed()).await;
        }
    }

    fn count(&self, intake: &Intake, bytes: usize) {
        let (metrics, counts) = (self.metrics(), intake.counts);
        let add = |counter: &prometheus::IntCounter, count| {
            if count > 0 {
                counter.inc_by(count);
            }
        };
        add(&metrics.received_bytes, bytes as u64);
        add(&metrics.received_events, counts.received);
        add(&metrics.accepted, counts.accepted);
        add(&metrics.filtered, counts.filtered);
        add(&metrics.skipped, counts.skipped);
        add(&metrics.dead_lettered, counts.dead_lettered);
        for (metrics, tally) in metrics.interceptors.iter().zip(&intake.tallies) {
            add(&metrics.passed, tally.passed);
            add(&metrics.dropped, tally.dropped);
            add(&metrics.failed, tally.failed);
            metrics.duration.observe(tally.time.as_secs_f64());
        }
    }

    async fn wait_for_hbase(&self, waiters: Vec<Waiter<'_>>, intake: &mut Intake) -> Result<(), Refused> {
        let limit = self.source().options.ack_timeout;
        let verdicts =
            timeout(limit.0, futures_util::future::join_all(waiters.into_iter().map(Waiter::finished))).await;
        let Some(rejected) = verdicts.ok().and_then(|verdicts| verdicts.into_iter().collect::<Option<Vec<_>>>()) else {
            let cause = format!(
                "HBase did not confirm the write within {limit}, and may still store it; resend with the same Idempotency-Key"
            );
            return Err(Refused::new(StatusCode::GATEWAY_TIMEOUT, cause));
        };
        intake.rejected.extend(rejected.into_iter().flatten());
        intake.rejected.sort_unstable();
        // An event that any sink refused is not safe, so it no longer counts as accepted.
        let dead = intake.rejected.chunk_by(|a, b| a.index == b.index).count() as u64;
        intake.counts.accepted -= dead - std::mem::replace(&mut intake.counts.dead_lettered, dead);
        Ok(())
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
