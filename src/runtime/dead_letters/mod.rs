//! What operators do with dead letters: look at them, replay them and purge them, on disk or in their table. A call that
//! is not `async` blocks, and takes its memory a page at a time.

mod cutoff;
mod filter;
mod groups;
mod purge;
mod replay;
mod selection;
mod table;

use std::io;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::event::{Event, OwnedEvent};
use crate::spool::Letter;
pub use cutoff::Cutoff;
pub use filter::{Filter, contains_text, names_stage};
pub use groups::{Group, Groups};
pub use purge::{PurgeReport, purge};
pub use replay::{Replay, ReplayReport};
pub use selection::Selection;
pub use table::{LetterTable, Outbox};
pub(super) use table::{resume_claims, ship_letters};

/// A letter in its store.
pub struct Found<'a> {
    pub letter: Letter<'a>,
    /// Unless it is on disk.
    row: Option<&'a table::Row<'a>>,
}

/// A letter as the API shows it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ShownLetter {
    pub id: String,
    /// Milliseconds since the epoch.
    pub accepted_at: i64,
    pub stage: String,
    pub reason: String,
    pub event: OwnedEvent,
}

impl<'a> Found<'a> {
    fn on_disk(letter: &Letter<'a>) -> Self {
        Self { letter: letter.clone(), row: None }
    }

    /// In the table, the time of acceptance comes before the letter's own id, so that its row is found without a search.
    fn id(&self) -> String {
        let (id, accepted_at) = (self.letter.id(), self.letter.origin.identity.accepted_at.max(0));
        if self.row.is_some() { format!("{accepted_at:011x}{id:016x}") } else { format!("{id:016x}") }
    }
}

impl From<&Found<'_>> for ShownLetter {
    fn from(found @ Found { letter, .. }: &Found<'_>) -> Self {
        Self {
            id: found.id(),
            accepted_at: letter.origin.identity.accepted_at,
            stage: letter.failure.stage.to_string(),
            reason: letter.failure.reason.to_owned(),
            event: (&letter.event).into(),
        }
    }
}

/// About the memory that an event takes as JSON.
pub fn shown_bytes(event: &Event<'_>) -> usize {
    /// Beside its text.
    const HEADER_BYTES: usize = 160;
    // Base64 is a third longer.
    event.size() * 4 / 3 + (event.headers.len() + 2) * HEADER_BYTES
}

pub fn groups(mut selection: Selection) -> io::Result<Groups> {
    let mut all = groups::GroupCounter::default();
    let add = |page: &mut groups::GroupCounter, found: &Found<'_>| {
        page.add(found, found.letter.failure);
        ControlFlow::Continue(())
    };
    while let Some(page) = selection.next_page(Default::default, add)? {
        all.merge(page);
    }
    Ok(all.finish())
}
