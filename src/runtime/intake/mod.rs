//! From a source's batch to its answer: the pipeline, the spool and, under `ack: hbase`, the wait for the sinks.

mod checkpoints;
mod commit;
mod letters;
mod scheduling;
mod transaction;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::delivery::Trouble;
use super::instance::{Instance, Phase};
use crate::event::now_millis;
use crate::pipeline::MAX_EVENTS;
use crate::sources::{Batch, Checkpoint, Intake, Refusal, Source, Taken};
use crate::telemetry::metrics::SourceMetrics;
use crate::telemetry::traces::Span;
pub use commit::Committer;
use scheduling::Scheduler;
use transaction::Transaction;

const LOG_REFUSALS_EVERY_MILLIS: i64 = 10_000;
const LOG_TROUBLE_EVERY_MILLIS: i64 = 60_000;
/// In that time.
const MAX_TROUBLES_LOGGED: usize = 20;

pub struct SourceIntake {
    instance: Arc<Instance>,
    source: String,
    scheduler: Scheduler,
    refusal_logged_at: AtomicI64,
    troubles_logged: Mutex<Vec<(String, i64)>>,
}

impl SourceIntake {
    pub fn new(instance: Arc<Instance>, source: String) -> Self {
        Self {
            instance,
            source,
            scheduler: Scheduler::new(),
            refusal_logged_at: 0.into(),
            troubles_logged: Mutex::default(),
        }
    }

    fn with_metrics(&self, count: impl FnOnce(&SourceMetrics)) {
        let snapshot = self.instance.snapshot();
        if let Some(index) = snapshot.source_index(&self.source) {
            count(&snapshot.sources[index]);
        }
    }
}

#[async_trait::async_trait]
impl Intake for SourceIntake {
    fn source(&self) -> Option<Arc<dyn Source>> {
        Some(self.instance.snapshot().config().source(&self.source)?.source.clone())
    }

    fn is_ready(&self) -> bool {
        self.instance.phase() == Phase::Ready
    }

    fn begin(&self) -> Result<TaskTrackerToken, Refusal> {
        // Taken before the phase is read, so that a stop either sees this batch or is seen by it.
        let under_way = self.instance.requests.token();
        match self.instance.phase() {
            Phase::Stopping => Err(Refusal::for_now("this instance is stopping")),
            Phase::Ready | Phase::Leaving => Ok(under_way),
        }
    }

    async fn take(&self, mut batch: Arc<dyn Batch>, span: &mut Span) -> Result<Taken, Refusal> {
        loop {
            let transaction = Transaction::open(&self.instance, &self.source)
                .ok_or_else(|| Refusal::for_now("this source is no longer configured"))?;
            batch = match transaction.run(batch, &self.scheduler, span).await? {
                ControlFlow::Break(taken) => return Ok(taken),
                ControlFlow::Continue(batch) => batch,
            };
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }

    fn max_events(&self) -> usize {
        let snapshot = self.instance.snapshot();
        let capacities = snapshot.sinks.iter().filter_map(|sink| sink.handle.channel.capacity());
        // With half, one batch can be taken while another is written.
        capacities.map(|capacity| capacity.div_ceil(2)).fold(MAX_EVENTS, u64::min) as usize
    }

    async fn confirmed(&self) {
        let snapshot = self.instance.snapshot();
        futures_util::future::join_all(snapshot.sinks.iter().map(|sink| sink.handle.finished())).await;
        let Instance { outbox, spool, .. } = &*self.instance;
        while snapshot.letter_table.is_some() && outbox.flush(spool, Duration::from_secs(60)).await.is_err() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn checkpoints(&self, place: &str) -> Result<Vec<Checkpoint>, Refusal> {
        checkpoints::load(&self.instance, &self.source, place).await.map_err(Refusal::for_now)
    }

    fn count_dropped(&self, events: u64, cause: &str) {
        self.with_metrics(|metrics| metrics.dropped.inc_by(events));
        self.report(&format!("events are dropped: {cause}"));
    }

    fn report(&self, message: &str) {
        self.with_metrics(|metrics| metrics.errors.inc());
        let (now, mut logged) = (now_millis(), self.troubles_logged.lock().unwrap());
        logged.retain(|(_, at)| now - at < LOG_TROUBLE_EVERY_MILLIS);
        if logged.len() < MAX_TROUBLES_LOGGED && logged.iter().all(|(other, _)| other != message) {
            tracing::error!(source = self.source, cause = message, "the source has trouble");
            logged.push((message.to_owned(), now));
        }
        let trouble = Trouble { message: message.to_owned(), at: now, is_ongoing: false };
        self.instance.source_troubles.lock().unwrap().insert(self.source.clone(), trouble);
    }

    fn count_answer(&self, code: u16, cause: Option<&str>, started: Instant) {
        self.with_metrics(|metrics| {
            metrics.requests(code).inc();
            metrics.request_duration.observe(started.elapsed().as_secs_f64());
        });
        let is_due =
            |logged_at: i64| Some(now_millis()).filter(|now| (now - logged_at).abs() >= LOG_REFUSALS_EVERY_MILLIS);
        if cause.is_some() && self.refusal_logged_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok()
        {
            tracing::warn!(source = self.source, status = code, cause, "requests are being refused");
        }
    }
}
