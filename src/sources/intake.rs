//! All that a running source sees of the rest of millrace.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::UdpSocket;
use tokio::runtime::Handle;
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
    /// For its [addresses](Source::addresses), in their order.
    pub listeners: Vec<Listener>,
    pub udp_socket: Option<Arc<UdpSocket>>,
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

    /// Whether its sender can be told that only some of its events are safe.
    fn takes_partial_answer(&self) -> bool {
        false
    }

    /// Feeds its events to the pipeline. This may be called more than once and on any thread; `source` is of the same
    /// configuration as the pipeline. With a key in the result, a later batch with that key adds nothing.
    fn decode(&self, source: &dyn Source, processor: &mut Processor<'_>) -> Result<Option<u128>, Refusal>;

    /// They are stored in the same write as its events.
    fn checkpoints(&self) -> Vec<Checkpoint> {
        Vec::new()
    }
}

/// How far a source has read something, so that a crash neither loses nor repeats an event.
#[derive(Debug, Clone)]
pub struct Checkpoint {
    /// Where the source reads, such as a directory.
    pub place: String,
    /// Such as a file there.
    pub key: String,
    /// Empty to forget the key.
    pub value: String,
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

    /// The most events that a batch should have.
    fn max_events(&self) -> usize;

    /// Returns when the sinks have finished all that was taken, [unconfirmed](Refusal::Unconfirmed) batches too, and
    /// their dead letters are stored.
    async fn confirmed(&self);

    /// Those that the source has stored for `place`.
    async fn checkpoints(&self, place: &str) -> Result<Vec<Checkpoint>, Refusal>;

    /// For a source whose senders can be neither held back nor told.
    fn count_dropped(&self, events: u64, cause: &str);

    /// Tells the operator of what keeps the source from reading something. It must quote no event.
    fn report(&self, trouble: &str);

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

/// Under `ack: hbase`, a batch whose dead letters could not be put in their table. They wait on disk.
#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Partial {
    #[serde(rename = "error")]
    pub cause: String,
    /// The places of the events that the sinks have finished.
    pub written: Vec<u64>,
    pub not_written: Vec<u64>,
    #[serde(flatten)]
    pub taken: Taken,
}

impl std::fmt::Debug for Partial {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.cause)
    }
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
    /// Only for a batch that [takes](Batch::takes_partial_answer) such an answer.
    #[error("{}", .0.cause)]
    Partial(Box<Partial>),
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
            Self::Partial(_) => 422,
            Self::Panicked => 500,
            Self::ForNow(_) => 503,
            Self::Unconfirmed(_) => 504,
        }
    }
}

impl Context {
    /// Makes one attempt, and counts its answer.
    pub async fn offer(&self, batch: Arc<dyn Batch>) -> Result<Taken, Refusal> {
        let started = Instant::now();
        let result = match self.intake.begin() {
            Ok(_under_way) => self.intake.take(batch, &mut Span::default()).await,
            Err(refusal) => Err(refusal),
        };
        let refusal = result.as_ref().err();
        let cause = refusal.map(ToString::to_string);
        self.intake.count_answer(refusal.map_or(200, Refusal::code), cause.as_deref(), started);
        result
    }

    /// Makes attempts for as long as they are refused for now, until the source is stopped.
    pub async fn persist<T, Attempt>(&self, mut attempt: impl FnMut() -> Attempt) -> Result<T, Refusal>
    where
        Attempt: Future<Output = Result<T, Refusal>>,
    {
        let mut failures = 0;
        loop {
            failures += 1;
            match attempt().await {
                Err(Refusal::ForNow(_)) if self.pause(BACKOFF.pause_after(failures)).await => {}
                result => return result,
            }
        }
    }

    /// Says whether the source is still to run.
    pub async fn pause(&self, time: Duration) -> bool {
        self.stop.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }

    /// Runs a source whose work blocks, on a thread of its own.
    pub async fn run_blocking(self, run: impl FnOnce(&Self, &Handle) + Send + 'static) {
        let runtime = Handle::current();
        _ = tokio::task::spawn_blocking(move || run(&self, &runtime)).await;
    }
}
