//! The limits on requests and connections, and that a client at one of them holds up no other.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::ingest::gzip;
use crate::raw::{connect, post, send, status};
use crate::support::{Server, eventually, get};
use crate::{EMBEDDED, config, events};

fn is_unanswered(stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let has_nothing = stream.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock);
    stream.set_nonblocking(false).unwrap();
    has_nothing
}

#[test]
fn the_size_limit_holds_however_a_request_is_sent() {
    let server = Server::start(&config("{maxRequestBytes: 1MiB}", EMBEDDED, ""));
    let padded = |size: usize| format!("[{}]", " ".repeat(size - 2));
    let chunked = |body: String| {
        let chunks = format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
        status(&send(&server, "transfer-encoding: chunked", chunks.as_bytes()))
    };
    for (size, expected) in [(1 << 20, 200), ((1 << 20) + 1, 413)] {
        assert_eq!(server.post(padded(size)).status, expected);
        assert_eq!(chunked(padded(size)), Some(expected));
        assert_eq!(server.post_with(&[("content-encoding", "gzip")], gzip(padded(size).as_bytes())).status, expected);
    }
    assert_eq!(status(&send(&server, "content-length: 99999999999\r\nexpect: 100-continue", b"")), Some(413));

    let bomb = zstd::encode_all(&vec![b' '; 1 << 20][..], 1).unwrap().repeat(10_000);
    assert_eq!(server.post_with(&[("content-encoding", "zstd")], bomb).status, 413);
    assert!(server.memory_mib("VmHWM") < 100);
}

#[test]
fn a_request_may_have_250_000_events() {
    let source = "{handler: lines, selector: {type: multiplexing, onUnmapped: skip}}";
    let server = Server::start(&config(source, EMBEDDED, ""));
    assert_eq!([250_000, 250_001].map(|count| server.post("a\n".repeat(count)).status), [200, 413]);
}

#[test]
fn a_head_may_have_256_headers_and_a_larger_one_is_told_why_not() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let with_headers = |count, value: &str| {
        let names: Vec<_> = (0..count).map(|number| format!("x-{number}")).collect();
        server.post_with(&names.iter().map(|name| (&name[..], value)).collect::<Vec<_>>(), "[]")
    };
    assert_eq!(with_headers(250, "v").status, 200);
    for answer in [with_headers(260, "v"), with_headers(3, &"v".repeat(30_000))] {
        assert!(answer.status == 431 && answer.text.contains("256 headers or 64 KiB"), "{answer:?}");
    }
}

#[test]
fn stalled_uploads_are_refused_and_hold_up_no_request_of_any_size() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let open_chunk = format!("{:x}\r\n{}\r\n", 300_000, " ".repeat(300_000));
    let mut stalled: Vec<_> = (0..8).map(|_| send(&server, "content-length: 16777216", b"[")).collect();
    stalled.extend((0..8).map(|_| send(&server, "transfer-encoding: chunked", open_chunk.as_bytes())));
    stalled.push(connect(&server));
    stalled[16].write_all(b"POST / HT").unwrap();
    for size in [5, 300_000, 2_000_000] {
        assert_eq!(server.post(events(["x".repeat(size)])).status, 200);
    }
    assert!(stalled.iter().all(is_unanswered), "the requests passed only once the stalled ones were gone");
    assert_eq!(stalled.iter().map(status).collect::<Vec<_>>(), [Some(408); 17]);
}

#[test]
fn a_request_past_the_limit_of_connections_gets_503_and_probes_still_answer() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let idle: Vec<_> = (0..4096).map(|_| connect(&server)).collect();
    for size in [5, 100_000, 10_000_000] {
        // Like most clients, it reads only once it has sent everything.
        let (mut stream, mut answer) = (send(&server, &format!("content-length: {size}"), b""), String::new());
        stream.write_all(&vec![b' '; size]).and_then(|()| stream.read_to_string(&mut answer)).unwrap();
        assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("too many connections"), "{answer}");
    }
    assert_eq!(get(&format!("http://{}/readyz", server.metrics)).status, 200);
    drop(idle);
    eventually("room", || (status(&post(&server, "[]")) == Some(200)).then_some(()));
}

#[test]
fn slow_regexes_starve_neither_probes_nor_small_requests() {
    let mut random = fastrand::Rng::with_seed(1);
    let noise: String = (0..250_000).map(|_| random.lowercase()).collect();
    // The first backtracks, and the second is linear but keeps its automaton rebuilding.
    let slow_requests = [
        (r"^(?:(a+)+\1b|quick)", events(vec!["a".repeat(60) + "!b"; 20_000])),
        ("[a-j].{20,200}@|quick", events([&noise[..]; 4])),
    ];
    for (regex, request) in slow_requests {
        let source = format!("{{interceptors: [{{type: regex_filter, regex: '{regex}'}}]}}");
        let server = Server::start(&config(&source, EMBEDDED, ""));
        let busy: Vec<_> = (0..32).map(|_| post(&server, &request.to_string())).collect();
        for _ in 0..10 {
            assert_eq!(server.post(events(["quick"])).json()["accepted"], 1);
            assert_eq!(get(&format!("http://{}/healthz", server.metrics)).status, 200);
        }
        assert_eq!(server.metric("source_events_total", &["accepted"]), 10.0);
        assert!(busy.iter().filter(|stream| is_unanswered(stream)).count() >= 24, "the slow requests went first");
    }
}

#[test]
fn interceptors_cannot_grow_a_request_without_bound() {
    let source = format!("{{interceptors: [{{type: static, key: padding, value: {}}}]}}", "x".repeat(100_000));
    let server = Server::start(&config(&source, EMBEDDED, ""));
    let answer = server.post(events(0..10_000));
    assert!(answer.status == 413 && answer.text.contains("grows past 80"), "{answer:?}");
    assert!(server.memory_mib("VmHWM") < 160);
}
