//! Pausing a sink, and looking at its backlog.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Server, eventually, get, json_lines};
use crate::{EMBEDDED, config, events, reload, values};

fn with_two_sinks(source: &str) -> String {
    config(source, EMBEDDED, &format!("  copy: {}", EMBEDDED.replace("table: events", "table: copy")))
}

fn pending(server: &Server, sink: &str) -> f64 {
    server.metric("sink_pending_events", &[sink])
}

fn files(server: &Server) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = std::fs::read_dir(server.path("millrace-data/spool")).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
}

#[test]
fn a_pause_holds_one_sink_through_restarts_and_a_renaming() {
    let mut server = Server::start(&format!("{}shutdown: {{timeout: 1h}}", with_two_sinks("{}")));
    server.expect("sink pause event", 1, &["no sink \"event\", only events, copy"]);
    server.expect("sink pause events", 0, &["events is paused, with 0 pending events"]);
    assert_eq!(server.post(events(["a", "b"])).status, 200);
    eventually("the other sink", || (pending(&server, "copy") == 0.0).then_some(()));
    eventually("the backlog's age", || (server.metric("sink_oldest_pending_seconds", &["events"]) > 0.0).then_some(()));
    assert!(server.stop().success());

    server.launch();
    assert_eq!(server.post(events(["c"])).status, 200);
    reload(&server, &with_two_sinks("{}").replace("events: {", "renamed: {renamedFrom: events, "));
    server.kill();
    server.launch();
    eventually("the other sink", || (pending(&server, "copy") == 0.0).then_some(()));
    let sinks = get(&format!("http://{}/api/status", server.admin)).json()["sinks"].take();
    assert_eq!([&sinks[0]["paused"], &sinks[1]["paused"]], [true, false]);
    assert_eq!((pending(&server, "renamed"), server.metric("sink_paused", &["renamed"])), (3.0, 1.0));
    server.expect("scan events --data-dir millrace-data", 1, &["no table"]);

    server.expect("sink resume renamed", 0, &["renamed is not paused"]);
    assert_eq!(values(&server, "events"), ["a", "b", "c"]);
    server.kill();
    server.launch();
    assert_eq!(server.metric("sink_paused", &[]), 0.0);
}

#[test]
fn under_ack_hbase_a_paused_sink_has_its_requests_refused() {
    let mut server = Server::start(&with_two_sinks("{ack: hbase}"));
    server.expect("sink pause copy", 0, &[]);
    let refused = server.post(events(["a"]));
    assert_eq!((refused.status, refused.json()), (503, json!({"error": "the sink copy is paused"})));
    server.expect("sink resume copy --data-dir millrace-data", 1, &["another millrace process"]);
    server.kill();
    server.expect("sink resume other --data-dir millrace-data", 1, &["no sink \"other\", only copy, events"]);
    server.expect("sink resume copy --data-dir millrace-data", 0, &["copy is not paused"]);
    server.launch();
    assert_eq!(server.post(events(["b"])).status, 200);
    assert_eq!(values(&server, "copy"), ["b"]);
}

#[test]
fn a_backlog_reads_the_same_running_and_stopped_and_stays_untouched() {
    let mut server = Server::start(&with_two_sinks("{}"));
    server.post(events(["written"]));
    server.wait_until_delivered();
    server.expect("sink pause events", 0, &[]);
    // More than one step of an export.
    let bodies: Vec<_> = (0..3000).map(|number| format!("{number:0500}\u{1b}\u{202e}")).collect();
    bodies.chunks(700).for_each(|some| assert_eq!(server.post(events(some)).status, 200));
    eventually("the other sink", || (pending(&server, "copy") == 0.0).then_some(()));

    let exported = server.expect("spool export", 0, &[]);
    let lines = json_lines(exported.as_bytes());
    assert!(lines.iter().map(|line| line["event"]["body"].as_str().unwrap()).eq(&bodies));
    assert!(lines.iter().all(|line| line["sink"] == "events") && !exported.contains(['\u{1b}', '\u{202e}']));
    assert_eq!(server.expect("spool export --sink events --limit 2", 0, &[]).lines().count(), 2);
    assert_eq!(server.expect("spool export --sink copy", 0, &[]), "");
    server.expect("spool list", 0, &["events (paused)", "3000 pending events and 0 dead letters"]);
    assert_eq!(server.metric("spool_damage_total", &[]), 0.0);
    assert!(server.stop().success());

    let before = files(&server);
    server.expect("spool list", 1, &["give its --data-dir"]);
    server.expect("spool list --data-dir .", 1, &["not a data directory"]);
    server.expect("spool export --data-dir millrace-data --sink other", 1, &["no sink \"other\""]);
    assert!(server.expect("spool export --data-dir millrace-data", 0, &[]) == exported);
    let list: Value = server.expect("spool list --data-dir millrace-data --json", 0, &[]).parse().unwrap();
    let expected =
        json!({"name": "events", "pending": 3000, "waiting": 0, "oldestAt": lines[0]["acceptedAt"], "paused": true});
    assert_eq!((&list["sinks"][0]["pending"], &list["sinks"][1]), (&json!(0), &expected));
    assert!(files(&server) == before);

    server.launch();
    server.expect("sink resume events", 0, &[]);
    server.wait_until_delivered();
    assert!(server.scan("events").iter().any(|cell| cell["row"] == lines[0]["id"]));
}
