//! The answers and events that are not called a difference here are those of Flume 1.11.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use crate::support::{exchange, json_lines};
use crate::*;

const TOO_LONG: &str = "FAILED: Event exceeds the maximum length (4 chars, including newline)\n";

fn start(options: &str) -> Server {
    Server::start(&config(&format!("{{type: netcat, port: 0, {options}}}"), EMBEDDED, ""))
}

#[test]
fn each_line_is_an_event_with_an_ok_that_survives_a_kill() {
    let mut server = start("");
    assert_eq!(exchange(&server.ingest, "one\ntwo\r\n\nthree\n"), "OK\n".repeat(4));
    server.kill();
    server.launch();
    assert_eq!(values(&server, "events"), ["", "one", "three", "two\\x0D"]);
}

#[test]
fn a_line_may_come_in_pieces_and_the_last_needs_no_end() {
    let server = start("");
    let mut stream = TcpStream::connect(&server.ingest).unwrap();
    stream.set_nodelay(true).unwrap();
    for byte in "é\nend".bytes() {
        stream.write_all(&[byte]).unwrap();
        std::thread::sleep(Duration::from_millis(5));
    }
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(std::io::read_to_string(stream).unwrap(), "OK\nOK\n");
    assert_eq!(values(&server, "events"), ["\\xC3\\xA9", "end"]);
}

#[test]
fn a_long_line_fails_alone_and_length_counts_characters() {
    let server = start("max-line-length: 4");
    let answers = exchange(&server.ingest, format!("ééé\nabcd\nabc\n{}\nz\n", "x".repeat(1 << 20)));
    assert_eq!(answers, ["OK\n", TOO_LONG, "OK\n", TOO_LONG, "OK\n"].concat());
    assert_eq!(values(&server, "events").len(), 3);
    assert_eq!(server.metric("requests_total", &["413"]), 2.0);
}

#[test]
fn text_becomes_utf8_and_a_line_that_is_no_text_is_a_dead_letter() {
    let latin = start("encoding: ISO-8859-1, ack-every-event: false");
    assert_eq!(exchange(&latin.ingest, b"caf\xE9\n"), "");
    assert_eq!(values(&latin, "events"), ["caf\\xC3\\xA9"]);

    let server = start("");
    assert_eq!(exchange(&server.ingest, b"caf\xE9\ntea\n"), "OK\nOK\n");
    assert_eq!(values(&server, "events"), ["tea"]);
    let letters = || json_lines(&server.command(&["dead-letters", "list", "--json"]).stdout).pop();
    assert!(eventually("the letter", letters).to_string().contains("not valid UTF-8"));
}

#[test]
fn a_full_spool_holds_the_client_back_and_loses_no_line() {
    let full = |sink: &str| config("{type: netcat, port: 0}", sink, "spool: {maxBytes: 1MiB, waitForRoom: 50ms}");
    let server = Server::start(&full(&away()));
    let lines: String = (0..10_000).map(|number| format!("{number:0200}\n")).collect();
    std::thread::scope(|scope| {
        let client = scope.spawn(|| exchange(&server.ingest, &lines));
        server.wait_for_log("requests are being refused");
        assert!(!client.is_finished());
        reload(&server, &full(&crate::taking_over(EMBEDDED, "events")));
        assert!(client.join().unwrap() == "OK\n".repeat(10_000));
    });
    assert!(values(&server, "events").into_iter().eq(lines.lines()));
}

#[test]
fn an_idle_client_does_not_hold_up_a_stop() {
    let mut server = start("");
    let mut client = BufReader::new(TcpStream::connect(&server.ingest).unwrap());
    client.get_mut().write_all(b"one\nhalf").unwrap();
    assert_eq!(client.read_line(&mut String::new()).unwrap(), "OK\n".len());
    assert!(server.stop().success());
    assert_eq!(client.lines().count(), 0);
    assert_eq!(server.scan("events").len(), 1);
}

#[test]
fn explain_and_validate_know_its_options() {
    let server = Server::prepare(&config("{type: netcat, port: 4444, max-line-length: 4}", EMBEDDED, ""));
    let explain = |sample: &str| {
        server.write("sample", sample);
        server.command(&["explain", "-c", CONFIG, "--json", "sample"])
    };
    assert_eq!(json_lines(&explain("a\nb").stdout)[1]["cells"][0]["value"], "b");
    assert!(String::from_utf8_lossy(&explain("abcd").stderr).contains("exceeds the maximum length"));

    for (source, problem) in [
        ("{type: netcat}", "port"),
        ("{type: netcat, port: 1, handler: lines}", "handler"),
        ("{type: netcat, port: 1, encoding: UTF-16}", "does not end a line with one byte"),
        ("{type: netcat, port: 5141}", "5141"),
        ("{type: netkat, port: 1}", "netcat"),
    ] {
        server.write(CONFIG, config(source, EMBEDDED, ""));
        let output = server.command(&["validate", "-c", CONFIG]);
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(!output.status.success() && text.contains("yaml:2") && text.contains(problem), "{text}");
    }
}
