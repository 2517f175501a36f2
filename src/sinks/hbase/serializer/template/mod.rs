//! A row whose key, columns and table are spelt out as text with escapes. It also serves Flume 0.9's `hbase` sink.

mod counter;
mod row_key;
mod value;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use counter::{Counter, CounterOptions};
use row_key::RowKey;
use value::{KeySchema, Value, ValueSchema};

use super::{Input, Output, Refusal, Serializer, SinkDefaults, family};
use crate::java::bytes::Type;
use crate::java::date::Zone;
use crate::options::{Nested, Section};
use crate::pipeline::template::{Renderer, Template, parse_time};
use crate::sinks::hbase::check_table_name;

pub(super) const NAMES: &[&str] = &["template"];

/// Builds the row from text with escapes such as `%{header}`, `%{body}` and `%Y`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TemplateOptions {
    /// The row key: a template, or a list of parts that may have types. An event that lacks one of its headers is
    /// unmapped. Default: `%{id()}`.
    #[serde(default, rename = "rowKey")]
    #[schemars(with = "Option<KeySchema>")]
    _row_key: Option<Nested>,
    /// A template for the cells' timestamp, in milliseconds or RFC 3339. The greater then wins, and among equals any.
    /// Through the Thrift gateway, each distinct time costs a request. Default: from the time of acceptance.
    cell_time: Option<Template>,
    /// The value for each `family:qualifier`; a qualifier alone is in the sink's `columnFamily`. Qualifier and value
    /// are templates, the value may have a type, and a missing header omits the cell. Default: none.
    #[serde(default, rename = "columns")]
    #[schemars(with = "Option<BTreeMap<String, ValueSchema>>")]
    _columns: Option<Nested>,
    /// Cells to add to. Default: none.
    #[serde(default, rename = "counters")]
    #[schemars(with = "Option<Vec<CounterOptions>>")]
    _counters: Option<Nested>,
    /// The family that takes every header, under its name. Default: none.
    #[serde(default)]
    headers_family: String,
    /// A template for the table. An event that lacks one of its headers goes to the sink's. Default: the sink's.
    table: Option<Template>,
    /// The zone of the date escapes. Default: UTC.
    timezone: Option<Zone>,
}

pub(super) struct TemplateSerializer {
    row_key: RowKey,
    counters: Vec<Counter>,
    columns: Vec<Column>,
    headers_family: Option<String>,
    table: Option<Template>,
    cell_time: Option<Template>,
    zone: Zone,
}

#[derive(Debug, Clone)]
pub(super) struct Column {
    pub family: String,
    pub qualifier: Template,
    pub value: Value,
}

pub(super) fn build(
    options: TemplateOptions,
    section: &Section<'_>,
    sink: &SinkDefaults,
) -> Option<Box<dyn Serializer>> {
    let entries = section.get("columns").entries();
    let columns: Vec<_> = entries.iter().map(|(name, value)| build_column(name, value, sink)).collect();
    let headers_family = family::optional(&options.headers_family, &section.get("headersFamily"));
    let counters: Vec<_> = section.get("counters").items().iter().map(|counter| Counter::read(counter, sink)).collect();
    if columns.is_empty() && counters.is_empty() && headers_family.is_none() {
        section.error("nothing would be written; set `columns`, such as {\"d:body\": \"%{body}\"}, or `headersFamily`");
    }
    if options.table.as_ref().is_some_and(Template::is_constant) {
        section.get("table").error("this is the same for every event, so set it as the sink's `table`");
    }
    let row_key = Some(section.get("rowKey")).filter(|key| !key.is_absent());
    let row_key = row_key.map_or(Some(Template::event_id().into()), |key| RowKey::read(&key));
    Some(Box::new(TemplateSerializer {
        row_key: row_key?,
        counters: counters.into_iter().collect::<Option<_>>()?,
        cell_time: options.cell_time,
        columns: columns.into_iter().collect::<Option<_>>()?,
        headers_family,
        table: options.table,
        zone: options.timezone.unwrap_or_else(Zone::utc),
    }))
}

fn build_column(name: &str, section: &Section<'_>, sink: &SinkDefaults) -> Option<Column> {
    let (column, value) = (read_column(name, section, sink), Value::read(section));
    let (family, qualifier) = column?;
    Some(Column { family, qualifier, value: value?.called(format!("the value of {name}")) })
}

fn read_column(name: &str, section: &Section<'_>, sink: &SinkDefaults) -> Option<(String, Template)> {
    // A colon inside an escape, as in `%{2hb_f:q}`, ends no family.
    let in_escape = |before: &str| before.rfind("%{") > before.rfind('}');
    let (family, qualifier) = match name.split_once(':').filter(|(before, _)| !in_escape(before)) {
        Some((family, qualifier)) => (literal_family(family, section), qualifier),
        None => (sink.family(section), name),
    };
    family.zip(section.check(qualifier.parse()))
}

