//! Flume's netcat source: each line of a TCP stream is an event, and is answered with a line.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::lines::{self, Lines, take_line};
use super::{Context, Request, Source};
use crate::event::Charset;
use crate::options::{Address, Section};
use crate::pipeline::{InputError, Processor};
use crate::process::listener::{Accepted, Capacity};
use crate::process::memory::{BUFFERS, Lease};

pub(super) const NAMES: &[&str] = &["netcat", "org.apache.flume.source.NetcatSource"];
const MAX_LINE_LENGTH: usize = 1 << 20;
const MAX_BYTES_PER_CHARACTER: usize = 4;
/// With an unfinished line, a read makes a batch that is still quick.
const READ_BYTES: usize = 60 << 10;
/// A connection reads or keeps this much without a lease.
const SMALL_BYTES: usize = 2 << 10;
/// How long a client may keep a lease for an unfinished line, or for answers that it does not read.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Options {
    /// The host to listen on. Default: 127.0.0.1.
    bind: Option<String>,
    /// The port to listen on. Required.
    port: u16,
    /// The most characters in a line, with its end. Default: 512.
    max_line_length: Option<usize>,
    /// Whether each line that is taken gets an OK. Default: true.
    ack_every_event: Option<bool>,
    /// The charset of the lines. Bodies become UTF-8. Default: UTF-8.
    encoding: Option<Charset>,
}

struct Netcat {
    address: Address,
    max_line_length: usize,
    acks_every_event: bool,
    charset: Charset,
}

pub(super) fn build(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    let (max_line_length, charset) = (options.max_line_length.unwrap_or(512), options.encoding.unwrap_or_default());
    if !(1..=MAX_LINE_LENGTH).contains(&max_line_length) {
        section.get("max-line-length").error(format!("must be from 1 to {MAX_LINE_LENGTH}"));
    }
    if charset.encode("\n").is_ok_and(|end| *end != *b"\n") {
        section.get("encoding").error(format!("{charset} does not end a line with one byte; use one such as UTF-8"));
    }
    let host = section.get("bind").check(options.bind.as_deref().unwrap_or("127.0.0.1").parse::<Address>())?.host;
    let address = Address { host, port: None }.or(&Address::loopback(options.port));
    Some(Arc::new(Netcat {
        address,
        max_line_length,
        acks_every_event: options.ack_every_event != Some(false),
        charset,
    }))
}

#[async_trait::async_trait]
impl Source for Netcat {
    async fn run(self: Arc<Self>, mut context: Context) {
        let (listener, context) = (context.listener.take().expect("it has an address"), Arc::new(context));
        let serve = |Accepted { mut stream, is_past_limit, stop }| {
            let (netcat, context) = (self.clone(), context.clone());
            async move {
                if is_past_limit {
                    context.intake.count_answer(503, Some("too many connections"), Instant::now());
                    _ = stream.write_all(b"FAILED: too many connections\n").await;
                } else {
                    _ = Connection { netcat: &netcat, context: &context, stream, is_answered: true }.serve(stop).await;
                }
            }
        };
        listener.accept_all(&Capacity::for_sources(), &context.stop, serve).await;
    }

    fn address(&self) -> Option<Address> {
        Some(self.address.clone())
    }

    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        match self.split_at_long_line(request.body) {
            (_, Some(_)) => Err(InputError::TooLarge(self.too_long())),
            (lines, None) => lines::feed(lines, self.charset, processor),
        }
    }

    fn example(&self, address: SocketAddr) -> Option<String> {
        Some(format!("echo hello | nc -N {} {}", address.ip(), address.port()))
    }
}

impl Netcat {
    /// The lines before the first that is too long, and if there is one, those after it.
    fn split_at_long_line<'a>(&self, lines: &'a [u8]) -> (&'a [u8], Option<&'a [u8]>) {
        let (mut rest, limit) = (lines, self.max_line_length);
        while let (start, Some(line)) = (lines.len() - rest.len(), take_line(&mut rest)) {
            if line.len() >= limit && self.charset.decode_lossy(line).encode_utf16().count() >= limit {
                return (&lines[..start], Some(rest));
            }
        }
        (lines, None)
    }

    /// Flume's words, which clients may look for.
    fn too_long(&self) -> String {
        format!("Event exceeds the maximum length ({} chars, including newline)", self.max_line_length)
    }
}

