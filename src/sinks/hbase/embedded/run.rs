//! Neighbouring cells of a row share an entry of the file, as a *run*. An entry for each cell would repeat the row's key, and
//! cost a search of the tree each time.
//!
//! An entry's key is that of its first cell. Its value is the timestamp and value of a lone cell, or else [`PACKED`] and the
//! cells. Each of those has its family, qualifier and value after their lengths, and then its timestamp's difference from the
//! one before, as zigzag. Numbers are LEB128, and an empty family is the one before.

use std::borrow::Cow;
use std::ops::Bound::{Excluded, Included};

use prost::encoding::{decode_varint, encode_varint};
use redb::{ReadableTable, Table};

use super::format::{Key, StoreError, Version};
use crate::sinks::hbase::Rows;

/// HBase takes no negative timestamp.
const PACKED: i64 = i64::MIN;
/// Changing one cell rewrites its run.
const MAX_RUN_BYTES: usize = 3 << 10;
/// The most that packing adds to a small cell.
const CELL_OVERHEAD: usize = 16;

#[derive(Clone)]
pub struct Cell<'a> {
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub value: Cow<'a, [u8]>,
}

/// A copy of an entry.
pub struct Run {
    /// Row, family and qualifier.
    pub key: [Vec<u8>; 3],
    timestamp: i64,
    bytes: Vec<u8>,
}

impl<'a> Cell<'a> {
    fn column(&self) -> (&'a [u8], &'a [u8]) {
        (self.family, self.qualifier)
    }

    fn size(&self) -> usize {
        CELL_OVERHEAD + self.family.len() + self.qualifier.len() + self.value.len()
    }
}

impl Run {
    pub fn new(key: (&[u8], &[u8], &[u8]), (timestamp, bytes): (i64, &[u8])) -> Self {
        Self { key: <[&[u8]; 3]>::from(key).map(Vec::from), timestamp, bytes: bytes.into() }
    }

    pub fn size(&self) -> usize {
        size_of::<Self>() + self.key.iter().map(Vec::len).sum::<usize>() + self.bytes.len()
    }

    pub fn cells(&self) -> Result<Vec<Cell<'_>>, StoreError> {
        let [_, family, qualifier] = &self.key;
        match self.timestamp {
            PACKED => {
                unpack(&self.bytes).ok_or_else(|| redb::Error::Corrupted("a run of cells is cut short".into()).into())
            }
            timestamp => Ok(vec![Cell { family, qualifier, timestamp, value: self.bytes[..].into() }]),
        }
    }
}

/// Changes a cell by a new one for its column. It also gets the new one's row, as an index.
pub type Combine<'f> = &'f mut dyn for<'c> FnMut(usize, &mut Cell<'c>, &Cell<'c>);

/// `timestamp` is for the rows that have none.
pub fn write(
    table: &mut Table<'_, Key, Version>,
    rows: &Rows,
    timestamp: i64,
    combine: Combine<'_>,
) -> Result<(), StoreError> {
    let mut sorted: Vec<_> = rows.iter().enumerate().collect();
    sorted.sort_unstable_by_key(|(index, row)| (row.key, *index));
    // Keys often begin with the time. A row after the last needs no search.
    let last_stored = table.last()?.map(|(key, _)| key.value().0.to_vec());
    let mut last = last_stored.as_deref();
    for (index, row) in sorted {
        let timestamp = row.time().unwrap_or(timestamp);
        let cells = row.cells().map(|it| Cell {
            family: it.family,
            qualifier: it.qualifier,
            timestamp,
            value: it.value.into(),
        });
        write_row(table, row.key, Some(row.key) > last, cells.collect(), &mut |old, new| combine(index, old, new))?;
        last = last.max(Some(row.key));
    }
    Ok(())
}

fn write_row(
    table: &mut Table<'_, Key, Version>,
    row: &[u8],
    is_last: bool,
    mut cells: Vec<Cell<'_>>,
    combine: &mut dyn for<'c> FnMut(&mut Cell<'c>, &Cell<'c>),
) -> Result<(), StoreError> {
    let (none, next_row): (&[u8], _) = (&[], [row, &[0]].concat());
    let (start, end) = ((row, none, none), (&next_row[..], none, none));
    let is_new = is_last || table.range(start..end)?.next().is_none();
    cells.sort_by_key(Cell::column);
    let mut rest = &cells[..];
    while let Some(first) = rest.first() {
        let (key, mut count, mut stored) = ((row, first.family, first.qualifier), rest.len(), None);
        if !is_new {
            if let Some((at, _)) = table.range((Excluded(key), Excluded(end)))?.next().transpose()? {
                let (_, family, qualifier) = at.value();
                count = rest.partition_point(|cell| cell.column() < (family, qualifier));
            }
            // A lone cell may be large, so its neighbours leave it alone.
            let before = table.range((Included(start), Included(key)))?.next_back().transpose()?;
            let before = before.filter(|(at, entry)| entry.value().0 == PACKED || at.value() == key);
            stored = before.map(|(at, entry)| Run::new(at.value(), entry.value()));
        }
        let mut merged = stored.as_ref().map_or(Ok(Vec::new()), Run::cells)?;
        merged.extend_from_slice(rest.split_off(..count).expect("there are that many"));
        merged.sort_by_key(Cell::column);
        merged.dedup_by(|new, old| (new.column() == old.column()).then(|| combine(old, new)).is_some());
        insert(table, row, &merged)?;
    }
    Ok(())
}

fn insert(table: &mut Table<'_, Key, Version>, row: &[u8], mut cells: &[Cell<'_>]) -> Result<(), StoreError> {
    while let Some(first) = cells.first() {
        let fitting = cells
            .iter()
            .scan(MAX_RUN_BYTES, |room, cell| room.checked_sub(cell.size()).map(|left| *room = left))
            .count();
        let (key, run) = ((row, first.family, first.qualifier), cells.split_off(..fitting.max(1)));
        match run.expect("there are that many") {
            [lone] => table.insert(key, (lone.timestamp, &lone.value[..]))?,
            run => table.insert(key, (PACKED, &pack(run)[..]))?,
        };
    }
    Ok(())
}

fn pack(cells: &[Cell<'_>]) -> Vec<u8> {
    let (mut bytes, mut before) = (Vec::with_capacity(cells.iter().map(Cell::size).sum()), (&[][..], 0));
    for Cell { family, qualifier, timestamp, value } in cells {
        for part in [if *family == before.0 { &[] } else { *family }, qualifier, value] {
            encode_varint(part.len() as u64, &mut bytes);
            bytes.extend_from_slice(part);
        }
        let step = timestamp.wrapping_sub(before.1);
        encode_varint((step << 1 ^ step >> 63) as u64, &mut bytes);
        before = (family, *timestamp);
    }
    bytes
}

fn unpack(mut bytes: &[u8]) -> Option<Vec<Cell<'_>>> {
    let (mut cells, mut family, mut timestamp) = (Vec::new(), &[][..], 0_i64);
    while !bytes.is_empty() {
        let mut part = || decode_varint(&mut bytes).ok().and_then(|length| bytes.split_off(..length as usize));
        let (own_family, qualifier, value) = (part()?, part()?, part()?);
        let step = decode_varint(&mut bytes).ok()?;
        family = if own_family.is_empty() { family } else { own_family };
        timestamp = timestamp.wrapping_add((step >> 1) as i64 ^ -((step & 1) as i64));
        cells.push(Cell { family, qualifier, timestamp, value: value.into() });
    }
    Some(cells)
}
