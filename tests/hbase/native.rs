//! What is particular to native RPC.

use std::io::Write;
use std::net::TcpListener;
use std::time::Duration;

use futures_util::FutureExt;
use millrace::sinks::hbase::{Client, Error};

use crate::cluster::{Cluster, free_port, is_in_the_wal, variable, wait_until};
use crate::writing::*;

#[tokio::test]
async fn meta_is_found_by_every_route_past_dead_addresses_since_2_6() {
    let cluster = Cluster::shared();
    let table = cluster.create("routes", "f");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let dead = format!("127.0.0.1:{},{}", free_port(), silent.local_addr().unwrap());
    let region = cluster.tool(&format!("regions {table}")).remove(0);
    let region_server = region.split("hostname=").nth(1).unwrap().split(',').take(2).collect::<Vec<_>>().join(":");
    let ways = [
        format!("zookeeper: '{dead},{}', znodeParent: /hbase/", variable("HBASE_ZOOKEEPER")),
        format!("bootstrap: '{dead},{}'", variable("HBASE_MASTER")),
        format!("bootstrap: '{region_server}'"),
        "site: conf/hbase-site.xml".into(),
    ];
    for way in &ways {
        store(&*client(way), &table, &rows(&[way]), 1).await;
    }
    assert_eq!(cluster.count(&table), (4, 4));
}

#[tokio::test]
async fn a_live_region_is_found_behind_the_parents_of_old_splits() {
    let cluster = Cluster::shared();
    let table = cluster.create("parents", "f");
    ["g", "m", "t"].iter().for_each(|key| _ = cluster.tool(&format!("split-parent {table} {key}")));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let quorum = format!("127.0.0.1:{},{},{}", free_port(), silent.local_addr().unwrap(), variable("HBASE_ZOOKEEPER"));
    for key in ["h", "z"] {
        assert_eq!(client(&format!("zookeeper: '{quorum}'")).put(&table, rows(&[key]), 1).await, []);
    }
    assert_eq!(client(&cluster.native()).scan(&table, b"h", b"", 9).await.unwrap().cells.len(), 2);
}

#[tokio::test]
async fn a_tables_own_durability_holds() {
    let cluster = Cluster::shared();
    let (client, [logged, unlogged]) =
        (client(&cluster.native()), ["fsync", "skip"].map(|name| cluster.create(name, "f")));
    // Only the weakest setting can be seen from outside, and a mutation's own would override any.
    cluster.tool(&format!("set {unlogged} DURABILITY SKIP_WAL"));
    cluster.tool(&format!("set {logged} DURABILITY FSYNC_WAL"));
    for table in [&unlogged, &logged] {
        store(&*client, table, &rows_of([(format!("{table}-row"), "f", "x".repeat(200_000))]), 1).await;
    }
    assert_eq!([unlogged, logged].map(|table| is_in_the_wal(&format!("{table}-row"))), [false, true]);
}

#[tokio::test]
async fn a_wrong_address_is_explained() {
    let cluster = Cluster::shared();
    assert_says(&advice(&format!("{}, znodeParent: /elsewhere", cluster.native()), "any").await, "set znodeParent");

    // It claims a reply of four gigabytes.
    let liar = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = liar.local_addr().unwrap();
    let server =
        std::thread::spawn(move || liar.accept().inspect(|(socket, _)| (&*socket).write_all(&[0xFF; 8]).unwrap()));
    for (way, cause) in [
        (format!("bootstrap: '{address}'"), "needs the RPC port of a master"),
        (format!("bootstrap: '127.0.0.1:{}'", free_port()), "cannot connect to 127.0.0.1"),
        (format!("zookeeper: '127.0.0.1:{}'", free_port()), "ZooKeeper at 127.0.0.1"),
    ] {
        let failures = client(&way).put("any", rows(&["a", "b"]), 1).await;
        assert_says(&failures[0].error.to_string(), cause);
        assert_eq!(transient_rows(failures), [0, 1]);
    }
    server.join().unwrap().unwrap();
}

