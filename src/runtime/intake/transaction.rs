//! Takes one batch, whole or not at all, under one configuration.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout, timeout_at};

use super::checkpoints;
use super::letters::LetterCheck;
use super::scheduling::{Job, Scheduler};
use crate::config::{Ack, SourceConfig};
use crate::event::{Arena, Identity, host_name, now_millis};
use crate::pipeline::{Counts, InputError, MAX_EVENTS, Processed, Processor, Rejection};
use crate::process::memory::{Charge, Lease, Need};
use crate::runtime::delivery::Waiter;
use crate::runtime::instance::{Instance, Snapshot};
use crate::sinks::{Input, NotAdded, Slot};
use crate::sources::{Batch, Refusal, Taken};
use crate::spool::{self, ChannelShare, Entry, FirstRequest, Letter, Receipt, RequestInfo, record};
use crate::telemetry::traces::Span;

/// A full disk gives no sign when somebody else makes room on it.
const RETRY_DISK_AFTER: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(super) struct Transaction {
    instance: Arc<Instance>,
    snapshot: Arc<Snapshot>,
    /// Of the source.
    index: usize,
}

struct Prepared {
    /// Without its records.
    processed: Processed,
    entry: Entry,
    first: Identity,
    key: Option<u128>,
    /// With a key: how many events the sinks had deferred before the entry was looked at.
    deferred: u64,
    letter_check: Option<LetterCheck>,
}

impl Transaction {
    pub fn open(instance: &Arc<Instance>, source: &str) -> Option<Self> {
        let snapshot = instance.snapshot();
        Some(Self { instance: instance.clone(), index: snapshot.source_index(source)?, snapshot })
    }

    fn source(&self) -> &SourceConfig {
        &self.snapshot.config().sources[self.index]
    }

    /// Gives the batch back if a reload has removed a sink since its events were routed.
    pub async fn run(
        &self,
        batch: Arc<dyn Batch>,
        scheduler: &Scheduler,
        span: &mut Span,
    ) -> Result<ControlFlow<Taken, Arc<dyn Batch>>, Refusal> {
        let (Prepared { mut processed, entry, first, key, deferred, letter_check }, mut lease) =
            self.schedule(&batch, scheduler).await?;
        lease.shrink_to(entry.size() as usize + processed.rejected_bytes());
        span.remember(first);
        span.record("millrace.events", processed.counts.received);

        letter_check.iter().try_for_each(|check| check.before_storing(&self.instance, &entry))?;
        let waiters = self.waiters(&entry, first).await?;
        let receipt = match self.store(entry).await {
            Err(spool::Refusal::ChannelClosed) => return Ok(ControlFlow::Continue(batch)),
            receipt => receipt.map_err(refusal_for)?,
        };
        drop(batch);
        lease.shrink_to(processed.rejected_bytes());
        if let Receipt::Stored { .. } = receipt {
            self.count(&processed);
        }
        let mut by_sinks = Vec::new();
        if !waiters.is_empty() {
            // The events of the first request are those that count, and they go by another identity.
            let may_be_deferred = || matches!(receipt, Receipt::Repeated(_)) && self.deferred() != deferred;
            by_sinks = Box::pin(self.wait_for_sinks(waiters, may_be_deferred)).await?;
        }
        let rejected = std::mem::take(&mut processed.rejected);
        let mut taken = Taken { counts: processed.counts, rejected, repeated: false, lease };
        if let (Receipt::Repeated(request), Some(key)) = (receipt, key) {
            by_sinks = Box::pin(self.repeat_first_answer(key, request, &mut taken)).await?;
        }
        add_rejections(&mut taken, by_sinks);
        if let Some(check) = letter_check.filter(|_| taken.counts.dead_lettered > 0) {
            taken = Box::pin(check.confirm(&self.instance, taken, self.source().options.ack_timeout.0)).await?;
        }
        Ok(ControlFlow::Break(taken))
    }

    async fn schedule(&self, batch: &Arc<dyn Batch>, scheduler: &Scheduler) -> Result<(Prepared, Lease), Refusal> {
        let (pipeline, bytes) = (&self.source().pipeline, batch.size());
        let is_quick = pipeline.is_quick && batch.is_quick() && !self.needs_dry_run();
        let need = Need { limit: pipeline.memory_limit.bytes(), ..Need::of(3 * bytes + (8 << 10)) };
        let (transaction, batch) = (self.clone(), batch.clone());
        let (prepared, lease) =
            scheduler.run(Job { bytes, is_quick, need }, move || transaction.prepare(&*batch)).await?;
        Ok((prepared?, lease))
    }

