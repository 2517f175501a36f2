use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{CONFIG, Server, eventually, get};
use crate::{EMBEDDED, away, config, events, values};

const KEYED: &str = "{hbase: {embedded: true}, table: events, serializer: {type: attr2hbase, writeBody: 'f:body'}}";

#[test]
fn an_outage_fails_no_probe_and_its_backlog_follows_a_corrected_sink() {
    let mut server = Server::start(&config("{}", &away(), ""));
    assert_eq!(server.post(events(["a", "b"])).status, 200);
    server.wait_for_log("HBase is not taking writes");
    eventually("the backlog's age", || (server.metric("sink_oldest_pending_seconds", &[]) > 0.0).then_some(()));
    assert_eq!(
        ["healthz", "readyz"].map(|probe| get(&format!("http://{}/{probe}", server.metrics)).status),
        [200, 200]
    );
    assert_eq!((server.metric("sink_pending_events", &[]), server.metric("dead_letters", &[])), (2.0, 0.0));
    server.kill();
    server.write(CONFIG, config("{}", EMBEDDED, ""));
    server.launch();
    assert_eq!(values(&server, "events"), ["a", "b"]);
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
    server.write(CONFIG, config("{}", EMBEDDED, "spool: {maxBytes: 64KiB, waitForRoom: 60s}"));
    server.launch();
    (taken..100).for_each(|number| assert_eq!(server.post(events([format!("{number:02000}")])).status, 200));
    assert_eq!(values(&server, "events"), (0..100).map(|number| format!("{number:02000}")).collect::<Vec<_>>());
}

#[test]
fn a_slow_sink_does_not_delay_another() {
    let server = Server::start(&config("{}", EMBEDDED, &format!("  slow: {}", away())));
    server.post(events(0..10));
    eventually("the quick sink", || (server.sink_events("written") == 10).then_some(()));
    assert_eq!(server.metric("sink_pending_events", &["slow"]), 10.0);
}

#[test]
fn under_ack_hbase_the_answer_waits_for_the_rows_and_lists_the_dead_letters() {
    let server = Server::start(&config("{ack: hbase}", KEYED, ""));
    let keyed = |key: &str| json!({"headers": {"2hb_": key}, "body": "b"});
    let answer = server
        .post(json!([keyed("first"), {"body": "no key"}, keyed(""), keyed(&"k".repeat(40_000)), keyed("last")]))
        .json();
    assert_eq!(server.scan("events").iter().map(|cell| &cell["row"]).collect::<Vec<_>>(), ["first", "last"]);
    assert_eq!(
        answer["rejected"].as_array().unwrap().iter().map(|letter| &letter["index"]).collect::<Vec<_>>(),
        [1, 2, 3]
    );
    assert_eq!((&answer["accepted"], &answer["deadLettered"]), (&json!(2), &json!(3)));
}

#[test]
fn under_ack_hbase_nothing_is_taken_while_hbase_is_away() {
    let server = Server::start(&config("{ack: hbase}", &away(), ""));
    let answer = server.post(events(["a"]));
    assert!(answer.status == 503 && answer.text.contains("HBase is away for the sink events"), "{answer:?}");
    assert_eq!(server.sink_events("queued"), 0);
}

#[test]
fn the_later_write_wins_within_a_batch_and_across_batches() {
    let server = Server::start(&config("{}", &KEYED.replace("table:", "batchSize: 7, table:"), ""));
    let write =
        |number: u32| json!({"headers": {"2hb_": "row", format!("2hb_f:{}", number % 3): number}, "body": number});
    (0..20).for_each(|request| {
        _ = server.post((0..5).map(|event| write(request * 5 + event)).collect::<serde_json::Value>())
    });
    assert_eq!(values(&server, "events"), ["97", "98", "99", "99"]);
    assert_eq!(server.sink_events("written"), 100);
}

#[test]
fn requests_of_one_event_share_batches() {
    let server = Server::start(&config("{}", &EMBEDDED.replace("table:", "batchDelay: 500ms, table:"), ""));
    (0..60).for_each(|number| _ = server.post(events([number])));
    server.wait_until_delivered();
    assert!(server.metric("hbase_batch_rows_count", &[]) < 30.0);
}

#[test]
fn the_simple_serializer_counts_what_it_writes_and_skip_only_counts() {
    let skipping = format!("  keyed: {}", KEYED.replace("type:", "onUnmapped: skip, type:"));
    let server = Server::start(&config("{}", "{hbase: {embedded: true}, table: events, columnFamily: f}", &skipping));
    server.post(events(["a", "b", "c"]));
    assert_eq!(values(&server, "events"), ["\\x00".repeat(7) + "\\x03", "a".into(), "b".into(), "c".into()]);
    assert_eq!((server.sink_events("skipped"), server.metric("dead_letters", &[])), (3, 0.0));
}

#[test]
fn when_dead_letters_are_full_only_requests_with_bad_events_are_refused() {
    let mut server = Server::start(&config("{}", KEYED, "spool: {maxBytes: 256KiB, waitForRoom: 60s}"));
    let bad = events(vec!["no key ".repeat(100); 5]);
    let fill = |server: &Server| {
        (0..).map(|taken| (taken, server.post(&bad))).find(|(_, answer)| answer.status != 200).unwrap()
    };
    let (taken, refusal) = fill(&server);
    assert!(refusal.status == 503 && refusal.text.contains("dead letters are full"), "{refusal:?}");
    for key in 0..100 {
        assert_eq!(server.post(json!([{"headers": {"2hb_": key}, "body": "x".repeat(5000)}])).status, 200);
    }
    assert_eq!(values(&server, "events").len(), 100);
    server.kill();
    server.launch();
    assert_eq!(server.metric("dead_letters", &[]), f64::from(taken * 5));
}

#[test]
fn repeated_crashes_under_load_lose_and_repeat_nothing() {
    let mut server = Server::start(&config("{}", EMBEDDED, "spool: {maxBytes: 256KiB}"));
    let load = crate::support::load::Load::start(&server.url(), 3, |number| json!({"body": number}));
    for round in 1..=6 {
        load.wait_for(round * 300);
        server.kill();
        server.launch();
    }
    let acknowledged: BTreeSet<String> = load.finish().iter().map(u64::to_string).collect();
    assert_eq!(values(&server, "events"), Vec::from_iter(acknowledged));
}

#[test]
fn events_lost_to_a_damaged_disk_are_counted_and_the_rest_delivered() {
    let mut server = Server::start(&config("{}", &away(), ""));
    for request in [&["a"][..], &["damaged", "its neighbour"], &["z"]] {
        server.post(events(request));
    }
    server.kill();
    let segment = server.path("millrace-data/spool/000000000001.events");
    let mut bytes = std::fs::read(&segment).unwrap();
    let offset = bytes.windows(7).position(|window| window == b"damaged").unwrap();
    bytes[offset] ^= 1;
    std::fs::write(&segment, bytes).unwrap();
    server.write(CONFIG, config("{}", EMBEDDED, ""));
    server.launch();
    assert_eq!(values(&server, "events"), ["a", "z"]);
    assert_eq!((server.sink_events("lost"), server.metric("spool_damage_total", &[])), (2, 1.0));
}

#[test]
fn a_crash_while_the_embedded_store_is_being_made_does_no_harm() {
    for millis in 0..20 {
        let mut server = Server::start(&config("{}", EMBEDDED, ""));
        server.post(events(["first"]));
        std::thread::sleep(std::time::Duration::from_millis(millis));
        server.kill();
        server.launch();
        assert_eq!(values(&server, "events"), ["first"]);
    }
}
