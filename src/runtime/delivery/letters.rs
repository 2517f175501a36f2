//! Copying events from a channel into the dead letters' store.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::handle::SinkHandle;
use super::retry::record_disk_failure;
use crate::event::{Failure, Stage};
use crate::process::memory::{self, Charge, Exhausted, Need};
use crate::sinks::DeadEvent;
use crate::spool::{Channel, DEAD_LETTER_CHANNEL, Letter, LetterBatch, Reader, Spool, Spooled};

/// Keeps a flood of bad requests from costing two fsyncs each.
const PAUSE: Duration = Duration::from_millis(10);
pub(super) const NEED_BYTES: usize = 64 << 10;

/// Stores the events of a sink's finished batches that are `dead`, and passes the channel on to `end`. After an error
/// the channel may have come part of the way.
pub(super) fn store_for_sink(
    spool: &Spool,
    handle: &SinkHandle,
    channel: &Channel,
    reader: &mut Reader,
    dead: &[DeadEvent],
    end: u64,
) -> io::Result<()> {
    let sink = &handle.channel.name();
    let failure_of = |spooled: &Spooled<'_>| {
        let dead = &dead[dead.binary_search_by_key(&spooled.sequence, |dead| dead.sequence).ok()?];
        let stage = if dead.by_destination { Stage::Destination { sink } } else { Stage::Serializer { sink } };
        Some(Failure { stage, reason: &dead.reason })
    };
    reader.skip_to(dead[0].sequence);
    store(spool, channel, reader, end, |spooled, batch| {
        let Some(failure) = failure_of(spooled) else { return ControlFlow::Continue(()) };
        batch.add(spooled, failure)?;
        handle.record_dead_letter(spooled.request, spooled.record.index, failure);
        ControlFlow::Continue(())
    })
}

/// Moves events that were dead letters on arrival. They share their request's frame, which makes it all or nothing.
pub async fn move_dead_letters(spool: Arc<Spool>, stop: CancellationToken) {
    let channel = spool.channel(DEAD_LETTER_CHANNEL).expect("a spool has a channel for letters");
    let (mut kept_reader, mut failures) = (None, 0);
    while !stop.is_cancelled() {
        if channel.pending() == 0 && failures == 0 {
            stop.run_until_cancelled(channel.arrivals.notified()).await;
            continue;
        }
        let (spool, channel, mut reader) = (spool.clone(), channel.clone(), kept_reader.take());
        let step = move || {
            let mut reader = reader.take().unwrap_or_else(|| Reader::new(spool.clone(), channel.id, channel.done()));
            store(&spool, &channel, &mut reader, channel.tail(), |spooled, batch| {
                spooled.record.failure.map_or(ControlFlow::Continue(()), |failure| batch.add(spooled, failure))
            })
            .map(|()| reader)
        };
        match Need::of(NEED_BYTES).run(stop.cancelled(), step).await.map(|(result, _)| result) {
            Some(Ok(reader)) => (kept_reader, failures) = (Some(reader), 0),
            Some(Err(error)) => _ = stop.run_until_cancelled(record_disk_failure(&error, &mut failures)).await,
            None => return,
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// A bundle that takes letters until it is full, and always one.
struct LimitedBatch<'a> {
    channel: &'a Channel,
    batch: LetterBatch,
    max_bytes: u64,
    charge: Charge,
}

impl LimitedBatch<'_> {
    fn add(&mut self, spooled: &Spooled<'_>, failure: Failure<'_>) -> ControlFlow<()> {
        let bytes = self.batch.size() as u64 + Letter::room_for(&spooled.record.event, failure.reason);
        // It is copied once more, into its frame.
        if !self.batch.is_empty() && bytes > self.max_bytes || self.charge.raise_to(2 * bytes as usize).is_err() {
            return ControlFlow::Break(());
        }
        self.batch.push_failed(spooled, self.channel.sink_id, failure);
        ControlFlow::Continue(())
    }
}

/// Reads up to `end` and stores what `add` bundles, as much at a time as a file and the spool have room for.
fn store(
    spool: &Spool,
    channel: &Channel,
    reader: &mut Reader,
    end: u64,
    mut add: impl FnMut(&Spooled<'_>, &mut LimitedBatch<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    reader.skip_to(channel.done());
    loop {
        let max_bytes = spool.free_bytes().min(spool.limits().letter_file_bytes() / 2);
        let mut letters = LimitedBatch { channel, batch: LetterBatch::default(), max_bytes, charge: Charge::default() };
        reader.read(end, |spooled| add(&spooled, &mut letters))?;
        if memory::is_short() {
            return Err(Exhausted.into());
        }
        let reached = reader.position().min(end);
        if letters.batch.is_empty() {
            spool.finish(channel, reached);
            spool.save(channel)?;
        } else {
            spool.finish_with_letters(channel, reached, &letters.batch)?;
        }
        // An open segment would keep its room from being freed.
        reader.close();
        if reached == end {
            return Ok(());
        }
    }
}
