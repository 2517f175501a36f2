//! Turning a stretch of a lane into rows.

use std::io;
use std::ops::ControlFlow;

use crate::event::{Arena, Identity};
use crate::pipeline::{Sink, TableRows, Tables, Unwritten};
use crate::serializer::Input;
use crate::spool::Reader;
use crate::telemetry::traces;

/// All cells of a batch get its last event's time. Were a batch to span more, an old backlog could overwrite what
/// another instance has written since.
const MAX_SPAN_MILLIS: u64 = 1000;
/// About what a cell adds to its column and value, in memory and on the wire.
const CELL_OVERHEAD: usize = 16;
/// After this many, the rest of the batch is allocated for, which spares copying it as it grows.
const SAMPLE_EVENTS: usize = 16;

#[derive(Default)]
pub(super) struct Batch {
    /// Rows are tagged with their event's number in the lane.
    pub tables: Vec<TableRows>,
    pub bytes: usize,
    pub first_accepted_at: Option<i64>,
    pub last_accepted_at: i64,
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
    pub dead: Vec<Dead>,
}

#[derive(Debug, Clone)]
pub(super) struct Dead {
    pub sequence: u64,
    /// Else by the serializer.
    pub by_hbase: bool,
    pub reason: String,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Until {
    /// As far as the sink's limits allow, and no further than this.
    Full(u64),
    /// To the end of a batch that was planned earlier, whatever the limits now are.
    Exactly(u64),
}

impl Batch {
    /// Reads on from the reader's position. After an error the reader is in the middle of the batch.
    pub fn read(reader: &mut Reader, sink: &Sink, until: Until) -> io::Result<Self> {
        let (end, has_limits) = match until {
            Until::Full(end) => (end, true),
            Until::Exactly(end) => (end, false),
        };
        let mut batch = Self::default();
        let (start, mut events) = (reader.position(), 0);
        let (mut tables, mut arena, mut table_bytes) = (Tables::default(), Arena::new(), 0);
        let is_traced = traces::is_enabled();
        reader.read(end, |spooled| {
            let identity = spooled.identity;
            let span = batch.first_accepted_at.get_or_insert(identity.accepted_at).abs_diff(identity.accepted_at);
            if has_limits && (events >= sink.batch_events || span > MAX_SPAN_MILLIS) {
                return ControlFlow::Break(());
            }
            arena.reset();
            match sink.add_row(
                &Input { event: &spooled.record.event, identity, arena: &arena },
                spooled.sequence,
                &mut tables,
            ) {
                Ok(table) => {
                    let row = table.rows.get(table.rows.len() - 1);
                    let bytes = row.key.len() + row.cell_bytes() + row.cells().len() * CELL_OVERHEAD;
                    if has_limits && table_bytes > 0 && table_bytes + bytes > sink.batch_bytes {
                        table.pop();
                        return ControlFlow::Break(());
                    }
                    table_bytes += bytes;
                    if events == SAMPLE_EVENTS && table.rows.len() > SAMPLE_EVENTS / 2 {
                        let expected = ((end - start) as usize).min(sink.batch_events);
                        table.rows.reserve_for(expected.min(sink.batch_bytes * table.rows.len() / table_bytes));
                    }
                }
                Err(Unwritten::Skipped) => batch.outcome.skipped += 1,
                Err(Unwritten::DeadLetter(reason)) => {
                    batch.outcome.dead.push(Dead { sequence: spooled.sequence, by_hbase: false, reason })
                }
            }
            events += 1;
            batch.last_accepted_at = batch.last_accepted_at.max(identity.accepted_at);
            let first = identity.plus(spooled.record.index.wrapping_neg());
            if is_traced && batch.requests.last() != Some(&first) {
                batch.requests.push(first);
            }
            ControlFlow::Continue(())
        })?;
        batch.outcome.lost = reader.position() - start - events as u64;
        batch.tables = tables.finish();
        batch.bytes = batch.tables.iter().map(|table| table.rows.size()).sum();
        Ok(batch)
    }
}
