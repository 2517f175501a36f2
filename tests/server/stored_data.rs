//! Data that a released version wrote must open whole in every later one. Never regenerate a fixture: add another.
//! tests/fixtures/README.md says what each holds.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Server, json_lines};

fn path(fixture: &str, name: &str) -> String {
    format!("{}/tests/fixtures/{fixture}/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn expected(fixture: &str, name: &str) -> Vec<Value> {
    json_lines(&std::fs::read(path(fixture, name)).unwrap())
}

/// Checks the rows, and returns a server that is not yet launched.
fn unpack(fixture: &str) -> Server {
    let server = Server::prepare(&std::fs::read_to_string(path(fixture, "millrace.yaml")).unwrap());
    let archive = path(fixture, "data.tar.gz");
    let unpacked = Command::new("tar").args(["-xzf", &archive]).current_dir(server.directory.path()).status();
    assert!(unpacked.unwrap().success());
    assert_eq!(server.scan("stored"), expected(fixture, "stored.jsonl"));
    server
}

/// Checks the rows, the backlog and the letters, and returns the server that runs on them.
fn open_whole(fixture: &str) -> Server {
    let (mut server, expected) = (unpack(fixture), |name| expected(fixture, name));
    server.launch();
    server.wait_until_delivered();
    let rows: Vec<_> = server.scan("pending").into_iter().filter(|cell| cell["row"] != "incRow").collect();
    assert_eq!(rows, expected("pending.jsonl"));
    assert_eq!(server.scan("stored"), expected("stored.jsonl"));
    let letters = json_lines(&server.command(&["dead-letters", "list", "--json"]).stdout);
    let essentials = |letters: &[Value]| -> Vec<_> {
        letters.iter().map(|letter| ["id", "stage", "reason", "event"].map(|key| letter[key].clone())).collect()
    };
    assert_eq!(essentials(&letters), essentials(&expected("letters.jsonl")));
    assert_eq!((letters.len(), server.metric("spool_damage_total", &[])), (2, 0.0));
    server
}

fn replay_both_letters(server: &Server) {
    let letters = json_lines(&server.command(&["dead-letters", "list", "--json"]).stdout);
    let time = letters[0]["acceptedAt"].as_i64().unwrap() - 1;
    assert!(server.command(&["dead-letters", "replay"]).status.success());
    server.wait_until_delivered();
    let cells = server.scan("replayed").into_iter().filter(|cell| cell["row"] != "bulk");
    let cells: Vec<_> = cells.map(|cell| json!([cell["row"], cell["value"], cell["timestamp"]])).collect();
    assert_eq!(cells, [json!(["late", "year 2024-05", time]), json!(["none", "no key", time])]);
}

#[test]
fn a_data_directory_in_format_1_opens_whole() {
    open_whole("format-1");
}

#[test]
fn letters_in_format_1_are_replayed_at_their_time() {
    replay_both_letters(&open_whole("format-1-replay"));
}

#[test]
fn a_data_directory_in_format_2_opens_whole_and_keeps_the_name_of_the_machine_that_wrote_it() {
    let server = open_whole("format-2");
    assert!(server.scan("pending").iter().any(|cell| cell["value"] == "first-pod"));
    replay_both_letters(&server);
}

#[test]
fn an_embedded_store_in_format_2_opens_whole() {
    assert_eq!(unpack("embedded-2").scan("stored").len(), 8);
}
