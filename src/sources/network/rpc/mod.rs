//! Flume's avro and thrift sources, which other agents and Flume's SDK send to. Each call is a batch, and gets OK or FAILED.

mod avro;
mod deflate;
mod ip_filter;
mod request;
mod thrift;

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::tcp::{self, Connection, Tls};
use crate::options::{Address, Section, Size};
use crate::process::listener::Stream;
use crate::process::memory::Buffer;
use crate::process::tls::{self, ServerOptions};
use crate::sources::reader::{Filled, Reader};
use crate::sources::{Context, DEFAULT_MAX_BATCH_BYTES, Source};
use deflate::Deflated;
use ip_filter::IpFilter;
use request::Request;
#[cfg(fuzzing)]
pub use request::count_events;
use thrift::Protocol;

pub const AVRO_NAMES: &[&str] = &["avro", "org.apache.flume.source.AvroSource"];
pub const THRIFT_NAMES: &[&str] = &["thrift", "org.apache.flume.source.ThriftSource"];
/// How long a call may pause, and its answer stay unread.
const TIMEOUT: Duration = Duration::from_secs(10);
const TLS_HANDSHAKE: u8 = 0x16;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Rpc")]
pub struct Options {
    /// The host to listen on. Default: 127.0.0.1.
    bind: Option<String>,
    /// The port to listen on. Required.
    port: u16,
    /// What the clients of an `avro` source are set to. Default: `none`.
    #[serde(default, rename = "compression-type")]
    compression_type: Compression,
    /// Not needed: a `thrift` source takes either, whatever this says.
    #[serde(rename = "protocol")]
    _protocol: Option<Protocol>,
    /// Whether `ipFilterRules` apply. Default: whether there are any.
    ip_filter: Option<bool>,
    /// Which clients are let in, such as `allow:ip:10.1.*,allow:name:localhost,deny:ip:*`. The first rule that matches
    /// decides. Default: all.
    ip_filter_rules: Option<IpFilter>,
    /// The largest call, after decompression. A larger one closes its connection. Default: 16MiB.
    max_request_bytes: Option<Size>,
    /// Takes TLS. Default: off.
    tls: Option<ServerOptions>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Compression {
    #[default]
    None,
    Deflate,
}

struct Rpc {
    address: Address,
    is_avro: bool,
    is_deflated: bool,
    filter: IpFilter,
    max_bytes: Size,
    tls: Tls,
}

/// What comes before a call's events.
pub struct Call {
    events: Events,
    /// Where they begin.
    start: usize,
    /// The two answers, ready to send.
    ok: Vec<u8>,
    failed: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Events {
    None,
    One,
    List,
}

pub fn build_avro(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    build(options, section, true)
}

pub fn build_thrift(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    build(options, section, false)
}

fn build(options: Options, section: &Section<'_>, is_avro: bool) -> Option<Arc<dyn Source>> {
    if options.ip_filter == Some(true) && section.get("ipFilterRules").is_absent() {
        section.get("ipFilter").error("set `ipFilterRules`, such as allow:ip:10.1.*,deny:ip:*");
    }
    let max_bytes = options.max_request_bytes.unwrap_or(DEFAULT_MAX_BATCH_BYTES);
    crate::sources::check_max_request_bytes(max_bytes, section);
    Some(Arc::new(Rpc {
        address: super::address(&section.get("bind"), options.bind.as_deref(), options.port)?,
        is_avro,
        is_deflated: is_avro && options.compression_type == Compression::Deflate,
        filter: options.ip_filter_rules.filter(|_| options.ip_filter != Some(false)).unwrap_or_default(),
        max_bytes,
        tls: Tls::new(options.tls, section),
    }))
}

#[async_trait::async_trait]
impl Source for Rpc {
    async fn run(self: Arc<Self>, context: Context) {
        tcp::serve(self, context).await;
    }

    fn addresses(&self) -> Vec<Address> {
        vec![self.address.clone()]
    }

    fn open_files(&self) -> anyhow::Result<()> {
        self.tls.open_files()
    }

