//! Reads the letters that a filter means, oldest first, from disk or from the table.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use tokio::runtime::Handle;

use super::filter::Matcher;
use super::table::{self, LetterTable};
use super::{Filter, Found};
use crate::process::memory;
use crate::runtime::instance::Instance;

const FIRST_LEASE_BYTES: usize = 256 << 10;

#[derive(Clone)]
pub struct Selection {
    pub(super) instance: Arc<Instance>,
    /// Else the letters are on disk.
    pub(super) table: Option<Arc<LetterTable>>,
    pub(super) matcher: Matcher,
    /// Where the next page begins, unless there is none.
    place: Option<Place>,
}

/// Only one of the two moves on.
#[derive(Clone, Default)]
struct Place {
    file: u64,
    key: Vec<u8>,
}

/// Runs `work` with a lease of at least `bytes`, and again whenever it runs short.
pub(super) fn leased<T>(mut bytes: usize, mut work: impl FnMut() -> T) -> T {
    loop {
        let lease = Handle::current().block_on(memory::work(bytes).lease(bytes));
        match memory::attempt(lease, usize::MAX, &mut work) {
            Ok((result, _)) => return result,
            Err(shortage) => bytes = shortage.bytes,
        }
    }
}

impl Selection {
    /// The error says what is wrong with the filter.
    pub fn new(instance: Arc<Instance>, filter: &Filter) -> Result<Self, String> {
        let (matcher, table) =
            (filter.compile()?, instance.snapshot().letter_table.clone().filter(|_| !filter.on_disk));
        let place = Some(Place { file: 0, key: table::first_key_at(matcher.times().start) });
        Ok(Self { instance, table, matcher, place })
    }

    pub fn is_in_table(&self) -> bool {
        self.table.is_some()
    }

    /// Brings the status in line with a replay or purge.
    pub(super) fn recount(&self) {
        // If this fails, the next count will do.
        self.table.iter().for_each(|table| _ = table.recount(&self.instance.outbox));
    }

    /// Shows `visit` the next letters, about a mebibyte of them, and returns what it has made of `start`. If memory runs
    /// short, that is done over. After a break there are no more pages.
    pub fn next_page<S>(
        &mut self,
        start: impl Fn() -> S,
        mut visit: impl FnMut(&mut S, &Found<'_>) -> ControlFlow<()>,
    ) -> io::Result<Option<S>> {
        let (Some(place), table) = (self.place.take(), self.table.clone()) else { return Ok(None) };
        let mut read = || -> io::Result<_> {
            let mut state = start();
            Ok((self.visit_page(&place, &mut |found| visit(&mut state, found))?, state))
        };
        let (next, state) = match table {
            Some(table) => table.with_memory(read),
            None => leased(FIRST_LEASE_BYTES, &mut read),
        }?;
        self.place = next;
        Ok(Some(state))
    }

    /// In the table, makes the next page begin at this row.
    pub(super) fn go_to(&mut self, key: Vec<u8>) {
        self.place = Some(Place { file: 0, key });
    }

    fn visit_page(
        &mut self,
        place: &Place,
        visit: &mut dyn FnMut(&Found<'_>) -> ControlFlow<()>,
    ) -> io::Result<Option<Place>> {
        let (last_file, stop, mut flow) =
            (self.matcher.last_file(), table::first_key_at(self.matcher.times().end), ControlFlow::Continue(()));
        let mut visit = |found: &Found<'_>| {
            if self.matcher.matches(found) {
                flow = visit(found);
            }
            flow
        };
        let next = match &self.table {
            Some(table) => table.visit_page(&place.key, &stop, &mut visit)?.map(|key| Place { file: 0, key }),
            None => {
                let spool = &self.instance.spool;
                let Some(&file) = spool.letter_files(place.file..=last_file)?.first() else { return Ok(None) };
                spool.visit_letters(file..=file, |letter| visit(&Found { letter, row: None }))?;
                Some(Place { file: file + 1, key: Vec::new() })
            }
        };
        Ok(next.filter(|_| flow.is_continue()))
    }
}
