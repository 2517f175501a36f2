//! `deadLetters.table` while its HBase is away. tests/hbase has the rest.

use serde_json::json;

use crate::support::{CONFIG, Server, exchange, get};
use crate::{EMBEDDED, away, config, events, reload, values};

/// Events go to the embedded store, and letters are meant for the cluster of a sink that gets none.
fn with_table(source: &str, dead_letters: &str) -> String {
    let stages = "interceptors: [{type: parse_json}], selector: {type: multiplexing, header: to, default: events}";
    config(&format!("{{{source}, {stages}}}"), EMBEDDED, &format!("  away: {}\ndeadLetters: {dead_letters}", away()))
}

#[test]
fn a_request_with_a_letter_gets_422_and_others_pass() {
    let server = Server::start(&with_table("ack: hbase", "{table: letters}"));
    let send = || server.post_with(&[("idempotency-key", "k")], events(["{}", "bad", "{ }", "worse"]).to_string());
    for answer in [send(), send()] {
        let body = answer.json();
        assert_eq!((answer.status, &body["written"], &body["notWritten"]), (422, &json!([0, 2]), &json!([1, 3])));
        assert!(body["error"].as_str().unwrap().contains("the table letters") && body["rejected"][1]["index"] == 3);
    }
    assert_eq!(server.post(events(["{  }"])).status, 200);
    assert_eq!(values(&server, "events"), ["{  }", "{ }", "{}"]);

    let spool = get(&format!("http://{}/api/status", server.admin)).json()["spool"].take();
    let table = &spool["deadLetterTable"];
    assert!(spool["pending"] == 2 && table["waiting"] == 2 && table["lastTrouble"]["isOngoing"] == true, "{spool}");
    assert_eq!(server.metric("dead_letters_waiting", &[]), 2.0);
    server.expect("dead-letters list", 1, &["--on-disk", "the table letters"]);
    server.expect("dead-letters list --on-disk", 0, &["bad", "worse"]);
    server.expect("dead-letters replay --on-disk", 1, &["may be in the table as well"]);
    server.expect("dead-letters purge --on-disk --contains worse", 0, &["purged 1"]);

    reload(&server, &with_table("ack: hbase", "{}"));
    assert_eq!(send().status, 200);
    server.expect("dead-letters list --groups", 0, &["1 dead letter in all"]);
}

#[test]
fn a_line_that_would_be_a_letter_gets_no_ok_until_letters_can_be_stored() {
    let server = Server::start(&with_table("type: netcat, port: 5140, ack: hbase", "{table: letters}"));
    server.wait_for_log("dead letters cannot reach their table");
    std::thread::scope(|scope| {
        let client = scope.spawn(|| exchange(&server.ingest, "bad\n"));
        server.wait_for_log("an event would become a dead letter");
        assert!(exchange(&server.ingest, "{}\n") == "OK\n" && !client.is_finished());
        reload(&server, &with_table("type: netcat, port: 5140, ack: hbase", "{}"));
        assert_eq!(client.join().unwrap(), "OK\n");
    });
    server.expect("dead-letters list --groups", 0, &["1 dead letter in all"]);
}

#[test]
fn a_temporary_disk_changes_only_defaults() {
    for (source, more, ack, table) in [
        ("handler: json", "{}", "hbase", "millrace_dead_letters"),
        ("ack: disk", "{table: own, sink: away}", "disk", "own"),
    ] {
        let mut server = Server::prepare(&with_table(source, more));
        server.variables.push(("MILLRACE_TEMPORARY_DISK".into(), "true".into()));
        server.launch();
        let status = get(&format!("http://{}/api/status", server.admin)).json();
        assert_eq!([&status["sources"][0]["ack"], &status["spool"]["deadLetterTable"]["name"]], [ack, table]);
    }
}

#[test]
fn a_table_needs_a_cluster_and_a_name_of_its_own() {
    let server = Server::prepare("");
    for (text, code, cause) in [
        (with_table("ack: disk", "{table: 'a b'}"), 1, "a table's name is"),
        (with_table("ack: disk", "{table: events}"), 1, "a sink writes to this table"),
        (with_table("ack: disk", "{table: t, sink: other}"), 1, "only events, away"),
        (with_table("ack: disk", "{table: t, sink: events}"), 1, "does not write to a real HBase"),
        (with_table("ack: disk", "{sink: away}"), 1, "without `table`"),
        (config("{}", "{type: logger}", "deadLetters: {table: t}"), 1, "needs a sink of the type hbase"),
        (config("{}", EMBEDDED, "deadLetters: {table: t}"), 0, "stay in the data directory"),
    ] {
        server.write(CONFIG, text);
        server.expect("validate -c millrace.yaml", code, &[cause]);
    }
}
