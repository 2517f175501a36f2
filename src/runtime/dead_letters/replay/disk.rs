//! Replays letters from disk. A letter leaves its file in the same step in which its event enters the spool.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::batch::Batch;
use super::{Found, Replay, Results, STOPPING, Selection, TIMEOUT, leased, max_batch};
use crate::event::{Identity, now_millis};
use crate::process::memory;
use crate::runtime::instance::{Phase, Snapshot};
use crate::spool::{ChannelShare, Entry, Letter, LetterAction, Refusal};

const FIRST_LEASE_BYTES: usize = 256 << 10;
const PAUSE: Duration = Duration::from_millis(20);

/// How one pass over the letters ended.
enum Pass {
    Complete,
    /// Some letters did not fit in their file's batch.
    Partial,
    TooLarge(String),
    NoRoom(Refusal),
    Failed(String),
}

impl Replay {
    /// The error says why it ended early. It takes memory for a pass at a time, and none while it waits for room.
    pub(super) fn run_from_disk(&mut self, results: &mut Results) -> Result<(), String> {
        let instance = self.selection.instance.clone();
        let _no_shipping = instance.outbox.turn.blocking_lock();
        let (mut batch_limit, mut last_progress) = (u64::MAX, Instant::now());
        loop {
            let snapshot = instance.snapshot();
            batch_limit = batch_limit.min(max_batch(&snapshot));
            let mut sizes = Sizes { limit: batch_limit, last: 0, stored: 0 };
            let (pass, left) = leased(FIRST_LEASE_BYTES, || {
                let mut left = Results::default();
                (self.pass(&snapshot, &mut sizes, results, &mut left), left)
            });
            if sizes.stored > 0 {
                last_progress = Instant::now();
            }
            let ended = match pass {
                Pass::Complete => Ok(()),
                Pass::Partial => continue,
                Pass::TooLarge(_) if sizes.last > 1 => {
                    batch_limit = sizes.last / 2;
                    continue;
                }
                Pass::NoRoom(_) if last_progress.elapsed() < TIMEOUT => {
                    std::thread::sleep(PAUSE);
                    continue;
                }
                Pass::NoRoom(refusal) => Err(refusal.to_string()),
                Pass::TooLarge(cause) | Pass::Failed(cause) => Err(cause),
            };
            results.merge(left);
            return ended;
        }
    }

    /// The letters that stay are counted in `left`, as every pass meets them again.
    fn pass(&mut self, snapshot: &Snapshot, sizes: &mut Sizes, results: &mut Results, left: &mut Results) -> Pass {
        let (Selection { instance, matcher, .. }, rules, limit) = (&mut self.selection, &self.rules, sizes.limit);
        let (picked, mut is_partial, mut failure) = (Cell::new(0), false, None);
        let last_file = matcher.last_file();
        let pick = |letter: &Letter<'_>| {
            let found = Found::on_disk(letter);
            if !matcher.matches(&found) || rules.admit(snapshot, &found, left).is_none() {
                return false;
            }
            is_partial |= picked.get() >= limit;
            picked.replace(picked.get() + 1) < limit
        };

        // A batch is known to be stored only when the sifting goes on after it.
        let mut offered: Option<(Results, Vec<ChannelShare>)> = None;
        let mut settle = |offered: &mut Option<(Results, Vec<ChannelShare>)>| {
            if let Some((stored, shares)) = offered.take() {
                snapshot.count_queued(&shares, 0);
                results.merge(stored);
                sizes.stored += 1;
            }
        };
        let decide = |letters: &[Letter<'_>]| {
            picked.set(0);
            settle(&mut offered);
            if instance.phase() == Phase::Stopping {
                failure = Some(Pass::Failed(STOPPING.into()));
            }
            if failure.is_some() {
                return LetterAction::Keep;
            }
            sizes.last = letters.len() as u64;
            let mut batch = Batch::new(snapshot.config());
            let mut bound: Vec<_> = letters
                .iter()
                .filter_map(|it| Some((it, rules.destination(snapshot, &Found::on_disk(it)).ok()?)))
                .collect();
            // A sink's batch ends where the time goes back.
            bound.sort_by_key(|(letter, _)| letter.origin.identity.accepted_at);
            if let Err(error) = bound.into_iter().try_for_each(|(letter, to)| batch.add(&Found::on_disk(letter), to)) {
                failure = Some(Pass::TooLarge(error.to_string()));
            }
            if failure.is_some() || memory::is_short() {
                return LetterAction::Keep;
            }
            let shares = batch.shares(snapshot);
            offered = Some((batch.results, shares.clone()));
            if shares.is_empty() {
                return LetterAction::Discard;
            }
            LetterAction::Replace(Box::new(Entry::new(
                Identity::reserve(sizes.last, now_millis()),
                Some(uuid::Uuid::new_v4().as_u128()),
                shares,
                batch.processed.records,
            )))
        };
        match instance.spool.update_letters(last_file, pick, decide) {
            Ok(()) => {
                settle(&mut offered);
                failure.unwrap_or(if is_partial { Pass::Partial } else { Pass::Complete })
            }
            Err(refusal @ Refusal::TooLarge(_)) => Pass::TooLarge(refusal.to_string()),
            Err(refusal @ Refusal::Disk(_)) => Pass::Failed(refusal.to_string()),
            Err(refusal) => Pass::NoRoom(refusal),
        }
    }
}

/// Of the batches of one pass.
struct Sizes {
    limit: u64,
    last: u64,
    stored: u64,
}
