//! A row's cells as `ColumnValue` messages, written straight from the row. Structs would cost two allocations a cell.

use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint};

use crate::sinks::hbase::Row;

const FAMILY: u32 = 1;
const QUALIFIER_VALUE: u32 = 2;
const QUALIFIER: u32 = 1;
const VALUE: u32 = 2;

/// A message for each run of cells in one family.
pub fn encode(row: Row<'_>) -> Vec<Vec<u8>> {
    let (mut messages, mut cells) = (Vec::new(), row.cells().peekable());
    // Most rows have one family.
    let mut room = row.cell_bytes() + 8 * cells.len();
    while let Some(family) = cells.peek().map(|cell| cell.family) {
        let mut message = Vec::with_capacity(std::mem::take(&mut room));
        put_field(FAMILY, family, &mut message);
        while let Some(cell) = cells.next_if(|cell| cell.family == family) {
            put_head(QUALIFIER_VALUE, field_len(cell.qualifier) + field_len(cell.value), &mut message);
            put_field(QUALIFIER, cell.qualifier, &mut message);
            put_field(VALUE, cell.value, &mut message);
        }
        messages.push(message);
    }
    messages
}

fn put_head(tag: u32, length: usize, message: &mut Vec<u8>) {
    encode_key(tag, WireType::LengthDelimited, message);
    encode_varint(length as u64, message);
}

fn put_field(tag: u32, bytes: &[u8], message: &mut Vec<u8>) {
    put_head(tag, bytes.len(), message);
    message.extend_from_slice(bytes);
}

fn field_len(bytes: &[u8]) -> usize {
    1 + encoded_len_varint(bytes.len() as u64) + bytes.len()
}
