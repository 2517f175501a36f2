use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;

use super::Store;
use crate::options::{Size, Span};
use crate::sinks::hbase::{Client, Error, FailedRows, Page, Rows};

/// One sink's client of the shared store.
pub struct Writer {
    store: Arc<Store>,
    /// Calls wait for their turn here, so that a hanging disk ties up one thread and one batch.
    turn: Arc<Mutex<()>>,
    max_bytes: Size,
    timeout: Duration,
}

impl Writer {
    pub fn new(store: Arc<Store>, max_bytes: Size, timeout: Duration) -> Self {
        Self { store, turn: Arc::default(), max_bytes, timeout }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let max_bytes = self.max_bytes;
        let call = async {
            let (store, turn) = (self.store.clone(), self.turn.clone().lock_owned().await);
            let write = move || {
                let _turn = turn;
                store.make_room(max_bytes).and_then(|()| work(&store))
            };
            tokio::task::spawn_blocking(write).await
        };
        match tokio::time::timeout(self.timeout, call).await {
            Ok(Ok(result)) => result,
            Ok(Err(_)) => Err(Error::Transient("the embedded store failed; its file may be damaged".into())),
            Err(_) => Err(Error::Transient(format!("the embedded store took longer than {}", Span(self.timeout)))),
        }
    }
}

#[async_trait::async_trait]
impl Client for Writer {
    async fn put(&self, table: &str, rows: Arc<Rows>, timestamp: i64) -> Vec<FailedRows> {
        let (table, count) = (table.to_owned(), rows.len());
        let result = self.run(move |store| store.put(&table, &rows, timestamp)).await;
        result.err().map(|error| FailedRows { rows: (0..count).collect(), error }).into_iter().collect()
    }

    async fn increment(&self, table: &str, rows: Arc<Rows>, _: u128) -> Vec<FailedRows> {
        let (table, count) = (table.to_owned(), rows.len());
        match self.run(move |store| store.increment(&table, &rows)).await {
            Ok(rows) if rows.is_empty() => Vec::new(),
            Ok(rows) => vec![FailedRows { rows, error: Error::Rejected("the counter's cell is not 8 bytes".into()) }],
            Err(error) => vec![FailedRows { rows: (0..count).collect(), error }],
        }
    }

    async fn delete(&self, _: &str, rows: Arc<Rows>) -> Vec<FailedRows> {
        let error = Error::Configuration("the embedded store deletes nothing".into());
        vec![FailedRows { rows: (0..rows.len()).collect(), error }]
    }

    /// It takes any table and family.
    async fn create_table(&self, _: &str, _: &str) -> Result<(), Error> {
        Ok(())
    }

    async fn reach(&self, _: &str) -> Result<(), Error> {
        if self.store.disk_bytes() < self.max_bytes.0 { Ok(()) } else { self.run(|_| Ok(())).await }
    }

    async fn check(&self, table: &str, _: &[String]) -> Result<(), Error> {
        self.reach(table).await
    }

    async fn scan(&self, _: &str, _: &[u8], _: &[u8], _: usize) -> Result<Page, Error> {
        Err(Error::Configuration("the embedded store is read from its directory".into()))
    }
}
