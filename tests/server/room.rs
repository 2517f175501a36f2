//! `spool.maxBytes` is a limit, and no sink or sender takes the room of another.

use serde_json::json;

use crate::support::{CONFIG, Server, eventually, get, json_lines};
use crate::{EMBEDDED, KEYED, away, closed_gateway, config, events, reload, taking_over, values};

/// Of the segments and the letters.
fn bytes_on_disk(server: &Server) -> u64 {
    let files = std::fs::read_dir(server.path("millrace-data/spool")).unwrap().map(Result::unwrap);
    let counted =
        files.filter(|file| file.path().extension().is_some_and(|kind| kind == "events" || kind == "letters"));
    counted.filter_map(|file| file.metadata().ok()).map(|file| file.len()).sum()
}

/// Posts until the answer is not 200, and returns how many were.
fn fill(server: &Server, request: impl Fn(u64) -> serde_json::Value) -> u64 {
    (0..).find(|number| server.post(request(*number)).status != 200).unwrap()
}

#[test]
fn a_full_spool_pushes_back_and_drains_after_a_restart() {
    let small = "spool: {maxBytes: 64KiB, waitForRoom: 50ms}";
    let mut server = Server::start(&config("{}", &away(), small));
    let post = |number| server.post(events([format!("{number:02000}")]));
    let (taken, refusal) = (0..).map(|number| (number, post(number))).find(|(_, answer)| answer.status != 200).unwrap();
    assert_eq!((refusal.status, refusal.json()), (503, json!({"error": "the spool is full"})));
    assert!(refusal.headers.contains_key("retry-after") && taken > 25 && server.metric("spool_bytes", &[]) <= 65536.0);
    server.kill();
    server.write(CONFIG, config("{}", &taking_over(EMBEDDED, "events"), "spool: {maxBytes: 64KiB, waitForRoom: 60s}"));
    server.launch();
    (taken..100).for_each(|number| assert_eq!(server.post(events([format!("{number:02000}")])).status, 200));
    assert_eq!(values(&server, "events"), (0..100).map(|number| format!("{number:02000}")).collect::<Vec<_>>());
}

#[test]
fn when_dead_letters_are_full_only_requests_with_bad_events_are_refused() {
    let mut server = Server::start(&config("{}", KEYED, "spool: {maxBytes: 256KiB, waitForRoom: 60s}"));
    let bad = events(vec!["no key ".repeat(100); 5]);
    server.post(&bad);
    eventually("the first letters", || (server.metric("dead_letters", &[]) == 5.0).then_some(()));
    let is_full = || get(&format!("http://{}/api/status", server.admin)).json()["spool"]["deadLettersFull"] == true;
    assert!(!is_full());
    let (taken, refusal) = (1..).map(|taken| (taken, server.post(&bad))).find(|(_, it)| it.status != 200).unwrap();
    assert!(refusal.status == 503 && refusal.text.contains("dead letters are full"), "{refusal:?}");
    for key in 0..100 {
        assert_eq!(server.post(json!([{"headers": {"2hb_": key}, "body": "x".repeat(5000)}])).status, 200);
    }
    assert!(values(&server, "events").len() == 100 && is_full());
    server.kill();
    server.launch();
    assert_eq!(server.metric("dead_letters", &[]), f64::from(taken * 5));
}

#[test]
fn bad_events_that_wait_for_their_sink_count_as_the_letters_they_will_be() {
    let limit = "spool: {maxBytes: 256KiB, waitForRoom: 10ms}";
    let server = Server::start(&config("{}", KEYED, limit));
    let bad = || events(vec!["no key ".repeat(100); 5]);
    server.post(bad());
    eventually("the first letters", || (server.metric("dead_letters", &[]) == 5.0).then_some(()));
    let keyed_and_away = KEYED.replace("embedded: true", &closed_gateway());
    reload(&server, &config("{}", &keyed_and_away, limit));
    server.post(json!([{"headers": {"2hb_": "waits"}, "body": "x"}]));
    fill(&server, |_| bad());
    assert!(server.post(bad()).text.contains("dead letters are full"));
    assert_eq!(server.post(json!([{"headers": {"2hb_": "key"}, "body": "x".repeat(5000)}])).status, 200);
}

