use std::io::Write;

use serde_json::json;

use crate::support::{Server, eventually, exchange, get};
use crate::{EMBEDDED, config, events, values};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn with_no_configuration_every_event_is_kept() {
    let mut server = Server::prepare("");
    server.arguments.clear();
    server.launch();
    server.wait_for_log("curl http://127.0.0.1:");
    assert_eq!(server.post(r#"[{"headers": {"app": "demo"}, "body": "hello"}]"#).status, 200);
    assert!(server.stop().success());
    assert_eq!(server.scan("events").iter().map(|cell| &cell["value"]).collect::<Vec<_>>(), ["hello", "demo"]);
}

#[test]
fn the_answer_and_the_metrics_account_for_every_event() {
    let source = r#"
    interceptors:
      - {type: regex_filter, name: probes, regex: healthz, excludeEvents: true}
      - {type: regex_extractor, regex: '^(\w+) (\S+)', serializers: [{name: kind}, {name: day, type: millis, pattern: yyyy-MM-dd}]}
    selector: {type: multiplexing, header: kind, mapping: {audit: [audit, events], plain: events}}"#;
    let audit = "  audit: {hbase: {embedded: true}, spec: 'attr2hbase(\"audit\", \"sys\")'}";
    let server = Server::start(&config(source, EMBEDDED, audit));
    let answer = server
        .post(events(["plain 2020-01-02", "GET healthz", "plain 2020-02-31", "other 2020-01-02", "audit 2020-01-03"]))
        .json();

    let counts = ["received", "accepted", "filtered", "deadLettered"].map(|key| answer[key].as_u64().unwrap());
    assert_eq!(counts, [5, 2, 1, 2]);
    let rejected: Vec<_> =
        answer["rejected"].as_array().unwrap().iter().map(|letter| json!([letter["index"], letter["stage"]])).collect();
    assert_eq!(
        rejected,
        [json!([2, "sources.http.interceptors.regex_extractor"]), json!([3, "sources.http.selector"])]
    );
    assert_eq!(values(&server, "events"), ["audit 2020-01-03", "plain 2020-01-02"]);
    // The third is the audit event, which has no row key.
    eventually("the dead letters", || (server.metric("dead_letters", &[]) == 3.0).then_some(()));
    assert_eq!(["queued", "written", "dead_lettered", "lost"].map(|outcome| server.sink_events(outcome)), [3, 2, 1, 0]);
    assert_eq!(server.metric("interceptor_events_total", &["\"probes\"", "dropped"]), 1.0);
    assert_eq!(server.metric("interceptor_events_total", &["regex_extractor", "failed"]), 1.0);
    assert_eq!(server.metric("received_events_total", &[]), 5.0);
    assert!(!(server.log() + &get(&format!("http://{}/metrics", server.metrics)).text).contains("2020-0"));
}

#[test]
fn a_bad_request_names_its_fault_and_stores_nothing() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let answer = server.post(format!("[{}\n{{\"body\": {{}}}}]", "{body: fine},".repeat(1000)));
    let position = json!({"line": 2, "column": 10, "offset": 13011});
    assert_eq!(
        (answer.status, answer.json()),
        (400, json!({"error": "`body` must be text, not an object", "position": position, "index": 1000}))
    );
    assert_eq!(server.post_with(&[("content-encoding", "br")], "[]").status, 415);
    assert_eq!(server.post_with(&[("content-encoding", "gzip")], "[{}]").status, 400);
    assert!(
        exchange(&server.ingest, "PUT / HTTP/1.1\r\nhost: x\r\nconnection: close\r\n\r\n").starts_with("HTTP/1.1 405")
    );
    assert_eq!((server.metric("received_events_total", &[]), server.sink_events("queued")), (0.0, 0));
}

#[test]
fn requests_may_be_compressed() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    assert_eq!(server.post_with(&[("content-encoding", "GZIP")], gzip(b"[{body: gzip}]")).status, 200);
    assert_eq!(
        server.post_with(&[("content-encoding", "zstd")], zstd::encode_all(&b"[{body: zstd}]"[..], 3).unwrap()).status,
        200
    );
    assert_eq!(values(&server, "events"), ["gzip", "zstd"]);
}

#[test]
fn each_source_has_its_own_port_handler_and_sinks() {
    let sources = "{handler: lines, selector: {sinks: events}}\n  blobs: {listen: 5150, handler: {type: blob}, selector: {sinks: [blobs]}}";
    let server = Server::start(&config(
        sources,
        EMBEDDED,
        &format!("  blobs: {}", EMBEDDED.replace("table: events", "table: blobs")),
    ));
    let blobs = format!("http://{}", server.log_lines("taking events")[1]["address"].as_str().unwrap());
    assert_eq!(server.post("one\r\ntwo\n").status, 200);
    assert_eq!(crate::support::try_post(&crate::support::agent(), &blobs, &[], b"one\n\xFF").unwrap().status, 200);
    assert_eq!(values(&server, "events"), ["one", "two"]);
    assert_eq!(values(&server, "blobs"), ["one\\x0A\\xFF"]);
}

#[test]
fn a_request_repeated_with_its_key_adds_nothing_even_after_a_crash() {
    let mut server = Server::start(&config("{}", EMBEDDED, ""));
    let send = |server: &Server, key, body| {
        server.post_with(&[("idempotency-key", key)], events([body]).to_string()).json()["repeated"] == true
    };
    assert!(!send(&server, "k1", "a") && send(&server, "k1", "a"));
    server.kill();
    server.launch();
    assert!(send(&server, "k1", "a"));
    assert!(!send(&server, "k2", "a") && !send(&server, "k1", "other events under a reused key"));
    assert_eq!(values(&server, "events"), ["a", "a", "other events under a reused key"]);
}

#[test]
fn a_load_balancer_needs_no_token_and_a_browser_needs_a_listed_origin() {
    let ask = |server: &Server, head: &str| {
        exchange(&server.ingest, format!("{head}\r\nhost: x\r\nconnection: close\r\n\r\n")).to_lowercase()
    };
    let mut server =
        Server::prepare(&config("{bearerTokenFile: tokens, cors: {origins: ['https://shop.example/']}}", EMBEDDED, ""));
    server.write("tokens", "secret");
    server.launch();
    assert!(
        ["GET", "HEAD"].iter().all(|method| ask(&server, &format!("{method} / HTTP/1.1")).starts_with("http/1.1 200"))
    );
    assert!(ask(&server, "GET /?event=1 HTTP/1.1").starts_with("http/1.1 401"));

    let preflight = |server: &Server, origin: &str| {
        let asks = "access-control-request-method: POST\r\naccess-control-request-headers: authorization";
        ask(server, &format!("OPTIONS / HTTP/1.1\r\norigin: {origin}\r\n{asks}"))
    };
    let allowed = preflight(&server, "https://shop.example");
    assert!(
        allowed.starts_with("http/1.1 204") && allowed.contains("allow-origin: https://shop.example\r\n"),
        "{allowed}"
    );
    assert!(allowed.contains("allow-headers: authorization"), "{allowed}");
    assert!(!preflight(&server, "https://shop.example.org").contains("access-control"));
    let refusal = ask(&server, "POST / HTTP/1.1\r\norigin: https://shop.example");
    assert!(refusal.starts_with("http/1.1 401") && refusal.contains("allow-origin"), "{refusal}");
    assert!(
        preflight(&Server::start(&config("{}", EMBEDDED, "")), "https://shop.example")
            .contains("set the source's `cors`")
    );
}
