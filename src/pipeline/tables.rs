use foldhash::HashMap;

use crate::sinks::hbase::Rows;

/// Rows, by table.
#[derive(Debug, Default)]
pub struct Tables {
    tables: Vec<TableRows>,
    /// Where each table but the first is. Most sinks have only one.
    places: HashMap<String, usize>,
}

#[derive(Debug, Clone, Default)]
pub struct TableRows {
    pub table: String,
    pub rows: Rows,
    /// For each row, the number that its event was added under.
    pub tags: Vec<u64>,
}

impl Tables {
    pub(super) fn of(&mut self, table: &str) -> &mut TableRows {
        let place = match self.tables.first() {
            Some(first) if first.table == table => Some(0),
            _ => self.places.get(table).copied(),
        };
        let place = place.unwrap_or_else(|| {
            self.places.insert(table.to_owned(), self.tables.len());
            self.tables.push(TableRows { table: table.to_owned(), ..TableRows::default() });
            self.tables.len() - 1
        });
        &mut self.tables[place]
    }

    /// Removes the rows, and keeps their room.
    pub fn clear(&mut self) {
        self.tables.truncate(1);
        self.places.clear();
        for TableRows { rows, tags, .. } in &mut self.tables {
            rows.truncate(0);
            tags.clear();
        }
    }

    /// The tables that have rows.
    pub fn finish(mut self) -> Vec<TableRows> {
        self.tables.retain(|table| !table.rows.is_empty());
        self.tables
    }
}

impl TableRows {
    /// Removes the last row.
    pub fn pop(&mut self) {
        self.tags.pop();
        self.rows.truncate(self.tags.len());
    }
}
