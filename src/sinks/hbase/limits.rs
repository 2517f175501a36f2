//! What HBase can never take. Checking first spares a round trip, and HBase names no cause for most of these.

use std::sync::LazyLock;

use regex::Regex;

use super::rows::CELL_OVERHEAD;
use super::{Increment, Row};

/// A row cannot be split among requests, and a region server holds all of a request in memory.
pub const MAX_ROW_BYTES: usize = 32 << 20;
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
        check_key(table, row.key)?;
        for cell in row.cells() {
            check_family(cell.family)?;
            self.check_cell(row.key.len() + cell.family.len() + cell.qualifier.len() + cell.value.len())?;
        }
        // Where larger cells are allowed, a row still has room for one and what goes with it.
        let max_row = MAX_ROW_BYTES.max(self.max_cell_bytes.saturating_mul(2));
        if row.stored_bytes() > max_row {
            return Err(format!("the row is larger than the limit of {max_row} bytes, counting its key for each cell"));
        }
        Ok(())
    }

    pub fn check_counter(
        &self,
        table: &str,
        Increment { row, family, qualifier, .. }: &Increment<'_>,
    ) -> Result<(), String> {
        check_key(table, row)?;
        self.check_cell(row.len() + family.len() + qualifier.len() + size_of::<i64>())
    }

    #[inline]
    fn check_cell(&self, bytes: usize) -> Result<(), String> {
        if bytes + CELL_OVERHEAD > self.max_cell_bytes {
            return Err(format!("a cell is larger than the limit of {} bytes (maxCellBytes)", self.max_cell_bytes));
        }
        Ok(())
    }
}

fn check_key(table: &str, key: &[u8]) -> Result<(), String> {
    match MAX_KEY_AND_TABLE.saturating_sub(table.len()) {
        _ if key.is_empty() => Err("the row key is empty".into()),
        max_key if key.len() > max_key => Err(format!("the row key is longer than HBase's limit of {max_key} bytes")),
        _ => Ok(()),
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
    // Java tests each half of a character beyond 16 bits, and neither is a letter.
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\p{Alphabetic}\p{Nd}&&\x00-\uFFFF]").unwrap());
    let word =
        |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && WORD.is_match(c.encode_utf8(&mut [0; 4]));
    let namespace_is_legal = !namespace.is_empty() && namespace.chars().all(word);
    let table_is_legal = table.starts_with(word) && table.chars().all(|c| word(c) || matches!(c, '-' | '.'));
    if namespace == "hbase" {
        Err("the namespace hbase belongs to HBase itself".into())
    } else if [namespace, table].contains(&"zookeeper") {
        Err("HBase lets no table or namespace be named zookeeper".into())
    } else if namespace_is_legal && table_is_legal && name.len() <= 255 {
        Ok(())
    } else {
        Err("a table's name is [namespace:]name, up to 255 letters, digits, '_', '-' and '.'".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sinks::hbase::Rows;

    #[test]
    fn a_tables_name_is_one_that_hbase_takes() {
        assert!(["größe", "日志:a-1.b", "zookeeper2", "_٣"].iter().all(|name| check_table_name(name).is_ok()));
        assert!(
            ["m²", "zookeeper", "a:zookeeper", "zookeeper:a", "𝔞", "-a", "½"]
                .iter()
                .all(|name| check_table_name(name).is_err())
        );
    }

    #[test]
    fn a_row_is_measured_with_its_key_in_every_cell() {
        let check = |limits: Limits, cells: u16| {
            let mut rows = Rows::default();
            rows.start_row(&[b'k'; 30_000]);
            (0..cells).for_each(|qualifier| rows.push_cell(b"f", &qualifier.to_be_bytes(), b"v"));
            limits.check("t", rows.get(0))
        };
        assert_eq!(check(Limits::default(), 1100), Ok(()));
        assert!(check(Limits::default(), 1200).unwrap_err().contains("counting its key for each cell"));
        assert_eq!(check(Limits { max_cell_bytes: MAX_ROW_BYTES }, 1200), Ok(()));
    }
}
