//! Under the default limits, no load takes the process past its memory budget.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use millrace::event::{Event, Identity};
use millrace::spool::disk::Directory;
use millrace::spool::{ChannelRequest, ChannelShare, Entry, Limits, Spool, WhenFull, record};

use crate::ingest::gzip;
use crate::raw::{at_once, connect, post, send, status};
use crate::support::{CONFIG, Server, eventually, get};
use crate::{EMBEDDED, KEYED, away, config, events};

const MAX_MIB: u64 = 160;
const STAMPED_LINES: &str = "{handler: lines, interceptors: [{type: timestamp}, {type: uuid}]}";

#[track_caller]
fn assert_peak_below(server: &Server, mib: u64) {
    assert!(server.memory_mib("VmHWM") < mib, "{} MiB", server.memory_mib("VmHWM"));
}

fn more_sinks(sinks: impl IntoIterator<Item = String>) -> String {
    sinks.into_iter().enumerate().map(|(number, sink)| format!("  sink{number}: {sink}\n")).collect()
}

#[test]
fn requests_of_very_many_tiny_events() {
    let server = Server::start(&config(STAMPED_LINES, &away(), ""));
    let lines = "x\n".repeat(240_000);
    assert_eq!(at_once(6, |_| status(&post(&server, &lines))), [Some(200); 6]);
    assert_peak_below(&server, 128);
}

