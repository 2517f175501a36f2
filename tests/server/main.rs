//! The server from outside, on the embedded store.

#[path = "../support/mod.rs"]
pub mod support;

mod access;
mod configuration;
mod delivery;
mod ingest;
mod letter_table;
mod limits;
mod maintenance;
mod memory;
mod netcat;
mod otlp;
mod panics;
mod rates;
mod raw;
mod records;
mod room;
mod scripts;
mod small_parts;
mod stopping;
mod stored_data;

use std::sync::LazyLock;

use serde_json::{Value, json};
use support::{CONFIG, Server, eventually};
use tokio::net::TcpSocket;

/// A sink that writes each body under a row key of its own.
const EMBEDDED: &str =
    "{hbase: {embedded: true}, table: events, serializer: {type: template, columns: {'f:body': '%{body}'}}}";

/// A sink that makes a dead letter of an event with no `2hb_` header.
const KEYED: &str = "{hbase: {embedded: true}, table: events, serializer: {type: attr2hbase, writeBody: 'f:body'}}";

fn config(source: &str, sink: &str, more: &str) -> String {
    format!("sources:\n  http: {source}\nsinks:\n  events: {sink}\n{more}\n")
}

/// [`EMBEDDED`], with an HBase that is away in place of the store.
fn away() -> String {
    EMBEDDED.replace("embedded: true", &closed_gateway())
}

/// `sink`, on the embedded store, as it takes over what the sink `name` accepted for HBase.
fn taking_over(sink: &str, name: &str) -> String {
    sink.replacen('{', &format!("{{renamedFrom: {name}, "), 1)
}

fn closed_gateway() -> String {
    // Bound and not listening, so that connections are refused and no other test gets the port.
    static SOCKET: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).map(|()| socket).unwrap()
    });
    format!("thrift: '{}'", SOCKET.local_addr().unwrap())
}

fn events<T: ToString>(bodies: impl IntoIterator<Item = T>) -> Value {
    bodies.into_iter().map(|body| json!({"body": body.to_string()})).collect()
}

fn reload(server: &Server, config: &str) {
    let applied = || server.metric("config_reloads_total", &["success"]);
    let before = applied();
    server.write(CONFIG, config);
    eventually("the reload", || (applied() > before).then_some(()));
}

/// The sorted values of a table's cells, once the spool has drained.
fn values(server: &Server, table: &str) -> Vec<String> {
    server.wait_until_delivered();
    let mut values: Vec<String> =
        server.scan(table).iter().map(|cell| cell["value"].as_str().unwrap().into()).collect();
    values.sort();
    values
}