    /// Stores and counts nothing, so it can be run again.
    fn prepare(&self, batch: &dyn Batch) -> Result<Prepared, Refusal> {
        let (source, now, mut observer) = (self.source(), now_millis(), self.instance.taps.observer());
        let early = source.pipeline.uses_identity.then(|| Identity::reserve(MAX_EVENTS, now));
        let first = early.unwrap_or(Identity { accepted_at: now, ..Identity::default() });
        let mut processor = Processor::new(&source.pipeline, first, &mut observer);
        let key = batch.decode(&*source.source, &mut processor)?;
        let mut processed = processor.finish();

        let first = early.unwrap_or_else(|| Identity::reserve(processed.counts.received, now));
        let mut shares = self.snapshot.shares(&processed);
        let deferred = if key.is_some() { self.deferred() } else { 0 };
        if self.needs_dry_run() {
            self.dry_run(&processed, first, &mut shares);
        }
        let letter_check = self.confirms_letters().then(|| LetterCheck::new(&self.instance, batch, &processed));
        let info = RequestInfo { host: host_name(), summary: processed.counts.into() };
        let checkpoints: Vec<_> =
            batch.checkpoints().into_iter().map(|it| checkpoints::stored(&source.name, it)).collect();
        let entry = Entry::of_request(first, key, info, &checkpoints, shares, std::mem::take(&mut processed.records));
        Ok(Prepared { processed, entry, first, key, deferred, letter_check })
    }

    fn deferred(&self) -> u64 {
        self.snapshot.sinks.iter().map(|sink| sink.handle.deferred()).sum()
    }

    fn confirms_letters(&self) -> bool {
        self.source().options.ack == Ack::Written && self.snapshot.letter_table.is_some()
    }

    fn needs_dry_run(&self) -> bool {
        let spool = &self.instance.spool;
        let waiting_matters = self.source().options.ack == Ack::Written || spool.bytes() > spool.limits().max_bytes / 2;
        spool.could_letters_overflow()
            || self.confirms_letters() && self.instance.outbox.why_stuck().is_some()
            || waiting_matters && self.snapshot.sinks.iter().any(|sink| sink.handle.waiting() > 0)
    }

    /// Notes in each sink's share what the sink will reject, or leave waiting. A sender of such events could otherwise
    /// get ahead of the sink, and fill the spool for everybody.
    fn dry_run(&self, processed: &Processed, first: Identity, shares: &mut [ChannelShare]) {
        let mut arena = Arena::new();
        for (route, record) in record::records(&processed.records) {
            let _batch = Charge::of(processed.records.len() + 2 * record.event.size());
            let sinks = self.snapshot.sinks.iter().zip(&mut *shares).enumerate();
            for (_, (running, share)) in sinks.filter(|(bit, _)| route & 1 << bit != 0) {
                arena.reset();
                let (identity, mut batch) =
                    (record.identity.unwrap_or(first.plus(record.index)), running.handle.sink().new_batch(1));
                let input = Input { event: &record.event, identity, host: host_name(), arena: &arena };
                share.letter_bytes += match batch.push(&input, Slot::default()) {
                    Ok(()) if batch.would_be_rejected() => Letter::room_for(&record.event, ""),
                    Err(NotAdded::DeadLetter(reason)) => Letter::room_for(&record.event, &reason),
                    _ => 0,
                };
                share.would_wait = share.would_wait || running.handle.would_wait(&batch.parts());
            }
        }
    }

    /// Makes `taken` the answer that the first request with this key had from its source's stages, whatever they would
    /// say now. Returns what the sinks have rejected of it, if the answer tells of those.
    async fn repeat_first_answer(
        &self,
        key: u128,
        request: FirstRequest,
        taken: &mut Taken,
    ) -> Result<Vec<Rejection>, Refusal> {
        taken.repeated = true;
        let (counts, tells_of_sinks) = (Counts::from(request.summary), self.source().options.ack == Ack::Written);
        let has_changed = counts.received > 0 && counts != taken.counts;
        if !has_changed && !tells_of_sinks {
            return Ok(Vec::new());
        }
        let spool = self.instance.spool.clone();
        let read = move || {
            let [mut by_source, mut by_sinks] = Default::default();
            let collect = |index, stage: &str, reason: &str| {
                let list = if stage.starts_with("sinks.") { &mut by_sinks } else { &mut by_source };
                Rejection::push(list, index, stage, reason);
            };
            spool.visit_rejections(key, request, collect).map(|()| (by_source, by_sinks))
        };
        let (mut by_source, by_sinks) =
            spawn_blocking(read).await.map_err(Refusal::for_now)?.map_err(|error| refusal_for(error.into()))?;
        if has_changed {
            by_source.sort_unstable();
            by_source.dedup();
            (taken.counts, taken.rejected) = (counts, by_source);
        }
        Ok(if tells_of_sinks { by_sinks } else { Vec::new() })
    }

