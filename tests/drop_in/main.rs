//! Real Flume and millrace get one properties file and the same requests, and write to a real HBase.
//!
//!     scripts/with-hbase cargo test --test drop_in

#[path = "../hbase/cluster.rs"]
pub mod cluster;
#[path = "../support/guides.rs"]
mod guides;
#[path = "../sources/recorded.rs"]
mod recorded;
mod senders;
#[path = "../flume/shop.rs"]
mod shop;
#[path = "../support/mod.rs"]
pub mod support;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use cluster::{Cluster, free_port, state, wait_until};
use shop::Row;
use tempfile::TempDir;

struct Agent {
    process: Child,
    directory: TempDir,
    port: u16,
    tables: [String; 3],
}

impl Agent {
    fn start(cluster: &Cluster, command: &mut Command) -> Self {
        let (directory, port) = (TempDir::new().unwrap(), free_port());
        shop::copy_files(directory.path());
        let tables = shop::TABLES.map(|name| cluster.create(name, "d o-3"));
        command.envs(shop::TABLES.iter().map(|name| name.to_uppercase()).zip(&tables));
        command.env("PORT", port.to_string()).env("SHOP_REGION", "south").env("FLUME_CLASSPATH", state().join("conf"));
        command
            .current_dir(&directory)
            .stdin(Stdio::null())
            .stderr(File::create(directory.path().join("log")).unwrap());
        Self { process: command.spawn().unwrap(), directory, port, tables }
    }

    fn take_requests(&mut self) {
        wait_until("the agent listens", || {
            assert!(self.process.try_wait().unwrap().is_none(), "the agent ended");
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
        let (client, url) = (support::agent(), format!("http://127.0.0.1:{}/", self.port));
        for request in shop::requests() {
            let answer = support::try_post(&client, &url, &[("Content-Type", "application/json")], request.as_bytes());
            assert_eq!(answer.unwrap().status, 200);
        }
    }

    /// Every version of every cell, so that a duplicate shows. The counter has one for each batch; its last counts.
    fn rows(&self, cluster: &Cluster) -> Vec<Vec<Row>> {
        let rows = |table: &String| {
            let mut versions = cluster.scan(table);
            versions.sort_by_key(|cell| (cell.row.clone(), cell.column.clone(), Reverse(cell.timestamp)));
            versions.dedup_by(|older, newer| older.column == "d:iCol" && newer.column == older.column);
            shop::rows(versions.into_iter().map(|cell| [cell.row, cell.column, cell.value]))
        };
        self.tables.iter().map(rows).collect()
    }

    fn rows_once_written(&self, cluster: &Cluster) -> Vec<Vec<Row>> {
        // The counter is written last. `<` is 60.
        let counter: Row = ("incRow".into(), vec![format!("d:iCol={}<", r"\x00".repeat(7))]);
        wait_until("every event is written", || {
            let tables = self.rows(cluster);
            tables.iter().zip(shop::ROWS).all(|(rows, count)| rows.len() >= count) && tables[1].contains(&counter)
        });
        self.rows(cluster)
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
        if std::thread::panicking() {
            let log = fs::read_to_string(self.directory.path().join("log")).unwrap_or_default();
            eprintln!("{}", log.lines().filter(|line| !line.contains("INFO")).take(60).collect::<Vec<_>>().join("\n"));
        }
    }
}

#[test]
fn flume_and_millrace_write_identical_cells() {
    let cluster = Cluster::shared();
    let mut flume = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/real-flume"));
    flume.args(["agent", "flume.conf", "shop"]).env("JAVA_OPTS", format!("{} -XX:TieredStopAtLevel=1", shop::ZONE));
    let mut millrace = support::millrace();
    millrace.args(["agent", "-f", "flume.conf", "-n", "shop", shop::ZONE]);
    millrace.args(["--metrics-listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]);

    let mut agents = [Agent::start(&cluster, &mut flume), Agent::start(&cluster, &mut millrace)];
    agents.iter_mut().for_each(Agent::take_requests);
    let [expected, found] = agents.each_ref().map(|agent| agent.rows_once_written(&cluster));
    assert_eq!(expected.iter().map(Vec::len).collect::<Vec<_>>(), shop::ROWS);
    for (table, (found, expected)) in shop::TABLES.iter().zip(found.iter().zip(&expected)) {
        assert_eq!(found.len(), expected.len(), "the rows of {table}");
        found.iter().zip(expected).for_each(|(found, expected)| assert_eq!(found, expected, "millrace, then Flume"));
    }
}

#[test]
fn the_blocks_of_the_guides_that_need_hbase_work_as_written() {
    let cluster = Cluster::shared();
    for table in ["events", "visits"] {
        // An earlier run on this cluster may have made it.
        _ = cluster.try_tool(&format!("create {table} d"));
    }
    let quorum = format!("zk1:2181={}", std::env::var("HBASE_ZOOKEEPER").unwrap());
    for page in guides::pages() {
        guides::follow(&page, &["--needs", "hbase", "--replace", &quorum])
            .unwrap_or_else(|printed| panic!("{printed}"));
    }
}
