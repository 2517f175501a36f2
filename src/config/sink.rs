//! A sink as it is configured: its type, and the options for delivery that every type has.

use std::num::{NonZeroU32, NonZeroU64};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Nested, Node, Section, Span};
use crate::sinks::{self, Group, Sink};

/// Those of [`SinkOptions`].
const COMMON_KEYS: [&str; 6] = ["batchSize", "batchDelay", "capacity", "renamedFrom", "failover", "balance"];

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
    /// The most events that may be pending; past it, requests get 503. Default: as many as the spool holds.
    pub capacity: Option<NonZeroU64>,
    /// A former name of this sink, whose backlog and dead letters it takes over. A sink on the embedded store, `logger`
    /// or `null` takes a backlog that was accepted for a real cluster only if this names it, even by its own name.
    /// Default: none.
    pub renamed_from: Option<String>,
    /// Destinations that take over, in order, while this one is away. Each has the keys that differ, or a `type` and
    /// all its own. Default: none.
    pub failover: Nested,
    /// Destinations that share the batches with this one, written like those of `failover`. Default: none.
    pub balance: Nested,
}

impl Default for SinkOptions {
    fn default() -> Self {
        // Region servers warn about, or refuse, more than 5,000 rows in a request.
        let batch_size = const { NonZeroU32::new(4000).unwrap() };
        Self {
            batch_size,
            batch_delay: Span::millis(50),
            capacity: None,
            renamed_from: None,
            failover: Nested,
            balance: Nested,
        }
    }
}

impl SinkConfig {
    pub(super) fn read(name: &str, section: &Section<'_>) -> Option<Self> {
        let options = section.read_common();
        let (kind, first) = sinks::catalog().build(&section.sharing(&COMMON_KEYS), Some(sinks::DEFAULT_TYPE), &())?;
        let (failover, balance) = (section.get("failover").items(), section.get("balance").items());
        let is_balanced = !balance.is_empty();
        if is_balanced && !failover.is_empty() {
            section
                .get("failover")
                .error("a sink has this or `balance`, whose destinations also take over from each other");
        }
        let others: Vec<_> = failover.iter().chain(&balance).map(|other| read_destination(other, section)).collect();
        let all: Vec<_> = [Some(first.clone())].into_iter().chain(others).collect::<Option<_>>()?;
        let sink = if all.len() == 1 { first } else { Arc::new(Group::new(all, is_balanced)) };
        Some(Self { name: name.to_owned(), kind, sink, options: options?, as_written: section.node().clone() })
    }

    /// Whether a reload can leave the sink's worker running.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.as_written) == (&other.name, &other.as_written) && self.sink.has_read_the_same(&*other.sink)
    }
}

fn read_destination(entry: &Section<'_>, sink: &Section<'_>) -> Option<Arc<dyn Sink>> {
    let mut node = entry.node().clone();
    if let Node::Map(own) = &mut node
        && entry.get("type").is_absent()
    {
        let is_inherited =
            |key: &str| entry.get(key).is_absent() && !COMMON_KEYS.iter().any(|it| it.eq_ignore_ascii_case(key));
        own.extend(
            sink.entries()
                .iter()
                .filter(|(key, _)| is_inherited(key))
                .map(|(key, value)| ((*key).into(), value.node().clone())),
        );
    }
    sinks::catalog().build(&entry.with_node(&node), Some(sinks::DEFAULT_TYPE), &()).map(|(_, sink)| sink)
}
