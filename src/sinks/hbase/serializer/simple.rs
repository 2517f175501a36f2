//! Flume's `SimpleHBase2EventSerializer`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Input, Output, Refusal, Serializer, SinkDefaults, literal};
use crate::java::bytes;
use crate::options::Section;
use crate::pipeline::template::Generated;
use crate::sinks::hbase::{Chosen, Increment};

pub(super) const NAMES: &[&str] = &[
    "simple",
    "org.apache.flume.sink.hbase2.SimpleHBase2EventSerializer",
    "org.apache.flume.sink.hbase.SimpleHbaseEventSerializer",
    "org.apache.flume.sink.hbase.SimpleAsyncHbaseEventSerializer",
];

/// Writes the body to one column of a new row, and counts the events.
#[derive(Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SimpleOptions {
    /// The qualifier for the body; empty text writes no body. Default: `pCol`.
    payload_column: String,
    /// What row keys begin with. Default: `default`.
    row_prefix: String,
    /// What follows the prefix. Default: `uuid`.
    #[schemars(extend("enum" = ["uuid", "random", "timestamp", "nano"]))]
    suffix: String,
    /// The counter's qualifier; empty text turns the counter off. Default: `iCol`.
    increment_column: String,
    /// The counter's row. Default: `incRow`.
    increment_row: String,
}

impl Default for SimpleOptions {
    fn default() -> Self {
        Self {
            payload_column: "pCol".into(),
            row_prefix: "default".into(),
            suffix: "uuid".into(),
            increment_column: "iCol".into(),
            increment_row: "incRow".into(),
        }
    }
}

struct Simple {
    options: SimpleOptions,
    family: String,
    suffix: Generated,
}

pub(super) fn build(options: SimpleOptions, section: &Section<'_>, sink: &SinkDefaults) -> Option<Box<dyn Serializer>> {
    let suffix = match options.suffix.trim().to_ascii_lowercase().as_str() {
        "uuid" => Generated::Uuid,
        "random" => Generated::Random,
        "timestamp" => Generated::Millis,
        "nano" => Generated::Nanos,
        other => {
            section.get("suffix").warn(format!("{other:?} is not uuid, random, timestamp or nano, so it means uuid"));
            Generated::Uuid
        }
    };
    literal::check(&options.payload_column, &section.get("payloadColumn"));
    literal::check(&options.row_prefix, &section.get("rowPrefix"));
    literal::check(&options.increment_column, &section.get("incrementColumn"));
    literal::check(&options.increment_row, &section.get("incrementRow"));
    let counts = !options.increment_column.is_empty();
    if counts && options.increment_row.is_empty() {
        section.get("incrementRow").error("a row key cannot be empty; to count nothing, set `incrementColumn: \"\"`");
    }
    if !counts && options.payload_column.is_empty() {
        section.error("`payloadColumn` and `incrementColumn` are both empty, so nothing would be written");
    }
    Some(Box::new(Simple { options, family: sink.family(section)?, suffix }))
}

impl Serializer for Simple {
    fn serialize(&self, input: &Input<'_>, output: &mut dyn Output) -> Result<(), Refusal> {
        let SimpleOptions { row_prefix, payload_column, .. } = &self.options;
        let rows = output.start_row(None, self.suffix.after(row_prefix, input.identity, input.arena));
        if !payload_column.is_empty() {
            rows.push_cell(self.family.as_bytes(), payload_column.as_bytes(), input.event.body.bytes());
        }
        let (row, qualifier) = (self.options.increment_row.as_bytes(), self.options.increment_column.as_bytes());
        let increment = Increment { table: None, row, family: &self.family, qualifier, by: 1, chosen: Chosen::Nothing };
        if self.has_counters() { output.increment(increment) } else { Ok(()) }
    }

    fn families(&self) -> Vec<String> {
        vec![self.family.clone()]
    }

    fn cell_type(&self, family: &str, qualifier: &str) -> Option<bytes::Type> {
        let is_counter = self.has_counters() && family == self.family && qualifier == self.options.increment_column;
        is_counter.then_some(bytes::Type::Long)
    }

    fn has_counters(&self) -> bool {
        !self.options.increment_column.is_empty()
    }

    fn keys_begin_with_time(&self) -> bool {
        self.suffix.begins_with_time()
    }
}
