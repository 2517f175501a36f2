//! Where every event of this run is. The counters and the spool keep their own counts, and the ledger compares them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::pipeline::Counts;
use crate::runtime::instance::Instance;
use crate::telemetry::metrics::{SinkMetrics, SourceMetrics};

/// A batch reaches the spool and the counters at different moments, so one reading can catch it between them.
const READINGS: usize = 20;
const BETWEEN_READINGS: Duration = Duration::from_millis(2);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ledger {
    pub sources: Counts,
    /// An event counts once for each of its sinks.
    pub sinks: SinkCounts,
    /// Pending when this run began.
    pub carried_over: u64,
    pub pending: u64,
    /// What came in, less what is pending or finished.
    pub unaccounted: i64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SinkCounts {
    pub queued: u64,
    pub written: u64,
    pub skipped: u64,
    pub dead_lettered: u64,
    pub lost: u64,
}

pub(super) fn source_counts<'a>(sources: impl IntoIterator<Item = &'a SourceMetrics>) -> Counts {
    sources.into_iter().fold(Counts::default(), |sum, metrics| Counts {
        received: sum.received + metrics.received_events.get(),
        accepted: sum.accepted + metrics.accepted.get(),
        filtered: sum.filtered + metrics.filtered.get(),
        skipped: sum.skipped + metrics.skipped.get(),
        dead_lettered: sum.dead_lettered + metrics.dead_lettered.get(),
    })
}

pub(super) fn sink_counts(sinks: impl IntoIterator<Item = SinkMetrics>) -> SinkCounts {
    sinks.into_iter().fold(SinkCounts::default(), |sum, metrics| SinkCounts {
        queued: sum.queued + metrics.queued.get(),
        written: sum.written + metrics.written.get(),
        skipped: sum.skipped + metrics.skipped.get(),
        dead_lettered: sum.dead_lettered + metrics.dead_lettered.get(),
        lost: sum.lost + metrics.lost.get(),
    })
}

impl Ledger {
    pub(super) async fn of(instance: &Instance) -> Self {
        let mut ledger = Self::read(instance);
        for _ in 1..READINGS {
            if ledger.unaccounted != 0 {
                tokio::time::sleep(BETWEEN_READINGS).await;
                ledger = Self::read(instance);
            }
        }
        ledger
    }

    fn read(instance: &Instance) -> Self {
        let snapshot = instance.snapshot();
        let sources = source_counts(&snapshot.sources);
        let mut sinks =
            sink_counts(snapshot.sinks.iter().map(|sink| &sink.metrics).chain(&snapshot.former_sinks).cloned());
        sinks.queued += snapshot.sinks.iter().map(|sink| sink.handle.counted_twice()).sum::<u64>();
        let pending = snapshot.sinks.iter().map(|sink| sink.handle.pending()).sum();

        let came = sources.received + instance.carried_over + sinks.queued;
        let left_sources = sources.accepted + sources.filtered + sources.skipped + sources.dead_lettered;
        let left_sinks = sinks.written + sinks.skipped + sinks.dead_lettered + sinks.lost;
        let unaccounted = came.wrapping_sub(left_sources + left_sinks + pending).cast_signed();
        Self { sources, sinks, carried_over: instance.carried_over, pending, unaccounted }
    }
}
