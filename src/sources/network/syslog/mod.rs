//! Flume's three syslog sources.

pub mod framing;
pub mod message;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::host_names;
use super::tcp::{self, Connection, Tls};
use super::udp::{self, Datagrams};
use crate::event::{Arena, Charset};
use crate::java::date::Zone;
use crate::options::{Address, Section};
use crate::pipeline::{Decoded, InputError, Processor};
use crate::process::tls::{self, ServerOptions};
use crate::sources::reader::{Filled, Reader};
use crate::sources::records::{self, Records};
use crate::sources::{Context, Request, Source};
use framing::Frame;
use message::{CustomFormat, FormatOptions, KeptFields, Parser, STATUS};

pub const TCP_NAMES: &[&str] = &["syslogtcp", "org.apache.flume.source.SyslogTcpSource"];
pub const UDP_NAMES: &[&str] = &["syslogudp", "org.apache.flume.source.SyslogUDPSource"];
pub const MULTIPORT_NAMES: &[&str] = &["multiport_syslogtcp", "org.apache.flume.source.MultiportSyslogTCPSource"];
const EVENT_SIZES: std::ops::RangeInclusive<usize> = 10..=1 << 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Syslog")]
pub struct Options {
    /// The host to listen on. Default: 127.0.0.1.
    host: Option<String>,
    /// The port to listen on. It is required, unless the source has `ports`.
    port: Option<u16>,
    /// The ports of `multiport_syslogtcp`, as a list or with spaces between them.
    #[serde(default)]
    #[schemars(extend("type" = ["string", "array"]))]
    ports: Vec<String>,
    /// Over TCP, a line of more bytes goes on in the next event; from 10 to 1,048,576. Default: 2500.
    event_size: Option<usize>,
    /// What stays in the body: `all`, or some of `priority version timestamp hostname`. Default: none.
    #[serde(default)]
    keep_fields: KeptFields,
    /// The header that takes the client's address. Default: none.
    #[serde(rename = "clientIPHeader")]
    client_ip_header: Option<String>,
    /// The header that takes the client's name. Default: none.
    client_hostname_header: Option<String>,
    /// The header that takes the port that a message came to. Default: none.
    port_header: Option<String>,
    /// The charset of the messages. Default: UTF-8.
    #[serde(default)]
    charset: Charsets,
    /// The zone of a time that names none. Default: that of `TZ` or the machine; for `multiport_syslogtcp`, UTC.
    timezone: Option<Zone>,
    /// A form of message to try before those of the RFCs. Default: none.
    format: Option<FormatOptions>,
    /// Takes TLS. Default: off.
    tls: Option<ServerOptions>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Charsets {
    /// The charset of ports that have no other. Default: UTF-8.
    default: Charset,
    /// A charset for each of some ports. Default: none.
    port: BTreeMap<String, Charset>,
}

struct Syslog {
    addresses: Vec<Address>,
    /// For each address.
    charsets: Vec<Charset>,
    event_size: usize,
    parser: Arc<Parser>,
    ip_header: Option<String>,
    name_header: Option<String>,
    port_header: Option<String>,
    tls: Tls,
}

type ClientHeaders = Arc<[(String, String)]>;

struct Messages<B> {
    parser: Arc<Parser>,
    charset: Charset,
    bytes: B,
    frames: Vec<(Frame, ClientHeaders)>,
}

pub fn build_tcp(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    build(options, section, false, false)
}

pub fn build_udp(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    if options.tls.is_some() {
        section.get("tls").error("UDP has no TLS; use syslogtcp");
    }
    build(options, section, true, false)
}

pub fn build_multiport(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    build(options, section, false, true)
}

fn build(options: Options, section: &Section<'_>, is_udp: bool, is_multiport: bool) -> Option<Arc<dyn Source>> {
    let listed = options.ports.iter().flat_map(|text| text.split_whitespace()).map(str::parse);
    let ports: Vec<u16> = match is_multiport {
        true => {
            section.get("ports").check(listed.collect::<Result<_, _>>().map_err(|_| "expected ports, 0 to 65535"))?
        }
        false => options.port.into_iter().collect(),
    };
    if ports.is_empty() {
        return section.fail(if is_multiport { "`ports` is required" } else { "`port` is required" });
    }
    let event_size = options.event_size.unwrap_or(2500);
    if !EVENT_SIZES.contains(&event_size) {
        section.get("eventSize").error(format!("must be from {} to {}", EVENT_SIZES.start(), EVENT_SIZES.end()));
    }
    let zone = options.timezone.or(is_multiport.then(Zone::utc)).or_else(|| section.check(Zone::process()))?;
    let custom = options.format.and_then(|format| CustomFormat::new(format, &section.get("format")));
    let address =
        |port: &u16| Some(Address { is_udp, ..super::address(&section.get("host"), options.host.as_deref(), *port)? });
    Some(Arc::new(Syslog {
        addresses: ports.iter().map(address).collect::<Option<_>>()?,
        charsets: ports
            .iter()
            .map(|port| *options.charset.port.get(&port.to_string()).unwrap_or(&options.charset.default))
            .collect(),
        event_size,
        parser: Parser { is_multiport, kept: options.keep_fields, zone, custom }.into(),
        ip_header: options.client_ip_header,
        name_header: options.client_hostname_header,
        port_header: options.port_header,
        tls: Tls::new(options.tls, section),
    }))
}

#[async_trait::async_trait]
impl Source for Syslog {
    async fn run(self: Arc<Self>, context: Context) {
        if self.addresses[0].is_udp { udp::serve(&*self, context).await } else { tcp::serve(self, context).await }
    }

