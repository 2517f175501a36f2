use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::{CONFIG, Server};
use crate::*;

/// A gateway that takes connections and never answers, and the `hbase:` that leads to it.
pub fn silent_gateway() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let hbase = format!("{{thrift: \"{}\"}}", listener.local_addr().unwrap());
    (listener, hbase)
}

pub fn with_sinks(sinks: &[String]) -> String {
    format!("{}sinks:\n{}", source("one"), sinks.concat())
}

/// Posts on a single connection until `stop`, and returns the rows. No client library hides a reconnection here.
fn post_until(stop: &AtomicBool, address: &str, client: usize) -> Vec<String> {
    let mut connection = BufReader::new(TcpStream::connect(address).unwrap());
    let mut rows = Vec::new();
    while !stop.load(Ordering::Relaxed) {
        rows.push(format!("{client}-{}", rows.len()));
        let body = json!([{"body": rows.last()}]).to_string();
        let request = format!("POST / HTTP/1.1\r\nhost: test\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        connection.get_mut().write_all(request.as_bytes()).unwrap();
        let head: Vec<_> = (&mut connection).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        assert_eq!(head.first().map(String::as_str), Some("HTTP/1.1 200 OK"));
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        connection.read_exact(&mut vec![0; length.parse().unwrap()]).unwrap();
    }
    rows
}

/// Ends the clients even when an assertion fails.
struct StopOnDrop<'a>(&'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn interceptors_selectors_and_sinks_change_under_load_and_every_event_is_stored_once() {
    let (_gateway, wrong_address) = silent_gateway();
    let routed = |version: &str, to: &str, sinks: &[&String]| {
        let sinks: String = sinks.iter().map(|sink| sink.as_str()).collect();
        format!("{}    selector: {{type: multiplexing, default: [{to}]}}\nsinks:\n{sinks}", source(version))
    };
    let (events, audit) = (sink("events", EMBEDDED), sink("audit", EMBEDDED));
    let renamed = audit.replacen("audit", "trail", 1) + "    renamedFrom: audit\n";
    let steps = [
        routed("interceptor", "events", &[&events]),
        routed("added", "audit", &[&events, &audit]),
        routed("misdirected", "audit", &[&events, &sink("audit", &wrong_address)]),
        routed("renamed", "trail", &[&renamed, &events]),
        routed("unrouted", "events", &[&renamed, &events]),
        routed("removed", "events", &[&events]),
    ];

    let (server, stop) = (Server::start(&config("first")), AtomicBool::new(false));
    let mut sent: Vec<String> = std::thread::scope(|scope| {
        let (stop, address, guard) = (&stop, &server.ingest, StopOnDrop(&stop));
        let clients: Vec<_> = (0..4).map(|client| scope.spawn(move || post_until(stop, address, client))).collect();
        let wait_for_traffic = || {
            let enough = server.metric("received_events_total", &[]) + 20.0;
            eventually("more events", || (server.metric("received_events_total", &[]) > enough).then_some(()));
        };
        wait_for_traffic();
        server.write(CONFIG, bad_config());
        server.wait_for_reloads("failure", 1);
        for (count, step) in (1..).zip(&steps) {
            server.write(CONFIG, step);
            server.wait_for_reloads("success", count);
            wait_for_traffic();
        }
        drop(guard);
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });

    server.wait_until_delivered();
    let cells = ["events", "audit"].map(|table| server.scan(table)).concat();
    let versions: BTreeSet<_> = cells.iter().map(|cell| cell["value"].as_str().unwrap()).collect();
    assert_eq!(versions, ["first", "interceptor", "added", "misdirected", "renamed", "unrouted", "removed"].into());
    let mut stored: Vec<_> = cells.iter().map(|cell| cell["row"].as_str().unwrap().to_owned()).collect();
    sent.sort();
    stored.sort();
    assert!(sent == stored, "{} events were sent and {} stored", sent.len(), stored.len());
}

#[test]
fn a_backlog_for_a_cluster_goes_to_a_local_sink_only_when_asked_for_by_name() {
    let (_gateway, wrong_address) = silent_gateway();
    let mut server = Server::start(&with_sinks(&[sink("events", &wrong_address)]));
    server.send("waiting");
    let discarding = ["logger", "'null'"].map(|kind| with_sinks(&[format!("  events: {{type: {kind}}}")]));
    for (count, local) in (1..).zip(discarding.into_iter().chain([config("two")])) {
        server.write(CONFIG, local);
        server.wait_for_reloads("failure", count);
        let checked = server.command(&["validate", "-c", CONFIG, "--against", &server.metrics]);
        assert!(!checked.status.success() && String::from_utf8_lossy(&checked.stderr).contains("for a real cluster"));
    }

    server.kill();
    let drained = server.command(&["drain", "-c", CONFIG, "--timeout", "300ms", "--json"]);
    assert!(String::from_utf8_lossy(&drained.stdout).contains(r#""pending":1"#), "{drained:?}");
    let built_in = server.command(&["run", "--listen", "127.0.0.1:0"]);
    assert!(String::from_utf8_lossy(&built_in.stderr).contains("`renamedFrom: events`"), "{built_in:?}");
    server.launch();
    assert_eq!((server.metric("sink_pending_events", &[]), server.is_up_to_date()), (1.0, false));

    server.write(CONFIG, config("two") + "    renamedFrom: events\n");
    server.wait_for_reloads("success", 1);
    assert_eq!(server.rows("events"), ["waiting"]);
}

#[test]
fn a_corrected_address_gets_the_backlog_and_a_new_sink_only_new_events() {
    let (gateway, wrong_address) = silent_gateway();
    let server = Server::start(&with_sinks(&[sink("events", &wrong_address)]));
    server.send("old");
    let _call_under_way = gateway.accept().unwrap();
    server
        .write(CONFIG, with_sinks(&[sink("events", EMBEDDED) + "    renamedFrom: events\n", sink("audit", EMBEDDED)]));
    server.wait_for_reloads("success", 1);
    server.send("new");
    assert_eq!(server.rows("events"), ["new", "old"]);
    assert_eq!(server.rows("audit"), ["new"]);
}

#[test]
fn a_sink_with_a_backlog_cannot_be_removed_but_can_be_renamed() {
    let (_gateway, wrong_address) = silent_gateway();
    let server = Server::start(&with_sinks(&[sink("old", &wrong_address)]));
    server.send("waiting");
    server.write(CONFIG, config("two"));
    server.wait_for_log("the sink old still has 1 events");
    settle();
    assert_eq!((server.reloads("failure"), server.reloads("success")), (1, 0));
    let check = || server.command(&["validate", "-c", CONFIG, "--against", &server.metrics]).status.success();
    assert!(!check());

    server.write(CONFIG, config("two") + "    renamedFrom: old\n");
    server.wait_for_reloads("success", 1);
    assert_eq!(server.rows("events"), ["waiting"]);
    assert!(check());
}

#[test]
fn a_removal_succeeds_by_itself_once_the_backlog_has_drained() {
    // While a directory stands in the place of the embedded store, nothing can be written.
    const OBSTACLE: &str = "millrace-data/embedded.redb";
    let mut server = Server::prepare(&with_sinks(&[sink("old", EMBEDDED)]));
    fs::create_dir_all(server.path(OBSTACLE)).unwrap();
    server.launch();
    server.send("waiting");
    server.write(CONFIG, config("two"));
    server.wait_for_reloads("failure", 1);

    fs::remove_dir(server.path(OBSTACLE)).unwrap();
    server.wait_for_reloads("success", 1);
    assert_eq!(server.rows("old"), ["waiting"]);
    assert_eq!((server.version(), server.reloads("failure"), server.is_up_to_date()), ("two".into(), 1, true));
}
