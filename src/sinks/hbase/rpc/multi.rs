//! The request that writes rows to several regions of one server, and what its reply says about each row.

use md5::{Digest, Md5};
use prost::Message;

use super::error::RpcError;
use super::frame::{Packing, Request};
use super::locator::Group;
use super::messages::{Action, DELETE, MultiRequest, MultiResponse, Mutation, RegionAction, RegionSpecifier};
use super::{cells, columns};
use crate::sinks::hbase::{Error, Row, Rows};

/// How HBase 1 answers an increment whose nonce it knows.
const ALREADY_DONE: &[u8] = b".OperationConflictException";

/// What a call does, whichever regions it goes to.
#[derive(Clone, Copy)]
pub struct Write<'a> {
    pub table: &'a str,
    pub rows: &'a Rows,
    pub timestamp: i64,
    pub kind: i32,
    pub durability: i32,
    /// For increments. Each cell's own derives from it.
    pub nonce: Option<u128>,
}

pub struct Multi<'a> {
    pub write: Write<'a>,
    pub groups: &'a [Group],
}

impl Write<'_> {
    /// It must be the same after a restart, and after an upgrade.
    fn cell_digest(&self, row: Row<'_>) -> u64 {
        let parts = [self.table.as_bytes(), row.key].into_iter().chain(row.cells().map(|cell| cell.column));
        let digest =
            parts.fold(Md5::new(), |md5, part| md5.chain_update((part.len() as u64).to_le_bytes()).chain_update(part));
        u128::from_le_bytes(digest.finalize().into()) as u64
    }

    fn fits_cell_block(&self, row: Row<'_>) -> bool {
        self.kind != DELETE && !row.is_mostly_key()
    }

    fn mutation(&self, index: usize, packing: Packing) -> Mutation {
        let row = self.rows.get(index);
        // A nonce of 0 is none.
        let nonce = self.nonce.map(|nonce| (nonce as u64 ^ self.cell_digest(row)).max(1));
        let bare = Mutation { kind: self.kind, durability: self.durability, nonce, ..Mutation::default() };
        match packing {
            Packing::CellBlock if self.fits_cell_block(row) => {
                Mutation { associated_cell_count: row.cells().len() as i32, ..bare }
            }
            _ => Mutation {
                row: Some(row.key.into()),
                // A delete that names no column takes the whole row.
                columns: if self.kind == DELETE { Vec::new() } else { columns::encode(row) },
                timestamp: Some(row.time().unwrap_or(self.timestamp)),
                ..bare
            },
        }
    }
}

impl<'a> Multi<'a> {
    /// The others travel in the message, which has each key once.
    fn rows_in_cell_block(&self) -> impl Iterator<Item = Row<'a>> {
        let rows = self.groups.iter().flat_map(|group| &group.rows).map(|&index| self.write.rows.get(index));
        rows.filter(|row| self.write.fits_cell_block(*row))
    }
}

impl Request for Multi<'_> {
    fn method(&self) -> &'static str {
        "Multi"
    }

    fn message(&self, packing: Packing) -> impl Message {
        let action = |(position, &index): (usize, &usize)| Action {
            index: position as u32,
            mutation: Some(self.write.mutation(index, packing)),
        };
        let region_action = |group: &Group| RegionAction {
            region: RegionSpecifier::named(group.region.location.name.clone()),
            actions: group.rows.iter().enumerate().map(action).collect(),
        };
        let nonce_group = self.write.nonce.map(|nonce| (nonce >> 64) as u64);
        MultiRequest { region_actions: self.groups.iter().map(region_action).collect(), nonce_group }
    }

    fn cell_bytes(&self) -> usize {
        self.rows_in_cell_block().map(Row::stored_bytes).sum()
    }

    fn write_cells(&self, block: &mut Vec<u8>) {
        self.rows_in_cell_block().for_each(|row| cells::encode(row, row.time().unwrap_or(self.write.timestamp), block));
    }
}

