//! Fills a batch with rows.

use std::collections::HashSet;
use std::sync::Arc;

use super::counters::Counters;
use super::sink::HBaseSink;
use super::tables::Tables;
use super::write::Write;
use crate::event::{Event, Identity, printable};
use crate::sinks::{Batch, Cell, Change, Error, Input, NotAdded, Part, Report, Slot, WaitingEvent};

/// With its copy on the wire, a larger batch would take most of the memory budget.
const MAX_BYTES: usize = 16 << 20;
/// About what a cell adds to its column and value, in memory and on the wire.
const CELL_OVERHEAD: usize = 16;
/// After this many, the rest of the batch is allocated for, which spares copying it as it grows.
const SAMPLE_ROWS: usize = 16;

pub(super) struct RowBatch {
    sink: Arc<HBaseSink>,
    expected_events: usize,
    /// Rows are tagged with their event's sequence number.
    tables: Tables,
    counters: Counters,
    rows: usize,
    bytes: usize,
    /// Its first and last events, which stand for it however often it is filled again.
    ends: Option<[(u64, Identity); 2]>,
    is_deferred: bool,
    /// Has the rows once the batch is sealed.
    write: Option<Write>,
}

impl RowBatch {
    pub fn new(sink: Arc<HBaseSink>, expected_events: usize) -> Self {
        Self {
            sink,
            expected_events,
            tables: Tables::default(),
            counters: Counters::default(),
            rows: 0,
            bytes: 0,
            ends: None,
            is_deferred: false,
            write: None,
        }
    }
}

#[async_trait::async_trait]
impl Batch for RowBatch {
    fn has_room_for(&self, event: &Event<'_>) -> bool {
        event.size() <= self.sink.batch_bytes.min(MAX_BYTES)
    }

    fn push(&mut self, input: &Input<'_>, Slot { sequence, timestamp, is_deferred }: Slot) -> Result<(), NotAdded> {
        let max_bytes = self.sink.batch_bytes.min(MAX_BYTES);
        let table = self.sink.add_row(input, sequence, &mut self.tables, &mut self.counters)?;
        if is_deferred {
            // It was counted with the batch that it first came in.
            self.counters.pop(sequence);
        }
        let last = table.rows.len() - 1;
        let row = table.rows.get(last);
        let bytes = row.key.len() + row.cell_bytes() + row.cells().len() * CELL_OVERHEAD;
        if self.rows > 0 && self.bytes + bytes + self.counters.memory_bytes() / 8 > max_bytes {
            table.pop();
            self.counters.pop(sequence);
            return Err(NotAdded::Full);
        }
        if let Some(timestamp) = timestamp.filter(|_| table.rows.get(last).time().is_none()) {
            table.rows.set_time(last, timestamp);
        }
        (self.rows, self.bytes) = (self.rows + 1, self.bytes + bytes);
        let event = (sequence, input.identity);
        (self.ends, self.is_deferred) = (Some([self.ends.map_or(event, |[first, _]| first), event]), is_deferred);
        if self.rows == SAMPLE_ROWS + 1 && table.rows.len() > SAMPLE_ROWS / 2 {
            table.rows.reserve_for(self.expected_events.min(max_bytes * table.rows.len() / self.bytes));
        }
        Ok(())
    }

    fn seal(&mut self) {
        let [first, last] =
            self.ends.unwrap_or_default().map(|(sequence, identity)| identity.bits() ^ u128::from(sequence));
        let (tables, nonce) = (std::mem::take(&mut self.tables).finish(), first.wrapping_add(last.rotate_left(1)));
        self.write =
            Some(Write::new(self.sink.clone(), tables, std::mem::take(&mut self.counters), self.is_deferred, nonce));
    }

    fn memory_bytes(&self) -> usize {
        self.write.as_ref().map_or(2 * self.bytes + self.counters.memory_bytes(), Write::memory_bytes)
    }

    async fn attempt(&mut self, report: &mut Report<'_>) -> Result<(), Error> {
        self.write.as_mut().expect("the batch is sealed").attempt(report).await
    }

    fn waiting(&self) -> Vec<WaitingEvent> {
        self.write.as_ref().and_then(Write::waiting).unwrap_or_default()
    }

    fn forget_waiting(&mut self) {
        self.write.iter_mut().for_each(Write::forget_waiting);
    }

    fn parts(&self) -> Vec<Part> {
        let rows = self.tables.iter().flat_map(|it| it.rows.iter().map(move |row| (&it.table, row.key)));
        rows.flat_map(|(table, key)| [self.sink.part(table, None), self.sink.part(table, Some(key))])
            .flatten()
            .collect()
    }

    fn would_be_rejected(&self) -> bool {
        self.tables
            .iter()
            .any(|table| table.rows.iter().any(|row| self.sink.known_tables.is_missing(&table.table, row)))
    }

    fn cells(&self) -> Vec<Cell> {
        let cell = |table: &str, row: &[u8], column: &[u8], value| Cell {
            table: table.to_owned(),
            row: printable(row),
            column: printable(column),
            value,
        };
        let mut cells = Vec::new();
        for (table, row) in self.tables.iter().flat_map(|it| it.rows.iter().map(move |row| (&it.table, row))) {
            // Of two cells in one column, the later counts.
            let mut seen = HashSet::new();
            let latest: Vec<_> = row.cells().rev().filter(|it| seen.insert(it.column)).collect();
            cells.extend(
                latest.iter().rev().map(|it| cell(table, row.key, it.column, Change::Put(printable(it.value)))),
            );
        }
        cells.extend(self.counters.iter().map(|(table, row, column, by)| cell(table, row, column, Change::Add(by))));
        cells
    }
}
