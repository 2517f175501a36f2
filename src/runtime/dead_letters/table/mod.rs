//! Dead letters in an HBase table, which all instances share. A letter is first stored on disk like any other, and
//! [shipped](ship) from there. A replay [claims](claim) it, and deletes its row once its event is written.

mod claim;
mod count;
mod outbox;
mod row;
mod ship;

use std::io;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::Found;
use super::selection::leased;
use crate::process::memory::Charge;
use crate::sinks::hbase::{OwnTable, Page, Rows};
use crate::spool::Letter;
pub use claim::{Claim, resume_claims};
use count::Count;
pub use outbox::Outbox;
pub use row::{Row, RowName, first_key_at, tables_of};
pub use ship::ship_letters;

const PAGE_ROWS: usize = 1000;
/// A page as it comes over the wire and as cells, or as rows and a request.
const PAGE_MEMORY_BYTES: usize = 3 * Page::BYTES;

pub struct LetterTable {
    pub hbase: Arc<OwnTable>,
    count: Mutex<Count>,
    /// It is known to be there, and nothing has failed since.
    is_prepared: AtomicBool,
    /// Readers hold their memory while they wait for HBase, so there are few.
    readers: Semaphore,
    /// Cancelled when the instance closes.
    stop: CancellationToken,
}

impl LetterTable {
    pub fn new(hbase: Arc<OwnTable>, stop: CancellationToken) -> Self {
        Self { hbase, count: Mutex::default(), is_prepared: false.into(), readers: Semaphore::new(2), stop }
    }

    /// Blocks on a call to HBase. A thread that did so past the runtime's end would panic.
    pub(super) fn wait_for<T>(&self, call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let result = Handle::current().block_on(self.stop.run_until_cancelled(call));
        result.unwrap_or_else(|| Err(io::Error::other("the instance is stopping")))
    }

    /// Runs `read` on its turn, with the memory for a page.
    pub(super) fn with_memory<T>(&self, mut read: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        let _turn = Handle::current().block_on(self.readers.acquire());
        leased(PAGE_MEMORY_BYTES, || {
            let _page = Charge::of(PAGE_MEMORY_BYTES)?;
            read()
        })
    }

    /// Shows `visit` some rows from `start` on and before `stop`. Returns where the next begin, also after a break.
    fn visit_rows(
        &self,
        start: &[u8],
        stop: &[u8],
        visit: &mut dyn FnMut(&Row<'_>) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<Option<Vec<u8>>> {
        if start >= stop {
            return Ok(None);
        }
        let page = self.wait_for(self.hbase.scan(start, stop, PAGE_ROWS))?;
        for row in page.cells.chunk_by(|a, b| a.row == b.row).filter_map(Row::read) {
            if visit(&row)?.is_break() {
                return Ok(Some(row.name.after()));
            }
        }
        Ok(page.next)
    }

    /// The same for whole letters.
    pub(super) fn visit_page(
        &self,
        start: &[u8],
        stop: &[u8],
        visit: &mut dyn FnMut(&Found<'_>) -> ControlFlow<()>,
    ) -> io::Result<Option<Vec<u8>>> {
        let mut bytes_in_parts = 0;
        self.visit_rows(start, stop, &mut |row| {
            let _whole = Charge::of(row.first_part.len() * row.name.parts as usize)?;
            let whole = (row.name.parts > 0).then(|| self.join_parts(row)).transpose()?;
            bytes_in_parts += whole.as_ref().map_or(0, Vec::len);
            // A part is missing if the letter has been deleted meanwhile.
            let found = Letter::decode(whole.as_deref().unwrap_or(row.first_part))
                .map(|letter| Found { letter, row: Some(row) });
            let is_last = found.is_some_and(|found| visit(&found).is_break()) || bytes_in_parts > Page::BYTES;
            Ok(if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }

    fn join_parts(&self, Row { name, first_part, .. }: &Row<'_>) -> io::Result<Vec<u8>> {
        let mut whole = Vec::with_capacity(first_part.len() * (name.parts as usize + 1));
        whole.extend_from_slice(first_part);
        let (mut next, stop) = (Some(name.part_key(1)), name.part_key(name.parts + 1));
        while let Some(start) = next.filter(|start| *start < stop) {
            let page = self.wait_for(self.hbase.scan(&start, &stop, PAGE_ROWS))?;
            page.cells.iter().for_each(|cell| whole.extend_from_slice(&cell.value));
            next = page.next;
        }
        Ok(whole)
    }

    /// Further parts go last, so that no letter is left without them.
    pub(super) async fn delete(&self, names: &[RowName]) -> io::Result<()> {
        let [mut letters, mut parts] = [Rows::default(), Rows::default()];
        for name in names {
            name.start(&mut letters, 0, b"", b"");
            (1..=name.parts).for_each(|part| name.start(&mut parts, part, b"", b""));
        }
        self.hbase.delete(letters).await?;
        self.hbase.delete(parts).await
    }
}
