//! How many letters the table has, for the status and the metrics. Every instance counts again and again, so none reads a
//! large table through.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;

use super::{LetterTable, Outbox, first_key_at};
use crate::runtime::instance::Instance;

const MAX_LETTERS: u64 = 10_000;
const MAX_PAGES: usize = 40;
const COUNT_EVERY: Duration = Duration::from_secs(10);
/// The pause after a count is at least this many times as long as it took.
const PAUSE_RATIO: u32 = 200;

#[derive(Debug, Clone, Copy, Default)]
pub struct Count {
    pub letters: u64,
    /// The count stopped before the table's end.
    pub has_more: bool,
    /// Goes up with every change.
    revision: u64,
}

impl LetterTable {
    /// The last that was made, with the letters that this instance has added since.
    pub fn count(&self) -> Count {
        *self.count.lock().unwrap()
    }

    pub(super) fn count_shipped(&self, letters: u64) {
        let count = &mut *self.count.lock().unwrap();
        (count.letters, count.revision) = (count.letters + letters, count.revision + 1);
    }

    pub fn recount(&self, outbox: &Outbox) -> io::Result<()> {
        let (revision, stop) = (self.count().revision, first_key_at(i64::MAX));
        let (mut letters, mut next) = (0, Some(first_key_at(0)));
        for _ in 0..MAX_PAGES {
            let Some(start) = next.take_if(|_| letters < MAX_LETTERS) else { break };
            let before = letters;
            next = self.with_memory(|| {
                letters = before;
                self.visit_rows(&start, &stop, &mut |_| {
                    letters += 1;
                    Ok(ControlFlow::Continue(()))
                })
            })?;
        }
        // It may or may not have met the letters that were shipped meanwhile.
        let _no_shipping = outbox.turn.blocking_lock();
        let count = &mut *self.count.lock().unwrap();
        if count.revision == revision || next.is_some() {
            *count = Count { letters, has_more: next.is_some(), revision: count.revision + 1 };
        }
        Ok(())
    }
}

/// Never returns.
pub(super) async fn keep_counting(instance: &Arc<Instance>, table: &Arc<LetterTable>) {
    loop {
        let (own, counted, started) = (instance.clone(), table.clone(), Instant::now());
        let mut pause = COUNT_EVERY;
        if let Ok(Ok(())) = spawn_blocking(move || counted.recount(&own.outbox)).await {
            pause = pause.max(started.elapsed() * PAUSE_RATIO);
        } else {
            // Preparing it again tells the operator what is wrong.
            table.is_prepared.store(false, Ordering::Relaxed);
            instance.outbox.wake();
        }
        tokio::time::sleep(pause).await;
    }
}
