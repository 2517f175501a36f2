//! A whole configuration. YAML and Flume's properties become one tree of text, and [`Config::compile`] turns that into
//! sources, pipelines and sinks. The server, a reload and every command use that one compiler.

pub mod explain;
pub mod flume;
mod letter_table;
pub mod load;
mod options;
pub mod schema;
mod signatures;
mod sink;
mod source;
mod test_case;
mod variables;
mod volume;
mod yaml;

use std::path::PathBuf;
use std::sync::Arc;

/// For plug-ins that read files.
pub use crate::options::Section;
use crate::options::{Address, Document, Environment, Place, Reader, Report, Size};
use crate::pipeline::interceptor::Registry;
use crate::sinks::hbase::OwnTable;
use crate::spool;
use crate::spool::record::Route;
pub use options::Options;
pub use signatures::{ChainSignatures, InterceptorSignature};
pub use sink::{SinkConfig, SinkOptions};
pub use source::{Ack, SourceConfig, SourceOptions};
use test_case::TestCase;

pub const DEFAULT_DATA_DIR: &str = "millrace-data";
pub const METRICS_PORT: u16 = 5141;
pub const ADMIN_PORT: u16 = 5142;
/// A route has 64 bits, and dead letters take one.
const MAX_SINKS: usize = 63;
const MIN_SPOOL: Size = Size(64 << 10);

pub struct Config {
    pub options: Options,
    pub sources: Vec<SourceConfig>,
    pub sinks: Vec<SinkConfig>,
    /// Where dead letters are kept, unless that is the data directory.
    pub letter_table: Option<Arc<OwnTable>>,
    pub tests: Vec<TestCase>,
    pub signatures: ChainSignatures,
    /// Where its port is written, if it is: for each address of a source, then for `metrics` and for `admin`.
    pub listen_places: Vec<Option<Place>>,
}

impl Config {
    /// There is a pipeline only if the report has no errors.
    pub fn compile(document: &Document, environment: &dyn Environment, registry: &Registry) -> (Option<Self>, Report) {
        let reader = Reader::new(document, environment);
        let config = Self::read(&reader.root(), registry);
        let report = reader.finish();
        (config.filter(|_| !report.has_errors()), report)
    }

    fn read(root: &Section<'_>, registry: &Registry) -> Option<Self> {
        let mut options: Options = root.read()?;
        options.data_dir = options.data_dir.map(|directory| root.environment().resolve(&directory));
        options.metrics.listen = options.metrics.listen.or(&Address::loopback(METRICS_PORT));
        options.admin.listen = options.admin.listen.or(&Address::loopback(ADMIN_PORT));
        volume::fit_spool(&mut options.spool.max_bytes, &root.get("spool").get("maxBytes"));
        if options.spool.max_bytes < MIN_SPOOL {
            root.get("spool").get("maxBytes").error(format!("must be at least {MIN_SPOOL}"));
        }

        let (source_sections, sink_sections) =
            (named(&root.get("sources"), "source"), named(&root.get("sinks"), "sink"));
        if sink_sections.len() > MAX_SINKS {
            return root.get("sinks").fail(format!("there may be at most {MAX_SINKS} sinks"));
        }
        let sink_names: Vec<&str> = sink_sections.iter().map(|(name, _)| *name).collect();
        let sinks: Vec<_> = sink_sections.iter().map(|(name, section)| SinkConfig::read(name, section)).collect();
        let mut sources: Vec<Option<SourceConfig>> = Vec::new();
        for (name, section) in &source_sections {
            let source = SourceConfig::read(name, section, &sink_names, registry);
            let earlier = sources
                .iter()
                .flatten()
                .flat_map(|it| it.source.addresses().into_iter().map(|address| (&it.name, address)));
            for address in source.iter().flat_map(|source| source.source.addresses()) {
                if let Some((other, taken)) = earlier.clone().find(|(_, taken)| taken.clashes_with(&address)) {
                    port_option(section).error(format!("the source {other} already listens on {taken}"));
                }
            }
            sources.push(source);
        }

        let source_names: Vec<&str> = source_sections.iter().map(|(name, _)| *name).collect();
        let tests = TestCase::read_all(&root.get("tests"), &source_names);

        let sources: Vec<SourceConfig> = sources.into_iter().collect::<Option<_>>()?;
        let reachable = sources.iter().fold(0, |route, source| route | source.pipeline.selector.reach());
        for (bit, (_, section)) in sink_sections.iter().enumerate() {
            if reachable & 1 << bit == 0 && !sources.is_empty() {
                section.warn("no selector sends events to this sink");
            }
        }
        let signatures = ChainSignatures::read(&root.get("sources"), &sources);
        let listening = source_sections.into_iter().zip(&sources);
        let listeners =
            listening.flat_map(|((_, section), it)| std::iter::repeat_n(section, it.source.addresses().len()));
        let listens = listeners.chain(["metrics", "admin"].map(|key| root.get(key))).map(|it| port_option(&it));
        let listen_places = listens.map(|listen| (!listen.is_absent()).then(|| listen.place())).collect();
        let sinks: Vec<_> = sinks.into_iter().collect::<Option<_>>()?;
        let letter_table = letter_table::read(&root.get("deadLetters"), &options.dead_letters, &sinks);
        Some(Self { options, sources, sinks, letter_table, tests: tests?, signatures, listen_places })
    }

