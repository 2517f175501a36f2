//! What `hbase::Client` promises, held against both transports.

use std::sync::Arc;

use futures_util::future::join_all;
use millrace::event::printable;
use millrace::sinks::hbase::{Error, FailedRows, Rows};

use crate::cluster::{Cluster, Version, is_in_the_wal};
use crate::writing::*;

macro_rules! on_both_transports {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::cluster::Cluster;

            #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            async fn thrift() {
                let cluster = Cluster::shared();
                super::$test(&cluster, &cluster.thrift()).await;
            }

            #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
            async fn native() {
                let cluster = Cluster::shared();
                super::$test(&cluster, &cluster.native()).await;
            }
        }
    )*};
}

on_both_transports!(
    any_bytes_are_stored_once_with_their_timestamp,
    a_row_with_a_time_of_its_own_is_written_with_it,
    the_wal_is_written_unless_turned_off,
    a_missing_table_is_told_apart,
    a_missing_family_fails_only_its_rows,
    an_oversize_cell_is_rejected_without_being_quoted_since_2_2,
    rows_that_hbase_multiplies_by_their_keys_are_stored,
    counters_add_up,
    what_a_regions_name_holds_is_not_taken_for_a_fault,
    a_read_only_table_is_named,
    a_scan_pages_through_every_region,
    a_disabled_table_is_named_and_then_written_again,
    a_write_that_lands_late_neither_doubles_nor_wins,
    moves_and_splits_lose_and_double_nothing,
);

async fn any_bytes_are_stored_once_with_their_timestamp(cluster: &Cluster, way: &str) {
    let table = cluster.create("space:bytes", r"f,g , m \x80");
    let mut odd = Rows::default();
    for key in [&b"\0"[..], b",", b",:", b"m", b"\x7f\xff", b"\x80", b"\xff\xff", &[b'k'; 32_700]] {
        odd.start_row(key);
        odd.push_cell(b"g", b"", b"no qualifier");
        odd.push_cell(b"f", b"a:b\xff", &(0..=255).collect::<Vec<u8>>());
        odd.push_cell(b"g", b"empty", b"");
    }
    odd.start_row(b"no cells");
    odd.start_row(b"m");
    odd.push_cell(b"f", b"again", b"the same row");
    let many = rows_of((0..11_000).map(|index| (format!("n{index}"), "f", "")));
    let writes = [(Arc::new(odd), 7), (many, 8), (bulk(1, 1000), 9), (bulk(2, 1000), 1_800_000_000_000)];

    let client = client(way);
    for _replay in 0..2 {
        join_all(writes.iter().map(|(rows, timestamp)| store(&*client, &table, rows, *timestamp))).await;
    }
    assert!(sorted(cluster.scan(&table)) == versions(&writes));
    assert_eq!(client.put(&table, Arc::default(), 1).await, []);
}

async fn a_row_with_a_time_of_its_own_is_written_with_it(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("times", "f m"), client(way));
    let mut rows = rows_of([("a", "f", "later"), ("b", "f", "plain"), ("z", "f", "far"), ("a", "f", "earlier")]);
    [(0, 9), (2, 9), (3, 3)].into_iter().for_each(|(row, time)| Arc::make_mut(&mut rows).set_time(row, time));
    store(&*client, &table, &rows, 5).await;
    let stored = sorted(cluster.scan(&table));
    let stored: Vec<_> = stored.iter().map(|cell| (&cell.row[..], cell.timestamp, &cell.value[..])).collect();
    assert_eq!(stored, [("a", 3, "earlier"), ("a", 9, "later"), ("b", 5, "plain"), ("z", 9, "far")]);
}

async fn the_wal_is_written_unless_turned_off(cluster: &Cluster, way: &str) {
    let table = cluster.create("wal", "f");
    let marker = |write_to_wal| format!("{table}-{write_to_wal}");
    for write_to_wal in [false, true] {
        // Long enough to get past the buffers of a local file.
        let rows = rows_of([(marker(write_to_wal), "f", "x".repeat(200_000))]);
        store(&*client_with_wal(way, write_to_wal), &format!("default:{table}"), &rows, 1).await;
    }
    assert_eq!((is_in_the_wal(&marker(false)), is_in_the_wal(&marker(true))), (false, true));
    assert_eq!(cluster.count(&table), (2, 2));
}

async fn a_missing_table_is_told_apart(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("dropped", "f"), client(way));
    store(&*client, &table, &rows(&["a"]), 1).await;
    assert_eq!(settled(async || client.reach(&table).await).await, Ok(()));
    let neighbours = [format!("{table}x"), table[..table.len() - 1].into(), "A".into(), format!("nowhere:{table}")];
    let assert_missing = async |table: &str| {
        let expected = FailedRows { rows: vec![0, 1], error: Error::MissingTable };
        assert_eq!(put(&*client, table, &rows(&["a", "b"]), 1).await, [expected], "{table}");
        assert_eq!(settled(async || client.check(table, &[]).await).await, Err(Error::MissingTable));
    };
    for absent in neighbours {
        assert_missing(&absent).await;
    }
    cluster.tool(&format!("drop {table}"));
    assert_missing(&table).await;

    cluster.tool(&format!("create {table} f"));
    store(&*client, &table, &rows(&["b"]), 1).await;
    assert_eq!(cluster.count(&table), (1, 1));
}

