//! A letter as a row of the table. docs/developers/formats.md describes the cells.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::config::{Config, InterceptorSignature};
use crate::event::now_millis;
use crate::sinks::Group;
use crate::sinks::hbase::{OwnTable, Rows, ScannedCell};
use crate::spool::Letter;

pub const LETTER: &[u8] = b"letter";
pub const ABOUT: &[u8] = b"about";
/// Before the name of a claim.
pub const CLAIM: &[u8] = b"claim-";
const LETTER_ROW: u8 = b'l';
const PART_ROW: u8 = b'p';
const HOUR_MILLIS: i64 = 3_600_000;

/// Enough to write to a letter's rows, or to delete them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowName {
    /// The mark of a letter, its time of acceptance, its id, and when it was last processed. So an event that fails again
    /// has a new row, and a key that was deleted is never needed again.
    pub key: [u8; 25],
    /// How many further rows a large letter has.
    pub parts: u32,
}

/// What other instances must know to replay or purge a letter.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct About<'a> {
    pub stored_at: i64,
    /// Those of the sinks of the instance that made it.
    pub tables: Cow<'a, [String]>,
    /// The interceptors that its source had then.
    #[serde(borrow)]
    pub chains: &'a RawValue,
    pub parts: u32,
}

pub struct Row<'a> {
    pub name: RowName,
    pub about: About<'a>,
    /// The letter, or its first part.
    pub(super) first_part: &'a [u8],
    cells: &'a [ScannedCell],
}

/// The tables that tell one application from another.
pub fn tables_of(config: &Config) -> Vec<String> {
    let destinations = config.sinks.iter().filter_map(|sink| Group::first_of(sink.sink.clone()).destination());
    destinations.filter(|destination| !destination.is_embedded).map(|destination| destination.table).collect()
}

/// No letter that was accepted at `time` or later has a lesser key.
pub fn first_key_at(time: i64) -> Vec<u8> {
    [&[LETTER_ROW][..], &time.max(0).to_be_bytes()].concat()
}

impl RowName {
    pub fn of(letter: &Letter<'_>, parts: u32) -> Self {
        let start = first_key_at(letter.origin.identity.accepted_at);
        let key = [&start[..], &letter.id().to_be_bytes(), &letter.processed_at.to_be_bytes()].concat();
        Self { key: key.try_into().expect("that is its length"), parts }
    }

    pub fn processed_at(self) -> i64 {
        i64::from_be_bytes(*self.key.last_chunk().expect("the key is longer"))
    }

    /// The least key after this one.
    pub fn after(self) -> Vec<u8> {
        [&self.key[..], &[0]].concat()
    }

    /// Further parts count from 1.
    pub fn part_key(self, part: u32) -> Vec<u8> {
        [&[PART_ROW], &self.key[1..], &part.to_be_bytes()].concat()
    }

    /// Starts the letter's row, or that of one of its further parts, with a cell.
    ///
    /// All cells and deletes of a letter have one timestamp, whatever the clocks say, so a put that is late or repeated
    /// cannot bring a deleted letter back. It is a whole hour, as the Thrift gateway takes one timestamp a request.
    pub fn start(self, rows: &mut Rows, part: u32, qualifier: &[u8], value: &[u8]) {
        rows.start_row(&if part == 0 { self.key.into() } else { self.part_key(part) });
        rows.set_time(rows.len() - 1, self.processed_at().max(0) / HOUR_MILLIS * HOUR_MILLIS);
        rows.push_cell(OwnTable::FAMILY.as_bytes(), qualifier, value);
    }
}

impl About<'_> {
    /// Applications on one cluster may share the table, and the names of their sources and sinks as well.
    pub fn is_foreign_to(&self, tables: &[String]) -> bool {
        !self.tables.iter().any(|table| tables.contains(table))
    }

    pub fn chains(&self) -> Vec<Vec<InterceptorSignature>> {
        serde_json::from_str(self.chains.get()).unwrap_or_default()
    }
}

impl<'a> Row<'a> {
    /// `None` unless these are the cells of a letter.
    pub fn read(cells: &'a [ScannedCell]) -> Option<Self> {
        let value = |qualifier| Some(&cells.iter().find(|cell| cell.qualifier == qualifier)?.value[..]);
        let about: About<'_> = serde_json::from_slice(value(ABOUT)?).ok()?;
        let name = RowName { key: cells[0].row[..].try_into().ok()?, parts: about.parts };
        Some(Self { name, about, first_part: value(LETTER)?, cells })
    }

    /// The names of its claims that were not withdrawn, and whether each is still in force.
    pub fn claims(&self) -> impl Iterator<Item = (&'a [u8], bool)> {
        self.cells.iter().filter_map(|cell| {
            let (name, until) = (cell.qualifier.strip_prefix(CLAIM)?, cell.value[..].try_into().ok()?);
            Some((name, now_millis() < i64::from_be_bytes(until)))
        })
    }
}
