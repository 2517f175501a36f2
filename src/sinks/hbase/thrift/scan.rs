//! Reads a page of a table. A scanner lives in one gateway, so all its calls take one connection.

use bytes::Bytes;
use hbase_thrift::hbase::{TRowResult, TScan};

use super::codec::{Call, Reply};
use super::connection::{Connection, lost};
use crate::sinks::hbase::{Error, Page, ScannedCell};

pub async fn page(
    connection: &mut Connection,
    table: &str,
    start: &[u8],
    stop: &[u8],
    max_rows: usize,
) -> Result<Reply<Page>, Error> {
    let stop = (!stop.is_empty()).then(|| stop.to_vec());
    let scan = TScan::new(start.to_vec(), stop, None, None, max_rows as i32, None, None, None, None, false);
    let open: &Call<_> = &|client| client.scanner_open_with_scan(table.into(), scan.clone(), Default::default());
    let scanner = match connection.call(open).await.map_err(lost)? {
        Ok(scanner) => scanner,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (mut page, mut rows, mut bytes, mut refusal) = (Page::default(), 0, 0, None);
    while rows < max_rows && bytes < Page::BYTES {
        // The gateway has no limit in bytes, so the rows so far must tell how many fit.
        let wanted = (rows * Page::BYTES / 4 / bytes.max(1)).clamp(1, (8 * rows).max(1)).min(max_rows - rows);
        let reply = connection.call(&|client| client.scanner_get_list(scanner, wanted as i32)).await.map_err(lost)?;
        let Ok(read) = reply.map_err(|refused| refusal = Some(refused)) else { break };
        let (count, before) = (read.len(), page.cells.len());
        page.cells.extend(read.into_iter().flat_map(cells));
        bytes +=
            page.cells[before..].iter().map(|it| size_of_val(it) + it.qualifier.len() + it.value.len()).sum::<usize>();
        rows += count;
        page.next = page.after_last_row().filter(|_| count > 0);
        if count == 0 {
            break;
        }
    }
    _ = connection.call(&|client| client.scanner_close(scanner)).await.map_err(lost)?;
    Ok(refusal.map_or(Ok(page), Err))
}

fn cells(row: TRowResult) -> Vec<ScannedCell> {
    let key = Bytes::from(row.row.unwrap_or_default());
    let cells = row.columns.into_iter().flatten().map(|(column, cell)| {
        let mut qualifier = Bytes::from(column);
        let family = qualifier.split_to(qualifier.iter().position(|byte| *byte == b':').unwrap_or(qualifier.len()));
        let (timestamp, value) = (cell.timestamp.unwrap_or_default(), cell.value.unwrap_or_default().into());
        ScannedCell { row: key.clone(), family, qualifier: qualifier.slice(qualifier.len().min(1)..), timestamp, value }
    });
    // The gateway sorts by the whole column, which puts `a1:` before `a:`.
    let mut cells: Vec<_> = cells.collect();
    cells.sort_by(|a, b| a.family.cmp(&b.family));
    cells
}
