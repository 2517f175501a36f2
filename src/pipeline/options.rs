//! The configuration file's own keys, as they are written. Interceptors, serializers and `hbase:` have theirs
//! beside their code.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Address, Nested, OnUnmapped, Size, Span};
use crate::sinks::hbase::serializer::Spec;
use crate::spool::WhenFull;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    /// Where events come from, by name. Required.
    pub sources: Nested,
    /// Where events go, by name. Required.
    pub sinks: Nested,
    /// Holds the spool, the dead letters and the embedded store. Default: millrace-data, in the working directory.
    pub data_dir: Option<PathBuf>,
    /// The events on disk that wait for HBase.
    pub spool: SpoolOptions,
    /// The events that a stage could not take.
    pub dead_letters: DeadLetterOptions,
    /// Serves /metrics, /healthz and /readyz. Default: 127.0.0.1:5141.
    pub metrics: ListenerOptions,
    /// Serves the admin API and the console, which show event contents. Default: 127.0.0.1:5142.
    pub admin: ListenerOptions,
    /// What happens after SIGTERM.
    pub shutdown: ShutdownOptions,
    /// Requests and their expected results, which `millrace test` and every reload check. Default: none.
    pub tests: Nested,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SpoolOptions {
    /// The most disk that events and dead letters may take together. Default: 1GiB.
    pub max_bytes: Size,
    /// How long a request waits for room in a full spool before it gets 503. Default: 3s.
    pub wait_for_room: Span,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DeadLetterOptions {
    /// What happens once they take half of `spool.maxBytes`. Default: refuse.
    pub when_full: WhenFull,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ListenerOptions {
    /// The address to listen on.
    pub listen: Address,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShutdownOptions {
    /// How long requests are still taken after readiness fails, while load balancers catch up. Default: 0s.
    pub delay: Span,
    /// How long, after the delay, requests may finish and the spool may drain. Default: 20s.
    pub timeout: Span,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceOptions {
    /// The address to listen on. Default: 127.0.0.1:5140.
    pub listen: Address,
    /// What a 200 means. Default: disk.
    pub ack: Ack,
    /// Under `ack: hbase`, how long a request waits for HBase before it gets 504. Default: 10s.
    pub ack_timeout: Span,
    /// How a request becomes events: json, lines or blob. Default: json.
    pub handler: Nested,
    /// The largest request, after decompression. Default: 16MiB.
    pub max_request_bytes: Size,
    /// The chain that each event passes, in order. Default: none.
    pub interceptors: Nested,
    /// Which sinks get an event. Default: all.
    pub selector: Nested,
    /// Serves HTTPS. Default: off.
    pub tls: Option<TlsOptions>,
    /// A file of tokens, one a line. Requests must then send one as `Authorization: Bearer`. Default: none.
    pub bearer_token_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ack {
    /// The events are fsynced in the spool.
    #[default]
    Disk,
    /// The events are in HBase.
    HBase,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TlsOptions {
    /// The certificate chain, in PEM.
    pub cert_file: PathBuf,
    /// The private key, in PEM.
    pub key_file: PathBuf,
    /// Clients must show a certificate from one of these authorities, in PEM. Default: none is asked for.
    pub client_ca_file: Option<PathBuf>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ReplicatingOptions {
    /// The sinks that get every event. Default: all.
    pub sinks: Option<Vec<String>>,
    /// Sinks that miss events rather than cause a 503. Default: none.
    pub optional: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct MultiplexingOptions {
    /// The header whose value chooses the sinks. Default: flume.selector.header.
    pub header: Option<String>,
    /// The sinks for each value. Default: none.
    pub mapping: BTreeMap<String, Vec<String>>,
    /// The sinks for a missing, blank or unmapped value. Default: none.
    pub default: Vec<String>,
    /// Further sinks for each value, which miss events rather than cause a 503. Default: none.
    pub optional: BTreeMap<String, Vec<String>>,
    /// What happens to an event with no sink. Default: deadLetter.
    pub on_unmapped: OnUnmapped,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SinkOptions {
    /// How to reach HBase. Required.
    pub hbase: Nested,
    /// The table, as `name` or `namespace:name`. Required, unless `spec` gives it.
    pub table: Option<String>,
    /// The family for serializers that write to one.
    pub column_family: Option<String>,
    /// How an event becomes a row. Default: simple.
    pub serializer: Nested,
    /// Flume 0.9's one-line form, in place of `table`, `serializer` and the write options.
    pub spec: Option<Spec>,
    /// What happens to an event that the serializer has no use for. Default: deadLetter.
    pub on_unmapped: Option<OnUnmapped>,
    /// The most bytes in a batch; 0 is the default. Default: 1MiB.
    pub write_buffer_size: Option<Size>,
    /// The most events in a batch. Default: 4000.
    pub batch_size: Option<std::num::NonZeroU32>,
    /// How long a batch waits to fill, unless a request is waiting for it. Default: 50ms.
    pub batch_delay: Option<Span>,
    /// With false, HBase may lose what it confirmed. Default: true.
    pub write_to_wal: Option<bool>,
    /// The most events that may be pending. Default: as many as the spool holds.
    pub capacity: Option<std::num::NonZeroU64>,
    /// A former name of this sink, whose backlog it takes over.
    pub renamed_from: Option<String>,
}

impl Default for SpoolOptions {
    fn default() -> Self {
        Self { max_bytes: Size::mib(1024), wait_for_room: Span::seconds(3) }
    }
}

impl Default for ShutdownOptions {
    fn default() -> Self {
        Self { delay: Span::seconds(0), timeout: Span::seconds(20) }
    }
}

impl Default for SourceOptions {
    fn default() -> Self {
        Self {
            listen: Address::default(),
            ack: Ack::Disk,
            ack_timeout: Span::seconds(10),
            handler: Nested,
            max_request_bytes: Size::mib(16),
            interceptors: Nested,
            selector: Nested,
            tls: None,
            bearer_token_file: None,
        }
    }
}
