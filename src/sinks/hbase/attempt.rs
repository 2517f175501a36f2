//! What the network clients share in making one attempt at a call: its time, and its outcome.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Error, FailedRows, Row, Rows};
use crate::options::Span;

/// Region servers warn about larger requests, and can be set to refuse them.
const MAX_ROWS_PER_REQUEST: usize = 5000;
/// A region server hangs up on a request above 256 MiB, also on one that the Thrift gateway made of a small one of ours.
const MAX_STORED_BYTES_PER_REQUEST: usize = 16 << 20;

/// What a request asks of a region server.
#[derive(Debug, Clone, Copy, Default)]
pub struct Load {
    rows: usize,
    stored_bytes: usize,
}

impl Load {
    pub fn of(row: Row<'_>) -> Self {
        Self { rows: 1, stored_bytes: row.stored_bytes() }
    }

    /// Adds `more`, unless that is too much for one request. An empty request takes anything.
    pub fn try_add(&mut self, more: Self) -> bool {
        let sum = Self { rows: self.rows + more.rows, stored_bytes: self.stored_bytes + more.stored_bytes };
        let fits =
            self.rows == 0 || (sum.rows <= MAX_ROWS_PER_REQUEST && sum.stored_bytes <= MAX_STORED_BYTES_PER_REQUEST);
        if fits {
            *self = sum;
        }
        fits
    }

    /// Cuts the rows at `indices` into runs that each fit in a request.
    pub fn split<'i>(rows: &Rows, mut indices: &'i [usize]) -> impl Iterator<Item = (&'i [usize], Self)> {
        std::iter::from_fn(move || {
            let mut load = Self::default();
            let count = indices.iter().take_while(|&&index| load.try_add(Self::of(rows.get(index)))).count();
            indices.split_off(..count).filter(|run| !run.is_empty()).map(|run| (run, load))
        })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    pub call: Duration,
    /// For a handshake or a look-up. Several fit in a call, which leaves time to try elsewhere.
    pub step: Duration,
    /// A write that takes this long is taken to be stuck.
    pub stall: Duration,
}

impl Timeouts {
    pub fn new(call: Duration) -> Self {
        let step = (call / 4).min(Duration::from_secs(5));
        Self { call, step, stall: step.min(Duration::from_secs(2)) }
    }

    pub async fn bound<T>(&self, call: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        tokio::time::timeout(self.call, call).await.unwrap_or_else(|_| Err(no_answer("HBase", self.call)))
    }
}

pub fn no_answer(who: impl std::fmt::Display, waited: Duration) -> Error {
    Error::Transient(format!("{who} did not answer within {}", Span(waited)))
}

/// Lets one caller at a time connect or look something up. Those who waited share its failure instead of repeating it.
#[derive(Default)]
pub struct SingleFlight {
    last_failure: Mutex<Option<(Instant, Error)>>,
}

impl SingleFlight {
    /// `attempt` should first see whether the caller before it has done the work.
    pub async fn pass<T>(&self, attempt: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let arrived = Instant::now();
        let mut last_failure = self.last_failure.lock().await;
        if let Some((_, error)) = last_failure.as_ref().filter(|(failed, _)| *failed > arrived) {
            return Err(error.clone());
        }
        let result = attempt.await;
        *last_failure = result.as_ref().err().map(|error| (Instant::now(), error.clone()));
        result
    }
}

/// Gathers the failed rows of a call by their error.
#[derive(Default)]
pub struct Failures(HashMap<Error, Vec<usize>>);

impl Failures {
    pub fn add(&mut self, rows: impl IntoIterator<Item = usize>, error: Error) {
        self.0.entry(error).or_default().extend(rows);
    }

    pub fn finish(self) -> Vec<FailedRows> {
        let failures = self.0.into_iter().map(|(error, rows)| FailedRows { rows, error });
        let mut failures: Vec<_> = failures.filter(|failure| !failure.rows.is_empty()).collect();
        failures.iter_mut().for_each(|failure| failure.rows.sort_unstable());
        failures.sort_by_key(|failure| failure.rows[0]);
        failures
    }
}

/// A reply outgrows its limit only by listing failed rows, so fewer rows get a reply that can be read.
pub fn reply_too_large(rows: usize) -> Error {
    let message = "HBase's reply is too large to read".to_owned();
    if rows > 1 { Error::Rejected(message) } else { Error::Transient(message) }
}
