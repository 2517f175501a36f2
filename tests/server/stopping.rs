use std::os::unix::fs::PermissionsExt;

use crate::support::{Server, eventually, get};
use crate::{EMBEDDED, away, config, events};

#[test]
fn a_stop_drains_the_spool_without_waiting_for_batches_to_fill() {
    let mut server = Server::start(&config("{}", &EMBEDDED.replace("table:", "batchDelay: 1h, table:"), ""));
    (0..3).for_each(|number| _ = server.post(events([number])));
    assert!(server.stop().success());
    assert_eq!(server.scan("events").len(), 3);
}

#[test]
fn readiness_fails_first_and_requests_are_still_taken_during_the_delay() {
    let mut server = Server::start(&config("{}", EMBEDDED, "shutdown: {delay: 1h}"));
    server.signal("TERM");
    eventually("readiness to fail", || (get(&format!("http://{}/readyz", server.metrics)).status == 503).then_some(()));
    let answer = server.post(events(["late"]));
    assert_eq!((answer.status, answer.headers["connection"].as_bytes()), (200, &b"close"[..]));
    server.signal("INT");
    assert!(server.wait().success());
}

#[test]
fn while_draining_requests_get_503_and_what_remains_is_reported() {
    let mut server = Server::start(&config("{}", &away(), "shutdown: {timeout: 1h}"));
    server.post(events(["stuck"]));
    server.signal("TERM");
    eventually("a refusal", || server.post("[]").text.contains("this instance is stopping").then_some(()));
    server.signal("TERM");
    assert!(server.wait().success());
    assert!(server.log().contains("events remain in the spool"));
    assert_eq!(server.log_lines("stopped")[0]["pending"], 1);
}

#[test]
fn the_data_directory_is_private_and_refuses_a_second_process() {
    let server = Server::start(&config("{ack: hbase}", EMBEDDED, ""));
    server.post(events(["a"]));
    let mut paths = vec![server.path("millrace-data")];
    while let Some(path) = paths.pop() {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        paths.extend(path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()));
    }
    let second = server.command(&["run", "-c", "millrace.yaml"]);
    assert_eq!(second.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&second.stderr).contains("another millrace process is using it"), "{second:?}");
}