    fn addresses(&self) -> Vec<Address> {
        self.addresses.clone()
    }

    fn open_files(&self) -> anyhow::Result<()> {
        self.tls.open_files()
    }

    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        let max_bytes = if self.addresses[0].is_udp { *EVENT_SIZES.end() } else { self.event_size };
        records::feed(&self.messages(request.body, max_bytes, true, 0, &ClientHeaders::default()), processor)
    }

    fn example(&self, address: SocketAddr) -> Option<String> {
        let protocol = if self.addresses[0].is_udp { "udp" } else { "tcp" };
        Some(format!("logger --{protocol} -n {} -P {} hello", address.ip(), address.port()))
    }
}

impl Syslog {
    /// Those at the start of a stream's bytes.
    fn messages(
        &self,
        bytes: &[u8],
        max_bytes: usize,
        is_final: bool,
        listener: usize,
        client: &ClientHeaders,
    ) -> Messages<Vec<u8>> {
        let (frames, length) = framing::split(bytes, max_bytes, is_final);
        let frames = frames.into_iter().map(|frame| (frame, client.clone())).collect();
        Messages {
            parser: self.parser.clone(),
            charset: self.charsets[listener],
            bytes: bytes[..length].into(),
            frames,
        }
    }

    async fn client_headers(&self, peer: SocketAddr, port: u16) -> ClientHeaders {
        let name = if self.name_header.is_some() { host_names::of(peer.ip()).await } else { String::new() };
        let all = [
            (&self.port_header, port.to_string()),
            (&self.ip_header, peer.ip().to_string()),
            (&self.name_header, name),
        ];
        all.into_iter().filter_map(|(header, value)| Some((header.clone()?, value))).collect()
    }
}

#[async_trait::async_trait]
impl tcp::Service for Syslog {
    async fn serve(&self, context: &Context, Connection { stream, peer, listener, stop }: Connection) {
        let client = self.client_headers(peer, stream.local_addr().map_or(0, |address| address.port())).await;
        let Some(Some(stream)) = stop.run_until_cancelled(tls::accept(stream, self.tls.config())).await else { return };
        let mut reader = Reader::new(stream, stop);
        loop {
            let filled = reader.fill(reader.deadline()).await;
            let messages = self.messages(reader.bytes(), self.event_size, filled != Filled::More, listener, &client);
            reader.consume(messages.bytes.len());
            // While the spool has no room this waits, and TCP holds the client back.
            context.submit_or_drop(Arc::new(messages)).await;
            if matches!(filled, Filled::End | Filled::Stopped) {
                return;
            }
            reader.gather().await;
        }
    }
}

#[async_trait::async_trait]
impl udp::Service for Syslog {
    async fn records(&self, datagrams: Datagrams) -> Arc<dyn Records> {
        let (mut clients, mut frames) = (BTreeMap::new(), Vec::with_capacity(datagrams.all.len()));
        for (range, sender) in datagrams.all.iter().filter(|(range, _)| !range.is_empty()) {
            if let std::collections::btree_map::Entry::Vacant(entry) = clients.entry(sender.ip()) {
                entry.insert(self.client_headers(*sender, self.addresses[0].port.unwrap_or(0)).await);
            }
            frames.push((Frame { range: range.clone(), is_incomplete: false }, clients[&sender.ip()].clone()));
        }
        Arc::new(Messages { parser: self.parser.clone(), charset: self.charsets[0], bytes: datagrams, frames })
    }
}

impl AsRef<[u8]> for Datagrams {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl<B: AsRef<[u8]> + Send + Sync> Records for Messages<B> {
    fn count(&self) -> usize {
        self.frames.len()
    }

    fn bytes(&self) -> usize {
        self.bytes.as_ref().len()
    }

    fn is_quick(&self) -> bool {
        self.parser.custom.is_none()
    }

    fn decode<'a>(&'a self, index: usize, now: i64, arena: &'a Arena) -> Decoded<'a> {
        let (frame, client) = &self.frames[index];
        let mut event = self.parser.parse(&self.bytes.as_ref()[frame.range.clone()], self.charset, now, arena);
        if frame.is_incomplete && !event.headers.contains(STATUS) {
            event.headers.push(STATUS, "Incomplete");
        }
        client.iter().for_each(|(name, value)| event.headers.set(name, value));
        event.into()
    }
}
