//! What the network clients share in making one attempt at a call: its time, and its outcome.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{Error, Failure};
use crate::config::Span;

/// Region servers warn about larger requests, and can be set to refuse them.
pub const MAX_ROWS_PER_REQUEST: usize = 5000;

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
pub struct Gate {
    last_failure: Mutex<Option<(Instant, Error)>>,
}

impl Gate {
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

    pub fn finish(self) -> Vec<Failure> {
        let failures = self.0.into_iter().map(|(error, rows)| Failure { rows, error });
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