#[test]
fn a_healthy_optional_sink_gets_every_event_while_a_required_one_fills_the_spool() {
    let more = format!("  down: {}\nspool: {{maxBytes: 1MiB, waitForRoom: 10ms}}", away());
    let server = Server::start(&config("{selector: {sinks: [down], optional: [events]}}", EMBEDDED, &more));
    let taken = fill(&server, |number| events([format!("{number:01500}")]));
    eventually("the optional sink", || (server.metric("sink_pending_events", &["\"events\""]) == 0.0).then_some(()));
    assert!(taken >= 500, "{taken}");
    assert_eq!((server.sink_events("written"), server.sink_events("skipped")), (taken, 0));
}

#[test]
fn an_optional_sink_that_is_down_never_costs_a_required_one_a_request() {
    let more = format!("  down: {}\nspool: {{maxBytes: 256KiB, waitForRoom: 60s}}", away());
    let server = Server::start(&config("{selector: {sinks: [events], optional: [down]}}", EMBEDDED, &more));
    (0..200).for_each(|number| assert_eq!(server.post(events([format!("{number:04000}")])).status, 200));
    eventually("the required sink", || (server.sink_events("written") == 200).then_some(()));
    assert!(server.sink_events("skipped") > 0);
}

#[test]
fn a_few_events_for_a_sink_that_is_down_do_not_keep_the_room_of_the_others() {
    let source = "{selector: {type: multiplexing, header: to, mapping: {rare: [rare]}, default: [events]}}";
    let with_rare = |sink: &str| config(source, EMBEDDED, &format!("  rare: {sink}\nspool: {{maxBytes: 256KiB}}"));
    let mut server = Server::start(&with_rare(&away()));
    for number in 0..300 {
        let request = json!([{"body": "x".repeat(5000)}, {"headers": {"to": "rare"}, "body": format!("{number:03}")}]);
        assert_eq!(server.post(request).status, 200, "request {number}");
    }
    assert!(bytes_on_disk(&server) <= 256 << 10);
    server.kill();
    server.write(CONFIG, with_rare(&taking_over(&EMBEDDED.replace("table: events", "table: rare"), "rare")));
    server.launch();
    assert_eq!(values(&server, "rare"), (0..300).map(|number| format!("{number:03}")).collect::<Vec<_>>());
    assert_eq!(values(&server, "events").len(), 300);
}

#[test]
fn a_backlog_that_turns_into_letters_keeps_to_the_limit_and_none_is_lost() {
    let spool = "spool: {maxBytes: 256KiB, waitForRoom: 10ms}";
    let server = Server::start(&config("{}", &away(), spool));
    let total = 100 * fill(&server, |_| events(["x"; 100]));
    reload(&server, &config("{}", &taking_over(KEYED, "events"), spool));
    let status = || get(&format!("http://{}/api/status", server.admin)).text;
    eventually("the letters to take all room", || status().contains("no room for a dead letter").then_some(()));
    let (letters, pending) = (server.metric("dead_letters", &[]), server.metric("sink_pending_events", &[]));
    assert!(bytes_on_disk(&server) <= 256 << 10 && letters > 0.0 && pending > 0.0, "{letters} and {pending}");

    let mut purged = 0;
    eventually("every event to have been a letter", || {
        let answer = server.command(&["dead-letters", "purge", "--all", "--json"]).stdout;
        purged += json_lines(&answer)[0]["purged"].as_u64().unwrap();
        assert!(bytes_on_disk(&server) <= 256 << 10);
        (purged == total).then_some(())
    });
    assert_eq!(server.metric("sink_pending_events", &[]), 0.0);
}

#[test]
fn a_stalled_sink_does_not_make_the_letters_seem_full() {
    let stalled = away().replace("type: template", "type: template, rowKey: '%{key}'");
    let server = Server::start(&config("{}", &stalled, "spool: {maxBytes: 1MiB}"));
    let good = json!({"headers": {"key": "k"}, "body": "good"});
    assert_eq!(server.post(json!([good])).status, 200);
    // As letters, these would take more than their half.
    (0..100).for_each(|number| assert_eq!(server.post(events(["no key"; 100])).status, 200, "request {number}"));
}
