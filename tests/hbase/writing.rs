//! Making clients and rows, for the tests of `hbase::Client`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use millrace::event::printable;
use millrace::options::{Document, Host, Reader};
use millrace::sinks::hbase::{Client, Connector, Error, FailedRows, Rows, Settings};

use crate::cluster::{Version, state};

const PATIENCE: Duration = Duration::from_secs(120);

/// `entries` are those of a sink's `hbase:` mapping, with commas between them.
pub fn client(entries: &str) -> Arc<dyn Client> {
    client_with_wal(entries, true)
}

pub fn client_with_wal(entries: &str, write_to_wal: bool) -> Arc<dyn Client> {
    let host = Host { directory: state() };
    let (document, _) = Document::from_yaml("test.yaml", &format!("{{{entries}}}"), &host).unwrap();
    let reader = Reader::new(&document, &host);
    let settings = Settings::read(&reader.root());
    let report = reader.finish();
    assert!(!report.has_errors(), "{report}");
    Connector::new(state()).client(&settings.unwrap(), write_to_wal)
}

/// Rows of one cell each, from their keys, families and values.
pub fn rows_of<K: AsRef<str>, F: AsRef<str>, V: AsRef<str>>(cells: impl IntoIterator<Item = (K, F, V)>) -> Arc<Rows> {
    let mut rows = Rows::default();
    for (key, family, value) in cells {
        rows.start_row(key.as_ref().as_bytes());
        rows.push_cell(family.as_ref().as_bytes(), b"q", value.as_ref().as_bytes());
    }
    Arc::new(rows)
}

pub fn rows(keys: &[&str]) -> Arc<Rows> {
    rows_of(keys.iter().map(|key| (key, "f", "value")))
}

/// `count` rows of about a kilobyte, whose keys begin with every letter.
pub fn bulk(tag: impl std::fmt::Display, count: usize) -> Arc<Rows> {
    let key = |index| format!("{}-{tag}-{index}", char::from(b'a' + (index % 26) as u8));
    rows_of((0..count).map(|index| (key(index), "f", format!("{index:01000}"))))
}

/// What a scan shows once each of these is stored with its timestamp.
pub fn versions(writes: &[(Arc<Rows>, i64)]) -> Vec<Version> {
    let mut versions = Vec::new();
    for (rows, timestamp) in writes {
        for (row, cell) in rows.iter().flat_map(|row| row.cells().map(move |cell| (row, cell))) {
            let timestamp = row.time().unwrap_or(*timestamp);
            let [row, column, value] = [row.key, cell.column, cell.value].map(printable);
            versions.push(Version { row, column, timestamp, value });
        }
    }
    versions.sort();
    versions
}

pub fn sorted(mut versions: Vec<Version>) -> Vec<Version> {
    versions.sort();
    versions
}

/// Resends what fails for the time being, as the batcher does, and returns the other failures.
pub async fn put(client: &dyn Client, table: &str, rows: &Arc<Rows>, timestamp: i64) -> Vec<FailedRows> {
    let (deadline, mut lasting) = (Instant::now() + PATIENCE, Vec::new());
    let mut pending: Vec<usize> = (0..rows.len()).collect();
    loop {
        let sent = std::mem::take(&mut pending);
        for FailedRows { rows, error } in client.put(table, Arc::new(rows.select(sent.clone())), timestamp).await {
            let rows = rows.into_iter().map(|index| sent[index]);
            if error.is_transient() {
                assert!(Instant::now() < deadline, "{error}");
                pending.extend(rows);
            } else {
                lasting.push(FailedRows { rows: rows.collect(), error });
            }
        }
        if pending.is_empty() {
            return lasting;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn add(client: &dyn Client, table: &str, row: &str, family: &str, amount: i64) -> Result<(), Error> {
    let (mut rows, nonce) = (Rows::default(), fastrand::u128(..));
    rows.start_row(row.as_bytes());
    rows.push_cell(family.as_bytes(), b"q", &amount.to_be_bytes());
    let rows = Arc::new(rows);
    settled(async || client.increment(table, rows.clone(), nonce).await.pop().map_or(Ok(()), |it| Err(it.error))).await
}

pub async fn store(client: &dyn Client, table: &str, rows: &Arc<Rows>, timestamp: i64) {
    assert_eq!(put(client, table, rows, timestamp).await, []);
}

/// The first outcome that is not transient. A busy machine can make any call time out.
pub async fn settled(mut call: impl AsyncFnMut() -> Result<(), Error>) -> Result<(), Error> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match call().await {
            Err(error) if error.is_transient() => assert!(Instant::now() < deadline, "{error}"),
            result => return result,
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// What a client with these settings tells the operator to change.
pub async fn advice(entries: &str, table: &str) -> String {
    match &put(&*client(entries), table, &rows(&["a"]), 1).await[..] {
        [FailedRows { error: error @ (Error::Configuration(_) | Error::TableRefused(_)), .. }] => error.to_string(),
        other => panic!("{entries}: {other:?}"),
    }
}

#[track_caller]
pub fn assert_says(message: &str, part: &str) {
    assert!(message.contains(part), "{message:?} does not say {part:?}");
}

/// The rows that failed, all of them for the time being.
#[track_caller]
pub fn transient_rows(failures: Vec<FailedRows>) -> Vec<usize> {
    assert!(failures.iter().all(|failure| failure.error.is_transient()), "{failures:?}");
    let mut rows: Vec<_> = failures.into_iter().flat_map(|failure| failure.rows).collect();
    rows.sort_unstable();
    rows
}
