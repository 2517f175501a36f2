//! The cluster that `scripts/with-hbase` started, seen and steered through HBase's own client.
//!
//! Tests run side by side, so each makes its own tables, and stops only gateways that it started.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::{Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

static SERVERS: RwLock<()> = RwLock::new(());
/// `hbase-tool serve` processes that no test is using. They end with their input.
static IDLE_TOOLS: Mutex<Vec<(Child, BufReader<ChildStdout>)>> = Mutex::new(Vec::new());

pub struct Cluster {
    _turn: Box<dyn Sync>,
}

/// One version of a cell, with bytes spelled as in HBase's shell.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
pub struct Version {
    pub row: String,
    pub column: String,
    pub timestamp: i64,
    pub value: String,
}

/// Holds a region's writes until it is dropped.
pub struct Stall(PathBuf);

/// A gateway or region server in a process of its own. Dropping it is `kill -9`.
pub struct Process {
    child: Child,
    pub port: u16,
}

impl Cluster {
    pub fn shared() -> Self {
        Self { _turn: Box::new(SERVERS.read().unwrap_or_else(PoisonError::into_inner)) }
    }

    /// Waits until no other test runs.
    pub fn exclusive() -> Self {
        Self { _turn: Box::new(SERVERS.write().unwrap_or_else(PoisonError::into_inner)) }
    }

    /// Entries of a sink's `hbase:` mapping.
    pub fn thrift(&self) -> String {
        format!("thrift: '{}'", variable("HBASE_THRIFT"))
    }

    pub fn native(&self) -> String {
        format!("zookeeper: '{}'", variable("HBASE_ZOOKEEPER"))
    }

    /// Runs a command of `hbase-tool`, such as `move events`, and returns the lines that it prints.
    pub fn tool(&self, command: &str) -> Vec<String> {
        self.try_tool(command).unwrap_or_else(|cause| panic!("hbase-tool {command}: {cause}"))
    }

    pub fn try_tool(&self, command: &str) -> Result<Vec<String>, String> {
        let idle = IDLE_TOOLS.lock().unwrap().pop();
        let (mut tool, mut output) = idle.unwrap_or_else(start_tool);
        writeln!(tool.stdin.as_mut().unwrap(), "{command}").unwrap();
        let mut lines = Vec::new();
        let result = loop {
            match (&mut output).lines().next().expect("hbase-tool ended").unwrap() {
                line if line == "ok" => break Ok(lines),
                line if line.starts_with("failed ") => break Err(line),
                line => lines.push(line),
            }
        };
        IDLE_TOOLS.lock().unwrap().push((tool, output));
        result
    }

    /// Makes a table whose name begins with `name`, so that tests can run again on the same cluster.
    /// `layout` is the families with commas between them, then any split keys: `f,g m`.
    pub fn create(&self, name: &str, layout: &str) -> String {
        let table = format!("{name}_{:08x}", fastrand::u32(..));
        self.tool(&format!("create {table} {layout}"));
        table
    }

