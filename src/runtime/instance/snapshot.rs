use std::sync::Arc;

use crate::config::load::Loaded;
use crate::config::{Config, SourceConfig};
use crate::pipeline::Processed;
use crate::runtime::dead_letters::LetterTable;
use crate::runtime::delivery::SinkHandle;
use crate::spool::{ChannelShare, DEAD_LETTER_CHANNEL};
use crate::telemetry::metrics::{SinkMetrics, SourceMetrics, StageLabels};

/// A configuration in force. A request works on one from start to end.
pub struct Snapshot {
    pub loaded: Loaded,
    /// Milliseconds since the epoch.
    pub applied_at: i64,
    /// In the order of the pipeline's sources.
    pub sources: Vec<SourceMetrics>,
    /// In the order of the pipeline's sinks.
    pub sinks: Vec<RunningSink>,
    /// The counts of the sinks that a reload has removed or renamed, which the ledger still needs.
    pub former_sinks: Vec<SinkMetrics>,
    pub letter_table: Option<Arc<LetterTable>>,
}

pub struct RunningSink {
    pub handle: Arc<SinkHandle>,
    pub metrics: SinkMetrics,
}

impl Snapshot {
    pub fn config(&self) -> &Config {
        &self.loaded.config
    }

    pub fn source_index(&self, name: &str) -> Option<usize> {
        self.config().sources.iter().position(|source| source.name == name)
    }

    pub fn sink(&self, name: &str) -> Option<&Arc<SinkHandle>> {
        Some(&self.sinks[self.config().sinks.iter().position(|sink| sink.name == name)?].handle)
    }

    pub(super) fn has_stage(&self, StageLabels { source, interceptor, sink }: StageLabels<'_>) -> bool {
        let has_interceptor = |source: &SourceConfig| {
            interceptor.is_none_or(|name| source.pipeline.interceptors.iter().any(|named| named.name == name))
        };
        source.is_none_or(|name| self.config().source(name).is_some_and(has_interceptor))
            && sink.is_none_or(|name| self.config().sinks.iter().any(|sink| sink.name == name))
    }

    /// The former sinks, once `next` is in force.
    pub(super) fn sinks_gone_in(&self, next: &Config) -> Vec<SinkMetrics> {
        let sinks = self.config().sinks.iter().zip(&self.sinks);
        let gone = sinks.filter(|(sink, _)| next.sinks.iter().all(|other| other.name != sink.name));
        self.former_sinks.iter().chain(gone.map(|(_, running)| &running.metrics)).cloned().collect()
    }

    /// The channels for the bits of `processed`'s routes, up to the last that is used.
    pub fn shares(&self, processed: &Processed) -> Vec<ChannelShare> {
        let used = processed.per_bit.iter().rposition(|count| *count > 0).map_or(0, |last| last + 1);
        let share = |(bit, &count): (usize, &u32)| match self.sinks.get(bit) {
            Some(sink) => ChannelShare {
                channel: sink.handle.channel.id,
                count,
                is_optional: processed.required & 1 << bit == 0,
                ..ChannelShare::default()
            },
            None => ChannelShare {
                channel: DEAD_LETTER_CHANNEL,
                count,
                letter_bytes: processed.letter_bytes,
                ..ChannelShare::default()
            },
        };
        processed.per_bit[..used].iter().enumerate().map(share).collect()
    }

    /// Counts the events of a stored entry as queued. Those that an optional sink did without are also skipped.
    pub fn count_queued(&self, shares: &[ChannelShare], left_out: u64) {
        for (bit, (sink, share)) in self.sinks.iter().zip(shares).enumerate() {
            sink.metrics.queued.inc_by(share.count.into());
            if left_out & 1 << bit != 0 {
                sink.metrics.skipped.inc_by(share.count.into());
            }
        }
    }
}
