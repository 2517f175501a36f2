use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::rig::{LOGS, Ran, deliver, get, raw, run, status};
use crate::support::{Server, agent, eventually, millrace};

#[test]
fn status_counts_each_stage() {
    let server = Server::start(LOGS);
    deliver(&server, "al [2024]\nhealthz\nbo [x]\nnameless");
    let status = &run(&server, "status --json").gives(0, &[]).lines()[0];
    let ledger = json!({
        "sources": {"received": 4, "accepted": 2, "filtered": 1, "skipped": 0, "deadLettered": 1},
        "sinks": {"queued": 2, "written": 1, "skipped": 0, "deadLettered": 1, "lost": 0},
        "carriedOver": 0, "pending": 0, "unaccounted": 0,
    });
    assert_eq!(status["ledger"], ledger);
    let links = &status["sources"][0]["interceptors"];
    assert_eq!([&links[0]["dropped"], &links[1]["passed"], &links[2]["failed"]], [1, 3, 1]);
    assert!(!run(&server, "status").gives(0, &["ready", "2 dead letters", "in balance"]).out.contains('\x1B'));
}

#[test]
fn only_this_machines_own_pages_and_tools_are_answered() {
    let server = Server::start(LOGS);
    for (headers, expected) in [
        (&["host: localhost:9999"][..], 200),
        (&["host: [::1]:9999"], 200),
        (&["host: 127.0.0.1:9999", "origin: http://127.0.0.1:9999", "sec-fetch-site: same-origin"], 200),
        (&["host: other.example"], 403),
        (&["host: localhost.other.example:5142"], 403),
        (&["host: localhost:9999", "origin: http://other.example"], 403),
        (&["host: localhost:9999", "origin: http://localhost:3000"], 403),
        (&["host: localhost:9999", "origin: null"], 403),
        (&["host: localhost:9999", "sec-fetch-site: cross-site"], 403),
    ] {
        assert_eq!(raw(&server, "GET /api/status", headers, ""), expected, "{headers:?}");
    }
    assert_eq!(raw(&server, "GET /", &["host: other.example"], ""), 403);
    deliver(&server, "al [x]");
    let as_a_form = ["host: localhost", "content-type: text/plain"];
    assert_eq!(raw(&server, "POST /api/dead-letters/purge", &as_a_form, r#"{"all": true}"#), 415);
    assert_eq!(status(&server)["spool"]["deadLetters"], 1);
}

#[test]
fn rows_are_paged_by_their_spelled_keys() {
    let server = Server::start(LOGS);
    deliver(&server, "a [2024]\né [2024]");
    assert_eq!(get(&server, "/api/tables").json(), json!({"tables": ["events"], "sinks": []}));
    assert_eq!(get(&server, "/api/tables/events/rows?limit=1").json()["next"], r"\xC3\xA9");
    let page = get(&server, "/api/tables/events/rows?from=%5CxC3%5CxA9").json();
    assert_eq!((&page["rows"][0]["row"], &page["next"]), (&json!(r"\xC3\xA9"), &Value::Null));
}

/// Returns once the tap is open.
fn tap(server: &Server, options: &str) -> Child {
    let mut command = millrace();
    command.args(["tap", "--admin", &server.admin]).args(options.split(' '));
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut line = String::new();
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert!(line.starts_with("waiting"), "{line}");
    child
}

fn finish(tap: Child) -> Ran {
    Ran::from(tap.wait_with_output().unwrap()).gives(0, &[])
}

#[test]
fn a_tap_shows_the_chosen_events_at_the_chosen_stage_until_the_instance_stops() {
    let mut server = Server::start(LOGS);
    let taps = [
        ("--json", &["al [2024] pin=*!", "cy [2024]"][..]),
        ("--json --stage handler --contains pin", &["al [2024] pin=1"]),
        ("--json --header user=cy", &["cy [2024]"]),
        ("--json --outcome failed", &["bo [x]"]),
        ("--json --outcome dropped", &["healthz"]),
        ("--json --rate 1", &["al [2024] pin=*!"]),
    ]
    .map(|(options, bodies)| (tap(&server, options), bodies));
    let for_people = tap(&server, "--limit 1");
    deliver(&server, "al [2024] pin=1\nhealthz\nbo [x]\ncy [2024]");
    finish(for_people).gives(0, &["sources.http.interceptors.date", "user = al"]);
    run(&server, "tap --stage msak").gives(1, &["sources.http.interceptors.mask"]);
    assert!(server.stop().success());
    for (tap, bodies) in taps {
        assert_eq!(finish(tap).lines().iter().map(|line| line["event"]["body"].clone()).collect::<Vec<_>>(), bodies);
    }
}

#[test]
fn taps_that_nobody_reads_hold_up_no_request_and_end_with_their_clients() {
    let server = Server::start(LOGS);
    let open = || agent().get(format!("http://{}/api/tap?rate=1000", server.admin)).call().unwrap();
    let unread: Vec<_> = (0..8).map(|_| open()).collect();
    assert_eq!(open().status(), 409);
    deliver(&server, &format!("al [2024] {}\n", "x".repeat(100_000)).repeat(20));
    drop(unread);
    eventually("a tap to end", || (open().status() == 200).then_some(()));
}
