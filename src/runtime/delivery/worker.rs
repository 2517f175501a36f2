//! Decides when a sink's next batch starts, and retires finished ones in order.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::task::{JoinHandle, JoinSet, spawn_blocking};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::batch::{self, FilledBatch, Outcome};
use super::channel::ChannelState;
use super::clock;
use super::defer::Deferrer;
use super::handle::SinkHandle;
use super::letters::{self, store_for_sink};
use super::retry::{BACKOFF, RetryLimiter, record_disk_failure};
use super::task::{BatchTask, Progress, WorkerContext};
use crate::process::memory::{BATCHES, Need};
use crate::sinks::Error;
use crate::spool::{BatchPlan, MAX_PLANS, Reader, Spool};

/// Batches in flight, not counting those that have stalled.
const ACTIVE_BATCHES: usize = 4;
const STALLED_AFTER: Duration = Duration::from_secs(1);
/// Once the unfinished batches need this much memory, no more start beside the active ones.
const NEEDED_BYTES: usize = 24 << 20;
/// Finished batches remember their dead events until they are retired, up to this many.
const HELD_DEAD_EVENTS: usize = 20_000;
const RETRY_LETTERS_AFTER: Duration = Duration::from_millis(250);
/// With this many batches unfinished, new ones wait longer to fill, so that the cursor's plans last.
const MANY_BATCHES: usize = MAX_PLANS / 10;
/// Each batch's timestamp is above the last, so starting them any faster would push timestamps into the future.
const START_INTERVAL: Duration = Duration::from_millis(1);
/// An idle worker saves its progress and closes its segment after this.
const IDLE_AFTER: Duration = Duration::from_millis(200);

pub struct Worker {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Worker {
    pub fn start(spool: Arc<Spool>, handle: Arc<SinkHandle>) -> Self {
        let stop = CancellationToken::new();
        Self { task: tokio::spawn(deliver(spool, handle, stop.clone())), stop }
    }

    /// Abandons the batches in flight. Their plans stay, and the channel's next worker sends them again.
    pub async fn stop(self) {
        self.stop.cancel();
        self.task.await.expect("a sink's worker does not panic");
    }
}

/// Delivers a sink's own channel, and each retry channel that it has or gets.
async fn deliver(spool: Arc<Spool>, handle: Arc<SinkHandle>, stop: CancellationToken) {
    let (mut channels, mut retry_channels) = (JoinSet::new(), handle.retry_channels.subscribe());
    let run = |state: &Arc<ChannelState>| State::new(spool.clone(), handle.clone(), state.clone(), stop.clone()).run();
    channels.spawn(run(&handle.own));
    while !stop.is_cancelled() {
        let running = channels.len() - 1;
        retry_channels.borrow_and_update()[running..].iter().for_each(|retry| _ = channels.spawn(run(retry)));
        stop.run_until_cancelled(retry_channels.changed()).await;
    }
    channels.join_all().await;
}

struct Started {
    plan: BatchPlan,
    started: Instant,
    first_accepted_at: Option<i64>,
    progress: Arc<Progress>,
    outcome: Option<Outcome>,
}

struct State {
    stop: CancellationToken,
    context: Arc<WorkerContext>,
    /// Where the next batch begins.
    position: u64,
    /// Absent at first and after a failed read.
    reader: Option<Reader>,
    letter_reader: Option<Reader>,
    /// Planned earlier and not yet in flight.
    plans: VecDeque<BatchPlan>,
    in_flight: VecDeque<Started>,
    writes: JoinSet<(u64, Outcome)>,
    /// Closes when the newest batch of replayed events has ended.
    last_replay: Option<oneshot::Receiver<()>>,
    /// When to try again to store dead letters that the spool had no room for.
    retry_letters_at: Option<Instant>,
    last_start: Instant,
    /// Since when events have been waiting for a batch.
    filling_since: Option<Instant>,
    /// The last batch ended at a limit, so the next need not wait to fill.
    is_behind: bool,
    /// When to save progress and close files, if nothing happens first.
    idle_at: Option<Instant>,
}

impl State {
    fn new(spool: Arc<Spool>, handle: Arc<SinkHandle>, state: Arc<ChannelState>, stop: CancellationToken) -> Self {
        let target = handle.target.load_full();
        let deferrer = (!state.channel.is_for_retries()).then(|| Deferrer::new(spool.clone(), handle.clone()));
        Self {
            stop,
            position: state.channel.done(),
            reader: None,
            letter_reader: None,
            plans: state.channel.plans().into(),
            in_flight: VecDeque::new(),
            writes: JoinSet::new(),
            last_replay: None,
            retry_letters_at: None,
            last_start: Instant::now(),
            filling_since: None,
            is_behind: true,
            idle_at: None,
            context: Arc::new(WorkerContext { spool, handle, state, target, deferrer, retries: RetryLimiter::new() }),
        }
    }

