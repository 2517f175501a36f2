//! Writes dead letters as JSON, for a page or an export.

use std::io::{self, Write};
use std::ops::ControlFlow;

use crate::process::memory::{Buffer, Charge};
use crate::runtime::dead_letters::{Found, ShownLetter, shown_bytes};

const PAGE_BYTES: usize = 2 << 20;

/// How far a list of letters has come.
#[derive(Clone, Copy, Default)]
pub(super) struct Listing {
    /// Still to be passed over.
    pub offset: u64,
    pub limit: u64,
    /// A page's letters have commas between them, and end after [`PAGE_BYTES`].
    pub is_page: bool,
    pub count: u64,
    pub bytes: usize,
    pub has_more: bool,
}

impl Listing {
    pub fn add(&mut self, found: &Found<'_>, buffer: &mut Buffer) -> io::Result<ControlFlow<()>> {
        if self.offset > 0 {
            self.offset -= 1;
            return Ok(ControlFlow::Continue(()));
        }
        self.has_more = self.count == self.limit || self.is_page && self.bytes > PAGE_BYTES;
        if !self.has_more {
            let bytes = shown_bytes(&found.letter.event) + found.letter.failure.reason.len();
            let _shown = Charge::of(bytes)?;
            buffer.write_all(if self.is_page && self.count > 0 { b"," } else { b"" })?;
            serde_json::to_writer(&mut *buffer, &ShownLetter::from(found))?;
            buffer.write_all(if self.is_page { b"" } else { b"\n" })?;
            (self.count, self.bytes) = (self.count + 1, self.bytes + bytes);
        }
        // Only a page must know whether there are more.
        let is_last = self.has_more || !self.is_page && self.count == self.limit;
        Ok(if is_last { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }
}
