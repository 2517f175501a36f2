use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use millrace::event::{Event, Identity};
use millrace::spool::disk::Directory;
use millrace::spool::{Entry, LaneRequest, Limits, Share, Spool, WhenFull, record};

use crate::ingest::gzip;
use crate::support::{CONFIG, PATIENCE, Server, eventually, get};
use crate::{EMBEDDED, away, config, events};

fn send(server: &Server, head: &str, body: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(&server.ingest).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The server may answer and close before it has read everything.
    _ = write!(stream, "POST / HTTP/1.1\r\nhost: x\r\n{head}\r\n\r\n").and_then(|()| stream.write_all(body));
    stream
}

fn status(mut stream: TcpStream) -> Option<u16> {
    let mut line = [0; 12];
    stream.read_exact(&mut line).ok()?;
    str::from_utf8(&line[9..]).ok()?.parse().ok()
}

#[test]
fn the_size_limit_holds_however_a_request_is_sent() {
    let server = Server::start(&config("{maxRequestBytes: 1MiB}", EMBEDDED, ""));
    let padded = |size: usize| format!("[{}]", " ".repeat(size - 2));
    let chunked = |body: String| {
        status(send(
            &server,
            "transfer-encoding: chunked",
            format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len()).as_bytes(),
        ))
    };
    for (size, expected) in [(1 << 20, 200), ((1 << 20) + 1, 413)] {
        assert_eq!(server.post(padded(size)).status, expected);
        assert_eq!(chunked(padded(size)), Some(expected));
        assert_eq!(server.post_with(&[("content-encoding", "gzip")], gzip(padded(size).as_bytes())).status, expected);
    }
    assert_eq!(status(send(&server, "content-length: 99999999999\r\nexpect: 100-continue", b"")), Some(413));
    assert_eq!(status(send(&server, &format!("x: {}", "x".repeat(300_000)), b"")), Some(431));

    let bomb = zstd::encode_all(&vec![b' '; 1 << 20][..], 1).unwrap().repeat(10_000);
    assert_eq!(server.post_with(&[("content-encoding", "zstd")], bomb).status, 413);
    assert!(server.memory_mib("VmHWM") < 100);
}

#[test]
fn a_stalled_upload_is_refused_and_holds_up_nobody() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let stalled: Vec<_> = (0..2).map(|_| send(&server, "content-length: 16000000", b"[")).collect();
    assert_eq!(server.post(events(["quick"])).status, 200);
    assert_eq!(stalled.into_iter().map(status).collect::<Vec<_>>(), [Some(408); 2]);
}

#[test]
fn connections_past_the_limit_get_503_and_probes_still_answer() {
    assert!(rlimit::increase_nofile_limit(8192).unwrap() >= 8192, "this test needs 8,192 open files");
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let idle: Vec<_> = (0..4096).map(|_| TcpStream::connect(&server.ingest).unwrap()).collect();
    assert_eq!(status(TcpStream::connect(&server.ingest).unwrap()), Some(503));
    assert_eq!(get(&format!("http://{}/readyz", server.metrics)).status, 200);
    drop(idle);
    eventually("room", || (status(send(&server, "content-length: 2", b"[]")) == Some(200)).then_some(()));
}

#[test]
fn a_thousand_large_requests_at_once_stay_within_the_charts_memory_limit() {
    rlimit::increase_nofile_limit(8192).unwrap();
    let server = Server::start(&config("{}", &away(), "spool: {maxBytes: 128MiB, waitForRoom: 1s}"));
    let body = events(vec!["x".repeat(100_000); 20]).to_string();
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let post = || status(send(&server, &format!("content-length: {}", body.len()), body.as_bytes()));
        (0..1000)
            .map(|_| scope.spawn(post))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|client| client.join().unwrap())
            .collect()
    });
    let taken = statuses.iter().filter(|status| **status == Some(200)).count() as u64;
    assert!(taken > 0 && statuses.iter().flatten().all(|status| matches!(status, 200 | 408 | 503)));
    assert_eq!(server.sink_events("queued"), taken * 20);
    assert!(server.memory_mib("VmHWM") < 256, "{} MiB", server.memory_mib("VmHWM"));
}

#[test]
fn a_slow_regex_starves_neither_probes_nor_other_requests() {
    let server =
        Server::start(&config(r"{interceptors: [{type: regex_filter, regex: '^(?:(a+)+\1b|quick)'}]}", EMBEDDED, ""));
    let slow = events(vec!["a".repeat(60) + "!b"; 20_000]).to_string();
    let busy: Vec<_> =
        (0..4).map(|_| send(&server, &format!("content-length: {}", slow.len()), slow.as_bytes())).collect();
    assert_eq!(server.post(events(["quick"])).json()["accepted"], 1);
    assert_eq!(server.post(events(["a".repeat(60) + "!b"])).json()["deadLettered"], 1);
    assert_eq!(get(&format!("http://{}/healthz", server.metrics)).status, 200);
    assert_eq!(server.metric("received_events_total", &[]), 2.0, "the slow requests are still running");
    drop(busy);
}

#[test]
fn interceptors_cannot_grow_a_request_without_bound() {
    let source = format!("{{interceptors: [{{type: static, key: padding, value: {}}}]}}", "x".repeat(100_000));
    let answer = Server::start(&config(&source, EMBEDDED, "")).post(events(0..10_000));
    assert!(answer.status == 413 && answer.text.contains("grow the request past 64"), "{answer:?}");
}

#[test]
fn a_backlog_of_twenty_times_the_memory_budget_waits_and_drains_in_flat_memory() {
    const BUDGET_MIB: u64 = 48;
    let mut server = Server::prepare(&config("{}", &away(), ""));
    let disk = Directory::lock(&server.path("millrace-data/spool")).unwrap();
    let spool =
        Spool::open(Arc::new(disk), Limits { max_bytes: 1 << 30, when_letters_full: WhenFull::Refuse }).unwrap();
    let lane = spool.assign(&[LaneRequest { sink: "events", ..LaneRequest::default() }]).unwrap()[0].id;
    let (mut records, body) = (Vec::new(), "x".repeat(1 << 16));
    (0..16).for_each(|index| record::encode(&mut records, 1, index, &Event::new([], &body[..]), None));
    let mebibyte = Entry::new(Identity::default(), None, vec![Share { lane, count: 16, ..Share::default() }], records);
    (0..BUDGET_MIB * 5).for_each(|_| assert!(spool.append(&[&mebibyte; 4]).iter().all(Result::is_ok)));
    drop(spool);

    server.launch();
    eventually("batches to pile up", || (server.metric("hbase_batch_rows_count", &[]) >= 12.0).then_some(()));
    server.write(CONFIG, config("{}", "{hbase: {embedded: true}, spec: 'attr2hbase(\"t\")', onUnmapped: skip}", ""));
    server.wait_until_delivered();
    assert_eq!(server.sink_events("skipped"), 20 * BUDGET_MIB * 16);
    // A debug build's own code would take most of the budget.
    assert!(server.memory_mib("VmHWM") - server.memory_mib("RssFile") < BUDGET_MIB);
}
