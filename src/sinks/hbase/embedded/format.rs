//! The store's file. A change to anything here needs a new [`VERSION`].

use std::path::{Path, PathBuf};

use redb::{ConcurrencyMode, ReadTransaction, ReadableTable, TableDefinition, TableError};

use crate::sinks::hbase::Error;
use crate::sinks::hbase::limits::canonical_table_name;

/// Format 1 had only lone cells, so it needs no migration.
pub const VERSION: u32 = 2;
pub const VERSION_TABLE: TableDefinition<(), u32> = TableDefinition::new("version");
/// Each HBase table is a redb table whose name begins with this.
pub const TABLE_PREFIX: &str = "table/";
const CACHE_BYTES: usize = 4 << 20;

/// Row, family and qualifier, which sort as in HBase.
pub type Key = (&'static [u8], &'static [u8], &'static [u8]);
/// Timestamp and value, or a [run](super::run) of cells.
pub type Version = (i64, &'static [u8]);
pub type Cells<'name> = TableDefinition<'name, Key, Version>;

pub fn path(data_dir: &Path) -> PathBuf {
    data_dir.join("embedded.redb")
}

pub fn table_name(table: &str) -> String {
    format!("{TABLE_PREFIX}{}", canonical_table_name(table))
}

pub fn builder() -> redb::Builder {
    let mut builder = redb::Builder::new();
    builder.set_cache_size(CACHE_BYTES).set_concurrency_mode(ConcurrencyMode::SingleWriter);
    builder
}

/// A file without a version has never been written to.
pub fn check_version(transaction: &ReadTransaction) -> Result<(), StoreError> {
    let version = match transaction.open_table(VERSION_TABLE) {
        Err(TableError::TableDoesNotExist(_)) => None,
        table => table?.get(())?.map(|version| version.value()),
    };
    match version {
        None | Some(1..=VERSION) => Ok(()),
        Some(other) => Err(StoreError::Refused(Error::Configuration(format!(
            "the embedded store has format {other}, and this version of millrace reads up to format {VERSION}"
        )))),
    }
}

pub enum StoreError {
    Storage(redb::Error),
    Refused(Error),
}

impl<E: Into<redb::Error>> From<E> for StoreError {
    fn from(error: E) -> Self {
        Self::Storage(error.into())
    }
}

impl StoreError {
    pub fn explain(self, path: &Path) -> Error {
        let path = path.display();
        match self {
            Self::Refused(error) => error,
            Self::Storage(error @ redb::Error::Corrupted(_)) => {
                Error::Configuration(format!("the embedded store is damaged ({error}); move {path} away"))
            }
            Self::Storage(error) => Error::Transient(format!("the embedded store {path} cannot be used: {error}")),
        }
    }
}
