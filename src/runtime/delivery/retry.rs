use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

use crate::process::backoff::Backoff;

pub const BACKOFF: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };
/// A batch retries this often on its own clock. Most faults, such as a moved region, are over by then.
const FREE_RETRIES: u32 = 3;
const RETRYING_AT_ONCE: usize = 4;

/// Paces a sink's retries as a whole: an outage is probed by a few batches at a time however many wait, and the
/// first success speeds up them all.
pub(super) struct RetryLimiter {
    turns: Semaphore,
    failures: AtomicU32,
}

impl RetryLimiter {
    pub fn new() -> Self {
        Self { turns: Semaphore::new(RETRYING_AT_ONCE), failures: AtomicU32::new(0) }
    }

    /// Waits until a batch that has failed `failures` times may try again. It holds the result during the attempt.
    pub async fn wait(&self, failures: u32) -> Option<SemaphorePermit<'_>> {
        if failures <= FREE_RETRIES {
            tokio::time::sleep(BACKOFF.pause_after(failures)).await;
            return None;
        }
        let turn = self.turns.acquire().await.ok();
        let shared_failures = self.failures.fetch_add(1, Ordering::Relaxed) / RETRYING_AT_ONCE as u32;
        tokio::time::sleep(BACKOFF.pause_after(shared_failures + 1)).await;
        turn
    }

    pub fn record_recovery(&self) {
        self.failures.store(0, Ordering::Relaxed);
    }
}

/// Logs and pauses before a step on the spool is repeated.
pub(super) async fn record_disk_failure(error: &std::io::Error, failures: &mut u32) {
    *failures += 1;
    if failures.is_power_of_two() {
        tracing::error!(%error, "delivery cannot use the spool, and keeps trying");
    }
    tokio::time::sleep(BACKOFF.pause_after(*failures)).await;
}
