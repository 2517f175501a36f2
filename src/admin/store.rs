//! The embedded store's tables and rows.

use std::ops::ControlFlow;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Shared;
use super::answer::{Answer, ApiError, json};
use crate::event::{from_printable, printable};
use crate::sinks::hbase;
use crate::sinks::hbase::embedded::{self, StoredCell};

const DEFAULT_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
/// About what a cell adds to its column and value.
const CELL_BYTES: usize = 64;
/// A longer value or column is cut short.
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Range {
    #[serde(default)]
    from: String,
    limit: Option<usize>,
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
    is_cut: bool,
}

pub(super) async fn tables(State(admin): Shared) -> Answer {
    json(&admin.instance.clone(), move || {
        Ok(json!({"tables": embedded::tables(&admin.instance.data_dir).map_err(ApiError::internal)?}))
    })
    .await
}

pub(super) async fn rows(State(admin): Shared, Path(table): Path<String>, Query(range): Query<Range>) -> Answer {
    let limit = range.limit.unwrap_or(DEFAULT_ROWS).clamp(1, MAX_ROWS);
    json(&admin.instance.clone(), move || {
        let mut page = Page::default();
        let start = from_printable(&range.from);
        let scanned = embedded::scan(&admin.instance.data_dir, &table, &start, |cell| page.add(cell, limit));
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
        let [column, value] = parts.map(|bytes| printable(&bytes[..bytes.len().min(MAX_VALUE_BYTES)]));
        let is_cut = parts.iter().any(|bytes| bytes.len() > MAX_VALUE_BYTES);
        self.bytes += CELL_BYTES + column.len() + value.len();
        let cell = Cell { column, timestamp: cell.timestamp, value, is_cut };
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