    async fn run(mut self) {
        let (state, stop) = (self.context.state.clone(), self.stop.clone());
        let mut probe = JoinSet::new();
        if !state.channel.is_for_retries() {
            probe.spawn(probe_until_ready(self.context.clone()));
        }
        let mut disk_failures = 0;
        while !stop.is_cancelled() {
            // Steps are never cancelled halfway: the next worker must find the channel as this one left it.
            let wake_at = match self.step().await {
                Ok(wake_at) => wake_at,
                Err(error) => {
                    stop.run_until_cancelled(record_disk_failure(&error, &mut disk_failures)).await;
                    continue;
                }
            };
            disk_failures = 0;
            // While a batch fills, waking for every arrival would cost more than the batch.
            tokio::select! {
                Some(ended) = self.writes.join_next() => self.record_end(ended.expect("a write does not panic")),
                () = state.channel.arrivals.notified(), if self.filling_since.is_none() || state.channel.capacity().is_some() => {}
                () = state.wake.notified() => {}
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
                () = stop.cancelled() => {}
            }
        }
        probe.shutdown().await;
        self.writes.shutdown().await;
    }

    /// Does what is due, and says when more will be.
    async fn step(&mut self) -> io::Result<Option<Instant>> {
        while let Some(ended) = self.writes.try_join_next() {
            self.record_end(ended.expect("a write does not panic"));
        }
        self.retire().await?;
        let now = Instant::now();
        if self.next_start(now).is_some_and(|start| start <= now) {
            self.start_batch().await?;
        } else if self.idle_at.is_some_and(|idle_at| idle_at <= now) {
            self.reader.iter_mut().for_each(Reader::close);
            let (spool, channel) = (self.context.spool.clone(), self.context.state.channel.clone());
            blocking(move || spool.save(&channel)).await?;
            self.idle_at = None;
        }
        self.publish();
        Ok(self.next_start(Instant::now()).into_iter().chain(self.idle_at).chain(self.retry_letters_at).min())
    }

    /// `None` if there is nothing to send, or if only the end of a batch can make room.
    fn next_start(&mut self, now: Instant) -> Option<Instant> {
        let WorkerContext { handle, state, target, .. } = &*self.context;
        if state.channel.tail() == self.position {
            return None;
        }
        let filling_since = *self.filling_since.get_or_insert(now);
        let unfinished = || self.in_flight.iter().filter(|task| task.outcome.is_none());
        let needed: usize = unfinished().map(|task| task.progress.bytes_needed.load(Ordering::Relaxed)).sum();
        let leased: usize = unfinished().map(|task| task.progress.bytes_leased.load(Ordering::Relaxed)).sum();
        let dead: usize = self.in_flight.iter().filter_map(|task| Some(task.outcome.as_ref()?.dead.len())).sum();
        // Deferred events can share a timestamp, and only the order of their writing then decides.
        if self.in_flight.len() >= if state.channel.is_for_retries() { 1 } else { MAX_PLANS }
            || needed >= NEEDED_BYTES && unfinished().count() >= ACTIVE_BATCHES
            // A call that hangs cannot give its memory back, so each sink keeps to its part.
            || leased >= BATCHES.size / target.sink_count
            || dead >= HELD_DEAD_EVENTS
            // One batch waits for the pause to end, and tells how old the backlog is.
            || handle.is_paused() && !self.in_flight.is_empty()
        {
            return None;
        }
        let active = unfinished().rev().filter(|task| !task.progress.is_partly_written.load(Ordering::Relaxed));
        let has_room_at = active.map(|task| task.started + STALLED_AFTER).nth(ACTIVE_BATCHES - 1);
        let delay = match self.in_flight.len() {
            _ if self.is_behind || !self.plans.is_empty() => Duration::ZERO,
            MANY_BATCHES.. => STALLED_AFTER,
            // Senders would wait for room while the batch waits for them.
            _ if state.channel.capacity().is_some_and(|capacity| state.channel.pending() >= capacity / 4) => {
                Duration::ZERO
            }
            _ if handle.wants_flush() => Duration::ZERO,
            _ => target.config.options.batch_delay.0,
        };
        [filling_since + delay, self.last_start + START_INTERVAL].into_iter().chain(has_room_at).max()
    }

