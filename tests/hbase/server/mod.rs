//! The whole server in front of real HBase. What it stored is read back by HBase's own client.

mod administered;
mod commands;
mod crashes;
mod faults;
mod full_volume;
mod letters;
mod rows;
mod soak;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::cluster::{Cluster, variable};
use crate::proxy::Proxy;
use crate::support::Server;

/// Every event gets a row of its own, so an event that is stored twice shows.
const UNIQUE_ROWS: &str = "{type: template, columns: {'f:number': '%{body}'}}";
const KEYED_ROWS: &str = "{type: attr2hbase, writeBody: 'f:body'}";

#[derive(Debug, Clone, Copy)]
enum Transport {
    Thrift,
    Native,
}

impl Transport {
    const BOTH: [Self; 2] = [Self::Thrift, Self::Native];

    fn direct(self, cluster: &Cluster) -> String {
        match self {
            Self::Thrift => cluster.thrift(),
            Self::Native => cluster.native(),
        }
    }

    /// A proxy, and the entries of `hbase:` that lead through it.
    fn proxied(self) -> (Proxy, String) {
        let (key, target) = match self {
            Self::Thrift => ("thrift", "HBASE_THRIFT"),
            Self::Native => ("zookeeper", "HBASE_ZOOKEEPER"),
        };
        let proxy = Proxy::to(variable(target));
        let entries = format!("{key}: '{}', timeout: 2s", proxy.address);
        (proxy, entries)
    }
}

fn sink(hbase: &str, table: &str, serializer: &str) -> String {
    format!("{{hbase: {{{hbase}}}, table: {table}, serializer: {serializer}}}")
}

fn config(source: &str, sinks: &[String]) -> String {
    let sinks: String = sinks.iter().enumerate().map(|(number, sink)| format!("  sink{number}: {sink}\n")).collect();
    format!("sources:\n  http: {source}\nsinks:\n{sinks}")
}

fn numbered(number: u64) -> Value {
    json!({"body": number})
}

fn keyed(key: &str, body: &str) -> Value {
    json!({"headers": {"2hb_": key}, "body": body})
}

/// For a table of [`UNIQUE_ROWS`]: each number is there, in one row with one version.
#[track_caller]
fn assert_stored_once(cluster: &Cluster, table: &str, numbers: &[u64]) {
    let stored: Vec<u64> = cluster.scan(table).iter().map(|version| version.value.parse().unwrap()).collect();
    let distinct = BTreeSet::from_iter(stored.iter().copied());
    let lost: Vec<_> = numbers.iter().filter(|number| !distinct.contains(number)).take(20).collect();
    assert!(lost.is_empty(), "{table} lacks {lost:?}");
    assert_eq!((stored.len(), distinct.len()), (numbers.len(), numbers.len()), "versions and events in {table}");
}

/// Makes the server's wall clock follow the file `clock`, which holds an offset such as `-3600`.
fn use_settable_clock(server: &mut Server) {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::fs::exists(&library).unwrap(), "this test needs Debian's libfaketime");
    server.write("clock", "+0");
    let file = server.path("clock").display().to_string();
    let variables = [
        ("LD_PRELOAD", &library[..]),
        ("FAKETIME_TIMESTAMP_FILE", &file),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("NO_FAKE_STAT", "1"),
    ];
    server.variables.extend(variables.map(|(name, value)| (name.into(), value.into())));
}