    /// Under `ack: hbase`, one for each sink that the request needs.
    async fn waiters(&self, entry: &Entry, first: Identity) -> Result<Vec<Waiter<'_>>, Refusal> {
        let (options, mut waiters) = (&self.source().options, Vec::new());
        let sinks = self.snapshot.sinks.iter().zip(entry.shares());
        for (sink, share) in
            sinks.filter(|(_, share)| options.ack == Ack::Written && share.count > 0 && !share.is_optional)
        {
            let away = |cause| {
                Refusal::for_now(format!(
                    "{} is away for the sink {}: {cause}",
                    sink.handle.system(),
                    sink.handle.channel.name()
                ))
            };
            if sink.handle.is_paused() {
                return Err(Refusal::for_now(format!("the sink {} is paused", sink.handle.channel.name())));
            }
            if share.would_wait {
                return Err(away(sink.handle.last_trouble().map_or("earlier events wait".into(), |it| it.message)));
            }
            Box::pin(sink.handle.check_reachable(options.ack_timeout.0)).await.map_err(away)?;
            waiters.push(sink.handle.expect(first));
        }
        Ok(waiters)
    }

    async fn store(&self, mut entry: Entry) -> Result<Receipt, spool::Refusal> {
        if entry.is_empty() {
            return Ok(Receipt::Stored { left_out: 0 });
        }
        let mut waiting = None;
        loop {
            let answer;
            (entry, answer) = self.instance.committer.append(entry).await;
            let refusal = match answer {
                Ok(Receipt::Stored { left_out }) => {
                    self.snapshot.count_queued(entry.shares(), left_out);
                    return answer;
                }
                Err(
                    refusal @ (spool::Refusal::Full | spool::Refusal::AtCapacity(_) | spool::Refusal::NoRoomToWait(_)),
                ) => refusal,
                Err(spool::Refusal::Disk(error)) if error.kind() == std::io::ErrorKind::StorageFull => {
                    spool::Refusal::Disk(error)
                }
                _ => return answer,
            };
            // The first refusal may itself have freed a segment, so the second try follows at once.
            let Some((room, deadline)) = &mut waiting else {
                waiting = Some((
                    self.instance.spool.room(),
                    Instant::now() + self.snapshot.config().options.spool.wait_for_room.0,
                ));
                continue;
            };
            if Instant::now() >= *deadline {
                return Err(refusal);
            }
            _ = timeout_at((*deadline).min(Instant::now() + RETRY_DISK_AFTER), room.changed()).await;
        }
    }

    fn count(&self, processed: &Processed) {
        let (metrics, counts) = (&self.snapshot.sources[self.index], processed.counts);
        let add = |counter: &prometheus::IntCounter, count| {
            if count > 0 {
                counter.inc_by(count);
            }
        };
        add(&metrics.received_bytes, processed.input_bytes as u64);
        add(&metrics.received_events, counts.received);
        add(&metrics.accepted, counts.accepted);
        add(&metrics.filtered, counts.filtered);
        add(&metrics.skipped, counts.skipped);
        add(&metrics.dead_lettered, counts.dead_lettered);
        for (metrics, counts) in metrics.interceptors.iter().zip(&processed.interceptor_counts) {
            add(&metrics.passed, counts.passed);
            add(&metrics.dropped, counts.dropped);
            add(&metrics.failed, counts.failed);
            metrics.duration.observe(counts.time.as_secs_f64());
        }
    }

    async fn wait_for_sinks(
        &self,
        waiters: Vec<Waiter<'_>>,
        may_be_deferred: impl Fn() -> bool,
    ) -> Result<Vec<Rejection>, Refusal> {
        let (limit, system) = (self.source().options.ack_timeout, waiters[0].system());
        let answers =
            timeout(limit.0, join_all(waiters.into_iter().map(|waiter| waiter.finished(&may_be_deferred)))).await;
        let rejected = answers.ok().and_then(|answers| answers.into_iter().collect::<Option<Vec<_>>>());
        rejected.map(|rejected| rejected.concat()).ok_or_else(|| {
            Refusal::Unconfirmed(format!("{system} did not confirm the write within {limit}, and may still store it"))
        })
    }
}

fn refusal_for(refusal: spool::Refusal) -> Refusal {
    match refusal {
        spool::Refusal::TooLarge(_) => InputError::TooLarge(refusal.to_string()).into(),
        _ => Refusal::for_now(refusal),
    }
}

/// An event that any sink rejected is not safe, so it no longer counts as accepted.
fn add_rejections(taken: &mut Taken, mut by_sinks: Vec<Rejection>) {
    by_sinks.sort_unstable();
    by_sinks.dedup();
    let dead = by_sinks.chunk_by(|a, b| a.index == b.index).count() as u64;
    taken.counts.accepted = taken.counts.accepted.saturating_sub(dead);
    taken.counts.dead_lettered += dead;
    if dead > 0 {
        taken.rejected.extend(by_sinks);
        taken.rejected.sort_unstable();
    }
}
