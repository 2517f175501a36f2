//! Keeps two replays from taking the same letter. Each writes its own claim into the letters' rows, and then reads them
//! again. HBase shows every reader all writes that were confirmed before, so of two that claim at once, at least one sees
//! the other and withdraws. Unlike a check-and-put for each letter, that takes two calls for a whole page.
//!
//! A claim lapses unless it is renewed, so the letters of a pod that died are replayed by another. The spool keeps a
//! checkpoint for each claim in the same write as its events, so a restart finishes what it began.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

use super::LetterTable;
use super::row::{CLAIM, Row, RowName};
use crate::event::{Identity, now_millis};
use crate::runtime::delivery::BACKOFF;
use crate::runtime::instance::{Instance, Snapshot};
use crate::sinks::hbase::Rows;
use crate::spool::{Entry, Refusal, RequestInfo};

/// It leaves room for HBase's time-out, and for clocks that differ by as much as HBase allows.
const LIFETIME: Duration = Duration::from_secs(120);
const RENEW_EVERY: Duration = Duration::from_secs(15);
const CHECKPOINT: &str = "claim on letters\0";

#[derive(Clone)]
pub struct Claim {
    table: Arc<LetterTable>,
    name: String,
    /// In order.
    pub rows: Vec<RowName>,
}

/// What became of an entry, and the task that ends when its letters have left the table.
pub type Handover = (oneshot::Receiver<Result<(), Refusal>>, JoinHandle<Option<()>>);

impl Claim {
    /// Not yet in the table.
    pub fn new(table: Arc<LetterTable>, rows: Vec<RowName>) -> Self {
        Self { table, name: uuid::Uuid::new_v4().simple().to_string(), rows }
    }

    /// Makes or renews it.
    pub async fn assert(&self) -> io::Result<()> {
        self.put(&(now_millis() + LIFETIME.as_millis() as i64).to_be_bytes()).await
    }

    pub async fn withdraw(&self) -> io::Result<()> {
        self.put(&[]).await
    }

    async fn put(&self, until: &[u8]) -> io::Result<()> {
        let (mut rows, qualifier) = (Rows::default(), [CLAIM, self.name.as_bytes()].concat());
        self.rows.iter().for_each(|row| row.start(&mut rows, 0, &qualifier, until));
        self.table.hbase.put(rows).await
    }

    /// The first key, and the least after the last.
    pub fn range(&self) -> [Vec<u8>; 2] {
        [self.rows[0].key.into(), self.rows[self.rows.len() - 1].after()]
    }

    /// Whether this is the only claim in force on a row.
    pub fn holds(&self, row: &Row<'_>) -> bool {
        row.claims().filter(|(_, is_in_force)| *is_in_force).map(|(name, _)| name).eq([self.name.as_bytes()])
    }

    /// For the entry with its events.
    pub fn checkpoint(&self) -> (String, String) {
        (format!("{CHECKPOINT}{}", self.name), self.range().map(hex::encode).join(" "))
    }

    /// Stores `entry`, whose first event is `first`, and then sees the claim through, however long the sinks take.
    pub fn hand_over(self, instance: &Arc<Instance>, snapshot: &Snapshot, entry: Entry, first: Identity) -> Handover {
        let sinks = snapshot.sinks.iter().zip(entry.shares()).filter(|(_, share)| share.count > 0);
        let (sinks, (tell, stored)): (Vec<_>, _) =
            (sinks.map(|(it, _)| it.handle.clone()).collect(), oneshot::channel());
        let own = instance.clone();
        let see_through = async move {
            let waiters: Vec<_> = sinks.iter().map(|sink| sink.expect(first)).collect();
            let answer = own.committer.append(entry).await.1.map(drop);
            let is_stored = answer.is_ok();
            _ = tell.send(answer);
            if is_stored {
                let answers = join_all(waiters.into_iter().map(|waiter| waiter.finished(|| false)));
                self.settle(&own, async { answers.await.iter().all(Option::is_some) }).await;
            }
        };
        (stored, spawn(instance, see_through))
    }

    /// `written` says false if the disk has lost events. The letters then stay, for another replay.
    async fn settle(&self, instance: &Instance, written: impl Future<Output = bool>) {
        let finish = async {
            let is_written = written.await;
            for failures in (1..).take_while(|_| is_written) {
                // Those that failed again must be in the table before their old rows go.
                if instance.outbox.flush(&instance.spool, LIFETIME).await.is_ok()
                    && self.table.delete(&self.rows).await.is_ok()
                {
                    break;
                }
                tokio::time::sleep(BACKOFF.pause_after(failures)).await;
            }
        };
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                _ = self.assert().await;
            }
        };
        tokio::select! {
            () = finish => {}
            () = renew => {}
        }
        // If it stays, the next start finds none of its rows.
        let ended = [(format!("{CHECKPOINT}{}", self.name), String::new())];
        let entry =
            Entry::of_request(Identity::default(), None, RequestInfo::default(), &ended, Vec::new(), Vec::new());
        _ = instance.committer.append(entry).await;
    }

    /// Finds the rows within `range` that bear its name.
    fn find_rows(&mut self, range: &str) -> io::Result<()> {
        let (start, stop) = range.split_once(' ').unwrap_or_default();
        let [start, stop] = [start, stop].map(|key| hex::decode(key).unwrap_or_default());
        let mut next = Some(start);
        while let Some(start) = next {
            let mut visit = |row: &Row<'_>| {
                let is_own = row.claims().any(|(name, _)| name == self.name.as_bytes());
                self.rows.extend((is_own && self.rows.last() < Some(&row.name)).then_some(row.name));
                Ok(ControlFlow::Continue(()))
            };
            next = self.table.with_memory(|| self.table.visit_rows(&start, &stop, &mut visit))?;
        }
        Ok(())
    }
}

fn spawn(instance: &Instance, work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<Option<()>> {
    instance.claims.spawn(instance.upkeep.1.clone().run_until_cancelled_owned(work))
}

/// Sees through the claims whose events an earlier run left in the spool.
pub fn resume_claims(instance: &Arc<Instance>) {
    let Some(table) = instance.snapshot().letter_table.clone() else { return };
    for (name, range) in instance.spool.checkpoints(CHECKPOINT) {
        let (own, unread) = (instance.clone(), Claim { table: table.clone(), name, rows: Vec::new() });
        spawn(instance, async move {
            let mut failures = 0;
            let claim = loop {
                let (mut claim, range) = (unread.clone(), range.clone());
                match spawn_blocking(move || claim.find_rows(&range).map(|()| claim)).await {
                    Ok(Ok(claim)) => break claim,
                    _ => failures += 1,
                }
                tokio::time::sleep(BACKOFF.pause_after(failures)).await;
            };
            _ = claim.assert().await;
            let sinks: Vec<_> = own.snapshot().sinks.iter().map(|sink| sink.handle.clone()).collect();
            let written = async {
                join_all(sinks.iter().map(|sink| sink.finished())).await;
                true
            };
            claim.settle(&own, written).await;
        });
    }
}
