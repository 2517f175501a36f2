//! Flume's null sink, which discards its events.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Batch, Error, Input, NotAdded, Report, Sink, Slot};
use crate::options::Section;

pub(super) const NAMES: &[&str] = &["null", "org.apache.flume.sink.NullSink"];

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Null {
    /// Logs the count at level debug when it passes a multiple of this. Default: 10000.
    log_every_n_events: Option<NonZeroU64>,
    #[serde(skip)]
    discarded: AtomicU64,
}

struct Discarded {
    sink: Arc<Null>,
    count: u64,
}

pub(super) fn build(null: Null, _: &Section<'_>, (): &()) -> Option<Arc<dyn Sink>> {
    Some(Arc::new(null))
}

impl Sink for Null {
    fn new_batch(self: Arc<Self>, _: usize) -> Box<dyn Batch> {
        Box::new(Discarded { sink: self, count: 0 })
    }
}

#[async_trait::async_trait]
impl Batch for Discarded {
    fn push(&mut self, _: &Input<'_>, _: Slot) -> Result<(), NotAdded> {
        self.count += 1;
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        0
    }

    async fn attempt(&mut self, report: &mut Report<'_>) -> Result<(), Error> {
        let before = self.sink.discarded.fetch_add(self.count, Ordering::Relaxed);
        let (events, every) = (before + self.count, self.sink.log_every_n_events.map_or(10_000, NonZeroU64::get));
        if events / every > before / every {
            tracing::debug!(sink = report.sink, events, "discarded events");
        }
        Ok(())
    }
}