    async fn start_batch(&mut self) -> io::Result<()> {
        self.last_start = Instant::now();
        let (context, planned, position) = (self.context.clone(), self.plans.front().copied(), self.position);
        let (tail, mut reader) = (context.state.channel.tail(), self.reader.take());
        let read_and_plan = move || -> io::Result<_> {
            let (spool, channel) = (&context.spool, &context.state.channel);
            let mut reader = reader.take().unwrap_or_else(|| Reader::new(spool.clone(), channel.id, position));
            reader.skip_to(position);
            let (bounds, step) = planned.map_or_else(|| clock::bounds(channel, tail), |plan| (plan, None));
            let batch = FilledBatch::read(&mut reader, &context.target.config, bounds)?;
            if let Some(millis) = step.filter(|_| !channel.is_for_retries()) {
                let (sink, seconds) = (&context.target.config.name, millis / 1000);
                tracing::warn!(sink, seconds, "the clock has stepped back; cells from before that hide newer ones");
                context.target.metrics.clock_steps.inc();
            }
            let plan = planned.unwrap_or_else(|| {
                let [first_timestamp, last_timestamp] = batch.timestamps;
                let plan = BatchPlan { end: batch.end, first_timestamp, last_timestamp };
                channel.begin(plan);
                plan
            });
            Ok((reader, batch, plan, spool.save(channel)))
        };
        let Some((read, lease)) = batch::NEED.run(self.stop.cancelled(), read_and_plan).await else { return Ok(()) };
        let (reader, batch, plan, saved) = read?;
        if planned.is_none() {
            // Even a failed save may have reached the disk, so the plan stands.
            self.plans.push_back(plan);
        }
        saved?;

        self.plans.pop_front();
        (self.reader, self.position) = (Some(reader), plan.end);
        (self.is_behind, self.filling_since) = (plan.end < tail, None);
        self.idle_at = Some(self.last_start + IDLE_AFTER);
        let [bytes_needed, bytes_leased] = [batch.contents.memory_bytes(); 2].map(Into::into);
        let progress = Arc::new(Progress { bytes_needed, bytes_leased, ..Progress::default() });
        let (started, first_accepted_at) = (Instant::now(), batch.first_accepted_at);
        self.in_flight.push_back(Started {
            plan,
            started,
            first_accepted_at,
            progress: progress.clone(),
            outcome: None,
        });
        let (running, ended) = batch.is_replay.then(oneshot::channel).unzip();
        let earlier_replay = ended.and_then(|ended| self.last_replay.replace(ended));
        let task = BatchTask { context: self.context.clone(), progress, plan, position, earlier_replay };
        self.writes.spawn(async move {
            let _running = running;
            (plan.end, task.run(batch, lease).await)
        });
        Ok(())
    }

    fn record_end(&mut self, (end, outcome): (u64, Outcome)) {
        let has_written = outcome.written > 0;
        let index = self.in_flight.partition_point(|task| task.plan.end < end);
        self.in_flight[index].outcome = Some(outcome);
        let is_failing = |task: &Started| task.outcome.is_none() && task.progress.has_failed.load(Ordering::Relaxed);
        if (has_written || self.in_flight[index].progress.has_failed.load(Ordering::Relaxed))
            && !self.in_flight.iter().any(is_failing)
            && self.retry_letters_at.is_none()
        {
            self.context.handle.record_success(&self.context.state);
        }
    }

