//! Flume's netcat source: each line of a TCP stream is an event, and is answered with a line.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::tcp::{self, Connection};
use crate::event::Charset;
use crate::options::{Address, Section};
use crate::pipeline::{InputError, Processor};
use crate::sources::lines::{
    Format, LineEnds, MAX_BYTES_PER_CHARACTER, MAX_LINE_CHARACTERS, Multiline, OnInvalid, Until,
};
use crate::sources::reader::{Filled, Reader};
use crate::sources::records::{self, Shortfall};
use crate::sources::{Context, Refusal, Request, Source};

pub const NAMES: &[&str] = &["netcat", "org.apache.flume.source.NetcatSource"];
/// How long a client may leave its answers unread.
const TIMEOUT: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 2 << 10;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub struct Options {
    /// The host to listen on. Default: 127.0.0.1.
    bind: Option<String>,
    /// The port to listen on. Required.
    port: u16,
    /// The most characters in a line, with its end; up to 1,048,576. Default: 512.
    max_line_length: Option<usize>,
    /// Whether each line that is taken gets an OK. Failures are always answered. Default: true.
    ack_every_event: Option<bool>,
    /// The charset of the lines, other than UTF-16 or UTF-32. Bodies become UTF-8. Default: UTF-8.
    encoding: Option<Charset>,
    /// Joins lines, such as those of a stack trace, into one event. Default: off.
    multiline: Option<Multiline>,
}

struct Netcat {
    address: Address,
    max_line_length: usize,
    acks_every_event: bool,
    format: Arc<Format>,
}

pub fn build(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    let (max_line_length, charset) = (options.max_line_length.unwrap_or(512), options.encoding.unwrap_or_default());
    if !(1..=MAX_LINE_CHARACTERS).contains(&max_line_length) {
        section.get("max-line-length").error(format!("must be from 1 to {MAX_LINE_CHARACTERS}"));
    }
    if charset.encode("\n").is_ok_and(|end| *end != *b"\n") {
        section.get("encoding").error(format!("{charset} does not end a line with one byte; use one such as UTF-8"));
    }
    let conversion = Some((Charset::Utf8, OnInvalid::Fail));
    Some(Arc::new(Netcat {
        address: super::address(&section.get("bind"), options.bind.as_deref(), options.port)?,
        max_line_length,
        acks_every_event: options.ack_every_event != Some(false),
        format: Format {
            charset,
            ends: LineEnds::Newline,
            multiline: options.multiline,
            conversion,
            ..Format::default()
        }
        .into(),
    }))
}

#[async_trait::async_trait]
impl Source for Netcat {
    async fn run(self: Arc<Self>, context: Context) {
        tcp::serve(self, context).await;
    }

    fn addresses(&self) -> Vec<Address> {
        vec![self.address.clone()]
    }

    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        match self.find_long_line(request.body, Until::End) {
            Some(_) => Err(InputError::TooLarge(self.too_long())),
            None => records::feed(&self.format.lines(request.body, Until::End), processor),
        }
    }

    fn example(&self, address: SocketAddr) -> Option<String> {
        Some(format!("echo hello | nc -N {} {}", address.ip(), address.port()))
    }
}

#[async_trait::async_trait]
impl tcp::Service for Netcat {
    async fn serve(&self, context: &Context, Connection { stream, stop, .. }: Connection) {
        let reader = Reader::new(Box::new(stream), stop);
        Client { netcat: self, context, reader, is_answered: true, is_skipping: false }.serve().await;
    }

    fn refusal(&self) -> &'static [u8] {
        b"FAILED: too many connections\n"
    }
}

