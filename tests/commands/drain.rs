use crate::rig::{LOGS, run, status, values, with_silent_hbase};
use crate::support::{CONFIG, Server, eventually};

/// A stopped instance with two events pending and one dead letter, whose HBase is now there.
fn stranded() -> Server {
    let (silent, _gateway) = with_silent_hbase();
    let mut server = Server::start(&silent);
    assert_eq!(server.post("al [2024]\nbo [2024]\ncy [x]").status, 200);
    eventually("trouble", || status(&server)["sinks"][0]["lastTrouble"].is_object().then_some(()));
    run(&server, "status").gives(0, &["events cannot write:", "2 pending"]);
    run(&server, "drain --timeout 100ms --data-dir millrace-data")
        .gives(1, &["2 events still", "events: ", "1 dead letter"]);
    server.kill();
    run(&server, "drain --timeout 100ms -c millrace.yaml --json").gives(1, &[r#""pending":2"#]);
    server.write(CONFIG, format!("{LOGS}    renamedFrom: events"));
    server
}

#[test]
fn a_stopped_instances_directory_is_delivered_by_its_configuration_only() {
    let server = stranded();
    run(&server, "drain").gives(1, &["no instance answers"]);
    run(&server, "drain --data-dir millrace-data").gives(1, &["with -c"]);
    run(&server, "drain --data-dir mistyped -c millrace.yaml").gives(1, &["not a data directory"]);
    run(&server, "drain --data-dir millrace-data -c millrace.yaml").gives(0, &["the spool is empty", "1 dead letter"]);
    assert_eq!(server.scan("events").len(), 2);
}

#[test]
fn the_ledger_carries_a_backlog_over_a_restart() {
    let mut server = stranded();
    server.launch();
    assert_eq!(values(&server, "events").len(), 2);
    run(&server, "status").gives(0, &["in balance", "0 queued + 2 carried over = 2 written"]);
}

#[test]
fn a_paused_sink_ends_the_wait() {
    let mut server = Server::start(LOGS);
    run(&server, "sink pause events").gives(0, &[]);
    assert_eq!(server.post("al [2024]").status, 200);
    run(&server, "drain").gives(1, &["1 event still", "the sink events is paused"]);
    server.kill();
    run(&server, "drain -c millrace.yaml").gives(1, &["the sink events is paused"]);
}
