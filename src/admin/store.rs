//! Tables and their rows, from the embedded store or through a sink.

use std::ops::ControlFlow;
use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::answer::{Answer, ApiError, json, json_of};
use crate::event::{from_printable, printable};
use crate::java::bytes::Typed;
use crate::process::memory;
use crate::runtime::instance::{Instance, RunningSink};
use crate::sinks::Sink;
use crate::sinks::hbase::embedded::{self, StoredCell};
use crate::sinks::hbase::{self, RowRange, Scanner};

const DEFAULT_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
/// A page, and the reply from HBase that it is made of.
const READING_BYTES: usize = 3 * PAGE_BYTES;
/// About what a cell adds to its column and value.
const CELL_BYTES: usize = 64;
/// A longer value or column is cut short.
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    #[serde(default)]
    from: String,
    #[serde(default)]
    prefix: String,
    limit: Option<usize>,
    /// Without one, the embedded store is read.
    sink: Option<String>,
}

#[derive(Default, Serialize)]
pub(super) struct Page {
    rows: Vec<Row>,
    /// The next page's `from`.
    next: Option<String>,
    #[serde(skip)]
    bytes: usize,
    /// Empty at first, which no row key is.
    #[serde(skip)]
    last_key: Vec<u8>,
    /// They know the types of the columns.
    #[serde(skip)]
    writers: Vec<Arc<dyn Sink>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    row: String,
    cells: Vec<Cell>,
    /// It has more cells than a page holds.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_cut: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cell {
    column: String,
    timestamp: i64,
    value: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    typed: Option<Typed>,
    is_cut: bool,
}

pub(super) async fn tables(State(admin): Shared) -> Answer {
    json(&admin.instance.clone(), move || {
        let of_sinks =
            scanners(&admin.instance).into_iter().map(|(sink, it)| json!({"sink": sink, "tables": it.tables()}));
        let embedded = embedded::tables(&admin.instance.data_dir).map_err(ApiError::internal)?;
        Ok(json!({"tables": embedded, "sinks": of_sinks.collect::<Vec<_>>()}))
    })
    .await
}

/// The sinks that write to a real HBase, by their names.
fn scanners(instance: &Instance) -> Vec<(String, Scanner)> {
    let scanner = |sink: &RunningSink| Some((sink.handle.channel.name(), Scanner::of(sink.handle.sink())?));
    instance.snapshot().sinks.iter().filter_map(scanner).collect()
}

pub(super) async fn rows(State(admin): Shared, Path(table): Path<String>, Query(query): Query<Range>) -> Answer {
    let limit = query.limit.unwrap_or(DEFAULT_ROWS).clamp(1, MAX_ROWS);
    let range = RowRange::new(from_printable(&query.from), from_printable(&query.prefix));
    if let Some(sink) = query.sink.filter(|name| !name.is_empty()) {
        // The admin port is no way into whatever else the sink's user may read.
        let mut scanners = scanners(&admin.instance).into_iter();
        let scanner = scanners.find(|(name, scanner)| *name == sink && scanner.tables().contains(&table));
        let absent =
            || ApiError(StatusCode::NOT_FOUND, format!("no sink {sink:?} has written to a table {table:?} in HBase"));
        let (scanner, mut page) = (scanner.ok_or_else(absent)?.1, Page::of(&admin.instance, &table, Some(&sink)));
        let _lease = memory::work(READING_BYTES).lease(READING_BYTES).await;
        let scanned = scanner.scan(&table, &range, limit + 1, |cell| page.add(cell, limit)).await;
        scanned.map_err(|error| ApiError(StatusCode::BAD_GATEWAY, error.to_string()))?;
        return json_of(&admin.instance, &page);
    }
    json(&admin.instance.clone(), move || {
        let mut page = Page::of(&admin.instance, &table, None);
        let add = |cell: StoredCell<'_>| {
            if range.ends_before(cell.row) { ControlFlow::Break(()) } else { page.add(cell, limit) }
        };
        let scanned = embedded::scan(&admin.instance.data_dir, &table, &range.start, add);
        scanned.map(|()| page).map_err(|error| match error {
            hbase::Error::MissingTable => {
                ApiError(StatusCode::NOT_FOUND, format!("the embedded store has no table {table:?}"))
            }
            error => ApiError::internal(error),
        })
    })
    .await
}

impl Page {
    /// Without a `sink`, the table is in the embedded store.
    fn of(instance: &Instance, table: &str, sink: Option<&str>) -> Self {
        let snapshot = instance.snapshot();
        let reaching = snapshot.config().sinks.iter().filter_map(|it| {
            let destination = it.sink.destination()?;
            sink.map_or(destination.is_embedded, |name| name == it.name).then(|| (destination.table, it.sink.clone()))
        });
        // A table that is no sink's own was chosen by events.
        let (own, others): (Vec<_>, Vec<_>) = reaching.partition(|(name, _)| name == table);
        let writers = if own.is_empty() { others } else { own };
        Self { writers: writers.into_iter().map(|(_, sink)| sink).collect(), ..Self::default() }
    }

    fn add(&mut self, cell: StoredCell<'_>, max_rows: usize) -> ControlFlow<()> {
        let is_full = self.bytes > PAGE_BYTES;
        if cell.row != self.last_key {
            let row = printable(cell.row);
            if is_full || self.rows.len() == max_rows {
                self.next = Some(row);
                return ControlFlow::Break(());
            }
            cell.row.clone_into(&mut self.last_key);
            self.bytes += row.len();
            self.rows.push(Row { row, cells: Vec::new(), is_cut: false });
        } else if is_full {
            self.end_within_a_row();
            return ControlFlow::Break(());
        }
        let column = cell.column();
        let parts = [&column[..], cell.value];
        let kind = self.writers.iter().find_map(|sink| sink.cell_type(&column));
        let [column, value] = parts.map(|bytes| printable(&bytes[..bytes.len().min(MAX_VALUE_BYTES)]));
        let is_cut = parts.iter().any(|bytes| bytes.len() > MAX_VALUE_BYTES);
        let typed = kind.filter(|_| !is_cut).and_then(|kind| kind.decode(cell.value));
        self.bytes += CELL_BYTES + column.len() + value.len() + typed.as_ref().map_or(0, |typed| typed.value.len());
        let cell = Cell { column, timestamp: cell.timestamp, value, typed, is_cut };
        self.rows.last_mut().expect("a row was started").cells.push(cell);
        ControlFlow::Continue(())
    }

    /// Leaves the last row to the next page, or cuts it short if it fits no page.
    fn end_within_a_row(&mut self) {
        if let [only] = &mut self.rows[..] {
            only.is_cut = true;
            self.next = Some(format!(r"{}\x00", only.row));
        } else {
            self.next = self.rows.pop().map(|last| last.row);
        }
    }
}
