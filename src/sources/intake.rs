//! All that a running source sees of the rest of millrace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Source;
use crate::pipeline::{Counts, InputError, Processor, Rejection};
use crate::process::backoff::Backoff;
use crate::process::listener::Listener;
use crate::process::memory::{Lease, Overflow};
use crate::telemetry::traces::Span;

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(1) };

pub struct Context {
    pub name: String,
    pub intake: Arc<dyn Intake>,
    /// For a source with an [address](Source::address).
    pub listener: Option<Listener>,
    /// For what must be held at a sender's pace.
    pub overflow: Arc<Overflow>,
    pub stop: CancellationToken,
}

/// Events that are taken together or not at all, as yet undecoded.
pub trait Batch: Send + Sync {
    /// About how many bytes it has once it is unpacked.
    fn size(&self) -> usize;

    /// Whether decoding takes little time for that size.
    fn is_quick(&self) -> bool {
        true
    }

    /// Feeds its events to the pipeline. This may be called more than once and on any thread; `source` is of the same
    /// configuration as the pipeline. With a key in the result, a later batch with that key adds nothing.
    fn decode(&self, source: &dyn Source, processor: &mut Processor<'_>) -> Result<Option<u128>, Refusal>;
}

/// One source's way into its pipeline and the spool, under whichever configuration is in force.
#[async_trait::async_trait]
pub trait Intake: Send + Sync {
    /// The source as it is configured now, unless a reload has removed it.
    fn source(&self) -> Option<Arc<dyn Source>>;

    /// False once senders should turn to another instance.
    fn is_ready(&self) -> bool;

    /// Comes before [`Intake::take`]. A stop waits for the result to be dropped.
    fn begin(&self) -> Result<TaskTrackerToken, Refusal>;

    /// Returns when the events are as safe as the source's `ack` says.
    async fn take(&self, batch: Arc<dyn Batch>, span: &mut Span) -> Result<Taken, Refusal>;

    /// Counts an answer by its [code](Refusal::code). A `cause` is logged now and then, so it must quote no event.
    fn count_answer(&self, code: u16, cause: Option<&str>, started: Instant);
}

#[derive(serde::Serialize)]
pub struct Taken {
    #[serde(flatten)]
    pub counts: Counts,
    pub rejected: Vec<Rejection>,
    /// A batch with this key had been taken before, so this one added nothing.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub repeated: bool,
    /// Covers `rejected`.
    #[serde(skip)]
    pub lease: Lease,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// Nothing was taken, and the same batch may succeed later.
    #[error("{0}")]
    ForNow(String),
    /// Nothing was taken, and the same batch never will be.
    #[error(transparent)]
    ForGood(#[from] InputError),
    /// Under `ack: hbase`, the events are in the spool and the sinks have not confirmed them in time.
    #[error("{0}")]
    Unconfirmed(String),
    /// Nothing was taken, because of a bug.
    #[error("an internal error")]
    Panicked,
}

impl Refusal {
    pub fn for_now(cause: impl ToString) -> Self {
        Self::ForNow(cause.to_string())
    }

    /// Metrics and alerts tell the answers of every source by the HTTP status that means the same.
    pub fn code(&self) -> u16 {
        match self {
            Self::ForGood(InputError::Malformed { .. }) => 400,
            Self::ForGood(InputError::TooLarge(_)) => 413,
            Self::ForGood(InputError::Charset(_)) => 415,
            Self::Panicked => 500,
            Self::ForNow(_) => 503,
            Self::Unconfirmed(_) => 504,
        }
    }
}

impl Context {
    /// For a source that can make its senders wait: offers the batch until it is taken or refused for good, or the
    /// source is stopped.
    pub async fn submit(&self, batch: impl Batch + 'static) -> Result<Taken, Refusal> {
        let (batch, mut failures) = (Arc::new(batch), 0);
        loop {
            let started = Instant::now();
            let result = match self.intake.begin() {
                Ok(_under_way) => self.intake.take(batch.clone(), &mut Span::default()).await,
                Err(refusal) => Err(refusal),
            };
            let refusal = result.as_ref().err();
            let cause = refusal.map(ToString::to_string);
            self.intake.count_answer(refusal.map_or(200, Refusal::code), cause.as_deref(), started);
            failures += 1;
            if !matches!(refusal, Some(Refusal::ForNow(_)))
                || self.stop.run_until_cancelled(tokio::time::sleep(BACKOFF.pause_after(failures))).await.is_none()
            {
                return result;
            }
        }
    }
}
