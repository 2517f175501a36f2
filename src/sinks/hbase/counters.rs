//! A batch's increments. They are summed for each counter, and sent once its rows are stored.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use foldhash::{HashMap, HashSet};

use super::sink::HBaseSink;
use super::{Error, FailedRows, Rows};
use crate::sinks::{self, Report};

/// What one event adds to an 8-byte big-endian cell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Increment<'a> {
    /// `None` for the sink's.
    pub table: Option<&'a str>,
    pub row: &'a [u8],
    pub family: &'a str,
    pub qualifier: &'a [u8],
    pub by: i64,
    pub chosen: Chosen,
}

/// What an event has a say in, and so is to blame for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Chosen {
    Nothing,
    Cell,
    Table,
}

#[derive(Default)]
pub(super) struct Counters {
    /// A row of one empty cell for each counter, its table, and what events chose of it.
    cells: Rows,
    tables: Vec<(String, Chosen)>,
    /// Each counter's place, by its table, row and column.
    places: HashMap<Vec<u8>, usize>,
    name: Vec<u8>,
    /// An event's sequence number, a counter's place, and the amount.
    amounts: Vec<(u64, usize, i64)>,
    /// By table and place. Once made they stand, so that a repeat adds the same.
    sums: Option<BTreeMap<String, BTreeMap<usize, i64>>>,
}

impl Counters {
    pub fn add(&mut self, sequence: u64, table: &str, increment: &Increment<'_>) {
        self.name.clear();
        for part in [table.as_bytes(), increment.row, increment.family.as_bytes(), increment.qualifier] {
            self.name.extend((part.len() as u32).to_le_bytes());
            self.name.extend_from_slice(part);
        }
        let place = self.places.get(&self.name).copied().unwrap_or_else(|| {
            self.places.insert(self.name.clone(), self.tables.len());
            self.tables.push((table.to_owned(), increment.chosen));
            self.cells.start_row(increment.row);
            self.cells.push_cell(increment.family.as_bytes(), increment.qualifier, &[]);
            self.tables.len() - 1
        });
        self.amounts.push((sequence, place, increment.by));
    }

    /// Removes the increments of the last event, which has this number.
    pub fn pop(&mut self, sequence: u64) {
        while self.amounts.pop_if(|(other, ..)| *other == sequence).is_some() {}
    }

    /// The table, row, column and amount of each increment.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8], &[u8], i64)> {
        self.amounts.iter().flat_map(|&(_, place, by)| {
            let row = self.cells.get(place);
            let table = &self.tables[place].0[..];
            row.cells().map(move |cell| (table, row.key, cell.column, by))
        })
    }

    pub fn memory_bytes(&self) -> usize {
        /// A counter's places in the maps, and its action and result on the wire.
        const COUNTER_BYTES: usize = 500;
        4 * self.cells.size() + COUNTER_BYTES * self.tables.len() + size_of_val(&self.amounts[..])
    }

    /// Makes one attempt at what is left. Deferred events count here, and can no longer be rejected.
    pub async fn send(
        &mut self,
        sink: &HBaseSink,
        nonce: u128,
        deferred: &HashSet<u64>,
        report: &mut Report<'_>,
    ) -> Result<(), sinks::Error> {
        if self.amounts.is_empty() {
            return Ok(());
        }
        let mut dead: HashSet<u64> = report.rejected.iter().map(|dead| dead.sequence).collect();
        let mut sums = self.sums.take().unwrap_or_else(|| self.sum(&dead));
        // Two sinks can get the same batch, and share a counter.
        let (nonce, mut waits_for) = (nonce ^ u128::from(crc32fast::hash(report.sink.as_bytes())), None);
        let mut refused = HashMap::default();
        for (table, left) in sums.iter_mut().filter(|(_, left)| !left.is_empty()) {
            let (sent, started) = (Vec::from_iter(std::mem::take(left)), Instant::now());
            let failures = sink.client().increment(table, Arc::new(self.rows(&sent)), nonce).await;
            report.record_request(started, failures.is_empty());
            for FailedRows { rows, error } in failures {
                for (place, sum) in rows.into_iter().map(|index| sent[index]) {
                    match (&error, self.tables[place].1) {
                        (Error::Rejected(_), Chosen::Cell | Chosen::Table)
                        | (Error::MissingTable | Error::MissingFamilies(_), Chosen::Table) => {
                            refused.insert(place, format!("a counter in {table}: {error}"));
                        }
                        _ => {
                            left.insert(place, sum);
                            waits_for.get_or_insert_with(|| sink.describe_counter(table, &error));
                        }
                    }
                }
            }
        }
        self.sums = Some(sums);
        for (sequence, place, _) in self.amounts.iter().filter(|(sequence, ..)| !deferred.contains(sequence)) {
            refused
                .get(place)
                .filter(|_| dead.insert(*sequence))
                .into_iter()
                .for_each(|reason| report.reject(*sequence, reason));
        }
        waits_for.map_or(Ok(()), Err)
    }

    fn sum(&self, dead: &HashSet<u64>) -> BTreeMap<String, BTreeMap<usize, i64>> {
        let (mut totals, mut sums) = (vec![None; self.tables.len()], BTreeMap::<String, BTreeMap<_, _>>::new());
        for (_, place, by) in self.amounts.iter().filter(|(sequence, ..)| !dead.contains(sequence)) {
            totals[*place] = Some(by.wrapping_add(totals[*place].unwrap_or(0)));
        }
        for (place, total) in totals.into_iter().enumerate().filter_map(|(place, total)| Some((place, total?))) {
            sums.entry(self.tables[place].0.clone()).or_default().insert(place, total);
        }
        sums
    }

    fn rows(&self, sums: &[(usize, i64)]) -> Rows {
        let mut rows = Rows::default();
        for (row, sum) in sums.iter().map(|(place, sum)| (self.cells.get(*place), sum)) {
            rows.start_row(row.key);
            row.cells().for_each(|cell| rows.push_cell(cell.family, cell.qualifier, &sum.to_be_bytes()));
        }
        rows
    }
}
