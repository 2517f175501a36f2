//! An OTLP receiver that keeps what it is sent, decoded with OpenTelemetry's own messages.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, Span};
use prost::Message;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Clone)]
pub struct Received {
    /// The request line and the headers.
    pub head: Vec<String>,
    pub resources: Vec<ResourceSpans>,
}

pub struct Receiver {
    pub port: u16,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Receiver {
    pub fn start(tls: Option<ServerConfig>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let receiver = Self { port: listener.local_addr().unwrap().port(), received: Arc::default() };
        let (received, tls) = (receiver.received.clone(), tls.map(Arc::new));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                _ = match tls.clone() {
                    Some(tls) => take(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &received),
                    None => take(stream, &received),
                };
            }
        });
        receiver
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn resources(&self) -> Vec<ResourceSpans> {
        self.received().into_iter().flat_map(|received| received.resources).collect()
    }

    pub fn spans(&self, name: &str) -> Vec<Span> {
        let scopes = self.resources().into_iter().flat_map(|resource| resource.scope_spans);
        scopes.flat_map(|scope| scope.spans).filter(|span| span.name == name).collect()
    }
}

fn take(stream: impl Read + Write, received: &Mutex<Vec<Received>>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.ok_or(io::ErrorKind::InvalidData)?];
    reader.read_exact(&mut body)?;
    let resources = ExportTraceServiceRequest::decode(&body[..])?.resource_spans;
    received.lock().unwrap().push(Received { head, resources });
    reader.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")?;
    reader.get_mut().flush()
}
