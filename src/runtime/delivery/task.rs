//! Sees one planned batch through, however many attempts that takes. It can always be filled again from the spool, so it
//! gives up its memory when it must wait and others need that, and goes in parts if the sink's limits have shrunk since
//! it was planned.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use foldhash::HashSet;
use futures_util::future::OptionFuture;
use tokio::sync::{SemaphorePermit, oneshot};

use super::batch::{self, FilledBatch, Outcome};
use super::channel::ChannelState;
use super::defer::Deferrer;
use super::handle::{SinkHandle, Target};
use super::retry::{RetryLimiter, record_disk_failure};
use crate::process::memory::{Lease, Share};
use crate::sinks::{Report, WaitingEvent};
use crate::spool::{BatchPlan, Reader, Spool};
use crate::telemetry::traces::Span;

/// Most faults of a part, such as a region on the move, are over sooner.
const DEFER_AFTER: Duration = Duration::from_secs(2);

/// What the batches of one worker share.
pub(super) struct WorkerContext {
    pub spool: Arc<Spool>,
    pub handle: Arc<SinkHandle>,
    /// Of the channel that they come from.
    pub state: Arc<ChannelState>,
    pub target: Arc<Target>,
    /// Absent for a retry channel, whose events stay where they are.
    pub deferrer: Option<Deferrer>,
    pub retries: RetryLimiter,
}

/// How a batch in flight is doing, for the worker.
#[derive(Default)]
pub(super) struct Progress {
    /// The memory that writing the rest of it takes, or would take.
    pub bytes_needed: AtomicUsize,
    /// What it has of the memory budget just now.
    pub bytes_leased: AtomicUsize,
    pub has_failed: AtomicBool,
    /// Some events are written and others wait, so the trouble is not with the destination as a whole.
    pub is_partly_written: AtomicBool,
}

pub(super) struct BatchTask {
    pub context: Arc<WorkerContext>,
    pub progress: Arc<Progress>,
    pub plan: BatchPlan,
    /// Where the part to write next begins.
    pub position: u64,
    /// Closes when the replayed batch before this one has ended. Their events can share a timestamp, and only the order
    /// of their writing then decides.
    pub earlier_replay: Option<oneshot::Receiver<()>>,
}

/// The failed attempts of one batch.
struct Retries<'a> {
    limiter: &'a RetryLimiter,
    started: Instant,
    failures: u32,
    /// Its place among the batches that probe an outage.
    turn: Option<SemaphorePermit<'a>>,
    span: Span,
}

impl Retries<'_> {
    async fn pause(&mut self) {
        self.turn = None;
        self.turn = self.limiter.wait(self.failures).await;
    }
}

impl BatchTask {
    /// Returns only when every event is written or dead.
    pub async fn run(mut self, first: FilledBatch, lease: Lease) -> Outcome {
        let context = self.context.clone();
        let mut retries = Retries {
            limiter: &context.retries,
            started: Instant::now(),
            failures: 0,
            turn: None,
            span: self.begin(&first),
        };
        let (mut part, mut outcome) = (Some((first, lease)), Outcome::default());
        if let Some(mut earlier) = self.earlier_replay.take()
            && earlier.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        {
            part = None;
            self.progress.bytes_leased.store(0, Ordering::Relaxed);
            _ = earlier.await;
        }
        while self.position < self.plan.end {
            let (batch, lease) = match part.take() {
                Some(part) => part,
                None => {
                    context.handle.gate.opened().await;
                    self.read().await
                }
            };
            let (end, [_, timestamp]) = (batch.end, batch.timestamps);
            let written = self.write(batch, lease, &mut retries).await;
            self.progress.bytes_leased.store(0, Ordering::Relaxed);
            context.state.wake.notify_one();
            match written {
                Some(written) => {
                    outcome.add(written);
                    (self.position, self.plan.first_timestamp) = (end, timestamp);
                }
                None => retries.pause().await,
            }
        }
        outcome.dead.sort_unstable_by_key(|dead| dead.sequence);
        outcome
    }

    fn begin(&self, batch: &FilledBatch) -> Span {
        let Target { config, destination, metrics, .. } = &*self.context.target;
        if batch.added == 0 {
            return Span::default();
        }
        metrics.batch_rows.observe(batch.added as f64);
        let table = destination.as_ref().map(|destination| (destination.system, &destination.table[..]));
        let mut span = Span::batch(&config.name, table, &batch.requests);
        span.record("db.operation.batch.size", batch.added);
        span
    }

