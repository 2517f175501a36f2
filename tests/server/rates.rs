//! A source's `rateLimit`. Rates are so low that no debt is paid while a test runs.

use std::io::{Read, Write};
use std::net::SocketAddr;

use rustix::net::{AddressFamily, SocketType, bind, connect, socket};

use crate::support::{Answer, Server, eventually};
use crate::{EMBEDDED, config, events, reload, values};

/// Posts from a loopback address of its own, and gives the status.
fn post_from(server: &Server, address: &str, count: usize) -> u16 {
    let socket = socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    bind(&socket, &SocketAddr::new(address.parse().unwrap(), 0)).unwrap();
    connect(&socket, &server.ingest.parse::<SocketAddr>().unwrap()).unwrap();
    let (mut stream, body, mut start) = (std::net::TcpStream::from(socket), events(0..count).to_string(), [0; 12]);
    write!(stream, "POST / HTTP/1.1\r\nhost: x\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
    stream.read_exact(&mut start).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

fn post_as(server: &Server, token: &str, count: usize) -> Answer {
    server.post_with(&[("authorization", &format!("Bearer {token}"))], events(0..count).to_string())
}

#[test]
fn a_noisy_address_gets_429_while_others_pass() {
    let source = "{rateLimit: {events: 1, senders: [{address: 127.0.1.1}, {address: 127.0.1.0/24, bytes: 1}]}}";
    let server = Server::start(&config(source, EMBEDDED, ""));
    assert_eq!([500, 1].map(|count| post_from(&server, "127.0.0.2", count)), [200, 429]);
    assert_eq!([1, 1].map(|count| post_from(&server, "127.0.0.3", count)), [200, 200]);
    assert_eq!([500, 500].map(|count| post_from(&server, "127.0.1.1", count)), [200, 200]);
    assert_eq!([20, 1].map(|count| post_from(&server, "127.0.1.2", count)), [200, 429]);
    assert_eq!(post_from(&server, "127.0.1.3", 1), 200);
    assert_eq!((values(&server, "events").len(), server.metric("requests_total", &["429"])), (1523, 2.0));
    server.wait_for_log("the sender at 127.0.0.2 is over its rate");

    reload(&server, &config(source, EMBEDDED, "shutdown: {timeout: 1s}"));
    assert_eq!(post_from(&server, "127.0.0.2", 1), 429);
    reload(&server, &config(&source.replace("events: 1", "events: 9000"), EMBEDDED, ""));
    assert_eq!(post_from(&server, "127.0.0.2", 1), 200);
}

#[test]
fn a_noisy_token_is_told_how_long_to_wait_and_then_passes() {
    let source =
        "{bearerTokenFile: tokens, rateLimit: {by: token, events: 100, senders: [{tokenFile: slow, events: 1}]}}";
    let mut server = Server::prepare(&config(source, EMBEDDED, ""));
    server.write("tokens", "first\nsecond\nsecret-third\n");
    server.write("slow", "\u{feff}secret-third\r\n");
    server.launch();
    assert_eq!(post_as(&server, "secret-third", 500).status, 200);
    let refused = post_as(&server, "secret-third", 1);
    let wait: u64 = refused.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(refused.status == 429 && (400..=500).contains(&wait), "{refused:?}");
    assert_eq!(post_as(&server, "made-up", 1).status, 401);

    eventually("a refusal", || (post_as(&server, "first", 200).status == 429).then_some(()));
    assert_eq!(post_as(&server, "second", 1).status, 200);
    eventually("the debt to be paid", || (post_as(&server, "first", 1).status == 200).then_some(()));
    assert!(!server.log().contains("secret-third"));
}

#[test]
fn a_limit_that_cannot_work_is_refused() {
    for (limit, cause) in [
        ("{burst: 1s}", "set `requests`, `events` or `bytes`"),
        ("{by: token, events: 1}", "needs the source's `bearerTokenFile`"),
        ("{events: 0}", "rateLimit.events"),
        ("{bytes: 0}", "more than 0"),
        ("{senders: [{events: 1}]}", "one of `address` and `tokenFile`"),
        ("{senders: [{address: '10.1.*', events: 1}]}", "such as 10.1.0.0/16"),
    ] {
        let server = Server::prepare(&config(&format!("{{rateLimit: {limit}}}"), EMBEDDED, ""));
        server.expect("validate -c millrace.yaml", 1, &[cause]);
    }
}
