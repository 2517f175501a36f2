//! The request of `mutateRowsTs`, written straight from [`Rows`]. The generated structs would cost six allocations a
//! cell. A test holds the bytes to what the generated client sends.

use thrift::protocol::{
    TBinaryOutputProtocol, TCompactOutputProtocol, TFieldIdentifier, TListIdentifier, TMapIdentifier,
    TMessageIdentifier, TMessageType, TOutputProtocol, TStructIdentifier, TType,
};

use super::codec::Call;
use crate::sinks::hbase::attempt::Load;
use crate::sinks::hbase::settings::Protocol;
use crate::sinks::hbase::{Row, Rows};

/// Reads the reply, whatever the request held.
pub const REPLY: &Call<()> = &|client| client.mutate_rows_ts(Vec::new(), Vec::new(), 0, Default::default());

/// What the binary protocol adds to a call, a row and a cell. The compact one adds less.
const CALL_BYTES: usize = 60;
const ROW_BYTES: usize = 16;
const CELL_BYTES: usize = 19;
const DELETE_BYTES: usize = 4;

pub struct Mutations<'a> {
    pub table: &'a str,
    pub rows: &'a Rows,
    /// For the rows that have no time of their own.
    pub timestamp: i64,
    pub write_to_wal: bool,
    /// The cells only name the families to delete.
    pub is_delete: bool,
}

/// The rows of one request.
pub struct Part {
    pub rows: Vec<usize>,
    /// The gateway's interface has no place for a row's own.
    timestamp: i64,
    load: Load,
    /// Its request is no longer than this.
    pub max_bytes: usize,
}

impl Mutations<'_> {
    /// Parts of one timestamp each, whose requests fit in `max_bytes` unless they have a single row.
    pub fn split(&self, max_bytes: usize) -> Vec<Part> {
        let cell_bytes = CELL_BYTES + if self.is_delete { DELETE_BYTES } else { 0 };
        let size = |row: Row<'_>| ROW_BYTES + row.key.len() + row.cell_bytes() + row.cells().len() * cell_bytes;
        let times = self.rows.iter().map(|row| row.time().unwrap_or(self.timestamp));
        let mut by_time: Vec<(i64, usize)> = times.zip(0..).collect();
        by_time.sort_unstable();
        let mut parts: Vec<Part> = Vec::new();
        for (timestamp, index) in by_time {
            let row = self.rows.get(index);
            let (size, load) = (size(row), Load::of(row));
            if let Some(part) = parts.last_mut()
                && part.timestamp == timestamp
                && part.max_bytes + size <= max_bytes
                && part.load.try_add(load)
            {
                part.rows.push(index);
                part.max_bytes += size;
            } else {
                let max_bytes = CALL_BYTES + self.table.len() + size;
                parts.push(Part { rows: vec![index], timestamp, load, max_bytes });
            }
        }
        parts
    }

    pub fn encode(&self, protocol: Protocol, part: &Part) -> Vec<u8> {
        let mut request = Vec::with_capacity(part.max_bytes);
        match protocol {
            Protocol::Binary => self.write(&mut TBinaryOutputProtocol::new(&mut request, true), part),
            Protocol::Compact => self.write(&mut TCompactOutputProtocol::new(&mut request), part),
        }
        .expect("writing to memory cannot fail");
        request
    }

    fn write(&self, out: &mut impl TOutputProtocol, part: &Part) -> thrift::Result<()> {
        // Names are not sent, and empty ones are not allocated.
        let unnamed = TStructIdentifier::new("");
        let field = |id, field_type| TFieldIdentifier { name: None, field_type, id: Some(id) };
        let structs = |count: usize| TListIdentifier::new(TType::Struct, count as i32);
        let (name, list) = (field(1, TType::String), field(2, TType::List));
        let (column, value, wal) = (field(2, TType::String), field(3, TType::String), field(4, TType::Bool));

        out.write_message_begin(&TMessageIdentifier::new("mutateRowsTs", TMessageType::Call, 1))?;
        out.write_struct_begin(&unnamed)?;
        out.write_field_begin(&name)?;
        out.write_string(self.table)?;
        out.write_field_begin(&list)?;
        out.write_list_begin(&structs(part.rows.len()))?;
        for row in part.rows.iter().map(|&index| self.rows.get(index)) {
            out.write_struct_begin(&unnamed)?;
            out.write_field_begin(&name)?;
            out.write_bytes(row.key)?;
            out.write_field_begin(&list)?;
            out.write_list_begin(&structs(row.cells().len()))?;
            for cell in row.cells() {
                out.write_struct_begin(&unnamed)?;
                if self.is_delete {
                    out.write_field_begin(&field(1, TType::Bool))?;
                    out.write_bool(true)?;
                }
                out.write_field_begin(&column)?;
                out.write_bytes(if self.is_delete { cell.family } else { cell.column })?;
                out.write_field_begin(&value)?;
                out.write_bytes(cell.value)?;
                out.write_field_begin(&wal)?;
                out.write_bool(self.write_to_wal)?;
                out.write_field_stop()?;
                out.write_struct_end()?;
            }
            out.write_field_stop()?;
            out.write_struct_end()?;
        }
        out.write_field_begin(&field(3, TType::I64))?;
        out.write_i64(part.timestamp)?;
        out.write_field_begin(&field(4, TType::Map))?;
        out.write_map_begin(&TMapIdentifier::new(TType::String, TType::String, 0))?;
        out.write_field_stop()?;
        out.write_struct_end()
    }
}