#[test]
fn large_events_for_eight_sinks() {
    let sinks = (0..7).map(|number| if number % 2 == 0 { away() } else { EMBEDDED.into() });
    let server = Server::start(&config("{handler: blob}", EMBEDDED, &more_sinks(sinks)));
    let event = "x".repeat(9_900_000);
    assert_eq!(at_once(4, |_| status(&post(&server, &event))), [Some(200); 4]);
    eventually("the sinks that are up", || (server.sink_events("written") == 4 * 4).then_some(()));
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn large_events_for_a_regex_that_backtracks() {
    let source = r"{handler: blob, interceptors: [{type: regex_filter, regex: '^(a|b)*\1c'}]}";
    let server = Server::start(&config(source, &away(), ""));
    let event = "ab".repeat(1_000_000) + "c";
    assert_eq!(at_once(8, |_| status(&post(&server, &event))), [Some(200); 8]);
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn requests_that_grow_as_they_are_decoded() {
    let server = Server::start(&config("{handler: lines}", &away(), ""));
    let invalid = vec![0xFF; 2_600_000];
    assert_eq!(at_once(8, |_| server.post_with(&[], &invalid).json()["deadLettered"].as_u64()), [Some(1); 8]);
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn idle_connections_that_have_each_sent_a_large_request() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let request = format!("[{}]", " ".repeat(100_000));
    let answered = |stream: TcpStream| Some(stream).filter(|stream| status(stream) == Some(200)).unwrap();
    let mut idle: Vec<_> = (0..2000).map(|_| answered(post(&server, &request))).collect();
    assert_peak_below(&server, 100);

    let mut rest_of_answer = Vec::new();
    idle[0].write_all(b"POST / HTTP/1.1\r\nconnection: close\r\ncontent-length: 2\r\n\r\n[]").unwrap();
    idle[0].read_to_end(&mut rest_of_answer).unwrap();
    assert!(str::from_utf8(&rest_of_answer).unwrap().contains("HTTP/1.1 200"), "an idle connection was given up");
}

#[test]
fn unfinished_request_heads() {
    let server = Server::start(&config("{}", EMBEDDED, ""));
    let head = format!("POST / HTTP/1.1\r\nx: {}", "x".repeat(60_000));
    let begin = |mut stream: TcpStream| (stream.write_all(head.as_bytes()), stream).1;
    let unfinished: Vec<_> = (0..4000).map(|_| begin(connect(&server))).collect();
    assert_eq!(server.post(events(["small"])).status, 200);
    assert!(unfinished.iter().all(|stream| matches!(status(stream), Some(408 | 503))));
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn many_readers_of_large_dead_letters() {
    let server = Server::start(&config("{handler: blob}", KEYED, ""));
    (0..4).for_each(|_| assert_eq!(server.post("x".repeat(6_000_000)).status, 200));
    server.wait_until_delivered();
    let listed = at_once(8, |_| server.command(&["dead-letters", "list", "--json"]).stdout.len() / 6_000_000);
    assert_eq!(listed, [4; 8]);
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn compressed_requests_all_get_their_turn() {
    let server = Server::start(&config("{handler: lines}", &away(), ""));
    let compressed = gzip(format!("{}\n", "x".repeat(99_999)).repeat(40).as_bytes());
    assert_eq!(at_once(64, |_| server.post_with(&[("content-encoding", "gzip")], &compressed).status), [200; 64]);
    assert_peak_below(&server, MAX_MIB);
}

#[test]
fn a_thousand_large_requests_at_once_are_each_taken_or_told_to_retry() {
    let server = Server::start(&config("{}", &away(), "spool: {maxBytes: 128MiB, waitForRoom: 1s}"));
    let body = events(vec!["x".repeat(100_000); 10]).to_string();
    let statuses = at_once(1000, |_| status(&post(&server, &body)));
    let taken = statuses.iter().filter(|status| **status == Some(200)).count() as u64;
    assert!(statuses.iter().all(|status| matches!(status, Some(200 | 408 | 503))), "{statuses:?}");
    assert!(taken > 0 && server.sink_events("queued") == taken * 10);
    assert_peak_below(&server, MAX_MIB);
}

/// `MEMORY_MIXES=100` tries more.
#[test]
fn random_mixes_of_requests_sinks_and_slow_clients() {
    for seed in 0..std::env::var("MEMORY_MIXES").map_or(2, |count| count.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let sinks: Vec<_> =
            (0..random.usize(..8)).map(|_| random.choice([away(), EMBEDDED.into(), KEYED.into()]).unwrap()).collect();
        let masking =
            r"{handler: lines, interceptors: [{type: search_replace, searchPattern: '(y)\1', replaceString: z}]}";
        let source = random.choice([STAMPED_LINES, masking, "{handler: blob}"]).unwrap();
        let server = Server::start(&config(source, &away(), &more_sinks(sinks)));

        let connections =
            at_once(24, |client| random_client(&server, fastrand::Rng::with_seed(seed * 100 + client as u64)));
        assert_eq!(server.post("small").status, 200, "seed {seed}");
        assert_eq!(get(&format!("http://{}/healthz", server.metrics)).status, 200);
        assert!(server.memory_mib("VmHWM") < MAX_MIB, "seed {seed}: {} MiB", server.memory_mib("VmHWM"));
        drop(connections);
    }
}

/// Returns the connections that it leaves open.
fn random_client(server: &Server, mut random: fastrand::Rng) -> Vec<TcpStream> {
    let line_bytes = random.choice([1, 100, 50_000, 1_000_000, 9_900_000]).unwrap();
    let lines = (random.usize(..12_000_000) / line_bytes).clamp(1, 30_000);
    let body = format!("{}\n", "x".repeat(line_bytes)).repeat(lines);
    let answered = |stream: TcpStream| {
        assert!(matches!(status(&stream), Some(200 | 503)));
        vec![stream]
    };
    match random.u8(..7) {
        0 | 1 => answered(post(server, &body)),
        2 => {
            let packed = zstd::encode_all(body.as_bytes(), 1).unwrap();
            answered(send(server, &format!("content-encoding: zstd\r\ncontent-length: {}", packed.len()), &packed))
        }
        3 => vec![send(server, "content-length: 16777216", body.as_bytes())],
        4 => (0..300).map(|_| send(server, "transfer-encoding: chunked", b"5\r\nab")).collect(),
        5 => (0..100).flat_map(|_| answered(post(server, &" ".repeat(30_000)))).collect(),
        _ => {
            let mut never_reads = TcpStream::connect(&server.admin).unwrap();
            never_reads.write_all(b"GET /api/dead-letters/export HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
            vec![never_reads]
        }
    }
}

#[test]
fn a_backlog_of_twenty_times_the_memory_budget_waits_and_drains_in_flat_memory() {
    const BUDGET_MIB: u64 = 48;
    let mut server = Server::prepare(&config("{}", &away(), ""));
    let disk = Directory::lock(&server.path("millrace-data/spool")).unwrap();
    let spool =
        Spool::open(Arc::new(disk), Limits { max_bytes: 1 << 30, when_letters_full: WhenFull::Refuse }).unwrap();
    let channel = spool.assign(&[ChannelRequest { sink: "events", ..ChannelRequest::default() }]).unwrap()[0].id;
    let (mut records, body) = (Vec::new(), "x".repeat(1 << 16));
    (0..16).for_each(|index| record::encode(&mut records, 1, index, &Event::new([], &body[..]), None));
    let mebibyte = Entry::new(
        Identity::default(),
        None,
        vec![ChannelShare { channel, count: 16, ..ChannelShare::default() }],
        records,
    );
    (0..BUDGET_MIB * 5).for_each(|_| assert!(spool.append(&[&mebibyte; 4]).iter().all(Result::is_ok)));
    drop(spool);

    server.launch();
    eventually("batches to pile up", || (server.metric("hbase_batch_rows_count", &[]) >= 8.0).then_some(()));
    server.write(
        CONFIG,
        config("{}", "{hbase: {embedded: true}, spec: 'attr2hbase(\"t\")', onUnmapped: skip, renamedFrom: events}", ""),
    );
    server.wait_until_delivered();
    assert_eq!(server.sink_events("skipped"), 20 * BUDGET_MIB * 16);
    // A debug build's own code would take most of the budget.
    assert!(server.memory_mib("VmHWM") - server.memory_mib("RssFile") < BUDGET_MIB);
}
