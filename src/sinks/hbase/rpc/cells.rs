//! Cell blocks in the format of HBase's `KeyValueCodec`.

use bytes::{Buf, Bytes};

use super::messages::Cell;
use crate::sinks::hbase::Row;

pub const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
const PUT: u8 = 4;
/// The timestamp and the type.
const KEY_SUFFIX_BYTES: usize = 9;
/// The lengths of the row and the family, and the suffix.
const KEY_OVERHEAD: usize = 3 + KEY_SUFFIX_BYTES;

/// Appends [`Row::stored_bytes`] bytes.
pub fn encode(row: Row<'_>, timestamp: i64, block: &mut Vec<u8>) {
    let mut suffix = [PUT; KEY_SUFFIX_BYTES];
    suffix[..8].copy_from_slice(&timestamp.to_be_bytes());
    for cell in row.cells() {
        let key = (KEY_OVERHEAD + row.key.len() + cell.family.len() + cell.qualifier.len()) as u32;
        let value = cell.value.len() as u32;
        let mut lengths = [0; 14];
        lengths[..4].copy_from_slice(&(8 + key + value).to_be_bytes());
        lengths[4..8].copy_from_slice(&key.to_be_bytes());
        lengths[8..12].copy_from_slice(&value.to_be_bytes());
        lengths[12..].copy_from_slice(&(row.key.len() as u16).to_be_bytes());
        block.extend_from_slice(&lengths);
        block.extend_from_slice(row.key);
        block.push(cell.family.len() as u8);
        block.extend_from_slice(cell.family);
        block.extend_from_slice(cell.qualifier);
        block.extend_from_slice(&suffix);
        block.extend_from_slice(cell.value);
    }
}

/// `None` if the block is malformed.
pub fn decode(mut block: Bytes) -> Option<Vec<Cell>> {
    let mut cells = Vec::new();
    while !block.is_empty() {
        let length = block.try_get_u32().ok()?;
        let mut cell = take(&mut block, length as usize)?;
        let (key_length, value_length) = (cell.try_get_u32().ok()?, cell.try_get_u32().ok()?);
        let mut key = take(&mut cell, key_length as usize)?;
        let row_length = key.try_get_u16().ok()?;
        let row = take(&mut key, row_length.into())?;
        let family_length = key.try_get_u8().ok()?;
        let family = take(&mut key, family_length.into())?;
        let qualifier = key.split_to(key.len().checked_sub(KEY_SUFFIX_BYTES)?);
        cells.push(Cell {
            row,
            family,
            qualifier,
            timestamp: key.get_i64(),
            value: take(&mut cell, value_length as usize)?,
        });
    }
    Some(cells)
}

pub fn take(bytes: &mut Bytes, length: usize) -> Option<Bytes> {
    (length <= bytes.len()).then(|| bytes.split_to(length))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sinks::hbase::Rows;

    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(any::<u8>(), 0..20)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn cells_read_back_and_damage_never_adds_any(
            key in bytes(),
            contents in prop::collection::vec((bytes(), bytes(), bytes()), 1..5),
            place: prop::sample::Index,
            byte: u8,
        ) {
            let mut rows = Rows::default();
            rows.start_row(&key);
            contents.iter().for_each(|(family, qualifier, value)| rows.push_cell(family, qualifier, value));
            let mut block = Vec::new();
            encode(rows.get(0), 7, &mut block);
            prop_assert_eq!(block.len(), rows.get(0).stored_bytes());

            let cell = |(family, qualifier, value): (Vec<u8>, Vec<u8>, Vec<u8>)| {
                Cell { row: key.clone().into(), family: family.into(), qualifier: qualifier.into(), timestamp: 7, value: value.into() }
            };
            let expected: Vec<_> = contents.into_iter().map(cell).collect();
            prop_assert_eq!(&decode(block.clone().into()).unwrap(), &expected);

            let place = place.index(block.len());
            prop_assert!(decode(block[..place].to_vec().into()).is_none_or(|cells| expected.starts_with(&cells)));
            block[place] = byte;
            prop_assert!(decode(block.into()).is_none_or(|cells| cells.len() <= expected.len()));
        }
    }
}
