//! The `hbase` sink: its options, and how an event becomes rows of its tables.

use std::any::Any;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::FixedState;

use super::batch::RowBatch;
use super::diagnose::diagnose;
use super::known_tables::KnownTables;
use super::output::EventOutput;
use super::request_size::RequestSizes;
use super::serializer::{self, Refusal, Serializer, SinkDefaults, Spec};
use super::{Client, Connector, Error, Settings, check_table_name};
use crate::java::bytes;
use crate::options::{Nested, OnUnmapped, Section, Size};
use crate::process::panics;
use crate::sinks::{self, Batch, Destination, Diagnosis, Input, NotAdded, Part, Resources, Sink};

pub const NAMES: &[&str] = &[
    "hbase",
    "hbase2",
    "asynchbase",
    "org.apache.flume.sink.hbase.HBaseSink",
    "org.apache.flume.sink.hbase2.HBase2Sink",
    "org.apache.flume.sink.hbase.AsyncHBaseSink",
];
const DEFAULT_BATCH_BYTES: Size = Size::mib(1);
const MAX_BATCH_BYTES: Size = Size::mib(64);

#[derive(Debug, Clone, Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HBaseOptions {
    /// How to reach HBase. Required.
    hbase: Nested,
    /// The table, as `name` or `namespace:name`. Required, unless `spec` gives it.
    table: Option<String>,
    /// The family for serializers that write to one. Default: none.
    column_family: Option<String>,
    /// How an event becomes a row. Default: simple.
    serializer: Nested,
    /// Flume 0.9's one-line form, in place of `table`, `serializer` and the write options. Default: none.
    spec: Option<Spec>,
    /// What happens to an event that the serializer has no use for. Default: deadLetter.
    on_unmapped: Option<OnUnmapped>,
    /// The most bytes in a batch. Up to 64MiB is accepted, and 16MiB used; 0 stands for the default. Default: 1MiB.
    write_buffer_size: Option<Size>,
    /// With false, HBase may lose what it confirmed. Default: true.
    write_to_wal: Option<bool>,
}

pub(super) struct HBaseSink {
    pub settings: Settings,
    pub table: String,
    pub serializer: Box<dyn Serializer>,
    serializer_kind: &'static str,
    /// Those that the configuration names.
    pub families: Vec<String>,
    pub batch_bytes: usize,
    write_to_wal: bool,
    on_unmapped: OnUnmapped,
    client: OnceLock<Arc<dyn Client>>,
    pub known_tables: KnownTables,
    pub request_sizes: RequestSizes,
}

pub fn build(mut options: HBaseOptions, section: &Section<'_>, (): &()) -> Option<Arc<dyn Sink>> {
    let hbase = Settings::read(&section.get("hbase"));
    let serializer_section = section.get("serializer");
    let serializer = match &options.spec {
        Some(spec) => {
            let spelled_out = [
                ("table", true),
                ("serializer", true),
                ("writeBufferSize", spec.write_buffer_size.is_some()),
                ("writeToWal", spec.write_to_wal.is_some()),
            ];
            for (key, _) in spelled_out.into_iter().filter(|(key, in_spec)| *in_spec && !section.get(key).is_absent()) {
                section.get(key).error("`spec` sets this too; keep one of them");
            }
            options.table = Some(spec.table.clone());
            options.write_buffer_size = spec.write_buffer_size.map(Size).or(options.write_buffer_size);
            options.write_to_wal = spec.write_to_wal.or(options.write_to_wal);
            spec.build(&section.get("spec")).map(|serializer| ("spec", serializer))
        }
        None if !section.get("spec").is_absent() => return None,
        None => {
            let defaults = SinkDefaults { column_family: options.column_family };
            serializer::catalog().build(&serializer_section.sharing(&["onUnmapped"]), Some("simple"), &defaults)
        }
    };
    let on_unmapped = serializer_section.get("onUnmapped").read().flatten().or(options.on_unmapped).unwrap_or_default();

    let table = options.table.map(|table| table.trim().to_owned()).or_else(|| section.fail("`table` is required"));
    table.iter().for_each(|table| _ = section.get("table").check(check_table_name(table)));
    let batch_bytes = options.write_buffer_size.filter(|size| size.0 > 0).unwrap_or(DEFAULT_BATCH_BYTES);
    if batch_bytes > MAX_BATCH_BYTES {
        section.get("writeBufferSize").error(format!("must be at most {MAX_BATCH_BYTES}"));
    }
    if options.write_to_wal == Some(false) {
        section.get("writeToWal").warn("without its write-ahead log, HBase may lose events that it has confirmed");
    }
    let (hbase, (serializer_kind, serializer)) = (hbase?, serializer?);
    if serializer.keys_begin_with_time() && !hbase.is_embedded() {
        serializer_section
            .warn("row keys begin with a time, so one region takes every write; the template serializer can salt them");
    }
    if serializer.has_counters() && hbase.is_thrift() {
        serializer_section.warn("through the Thrift gateway, a counter counts a batch again if its reply is lost; native RPC counts exactly");
    }
    Some(Arc::new(HBaseSink {
        settings: hbase,
        table: table?,
        families: serializer.families(),
        serializer,
        serializer_kind,
        batch_bytes: batch_bytes.bytes(),
        write_to_wal: options.write_to_wal.unwrap_or(true),
        on_unmapped,
        client: OnceLock::new(),
        known_tables: KnownTables::default(),
        request_sizes: RequestSizes::default(),
    }))
}

