//! Sources start, stop and rebind on a reload.

use std::net::{TcpListener, TcpStream};

use crate::support::{CONFIG, agent, exchange, try_post};
use crate::*;

fn with_sources(sources: &str) -> String {
    format!("sources: {{{sources}}}\nsinks:\n{}", sink("events", EMBEDDED).replace("%{version}", "1"))
}

fn start(sources: &str) -> Server {
    let mut server = Server::prepare(&with_sources(sources));
    server.has_listen_flag = false;
    server.launch();
    server
}

fn reload(server: &Server, sources: &str) {
    let before = server.reloads("success");
    server.write(CONFIG, with_sources(sources));
    server.wait_for_reloads("success", before + 1);
}

fn wait_until_closed(address: &str) {
    eventually("the port to close", || TcpStream::connect(address).err());
}

fn port(address: &str) -> &str {
    address.rsplit_once(':').unwrap().1
}

#[test]
fn a_new_source_starts_and_a_removed_one_closes_its_port() {
    let server = start("http: {listen: 0}");
    reload(&server, "http: {listen: 0}, lines: {type: netcat, port: 0}");
    let lines = server.address_of("lines");
    assert_eq!(exchange(&lines, "a\n"), "OK\n");
    assert_eq!(server.metric("received_events_total", &["lines"]), 1.0);

    reload(&server, "http: {listen: 0}");
    wait_until_closed(&lines);
    server.send("b");
    assert_eq!(server.rows("events"), ["a", "b"]);
}

#[test]
fn a_source_moves_to_another_port_and_a_port_to_another_source() {
    let server = start("http: {listen: 0}");
    let first = server.ingest.clone();
    reload(&server, &format!("lines: {{type: netcat, port: {}}}, http: {{listen: 'localhost:0'}}", port(&first)));
    assert_eq!(exchange(&first, "a\n"), "OK\n");
    let answer = try_post(&agent(), &format!("http://{}/", server.address_of("http")), &[], br#"[{"body": "b"}]"#);
    assert_eq!(answer.unwrap().status, 200);
    assert_eq!(server.rows("events"), ["a", "b"]);
}

#[test]
fn a_source_can_widen_its_address_on_the_same_port() {
    let server = start("lines: {type: netcat, port: 0}");
    let port = port(&server.ingest);
    reload(&server, &format!("lines: {{type: netcat, bind: 0.0.0.0, port: {port}}}"));
    assert_eq!(exchange(&format!("127.0.0.2:{port}"), "a\n"), "OK\n");
    assert!(TcpListener::bind(format!("0.0.0.0:{port}")).is_err());
}

#[test]
fn a_port_that_is_taken_changes_nothing_until_it_is_free() {
    let server = start("http: {listen: 0}");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    server.write(CONFIG, with_sources(&format!("lines: {{type: netcat, port: {}}}", address.port())));
    server.wait_for_reloads("failure", 1);
    server.wait_for_log(&format!("{address}"));
    server.send("a");

    drop(taken);
    server.wait_for_reloads("success", 1);
    assert_eq!(exchange(&address.to_string(), "b\n"), "OK\n");
    assert_eq!(server.rows("events"), ["a", "b"]);
}

#[test]
fn only_a_change_to_its_own_options_restarts_a_source() {
    let server = start("numbers: {type: seq, totalEvents: 2}");
    let received = |count| {
        eventually("the numbers", || (server.metric("received_events_total", &[]) >= count).then_some(()));
        settle();
        assert_eq!(server.metric("received_events_total", &[]), count);
    };
    received(2.0);
    reload(&server, "numbers: {type: seq, totalEvents: 2, interceptors: [{type: host}]}");
    received(2.0);
    reload(&server, "numbers: {type: seq, totalEvents: 3}");
    received(5.0);
}
