//! What is particular to the Thrift gateway.

use std::net::TcpListener;

use millrace::sinks::hbase::{Error, FailedRows};

use crate::cluster::{Cluster, free_port, variable, version};
use crate::proxy::{Proxy, Replies};
use crate::writing::*;

#[tokio::test]
async fn every_dialect_works_and_every_mismatch_says_what_to_set() {
    let cluster = Cluster::shared();
    let table = cluster.create("dialects", "f");
    let dialects =
        [("", false, "binary"), ("-f", true, "binary"), ("-c", false, "compact"), ("-f -c", true, "compact")];
    let mut writes = Vec::new();
    for (flags, framed, protocol) in dialects {
        let gateway = (!flags.is_empty()).then(|| cluster.start_gateway(flags));
        let address = gateway.as_ref().map_or_else(|| variable("HBASE_THRIFT"), |gateway| gateway.address());
        let way = |framed, protocol| format!("thrift: '{address}', framed: {framed}, protocol: {protocol}");

        // More than two frames.
        let (client, batch) = (client(&way(framed, protocol)), bulk(flags, 4500));
        store(&*client, &table, &batch, 1).await;
        writes.push((batch, 1));
        let families = ["absent".to_owned()];
        let lacking = Err(Error::MissingFamilies(families.to_vec()));
        assert_eq!(settled(async || client.check(&table, &families).await).await, lacking);

        let wrong =
            dialects.iter().filter(|other| other.0 != flags).map(|other| way(other.1, other.2) + ", timeout: 4s");
        for message in futures_util::future::join_all(wrong.map(async |way| advice(&way, &table).await)).await {
            assert_says(&message, &format!("set `framed: {framed}` and `protocol: {protocol}`"));
        }
    }
    assert!(sorted(cluster.scan(&table)) == versions(&writes));
}

#[tokio::test]
async fn only_a_row_that_fits_no_frame_is_rejected() {
    let cluster = Cluster::shared();
    let (table, gateway) = (cluster.create("frames", "f"), cluster.start_gateway("-f"));
    let way = format!("thrift: '{}', framed: true", gateway.address());
    // What the call, the row and the cell take besides the table's name and the value.
    let largest = (2 << 20) - table.len() - 99;
    let batch =
        rows_of([("a", 1), ("b", largest + 1), ("c", largest), ("d", 1)].map(|(key, n)| (key, "f", "x".repeat(n))));
    let failures = put(&*client(&way), &table, &batch, 1).await;
    let [FailedRows { rows, error: Error::Rejected(message) }] = &failures[..] else { panic!("{failures:?}") };
    assert_eq!(rows, &[1]);
    assert_says(message, "maxFrameBytes");
    assert_eq!(cluster.count(&table), (3, 3));

    let failures = client(&format!("{way}, maxFrameBytes: 4MiB")).put(&table, batch.select([1]).into(), 1).await;
    assert_says(&failures[0].error.to_string(), "set maxFrameBytes");
    assert_eq!(transient_rows(failures), [0]);
}

#[tokio::test]
async fn a_gateway_of_another_kind_is_named() {
    let cluster = Cluster::shared();
    let thrift2 = cluster.start_thrift2_gateway();
    assert_says(&advice(&format!("thrift: '{}'", thrift2.address()), "any").await, "Thrift2");
    let http = cluster.start_gateway("hbase.regionserver.thrift.http=true");
    assert_says(&advice(&format!("thrift: '{}'", http.address()), "any").await, "HTTP mode");
}

#[tokio::test]
async fn more_clients_than_the_gateway_has_threads_all_get_their_turn() {
    let cluster = Cluster::shared();
    let (table, gateway) = (cluster.create("threads", "f"), cluster.start_gateway(""));
    let clients: Vec<_> = (0..40).map(|_| client(&format!("thrift: '{}'", gateway.address()))).collect();
    store(&*clients[0], &table, &rows(&["0"]), 1).await;
    for (number, client) in clients.iter().enumerate() {
        assert_eq!(client.put(&table, rows(&[&number.to_string()]), 1).await, []);
    }
    assert_eq!(cluster.count(&table), (40, 40));
}