async fn a_missing_family_fails_only_its_rows(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("families", "f m"), client(way));
    let odd = "f does not exist in region é";
    let mixed = rows_of([("a", "f", "1"), ("b", "new", "2"), ("n", odd, "3"), ("o", "f", "4"), ("p", "new", "5")]);
    let lacking = |rows: &[usize], family: &str| FailedRows {
        rows: rows.into(),
        error: Error::MissingFamilies(vec![family.into()]),
    };
    assert_eq!(put(&*client, &table, &mixed, 1).await, [lacking(&[1, 4], "new"), lacking(&[2], odd)]);
    assert_eq!(cluster.scan(&table), versions(&[(Arc::new(mixed.select([0, 3])), 1)]));

    let families = ["f", "new"].map(String::from);
    assert_eq!(settled(async || client.check(&table, &families).await).await, Err(lacking(&[], "new").error));
    cluster.tool(&format!("add-family {table} new"));
    assert_eq!(settled(async || client.check(&table, &families).await).await, Ok(()));
    assert_eq!(put(&*client, &table, &mixed, 1).await, [lacking(&[2], odd)]);

    let flood =
        rows_of((0..1000).map(|n| (format!("r{n}"), if n % 2 == 0 { "f".into() } else { format!("x{n}") }, "")));
    let expected: Vec<_> = (1..1000).step_by(2).map(|n| lacking(&[n], &format!("x{n}"))).collect();
    assert!(put(&*client, &table, &flood, 1).await == expected);
    assert_eq!(cluster.count(&table), (504, 504));
}

async fn an_oversize_cell_is_rejected_without_being_quoted_since_2_2(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("oversize", "f"), client(way));
    let of_size = |bytes: usize| rows_of([("secret", "f", "x".repeat(bytes - "secretfq".len() - 24))]);
    // The gateway lets the first pass, and the region server refuses it.
    for bytes in [(10 << 20) + 1, 11 << 20] {
        let failures = put(&*client, &table, &of_size(bytes), 1).await;
        let [FailedRows { error: Error::Rejected(message), .. }] = &failures[..] else { panic!("{failures:?}") };
        assert!(message.contains("maxCellBytes") && !message.contains("secret"), "{message}");
    }
    store(&*client, &table, &of_size(10 << 20), 1).await;
    assert_eq!(cluster.count(&table), (1, 1));
}

async fn rows_that_hbase_multiplies_by_their_keys_are_stored(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("long_keys", "f"), client(way));
    let mut mixed = Rows::default();
    let mut add = |key: &[u8], cells: u16| {
        mixed.start_row(key);
        (0..cells).for_each(|qualifier| mixed.push_cell(b"f", &qualifier.to_be_bytes(), &key[..1]));
        mixed.set_time(mixed.len() - 1, cells.into());
    };
    [(&b"a"[..], 2), (&[b'b'; 1000], 50), (b"c", 3)].into_iter().for_each(|(key, cells)| add(key, cells));
    let writes = [(Arc::new(mixed), 1)];
    store(&*client, &table, &writes[0].0, 1).await;
    assert!(sorted(cluster.scan(&table)) == versions(&writes));

    // With a key in every cell, these are more than a region server takes in one request.
    let mut wide = Rows::default();
    for letter in b'd'..=b'm' {
        wide.start_row(&[letter; 30_000]);
        (0..990u16).for_each(|qualifier| wide.push_cell(b"f", &qualifier.to_be_bytes(), b"v"));
    }
    store(&*client, &table, &Arc::new(wide), 1).await;
    assert_eq!(cluster.count(&table), (13, 55 + 9900));
}

async fn counters_add_up(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("counters", "f"), client(way));
    store(&*client, &table, &rows(&["text"]), 1).await;
    let add = async |table: &str, row: &str, family: &str, amount| add(&*client, table, row, family, amount).await;
    assert_eq!((add(&table, "n", "f", 70).await, add(&table, "n", "f", -5).await), (Ok(()), Ok(())));
    assert_eq!(cluster.scan(&table)[0].value, r"\x00\x00\x00\x00\x00\x00\x00A");
    assert!(matches!(add(&table, "text", "f", 1).await, Err(Error::Rejected(_))));
    assert_eq!(add(&table, "n", "absent", 1).await, Err(Error::MissingFamilies(vec!["absent".into()])));
    assert_eq!(add("absent", "n", "f", 1).await, Err(Error::MissingTable));
}

