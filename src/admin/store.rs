//! The embedded store's tables and rows.

use std::ops::ControlFlow;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Shared;
use super::answer::{Answer, Failure, blocking};
use crate::hbase::{self, embedded};
use crate::spelling::{from_printable, printable};

const DEFAULT_ROWS: usize = 100;
const MAX_ROWS: usize = 1000;
const PAGE_BYTES: usize = 2 << 20;
/// A longer value is cut short.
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
}

#[derive(Serialize)]
struct Row {
    row: String,
    cells: Vec<Cell>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Cell {
    column: String,
    timestamp: i64,
    value: String,
    is_cut: bool,
}

pub(super) async fn tables(State(admin): Shared) -> Answer<Value> {
    blocking(move || Ok(json!({"tables": embedded::tables(&admin.instance.data_dir).map_err(Failure::internal)?})))
        .await
}

pub(super) async fn rows(State(admin): Shared, Path(table): Path<String>, Query(range): Query<Range>) -> Answer<Page> {
    let limit = range.limit.unwrap_or(DEFAULT_ROWS).clamp(1, MAX_ROWS);
    blocking(move || {
        let (mut page, mut bytes) = (Page::default(), 0);
        let scanned = embedded::scan(&admin.instance.data_dir, &table, &from_printable(&range.from), |cell| {
            let row = printable(cell.row);
            if page.rows.last().is_none_or(|last| last.row != row) {
                if page.rows.len() == limit || bytes > PAGE_BYTES {
                    page.next = Some(row);
                    return ControlFlow::Break(());
                }
                bytes += row.len();
                page.rows.push(Row { row, cells: Vec::new() });
            }
            let column = printable(&cell.column());
            let value = printable(&cell.value[..cell.value.len().min(MAX_VALUE_BYTES)]);
            bytes += column.len() + value.len();
            let cell = Cell { column, timestamp: cell.timestamp, value, is_cut: cell.value.len() > MAX_VALUE_BYTES };
            page.rows.last_mut().expect("a row was started").cells.push(cell);
            ControlFlow::Continue(())
        });
        scanned.map(|()| page).map_err(|error| match error {
            hbase::Error::MissingTable => {
                Failure(StatusCode::NOT_FOUND, format!("the embedded store has no table {table:?}"))
            }
            error => Failure::internal(error),
        })
    })
    .await
}