    /// Returns when every event is written or dead, or with `None` when it must be filled again: for another
    /// destination, or because it must wait and others want the memory.
    async fn write(&self, mut batch: FilledBatch, mut lease: Lease, retries: &mut Retries<'_>) -> Option<Outcome> {
        let (WorkerContext { handle, state, target, .. }, progress) = (&*self.context, &*self.progress);
        let mut report = Report {
            sink: &target.config.name,
            timestamp: self.plan.last_timestamp,
            rejected: Vec::new(),
            has_progressed: false,
            is_partly_written: &progress.is_partly_written,
            metrics: &target.metrics,
        };
        let mut keep_only = |bytes| {
            lease.shrink_to(bytes);
            progress.bytes_needed.store(bytes, Ordering::Relaxed);
            progress.bytes_leased.store(lease.bytes(), Ordering::Relaxed);
            (bytes > 0).then(|| lease.share())
        };
        let wanted = |share: Option<&'static Share>| OptionFuture::from(share.map(Share::wanted));
        let mut share = keep_only(batch.contents.memory_bytes());
        loop {
            let attempt = tokio::select! {
                biased;
                attempt = handle.gate.enter() => attempt,
                Some(()) = wanted(share) => return None,
            };
            let Err(error) = batch.contents.attempt(&mut report).await else { break };
            drop(attempt);
            retries.span.record_retry(&error.message);
            if batch.contents.has_better_destination() {
                retries.failures = 1;
                return None;
            }
            let is_lasting = error.needs_operator || retries.started.elapsed() > DEFER_AFTER;
            let (mut waiting, dead) =
                (batch.contents.waiting(), HashSet::from_iter(report.rejected.iter().map(|it| it.sequence)));
            waiting.retain(|event| !dead.contains(&event.slot.sequence));
            if let Some(count) = self.defer(waiting, is_lasting, error.needs_operator).await {
                batch.contents.forget_waiting();
                batch.outcome.deferred += count;
                continue;
            }
            progress.has_failed.store(true, Ordering::Relaxed);
            if std::mem::take(&mut report.has_progressed) && retries.failures > 0 {
                retries.failures = 0;
                retries.limiter.record_recovery();
            }
            retries.failures += 1;
            handle.record_error(state, error);
            share = keep_only(batch.contents.memory_bytes());
            state.wake.notify_one();
            tokio::select! {
                () = retries.pause() => {}
                Some(()) = wanted(share) => return None,
            }
        }
        if retries.failures > 0 {
            retries.limiter.record_recovery();
        }
        batch.outcome.written = batch.added - report.rejected.len() as u64 - batch.outcome.deferred;
        batch.outcome.dead.append(&mut report.rejected);
        Some(batch.outcome)
    }

    /// Moves `events` out of the way if that lets others go on, and then says how many they were.
    async fn defer(&self, mut events: Vec<WaitingEvent>, is_lasting: bool, is_certain: bool) -> Option<u64> {
        let WorkerContext { state, target, deferrer, .. } = &*self.context;
        let Some(deferrer) = deferrer.as_ref().filter(|_| !events.is_empty()) else {
            state.parts.lock().unwrap().extend(events.iter().map(|event| event.part));
            return None;
        };
        // While the whole destination is away, copies would gain nothing.
        let others_work = async {
            is_certain
                || self.progress.is_partly_written.load(Ordering::Relaxed)
                || target.config.sink.reach().await.is_ok()
        };
        if !(deferrer.is_known(&events) || is_lasting && others_work.await) {
            return None;
        }
        events.iter_mut().for_each(|event| _ = event.slot.timestamp.get_or_insert(self.plan.last_timestamp));
        let count = events.len() as u64;
        let is_deferred = deferrer.defer(events).await;
        is_deferred.then_some(count).inspect(|count| target.metrics.deferred.inc_by(*count))
    }

    async fn read(&self) -> (FilledBatch, Lease) {
        let mut failures = 0;
        loop {
            let (context, position, plan) = (self.context.clone(), self.position, self.plan);
            let read = move || {
                let mut reader = Reader::new(context.spool.clone(), context.state.channel.id, position);
                FilledBatch::read(&mut reader, &context.target.config, plan)
            };
            let error = match batch::NEED.run(pending::<()>(), read).await {
                Some((Ok(batch), lease)) => return (batch, lease),
                Some((Err(error), _)) => error,
                None => pending().await,
            };
            record_disk_failure(&error, &mut failures).await;
        }
    }
}
