//! Sees one planned batch through. Its rows can always be made again from the spool, so it gives up their memory when
//! it must wait and others need that, and goes in parts if the sink's limits have shrunk since it was planned.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tokio::sync::oneshot;

use super::batch::{self, Batch, Outcome};
use super::retry::record_disk_failure;
use super::write::{WorkerContext, Write};
use crate::process::memory::Lease;
use crate::spool::{BatchPlan, Reader};

/// How a batch in flight is doing, for the worker.
#[derive(Default)]
pub(super) struct Progress {
    /// The memory that its unwritten rows take, or would take.
    pub bytes_held: AtomicUsize,
    /// What it has of the memory budget just now.
    pub bytes_leased: AtomicUsize,
    pub has_failed: AtomicBool,
    /// Some rows are stored and others wait, so the trouble is with a region and not with HBase as a whole.
    pub is_partly_stored: AtomicBool,
}

pub(super) struct BatchTask {
    pub context: Arc<WorkerContext>,
    pub progress: Arc<Progress>,
    pub plan: BatchPlan,
    /// Where the part to write next begins.
    pub position: u64,
    /// Closes when the replayed batch before this one has ended. Their events can share a timestamp, and only the order
    /// of their writing then decides.
    pub earlier_replay: Option<oneshot::Receiver<()>>,
}

impl BatchTask {
    /// Returns only when every event is written or dead.
    pub async fn run(mut self, first: Batch, lease: Lease) -> Outcome {
        let (context, progress) = (self.context.clone(), self.progress.clone());
        let mut write = Write::new(&context, &progress, &first, self.plan.last_timestamp);
        let (mut part, mut outcome) = (Some((first, lease)), Outcome::default());
        if let Some(mut earlier) = self.earlier_replay.take()
            && earlier.try_recv() == Err(oneshot::error::TryRecvError::Empty)
        {
            part = None;
            progress.bytes_leased.store(0, Ordering::Relaxed);
            _ = earlier.await;
        }
        while self.position < self.plan.end {
            let (batch, mut lease) = match part.take() {
                Some(part) => part,
                None => self.read().await,
            };
            lease.shrink_to(batch.bytes);
            progress.bytes_leased.store(lease.bytes(), Ordering::Relaxed);
            let (end, [_, timestamp]) = (batch.end, batch.timestamps);
            let written = write.put(batch, lease).await;
            progress.bytes_leased.store(0, Ordering::Relaxed);
            context.handle.wake.notify_one();
            match written {
                Some(written) => {
                    outcome.add(written);
                    (self.position, self.plan.first_timestamp) = (end, timestamp);
                }
                None => write.pause().await,
            }
        }
        write.count(outcome.written).await;
        outcome.dead.sort_unstable_by_key(|dead| dead.sequence);
        outcome
    }

    async fn read(&self) -> (Batch, Lease) {
        let mut failures = 0;
        loop {
            let (context, position, plan) = (self.context.clone(), self.position, self.plan);
            let read = move || {
                let mut reader = Reader::new(context.spool.clone(), context.handle.channel.id, position);
                Batch::read(&mut reader, context.target.sink(), plan)
            };
            let error = match batch::NEED.run(pending::<()>(), read).await {
                Some((Ok(batch), lease)) => return (batch, lease),
                Some((Err(error), _)) => error,
                None => pending().await,
            };
            record_disk_failure(&error, &mut failures).await;
        }
    }
}
