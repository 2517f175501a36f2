//! Serializers turn an event into rows.

mod attr2hbase;
mod family;
mod literal;
mod lua;
mod regex;
mod simple;
mod spec;
mod template;

pub use family::SinkDefaults;
pub use spec::Spec;

use crate::java::bytes;
use crate::options::Catalog;
use crate::pipeline::template::Unusable;
pub use crate::sinks::Input;
use crate::sinks::hbase::{Increment, MAX_ROW_BYTES, Rows};

/// The serializers that a sink can name.
pub fn catalog() -> Catalog<Box<dyn Serializer>, SinkDefaults> {
    let mut catalog = Catalog::new("serializer");
    catalog.register(attr2hbase::NAMES, |options, section, _| attr2hbase::build(options, section));
    catalog.register(simple::NAMES, simple::build);
    catalog.register(regex::NAMES, regex::build);
    catalog.register(template::NAMES, template::build);
    catalog.register(lua::NAMES, lua::build);
    catalog
}

/// A pure function of event and identity: it reads no clock and no random numbers, so a retry writes the same cells.
pub trait Serializer: Send + Sync {
    /// The caller checks what this adds against HBase's limits, and removes it after an error.
    fn serialize(&self, input: &Input<'_>, output: &mut dyn Output) -> Result<(), Refusal>;

    /// The families that the configuration names. If HBase lacks one of these, events wait; any other missing family
    /// is the fault of the event that chose it.
    fn families(&self) -> Vec<String>;

    /// What it stores in a column, if its options say so.
    fn cell_type(&self, _family: &str, _qualifier: &str) -> Option<bytes::Type> {
        None
    }

    /// Whether an event may choose another table than the sink's.
    fn chooses_tables(&self) -> bool {
        false
    }

    /// Whether it gives rows [times of their own](Rows::set_time), so that each write to a cell is a version that counts.
    fn sets_times(&self) -> bool {
        false
    }

    fn has_counters(&self) -> bool {
        false
    }

    /// Whether row keys begin with a time, which sends every write to one region.
    fn keys_begin_with_time(&self) -> bool {
        false
    }
}

/// Takes what a serializer makes of one event. A table of `None` is the sink's.
pub trait Output {
    /// The row's cells go into the result. Of two in one column the later counts, and a row with none stores nothing.
    fn start_row(&mut self, table: Option<&str>, key: &[u8]) -> &mut Rows;

    fn increment(&mut self, increment: Increment<'_>) -> Result<(), Refusal>;
}

impl Input<'_> {
    /// Refuses a row before it is built, if its `parts` repeat so much of the event that they `measure` too much. None
    /// holds more than the event does, so most rows need no measuring.
    fn check_repetition(&self, parts: usize, measure: impl FnOnce() -> usize) -> Result<(), Refusal> {
        /// The most bytes of UTF-8 that a byte of another charset becomes.
        const GROWTH: usize = 3;
        let size = self.event.size();
        // An event that is itself that large was let in by `maxRequestBytes`.
        let limit = MAX_ROW_BYTES.max(2 * size);
        if parts.saturating_mul(GROWTH * size) > limit && measure() > limit {
            return Err(Refusal::Failed("the row repeats so much of the event that it is larger than 32 MiB".into()));
        }
        Ok(())
    }
}

/// Why an event yields no row. Dead letters are grouped by reason, so the reason should not quote the event.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Refusal {
    /// The serializer has no use for the event: a dead letter, or only counted under `onUnmapped: skip`.
    Unmapped(String),
    /// Always a dead letter.
    Failed(String),
}

impl From<Unusable> for Refusal {
    fn from(Unusable(reason): Unusable) -> Self {
        Self::Failed(reason)
    }
}

impl Refusal {
    pub(super) fn nothing_to_write() -> Self {
        Self::Unmapped("the event has nothing to write to any column".into())
    }
}
