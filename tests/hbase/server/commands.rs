//! The commands and the admin API that ask HBase.

use serde_json::json;

use super::{KEYED_ROWS, Transport, config, keyed, sink};
use crate::cluster::{Cluster, version, wait_until};
use crate::support::{CONFIG, Server, get, json_lines};

#[test]
fn scan_and_the_console_read_what_was_written() {
    let cluster = Cluster::shared();
    for transport in Transport::BOTH {
        let table = cluster.create("read", "f b2");
        let server = Server::start(&config("{}", &[sink(&transport.direct(&cluster), &table, KEYED_ROWS)]));
        server.post(json!(["a", "b1", "b2", "b3", "c"].map(|key| keyed(key, "é"))));
        server.wait_until_delivered();
        let scan = |flags: &[&str]| {
            let output = server.command(&[&["scan", &table, "-c", CONFIG, "--json"], flags].concat());
            json_lines(&output.stdout).iter().map(|cell| cell["row"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
        };
        assert_eq!(scan(&[]), ["a", "b1", "b2", "b3", "c"]);
        assert_eq!(scan(&["--prefix", "b"]), ["b1", "b2", "b3"]);
        assert_eq!(scan(&["--from", "b2", "--limit", "2"]), ["b2", "b3"]);
        let absent = server.command(&["scan", "absent", "-c", CONFIG]);
        assert!(String::from_utf8_lossy(&absent.stderr).contains("does not exist"), "{absent:?}");

        let api = |path: &str| get(&format!("http://{}/api/tables{path}", server.admin));
        assert_eq!(api("").json()["sinks"], json!([{"sink": "sink0", "tables": [table]}]));
        let page = api(&format!("/{table}/rows?sink=sink0&prefix=b&limit=2")).json();
        assert_eq!((&page["rows"][1]["cells"][0]["value"], &page["next"]), (&json!(r"\xC3\xA9"), &json!("b3")));
        assert_eq!(api("/hbase:meta/rows?sink=sink0").status, 404);
    }
}

#[test]
fn validate_says_what_it_reached_and_writes_nothing() {
    let cluster = Cluster::shared();
    let [table, read_only] = ["checked", "read_only"].map(|name| cluster.create(name, "f"));
    cluster.tool(&format!("set {read_only} READONLY true"));
    let ways = [format!("{}, user: somebody", cluster.native()), cluster.thrift()];
    let sinks: Vec<_> =
        [&table, &read_only].iter().flat_map(|table| ways.each_ref().map(|way| sink(way, table, KEYED_ROWS))).collect();
    let output = Server::prepare(&config("{}", &sinks)).command(&["validate", "-c", CONFIG, "--connect", "--json"]);
    let found = json_lines(&output.stdout).remove(0)["sinks"].take();
    let text = |sink: usize, key: &str| found[sink][key].as_str().unwrap_or_default().to_owned();
    assert!(text(0, "version").starts_with(&version()) && text(0, "user") == "somebody", "{found}");
    assert!(text(0, "reached").contains("master localhost:") && text(1, "reached").contains("gateway"), "{found}");
    assert!((0..2).all(|sink| text(sink, "writable") == format!("{table} (f)")), "{found}");
    assert!((2..4).all(|sink| text(sink, "error").contains("read-only")), "{found}");
    assert_eq!(cluster.count(&table), (0, 0));
}

#[test]
fn a_pause_waits_for_the_write_under_way_and_repeats_none() {
    let cluster = Cluster::shared();
    let table = cluster.create("paused", "f");
    let counting = "{type: template, columns: {'f:b': '%{body}'}, counters: [{row: total, column: 'f:count'}]}";
    // Through the gateway, a repeat would count twice.
    let (proxy, _) = Transport::Thrift.proxied();
    let server = Server::start(&config("{}", &[sink(&format!("thrift: '{}'", proxy.address), &table, counting)]));
    let (stall, padding) = (cluster.hold_answers(&table, ""), "x".repeat(100_000));
    server.post(json!([{"body": padding}]));
    wait_until("the write is under way", || proxy.bytes_sent() > padding.len());
    std::thread::scope(|scope| {
        let pause = scope.spawn(|| server.expect("sink pause sink0", 0, &[]));
        server.wait_for_log("paused the sink");
        server.post(json!([{"body": "later"}]));
        assert!(!pause.is_finished());
        drop(stall);
    });
    assert_eq!(cluster.counter(&table, "total f count"), 1);
    server.expect("sink resume sink0", 0, &[]);
    server.wait_until_delivered();
    assert_eq!(cluster.counter(&table, "total f count"), 2);
}
