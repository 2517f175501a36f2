//! A source as it is configured: its type, its pipeline, and the options that every type has.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Nested, Node, Section, Span};
use crate::pipeline::Pipeline;
use crate::pipeline::interceptor::Registry;
use crate::sources::{self, DEFAULT_MAX_BATCH_BYTES, Source};

/// Those of [`SourceOptions`].
const COMMON_KEYS: [&str; 4] = ["ack", "ackTimeout", "interceptors", "selector"];

pub struct SourceConfig {
    pub name: String,
    pub kind: &'static str,
    pub source: Arc<dyn Source>,
    pub pipeline: Pipeline,
    pub options: SourceOptions,
    /// The options of its type, as they are written.
    pub own_options: Vec<(String, Node)>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceOptions {
    /// What an acknowledgement, such as a 200 or an OK, means. Default: disk, or `hbase` under
    /// `MILLRACE_TEMPORARY_DISK=true`.
    pub ack: Ack,
    /// Under `ack: hbase`, how long a request waits for the sinks before it gets 504. Default: 10s.
    pub ack_timeout: Span,
    /// The chain that each event passes, in order. Default: none.
    pub interceptors: Nested,
    /// Which sinks get an event. Default: all.
    pub selector: Nested,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, serde::Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ack {
    /// The events are fsynced in the spool.
    #[default]
    Disk,
    /// The sinks have written the events. Use this if the disk dies with the pod.
    #[serde(rename = "hbase")]
    Written,
}

impl Default for SourceOptions {
    fn default() -> Self {
        let ack = if super::has_temporary_disk() { Ack::Written } else { Ack::Disk };
        Self { ack, ack_timeout: Span::seconds(10), interceptors: Nested, selector: Nested }
    }
}

impl SourceConfig {
    pub(super) fn read(name: &str, section: &Section<'_>, sinks: &[&str], registry: &Registry) -> Option<Self> {
        let options = section.read_common();
        let tuning = section.get("type").node().as_text().map_or(&[][..], sources::tuning_of);
        for key in tuning.iter().map(|key| section.get(key)).filter(|key| !key.is_absent()) {
            key.warn(format!("ignored: {}", sources::NO_TUNING));
        }
        let built =
            sources::catalog().build(&section.sharing(&COMMON_KEYS).sharing(tuning), Some(sources::DEFAULT_TYPE), &());
        let max_batch_bytes = built.as_ref().map_or(DEFAULT_MAX_BATCH_BYTES, |(_, source)| source.max_batch_bytes());
        let pipeline = Pipeline::read(name, section, sinks, max_batch_bytes, registry)?;
        let (kind, source) = built?;
        let mut own_options = if let Node::Map(entries) = section.node() { entries.clone() } else { Vec::new() };
        own_options.retain(|(key, _)| !COMMON_KEYS.iter().any(|common| common.eq_ignore_ascii_case(key)));
        Some(Self { name: name.to_owned(), kind, source, pipeline, options: options?, own_options })
    }

    /// See [`Source::open_files`].
    pub fn open_files(&self) -> anyhow::Result<()> {
        self.source.open_files().map_err(|error| anyhow::anyhow!("sources.{}.{error:#}", self.name))
    }
}
