//! Reads the store, whether or not a server has it open. These functions block.

use std::io::ErrorKind;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::{Duration, Instant};

use redb::{
    DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase, ReadableTable, TableError, TableHandle,
};

use super::format::{self, Cells, StoreError};
use super::run::{Cell, Run};
use crate::sinks::hbase::Error;

const WAIT_FOR_REPAIR: Duration = Duration::from_secs(10);
/// A page ends with the run that takes it past this.
const PAGE_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredCell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub timestamp: i64,
    pub value: &'a [u8],
}

impl StoredCell<'_> {
    /// `family:qualifier`.
    pub fn column(&self) -> Vec<u8> {
        [self.family, b":", self.qualifier].concat()
    }
}

/// Visits the cells from `start_row` on, in HBase's order. What is written meanwhile may or may not be seen.
/// A table that was never written to is [`Error::MissingTable`].
///
/// While a transaction is open the writer can reuse no room, so `visitor`, which may wait for a person, runs outside one.
pub fn scan(
    data_dir: &Path,
    table: &str,
    start_row: &[u8],
    mut visitor: impl FnMut(StoredCell<'_>) -> ControlFlow<()>,
) -> Result<(), Error> {
    let mut next = Some([start_row.to_vec(), Vec::new(), Vec::new()]);
    while let Some(start) = next {
        let page = read(data_dir, |transaction| Page::read(transaction, table, &start))?.ok_or(Error::MissingTable)?;
        for run in &page.runs {
            let cells = run.cells().map_err(|error| error.explain(&format::path(data_dir)))?;
            for Cell { family, qualifier, timestamp, ref value } in cells {
                if visitor(StoredCell { row: &run.key[0], family, qualifier, timestamp, value }).is_break() {
                    return Ok(());
                }
            }
        }
        next = page.next;
    }
    Ok(())
}

/// Row, family and qualifier.
type Position = [Vec<u8>; 3];

/// The cells that one transaction copies out of the store.
#[derive(Default)]
struct Page {
    runs: Vec<Run>,
    next: Option<Position>,
}

impl Page {
    fn read(
        transaction: &ReadTransaction,
        table: &str,
        [row, family, qualifier]: &Position,
    ) -> Result<Self, StoreError> {
        let cells = match transaction.open_table(Cells::new(&format::table_name(table))) {
            Err(TableError::TableDoesNotExist(_)) => return Err(StoreError::Refused(Error::MissingTable)),
            cells => cells?,
        };
        let (mut page, mut bytes) = (Self::default(), 0);
        for entry in cells.range((&row[..], &family[..], &qualifier[..])..)? {
            let (key, version) = entry?;
            let run = Run::new(key.value(), version.value());
            if bytes >= PAGE_BYTES {
                page.next = Some(run.key);
                break;
            }
            bytes += run.size();
            page.runs.push(run);
        }
        Ok(page)
    }
}

/// The names of the tables, sorted.
pub fn tables(data_dir: &Path) -> Result<Vec<String>, Error> {
    let names = read(data_dir, |transaction| {
        let tables = transaction.list_tables()?;
        Ok(tables.filter_map(|table| table.name().strip_prefix(format::TABLE_PREFIX).map(Into::into)).collect())
    });
    names.map(Option::unwrap_or_default)
}

/// `None` if there is no store yet.
fn read<T>(data_dir: &Path, work: impl FnOnce(&ReadTransaction) -> Result<T, StoreError>) -> Result<Option<T>, Error> {
    let path = format::path(data_dir);
    if path.metadata().map_or_else(|error| error.kind() == ErrorKind::NotFound, |file| file.len() == 0) {
        return Ok(None);
    }
    let result = open(&path).and_then(|database| {
        let transaction = database.begin_read()?;
        format::check_version(&transaction)?;
        work(&transaction)
    });
    result.map(Some).map_err(|error| error.explain(&path))
}

fn open(path: &Path) -> Result<ReadOnlyDatabase, StoreError> {
    let deadline = Instant::now() + WAIT_FOR_REPAIR;
    loop {
        match format::builder().open_read_only(path) {
            Err(DatabaseError::RepairAborted | DatabaseError::DatabaseAlreadyOpen) if Instant::now() < deadline => {}
            result => return Ok(result?),
        }
        // The last writer crashed. Opening for writing repairs the file, unless another process is at it already.
        match format::builder().open(path) {
            Err(DatabaseError::DatabaseAlreadyOpen) => std::thread::sleep(Duration::from_millis(50)),
            repaired => repaired?.close()?,
        }
    }
}