    fn max_batch_bytes(&self) -> Size {
        self.max_bytes
    }
}

/// Why a connection ends. Without a cause, its client has gone.
struct Closing(Option<(u16, String)>);

impl Closing {
    fn because(code: u16, cause: impl ToString) -> Self {
        Self(Some((code, cause.to_string())))
    }
}

#[async_trait::async_trait]
impl tcp::Service for Rpc {
    async fn serve(&self, context: &Context, Connection { stream, peer, stop, .. }: Connection) {
        let served = async {
            if !self.filter.allows(peer.ip()).await {
                return Err(Closing::because(403, format!("`ipFilterRules` keep {} out", peer.ip())));
            }
            let stream = stop.run_until_cancelled(self.unwrap(stream)).await.flatten().ok_or(Closing(None))?;
            self.answer_calls(context, Reader::new(stream, stop.clone())).await
        };
        if let Err::<(), _>(Closing(Some((code, cause)))) = served.await {
            context.intake.count_answer(code, Some(&cause), Instant::now());
        }
    }
}

impl Rpc {
    /// Up to Flume 1.9, TLS is around the compression. Later it is the other way round.
    async fn unwrap(&self, stream: TcpStream) -> Option<Box<dyn Stream>> {
        let (config, mut first) = (self.tls.config(), [0]);
        if !self.is_deflated {
            return tls::accept(stream, config).await;
        }
        stream.peek(&mut first).await.ok()?;
        match config {
            Some(config) if first != [TLS_HANDSHAKE] => {
                tls::handshake(Box::new(Deflated::new(Box::new(stream))?), config).await
            }
            config => Some(Box::new(Deflated::new(tls::accept(stream, config).await?)?)),
        }
    }

    async fn answer_calls(&self, context: &Context, mut reader: Reader) -> Result<(), Closing> {
        let mut is_first = true;
        while !reader.bytes().is_empty() || reader.fill(None).await == Filled::More {
            let request = Arc::new(
                self.read_request(&mut reader, context.overflow.buffer(), std::mem::take(&mut is_first)).await?,
            );
            let is_taken = request.call.events == Events::None || context.offer(request.clone()).await.is_ok();
            let answer = if is_taken { &request.call.ok } else { &request.call.failed };
            let sent = async { reader.stream.write_all(answer).await.and(reader.stream.flush().await) };
            timeout(TIMEOUT, sent).await.ok().and_then(Result::ok).ok_or(Closing(None))?;
        }
        Ok(())
    }

    async fn read_request(&self, reader: &mut Reader, mut message: Buffer, is_first: bool) -> Result<Request, Closing> {
        let (serial, buffers) = match self.is_avro {
            true => (read_word(reader).await?, u32::from_be_bytes(read_word(reader).await?)),
            false => ([0; 4], 1),
        };
        let (mut size, limit) = (size_of::<u32>() as u64 * u64::from(buffers), self.max_bytes);
        for _ in 0..buffers {
            let mut left = if size <= limit.0 { u32::from_be_bytes(read_word(reader).await?) as usize } else { 0 };
            size += left as u64;
            if size > limit.0 {
                let cause = format!(
                    "the call is larger than maxRequestBytes, {limit}; or the client has another protocol, compression or TLS"
                );
                return Err(Closing::because(413, cause));
            }
            while left > 0 {
                wait_for(reader, 1).await?;
                let part = &reader.bytes()[..left.min(reader.bytes().len())];
                message.write_all(part).map_err(|error| Closing::because(503, error))?;
                left -= part.len();
                reader.consume(part.len());
            }
        }
        let head = message.head().map_err(|error| Closing::because(503, error))?;
        let thrift = (!self.is_avro).then(|| Protocol::of(&head));
        let call = thrift.map_or_else(|| avro::read_call(&head, serial, is_first), |thrift| thrift.read_call(&head));
        Ok(Request {
            call: call.ok_or_else(|| Closing::because(400, "the call is neither append nor appendBatch"))?,
            message,
            thrift,
        })
    }
}

async fn read_word(reader: &mut Reader) -> Result<[u8; 4], Closing> {
    wait_for(reader, 4).await?;
    let word = *reader.bytes().first_chunk().expect("they have come");
    reader.consume(4);
    Ok(word)
}

async fn wait_for(reader: &mut Reader, bytes: usize) -> Result<(), Closing> {
    while reader.bytes().len() < bytes {
        match reader.fill(Some(tokio::time::Instant::now() + TIMEOUT)).await {
            Filled::More => {}
            Filled::Late => return Err(Closing::because(408, "the call comes too slowly")),
            Filled::End | Filled::Stopped => return Err(Closing(None)),
        }
    }
    Ok(())
}
