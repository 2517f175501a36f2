//! Copying events from a lane into the dead letters' store.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::batch::Dead;
use super::outlet::Outlet;
use super::retry::note_disk_failure;
use crate::event::{Fault, Stage};
use crate::process::memory::{self, Charge, Exhausted, Need};
use crate::spool::{Bundle, LETTER_LANE, Lane, Letter, Reader, Spool, Spooled};

/// Keeps a flood of bad requests from costing two fsyncs each.
const PAUSE: Duration = Duration::from_millis(10);
pub(super) const NEED_BYTES: usize = 64 << 10;

/// Stores the events of a sink's finished batches that are `dead`, and passes the lane on to `end`. After an error
/// the lane may have come part of the way.
pub(super) fn store_for_sink(
    spool: &Spool,
    outlet: &Outlet,
    reader: &mut Reader,
    dead: &[Dead],
    end: u64,
) -> io::Result<()> {
    let sink = &outlet.lane.name();
    let fault_of = |spooled: &Spooled<'_>| {
        let dead = &dead[dead.binary_search_by_key(&spooled.sequence, |dead| dead.sequence).ok()?];
        let stage = if dead.by_hbase { Stage::HBase { sink } } else { Stage::Serializer { sink } };
        Some(Fault { stage, reason: &dead.reason })
    };
    reader.skip_to(dead[0].sequence);
    store(spool, &outlet.lane, reader, end, |spooled, bundle| {
        let Some(fault) = fault_of(spooled) else { return ControlFlow::Continue(()) };
        bundle.add(spooled, fault)?;
        outlet.note_dead_letter(spooled.request, spooled.record.index, fault);
        ControlFlow::Continue(())
    })
}

/// Moves events that were dead letters on arrival. They share their request's frame, which makes it all or nothing.
pub async fn move_dead_letters(spool: Arc<Spool>, stop: CancellationToken) {
    let lane = spool.lane(LETTER_LANE).expect("a spool has a letter lane");
    let (mut kept_reader, mut failures) = (None, 0);
    while !stop.is_cancelled() {
        if lane.pending() == 0 && failures == 0 {
            stop.run_until_cancelled(lane.arrivals.notified()).await;
            continue;
        }
        let (spool, lane, mut reader) = (spool.clone(), lane.clone(), kept_reader.take());
        let step = move || {
            let mut reader = reader.take().unwrap_or_else(|| Reader::new(spool.clone(), lane.id, lane.done()));
            store(&spool, &lane, &mut reader, lane.tail(), |spooled, bundle| {
                spooled.record.fault.map_or(ControlFlow::Continue(()), |fault| bundle.add(spooled, fault))
            })
            .map(|()| reader)
        };
        match Need::of(NEED_BYTES).run(stop.cancelled(), step).await.map(|(result, _)| result) {
            Some(Ok(reader)) => (kept_reader, failures) = (Some(reader), 0),
            Some(Err(error)) => _ = stop.run_until_cancelled(note_disk_failure(&error, &mut failures)).await,
            None => return,
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// A bundle that takes letters until it is full, and always one.
struct Filling<'a> {
    lane: &'a Lane,
    bundle: Bundle,
    max_bytes: u64,
    charge: Charge,
}

impl Filling<'_> {
    fn add(&mut self, spooled: &Spooled<'_>, fault: Fault<'_>) -> ControlFlow<()> {
        let bytes = self.bundle.size() as u64 + Letter::room_for(&spooled.record.event, fault.reason);
        // It is copied once more, into its frame.
        if !self.bundle.is_empty() && bytes > self.max_bytes || self.charge.raise_to(2 * bytes as usize).is_err() {
            return ControlFlow::Break(());
        }
        self.bundle.push_failed(spooled, self.lane.id, fault);
        ControlFlow::Continue(())
    }
}

/// Reads up to `end` and stores what `add` bundles, as much at a time as a file and the spool have room for.
fn store(
    spool: &Spool,
    lane: &Lane,
    reader: &mut Reader,
    end: u64,
    mut add: impl FnMut(&Spooled<'_>, &mut Filling<'_>) -> ControlFlow<()>,
) -> io::Result<()> {
    reader.skip_to(lane.done());
    loop {
        let max_bytes = spool.free_bytes().min(spool.limits().letter_file_bytes() / 2);
        let mut filling = Filling { lane, bundle: Bundle::default(), max_bytes, charge: Charge::default() };
        reader.read(end, |spooled| add(&spooled, &mut filling))?;
        if memory::is_short() {
            return Err(Exhausted.into());
        }
        let reached = reader.position().min(end);
        if filling.bundle.is_empty() {
            spool.finish(lane, reached);
            spool.save(lane)?;
        } else {
            spool.finish_with_letters(lane, reached, &filling.bundle)?;
        }
        // An open segment would keep its room from being freed.
        reader.close();
        if reached == end {
            return Ok(());
        }
    }
}
