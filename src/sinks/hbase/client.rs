use std::sync::Arc;

use super::Rows;

/// A way to HBase. A call makes one attempt, and returns within the configured time-out: retrying is the caller's
/// job. Calls may run side by side, and may be cancelled by dropping them.
#[async_trait::async_trait]
pub trait Client: Send + Sync {
    /// Writes each row with [its own time](Rows::set_time), or else with `timestamp`. Rows named in no failure are
    /// stored; the others may or may not be.
    /// The rows have passed [`Limits::check`](super::Limits::check), and no two rows of one time share a cell.
    async fn put(&self, table: &str, rows: Arc<Rows>, timestamp: i64) -> Vec<FailedRows>;

    async fn increment(&self, table: &str, counter: &Counter, amount: i64) -> Result<(), Error>;

    /// Fails if a `put` could not even be sent. Costs no round trip while a connection is open.
    async fn reach(&self, table: &str) -> Result<(), Error>;

    /// Asks HBase whether the table takes writes to these families. Writes nothing.
    async fn check(&self, table: &str, families: &[String]) -> Result<(), Error>;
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
    #[error("the table does not exist")]
    MissingTable,
    /// Each of the failed rows has a cell in one of these families.
    #[error("the table lacks a column family")]
    MissingFamilies(Vec<String>),
    /// HBase will never take at least one of the failed rows. Bisecting finds which.
    #[error("{0}")]
    Rejected(String),
}

/// An 8-byte big-endian counter cell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counter {
    pub row: Vec<u8>,
    pub family: Vec<u8>,
    pub qualifier: Vec<u8>,
}

impl Counter {
    /// `family:qualifier`.
    pub fn column(&self) -> Vec<u8> {
        [&self.family[..], b":", &self.qualifier].concat()
    }
}
