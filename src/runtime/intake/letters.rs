//! Under `ack: hbase`, a batch's dead letters count as stored only once they are in their table.

use std::ops::Range;
use std::time::Duration;

use crate::pipeline::Processed;
use crate::runtime::instance::Instance;
use crate::sources::{Batch, Partial, Refusal, Taken};
use crate::spool::Entry;
use crate::spool::record::Packed;

pub(super) struct LetterCheck {
    /// The places of the events that go to a sink, unless the sender cannot be told of them.
    routed: Option<Vec<Range<u64>>>,
    /// How many letters had been discarded for want of room.
    dropped: u64,
}

impl LetterCheck {
    pub fn new(instance: &Instance, batch: &dyn Batch, processed: &Processed) -> Self {
        Self {
            routed: batch.takes_partial_answer().then(|| routed(processed)),
            dropped: instance.spool.dropped_letters(),
        }
    }

    /// A sender that can only send the whole batch again would repeat its good events each time.
    pub fn before_storing(&self, instance: &Instance, entry: &Entry) -> Result<(), Refusal> {
        let is_at_risk = self.routed.is_none() && entry.shares().iter().any(|share| share.letter_bytes > 0);
        match is_at_risk.then(|| instance.outbox.why_stuck()).flatten() {
            Some(cause) => Err(Refusal::for_now(format!("an event would become a dead letter for {cause}"))),
            None => Ok(()),
        }
    }

    /// Comes after the sinks have finished the batch.
    pub async fn confirm(self, instance: &Instance, taken: Taken, timeout: Duration) -> Result<Taken, Refusal> {
        let cause = match instance.outbox.flush(&instance.spool, timeout).await {
            Ok(()) if instance.spool.dropped_letters() == self.dropped => return Ok(taken),
            Ok(()) => "letters were discarded for want of room".into(),
            Err(cause) => cause,
        };
        let cause = format!("some events are dead letters that are not yet safe: {cause}");
        let Some(routed) = self.routed else { return Err(Refusal::Unconfirmed(cause)) };
        let mut not_written: Vec<_> = taken.rejected.iter().map(|rejection| rejection.index).collect();
        not_written.sort_unstable();
        not_written.dedup();
        let mut written: Vec<_> =
            routed.into_iter().flatten().filter(|it| not_written.binary_search(it).is_err()).collect();
        written.sort_unstable();
        written.dedup();
        Err(Refusal::Partial(Box::new(Partial { cause, written, not_written, taken })))
    }
}

fn routed(processed: &Processed) -> Vec<Range<u64>> {
    let (mut records, mut runs) = (&processed.records[..], Vec::<Range<u64>>::new());
    let for_sinks =
        std::iter::from_fn(|| Packed::take(&mut records)).filter(|it| it.route != 1 << processed.letter_bit());
    for index in for_sinks.filter_map(Packed::index) {
        match runs.last_mut() {
            Some(run) if (run.start..=run.end).contains(&index) => run.end = run.end.max(index + 1),
            _ => runs.push(index..index + 1),
        }
    }
    runs
}
