use crate::rig::{LOGS, deliver, run};
use crate::support::{Server, get};

#[test]
fn a_scan_goes_on_from_a_key_as_it_was_printed() {
    let server = Server::start(LOGS);
    deliver(&server, "zoe [2024]\nzoë [2024]\nzoλ [2024]\n");
    let page = run(&server, r"scan events --from zo\xC3\xAB --limit 1").gives(0, &[]).out;
    assert_eq!(page.lines().step_by(2).collect::<Vec<_>>(), [r"zo\xC3\xAB", "1 row"]);
    run(&server, "scan other").gives(1, &[r#"no table "other"; it has events"#]);
}

#[test]
fn a_row_of_any_size_is_printed_whole_and_a_page_of_the_console_stays_small() {
    let columns: String = (0..100).map(|column| format!("'d:{column}': '%{{body}}', ")).collect();
    let server = Server::start(&format!(
        "sources: {{http: {{}}}}\nsinks:\n  events: {{hbase: {{embedded: true}}, table: events, \
         serializer: {{type: template, rowKey: '%{{key}}', columns: {{{columns}}}}}}}"
    ));
    let large = "é".repeat(10_000);
    let event = |(key, body)| serde_json::json!({"headers": {"key": key}, "body": body});
    server.post(serde_json::Value::from_iter([("a", "small"), ("b", &large), ("c", "small")].map(event)));
    server.wait_until_delivered();
    let cells = server.scan("events");
    assert_eq!((cells.len(), cells[199]["value"].as_str()), (300, Some(&r"\xC3\xA9".repeat(10_000)[..])));

    let (mut pages, mut next) = (Vec::new(), Some(String::new()));
    while let Some(from) = next {
        let answer = get(&format!("http://{}/api/tables/events/rows?from={}", server.admin, from.replace('\\', "%5C")));
        assert!(answer.text.len() < 3 << 20, "{} bytes", answer.text.len());
        let page = answer.json();
        let rows = page["rows"].as_array().unwrap().iter();
        pages.push(rows.map(|row| format!("{} {}", row["row"], row["isCut"] == true)).collect::<String>());
        next = page["next"].as_str().map(Into::into);
    }
    assert_eq!(pages, [r#""a" false"#, r#""b" true"#, r#""c" false"#]);
}