#[async_trait::async_trait]
impl Sink for HBaseSink {
    fn new_batch(self: Arc<Self>, events: usize) -> Box<dyn Batch> {
        Box::new(RowBatch::new(self, events))
    }

    fn destination(&self) -> Option<Destination> {
        let (address, is_embedded) = (self.settings.to_string(), self.settings.is_embedded());
        Some(Destination { system: "HBase", address, table: self.table.clone(), is_embedded })
    }

    fn serializer(&self) -> Option<&'static str> {
        Some(self.serializer_kind)
    }

    fn cell_type(&self, column: &[u8]) -> Option<bytes::Type> {
        let (family, qualifier) = str::from_utf8(column).ok()?.split_once(':')?;
        self.serializer.cell_type(family, qualifier)
    }

    fn open(&self, resources: &Resources) {
        let connector = resources.shared(|| Connector::new(&resources.data_dir));
        self.client.get_or_init(|| connector.client(&self.settings, self.write_to_wal));
    }

    async fn check(&self) -> Result<(), sinks::Error> {
        self.client().check(&self.table, &self.families).await.map_err(|error| self.describe(&self.table, &error))
    }

    async fn reach(&self) -> Result<(), String> {
        self.client().reach(&self.table).await.map_err(|error| error.to_string())
    }

    async fn diagnose(&self) -> Diagnosis {
        // The embedded store takes any table and family.
        if self.settings.is_embedded() {
            return Diagnosis::default();
        }
        diagnose(&*self.open_alone(), &self.table, &self.families).await
    }

    fn has_read_the_same(&self, other: &dyn Sink) -> bool {
        (other as &dyn Any).downcast_ref::<Self>().is_some_and(|other| other.settings == self.settings)
    }

    /// The gateway takes one timestamp a request.
    fn shares_timestamps(&self) -> bool {
        self.settings.is_thrift()
    }
}

impl HBaseSink {
    /// `None` unless `sink`, or its first destination, writes to a real HBase.
    pub fn on_cluster(sink: Arc<dyn Sink>) -> Option<Arc<Self>> {
        let first: Arc<dyn Any + Send + Sync> = sinks::Group::first_of(sink);
        first.downcast::<Self>().ok().filter(|sink| !sink.settings.is_embedded())
    }

    pub fn client(&self) -> &dyn Client {
        &**self.client.get().expect("the sink is open")
    }

    /// The client of a sink that may never be opened. It is not for the embedded store.
    pub fn open_alone(&self) -> Arc<dyn Client> {
        self.client.get_or_init(|| Connector::new("").client(&self.settings, self.write_to_wal)).clone()
    }

    pub fn serialize(&self, input: &Input<'_>, output: &mut EventOutput<'_>) -> Result<(), NotAdded> {
        // A panic would come back with every retry, and stop the sink for good.
        let result = panics::contain(|| self.serializer.serialize(input, output));
        let result = result.unwrap_or_else(|| Err(Refusal::Failed("the serializer panicked".into())));
        result.and_then(|()| output.check()).map_err(|refusal| match refusal {
            Refusal::Unmapped(_) if self.on_unmapped == OnUnmapped::Skip => NotAdded::Skipped,
            Refusal::Unmapped(reason) | Refusal::Failed(reason) => NotAdded::DeadLetter(reason),
        })
    }

    /// An error that makes the events of `table` wait.
    pub fn describe(&self, table: &str, error: &Error) -> sinks::Error {
        // Only the name of a table that has existed is sure to be no event's text.
        let (is_chosen, name) = (table != self.table, table);
        let has_existed = matches!(error, Error::MissingTable | Error::TableRefused(_));
        let table =
            if !is_chosen || has_existed { format!("the table {table}") } else { "a table that events chose".into() };
        let message = match error {
            Error::MissingTable if is_chosen => {
                format!("{table} has gone; its events wait a while for it to be made anew")
            }
            Error::TableRefused(advice) if is_chosen => format!("{name}: {advice}"),
            Error::MissingTable => format!("{table} does not exist; create it, or correct the sink's `table`"),
            Error::MissingFamilies(missing) => {
                let missing: Vec<&str> =
                    self.families.iter().filter(|family| missing.contains(family)).map(String::as_str).collect();
                format!("{table} lacks the column family {}; add it, or correct the sink", missing.join(", "))
            }
            other => other.to_string(),
        };
        sinks::Error { message, needs_operator: !error.is_transient() }
    }

    /// An error that makes the counters in `table` wait.
    pub fn describe_counter(&self, table: &str, error: &Error) -> sinks::Error {
        match error {
            Error::MissingTable | Error::MissingFamilies(_) if table != self.table => {
                sinks::Error { message: format!("the counters in {table}: {error}"), needs_operator: true }
            }
            _ => self.describe(table, error),
        }
    }

    /// The part of HBase that a row needs: its table, or with `key` its region.
    pub fn part(&self, table: &str, key: Option<&[u8]>) -> Option<Part> {
        let region = key.and_then(|key| self.client().region_of(table, key));
        // The one table of a sink has no others to spare.
        (region.is_some() || self.serializer.chooses_tables())
            .then(|| Part(FixedState::default().hash_one((table, region))))
    }
}
