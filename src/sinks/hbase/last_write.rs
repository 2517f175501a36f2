//! Rows of a batch can share a timestamp, so HBase could not tell which of two writes to a cell came later.

use foldhash::{HashSet, HashSetExt};

use super::tables::TableRows;
use super::{Row, Rows};

/// The rows without the cells that a later row writes too, or `None` if there are no such cells. With `by_time`,
/// only a row of the same time counts.
pub(super) fn keep_last_writes(table: &TableRows, by_time: bool) -> Option<TableRows> {
    let time = |row: Row<'_>| row.time().filter(|_| by_time);
    let mut keys = HashSet::with_capacity(table.rows.len());
    let repeated: HashSet<&[u8]> = table.rows.iter().map(|row| row.key).filter(|key| !keys.insert(*key)).collect();
    if repeated.is_empty() {
        return None;
    }

    let mut last_writer = foldhash::HashMap::default();
    for (index, row) in table.rows.iter().enumerate().filter(|(_, row)| repeated.contains(row.key)) {
        last_writer.extend(row.cells().map(|cell| ((row.key, cell.column, time(row)), index)));
    }
    let (mut rows, mut tags) = (Rows::default(), Vec::new());
    for (index, row) in table.rows.iter().enumerate() {
        let mut cells = row
            .cells()
            .filter(|cell| last_writer.get(&(row.key, cell.column, time(row))).is_none_or(|last| *last == index))
            .peekable();
        if cells.peek().is_some() {
            rows.start_like(row);
            cells.for_each(|cell| rows.push_cell(cell.family, cell.qualifier, cell.value));
            tags.push(table.tags[index]);
        }
    }
    (rows.cell_count() < table.rows.cell_count()).then(|| TableRows { table: table.table.clone(), rows, tags })
}
