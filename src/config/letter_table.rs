//! Where `deadLetters.table` is.

use std::sync::Arc;

use super::options::DeadLetterOptions;
use super::{SinkConfig, has_temporary_disk};
use crate::options::Section;
use crate::sinks::hbase::{OwnTable, check_table_name};

const DEFAULT_NAME: &str = "millrace_dead_letters";

/// `None` if letters stay on disk.
pub(super) fn read(section: &Section<'_>, options: &DeadLetterOptions, sinks: &[SinkConfig]) -> Option<Arc<OwnTable>> {
    let (table, sink) = (section.get("table"), section.get("sink"));
    let Some(name) = options.table.as_deref().map(str::trim).or(has_temporary_disk().then_some(DEFAULT_NAME)) else {
        return options.sink.as_ref().and_then(|_| sink.fail("has no effect without `table`"));
    };
    table.check(check_table_name(name))?;
    let destinations = || sinks.iter().flat_map(|sink| sink.sink.all_destinations());
    if destinations().any(|destination| destination.system == "HBase" && destination.table == name) {
        return table.fail("a sink writes to this table; give the dead letters one of their own");
    }
    let beside = |sink: &SinkConfig| OwnTable::beside(sink.sink.clone(), name).map(Arc::new);
    if let Some(wanted) = options.sink.as_deref().map(str::trim) {
        let Some(chosen) = sinks.iter().find(|sink| sink.name == wanted) else {
            let names: Vec<_> = sinks.iter().map(|sink| &sink.name[..]).collect();
            return sink.fail(format!("there is no sink {wanted:?}, only {}", names.join(", ")));
        };
        return beside(chosen).or_else(|| sink.fail("this sink does not write to a real HBase"));
    }
    let found = sinks.iter().find_map(beside);
    if found.is_none() && options.table.is_some() {
        if destinations().any(|destination| destination.is_embedded) {
            table.warn("no sink writes to a real HBase, so dead letters stay in the data directory");
        } else {
            table.error("needs a sink of the type hbase, on whose cluster it is kept");
        }
    }
    found
}
