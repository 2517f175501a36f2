//! The `seq` source and the `logger` and `null` sinks.

use crate::support::json_lines;
use crate::*;

fn wait_until_written(server: &Server, count: u64) {
    eventually("the events to be written", || (server.sink_events("written") >= count).then_some(()));
}

#[test]
fn seq_counts_from_zero_to_its_total() {
    let server = Server::start(&config("{type: seq, batchSize: 3, totalEvents: 8}", EMBEDDED, ""));
    wait_until_written(&server, 8);
    assert_eq!(values(&server, "events"), ["0", "1", "2", "3", "4", "5", "6", "7"]);
}

#[test]
fn an_endless_seq_starves_no_other_source_and_lets_the_server_stop() {
    let numbers = "  numbers: {type: seq, interceptors: [{type: regex_filter, regex: x}]}\nsinks:";
    let mut server = Server::start(&config("{}", EMBEDDED, "").replace("sinks:", numbers));
    assert_eq!(server.post(events(["a"])).status, 200);
    assert_eq!(values(&server, "events"), ["a"]);
    assert!(server.metric("source_events_total", &["numbers", "filtered"]) > 0.0);
    assert!(server.stop().success());
}

#[test]
fn null_discards_and_has_metrics_and_a_status_like_any_sink() {
    let server = Server::start(&config("{type: seq, batchSize: 100, totalEvents: 1000}", "{type: null}", ""));
    wait_until_written(&server, 1000);
    let status = &json_lines(&server.command(&["status", "--json"]).stdout)[0];
    assert_eq!([&status["sources"][0]["type"], &status["sinks"][0]["type"]], ["seq", "null"]);
    assert_eq!([&status["sinks"][0]["events"]["written"], &status["ledger"]["unaccounted"]], [1000, 0]);
}

#[test]
fn logger_shows_the_headers_and_the_start_of_the_body_as_text() {
    let server = Server::start(&config("{ack: hbase}", "{type: logger, maxBytesToLog: 6}", ""));
    assert_eq!(server.post(json!([{"headers": {"a": "1\n\u{9b}"}, "body": "x\n\u{1b}[2Jmore"}])).status, 200);
    let line = &server.log_lines("event")[0];
    assert_eq!([&line["sink"], &line["body"]], ["events", "x\\x0A\\x1B[2J"]);
    assert_eq!(line["headers"], "{\"a\":\"1\\n\u{FFFD}\"}");
}

#[test]
fn a_backlog_follows_its_sink_to_another_type() {
    let server = Server::start(&config("{}", &away(), ""));
    assert_eq!(server.post(events(["waiting"])).status, 200);
    reload(&server, &config("{}", "{type: logger, renamedFrom: events}", ""));
    wait_until_written(&server, 1);
    assert_eq!(server.log_lines("event")[0]["body"], "waiting");
}
