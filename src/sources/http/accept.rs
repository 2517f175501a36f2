//! From a request's bytes to its answer: the pipeline, the spool and, under `ack: hbase`, the wait for HBase.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

use super::answer::{Refused, Taken};
use super::prepare::{Prepared, Upload};
use super::scheduling::{Job, Scheduler};
use crate::event::Identity;
use crate::pipeline::{Ack, Counts, Intake, Rejection, Source};
use crate::process::memory::{Lease, Need};
use crate::runtime::delivery::Waiter;
use crate::runtime::instance::{Instance, Snapshot};
use crate::spool::{Entry, FirstRequest, Receipt, Refusal};
use crate::telemetry::metrics::SourceMetrics;
use crate::telemetry::traces::Span;

/// A guess at how much smaller compression makes a body.
const COMPRESSION_RATIO: usize = 8;
/// A full disk gives no sign when somebody else makes room on it.
const RETRY_DISK_AFTER: Duration = Duration::from_millis(500);

/// A source under one configuration.
#[derive(Clone)]
pub(super) struct Gate {
    pub snapshot: Arc<Snapshot>,
    pub index: usize,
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
        scheduler: &Scheduler,
        upload: Upload,
        span: &mut Span,
    ) -> Result<Taken, Refused> {
        let (upload, mut reopened) = (Arc::new(upload), None);
        loop {
            let gate: &Self = reopened.as_ref().unwrap_or(self);
            let (Prepared { mut intake, entry, first, key, bytes }, mut lease) =
                gate.prepare(instance, scheduler, &upload).await?;
            lease.shrink_to(entry.size() as usize + intake.rejected_bytes());
            span.remember(first);
            span.record("millrace.events", intake.counts.received);

            let waiters = gate.waiters(&entry, first).await?;
            let receipt = match gate.store(instance, entry).await {
                // A reload has removed a sink since the events were routed, so route them again.
                Err(Refusal::ChannelClosed) => {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                    drop(waiters);
                    reopened = Some(Self::open(instance, &self.source().name).ok_or(Refusal::ChannelClosed)?);
                    continue;
                }
                receipt => receipt?,
            };
            drop(upload);
            lease.shrink_to(intake.rejected_bytes());
            if let Receipt::Stored { .. } = receipt {
                gate.count(&intake, bytes);
            }
            let mut by_sinks = Vec::new();
            if !waiters.is_empty() {
                by_sinks = Box::pin(gate.wait_for_hbase(waiters)).await?;
            }
            let mut taken = Taken::new(intake.counts, std::mem::take(&mut intake.rejected), lease);
            if let (Receipt::Repeated(request), Some(key)) = (receipt, key) {
                by_sinks = Box::pin(gate.recall(instance, key, request, &mut taken)).await?;
            }
            taken.add_rejections(by_sinks);
            return Ok(taken);
        }
    }

    async fn prepare(
        &self,
        instance: &Arc<Instance>,
        scheduler: &Scheduler,
        upload: &Arc<Upload>,
    ) -> Result<(Prepared, Lease), Refused> {
        let source = self.source();
        let bytes = upload.body.len() * upload.compression.map_or(1, |_| COMPRESSION_RATIO);
        let bytes = bytes.min(source.options.max_request_bytes.bytes());
        let is_quick = source.is_quick && upload.compression.is_none() && !instance.spool.are_letters_full();
        let need = Need { limit: source.memory_limit().bytes(), ..Need::of(3 * bytes + (8 << 10)) };
        let (gate, instance, upload) = (self.clone(), instance.clone(), upload.clone());
        let work = move || upload.prepare(&instance, &gate.snapshot, gate.source());
        let (prepared, lease) = scheduler.run(Job { bytes, is_quick, need }, work).await?;
        Ok((prepared?, lease))
    }

    /// Makes `taken` the answer that the first request with this key had from its source's stages, whatever they would
    /// say now. Returns what the sinks have rejected of it, if the answer tells of those.
    async fn recall(
        &self,
        instance: &Instance,
        key: u128,
        request: FirstRequest,
        taken: &mut Taken,
    ) -> Result<Vec<Rejection>, Refused> {
        taken.repeated = true;
        let (counts, tells_of_sinks) = (Counts::from(request.summary), self.source().options.ack == Ack::HBase);
        let has_changed = counts.received > 0 && counts != taken.counts;
        if !has_changed && !tells_of_sinks {
            return Ok(Vec::new());
        }
        let spool = instance.spool.clone();
        let read = move || {
            let [mut by_source, mut by_sinks] = Default::default();
            let note = |index, stage: &str, reason: &str| {
                let list = if stage.starts_with("sinks.") { &mut by_sinks } else { &mut by_source };
                Rejection::push(list, index, stage, reason);
            };
            spool.visit_rejections(key, request, note).map(|()| (by_source, by_sinks))
        };
        let (mut by_source, by_sinks) = spawn_blocking(read).await.map_err(Refused::for_now)?.map_err(Refusal::from)?;
        if has_changed {
            by_source.sort_unstable();
            by_source.dedup();
            (taken.counts, taken.rejected) = (counts, by_source);
        }
        Ok(if tells_of_sinks { by_sinks } else { Vec::new() })
    }

    /// Under `ack: hbase`, one for each sink that the request needs.
    async fn waiters(&self, entry: &Entry, first: Identity) -> Result<Vec<Waiter<'_>>, Refused> {
        let (options, mut waiters) = (&self.source().options, Vec::new());
        let sinks = self.snapshot.sinks.iter().zip(entry.shares());
        for (sink, _) in sinks.filter(|(_, share)| options.ack == Ack::HBase && share.count > 0 && !share.is_optional) {
            let away =
                |cause| Refused::for_now(format!("HBase is away for the sink {}: {cause}", sink.handle.channel.name()));
            Box::pin(sink.handle.check_reachable(options.ack_timeout.0)).await.map_err(away)?;
            waiters.push(sink.handle.expect(first));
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
        for (metrics, counts) in metrics.interceptors.iter().zip(&intake.interceptor_counts) {
            add(&metrics.passed, counts.passed);
            add(&metrics.dropped, counts.dropped);
            add(&metrics.failed, counts.failed);
            metrics.duration.observe(counts.time.as_secs_f64());
        }
    }

    async fn wait_for_hbase(&self, waiters: Vec<Waiter<'_>>) -> Result<Vec<Rejection>, Refused> {
        let limit = self.source().options.ack_timeout;
        let verdicts =
            timeout(limit.0, futures_util::future::join_all(waiters.into_iter().map(Waiter::finished))).await;
        let Some(rejected) = verdicts.ok().and_then(|verdicts| verdicts.into_iter().collect::<Option<Vec<_>>>()) else {
            let cause = format!(
                "HBase did not confirm the write within {limit}, and may still store it; resend with the same Idempotency-Key"
            );
            return Err(Refused::new(StatusCode::GATEWAY_TIMEOUT, cause));
        };
        Ok(rejected.concat())
    }
}
