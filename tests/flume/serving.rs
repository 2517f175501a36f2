use std::fs;

use serde_json::Value;

use crate::support::{Server, exchange, json_lines};
use crate::{AGENT, EMBEDDED, import, prepare, stderr, stdout};

const TAKE_BACKLOG: &str = "a1.sinks.k1.renamedFrom = c1\n";

const EVENT: &str = r#"[{"body": "hello"}]"#;

/// The cells in the embedded store of the data directory that the server chose.
pub fn scan(server: &Server, table: &str) -> Vec<Value> {
    let ready = server.log_lines("ready").pop().unwrap();
    let output = server.command(&["scan", table, "--json", "--data-dir", ready["data_dir"].as_str().unwrap()]);
    json_lines(stdout(output).as_bytes())
}

fn bodies(server: &Server) -> usize {
    scan(server, "events").iter().filter(|cell| cell["column"] == "d:pCol").count()
}

#[test]
fn flume_ngs_command_line_is_accepted() {
    let mut server = prepare([AGENT, EMBEDDED, "a1.channels.c1.transactionCapacity = 1"].concat());
    let line = "agent --conf conf --conf-file flume.conf --name a1 -Xmx512m -XX:+UseG1GC -C lib/a.jar:lib/b.jar \
                --plugins-path plugins.d --no-reload-conf -Dflume.root.logger=INFO,console";
    server.arguments = line.split_whitespace().map(Into::into).collect();
    server.launch();
    assert_eq!(server.post(r#"[{"body": "a"}, {"body": "b"}]"#).status, 200);
    assert!(server.stop().success());
    assert_eq!(bodies(&server), 2);
    ["-Xmx512m is ignored", "use --log-level"].into_iter().for_each(|text| server.wait_for_log(text));

    assert!(
        stdout(server.command(&["agent", "-c", "conf", "-f", "flume.conf", "-n", "a1", "-d"])).contains("is valid")
    );
    assert!(stderr(&server.command(&["agent", "-n", "a1", "-u", "flume.conf"])).contains("name it with -f"));
}

#[test]
fn an_edit_is_reloaded_and_a_bad_one_changes_nothing_even_after_a_restart() {
    let with_column = |more| [AGENT, EMBEDDED, "a1.sinks.k1.serializer.payloadColumn = line\n", more].concat();
    let mut server = prepare([AGENT, EMBEDDED].concat());
    server.launch();
    server.write("flume.conf", with_column(""));
    server.wait_for_log("configuration reloaded");
    server.write("flume.conf", with_column("a1.sources.r1.type = jms"));
    server.wait_for_log("flume.conf:14: error: a1.sources.r1.type");
    assert_eq!(server.post(EVENT).status, 200);
    assert!(server.stop().success());
    server.launch();
    assert_eq!(server.post(EVENT).status, 200);
    assert!(server.stop().success());
    assert_eq!(scan(&server, "events").iter().filter(|cell| cell["column"] == "d:line").count(), 2);
}

#[test]
fn an_agent_from_netcat_to_the_log_runs_and_imports() {
    let mut server = prepare(
        "a1.sources = r1\na1.sinks = k1\na1.channels = c1\n\
         a1.sources.r1.type = netcat\na1.sources.r1.bind = localhost\na1.sources.r1.port = 44444\n\
         a1.sources.r1.channels = c1\na1.channels.c1.type = memory\n\
         a1.sinks.k1.type = logger\na1.sinks.k1.channel = c1\n",
    );
    server.launch();
    assert_eq!(exchange(&server.ingest, "Hello world!\r\n"), "OK\n");
    server.wait_for_log(r"Hello world!\\x0D");
    let imported = import(&server, &[]);
    assert_eq!([&imported["sources"]["r1"]["type"], &imported["sinks"]["c1"]["type"]], ["netcat", "logger"]);
}

#[test]
fn explain_reads_a_properties_file() {
    let server = prepare([AGENT, EMBEDDED].concat());
    server.write("request", EVENT);
    let lines = json_lines(
        stdout(server.command(&["explain", "-c", "flume.conf", "-n", "a1", "--json", "request"])).as_bytes(),
    );
    assert_eq!([&lines[0]["cells"][0]["sink"], &lines[0]["cells"][0]["value"]], ["c1", "hello"]);
}

#[test]
fn the_spool_lies_beside_flumes_own_log_and_leaves_it_alone() {
    let mut server = prepare([AGENT, EMBEDDED, "a1.channels.c1.type = file\na1.channels.c1.dataDirs = a/, b"].concat());
    fs::create_dir(server.path("b")).unwrap();
    server.write("b/log-1", "events");
    server.launch();
    server.wait_for_log("holds Flume's own log");
    assert_eq!(server.post(EVENT).status, 200);
    assert!(server.stop().success());
    assert!(server.path("a-millrace/spool").is_dir());
    assert_eq!(fs::read_dir(server.path("b")).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(server.path("b/log-1")).unwrap(), "events");

    server.write("flume.conf", [AGENT, EMBEDDED, "a1.channels.c1.type = file\na1.channels.c1.dataDirs = b,a"].concat());
    assert!(import(&server, &[])["dataDir"].as_str().unwrap().ends_with("/a-millrace"));
    server.write("flume.conf", [AGENT, EMBEDDED, "a1.channels.c1.type = file"].concat());
    assert!(import(&server, &[])["dataDir"].as_str().unwrap().ends_with("/.flume/file-channel/data-millrace"));
}

#[test]
fn agents_of_one_name_run_side_by_side_from_one_directory() {
    let mut first = prepare([AGENT, EMBEDDED].concat());
    let mut second = prepare("");
    for name in ["web", "app"] {
        fs::create_dir(first.path(name)).unwrap();
        first.write(&format!("{name}/flume.conf"), [AGENT, EMBEDDED].concat());
    }
    // Both find one `millrace-data` in their working directories.
    fs::create_dir(first.path("millrace-data")).unwrap();
    std::os::unix::fs::symlink(first.path("millrace-data"), second.path("millrace-data")).unwrap();
    second.arguments[2] = first.path("app/flume.conf").display().to_string();
    first.arguments[2] = "web/flume.conf".into();
    first.launch();
    second.launch();
    assert_eq!([first.post(EVENT).status, first.post(EVENT).status, second.post(EVENT).status], [200; 3]);
    assert!(first.stop().success() && second.stop().success());
    assert_eq!((bodies(&first), bodies(&second)), (2, 1));
}

#[test]
fn a_full_channel_pushes_back_unless_it_is_optional_and_its_backlog_outlives_its_sink() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let stalled = format!(
        "{AGENT}a1.sinks.k1.hbase.thrift = {}\na1.channels.c1.capacity = 1\na1.channels.c1.keep-alive = 0\n",
        silent.local_addr().unwrap()
    );
    let mut server = prepare(&stalled);
    server.launch();
    assert_eq!([server.post(EVENT).status, server.post(EVENT).status], [200, 503]);
    server.kill();

    server.write("flume.conf", stalled + "a1.sources.r1.selector.optional = c1");
    server.launch();
    assert_eq!(server.post(EVENT).status, 200);
    server.kill();

    server.write("flume.conf", [AGENT, EMBEDDED, TAKE_BACKLOG].concat().replace("k1", "renamed"));
    server.launch();
    assert!(server.stop().success());
    assert_eq!(bodies(&server), 1);
}

#[test]
fn an_agent_whose_data_directory_changes_does_not_start_until_its_backlog_is_delivered() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let stalled = format!("a1.sinks.k1.hbase.thrift = {}\n", silent.local_addr().unwrap());
    let in_files = |directory| format!("a1.channels.c1.type = file\na1.channels.c1.dataDirs = {directory}\n");
    for (before, after, file) in [
        (String::new(), String::new(), "moved.conf"),
        (in_files("a"), in_files("b"), "flume.conf"),
        (in_files("a"), String::new(), "flume.conf"),
    ] {
        let mut server = prepare([AGENT, &stalled, &before].concat());
        server.launch();
        assert_eq!(server.post(EVENT).status, 200);
        server.kill();
        let old = server.log_lines("ready")[0]["data_dir"].as_str().unwrap().to_owned();
        fs::remove_file(server.path("flume.conf")).unwrap();
        server.write(file, [AGENT, EMBEDDED, TAKE_BACKLOG, &after].concat());

        let flags = ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"];
        for _restart in 0..2 {
            let printed = stderr(&server.command(&[&["agent", "-f", file], &flags[..]].concat()));
            assert!(printed.contains(&format!("left 1 undelivered event(s) in {old:?}")), "{printed}");
        }
        stdout(server.command(&["drain", "--data-dir", &old, "-c", file, "-n", "a1"]));
        assert!(stdout(server.command(&["scan", "events", "--data-dir", &old])).contains("hello"));
        server.arguments[2] = file.into();
        server.launch();
        assert_ne!(server.log_lines("ready")[1]["data_dir"], old);
    }
}
