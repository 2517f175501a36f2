//! Requests to the JSON handler, sent to the real server and read back from its embedded store.

use base64::prelude::*;
use serde_json::{Map, Value, json};

use crate::cases;
use crate::support::Server;

/// Row keys sort in the order of acceptance, and every row has a cell.
const CONFIG: &str = r#"
sources: {http: {}}
sinks:
  events:
    hbase: {embedded: true}
    table: events
    batchDelay: 0ms
    serializer: {type: template, rowKey: "%{nanos}", columns: {"body:raw": "%{body}"}, headersFamily: header}
"#;

/// Undoes `\xNN`.
fn bytes(printed: &Value) -> Vec<u8> {
    let mut pieces = printed.as_str().unwrap().split("\\x");
    let first = pieces.next().unwrap().bytes();
    first
        .chain(
            pieces
                .flat_map(|piece| [u8::from_str_radix(&piece[..2], 16).unwrap()].into_iter().chain(piece[2..].bytes())),
        )
        .collect()
}

fn event(cells: &[Value]) -> Value {
    let mut headers = Map::new();
    for cell in &cells[1..] {
        let [column, value] = ["column", "value"].map(|key| String::from_utf8(bytes(&cell[key])).unwrap());
        headers.insert(column["header:".len()..].into(), value.into());
    }
    match String::from_utf8(bytes(&cells[0]["value"])) {
        Ok(body) => json!({"headers": headers, "body": body}),
        Err(error) => json!({"headers": headers, "body_base64": BASE64_STANDARD.encode(error.as_bytes())}),
    }
}

fn post(server: &Server, case: &Value) -> Value {
    let request = match case["request_base64"].as_str() {
        Some(encoded) => BASE64_STANDARD.decode(encoded).unwrap(),
        None => case["request"].as_str().unwrap().into(),
    };
    let content_type: Vec<_> = case["content_type"].as_str().map(|value| ("content-type", value)).into_iter().collect();
    let rows_before = server.sink_events("written") as usize;
    let answer = server.post_with(&content_type, request);
    server.wait_until_delivered();
    let cells = if server.sink_events("written") as usize > rows_before { server.scan("events") } else { Vec::new() };
    let events: Vec<_> = cells.chunk_by(|a, b| a["row"] == b["row"]).skip(rows_before).map(event).collect();

    let (mut result, answered) = (json!({"status": answer.status, "events": events}), answer.json());
    assert!(answer.status != 400 || answered["position"]["line"].is_u64(), "{answered}");
    if let Some(reason) = answered["rejected"][0]["reason"].as_str() {
        result["dead_letter"] = reason.into();
    }
    result
}

#[test]
fn every_request_gets_flumes_result_or_our_stated_one() {
    let taken = |headers: Value, body: &str| json!({"status": 200, "events": [{"headers": headers, "body": body}]});
    let taken_bytes = |headers: Value, body: &[u8]| json!({"status": 200, "events": [{"headers": headers, "body_base64": BASE64_STANDARD.encode(body)}]});
    let refused = |status: u16| json!({"status": status, "events": []});
    let in_utf8 = || taken(json!({"town": "Åre"}), "thé 🌾");
    let invalid = "the event has bytes that are not valid UTF-8; check the request's charset";
    let stated = [
        ("charset_no_content_type", in_utf8()),
        ("charset_plain_text_without_charset", in_utf8()),
        ("charset_form_without_charset", in_utf8()),
        ("charset_json_suffix_type", in_utf8()),
        ("utf8_invalid_bytes", json!({"status": 200, "events": [], "dead_letter": invalid})),
        ("utf8_lone_surrogate", taken(json!({}), "a\u{FFFD}b")),
        ("charset_utf16le_refused", taken_bytes(json!({"town": "Åre"}), b"t\0h\0\xE9\0 \0\x3C\xD8\x3E\xDF")),
        ("charset_latin1_refused", taken_bytes(json!({}), b"th\xE9")),
        ("charset_unknown_refused", refused(415)),
        ("empty_request", refused(400)),
        ("null_document", refused(400)),
        ("null_event", refused(400)),
        ("bad_unicode_escape", refused(400)),
        ("array_trailing_comma", taken(json!({}), "a")),
        ("null_header_value", taken(json!({}), "a")),
        ("unknown_keys_ignored", taken(json!({}), r#"{"Body":"a","host":"h","extra":{"deep":[1,2]}}"#)),
        ("unknown_key_charset_ignored", taken(json!({"charset": "UTF-16"}), "é")),
    ];
    let server = Server::start(CONFIG);
    cases::check(include_str!("cases/http.jsonl"), 63, &stated, |case| post(&server, case));
}
