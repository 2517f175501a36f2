//! Flume's properties files: how they are read, served and imported.

mod importing;
mod plug_ins;
mod reading;
mod serving;
mod shop;
#[path = "../support/mod.rs"]
pub mod support;

use std::process::Output;

use support::Server;

/// The least agent. Later lines override it.
const AGENT: &str = "\
a1.sources = r1
a1.channels = c1
a1.sinks = k1
a1.sources.r1.type = http
a1.sources.r1.port = 0
a1.sources.r1.channels = c1
a1.channels.c1.type = memory
a1.sinks.k1.type = hbase2
a1.sinks.k1.channel = c1
a1.sinks.k1.table = events
a1.sinks.k1.columnFamily = d
";
const EMBEDDED: &str = "a1.sinks.k1.hbase.embedded = true\n";

/// A directory with `flume.conf`, and a server for it that has not started.
fn prepare(properties: impl AsRef<[u8]>) -> Server {
    let mut server = Server::prepare("");
    server.write("flume.conf", properties);
    server.arguments = ["agent", "-f", "flume.conf"].map(Into::into).into();
    server.variables.push(("HOME".into(), server.directory.path().display().to_string()));
    for name in ["HBASE_HOME", "HBASE_CONF_DIR", "FLUME_CLASSPATH", "JAVA_TOOL_OPTIONS"] {
        server.variables.push((name.into(), String::new()));
    }
    server
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

#[track_caller]
fn stdout(output: Output) -> String {
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8(output.stdout).unwrap()
}

/// What `import flume.conf` prints.
#[track_caller]
fn import(server: &Server, flags: &[&str]) -> serde_json::Value {
    serde_yaml::from_str(&stdout(server.command(&[&["import", "flume.conf"], flags].concat()))).unwrap()
}