async fn a_disabled_table_is_named_and_then_written_again(cluster: &Cluster, way: &str) {
    // Waiting for the gateway's own verdict would give a transient error, minutes later.
    let (table, client) = (cluster.create("disabled", "f m"), client(&format!("{way}, timeout: 10m")));
    let writes = [(rows(&["a", "z"]), 1), (rows(&["b", "y"]), 2)];
    store(&*client, &table, &writes[0].0, 1).await;
    cluster.tool(&format!("disable {table}"));
    let disabled = Error::TableRefused("the table is disabled; enable it");
    for _ in 0..2 {
        assert_eq!(
            client.put(&table, writes[1].0.clone(), 2).await,
            [FailedRows { rows: vec![0, 1], error: disabled.clone() }]
        );
    }
    assert_eq!(client.reach(&table).await, Err(disabled.clone()));
    assert_eq!(client.check(&table, &[]).await, Err(disabled));

    cluster.tool(&format!("enable {table}"));
    store(&*client, &table, &writes[1].0, 2).await;
    assert_eq!(cluster.scan(&table), versions(&writes));
}

async fn what_a_regions_name_holds_is_not_taken_for_a_fault(cluster: &Cluster, way: &str) {
    let key = "org.shop.ConstraintException";
    let (table, client) = (cluster.create("quoted", &format!("f {key}")), client(way));
    store(&*client, &table, &rows(&[key]), 1).await;
    cluster.tool(&format!("disable {table}"));
    let failures = put(&*client, &table, &rows(&[key]), 2).await;
    assert_eq!(failures[0].error, Error::TableRefused("the table is disabled; enable it"));
    cluster.tool(&format!("enable {table}"));
    let failures = put(&*client, &table, &rows_of([(key, "absent", "")]), 2).await;
    assert_eq!(failures[0].error, Error::MissingFamilies(vec!["absent".into()]));
}

async fn a_read_only_table_is_named(cluster: &Cluster, way: &str) {
    let table = cluster.create("read_only", "f");
    cluster.tool(&format!("set {table} READONLY true"));
    assert_says(&advice(way, &table).await, "READONLY");
}

async fn a_scan_pages_through_every_region(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("scanned", "f,f1 c ca d x"), client(way));
    let odd = rows_of([("c", "f1", "second"), ("c", "f", "first"), ("é\0", "f", "")]);
    let writes = [(bulk(0, 2600), 5), (odd, 6)];
    store(&*client, &table, &rows_of([("c", "f", "older")]), 1).await;
    for (rows, timestamp) in &writes {
        store(&*client, &table, rows, *timestamp).await;
    }
    let scan = async |start: &str, stop: &str, max_rows| {
        let (mut cells, mut next) = (Vec::new(), Some(start.as_bytes().to_vec()));
        while let Some(start) = next.filter(|start| stop.is_empty() || &start[..] < stop.as_bytes()) {
            let page = client.scan(&table, &start, stop.as_bytes(), max_rows).await.unwrap();
            cells.extend(page.cells);
            next = page.next;
        }
        cells
    };
    let cells = scan("", "", 5000).await;
    assert!(cells.is_sorted_by_key(|cell| (&cell.row, &cell.family)));
    let read = cells.iter().map(|cell| {
        let [row, column, value] =
            [&cell.row[..], &[&cell.family[..], b":", &cell.qualifier].concat(), &cell.value].map(printable);
        Version { row, column, timestamp: cell.timestamp, value }
    });
    assert!(sorted(read.collect()) == versions(&writes));
    assert_eq!(scan("b-", "e", 7).await.len(), 302);
    assert_eq!(client.scan("absent", b"", b"", 1).await.err(), Some(Error::MissingTable));
}

async fn a_write_that_lands_late_neither_doubles_nor_wins(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("late", "f"), client(&format!("{way}, timeout: 3s")));
    let writes = [1, 2, 3].map(|timestamp| (rows_of([("a", "f", timestamp.to_string())]), timestamp));
    store(&*client, &table, &writes[0].0, 1).await;
    for hold in [Cluster::hold_writes, Cluster::hold_answers] {
        let stall = hold(cluster, &table, "");
        assert_eq!(transient_rows(client.put(&table, writes[1].0.clone(), 2).await), [0]);
        drop(stall);
        store(&*client, &table, &writes[2].0, 3).await;
    }
    store(&*client, &table, &writes[1].0, 2).await;
    assert_eq!(cluster.scan(&table).into_iter().rev().collect::<Vec<_>>(), versions(&writes));
}

async fn moves_and_splits_lose_and_double_nothing(cluster: &Cluster, way: &str) {
    let (table, client) = (cluster.create("moving", "f m"), client(way));
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let load = tokio::spawn({
        let table = table.clone();
        async move {
            let mut batches = 0;
            while stopped.is_empty() {
                batches += 1;
                store(&*client, &table, &bulk(batches, 26), batches as i64).await;
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
            batches
        }
    });
    for command in
        [format!("move {table}"), format!("split {table} f"), format!("split {table} t"), format!("move {table}")]
    {
        cluster.tool(&command);
    }
    stop.send(()).unwrap();
    let batches: usize = load.await.unwrap();
    assert_eq!(cluster.tool(&format!("regions {table}")).len(), 4);
    assert_eq!(cluster.count(&table), (batches * 26, batches * 26));
}