    async fn retire(&mut self) -> io::Result<()> {
        if self.retry_letters_at.is_some_and(|at| at > Instant::now()) {
            return Ok(());
        }
        let (context, channel) = (self.context.clone(), &self.context.state.channel.clone());
        while let Some(Started { plan: BatchPlan { end, .. }, outcome: Some(outcome), .. }) = self.in_flight.front_mut()
        {
            let (end, start) = (*end, channel.done());
            let mut stored = Ok(());
            if outcome.dead.is_empty() {
                context.spool.finish(channel, end);
            } else {
                let (context, dead, mut reader) = (context.clone(), outcome.dead.clone(), self.letter_reader.take());
                let store = move || {
                    let (spool, channel) = (&context.spool, &context.state.channel);
                    let mut reader = reader.take().unwrap_or_else(|| Reader::new(spool.clone(), channel.id, 0));
                    store_for_sink(spool, &context.handle, channel, &mut reader, &dead, end).map(|()| reader)
                };
                let Some((result, _)) = Need::of(letters::NEED_BYTES).run(self.stop.cancelled(), store).await else {
                    count_finished(&self.context, outcome, start);
                    return Ok(());
                };
                stored = result.map(|reader| self.letter_reader = Some(reader));
            }
            count_finished(&context, outcome, start);
            match &stored {
                // Later batches go on meanwhile.
                Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => {
                    context
                        .handle
                        .record_error(&context.state, Error { message: error.to_string(), needs_operator: true });
                    self.retry_letters_at = Some(Instant::now() + RETRY_LETTERS_AFTER);
                    return Ok(());
                }
                _ if self.retry_letters_at.take().is_some() => context.handle.record_success(&context.state),
                _ => {}
            }
            stored?;
            self.in_flight.pop_front();
            // Room comes free only with a save, and requests may be waiting for it.
            let is_tight = context.spool.bytes() > context.spool.limits().max_bytes / 2 && self.in_flight.is_empty();
            self.idle_at = Some(Instant::now() + if is_tight { Duration::ZERO } else { IDLE_AFTER });
        }
        Ok(())
    }

    fn publish(&self) {
        let (state, oldest) = (&self.context.state, self.in_flight.front());
        state.oldest_accepted_at.store(oldest.and_then(|task| task.first_accepted_at).unwrap_or(0), Ordering::Relaxed);
        state.health.lock().unwrap().oldest_sent_at = oldest.map(|task| task.started.into_std());
    }
}

/// Takes the events that the channel has passed since `start` out of `outcome`, and counts them.
fn count_finished(context: &WorkerContext, outcome: &mut Outcome, start: u64) {
    let (handle, metrics, done) = (&context.handle, &context.target.metrics, context.state.channel.done());
    let dead = outcome.dead.drain(..outcome.dead.partition_point(|dead| dead.sequence < done)).len() as u64;
    metrics.dead_lettered.inc_by(dead);
    if outcome.lost > 0 {
        tracing::error!(sink = handle.channel.name(), events = outcome.lost, "events were lost to a damaged disk");
        handle.record_loss();
    }
    // Only the dead have a known place in their batch.
    let mut others = done - start - dead;
    let Outcome { lost, written, skipped, .. } = outcome;
    for (left, counter) in [(lost, &metrics.lost), (written, &metrics.written), (skipped, &metrics.skipped)] {
        let count = others.min(*left);
        counter.inc_by(count);
        (*left, others) = (*left - count, others - count);
    }
    let deferred = others.min(outcome.deferred);
    outcome.deferred -= deferred;
    handle.deferred_and_passed.fetch_add(deferred, Ordering::SeqCst);
    context.state.done.send_replace(done);
}

async fn blocking<T: Send + 'static>(step: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    spawn_blocking(step).await.expect("work on the spool does not panic")
}

/// Finds a wrong address or a missing table before the first event does. Once there are writes, they tell.
async fn probe_until_ready(context: Arc<WorkerContext>) {
    let WorkerContext { handle, state, target, .. } = &*context;
    let (channel, written) = (&handle.channel, target.metrics.written.get());
    let has_written = || target.metrics.written.get() > written;
    for failures in (1..).take_while(|_| !has_written()) {
        if channel.pending() == 0 {
            match target.config.sink.check().await {
                _ if channel.pending() > 0 || has_written() => {}
                Ok(()) => return handle.record_success(state),
                Err(error) => handle.record_error(state, error),
            }
        }
        tokio::time::sleep(BACKOFF.pause_after(failures)).await;
    }
}