/// The rows of each group that the reply does not confirm, with their errors.
pub fn failures(groups: &[Group], reply: Result<MultiResponse, RpcError>) -> Vec<Vec<(Vec<usize>, RpcError)>> {
    let results = match reply {
        Ok(reply) if reply.region_results.len() == groups.len() => reply.region_results,
        other => {
            let error = other.err().unwrap_or_else(RpcError::malformed);
            return groups.iter().map(|group| vec![(group.rows.clone(), error.clone())]).collect();
        }
    };
    let of_group = groups.iter().zip(results).map(|(group, result)| {
        if let Some(exception) = &result.exception {
            return vec![(group.rows.clone(), exception.into())];
        }
        let mut failures: Vec<(Vec<usize>, RpcError)> = Vec::new();
        let mut is_answered = vec![false; group.rows.len()];
        let mut last_exception = None;
        for action in &result.actions {
            let position = action.index as usize;
            if is_answered.get(position) != Some(&false) || (action.result.is_none() && action.exception.is_none()) {
                continue;
            }
            is_answered[position] = true;
            let Some(exception) = action.exception.as_deref().filter(|it| !it.class_name.ends_with(ALREADY_DONE))
            else {
                continue;
            };
            // When many rows fail, they mostly fail alike.
            match failures.last_mut() {
                Some((rows, _)) if last_exception == Some(exception) => rows.push(group.rows[position]),
                _ => failures.push((vec![group.rows[position]], exception.into())),
            }
            last_exception = Some(exception);
        }
        let omitted = group.rows.iter().zip(is_answered).filter(|(_, is_answered)| !is_answered);
        let omitted: Vec<_> = omitted.map(|(index, _)| *index).collect();
        if !omitted.is_empty() {
            failures.push((omitted, Error::Transient("HBase's reply leaves rows out".into()).into()));
        }
        failures
    });
    of_group.collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::frame;
    use super::super::messages::{ActionResult, Exception, RegionActionResult};
    use super::super::region::{Location, Region};
    use super::*;

    #[test]
    fn no_request_is_much_larger_than_its_rows_or_their_estimate() {
        let location = Location { name: "t".into(), start: vec![], end: vec![], server: None };
        let groups = [Group { region: Arc::new(Region::new(location)), rows: vec![0] }];
        for (key, cells, value) in [(30_000, 990, 1), (1000, 100, 10), (70, 990, 0), (36, 11, 30), (1, 1, 1 << 20)] {
            let mut rows = Rows::default();
            rows.start_row(&vec![b'k'; key]);
            (0..cells).for_each(|n: u16| rows.push_cell(&[n as u8 % 2], &n.to_be_bytes(), &vec![0; value]));
            let write = Write { table: "t", rows: &rows, timestamp: 1, kind: 2, durability: 3, nonce: None };
            for (packing, copies) in [(Packing::CellBlock, 1), (Packing::Message, 2)] {
                let sent = frame::encode(1, &Multi { write, groups: &groups }, packing, Duration::ZERO).len();
                assert!(copies * sent <= rows.wire_bytes(), "{key} {cells} {packing:?}: {sent}");
            }
            assert!(rows.wire_bytes() < 7 * rows.size(), "{key} {cells}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_row_counts_as_stored_only_if_the_reply_says_so(
            answers in prop::collection::vec((0..8u32, any::<bool>(), any::<bool>()), 0..12),
            regions in 0..3usize,
        ) {
            let location = Location { name: "t".into(), start: vec![], end: vec![], server: None };
            let groups = [Group { region: Arc::new(Region::new(location)), rows: (10..16).collect() }];
            let action = |&(index, has_result, fails): &(u32, bool, bool)| ActionResult {
                index,
                result: has_result.then_some(()),
                exception: fails.then(Box::<Exception>::default),
            };
            let result = RegionActionResult { actions: answers.iter().map(action).collect(), exception: None };
            let reply = MultiResponse { region_results: vec![result; regions] };

            let mut failed: Vec<_> = failures(&groups, Ok(reply)).concat().into_iter().flat_map(|(rows, _)| rows).collect();
            failed.sort_unstable();
            let is_stored = |row: &usize| {
                let first = answers.iter().find(|(index, has_result, fails)| *index as usize + 10 == *row && (*has_result || *fails));
                regions == 1 && first.is_some_and(|(_, _, fails)| !fails)
            };
            prop_assert_eq!(failed, (10..16).filter(|row| !is_stored(row)).collect::<Vec<_>>());
        }
    }
}
