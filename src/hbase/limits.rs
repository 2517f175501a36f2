//! What HBase can never take. Checking first spares a round trip, and HBase names no cause for most of these.

use super::Row;

/// What HBase adds to a cell's key, family, qualifier and value when it measures the cell.
const CELL_OVERHEAD: usize = 24;
/// A region look-up puts the table's name and 16 more bytes around the key, and must fit in 32,767.
const MAX_KEY_AND_TABLE: usize = 32_751;
const MAX_FAMILY: usize = 127;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    pub max_cell_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_cell_bytes: 10 << 20 }
    }
}

impl Limits {
    pub fn check(&self, table: &str, row: Row<'_>) -> Result<(), String> {
        let max_key = MAX_KEY_AND_TABLE.saturating_sub(table.len());
        if row.key.is_empty() {
            return Err("the row key is empty".into());
        }
        if row.key.len() > max_key {
            return Err(format!("the row key is longer than HBase's limit of {max_key} bytes"));
        }
        for cell in row.cells() {
            check_family(cell.family)?;
            let size = row.key.len() + cell.family.len() + cell.qualifier.len() + cell.value.len() + CELL_OVERHEAD;
            if size > self.max_cell_bytes {
                return Err(format!("a cell is larger than the limit of {} bytes (maxCellBytes)", self.max_cell_bytes));
            }
        }
        Ok(())
    }
}

#[inline]
pub fn check_family(family: &[u8]) -> Result<(), String> {
    let legal = |byte: &u8| !byte.is_ascii_control() && !matches!(byte, b':' | b'\\' | b'/');
    if (1..=MAX_FAMILY).contains(&family.len()) && family[0] != b'.' && family.iter().all(legal) {
        return Ok(());
    }
    Err("a column family's name has 1 to 127 bytes, no leading dot, and no colon, slash or control character".into())
}

/// The one name of a table that may be written with or without the default namespace.
pub(super) fn canonical_table_name(name: &str) -> &str {
    name.strip_prefix("default:").unwrap_or(name)
}

/// Checks `table` or `namespace:table`.
pub fn check_table_name(name: &str) -> Result<(), String> {
    let (namespace, table) = name.split_once(':').unwrap_or(("default", name));
    let word = |c: char| c.is_alphanumeric() || c == '_';
    let namespace_is_legal = !namespace.is_empty() && namespace.chars().all(word);
    let table_is_legal = table.starts_with(word) && table.chars().all(|c| word(c) || matches!(c, '-' | '.'));
    if namespace == "hbase" {
        Err("the namespace hbase belongs to HBase itself".into())
    } else if namespace_is_legal && table_is_legal && name.len() <= 255 {
        Ok(())
    } else {
        Err("a table's name is [namespace:]name, up to 255 letters, digits, '_', '-' and '.'".into())
    }
}
