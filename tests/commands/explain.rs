use serde_json::json;

use crate::rig::{LOGS, Ran, deliver, run};
use crate::support::Server;

fn explain(config: &str, request: impl AsRef<[u8]>, options: &str) -> Ran {
    let server = Server::prepare(config);
    server.write("request", request);
    let ran = run(&server, &format!("explain -c millrace.yaml request{options}"));
    assert!(!server.path("millrace-data").exists());
    ran
}

#[test]
fn each_event_has_a_line_whatever_becomes_of_it() {
    let lines = explain(LOGS, "al [2024] pin=12 é\\\nhealthz\nbo [x]\nnameless\n", " --json").gives(0, &[]).lines();
    let headers = json!({"user": "al", "timestamp": "1704067200000"});
    assert_eq!(lines[0]["event"], json!({"headers": headers, "body": "al [2024] pin=*! é\\"}));
    let value = r"al [2024] pin=*! \xC3\xA9\x5C";
    let cell = json!({"sink": "events", "table": "events", "row": "al", "column": "d:line", "value": value});
    assert_eq!(lines[0]["cells"], json!([cell]));
    assert_eq!(lines[0]["steps"][3]["set"], headers);
    let outline: Vec<_> = (lines.iter())
        .map(|line| (line["event"].is_null(), line["error"].as_str().map(|error| error.split(':').next().unwrap())))
        .collect();
    let (date, serializer) = (Some("sources.http.interceptors.date"), Some("sinks.events.serializer"));
    assert_eq!(outline, [(false, None), (true, None), (true, date), (false, serializer)]);
}

#[test]
fn the_cells_are_those_that_the_server_writes() {
    let request: String =
        (0..300).map(|number| format!("u{number:03} [{}] pin={number}\n", ["2024", "x"][number % 2])).collect();
    let server = Server::start(LOGS);
    deliver(&server, &request);
    let parts = |cell: &serde_json::Value| ["row", "column", "value"].map(|key| cell[key].clone());
    let lines = explain(LOGS, &request, " --json").lines();
    let explained: Vec<_> = lines.iter().flat_map(|line| line["cells"].as_array().unwrap()).map(parts).collect();
    assert_eq!(explained.len(), 150);
    assert_eq!(explained, server.scan("events").iter().map(parts).collect::<Vec<_>>());
}

#[test]
fn people_see_each_change_with_controls_escaped() {
    let ran = explain(LOGS, "al [2024] \x1B[2J\u{9B}\n", "");
    let ran = ran.gives(0, &["mask  no change", "+ user = al", r"\u{1b}[2J\u{9b}", "row al (sink events"]);
    assert!(!ran.out.contains(['\x1B', '\u{9B}']));
    assert!(!explain(LOGS, "al [2024] \u{9B}\n", " --json").out.contains('\u{9B}'));
}

const TWO_SOURCES: &str = "
sources: {a: {listen: 0}, b: {listen: 0, handler: blob}}
sinks: {events: {hbase: {embedded: true}, table: t, columnFamily: f}}";

#[test]
fn one_of_several_sources_is_chosen_by_name() {
    explain(TWO_SOURCES, "[]", "").gives(1, &["--source", "a, b"]);
    let line = &explain(TWO_SOURCES, b"\xFF", " --json --source b --query k=v").gives(0, &[]).lines()[0];
    assert_eq!(line["event"], json!({"headers": {"k": "v"}, "body_base64": "/w=="}));
    assert_eq!(
        line["counters"],
        json!([{"sink": "events", "table": "t", "row": "incRow", "column": "f:iCol", "by": 1}])
    );
}

#[test]
fn a_bad_request_or_configuration_exits_with_1_and_prints_no_event() {
    assert_eq!(explain(TWO_SOURCES, "[{},\n{", " --json --source a").gives(1, &["refused", "line 2"]).out, "");
    explain("sources: {}", "[]", "").gives(1, &["millrace.yaml:1: error"]);
}
