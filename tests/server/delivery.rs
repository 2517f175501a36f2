use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{CONFIG, Server, eventually, get};
use crate::{EMBEDDED, KEYED, away, config, events, reload, taking_over, values};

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
    server.write(CONFIG, config("{}", &taking_over(EMBEDDED, "events"), ""));
    server.launch();
    assert_eq!(values(&server, "events"), ["a", "b"]);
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
fn a_repeated_request_gets_its_first_answer_whatever_has_happened_since() {
    let source = "{ack: hbase, interceptors: [{type: regex_filter, regex: noise, excludeEvents: true}]}";
    let mut server = Server::start(&config(source, KEYED, ""));
    let request = json!([{"headers": {"2hb_": "row"}, "body": "b"}, {"body": "no key"}, {"body": "noise"}]).to_string();
    let send = |server: &Server| server.post_with(&[("idempotency-key", "k")], &request).json();
    let mut first = send(&server);
    assert_eq!(["accepted", "deadLettered", "filtered"].map(|count| first[count].as_u64()), [Some(1); 3]);
    first["repeated"] = true.into();
    assert_eq!(send(&server), first);

    assert!(server.command(&["dead-letters", "purge", "--all"]).status.success());
    assert_eq!(send(&server), first);
    reload(&server, &config("{ack: hbase}", EMBEDDED, ""));
    assert_eq!(send(&server), first);
    server.kill();
    server.launch();
    assert_eq!(send(&server), first);
    assert_eq!(values(&server, "events"), ["b"]);
}

#[test]
fn a_renamed_or_removed_stage_leaves_no_metrics_behind() {
    let server = Server::start(&config("{interceptors: [{type: timestamp, name: former}]}", EMBEDDED, ""));
    server.post(events(["a"]));
    let renamed = EMBEDDED.replace("table:", "renamedFrom: events, table:");
    reload(&server, &config("{}", &renamed, "").replace("  events:", "  visits:"));
    server.post(events(["b"]));
    assert_eq!(values(&server, "events"), ["a", "b"]);
    let metrics = get(&format!("http://{}/metrics", server.metrics)).text;
    assert!(
        metrics.contains(r#"sink="visits""#) && !metrics.contains(r#"sink="events""#) && !metrics.contains("former")
    );
    assert_eq!(get(&format!("http://{}/api/status", server.admin)).json()["ledger"]["unaccounted"], 0);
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
    server.write(CONFIG, config("{}", &taking_over(EMBEDDED, "events"), ""));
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
