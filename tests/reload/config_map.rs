//! Faults of the API server and of the mount.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::api_server::{ApiServer, Health};
use crate::restart::failed_start;
use crate::support::{CONFIG, Server};
use crate::*;

fn data(config: &str) -> Value {
    json!({"data": {CONFIG: config}})
}

/// A pod that is yet to be launched, with version `one` in the mount and in the API.
fn prepare() -> (Server, ApiServer) {
    let mut server = Server::prepare("");
    server.mount(&[(CONFIG, &config("one"))]);
    let api = ApiServer::start(&mut server);
    api.apply(data(&config("one")));
    (server, api)
}

/// A pod whose mount still has version `one`, while the API has gone through `versions`.
fn ahead_of_the_mount(versions: &[&str]) -> (Server, ApiServer) {
    let (mut server, api) = prepare();
    server.launch();
    for (count, version) in (1..).zip(versions) {
        api.apply(data(&config(version)));
        server.wait_for_reloads("success", count);
    }
    (server, api)
}

#[test]
fn a_pod_starts_from_its_mount_and_picks_up_the_api_when_it_returns() {
    for health in [Health::Away, Health::Hung] {
        let (mut server, api) = prepare();
        api.apply(data(&config("two")));
        api.set_health(health);
        server.launch();
        assert_eq!(server.version(), "one");
        api.set_health(Health::Up);
        if health == Health::Hung {
            // A mount that moves makes the pod ask again, rather than wait out the request that hangs.
            server.mount(&[(CONFIG, &config("two"))]);
        }
        server.wait_for_reloads("success", 1);
        assert_eq!(server.version(), "two");
    }
}

#[test]
fn a_stale_mount_undoes_nothing_and_a_newer_one_counts_while_the_api_is_away() {
    let (server, api) = ahead_of_the_mount(&["two", "three"]);
    api.set_health(Health::Away);
    server.mount(&[(CONFIG, &config("two"))]);
    server.signal("HUP");
    settle();
    assert_eq!(server.version(), "three");

    // The mount has passed version one, so this is somebody going back to it.
    server.mount(&[(CONFIG, &config("one"))]);
    server.wait_for_reloads("success", 3);
    assert_eq!(server.version(), "one");
}

#[test]
fn a_newer_mount_counts_when_the_watch_hangs() {
    let (server, api) = ahead_of_the_mount(&["two"]);
    api.set_health(Health::Hung);
    server.mount(&[(CONFIG, &config("three"))]);
    server.wait_for_reloads("success", 2);
    assert_eq!(server.version(), "three");
}

#[test]
fn a_stale_mount_undoes_nothing_after_a_container_restart_but_a_new_pod_trusts_its_mount() {
    let (mut server, api) = ahead_of_the_mount(&["two"]);
    api.set_health(Health::Away);
    server.kill();
    server.launch();
    settle();
    assert_eq!((server.version(), server.is_up_to_date()), ("two".into(), true));

    server.kill();
    server.variables.push(("MILLRACE_POD_UID".into(), "next-pod-uid".into()));
    server.launch();
    assert_eq!(server.version(), "one");
}

#[test]
fn a_mount_that_moved_on_while_the_container_was_down_counts() {
    let (mut server, api) = ahead_of_the_mount(&["two"]);
    api.set_health(Health::Away);
    server.kill();
    server.mount(&[(CONFIG, &config("three"))]);
    server.launch();
    assert_eq!(server.version(), "three");
}

#[test]
fn a_bad_version_that_the_mount_lacks_is_still_refused_after_a_restart() {
    let (mut server, api) = ahead_of_the_mount(&["two"]);
    api.apply(data(&bad_config()));
    server.wait_for_reloads("failure", 1);
    api.set_health(Health::Away);
    server.kill();
    server.launch();
    assert_eq!((server.version(), server.is_up_to_date()), ("two".into(), false));
}

#[test]
fn a_deleted_config_map_changes_nothing() {
    let (server, api) = ahead_of_the_mount(&["two"]);
    api.delete();
    server.wait_for_log("the ConfigMap was deleted");
    server.mount(&[]);
    settle();
    assert_eq!((server.version(), server.is_up_to_date()), ("two".into(), true));
}

#[test]
fn keys_stand_for_files_before_the_mount_has_them_and_after_it_should_have_lost_them() {
    let (server, api) = ahead_of_the_mount(&[]);
    let binary = json!({"version.conf": BASE64_STANDARD.encode(morphline("two"))});
    api.apply(json!({"data": {CONFIG: config_with_morphline()}, "binaryData": binary}));
    server.wait_for_reloads("success", 1);
    assert_eq!(server.version(), "two");

    server.mount(&[(CONFIG, &config_with_morphline()), ("version.conf", &morphline("two"))]);
    api.apply(data(&config_with_morphline()));
    server.wait_for_log("the ConfigMap no longer has this key");
}

#[test]
fn events_wait_for_the_api_server_and_reach_both_objects() {
    let (mut server, api) = prepare();
    api.set_health(Health::Away);
    server.launch();
    server.mount(&[(CONFIG, &bad_config())]);
    server.wait_for_reloads("failure", 1);
    api.apply(data(&(config("two") + "dataDir: elsewhere\n")));
    api.set_health(Health::Up);

    let events = api.events(4);
    let summary = |event: &Value| {
        let about = &event["involvedObject"];
        [&event["type"], &event["reason"], &about["kind"], &about["uid"]].map(|field| field.as_str().unwrap()).join(" ")
    };
    let expected = [
        "Warning ConfigRejected Pod pod-uid",
        "Warning ConfigRejected ConfigMap map-uid",
        "Normal ConfigReloaded Pod pod-uid",
        "Normal ConfigReloaded ConfigMap map-uid",
    ];
    assert_eq!(events.iter().map(summary).collect::<Vec<_>>(), expected);
    assert!(events[0]["message"].as_str().unwrap().contains("statik"));
    assert!(events[2]["message"].as_str().unwrap().contains("need a restart: dataDir"));
}

#[test]
fn an_event_quotes_neither_a_variable_nor_a_file_from_outside_the_config_map() {
    let (mut server, api) = prepare();
    server.variables.push(("TOKEN".into(), "Hunter2\"swordfish".into()));
    server.write("version.conf", "morphlines: [{id: mark, commands: [{classified {}}]}]");
    server.launch();
    api.apply(data(&config_with_morphline().replace("sinks:", "      - {type: \"${env:TOKEN}\"}\nsinks:")));
    let message = api.events(1)[0]["message"].to_string();
    assert!(message.contains("${env:TOKEN}") && message.contains("version.conf:1"), "{message}");
    assert!(!message.contains("classified") && server.log().contains("classified"), "{message}");
    let everything = (message + &server.log()).to_lowercase();
    assert!(!everything.contains("hunter2") && !everything.contains("swordfish"), "{everything}");
}

#[test]
fn a_pod_that_cannot_start_says_why_in_an_event_of_legal_length() {
    let (server, api) = prepare();
    let unknown_keys: String = (0..100).map(|number| format!("größe{number}: 1\n")).collect();
    server.mount(&[(CONFIG, &(config("one") + &unknown_keys))]);
    failed_start(&server, CONFIG);
    let message = api.events(1)[0]["message"].as_str().unwrap().to_owned();
    assert!(message.starts_with("Cannot start") && message.contains("größe0") && message.len() <= 1024, "{message}");
}
