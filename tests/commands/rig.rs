//! What these tests share.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Output;

use serde_json::Value;

use crate::support::{self, Answer, CONFIG, Server, eventually, json_lines};

/// Takes lines such as `alice [2024] pin=1234`.
pub const LOGS: &str = r#"
sources:
  http:
    handler: lines
    interceptors:
      - {type: regex_filter, name: probes, regex: healthz, excludeEvents: true}
      - {type: search_replace, name: mask, searchPattern: 'pin=(\d+|\*)', replaceString: 'pin=*!'}
      - type: regex_extractor
        name: date
        regex: '^(\S+) \[([^\]]+)\]'
        serializers: [{name: user}, {name: timestamp, type: millis, pattern: yyyy, timezone: UTC}]
sinks:
  events:
    hbase: {embedded: true}
    table: events
    serializer: {type: template, rowKey: "%{user}", columns: {"d:line": "%{body}"}}
"#;

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(Output { status, stdout, stderr }: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: status.code().unwrap(), out: text(stdout), err: text(stderr) }
    }
}

impl Ran {
    /// Checks the exit code, and that the output or the errors hold each of `parts`.
    #[track_caller]
    pub fn gives(self, code: i32, parts: &[&str]) -> Self {
        let all = format!("{}{}", self.out, self.err);
        assert!(self.code == code && parts.iter().all(|part| all.contains(part)), "exit {}:\n{all}", self.code);
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        json_lines(self.out.as_bytes())
    }
}

/// `line` is split at its spaces.
pub fn run(server: &Server, line: &str) -> Ran {
    server.command(&line.split(' ').collect::<Vec<_>>()).into()
}

pub fn get(server: &Server, path: &str) -> Answer {
    support::get(&format!("http://{}{path}", server.admin))
}

pub fn post(server: &Server, path: &str, body: &Value) -> Answer {
    let (url, json) = (format!("http://{}{path}", server.admin), [("content-type", "application/json")]);
    support::try_post(&support::agent(), &url, &json, body.to_string().as_bytes()).unwrap()
}

/// Sends a request with exactly these header lines, and returns the status.
pub fn raw(server: &Server, request_line: &str, headers: &[&str], body: &str) -> u16 {
    let mut stream = TcpStream::connect(&server.admin).unwrap();
    let (headers, length) = (headers.join("\r\n"), body.len());
    write!(stream, "{request_line} HTTP/1.1\r\n{headers}\r\ncontent-length: {length}\r\n\r\n{body}").unwrap();
    let mut start = [0; 12];
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

pub fn status(server: &Server) -> Value {
    get(server, "/api/status").json()
}

/// Posts, and waits until every event is written or a dead letter.
#[track_caller]
pub fn deliver(server: &Server, body: &str) {
    assert_eq!(server.post(body).status, 200);
    run(server, "drain").gives(0, &["the spool is empty"]);
}

pub fn reload(server: &Server, config: &str) {
    let hash = || status(server)["config"]["hash"].clone();
    let before = hash();
    server.write(CONFIG, config);
    eventually("the reload", || (hash() != before).then_some(()));
}

pub fn values(server: &Server, table: &str) -> Vec<String> {
    run(server, "drain").gives(0, &[]);
    server.scan(table).iter().map(|cell| cell["value"].as_str().unwrap().to_owned()).collect()
}

/// [`LOGS`] with a gateway that never answers, for as long as the listener lives.
pub fn with_silent_hbase() -> (String, TcpListener) {
    let gateway = TcpListener::bind("127.0.0.1:0").unwrap();
    let hbase = format!("{{thrift: '{}', timeout: 200ms}}", gateway.local_addr().unwrap());
    (LOGS.replace("{embedded: true}", &hbase), gateway)
}
