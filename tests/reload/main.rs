//! Changing the configuration of a running server, and starting on a bad one.

#[path = "../support/mod.rs"]
pub mod support;

mod api_server;
mod config_map;
mod files;
mod restart;
mod sinks;
mod sources;

use std::fs;
use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::json;
use support::{Server, eventually};

const EMBEDDED: &str = "{embedded: true}";

/// A sink that writes each event's `version` header to the table of its own name, in the row that its body names.
fn sink(name: &str, hbase: &str) -> String {
    let serializer = r#"{type: template, rowKey: "%{body}", columns: {"e:version": "%{version}"}}"#;
    format!("  {name}:\n    hbase: {hbase}\n    table: {name}\n    serializer: {serializer}\n")
}

fn source(version: &str) -> String {
    format!("sources:\n  http:\n    interceptors:\n      - {{type: static, key: version, value: {version}}}\n")
}

/// A configuration that marks every event with `version`.
fn config(version: &str) -> String {
    format!("{}sinks:\n{}", source(version), sink("events", EMBEDDED))
}

fn bad_config() -> String {
    config("bad").replace("static", "statik")
}

/// A configuration whose version is in the file `version.conf`.
fn config_with_morphline() -> String {
    config("none")
        .replace("{type: static, key: version, value: none}", "{type: morphline, morphlineFile: version.conf}")
}

fn morphline(version: &str) -> String {
    format!("morphlines: [{{id: mark, commands: [{{setValues {{version: {version}}}}}]}}]")
}

/// What tests ask of a server, beyond the harness.
trait Probe {
    fn send(&self, row: &str);
    fn rows(&self, table: &str) -> Vec<String>;
    fn version(&self) -> String;
    fn reloads(&self, outcome: &str) -> u64;
    fn is_up_to_date(&self) -> bool;
    fn mount(&self, files: &[(&str, &str)]);

    #[track_caller]
    fn wait_for_reloads(&self, outcome: &str, count: u64) {
        eventually(&format!("reload {outcome} {count}"), || (self.reloads(outcome) >= count).then_some(()));
        assert_eq!(self.reloads(outcome), count);
    }
}

impl Probe for Server {
    fn send(&self, row: &str) {
        assert_eq!(self.post(json!([{"body": row}])).status, 200);
    }

    fn rows(&self, table: &str) -> Vec<String> {
        self.wait_until_delivered();
        self.scan(table).iter().map(|cell| cell["row"].as_str().unwrap().to_owned()).collect()
    }

    /// The version that an event gets now.
    fn version(&self) -> String {
        static PROBES: AtomicU32 = AtomicU32::new(0);
        let row = format!("probe-{}", PROBES.fetch_add(1, Ordering::Relaxed));
        self.send(&row);
        self.wait_until_delivered();
        self.scan("events").iter().find(|cell| cell["row"] == row).unwrap()["value"].as_str().unwrap().to_owned()
    }

    fn reloads(&self, outcome: &str) -> u64 {
        self.metric("config_reloads_total", &[outcome]) as u64
    }

    fn is_up_to_date(&self) -> bool {
        self.metric("config_last_reload_successful", &[]) == 1.0
    }

    /// Updates the directory as the kubelet does: a new hidden directory, a swap of `..data`, and links to new keys.
    fn mount(&self, files: &[(&str, &str)]) {
        let (old, new) = (fs::read_link(self.path("..data")), format!("..{}", fastrand::u64(..)));
        fs::create_dir(self.path(&new)).unwrap();
        files.iter().for_each(|(name, text)| fs::write(self.path(&new).join(name), text).unwrap());
        let link = |target: &str, name: &str| {
            symlink(target, self.path("..data_tmp")).unwrap();
            fs::rename(self.path("..data_tmp"), self.path(name)).unwrap();
        };
        link(&new, "..data");
        for (name, _) in files.iter().filter(|(name, _)| !self.path(name).is_symlink()) {
            link(&format!("..data/{name}"), name);
        }
        old.iter().for_each(|old| fs::remove_dir_all(self.directory.path().join(old)).unwrap());
    }
}

/// Long enough for a reload that must not happen to have happened.
fn settle() {
    std::thread::sleep(Duration::from_millis(1300));
}
