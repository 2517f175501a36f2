//! One of the `counters`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::value::KeySchema;
use super::{RowKey, read_column, table_name};
use crate::java::bytes;
use crate::options::{Nested, Section};
use crate::pipeline::template::{Input, Renderer, Template};
use crate::sinks::hbase::serializer::{Refusal, SinkDefaults};
use crate::sinks::hbase::{Chosen, Increment, check_table_name};

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Counter", title = "Counter")]
pub(super) struct CounterOptions {
    /// The counter's row, written like `rowKey`. Required.
    #[serde(rename = "row")]
    #[schemars(with = "KeySchema")]
    _row: Nested,
    /// `family:qualifier`, whose qualifier is a template. Required.
    column: String,
    /// A template for the whole number to add. Default: 1.
    by: Option<Template>,
    /// A template for the counter's table. Default: the sink's.
    table: Option<Template>,
}

pub(super) struct Counter {
    row: RowKey,
    pub family: String,
    pub qualifier: Template,
    by: Option<Template>,
    pub table: Option<Template>,
    chosen: Chosen,
}

impl Counter {
    pub fn read(section: &Section<'_>, sink: &SinkDefaults) -> Option<Self> {
        let CounterOptions { column, by, table, .. } = section.read()?;
        let (row, (family, qualifier)) =
            (RowKey::read(&section.get("row"))?, read_column(&column, &section.get("column"), sink)?);
        if let Some(name) = table.as_ref().and_then(Template::constant) {
            section.get("table").check(check_table_name(&name))?;
        }
        if by.as_ref().and_then(Template::constant).is_some_and(|text| bytes::whole_number(&text).is_none()) {
            return section.get("by").fail("must be a whole number, or a template such as %{size}");
        }
        let chosen = match () {
            () if table.as_ref().is_some_and(|table| !table.is_constant()) => Chosen::Table,
            () if row.templates().chain([&qualifier]).all(Template::is_constant) => Chosen::Nothing,
            () => Chosen::Cell,
        };
        Some(Self { row, family, qualifier, by, table, chosen })
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> + Clone {
        self.row.templates().chain([&self.qualifier]).chain(&self.by).chain(&self.table)
    }

    /// `None` if the event lacks a header that it needs.
    pub fn increment<'r, 'a: 'r>(
        &'r self,
        renderer: &Renderer<'r, 'a>,
        input: &Input<'a>,
    ) -> Result<Option<Increment<'r>>, Refusal> {
        let row = match self.row.render(renderer, input) {
            Err(Refusal::Unmapped(_)) => return Ok(None),
            row => row?,
        };
        let by = self.by.as_ref().map_or(Ok(Some(&b"1"[..])), |by| renderer.render_if_complete(by))?;
        let (Some(qualifier), Some(by)) = (renderer.render_if_complete(&self.qualifier)?, by) else { return Ok(None) };
        let table = match &self.table {
            Some(table) => table_name(table, renderer, input)?,
            None => None,
        };
        if table.is_none() && self.table.is_some() {
            return Ok(None);
        }
        let by = str::from_utf8(by)
            .ok()
            .and_then(bytes::whole_number)
            .ok_or_else(|| Refusal::Failed("a counter's `by` does not fit the type long".into()))?;
        Ok(Some(Increment { table, row, family: &self.family, qualifier, by, chosen: self.chosen }))
    }
}
