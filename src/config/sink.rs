//! A sink as it is configured: its type, and the options for delivery that every type has.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Node, Section, Span};
use crate::sinks::{self, Sink};

/// Those of [`SinkOptions`].
const COMMON_KEYS: [&str; 4] = ["batchSize", "batchDelay", "capacity", "renamedFrom"];

#[derive(Clone)]
pub struct SinkConfig {
    pub name: String,
    pub kind: &'static str,
    pub sink: Arc<dyn Sink>,
    pub options: SinkOptions,
    as_written: Node,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SinkOptions {
    /// The most events in a batch. Default: 4000.
    pub batch_size: NonZeroU32,
    /// How long a batch waits to fill, unless a request is waiting for it. Default: 50ms.
    pub batch_delay: Span,
    /// The most events that may be pending. Default: as many as the spool holds.
    pub capacity: Option<NonZeroU64>,
    /// A former name of this sink, whose backlog it takes over.
    pub renamed_from: Option<String>,
}

impl Default for SinkOptions {
    fn default() -> Self {
        // Region servers warn about, or refuse, more than 5,000 rows in a request.
        let batch_size = const { NonZeroU32::new(4000).unwrap() };
        Self { batch_size, batch_delay: Span::millis(50), capacity: None, renamed_from: None }
    }
}

impl SinkConfig {
    pub(super) fn read(name: &str, section: &Section<'_>) -> Option<Self> {
        let options = section.read_common();
        let (kind, sink) = sinks::catalog().build(&section.sharing(&COMMON_KEYS), Some(sinks::DEFAULT_TYPE), &())?;
        Some(Self { name: name.to_owned(), kind, sink, options: options?, as_written: section.node().clone() })
    }

    /// Whether a reload can leave the sink's worker running.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.as_written) == (&other.name, &other.as_written) && self.sink.has_read_the_same(&*other.sink)
    }
}
