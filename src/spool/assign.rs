//! Giving each configured sink its lane. Lanes are never deleted: one without a sink is only closed.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Spool;
use super::append::Writer;
use super::cursor::{Cursor, Progress};
use super::frame::LaneId;
use super::lane::{LETTER_LANE, Lane, cursor_name};

#[derive(Debug, Clone, Copy, Default)]
pub struct LaneRequest<'a> {
    pub sink: &'a str,
    pub renamed_from: Option<&'a str>,
    /// The most events that may be pending.
    pub capacity: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum AssignError {
    #[error(
        "the sink {sink} still has {pending} events in the spool; keep it until they are written, or give them to a new sink with `renamedFrom: {sink}`"
    )]
    Backlog { sink: String, pending: u64 },
    #[error("cannot update the spool: {0}")]
    Disk(#[from] io::Error),
}

impl Spool {
    /// Returns a lane for each request, and closes the others. Nothing changes if one of those has a backlog.
    pub fn assign(&self, requests: &[LaneRequest<'_>]) -> Result<Vec<Arc<Lane>>, AssignError> {
        let writer = &mut *self.writer.lock().unwrap();
        let existing: Vec<_> = self.lanes.load().iter().filter(|lane| lane.id != LETTER_LANE).cloned().collect();
        let named = |name: &str| existing.iter().find(|lane| lane.name() == name);
        let mut chosen: Vec<Option<&Arc<Lane>>> = Vec::new();
        let is_chosen =
            |chosen: &[Option<&Arc<Lane>>], lane: &Lane| chosen.iter().flatten().any(|other| other.id == lane.id);
        for request in requests {
            let own = named(request.sink);
            let former =
                request.renamed_from.filter(|name| requests.iter().all(|other| other.sink != *name)).and_then(named);
            let former = former.filter(|former| !is_chosen(&chosen, former) && (own.is_none() || former.pending() > 0));
            chosen.push(former.or(own));
        }
        if let Some(orphan) = existing.iter().find(|lane| lane.pending() > 0 && !is_chosen(&chosen, lane)) {
            return Err(AssignError::Backlog { sink: orphan.name(), pending: orphan.pending() });
        }

        // A closed lane's progress must be on disk, or a restart would find a backlog with no sink.
        existing.iter().filter(|lane| lane.saved() < lane.done()).try_for_each(|lane| lane.save())?;
        let mut lanes = Vec::new();
        for (request, lane) in requests.iter().zip(chosen) {
            if let Some(lane) = lane.filter(|lane| lane.name() != request.sink) {
                if let Some(namesake) = named(request.sink) {
                    self.rename_lane(namesake, "")?;
                }
                self.rename_lane(lane, request.sink)?;
            }
            lanes.push(lane.cloned().map_or_else(|| self.create_lane(writer, request.sink, None), Ok)?);
        }
        for lane in &existing {
            lane.is_open.store(false, Ordering::Relaxed);
        }
        for (lane, request) in lanes.iter().zip(requests) {
            lane.is_open.store(true, Ordering::Relaxed);
            lane.capacity.store(request.capacity.unwrap_or(u64::MAX), Ordering::Relaxed);
        }
        Ok(lanes)
    }

    fn rename_lane(&self, lane: &Lane, sink: &str) -> io::Result<()> {
        let mut name = lane.name.lock().unwrap();
        self.disk.rename(&cursor_name(&name, lane.id), &cursor_name(sink, lane.id))?;
        sink.clone_into(&mut name);
        self.disk.sync()
    }

    /// The id derives from the name, so a sink whose cursor was deleted meets its events again.
    pub(super) fn create_lane(&self, writer: &mut Writer, sink: &str, id: Option<LaneId>) -> io::Result<Arc<Lane>> {
        let mut lanes = Vec::clone(&self.lanes.load());
        let mut id = id.unwrap_or_else(|| crc32fast::hash(sink.as_bytes()));
        while lanes.iter().any(|lane| lane.id == id) {
            id = id.wrapping_add(1);
        }
        let (name, tail) = (cursor_name(sink, id), writer.tails.get(id));
        if tail > 0 {
            self.quarantine.count_damaged_cursor(&name);
        }
        let progress = Progress { done: self.oldest_position(id).unwrap_or(tail), tail, ..Progress::default() };
        let lane = Arc::new(Lane::new(id, sink, Cursor::create(&*self.disk, &name, &progress)?, progress));
        writer.tails.raise(id, tail);
        lanes.push(lane.clone());
        self.lanes.store(Arc::new(lanes));
        Ok(lane)
    }
}
