use std::os::unix::fs::PermissionsExt;

use crate::sinks::{silent_gateway, with_sinks};
use crate::support::{CONFIG, Server, get};
use crate::*;

const SAVED: &str = "millrace-data/last-good-config.json";

/// What a start on `file` prints as it fails.
pub fn failed_start(server: &Server, file: &str) -> String {
    let output = server.command(&["run", "-c", file, "--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]);
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_start_on_a_bad_configuration_runs_the_last_good_one_and_keeps_watching() {
    let mut server = Server::start(&config("one"));
    server.write("version.conf", morphline("two"));
    server.write(CONFIG, config_with_morphline());
    server.wait_for_reloads("success", 1);
    server.kill();
    server.write("version.conf", "morphlines: [");
    server.launch();
    assert_eq!((server.version(), server.reloads("failure"), server.is_up_to_date()), ("two".into(), 1, false));
    server.wait_for_log("version.conf:1: error");

    server.write("version.conf", morphline("three"));
    server.wait_for_reloads("success", 1);
    assert_eq!((server.version(), server.is_up_to_date()), ("three".into(), true));
}

#[test]
fn the_data_directory_is_found_in_a_file_that_does_not_parse() {
    let good = config("one") + "dataDir: \"${env:PLACE}\" # a volume\r\n";
    let mut server = Server::prepare(&good);
    server.variables.push(("PLACE".into(), "elsewhere".into()));
    server.launch();
    server.kill();
    server.write(CONFIG, good.replace("sources:", "sources: ["));
    server.launch();
    assert_eq!(server.log_lines("ready")[1]["data_dir"], "elsewhere");
    assert!(!server.is_up_to_date() && !server.path("millrace-data").exists());
}

#[test]
fn a_flume_file_finds_the_data_directory_that_its_channel_gave_it() {
    let (_gateway, wrong_address) = silent_gateway();
    let gateway = wrong_address.split('"').nth(1).unwrap();
    let properties = format!(
        "a.sources = r\na.channels = c\na.sinks = k\n\
         a.sources.r.type = http\na.sources.r.port = 5140\na.sources.r.channels = c\n\
         a.sources.r.interceptors = i\na.sources.r.interceptors.i.type = timestamp\n\
         a.channels.c.type = file\na.channels.c.dataDirs = channel\n\
         a.sinks.k.type = hbase2\na.sinks.k.channel = c\na.sinks.k.table = events\na.sinks.k.columnFamily = e\n\
         a.sinks.k.zookeeperQuorum = {gateway}\n"
    );
    let mut server = Server::prepare("");
    server.arguments = ["run", "-c", "flume.properties"].map(Into::into).into();
    server.variables.push(("HOME".into(), server.directory.path().display().to_string()));
    for text in [properties.clone(), properties.replace("timestamp", "timestump")] {
        server.kill();
        server.write("flume.properties", text);
        server.launch();
    }
    assert!(server.log_lines("ready")[1]["data_dir"].as_str().unwrap().ends_with("channel-millrace"));
    assert!(!server.is_up_to_date());
}

#[test]
fn a_start_that_would_orphan_a_backlog_runs_the_last_good_configuration() {
    let (_gateway, wrong_address) = silent_gateway();
    let mut server = Server::start(&with_sinks(&[sink("old", &wrong_address)]));
    server.send("waiting");
    server.kill();
    server.write(CONFIG, config("two"));
    server.launch();
    server.wait_for_log("the sink old still has 1 events");
    assert_eq!((server.metric("sink_pending_events", &["old"]), server.is_up_to_date()), (1.0, false));
}

#[test]
fn the_saved_files_are_private_and_hold_no_variable() {
    let mut server = Server::prepare(&config("\"${env:VERSION}\""));
    server.variables = vec![("VERSION".into(), "one".into())];
    server.launch();
    server.kill();
    assert_eq!(server.path(SAVED).metadata().unwrap().permissions().mode() & 0o777, 0o600);

    server.write(CONFIG, bad_config());
    server.variables = vec![("VERSION".into(), "two".into())];
    server.launch();
    assert_eq!(server.version(), "two");
}

#[test]
fn with_nothing_saved_a_bad_configuration_ends_the_start() {
    let server = Server::prepare(&bad_config());
    assert!(failed_start(&server, CONFIG).contains("millrace.yaml:4: error"));
    assert!(!server.path("millrace-data").exists());
}

#[test]
fn a_sidecar_with_nothing_to_run_passes_its_probes_and_starts_once_it_is_corrected() {
    let mut server = Server::prepare(&bad_config());
    server.variables.push(("MILLRACE_WAIT_FOR_CONFIG".into(), "true".into()));
    let (directory, log) = (server.directory.path().to_owned(), server.path("log"));
    let address_of = |purpose: &str| {
        let text = fs::read_to_string(&log).unwrap_or_default();
        let line = text.lines().find(|line| line.contains(purpose))?;
        Some(serde_json::from_str::<serde_json::Value>(line).ok()?["address"].as_str()?.to_owned())
    };
    std::thread::scope(|scope| {
        scope.spawn(|| server.launch());
        eventually("the refusal", || {
            address_of("serving the console").filter(|_| fs::read_to_string(&log).unwrap().contains("statik"))
        });
        let [metrics, admin] = ["serving metrics", "serving the console"].map(|it| address_of(it).unwrap());
        assert_eq!(get(&format!("http://{metrics}/readyz")).status, 200);
        assert!(get(&format!("http://{metrics}/metrics")).text.contains("millrace_config_last_reload_successful 0"));
        let status = get(&format!("http://{admin}/api/status"));
        assert!(status.status == 503 && status.text.contains("statik"), "{status:?}");
        assert_eq!(address_of("taking events"), None);
        fs::write(directory.join(CONFIG), config("one")).unwrap();
    });
    assert_eq!((server.version(), server.is_up_to_date()), ("one".into(), true));
}

#[test]
fn what_was_saved_for_one_file_never_stands_in_for_another() {
    let mut server = Server::start(&config("one"));
    server.kill();
    assert!(failed_start(&server, "millrace.yml").contains("millrace.yml: error: cannot read it"));
    fs::create_dir(server.path("other")).unwrap();
    server.write("other/millrace.yaml", bad_config());
    assert!(failed_start(&server, "other/millrace.yaml").contains("statik"));
}

#[test]
fn a_saved_configuration_that_is_damaged_or_from_a_newer_version_is_not_run() {
    let mut server = Server::start(&config("one"));
    server.kill();
    server.write(CONFIG, bad_config());
    let saved = fs::read_to_string(server.path(SAVED)).unwrap();
    for (text, cause) in
        [(&saved[..saved.len() / 2], "damaged"), (&saved.replace("\"format\":1", "\"format\":2"), "format 2")]
    {
        server.write(SAVED, text);
        let printed = failed_start(&server, CONFIG);
        assert!(printed.contains(cause) && printed.contains("statik"), "{printed}");
    }
}

#[test]
fn a_configuration_whose_port_cannot_be_bound_is_not_saved() {
    let mut server = Server::start(&config("one"));
    server.kill();
    let (saved, taken) = (fs::read(server.path(SAVED)).unwrap(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    server.write(CONFIG, config("two") + &format!("metrics: {{listen: '{}'}}", taken.local_addr().unwrap()));
    let output = server.command(&["run", "-c", CONFIG, "--listen", "127.0.0.1:0"]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot listen on"));
    assert!(fs::read(server.path(SAVED)).unwrap() == saved);
}

#[test]
fn a_reload_is_saved_once_its_listeners_run() {
    let mut server = Server::start(&config("one"));
    server.write(CONFIG, config("two").replace("sinks:", "  more: {listen: 0}\nsinks:"));
    server.wait_for_reloads("success", 1);
    assert_eq!(server.version(), "two");
    server.kill();
    server.write(CONFIG, bad_config());
    server.launch();
    assert_eq!(server.version(), "two");
}

#[test]
fn a_clash_of_ports_is_refused_on_a_reload_and_at_the_next_start() {
    let mut server = Server::prepare(&config("one"));
    server.launch();
    server.kill();
    // From now on the flag names the port that metrics got.
    let clashing = config("two").replace("  http:\n", &format!("  http:\n    listen: '{}'\n", server.metrics));
    server.ingest = "127.0.0.1".into();
    server.write(CONFIG, config("one").replace("  http:\n", "  http:\n    listen: 0\n"));
    server.launch();
    server.write(CONFIG, clashing);
    server.wait_for_reloads("failure", 1);
    server.wait_for_log("millrace.yaml:3: error: sources.http.listen: the source http on");
    server.kill();
    server.ingest = "127.0.0.1".into();
    server.launch();
    assert_eq!((server.version(), server.reloads("failure")), ("one".into(), 1));
}