#[cfg(test)]
mod tests {
    use hbase_thrift::hbase::{BatchMutation, Mutation};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::codec;
    use super::*;

    #[test]
    fn a_request_is_small_even_after_the_gateway_repeats_its_keys() {
        let mut rows = Rows::default();
        for _ in 0..5 {
            rows.start_row(&[b'k'; 30_000]);
            (0..200).for_each(|qualifier| rows.push_cell(b"f", &[qualifier], b""));
        }
        let parts =
            Mutations { table: "t", rows: &rows, timestamp: 5, write_to_wal: true, is_delete: false }.split(usize::MAX);
        assert_eq!(parts.iter().map(|part| part.rows.len()).collect::<Vec<_>>(), [2, 2, 1]);
        assert!(parts.iter().map(|part| part.max_bytes).sum::<usize>() <= rows.wire_bytes());
    }

    #[test]
    fn rows_of_one_time_share_a_request() {
        let mut rows = Rows::default();
        (0..5).for_each(|_| rows.start_row(b"key"));
        [(0, 9), (2, 9), (3, 5), (4, 2)].into_iter().for_each(|(row, time)| rows.set_time(row, time));
        let parts =
            Mutations { table: "t", rows: &rows, timestamp: 5, write_to_wal: true, is_delete: false }.split(usize::MAX);
        let parts: Vec<_> = parts.into_iter().map(|part| (part.timestamp, part.rows)).collect();
        assert_eq!(parts, [(2, vec![4]), (5, vec![1, 3]), (9, vec![0, 2])]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn requests_fit_their_frames_and_match_the_generated_client(
            contents in prop::collection::vec(("[a-z]{1,9}", prop::collection::vec(0..300usize, 0..20)), 0..20),
            protocol in prop_oneof![Just(Protocol::Binary), Just(Protocol::Compact)],
            timestamp in 0..i64::MAX,
            write_to_wal: bool,
            max_bytes in 0..40_000usize,
        ) {
            let mut rows = Rows::default();
            for (key, lengths) in &contents {
                rows.start_row(key.as_bytes());
                lengths.iter().for_each(|length| rows.push_cell(b"f", b"q", &vec![7; *length]));
            }
            let mutations = Mutations { table: "t", rows: &rows, timestamp, write_to_wal, is_delete: false };
            let parts = mutations.split(max_bytes);
            prop_assert!(parts.iter().flat_map(|part| part.rows.clone()).eq(0..rows.len()));
            for part in parts {
                let batch = |&index: &usize| {
                    let row = rows.get(index);
                    let cells = row.cells().map(|it| Mutation::new(None, it.column.to_vec(), it.value.to_vec(), write_to_wal));
                    BatchMutation::new(row.key.to_vec(), cells.collect::<Vec<_>>())
                };
                let generated = codec::encode(protocol, &|client| {
                    client.mutate_rows_ts("t".into(), part.rows.iter().map(batch).collect(), timestamp, Default::default())
                });
                prop_assert_eq!(&mutations.encode(protocol, &part), &generated);
                prop_assert!(generated.len() <= part.max_bytes);
                prop_assert!(part.max_bytes <= max_bytes || part.rows.len() == 1);
            }
        }
    }
}