    /// Every version of every cell.
    pub fn scan(&self, table: &str) -> Vec<Version> {
        self.tool(&format!("scan {table}")).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Rows, and versions of cells.
    pub fn count(&self, table: &str) -> (usize, usize) {
        let line = self.tool(&format!("count {table}")).remove(0);
        let (rows, versions) = line.split_once(' ').unwrap();
        (rows.parse().unwrap(), versions.parse().unwrap())
    }

    /// As HBase's shell reads it. `cell` is the row, the family and the qualifier, with spaces between them.
    pub fn counter(&self, table: &str, cell: &str) -> i64 {
        self.tool(&format!("counter {table} {cell}")).remove(0).parse().unwrap()
    }

    /// The region that begins at `start_key` takes writes, and applies them only later.
    pub fn hold_writes(&self, table: &str, start_key: &str) -> Stall {
        Stall::new(&format!("before,{table},{start_key}"))
    }

    /// The region that begins at `start_key` applies writes, and answers only later.
    pub fn hold_answers(&self, table: &str, start_key: &str) -> Stall {
        Stall::new(&format!("after,{table},{start_key}"))
    }

    /// `flags` are such as `-f -c`, and `key=value` for what would be in hbase-site.xml.
    pub fn start_gateway(&self, flags: &str) -> Process {
        self.start_gateway_on(free_port(), flags)
    }

    pub fn start_gateway_on(&self, port: u16, flags: &str) -> Process {
        Process::start(port, &format!("thrift.ThriftServer {flags} -b 127.0.0.1 -p {port} start"))
    }

    pub fn start_thrift2_gateway(&self) -> Process {
        let port = free_port();
        Process::start(port, &format!("thrift2.ThriftServer -b 127.0.0.1 -p {port} start"))
    }

    /// One more region server, which the master misses within seconds. Others' regions could land on it, so this is
    /// for [`Cluster::exclusive`]. Its log is not durable: flush a table before killing it.
    pub fn start_region_server(&self, settings: &str) -> Process {
        let port = free_port();
        let settings = format!("hbase.regionserver.port={port} zookeeper.session.timeout=10000 {settings}");
        Process::start(port, &format!("regionserver.HRegionServer {settings} hbase.cluster.distributed=true start"))
    }
}

fn start_tool() -> (Child, BufReader<ChildStdout>) {
    let mut command = Command::new(state().join("bin/hbase-tool"));
    let mut tool =
        command.arg("serve").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let output = BufReader::new(tool.stdout.take().unwrap());
    (tool, output)
}

/// Writes the cluster's hbase-site.xml with more settings.
fn write_site(directory: &Path, settings: &[&str]) {
    let property = |(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let more: String = settings.iter().filter_map(|setting| setting.split_once('=')).map(property).collect();
    let site = std::fs::read_to_string(state().join("conf/hbase-site.xml")).unwrap();
    std::fs::create_dir_all(directory).unwrap();
    std::fs::write(directory.join("hbase-site.xml"), site.replace("</configuration>", &(more + "</configuration>")))
        .unwrap();
}

impl Stall {
    fn new(name: &str) -> Self {
        let path = state().join("stall").join(name);
        File::create(&path).unwrap();
        Self(path)
    }
}

impl Drop for Stall {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).unwrap();
    }
}

impl Process {
    fn start(port: u16, class_and_arguments: &str) -> Self {
        let (settings, arguments): (Vec<_>, Vec<_>) =
            class_and_arguments.split_whitespace().partition(|word| word.contains('='));
        let directory = state().join(format!("port-{port}"));
        write_site(&directory, &settings);
        let log = directory.join("log");
        let child = Command::new(state().join("bin/hbase-java"))
            .args(["-Dlevel=INFO", "-Xmx1g", "-XX:TieredStopAtLevel=1"])
            .arg(format!("org.apache.hadoop.hbase.{}", arguments[0]))
            .args(&arguments[1..])
            .env("HBASE_CONF_DIR", directory)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(&log).unwrap())
            .spawn();
        let mut process = Self { child: child.unwrap(), port };
        wait_until("the process listens", || {
            assert!(process.child.try_wait().unwrap().is_none(), "{}", std::fs::read_to_string(&log).unwrap());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        process
    }

    pub fn address(&self) -> String {
        format!("localhost:{}", self.port)
    }

    /// Its connections stay open, and it answers nothing.
    pub fn freeze(&self) {
        // SAFETY: kill takes no pointers, and the id is that of a child which has not been waited for.
        assert_eq!(unsafe { libc::kill(self.child.id() as i32, libc::SIGSTOP) }, 0);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run these tests with scripts/test-hbase"))
}

/// Such as `2.6`.
pub fn version() -> String {
    variable("HBASE_VERSION")
}

/// The cluster's directory: `conf/hbase-site.xml`, the logs and the data.
pub fn state() -> PathBuf {
    variable("HBASE_STATE").into()
}

pub fn is_in_the_wal(text: &str) -> bool {
    let logs = ["root/WALs", "root/oldWALs"].map(|directory| state().join(directory));
    Command::new("grep").arg("-rqsF").arg(text).args(logs).status().unwrap().success()
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}
