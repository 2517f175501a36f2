use std::sync::Arc;

use bytes::Bytes;

use super::Rows;

/// A way to HBase. A call makes one attempt, and returns within the configured time-out: retrying is the caller's
/// job. Calls may run side by side, and may be cancelled by dropping them.
#[async_trait::async_trait]
pub trait Client: Send + Sync {
    /// Writes each row with [its own time](Rows::set_time), or else with `timestamp`. Rows named in no failure are
    /// stored; the others may or may not be.
    /// The rows have passed [`Limits::check`](super::Limits::check), and no two rows of one time share a cell.
    async fn put(&self, table: &str, rows: Arc<Rows>, timestamp: i64) -> Vec<FailedRows>;

    /// Each row has one cell, with the 8 bytes of the amount to add there. A region server counts a repeat for a cell
    /// with the same `nonce` only once.
    async fn increment(&self, table: &str, rows: Arc<Rows>, nonce: u128) -> Vec<FailedRows>;

    /// Deletes rows of a table with one family, each up to [its time](Rows::set_time). Their one cell names the family.
    async fn delete(&self, table: &str, rows: Arc<Rows>) -> Vec<FailedRows>;

    /// Has HBase make a table with one family. It may take a moment longer to be ready.
    async fn create_table(&self, table: &str, family: &str) -> Result<(), Error>;

    /// Fails if a `put` could not even be sent. Costs no round trip while a connection is open.
    async fn reach(&self, table: &str) -> Result<(), Error>;

    /// Asks HBase whether the table takes writes to these families. Writes nothing.
    async fn check(&self, table: &str, families: &[String]) -> Result<(), Error>;

    /// Whether the user may write to each of these families, where that is granted apart from their table.
    async fn may_write_to(&self, _table: &str, _families: &[String]) -> bool {
        false
    }

    /// What can be learnt about the other end. It leaves out what fails.
    async fn describe(&self) -> Description {
        Description::default()
    }

    /// Some of the rows from `start` on, and before `stop` unless that is empty.
    async fn scan(&self, table: &str, start: &[u8], stop: &[u8], max_rows: usize) -> Result<Page, Error>;

    /// Stands for the region that last held `key`, if it is known and its table has others.
    fn region_of(&self, _table: &str, _key: &[u8]) -> Option<u64> {
        None
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedRows {
    /// Indices into the rows of the call, ascending.
    pub rows: Vec<usize>,
    pub error: Error,
}

/// Every message is safe to log: it holds no row key, qualifier or value. A table or family can come from an event,
/// so their names are kept apart for the caller to judge.
#[derive(Debug, Clone, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Error {
    /// The same call may well succeed later.
    #[error("{0}")]
    Transient(String),
    /// Nothing will succeed until an operator acts. The message says what to change.
    #[error("{0}")]
    Configuration(String),
    /// HBase may well take fewer rows at a time.
    #[error("{0}")]
    Overloaded(String),
    #[error("the row is larger than HBase takes in one request")]
    RequestTooLarge,
    /// Like [`Error::Configuration`], and other tables are spared.
    #[error("{0}")]
    TableRefused(&'static str),
    #[error("the table does not exist")]
    MissingTable,
    /// Each of the failed rows has a cell in one of these families.
    #[error("the table lacks a column family")]
    MissingFamilies(Vec<String>),
    /// HBase will never take at least one of the failed rows. Bisecting finds which.
    #[error("{0}")]
    Rejected(String),
}

impl From<crate::remote::Error> for Error {
    fn from(error: crate::remote::Error) -> Self {
        match error {
            crate::remote::Error::Configuration(message) => Self::Configuration(message),
            other => Self::Transient(other.to_string()),
        }
    }
}

impl Error {
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Transient(_) | Self::Overloaded(_))
    }
}

#[derive(Debug, Default)]
pub struct Description {
    pub reached: Option<String>,
    pub version: Option<String>,
    pub user: Option<String>,
}

/// Whole rows, with the newest version of each cell.
#[derive(Debug, Default)]
pub struct Page {
    pub cells: Vec<ScannedCell>,
    /// Where the next page begins.
    pub next: Option<Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ScannedCell {
    pub row: Bytes,
    pub family: Bytes,
    pub qualifier: Bytes,
    pub timestamp: i64,
    pub value: Bytes,
}

impl Page {
    /// About how much a page should hold.
    pub const BYTES: usize = 1 << 20;

    /// The least key after the last row's.
    pub fn after_last_row(&self) -> Option<Vec<u8>> {
        self.cells.last().map(|cell| [&cell.row[..], b"\0"].concat())
    }
}
