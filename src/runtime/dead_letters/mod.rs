//! What operators do with dead letters: look at them, replay them and purge them. Every call blocks.

mod cutoff;
mod filter;
mod groups;
mod replay;

use std::io;
use std::ops::ControlFlow;

use serde::{Deserialize, Serialize};

use crate::event::OwnedEvent;
use crate::spool::{Letter, LetterAction, Refusal, Spool};
pub use cutoff::Cutoff;
pub use filter::{Filter, Matcher, contains_text, names_stage};
pub use groups::{Group, Groups};
pub use replay::{Replay, ReplayReport};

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

impl From<&Letter<'_>> for ShownLetter {
    fn from(letter: &Letter<'_>) -> Self {
        Self {
            id: id_of(letter),
            accepted_at: letter.origin.identity.accepted_at,
            stage: letter.failure.stage.to_string(),
            reason: letter.failure.reason.to_owned(),
            event: (&letter.event).into(),
        }
    }
}

fn id_of(letter: &Letter<'_>) -> String {
    format!("{:016x}", letter.id())
}

/// Shows `visit` the letters that match, oldest first, after the first `offset` of them.
pub fn visit(
    spool: &Spool,
    matcher: &mut Matcher,
    mut offset: u64,
    mut visit: impl FnMut(&Letter<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    spool.visit_letters(..=matcher.last_file, |letter| match matcher.matches(&letter) {
        true if offset == 0 => visit(&letter),
        matches => {
            offset -= u64::from(matches);
            ControlFlow::Continue(())
        }
    })
}

pub fn groups(spool: &Spool, matcher: &mut Matcher) -> io::Result<Groups> {
    let mut counter = groups::GroupCounter::default();
    visit(spool, matcher, 0, |letter| {
        counter.add(letter, letter.failure);
        ControlFlow::Continue(())
    })?;
    Ok(counter.finish())
}

/// Adds those that go to `count`, as they go.
pub fn purge(spool: &Spool, matcher: &mut Matcher, count: &mut u64) -> Result<(), Refusal> {
    let discard = |letters: &[Letter<'_>]| {
        *count += letters.len() as u64;
        LetterAction::Discard
    };
    spool.update_letters(matcher.last_file, |letter| matcher.matches(letter), discard)
}
