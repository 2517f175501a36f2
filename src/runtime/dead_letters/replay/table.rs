//! Replays letters from the table, a page at a time: it claims them, puts their events in the spool, and goes on when they
//! are written and their rows are gone.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use super::batch::Batch;
use super::{Found, Replay, Results, STOPPING, TIMEOUT, max_batch};
use crate::event::{Identity, host_name, now_millis};
use crate::process::memory::{self, Exhausted};
use crate::runtime::dead_letters::table::{Claim, LetterTable, RowName};
use crate::runtime::instance::{Phase, Snapshot};
use crate::spool::{Entry, Refusal, RequestInfo};

/// For the sinks to write a page.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// A claim that took longer to make and to check might lapse before it is renewed.
const MAX_CLAIM_AGE: Duration = Duration::from_secs(45);
/// Each is left over from a replay that ended early.
const MAX_OPEN_CLAIMS: usize = 16;
/// For one page.
const MAX_CONTESTS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(500);

/// What became of claimed letters.
enum Offer {
    Stored(Results, JoinHandle<Option<()>>),
    TooLarge(String),
    /// The claim does not hold them all.
    Contested,
    NoRoom(String),
    Failed(String),
}

/// The letters of a page that are to be claimed.
#[derive(Default)]
struct Choice {
    rows: Vec<RowName>,
    left: Results,
}

impl Replay {
    /// The error says why it ended early.
    pub(super) fn run_from_table(&mut self, table: &Arc<LetterTable>, results: &mut Results) -> Result<(), String> {
        let (instance, runtime) = (self.selection.instance.clone(), Handle::current());
        let (mut limit, mut failures, mut last_progress) = (u64::MAX, 0, Instant::now());
        loop {
            let (snapshot, before) = (instance.snapshot(), self.selection.clone());
            if instance.phase() == Phase::Stopping {
                return Err(STOPPING.into());
            }
            if instance.claims.len() >= MAX_OPEN_CLAIMS {
                return Err("the events of earlier replays still wait for their sinks".into());
            }
            limit = limit.min(max_batch(&snapshot));
            let Some(Choice { rows, left }) = self.choose(&snapshot, limit).map_err(|error| error.to_string())? else {
                return Ok(());
            };
            if rows.is_empty() {
                results.merge(left);
                (failures, last_progress) = (0, Instant::now());
                continue;
            }
            let (claim, started) = (Claim::new(table.clone(), rows), Instant::now());
            let asserted = table.wait_for(claim.assert());
            let offer = asserted.and_then(|()| table.with_memory(|| self.offer(table, &snapshot, &claim, started)));
            let offer = offer.unwrap_or_else(|error| Offer::Failed(error.to_string()));
            if !matches!(offer, Offer::Stored(..)) {
                // If this fails, the claim lapses.
                _ = table.wait_for(claim.withdraw());
                self.selection = before;
            }
            match offer {
                Offer::Stored(stored, settled) => {
                    results.merge(stored);
                    results.merge(left);
                    drop(snapshot);
                    let settled = runtime.block_on(async { tokio::time::timeout(WRITE_TIMEOUT, settled).await });
                    settled.map(drop).map_err(|_| "the sinks have yet to write the last events that were queued")?;
                    (failures, last_progress) = (0, Instant::now());
                }
                Offer::TooLarge(_) if claim.rows.len() > 1 => limit = claim.rows.len() as u64 / 2,
                Offer::Contested if failures < MAX_CONTESTS => {
                    failures += 1;
                    // Two that have withdrawn at once must not claim at once again.
                    std::thread::sleep(started.elapsed().min(TIMEOUT).mul_f64(2.0 * fastrand::f64()));
                }
                Offer::Contested => return Err("other replays keep claiming the same letters, or HBase is slow".into()),
                Offer::NoRoom(_) if last_progress.elapsed() < TIMEOUT => std::thread::sleep(PAUSE),
                Offer::TooLarge(cause) | Offer::NoRoom(cause) | Offer::Failed(cause) => return Err(cause),
            }
        }
    }

    /// `None` after the last page.
    fn choose(&mut self, snapshot: &Snapshot, limit: u64) -> io::Result<Option<Choice>> {
        let is_full = |choice: &Choice| choice.rows.len() as u64 >= limit;
        let choice = self.selection.next_page(Choice::default, |choice, found| {
            let row = self.rules.admit(snapshot, found, &mut choice.left).and(found.row);
            choice.rows.extend(row.map(|row| row.name));
            if is_full(choice) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        if let Some(last) = choice.as_ref().filter(|choice| is_full(choice)).and_then(|choice| choice.rows.last()) {
            self.selection.go_to(last.after());
        }
        Ok(choice)
    }

    /// Reads the letters again, and stores their events if the claim holds them all.
    fn offer(&self, table: &LetterTable, snapshot: &Snapshot, claim: &Claim, claimed_at: Instant) -> io::Result<Offer> {
        let (mut batch, mut added, [start, stop]) = (Batch::new(snapshot.config()), Ok(()), claim.range());
        let mut next = Some(start);
        while let Some(start) = next.filter(|_| added.is_ok()) {
            next = table.visit_page(&start, &stop, &mut |found: &Found<'_>| {
                if let Some(Ok(to)) =
                    found.row.filter(|row| claim.holds(row)).map(|_| self.rules.destination(snapshot, found))
                {
                    added = batch.add(found, to);
                }
                if added.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
        }
        if memory::is_short() {
            return Err(Exhausted.into());
        }
        if let Err(error) = added {
            return Ok(Offer::TooLarge(error.to_string()));
        }
        if batch.count < claim.rows.len() as u64 || claimed_at.elapsed() > MAX_CLAIM_AGE {
            return Ok(Offer::Contested);
        }
        let shares = batch.shares(snapshot);
        if let Some((sink, _)) =
            snapshot.sinks.iter().zip(&shares).find(|(it, share)| share.count > 0 && it.handle.is_paused())
        {
            return Ok(Offer::Failed(format!("the sink {} is paused", sink.handle.channel.name())));
        }
        // The time is in the key of a letter that fails again, which must not be that of the row to be deleted.
        let now = (now_millis()..).find(|now| claim.rows.iter().all(|row| row.processed_at() != *now));
        let first = Identity::reserve(batch.count, now.expect("some time is free"));
        let (info, records) = (RequestInfo { host: host_name(), ..RequestInfo::default() }, batch.processed.records);
        let entry = Entry::of_request(first, None, info, &[claim.checkpoint()], shares.clone(), records);
        let (stored, settled) = claim.clone().hand_over(&self.selection.instance, snapshot, entry, first);
        Ok(match stored.blocking_recv() {
            Ok(Ok(())) => {
                snapshot.count_queued(&shares, 0);
                Offer::Stored(batch.results, settled)
            }
            Ok(Err(refusal @ Refusal::TooLarge(_))) => Offer::TooLarge(refusal.to_string()),
            Ok(Err(refusal @ Refusal::Disk(_))) => Offer::Failed(refusal.to_string()),
            Ok(Err(refusal)) => Offer::NoRoom(refusal.to_string()),
            // The entry may be stored, so the claim must stand.
            Err(_) => Offer::Stored(Results::default(), settled),
        })
    }
}