    pub fn source(&self, name: &str) -> Option<&SourceConfig> {
        self.sources.iter().find(|source| source.name == name)
    }

    /// The source of that name, or with no name the only one.
    pub fn choose_source(&self, name: Option<&str>) -> Result<&SourceConfig, String> {
        let names: Vec<&str> = self.sources.iter().map(|source| &source.name[..]).collect();
        choose_source(&names, name).map(|index| &self.sources[index])
    }

    pub fn sinks_of(&self, route: Route) -> impl Iterator<Item = &SinkConfig> {
        self.sinks.iter().enumerate().filter(move |(bit, _)| route & 1 << bit != 0).map(|(_, sink)| sink)
    }

    /// Unless a flag names another.
    pub fn data_dir(&self) -> PathBuf {
        self.options.data_dir.clone().unwrap_or_else(|| DEFAULT_DATA_DIR.into())
    }

    pub fn spool_limits(&self) -> spool::Limits {
        spool::Limits {
            max_bytes: self.options.spool.max_bytes.0,
            when_letters_full: self.options.dead_letters.when_full,
        }
    }
}

/// Whether the data directory dies with the pod, which changes the defaults of `ack` and `deadLetters.table`. Not read
/// through the configuration's environment, whose values messages hide as secrets.
fn has_temporary_disk() -> bool {
    let is_off = |value: &str| ["", "false", "0"].iter().any(|off| value.trim().eq_ignore_ascii_case(off));
    std::env::var("MILLRACE_TEMPORARY_DISK").is_ok_and(|value| !is_off(&value))
}

/// `listen`, or Flume's `port` or `ports`.
fn port_option<'a>(section: &Section<'a>) -> Section<'a> {
    ["port", "ports"]
        .map(|key| section.get(key))
        .into_iter()
        .find(|port| !port.is_absent())
        .unwrap_or(section.get("listen"))
}

fn choose_source(names: &[&str], name: Option<&str>) -> Result<usize, String> {
    match name {
        None if names.len() == 1 => Ok(0),
        None => Err(format!("say which source is meant, of {}", names.join(", "))),
        Some(name) => (names.iter().position(|known| *known == name))
            .ok_or_else(|| format!("there is no source {name:?}, only {}", names.join(", "))),
    }
}

fn named<'a>(section: &Section<'a>, kind: &str) -> Vec<(&'a str, Section<'a>)> {
    let entries = section.entries();
    if entries.is_empty() {
        section.error(format!("at least one {kind} is required, as a mapping from its name to its options"));
    }
    entries.iter().for_each(|(name, section)| section.check_name(name));
    entries
}
