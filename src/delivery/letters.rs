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
use crate::spool::{Bundle, LETTER_LANE, Lane, Letter, Reader, Spool, Spooled};

/// Keeps a flood of bad requests from costing two fsyncs each.
const PAUSE: Duration = Duration::from_millis(10);

/// Stores the events of a sink's finished batches that are `dead`, and passes the lane on to `end`.
pub(super) fn store_for_sink(
    spool: &Arc<Spool>,
    outlet: &Outlet,
    reader: &mut Reader,
    dead: &[Dead],
    end: u64,
) -> io::Result<()> {
    let sink = &outlet.lane.name();
    let dead_by_sequence =
        |sequence| dead.binary_search_by_key(&sequence, |dead| dead.sequence).ok().map(|index| &dead[index]);
    reader.skip_to(dead[0].sequence);
    store(spool, &outlet.lane, reader, end, |spooled, bundle| {
        if let Some(dead) = dead_by_sequence(spooled.sequence) {
            let stage = if dead.by_hbase { Stage::HBase { sink } } else { Stage::Serializer { sink } };
            let fault = Fault { stage, reason: &dead.reason };
            outlet.note_dead_letter(spooled.identity, spooled.record.index, fault);
            bundle.push(&Letter {
                identity: spooled.identity,
                lane: outlet.lane.id,
                fault,
                event: spooled.record.event,
            });
        }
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
        let mut reader = kept_reader.take().unwrap_or_else(|| Reader::new(spool.clone(), lane.id, lane.done()));
        let (spool, lane) = (spool.clone(), lane.clone());
        let step = move || {
            store(&spool, &lane, &mut reader, lane.tail(), |Spooled { identity, record, .. }, bundle| {
                record.fault.into_iter().for_each(|fault| {
                    bundle.push(&Letter { identity, lane: LETTER_LANE, fault, event: record.event.clone() })
                });
            })
            .map(|()| reader)
        };
        match tokio::task::spawn_blocking(step).await.expect("moving letters does not panic") {
            Ok(reader) => (kept_reader, failures) = (Some(reader), 0),
            Err(error) => _ = stop.run_until_cancelled(note_disk_failure(&error, &mut failures)).await,
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// Reads up to `end` and stores what `add` bundles, a file's worth at a time.
fn store(
    spool: &Spool,
    lane: &Lane,
    reader: &mut Reader,
    end: u64,
    mut add: impl FnMut(Spooled<'_>, &mut Bundle),
) -> io::Result<()> {
    let full = spool.limits().letter_file_bytes() as usize / 2;
    reader.skip_to(lane.done());
    loop {
        let mut bundle = Bundle::default();
        reader.read(end, |spooled| {
            if bundle.size() >= full {
                return ControlFlow::Break(());
            }
            add(spooled, &mut bundle);
            ControlFlow::Continue(())
        })?;
        let reached = reader.position().min(end);
        if bundle.is_empty() {
            spool.finish(lane, reached);
            spool.save(lane)?;
        } else {
            spool.finish_with_letters(lane, reached, &bundle)?;
        }
        if reached == end {
            reader.close();
            return Ok(());
        }
    }
}
