//! What a sink has learnt about the tables that events choose.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Row;

/// Truncating a table removes it and makes it anew, and so do people. Its events wait this long for that.
const WAIT_FOR_RETURN: Duration = Duration::from_secs(120);
const REMEMBER_MISSING_FOR: Duration = Duration::from_secs(60);
const MAX_MISSING: usize = 1000;
const MAX_PRESENT: usize = 10_000;

#[derive(Default)]
pub(super) struct KnownTables {
    /// Tables that have existed, and since when they are gone.
    present: Mutex<BTreeMap<String, Option<Instant>>>,
    /// Tables, and families in them, that events have lately become dead letters for.
    missing: Mutex<Vec<(String, Option<String>, Instant)>>,
}

impl KnownTables {
    pub fn record_present(&self, table: &str) {
        let mut present = self.present.lock().unwrap();
        if let Some(gone_since) = present.get_mut(table) {
            *gone_since = None;
        } else {
            if present.len() == MAX_PRESENT {
                present.pop_first();
            }
            present.insert(table.to_owned(), None);
        }
    }

    pub fn present(&self) -> Vec<String> {
        let present = self.present.lock().unwrap();
        present.iter().filter(|(_, gone_since)| gone_since.is_none()).map(|(table, _)| table.clone()).collect()
    }

    /// For a table that is found missing. `has_existed` is for one that an earlier run may have known.
    pub fn may_return(&self, table: &str, has_existed: bool) -> bool {
        let mut present = self.present.lock().unwrap();
        if has_existed {
            present.entry(table.to_owned()).or_default();
        }
        present.get_mut(table).is_some_and(|gone| gone.get_or_insert_with(Instant::now).elapsed() < WAIT_FOR_RETURN)
    }

    /// Whether HBase has lately refused a row like this for its table or one of its families.
    pub fn is_missing(&self, table: &str, row: Row<'_>) -> bool {
        self.missing.lock().unwrap().iter().any(|(missing_table, family, at)| {
            missing_table == table
                && family.as_ref().is_none_or(|family| row.cells().any(|cell| cell.family == family.as_bytes()))
                && at.elapsed() < REMEMBER_MISSING_FOR
        })
    }

    pub fn record_missing(&self, table: &str, family: Option<&str>) {
        let mut missing = self.missing.lock().unwrap();
        missing.retain(|(other_table, other, at)| {
            (&other_table[..], other.as_deref()) != (table, family) && at.elapsed() < REMEMBER_MISSING_FOR
        });
        if missing.len() < MAX_MISSING {
            missing.push((table.to_owned(), family.map(Into::into), Instant::now()));
        }
    }
}
