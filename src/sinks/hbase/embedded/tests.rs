use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use redb::ReadableDatabase;

use super::*;
use crate::event::printable;
use crate::options::Size;
use crate::sinks::hbase::{Client, Error, Rows};

fn writer(data_dir: &Path, max_bytes: Size) -> Writer {
    Writer::new(Arc::new(Store::new(data_dir)), max_bytes, Duration::from_secs(60))
}

fn rows(cells: &[(&str, &str, &str)]) -> Arc<Rows> {
    let mut rows = Rows::default();
    for (key, family, value) in cells {
        rows.start_row(key.as_bytes());
        rows.push_cell(family.as_bytes(), b"q", value.as_bytes());
    }
    Arc::new(rows)
}

fn cells(data_dir: &Path, table: &str, start_row: &str) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    scan(data_dir, table, start_row.as_bytes(), |cell| {
        let [row, family, value] = [cell.row, cell.family, cell.value].map(printable);
        found.push(format!("{row} {family} {} {value}", cell.timestamp));
        ControlFlow::Continue(())
    })?;
    Ok(found)
}

#[tokio::test]
async fn the_higher_timestamp_wins_and_an_equal_one_overwrites() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path(), Size::mib(64));
    assert_eq!(writer.put("t", rows(&[("a", "f", "first"), ("b", "f", "first"), ("c", "f", "first")]), 5).await, []);
    for (key, timestamp) in [("a", 4), ("b", 5), ("c", 6)] {
        assert_eq!(writer.put("default:t", rows(&[(key, "f", "second")]), timestamp).await, []);
    }
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 5 first", "b f 5 second", "c f 6 second"]);
}

#[tokio::test]
async fn a_row_with_a_time_of_its_own_is_written_with_it() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path(), Size::mib(64));
    let mut batch = rows(&[("a", "f", "later"), ("b", "f", "plain"), ("a", "f", "earlier")]);
    [(0, 9), (2, 3)].into_iter().for_each(|(row, time)| Arc::make_mut(&mut batch).set_time(row, time));
    assert_eq!(writer.put("t", batch, 5).await, []);
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 9 later", "b f 5 plain"]);
}

#[tokio::test]
async fn a_scan_is_in_row_order_from_its_start_row_with_or_without_a_writer() {
    let directory = tempfile::tempdir().unwrap();
    let data_dir = directory.path().join("data");
    assert_eq!(tables(&data_dir).unwrap(), [""; 0]);
    assert_eq!(cells(&data_dir, "t", ""), Err(Error::MissingTable));

    let writer = writer(&data_dir, Size::mib(64));
    writer
        .put("t", rows(&[("c", "f", "4"), ("b", "f-", "2"), ("ba", "f", "3"), ("b", "f", "1"), ("a", "f", "0")]), 1)
        .await;
    writer.put("ns:other", rows(&[("b", "f", "x")]), 1).await;
    let expected = ["b f 1 1", "b f- 1 2", "ba f 1 3", "c f 1 4"];
    assert_eq!(cells(&data_dir, "t", "b").unwrap(), expected);
    drop(writer);
    assert_eq!(cells(&data_dir, "t", "b").unwrap(), expected);
    assert_eq!(cells(&data_dir, "absent", ""), Err(Error::MissingTable));
    assert_eq!(tables(&data_dir).unwrap(), ["ns:other", "t"]);
    assert_eq!(format::path(&data_dir).metadata().unwrap().permissions().mode() & 0o077, 0);
}

#[tokio::test]
async fn another_process_reads_beside_the_writer_and_after_it_is_killed() {
    const DATA_DIR: &str = "MILLRACE_TEST_WRITER_DIR";
    // The writer is this same test in a child process.
    if let Some(data_dir) = std::env::var_os(DATA_DIR) {
        let writer = writer(data_dir.as_ref(), Size::mib(64));
        assert_eq!(writer.put("t", rows(&[("a", "f", "kept")]), 1).await, []);
        eprintln!("stored");
        return std::io::stdin().lines().for_each(drop);
    }
    let directory = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["--nocapture", "another_process_reads_beside_the_writer"])
        .env(DATA_DIR, directory.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(BufReader::new(child.stderr.as_mut().unwrap()).lines().next().unwrap().unwrap(), "stored");
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 1 kept"]);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 1 kept"]);
    assert_eq!(writer(directory.path(), Size::mib(64)).put("t", rows(&[("b", "f", "new")]), 2).await, []);
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 1 kept", "b f 2 new"]);
}

#[tokio::test]
async fn counters_add_up_and_other_cells_are_not_counters() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path(), Size::mib(64));
    writer.put("t", rows(&[("text", "f", "abc")]), 1).await;
    for amount in ["\0\0\0\0\0\0\0<", "\0\0\0\0\0\0\0\x05"] {
        let failures = writer.increment("t", rows(&[("text", "f", amount), ("n", "f", amount)]), 0).await;
        assert!(matches!((&failures[0].rows[..], &failures[0].error), ([0], Error::Rejected(_))));
    }
    assert!(cells(directory.path(), "t", "").unwrap()[0].ends_with(r" \x00\x00\x00\x00\x00\x00\x00A"));
}

