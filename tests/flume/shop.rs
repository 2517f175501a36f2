//! The agent in `agent/`, requests for it, and a way to compare the cells that it writes.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use regex::Regex;
use serde_json::json;

pub const ZONE: &str = "-Duser.timezone=Asia/Kolkata";
pub const TABLES: [&str; 3] = ["orders", "raw", "audit"];
/// The rows of each table after all requests. `raw` has one for its counter.
pub const ROWS: [usize; 3] = [60, 61, 60];

/// A row's key, and its cells as `column=value`.
pub type Row = (String, Vec<String>);

pub fn copy_files(to: &Path) {
    let from = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/flume/agent");
    fs::create_dir_all(to.join("patterns/client")).unwrap();
    for file in ["flume.conf", "morphline.conf", "patterns/client/product", "patterns/client/release"] {
        fs::copy(from.join(file), to.join(file)).unwrap();
    }
}

pub fn requests() -> impl Iterator<Item = String> {
    let events = |number: usize| {
        let client = format!("Firefox/{number}.0");
        let headers = json!({"timestamp": 1_700_000_000_000 + number, "client": client, "site": "own", "token": "t"});
        [
            format!("order o-{number} at 2026-03-{:02} 09:30 rye ×{number}\ncard=4111111111111234", 1 + number % 28),
            format!("visit {number}: \"smørbrød\" \\ 🌾"),
            "ping".to_owned(),
        ]
        .map(|body| json!({"headers": headers, "body": body}))
    };
    (0..12).map(move |request| json!((request * 5..request * 5 + 5).flat_map(events).collect::<Vec<_>>()).to_string())
}

/// Takes row, column and value. Keys that are generated differ from run to run, so only their form is kept.
pub fn rows(cells: impl IntoIterator<Item = [String; 3]>) -> Vec<Row> {
    let uuid = Regex::new("[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$").unwrap();
    let counted = Regex::new(r"^\d{13}-[0-9A-Za-z]{10}-\d+$").unwrap();
    let mut by_key: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for [key, column, value] in cells {
        by_key.entry(key).or_default().push(format!("{column}={value}"));
    }
    let form = |key: &str| counted.replace(&uuid.replace(key, "<uuid>"), "<counted>").into_owned();
    let mut rows: Vec<Row> = by_key.into_iter().map(|(key, cells)| (form(&key), cells)).collect();
    rows.sort();
    rows
}
