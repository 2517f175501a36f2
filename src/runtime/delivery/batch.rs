//! Turning a range of a channel into rows.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use crate::event::{Arena, Identity};
use crate::pipeline::{Sink, TableRows, Tables, Unwritten};
use crate::process::memory::{self, BATCHES, Charge, Exhausted, Need};
use crate::sinks::hbase::serializer::Input;
use crate::spool::{BatchPlan, Reader, Spooled};
use crate::telemetry::traces;

/// Where a batch's cells share a timestamp, a longer span would let an old backlog overwrite what another instance has
/// written since.
const MAX_SPAN_MILLIS: u64 = 1000;
/// With its copy on the wire, a larger batch would take most of the memory budget.
const MAX_BYTES: usize = 16 << 20;
/// About what a cell adds to its column and value, in memory and on the wire.
const CELL_OVERHEAD: usize = 16;
/// After this many, the rest of the batch is allocated for, which spares copying it as it grows.
const SAMPLE_EVENTS: usize = 16;

pub(super) const NEED: Need = Need { share: Some(&BATCHES), bytes: 256 << 10, limit: usize::MAX };

#[derive(Default)]
pub(super) struct Batch {
    /// Rows are tagged with their event's number in the channel.
    pub tables: Vec<TableRows>,
    /// The memory that writing it takes.
    pub bytes: usize,
    pub first_accepted_at: Option<i64>,
    /// Where in the channel it ends.
    pub end: u64,
    /// Of its first and last rows.
    pub timestamps: [i64; 2],
    /// A batch has either only replayed events, in the order of their times, or none.
    pub is_replay: bool,
    /// What is known before HBase is asked.
    pub outcome: Outcome,
    /// For tracing: the first identity of each request.
    pub requests: Vec<Identity>,
}

/// What became of a batch's events.
#[derive(Debug, Default)]
pub(super) struct Outcome {
    pub written: u64,
    pub skipped: u64,
    pub lost: u64,
    pub dead: Vec<DeadEvent>,
}

#[derive(Debug, Clone)]
pub(super) struct DeadEvent {
    pub sequence: u64,
    /// Else by the serializer.
    pub by_hbase: bool,
    pub reason: Arc<str>,
}

impl DeadEvent {
    /// Adds one to `list`. A flood of bad events mostly has one reason, which they then share.
    pub fn push(list: &mut Vec<Self>, sequence: u64, by_hbase: bool, reason: &str) {
        let same = list.last().map(|last| &last.reason).filter(|last| ***last == *reason);
        let reason = same.cloned().unwrap_or_else(|| reason.into());
        list.push(Self { sequence, by_hbase, reason });
    }
}

impl Outcome {
    pub fn add(&mut self, mut other: Self) {
        self.written += other.written;
        self.skipped += other.skipped;
        self.lost += other.lost;
        self.dead.append(&mut other.dead);
    }
}

impl Batch {
    /// Reads on from the reader's position as far as the sink's limits allow, within `bounds`. After an error the reader
    /// is in the middle of the batch.
    pub fn read(reader: &mut Reader, sink: &Sink, bounds: BatchPlan) -> io::Result<Self> {
        let mut batch = Self { timestamps: [bounds.first_timestamp; 2], ..Self::default() };
        let (start, max_bytes) = (reader.position(), sink.batch_bytes.min(MAX_BYTES));
        let (mut tables, mut arena, mut charge) = (Tables::default(), Arena::new(), Charge::default());
        let (mut events, mut table_bytes, mut latest, mut charged) = (0, 0, i64::MIN, Ok(()));
        let (is_traced, has_row_times) = (traces::is_enabled(), !sink.hbase.is_thrift());
        reader.read(bounds.end, |spooled| {
            let (origin, size) = (spooled.origin, spooled.record.event.size());
            let accepted_at = origin.identity.accepted_at;
            if events > 0 && (events >= sink.batch_events || size > max_bytes || !batch.admits(&spooled, latest)) {
                return ControlFlow::Break(());
            }
            // The rows and their copy on the wire. The event may be copied once more on its way into its row.
            charged = charge.raise_to(2 * (table_bytes + size) + batch.outcome.dead.len() * size_of::<DeadEvent>());
            if charged.is_err() {
                return ControlFlow::Break(());
            }
            batch.first_accepted_at.get_or_insert(spooled.request.accepted_at);
            (batch.is_replay, latest) = (spooled.is_replayed(), latest.max(accepted_at));
            arena.reset();
            let input =
                Input { event: &spooled.record.event, identity: origin.identity, host: origin.host, arena: &arena };
            match sink.add_row(&input, spooled.sequence, &mut tables) {
                Ok(table) => {
                    let last = table.rows.len() - 1;
                    let row = table.rows.get(last);
                    let bytes = row.key.len() + row.cell_bytes() + row.cells().len() * CELL_OVERHEAD;
                    if table_bytes > 0 && table_bytes + bytes > max_bytes {
                        table.pop();
                        return ControlFlow::Break(());
                    }
                    if batch.is_replay {
                        // Whatever was accepted after it, even in the same millisecond, has a greater timestamp.
                        table.rows.set_time(last, (accepted_at - 1).max(0));
                    } else {
                        let timestamp = latest.clamp(bounds.first_timestamp, bounds.last_timestamp);
                        let is_first = table_bytes == 0 || !has_row_times;
                        batch.timestamps = [if is_first { timestamp } else { batch.timestamps[0] }, timestamp];
                        if has_row_times {
                            table.rows.set_time(last, timestamp);
                        }
                    }
                    table_bytes += bytes;
                    if events == SAMPLE_EVENTS && table.rows.len() > SAMPLE_EVENTS / 2 {
                        let expected = ((bounds.end - start) as usize).min(sink.batch_events);
                        table.rows.reserve_for(expected.min(max_bytes * table.rows.len() / table_bytes));
                    }
                }
                Err(Unwritten::Skipped) => batch.outcome.skipped += 1,
                Err(Unwritten::DeadLetter(why)) => {
                    DeadEvent::push(&mut batch.outcome.dead, spooled.sequence, false, &why)
                }
            }
            events += 1;
            if is_traced && batch.requests.last() != Some(&spooled.request) {
                batch.requests.push(spooled.request);
            }
            ControlFlow::Continue(())
        })?;
        // A serializer that ran short has failed its event for no fault of that event's.
        if charged.is_err() || memory::is_short() {
            return Err(Exhausted.into());
        }
        batch.end = reader.position();
        batch.outcome.lost = batch.end - start - events as u64;
        batch.tables = tables.finish();
        batch.bytes = batch.tables.iter().map(|table| table.rows.size() + table.rows.wire_bytes()).sum();
        charge.raise_to(batch.bytes)?;
        Ok(batch)
    }

    pub fn rows(&self) -> u64 {
        self.tables.iter().map(|table| table.rows.len() as u64).sum()
    }

    /// Whether the event may follow those that are here, of which the latest was accepted at `latest`.
    fn admits(&self, spooled: &Spooled<'_>, latest: i64) -> bool {
        let accepted_at = spooled.origin.identity.accepted_at;
        match (self.is_replay, spooled.is_replayed()) {
            (true, true) => accepted_at >= latest,
            (false, false) => self.first_accepted_at.is_none_or(|first| first.abs_diff(accepted_at) <= MAX_SPAN_MILLIS),
            _ => false,
        }
    }
}
