//! A row whose key, columns and table are spelt out as text with escapes. It also serves Flume 0.9's `hbase` sink.

mod parse;
mod render;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

pub(super) use parse::Template;
use render::{RenderError, Renderer};

use super::{Input, Refusal, Serializer, SinkDefaults, family};
use crate::java::date::Zone;
use crate::options::{Nested, Section};
use crate::sinks::hbase::{Rows, check_table_name};

pub(super) const NAMES: &[&str] = &["template"];

/// Builds the row from text with escapes such as `%{header}`, `%{body}` and `%Y`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TemplateOptions {
    /// The row key. Default: `%{id()}`.
    row_key: Option<Template>,
    /// The value for each `family:qualifier`. A qualifier alone is in the sink's `columnFamily`. Default: none.
    #[serde(default, rename = "columns")]
    #[schemars(with = "Option<BTreeMap<String, Template>>")]
    _columns: Option<Nested>,
    /// The family that takes every header. Default: none.
    #[serde(default)]
    headers_family: String,
    /// The table, if it depends on the event. Default, and for an event that lacks a header used here: the sink's.
    table: Option<Template>,
    /// The zone of the date escapes. Default: UTC.
    timezone: Option<Zone>,
}

pub(super) struct TemplateSerializer {
    pub row_key: Template,
    pub columns: Vec<Column>,
    pub headers_family: Option<String>,
    pub table: Option<Template>,
    pub zone: Zone,
}

#[derive(Debug, Clone)]
pub(super) struct Column {
    pub family: String,
    pub qualifier: Template,
    pub value: Template,
}

pub(super) fn build(
    options: TemplateOptions,
    section: &Section<'_>,
    sink: &SinkDefaults,
) -> Option<Box<dyn Serializer>> {
    let entries = section.get("columns").entries();
    let columns: Vec<_> = entries.iter().map(|(name, value)| build_column(name, value, sink)).collect();
    let headers_family = family::optional(&options.headers_family, &section.get("headersFamily"));
    if columns.is_empty() && headers_family.is_none() {
        section.error("nothing would be written; set `columns`, such as {\"d:body\": \"%{body}\"}, or `headersFamily`");
    }
    if options.table.as_ref().is_some_and(Template::is_constant) {
        section.get("table").error("this is the same for every event, so set it as the sink's `table`");
    }
    Some(Box::new(TemplateSerializer {
        row_key: options.row_key.unwrap_or_else(Template::event_id),
        columns: columns.into_iter().collect::<Option<_>>()?,
        headers_family,
        table: options.table,
        zone: options.timezone.unwrap_or_else(Zone::utc),
    }))
}

fn build_column(name: &str, value: &Section<'_>, sink: &SinkDefaults) -> Option<Column> {
    // A colon inside an escape, as in `%{2hb_f:q}`, ends no family.
    let in_escape = |before: &str| before.rfind("%{") > before.rfind('}');
    let (family, qualifier) = match name.split_once(':').filter(|(before, _)| !in_escape(before)) {
        Some((family, qualifier)) => (literal_family(family, value), qualifier),
        None => (sink.family(value), name),
    };
    let (qualifier, value) = (value.check(qualifier.parse()), value.read());
    Some(Column { family: family?, qualifier: qualifier?, value: value? })
}

pub(super) fn literal_family(name: &str, section: &Section<'_>) -> Option<String> {
    if name.contains('%') {
        return section.fail("a family is written out; only its qualifier can have escapes");
    }
    Some(family::checked(name, section))
}

impl Serializer for TemplateSerializer {
    fn serialize<'a>(&self, input: &Input<'a>, rows: &mut Rows) -> Result<(), Refusal> {
        let renderer = Renderer::new(input, &self.zone);
        let templates =
            self.columns.iter().flat_map(|column| [&column.qualifier, &column.value]).chain([&self.row_key]);
        let pieces = templates.clone().map(|template| template.0.len()).sum();
        input.check_repetition(pieces, || renderer.measure(templates))?;
        rows.start_row(renderer.render(&self.row_key).map_err(|error| match error {
            RenderError::NoHeader(name) => Refusal::Unmapped(format!("the row key needs the header {name:?}")),
            RenderError::Refused(refusal) => refusal,
        })?);
        let cells_before = rows.cell_count();
        if let Some(family) = &self.headers_family {
            for (name, value) in input.event.headers.iter() {
                rows.push_cell(family.as_bytes(), name.as_bytes(), value.as_bytes());
            }
        }
        for Column { family, qualifier, value } in &self.columns {
            if let Some(qualifier) = renderer.render_if_complete(qualifier)?
                && let Some(value) = renderer.render_if_complete(value)?
            {
                rows.push_cell(family.as_bytes(), qualifier, value);
            }
        }
        if rows.cell_count() == cells_before { Err(Refusal::nothing_to_write()) } else { Ok(()) }
    }

    fn families(&self) -> Vec<String> {
        family::distinct(self.columns.iter().map(|column| &column.family).chain(&self.headers_family))
    }

    fn table<'a>(&self, input: &Input<'a>) -> Result<Option<&'a str>, Refusal> {
        let Some(template) = &self.table else { return Ok(None) };
        let Some(name) = Renderer::new(input, &self.zone).render_if_complete(template)? else { return Ok(None) };
        let name = String::from_utf8_lossy(name);
        check_table_name(&name).map_err(|rule| Refusal::Failed(format!("the event's table is refused: {rule}")))?;
        Ok(Some(input.arena.alloc_str(&name)))
    }

    fn chooses_tables(&self) -> bool {
        self.table.is_some()
    }

    fn keys_begin_with_time(&self) -> bool {
        self.row_key.begins_with_time()
    }
}