struct Connection<'a> {
    netcat: &'a Netcat,
    context: &'a Context,
    stream: TcpStream,
    /// False once the client has shown that it reads no answers.
    is_answered: bool,
}

impl Connection<'_> {
    async fn serve(mut self, stop: CancellationToken) -> io::Result<()> {
        let max_line_bytes = self.netcat.max_line_length * MAX_BYTES_PER_CHARACTER;
        let (mut unfinished, mut lease, mut is_skipping) = (Vec::new(), None::<Lease>, false);
        let mut line_began = Instant::now();
        loop {
            let patience = lease.as_ref().map_or(Duration::MAX, |_| TIMEOUT.saturating_sub(line_began.elapsed()));
            let Some(waited) = stop.run_until_cancelled(timeout(patience, self.stream.readable())).await else {
                return Ok(());
            };
            if waited.is_err() {
                self.refuse(408, "the line comes too slowly").await;
                (unfinished, lease, is_skipping) = (Vec::new(), None, true);
                continue;
            }
            if lease.is_none() {
                (lease, line_began) = (BUFFERS.try_spare_lease(3 * READ_BYTES + max_line_bytes), Instant::now());
            }
            if lease.is_none() && unfinished.len() > SMALL_BYTES {
                sleep(Duration::from_millis(10)).await;
                continue;
            }
            let start = unfinished.len();
            unfinished.reserve_exact(if lease.is_some() { READ_BYTES } else { SMALL_BYTES });
            match self.stream.try_read_buf(&mut unfinished) {
                Ok(0) => break self.take(&unfinished).await,
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ => {}
            }
            if is_skipping {
                let end = memchr::memchr(b'\n', &unfinished);
                unfinished.drain(..end.map_or(unfinished.len(), |end| end + 1));
                is_skipping = end.is_none();
            }
            if let Some(last) = memchr::memrchr(b'\n', &unfinished[start..]) {
                self.take(&unfinished[..=start + last]).await;
                unfinished.drain(..=start + last);
                line_began = Instant::now();
            }
            if unfinished.len() > max_line_bytes {
                self.refuse(413, &self.netcat.too_long()).await;
                (unfinished, is_skipping) = (Vec::new(), true);
            }
            if unfinished.len() <= SMALL_BYTES {
                (unfinished, lease) = (unfinished.clone(), None);
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn take(&mut self, mut lines: &[u8]) {
        while !lines.is_empty() {
            let (good, after_long_line) = self.netcat.split_at_long_line(lines);
            self.take_good(good).await;
            if after_long_line.is_some() {
                self.refuse(413, &self.netcat.too_long()).await;
            }
            lines = after_long_line.unwrap_or_default();
        }
    }

    /// While the spool has no room this waits, and TCP holds the client back.
    async fn take_good(&mut self, mut lines: &[u8]) {
        if lines.is_empty() {
            return;
        }
        let result = self.context.submit(Lines { bytes: lines.into(), charset: self.netcat.charset }).await;
        let count = std::iter::from_fn(|| take_line(&mut lines)).count();
        match result {
            Ok(_) if self.netcat.acks_every_event => self.answer("OK\n", count).await,
            Ok(_) => {}
            Err(refusal) => self.answer(&format!("FAILED: {refusal}\n"), count).await,
        }
    }

    async fn refuse(&mut self, code: u16, cause: &str) {
        self.context.intake.count_answer(code, Some(cause), Instant::now());
        self.answer(&format!("FAILED: {cause}\n"), 1).await;
    }

    async fn answer(&mut self, line: &str, mut count: usize) {
        while count > 0 && self.is_answered {
            let part = count.min(SMALL_BYTES / line.len() + 1);
            let written = timeout(TIMEOUT, self.stream.write_all(line.repeat(part).as_bytes())).await;
            (self.is_answered, count) = (matches!(written, Ok(Ok(()))), count - part);
        }
    }
}