impl Netcat {
    /// Where the first line that is too long begins.
    fn find_long_line(&self, bytes: &[u8], until: Until) -> Option<usize> {
        let (mut start, limit) = (0, self.max_line_length);
        for end in memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]) {
            let (line, is_whole) = (&bytes[start..end], end < bytes.len() || until == Until::End);
            let length = || self.format.charset.decode_lossy(line).encode_utf16().count();
            if line.len() > limit * MAX_BYTES_PER_CHARACTER || is_whole && line.len() >= limit && length() >= limit {
                return Some(start);
            }
            start = end + 1;
        }
        None
    }

    /// Flume's words, which clients may look for.
    fn too_long(&self) -> String {
        format!("Event exceeds the maximum length ({} chars, including newline)", self.max_line_length)
    }
}

struct Client<'a> {
    netcat: &'a Netcat,
    context: &'a Context,
    reader: Reader,
    /// False once it has shown that it reads no answers.
    is_answered: bool,
    /// What comes up to the next newline is of a line that was refused.
    is_skipping: bool,
}

impl Client<'_> {
    async fn serve(mut self) {
        loop {
            let has_line = memchr::memchr(b'\n', self.reader.bytes()).is_some();
            let for_next_line =
                self.netcat.format.patience().filter(|_| has_line).map(|time| tokio::time::Instant::now() + time);
            match self.reader.fill(self.reader.deadline().into_iter().chain(for_next_line).min()).await {
                Filled::More => self.take(Until::LastEvent).await,
                Filled::Late if has_line => self.take(Until::LastLine).await,
                Filled::Late => self.refuse_line(408, "the line comes too slowly").await,
                Filled::End => return self.take(Until::End).await,
                Filled::Stopped => return self.take(Until::LastLine).await,
            }
            if !self.netcat.acks_every_event {
                self.reader.gather().await;
            }
        }
    }

    async fn take(&mut self, until: Until) {
        self.skip();
        while let Some(start) = self.netcat.find_long_line(self.reader.bytes(), until) {
            self.take_lines(start, Until::End).await;
            self.refuse_line(413, &self.netcat.too_long()).await;
        }
        self.take_lines(self.reader.bytes().len(), until).await;
    }

    /// While the spool has no room this waits, and TCP holds the client back.
    async fn take_lines(&mut self, length: usize, until: Until) {
        let lines = Arc::new(self.netcat.format.lines(&self.reader.bytes()[..length], until));
        self.reader.consume(lines.bytes.len());
        let result = self.context.submit(lines.clone()).await;
        let taken = match &result {
            Err(Shortfall { refusal: Refusal::Unconfirmed(_), .. }) => 0,
            Err(Shortfall { stored, .. }) => lines.lines[..*stored].last().map_or(0, |line| line.next),
            Ok(()) => lines.bytes.len(),
        };
        let count = |bytes: &[u8]| bytes.split_inclusive(|byte| *byte == b'\n').count();
        if self.netcat.acks_every_event {
            self.answer("OK\n", count(&lines.bytes[..taken])).await;
        }
        if let Err(Shortfall { refusal, .. }) = result {
            self.answer(&format!("FAILED: {refusal}\n"), count(&lines.bytes[taken..])).await;
        }
    }

    async fn refuse_line(&mut self, code: u16, cause: &str) {
        self.is_skipping = true;
        self.skip();
        self.context.intake.count_answer(code, Some(cause), Instant::now());
        self.answer(&format!("FAILED: {cause}\n"), 1).await;
    }

    fn skip(&mut self) {
        if self.is_skipping {
            let end = memchr::memchr(b'\n', self.reader.bytes());
            self.reader.consume(end.map_or(self.reader.bytes().len(), |end| end + 1));
            self.is_skipping = end.is_none();
        }
    }

    async fn answer(&mut self, line: &str, mut count: usize) {
        while count > 0 && self.is_answered {
            let part = count.min(ANSWER_BYTES / line.len() + 1);
            let written = timeout(TIMEOUT, self.reader.stream.write_all(line.repeat(part).as_bytes())).await;
            (self.is_answered, count) = (matches!(written, Ok(Ok(()))), count - part);
        }
    }
}
