//! Clients that a well-behaved HTTP library would not let a test be.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::{PATIENCE, Server};

pub fn connect(server: &Server) -> TcpStream {
    assert!(rlimit::increase_nofile_limit(16384).unwrap() >= 16384, "these tests need 16,384 open files");
    let stream = TcpStream::connect(&server.ingest).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Sends exactly these header lines and bytes, and leaves the connection open.
pub fn send(server: &Server, head: &str, body: &[u8]) -> TcpStream {
    let mut stream = connect(server);
    // The server may answer and close before it has read everything.
    _ = write!(stream, "POST / HTTP/1.1\r\nhost: x\r\n{head}\r\n\r\n").and_then(|()| stream.write_all(body));
    stream
}

pub fn post(server: &Server, body: &str) -> TcpStream {
    send(server, &format!("content-length: {}", body.len()), body.as_bytes())
}

/// `None` if the connection was closed or reset without an answer.
pub fn status(mut stream: &TcpStream) -> Option<u16> {
    let mut line = [0; 12];
    stream.read_exact(&mut line).ok()?;
    str::from_utf8(&line[9..]).ok()?.parse().ok()
}

/// Runs `count` clients side by side.
pub fn at_once<T: Send>(count: usize, client: impl Fn(usize) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let client = &client;
        let clients: Vec<_> = (0..count).map(|number| scope.spawn(move || client(number))).collect();
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    })
}