/// `None` if the event lacks a header that it needs.
fn table_name<'r, 'a: 'r>(
    template: &'r Template,
    renderer: &Renderer<'r, 'a>,
    input: &Input<'a>,
) -> Result<Option<&'a str>, Refusal> {
    let Some(name) = renderer.render_if_complete(template)? else { return Ok(None) };
    let name = String::from_utf8_lossy(name);
    check_table_name(&name).map_err(|rule| Refusal::Failed(format!("the event's table is refused: {rule}")))?;
    Ok(Some(input.arena.alloc_str(&name)))
}

pub(super) fn literal_family(name: &str, section: &Section<'_>) -> Option<String> {
    if name.contains('%') {
        return section.fail("a family is written out; only its qualifier can have escapes");
    }
    Some(family::checked(name, section))
}

impl TemplateSerializer {
    pub fn plain(row_key: Template, columns: Vec<Column>, zone: Zone) -> Self {
        Self {
            row_key: row_key.into(),
            counters: Vec::new(),
            columns,
            headers_family: None,
            table: None,
            cell_time: None,
            zone,
        }
    }
}

impl Serializer for TemplateSerializer {
    fn serialize(&self, input: &Input<'_>, output: &mut dyn Output) -> Result<(), Refusal> {
        let renderer = Renderer::new(input, &self.zone);
        let of_columns = self.columns.iter().flat_map(|column| [&column.qualifier, &column.value.template]);
        let templates =
            of_columns.chain(self.row_key.templates()).chain(self.counters.iter().flat_map(Counter::templates));
        input.check_repetition(templates.clone().map(Template::repetitions).sum(), || renderer.measure(templates))?;
        let table = self.table.as_ref().map(|table| table_name(table, &renderer, input)).transpose()?.flatten();
        let rows = output.start_row(table, self.row_key.render(&renderer, input)?);
        if let Some(template) = &self.cell_time
            && let Some(text) = renderer.render_if_complete(template)?
        {
            const NO_TIME: &str = "`cellTime` is neither whole milliseconds nor RFC 3339, or is before 1970";
            // The greatest number would ask for the server's clock.
            let time = str::from_utf8(text).ok().and_then(parse_time).filter(|time| (0..i64::MAX).contains(time));
            rows.set_time(rows.len() - 1, time.ok_or_else(|| Refusal::Failed(NO_TIME.into()))?);
        }
        let cells_before = rows.cell_count();
        if let Some(family) = &self.headers_family {
            for (name, value) in input.event.headers.iter() {
                rows.push_cell(family.as_bytes(), name.as_bytes(), value.as_bytes());
            }
        }
        for Column { family, qualifier, value } in &self.columns {
            if let Some(qualifier) = renderer.render_if_complete(qualifier)?
                && let Some(text) = renderer.render_if_complete(&value.template)?
            {
                let bytes = value.encode(text, input.arena).map_err(|unfit| unfit.refusal(&value.place))?;
                rows.push_cell(family.as_bytes(), qualifier, bytes);
            }
        }
        if rows.cell_count() == cells_before && self.counters.is_empty() {
            return Err(Refusal::nothing_to_write());
        }
        let mut increments = self.counters.iter().map(|counter| counter.increment(&renderer, input));
        increments.try_for_each(|increment| increment?.map_or(Ok(()), |increment| output.increment(increment)))
    }

    fn families(&self) -> Vec<String> {
        let of_counters = self.counters.iter().filter(|counter| counter.table.is_none()).map(|counter| &counter.family);
        family::distinct(
            self.columns.iter().map(|column| &column.family).chain(&self.headers_family).chain(of_counters),
        )
    }

    /// A qualifier that events choose has a type only if all such of its family agree.
    fn cell_type(&self, family: &str, qualifier: &str) -> Option<Type> {
        let columns = self.columns.iter().map(|it| (&it.family, it.qualifier.constant(), it.value.r#type));
        let counters = self.counters.iter().map(|it| (&it.family, it.qualifier.constant(), Type::Long));
        let headers = self.headers_family.iter().map(|family| (family, None, Type::Text));
        let of_family: Vec<_> = columns.chain(counters).chain(headers).filter(|it| it.0 == family).collect();
        let named = of_family.iter().find(|it| it.1.as_deref() == Some(qualifier));
        let mut chosen = of_family.iter().filter(|it| it.1.is_none());
        named.or(chosen.next().filter(|first| chosen.all(|other| other.2 == first.2))).map(|it| it.2)
    }

    fn has_counters(&self) -> bool {
        !self.counters.is_empty()
    }

    fn sets_times(&self) -> bool {
        self.cell_time.is_some()
    }

    fn chooses_tables(&self) -> bool {
        self.table.is_some()
    }

    fn keys_begin_with_time(&self) -> bool {
        self.row_key.templates().find(|part| !part.is_constant()).is_some_and(Template::begins_with_time)
    }
}