#[tokio::test]
async fn a_full_store_says_what_to_change() {
    let directory = tempfile::tempdir().unwrap();
    let writer = writer(directory.path(), Size::mib(1));
    assert_eq!(writer.put("t", rows(&[("a", "f", &"x".repeat(1 << 20))]), 1).await, []);
    let failures = writer.put("t", rows(&[("b", "f", "x")]), 2).await;
    assert!(matches!(&failures[0].error, Error::Configuration(text) if text.contains("maxStoreBytes")));
    assert_eq!(cells(directory.path(), "t", "b").unwrap(), [""; 0]);
}

/// Writes 10 MB to one cell, a tenth of a megabyte at a time.
fn overwrite_often(store: &Store) {
    let batch = rows(&[("often", "f", &"x".repeat(100_000))]);
    (0..100).for_each(|timestamp| store.put("other", &batch, timestamp).unwrap());
}

#[test]
fn a_scan_that_waits_lets_the_writer_reuse_room_and_misses_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let (store, mut wide) = (Store::new(directory.path()), Rows::default());
    wide.start_row(b"wide");
    (0..30).for_each(|qualifier| wide.push_cell(b"f", &[qualifier], &[qualifier; 100_000]));
    store.put("t", &wide, 1).unwrap();
    let (before, mut seen) = (store.disk_bytes(), Vec::new());
    let scanned = scan(directory.path(), "t", b"", |cell| {
        if seen.is_empty() {
            overwrite_often(&store);
        }
        seen.push(cell.value[0]);
        ControlFlow::Continue(())
    });
    assert_eq!((scanned, seen), (Ok(()), (0..30).collect()));
    assert!(store.disk_bytes() < before + (3 << 20), "it grew from {before} to {}", store.disk_bytes());
}

#[tokio::test]
async fn a_store_that_a_reader_made_grow_takes_writes_again() {
    let directory = tempfile::tempdir().unwrap();
    let (store, max_bytes) = (Arc::new(Store::new(directory.path())), Size::mib(8));
    store.put("t", &rows(&[("a", "f", "old")]), 1).unwrap();
    let reader = format::builder().open_read_only(format::path(directory.path())).unwrap();
    let transaction = reader.begin_read().unwrap();
    overwrite_often(&store);
    let writer = Writer::new(store.clone(), max_bytes, Duration::from_secs(60));
    assert!(matches!(writer.reach("t").await, Err(Error::Transient(text)) if text.contains("another process")));

    drop(transaction);
    assert_eq!(writer.reach("t").await, Ok(()));
    assert_eq!(writer.put("t", rows(&[("b", "f", "new")]), 2).await, []);
    assert_eq!(cells(directory.path(), "t", "").unwrap(), ["a f 1 old", "b f 2 new"]);
}

#[tokio::test]
async fn a_newer_format_is_neither_read_nor_written() {
    let directory = tempfile::tempdir().unwrap();
    let database = format::builder().create(format::path(directory.path())).unwrap();
    let transaction = database.begin_write().unwrap();
    transaction.open_table(format::VERSION_TABLE).unwrap().insert((), format::VERSION + 1).unwrap();
    transaction.commit().unwrap();
    drop(database);
    let failures = writer(directory.path(), Size::mib(64)).put("t", rows(&[("a", "f", "x")]), 1).await;
    assert!(failures[0].error.to_string().contains("has format 3"));
    assert_eq!(tables(directory.path()), Err(failures[0].error.clone()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 48, ..ProptestConfig::default() })]

    #[test]
    fn each_cell_holds_its_last_write_among_those_with_the_highest_timestamp(
        batches in prop::collection::vec(
            prop::collection::vec(("a{1,2}", 0..3_i64, prop::collection::vec(("[fg]", "[a-f]?", size()), 1..9)), 1..5),
            1..5,
        ),
    ) {
        let directory = tempfile::tempdir().unwrap();
        let (store, mut model, mut mark) = (Store::new(directory.path()), BTreeMap::new(), 0);
        for batch in &batches {
            let mut rows = Rows::default();
            for (key, timestamp, cells) in batch {
                rows.start_row(key.as_bytes());
                rows.set_time(rows.len() - 1, *timestamp);
                for (family, qualifier, size) in cells {
                    mark += 1;
                    rows.push_cell(family.as_bytes(), qualifier.as_bytes(), &vec![mark; *size]);
                    let newest = model.entry([key, family, qualifier].map(|text| text.as_bytes().to_vec())).or_insert((0, Vec::new()));
                    if newest.0 <= *timestamp {
                        *newest = (*timestamp, vec![mark; *size]);
                    }
                }
            }
            store.put("t", &rows, 0).unwrap();
        }
        let mut found = Vec::new();
        scan(directory.path(), "t", b"", |cell| {
            found.push(([cell.row, cell.family, cell.qualifier].map(Vec::from), (cell.timestamp, cell.value.to_vec())));
            ControlFlow::Continue(())
        })
        .unwrap();
        prop_assert!(found.into_iter().eq(model));
    }
}

/// Of a value: many fit in a run, or a few, or none.
fn size() -> impl Strategy<Value = usize> {
    prop_oneof![3 => 0..4_usize, 2 => Just(1000), 1 => Just(4000)]
}
