use std::fs::{self, File};
use std::io::Write;

use crate::support::{CONFIG, Server};
use crate::*;

#[test]
fn a_file_that_is_replaced_or_rewritten_takes_effect() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, config("two"));
    server.wait_for_reloads("success", 1);
    assert_eq!(server.version(), "two");

    let modified = server.path(CONFIG).metadata().unwrap().modified().unwrap();
    fs::write(server.path(CONFIG), config("six")).unwrap();
    File::open(server.path(CONFIG)).unwrap().set_modified(modified).unwrap();
    server.wait_for_reloads("success", 2);
    assert_eq!(server.version(), "six");
}

#[test]
fn unchanged_contents_cause_no_reload_even_on_sighup() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, config("one"));
    settle();
    server.signal("HUP");
    server.wait_for_log("the configuration is unchanged");
    assert_eq!((server.reloads("success"), server.reloads("failure")), (0, 0));
}

#[test]
fn sighup_does_not_end_a_server_on_the_built_in_configuration() {
    let mut server = Server::prepare("");
    server.arguments.clear();
    server.launch();
    server.signal("HUP");
    server.wait_for_log("ignoring SIGHUP");
    assert!(server.stop().success());
}

#[test]
fn a_bad_file_is_reported_once_and_going_back_clears_the_failure() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, bad_config());
    server.wait_for_reloads("failure", 1);
    server.write(CONFIG, bad_config());
    settle();
    assert_eq!(server.log().matches("millrace.yaml:4: error").count(), 1);
    assert_eq!((server.version(), server.reloads("failure"), server.is_up_to_date()), ("one".into(), 1, false));

    server.write(CONFIG, config("one"));
    server.wait_for_reloads("success", 1);
    assert!(server.is_up_to_date());
}

#[test]
fn a_deleted_file_leaves_the_configuration_in_force() {
    let server = Server::start(&config("one"));
    fs::remove_file(server.path(CONFIG)).unwrap();
    server.wait_for_reloads("failure", 1);
    assert_eq!(server.version(), "one");
    server.write(CONFIG, config("two"));
    server.wait_for_reloads("success", 1);
}

#[test]
#[cfg(target_os = "linux")]
fn a_valid_half_of_a_file_is_not_loaded_unless_sighup_asks() {
    let server = Server::start(&config("one"));
    let mut file = File::create(server.path(CONFIG)).unwrap();
    write!(file, "sinks:\n{}sources:\n  http:\n    ack: disk\n", sink("events", EMBEDDED)).unwrap();
    settle();
    assert_eq!((server.reloads("success"), server.reloads("failure")), (0, 0));

    writeln!(file, "    interceptors:\n      - {{type: static, key: version, value: two}}").unwrap();
    server.signal("HUP");
    server.wait_for_reloads("success", 1);
    assert_eq!(server.version(), "two");

    writeln!(file, "      - {{type: static, key: version, value: three, preserveExisting: false}}").unwrap();
    drop(file);
    server.wait_for_reloads("success", 2);
    assert_eq!(server.version(), "three");
}

#[test]
fn a_file_that_a_refused_configuration_named_is_followed() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, config_with_morphline());
    server.wait_for_reloads("failure", 1);
    server.write("version.conf", "morphlines: [");
    server.wait_for_reloads("failure", 2);
    for (count, version) in [(1, "two"), (2, "three")] {
        server.write("version.conf", morphline(version));
        server.wait_for_reloads("success", count);
        assert_eq!(server.version(), version);
    }
}

#[test]
fn a_new_file_in_a_named_directory_counts_and_a_hidden_one_does_not() {
    let mut server = Server::prepare(&config_with_morphline());
    let grok =
        r#"{grok {dictionaryFiles: [patterns], expressions {message: "%{KIND:version}"}, findSubstrings: true}}"#;
    server.write(
        "version.conf",
        format!("morphlines: [{{id: mark, commands: [{{setValues {{message: probe}}}}, {grok}]}}]"),
    );
    fs::create_dir(server.path("patterns")).unwrap();
    server.write("patterns/a", "KIND pro");
    server.launch();
    server.write("patterns/.a.swp", "KIND p");
    settle();
    assert_eq!(server.reloads("success"), 0);
    server.write("patterns/b", "KIND probe");
    server.wait_for_reloads("success", 1);
    assert_eq!(server.version(), "probe");
}

#[test]
fn the_kubelets_swap_changes_all_files_in_one_reload() {
    let mut server = Server::prepare("");
    server.mount(&[(CONFIG, &config("one"))]);
    server.launch();
    for (count, version) in [(1, "two"), (1, "two"), (2, "three")] {
        server.mount(&[(CONFIG, &config_with_morphline()), ("version.conf", &morphline(version))]);
        server.wait_for_reloads("success", count);
        assert_eq!(server.version(), version);
    }
    assert_eq!(server.reloads("failure"), 0);
}

#[test]
fn settings_that_need_a_restart_are_named_and_the_rest_applies() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, config("two") + "dataDir: elsewhere\n");
    server.wait_for_reloads("success", 1);
    let warnings = server.log_lines("these settings need a restart; the rest is in force");
    assert_eq!(warnings[0]["settings"], "dataDir");
    assert_eq!(server.version(), "two");
    assert!(!server.path("elsewhere").exists());
}

#[test]
fn a_configuration_that_waits_for_its_token_file_applies_when_that_arrives() {
    let server = Server::start(&config("one"));
    server.write(CONFIG, config("two").replace("  http:\n", "  http:\n    bearerTokenFile: tokens\n"));
    server.wait_for_reloads("failure", 1);
    server.write("tokens", "open-sesame");
    server.wait_for_reloads("success", 1);
    assert_eq!(server.post("[]").status, 401);
}
