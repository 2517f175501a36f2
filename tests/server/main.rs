//! The server from outside, on the embedded store.

#[path = "../support/mod.rs"]
pub mod support;

#[test]
fn with_no_configuration_every_event_is_kept() {
    let mut server = support::Server::prepare("");
    server.arguments.clear();
    server.launch();
    server.wait_for_log("curl http://127.0.0.1:");
    assert_eq!(server.post(r#"[{"headers": {"app": "demo"}, "body": "hello"}]"#).status, 200);
    assert!(server.stop().success());
    let cells: Vec<_> =
        server.scan("events").iter().map(|cell| format!("{}={}", cell["column"], cell["value"])).collect();
    assert_eq!(cells, [r#""event:body"="hello""#, r#""headers:app"="demo""#]);
}