#[tokio::test]
async fn a_moved_or_split_region_is_followed_within_the_call() {
    let cluster = Cluster::shared();
    let (table, client) = (cluster.create("followed", "f"), client(&cluster.native()));
    store(&*client, &table, &bulk(0, 26), 1).await;
    for (timestamp, command) in [(2, format!("move {table}")), (3, format!("split {table} m"))] {
        cluster.tool(&command);
        assert_eq!(client.put(&table, bulk(timestamp, 26), timestamp).await, []);
    }
    assert_eq!(client.reach(&table).now_or_never(), Some(Ok(())));
    assert_eq!(cluster.count(&table), (78, 78));
}

/// Writes until a call stores all but its first row, and fails that one for the time being.
async fn write_past_the_first_row(client: &dyn Client, table: &str, keys: &[&str]) {
    let attempt = async || match transient_rows(client.put(table, rows(keys), 1).await)[..] {
        [0] => Ok(()),
        ref failed => Err(Error::Transient(format!("rows {failed:?} failed"))),
    };
    tokio::time::timeout(Duration::from_secs(60), settled(attempt))
        .await
        .expect("the stuck row held up the call")
        .unwrap();
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_stuck_region_holds_up_no_other_even_on_its_own_server() {
    let cluster = Cluster::shared();
    let table = cluster.create("stuck", "f b c d e f");
    let client = client(&format!("{}, timeout: 10m", cluster.native()));
    let stall = cluster.hold_writes(&table, "");
    write_past_the_first_row(&*client, &table, &["a1", "b1", "c1", "d1", "e1", "f1"]).await;
    assert_eq!(cluster.count(&table), (5, 5));

    // More calls than the server has handlers.
    for _ in 0..100 {
        write_past_the_first_row(&*client, &table, &["a2", "b2", "c2", "d2", "e2", "f2"]).await;
    }
    let at_once = client.put(&table, rows(&["a2"]), 1).now_or_never();
    assert_eq!(transient_rows(at_once.expect("the call waited for the stuck region")), [0]);

    drop(stall);
    store(&*client, &table, &rows(&["a1", "a2"]), 1).await;
    assert_eq!(cluster.count(&table), (12, 12));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_server_that_freezes_and_dies_holds_up_no_other_and_loses_nothing() {
    let cluster = Cluster::exclusive();
    let table = cluster.create("dying", "f m");
    let server = cluster.start_region_server("");
    wait_until("the server has joined", || cluster.try_tool(&format!("place {table} a {}", server.port)).is_ok());
    let client = client(&format!("{}, timeout: 10m", cluster.native()));
    store(&*client, &table, &rows(&["a1", "z1"]), 1).await;
    cluster.tool(&format!("flush {table}"));

    server.freeze();
    write_past_the_first_row(&*client, &table, &["a2", "z2"]).await;
    // The frozen server keeps its connections open while its region goes to another.
    store(&*client, &table, &rows(&["a2"]), 1).await;
    drop(server);
    store(&*client, &table, &rows(&["a3", "z3"]), 1).await;
    assert_eq!(cluster.scan(&table), versions(&[(rows(&["a1", "a2", "a3", "z1", "z2", "z3"]), 1)]));
}

/// HBase 3.0.0-alpha-4 never sends its answer to a preamble.
#[tokio::test]
async fn falling_back_from_kerberos_to_a_plain_cluster_needs_consent_until_2_6() {
    let cluster = Cluster::shared();
    let table = cluster.create("fallback", "f");
    let kerberos = format!("keytab: '{}', serverPrincipal: hbase/localhost", variable("HBASE_KEYTAB"));
    let ways = [cluster.native(), cluster.thrift()];
    for way in &ways {
        let message = advice(&format!("{way}, timeout: 8s, kerberos: {{{kerberos}}}"), &table).await;
        assert_says(&message, "allowSimpleFallback");
    }
    assert_eq!(cluster.count(&table), (0, 0));
    for way in &ways {
        let client = client(&format!("{way}, timeout: 8s, kerberos: {{{kerberos}, allowSimpleFallback: true}}"));
        store(&*client, &table, &rows(&[way]), 1).await;
    }
    assert_eq!(cluster.count(&table), (2, 2));
}
