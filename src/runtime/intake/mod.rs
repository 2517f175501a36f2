//! From a source's batch to its answer: the pipeline, the spool and, under `ack: hbase`, the wait for the sinks.

mod commit;
mod scheduling;
mod transaction;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use tokio_util::task::task_tracker::TaskTrackerToken;

use super::instance::{Instance, Phase};
use crate::event::now_millis;
use crate::sources::{Batch, Intake, Refusal, Source, Taken};
use crate::telemetry::traces::Span;
pub use commit::Committer;
use scheduling::Scheduler;
use transaction::Transaction;

const LOG_REFUSALS_EVERY_MILLIS: i64 = 10_000;

pub struct SourceIntake {
    instance: Arc<Instance>,
    source: String,
    scheduler: Scheduler,
    refusal_logged_at: AtomicI64,
}

impl SourceIntake {
    pub fn new(instance: Arc<Instance>, source: String) -> Self {
        Self { instance, source, scheduler: Scheduler::new(), refusal_logged_at: 0.into() }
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

    fn count_answer(&self, code: u16, cause: Option<&str>, started: Instant) {
        let snapshot = self.instance.snapshot();
        if let Some(metrics) = snapshot.source_index(&self.source).map(|index| &snapshot.sources[index]) {
            metrics.requests(code).inc();
            metrics.request_duration.observe(started.elapsed().as_secs_f64());
        }
        let is_due =
            |logged_at: i64| Some(now_millis()).filter(|now| (now - logged_at).abs() >= LOG_REFUSALS_EVERY_MILLIS);
        if cause.is_some() && self.refusal_logged_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok()
        {
            tracing::warn!(source = self.source, status = code, cause, "requests are being refused");
        }
    }
}
