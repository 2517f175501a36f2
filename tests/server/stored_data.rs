//! Data that a released version wrote must open whole in every later one. Never regenerate a fixture: add another.
//! tests/fixtures/README.md says what each holds.

use std::process::Command;

use serde_json::Value;

use crate::support::{Server, json_lines};

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!("{FIXTURE}/{name}")).unwrap()
}

#[test]
fn a_data_directory_in_format_1_opens_whole() {
    let mut server = Server::prepare(str::from_utf8(&fixture("millrace.yaml")).unwrap());
    let unpacked = Command::new("tar")
        .arg("-xzf")
        .arg(format!("{FIXTURE}/data.tar.gz"))
        .current_dir(server.directory.path())
        .status();
    assert!(unpacked.unwrap().success());
    assert_eq!(server.scan("stored"), json_lines(&fixture("stored.jsonl")));

    server.launch();
    server.wait_until_delivered();
    let rows: Vec<_> = server.scan("pending").into_iter().filter(|cell| cell["row"] != "incRow").collect();
    assert_eq!(rows, json_lines(&fixture("pending.jsonl")));
    let letters = json_lines(&server.command(&["dead-letters", "list", "--json"]).stdout);
    let essentials = |letters: &[Value]| {
        letters
            .iter()
            .map(|letter| ["id", "stage", "reason", "event"].map(|key| letter[key].clone()))
            .collect::<Vec<_>>()
    };
    assert_eq!(essentials(&letters), essentials(&json_lines(&fixture("letters.jsonl"))));
    assert_eq!((letters.len(), server.metric("spool_damage_total", &[])), (2, 0.0));
}
