//! A compiled configuration, and what it does to events. The server and every command share it. It is immutable and
//! needs no runtime, network or disk.

mod intake;
pub mod interceptor;
pub mod options;
mod selector;
mod signatures;
mod sink;
mod source;
mod tables;
pub mod test_case;

use std::path::PathBuf;

use crate::options::{Address, Document, Environment, Place, Reader, Report, Section, Size};
use crate::pipeline::interceptor::Registry;
use crate::spool;
use crate::spool::record::Route;
pub use intake::{Counts, EventState, Intake, InterceptorCounts, Item, Observer, Rejection};
pub use options::{Ack, Options};
pub use selector::Selector;
pub use signatures::{ChainSignatures, InterceptorSignature};
pub use sink::{Sink, Unwritten};
pub use source::{NamedInterceptor, Source};
pub use tables::{TableRows, Tables};
use test_case::TestCase;

pub const DEFAULT_DATA_DIR: &str = "millrace-data";
pub const INGEST_PORT: u16 = 5140;
pub const METRICS_PORT: u16 = 5141;
pub const ADMIN_PORT: u16 = 5142;
/// A route has 64 bits, and dead letters take one.
const MAX_SINKS: usize = 63;
const MIN_SPOOL: Size = Size(64 << 10);

pub struct Pipeline {
    pub options: Options,
    pub sources: Vec<Source>,
    pub sinks: Vec<Sink>,
    pub tests: Vec<TestCase>,
    pub signatures: ChainSignatures,
    /// Where `listen` is written, if it is: for each source, then for `metrics` and for `admin`.
    pub listen_places: Vec<Option<Place>>,
}

impl Pipeline {
    /// There is a pipeline only if the report has no errors.
    pub fn compile(document: &Document, environment: &dyn Environment, registry: &Registry) -> (Option<Self>, Report) {
        let reader = Reader::new(document, environment);
        let pipeline = Self::read(&reader.root(), registry);
        let report = reader.finish();
        (pipeline.filter(|_| !report.has_errors()), report)
    }

    fn read(root: &Section<'_>, registry: &Registry) -> Option<Self> {
        let mut options: Options = root.read()?;
        options.data_dir = options.data_dir.map(|directory| root.environment().resolve(&directory));
        options.metrics.listen = options.metrics.listen.or(&Address::loopback(METRICS_PORT));
        options.admin.listen = options.admin.listen.or(&Address::loopback(ADMIN_PORT));
        if options.spool.max_bytes < MIN_SPOOL {
            root.get("spool").get("maxBytes").error(format!("must be at least {MIN_SPOOL}"));
        }

        let (source_sections, sink_sections) =
            (named(&root.get("sources"), "source"), named(&root.get("sinks"), "sink"));
        if sink_sections.len() > MAX_SINKS {
            return root.get("sinks").fail(format!("there may be at most {MAX_SINKS} sinks"));
        }
        let sink_names: Vec<&str> = sink_sections.iter().map(|(name, _)| *name).collect();
        let sinks: Vec<_> = sink_sections.iter().map(|(name, section)| Sink::read(name, section)).collect();
        let mut sources: Vec<Option<Source>> = Vec::new();
        for (name, section) in &source_sections {
            let source = Source::read(name, section, &sink_names, registry);
            if let Some(address) = source.as_ref().map(|source| &source.options.listen)
                && let Some(other) = sources.iter().flatten().find(|other| other.options.listen.clashes_with(address))
            {
                let message = format!("the source {} already listens on {}", other.name, other.options.listen);
                section.get("listen").error(message);
            }
            sources.push(source);
        }

        let source_names: Vec<&str> = source_sections.iter().map(|(name, _)| *name).collect();
        let tests = TestCase::read_all(&root.get("tests"), &source_names);

        let sources: Vec<Source> = sources.into_iter().collect::<Option<_>>()?;
        let reachable = sources.iter().fold(0, |route, source| route | source.selector.reach());
        for (bit, (_, section)) in sink_sections.iter().enumerate() {
            if reachable & 1 << bit == 0 && !sources.is_empty() {
                section.warn("no selector sends events to this sink");
            }
        }
        let signatures = ChainSignatures::read(&root.get("sources"), &sources);
        let listeners = source_sections.into_iter().map(|(_, section)| section);
        let listens = listeners.chain(["metrics", "admin"].map(|key| root.get(key))).map(|it| it.get("listen"));
        let listen_places = listens.map(|listen| (!listen.is_absent()).then(|| listen.place())).collect();
        let sinks = sinks.into_iter().collect::<Option<_>>()?;
        Some(Self { options, sources, sinks, tests: tests?, signatures, listen_places })
    }

    pub fn source(&self, name: &str) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == name)
    }

    /// The source of that name, or with no name the only one.
    pub fn choose_source(&self, name: Option<&str>) -> Result<&Source, String> {
        let names: Vec<&str> = self.sources.iter().map(|source| &source.name[..]).collect();
        choose_source(&names, name).map(|index| &self.sources[index])
    }

    pub fn sinks_of(&self, route: Route) -> impl Iterator<Item = &Sink> {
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
    entries.iter().for_each(|(name, section)| check_name(name, section));
    entries
}

/// Names become file names and metric labels.
fn check_name(name: &str, section: &Section<'_>) {
    let is_legal = |character: char| character.is_alphanumeric() || matches!(character, '_' | '-' | '.');
    if name.is_empty() || name.len() > 100 || !name.chars().all(is_legal) {
        section.error("a name has 1 to 100 letters, digits, `_`, `-` and `.`");
    }
}
