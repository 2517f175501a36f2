//! JSON objects as log shippers send them.

use crate::support::Server;
use crate::{EMBEDDED, config, values};

#[test]
fn a_record_is_stored_as_the_body_where_a_mask_sees_it() {
    let source = r"{interceptors: [{type: search_replace, searchPattern: '\w+@[\w.]+', replaceString: '***'}]}";
    let server = Server::start(&config(source, &EMBEDDED.replace("columns:", "headersFamily: h, columns:"), ""));
    let answer =
        server.post(r#"[{"date":1767225600.5,"log":"login by sam@example.com"},{"to":"sam\u0040example.com"}]"#);
    assert_eq!(answer.json()["accepted"], 2);
    assert_eq!(values(&server, "events"), [r#"{"date":1767225600.5,"log":"login by ***"}"#, r#"{"to":"***"}"#]);
}

#[test]
fn records_outside_an_array_are_refused_with_advice() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    for request in [r#"{"log":"a"}"#, "{\"log\":\"a\"}\n{\"log\":\"b\"}\n"] {
        let answer = server.post(request);
        assert_eq!(answer.status, 400);
        assert!(answer.text.contains("`handler: records`"), "{}", answer.text);
    }
}

#[test]
fn json_logs_become_typed_rows_and_counters() {
    let source =
        "{handler: records, interceptors: [{type: parse_json}, {type: parse_time, header: at, format: seconds}]}";
    let serializer = "{type: template, rowKey: '%{user.id}', cellTime: '%{timestamp}', \
                      columns: {'d:ms': {value: '%{took}', type: short}}, \
                      counters: [{row: '%Y%m%d', column: 'c:ms', by: '%{took}'}, {row: '%{other}', column: 'd:ms'}]}";
    let server = Server::start(&config(
        source,
        &format!("{{hbase: {{embedded: true}}, table: t, serializer: {serializer}}}"),
        "",
    ));
    let log =
        |user: &str, at: u32, took: &str| format!(r#"{{"user": {{"id": "{user}"}}, "at": {at}.5, "took": {took}}}"#);
    // The newer time wins, though it comes first.
    let request = [log("a", 20, "65"), log("a", 10, "1"), log("b", 10, "70000")].join("\r\n");
    assert_eq!(server.post(format!("\u{FEFF}{request}")).json()["accepted"], 3);
    server.wait_until_delivered();
    let cells = server.scan("t");
    let cells: Vec<_> = cells
        .iter()
        .map(|cell| format!("{} {} {}", cell["row"], cell["column"], cell["value"]).replace(['"', '\\'], ""))
        .collect();
    assert_eq!(cells, ["19700101 c:ms x00x00x00x00x00x00x00B", "a d:ms x00A"]);
    assert_eq!((&server.scan("t")[1]["timestamp"], server.metric("dead_letters", &[])), (&20_500.into(), 1.0));

    server.post(r#"{"user": {"id": "c"}, "took": 1, "other": "a"}"#);
    server.wait_until_delivered();
    assert_eq!(server.metric("dead_letters", &[]), 2.0, "an event that counts in a cell which is no counter");
}