#[tokio::test]
async fn calls_go_on_while_any_gateway_works() {
    let cluster = Cluster::shared();
    let table = cluster.create("failover", "f");
    let (first, second) = (cluster.start_gateway(""), cluster.start_gateway(""));
    let (port, silent) = (first.port, TcpListener::bind("127.0.0.1:0").unwrap());
    let dead = format!("127.0.0.1:{},{}", free_port(), silent.local_addr().unwrap());
    let client = client(&format!("thrift: '{dead},{},{}', timeout: 1m", first.address(), second.address()));
    let writes: Vec<_> = (0..13).map(|timestamp| (bulk(timestamp, 10), timestamp)).collect();
    let write_at_once = async |writes: &[(std::sync::Arc<_>, i64)]| {
        let calls = writes.iter().map(|(rows, timestamp)| client.put(&table, Clone::clone(rows), *timestamp));
        assert_eq!(futures_util::future::join_all(calls).await.concat(), []);
    };
    write_at_once(&writes[..4]).await;
    second.freeze();
    write_at_once(&writes[4..8]).await;

    drop((first, second, silent));
    assert_eq!(transient_rows(client.put(&table, rows(&["a"]), 1).await), [0]);
    assert!(matches!(client.reach(&table).await, Err(Error::Transient(_))));
    let _first = cluster.start_gateway_on(port, "");
    write_at_once(&writes[8..]).await;
    assert_eq!(cluster.scan(&table), versions(&writes));
}

#[tokio::test]
async fn closed_connections_and_slow_or_lost_replies_do_no_harm() {
    let cluster = Cluster::shared();
    let (table, proxy) = (cluster.create("network", "f"), Proxy::to(variable("HBASE_THRIFT")));
    let way = format!("thrift: '{}'", proxy.address);
    let (patient, hasty) = (client(&way), client(&format!("{way}, timeout: 2s")));
    let writes = [1, 2, 3, 4].map(|timestamp| (bulk(timestamp, 3), timestamp));
    store(&*patient, &table, &writes[0].0, 1).await;

    let sent = proxy.bytes_sent();
    assert_eq!(patient.reach(&table).await, Ok(()));
    assert_eq!(proxy.bytes_sent(), sent);
    proxy.close_connections();
    assert_eq!(patient.put(&table, writes[1].0.clone(), 2).await, []);
    proxy.set_replies(Replies::Trickle);
    assert_eq!(patient.put(&table, writes[2].0.clone(), 3).await, []);

    settled(async || hasty.reach(&table).await).await.unwrap();
    proxy.set_replies(Replies::Vanish);
    assert_eq!(transient_rows(hasty.put(&table, writes[3].0.clone(), 4).await), [0, 1, 2]);
    proxy.set_replies(Replies::Pass);
    store(&*hasty, &table, &writes[3].0, 4).await;
    assert_eq!(cluster.scan(&table), versions(&writes));
}

#[tokio::test]
async fn rows_beside_a_missing_family_are_sent_only_once() {
    let cluster = Cluster::shared();
    let (table, proxy) = (cluster.create("once", "f"), Proxy::to(variable("HBASE_THRIFT")));
    let batch = rows_of((0..100).map(|n| (n.to_string(), if n % 10 == 0 { "absent" } else { "f" }, "x".repeat(1000))));
    let failures = client(&format!("thrift: '{}'", proxy.address)).put(&table, batch, 1).await;
    assert_eq!(failures[0].rows, (0..100).step_by(10).collect::<Vec<_>>());
    // The gateway of HBase 3 does not say how many rows failed, so the others go again.
    assert!(proxy.bytes_sent() < if version() == "3.0" { 210_000 } else { 110_000 });
    assert_eq!(cluster.count(&table), (90, 90));
}

#[tokio::test]
async fn an_internal_error_blames_rows_only_while_other_rows_are_stored_since_2_2() {
    let cluster = Cluster::shared();
    let (table, client) = (cluster.create("internal", "f"), client(&cluster.thrift()));
    let is_rejected = async || {
        // The gateway names no cause for a negative timestamp.
        matches!(client.put(&table, rows(&["a"]), -1).await[0].error, Error::Rejected(_))
    };
    store(&*client, &table, &rows(&["b"]), 1).await;
    let mut verdicts = Vec::new();
    for _ in 0..20 {
        verdicts.push(is_rejected().await);
    }
    assert_eq!((verdicts[0], verdicts[19]), (true, false));
    store(&*client, &table, &rows(&["b"]), 1).await;
    assert!(is_rejected().await);
}
