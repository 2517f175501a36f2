//! Reading one lane's events in order.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Spool;
use super::disk::if_found;
use super::frame::LaneId;
use super::record::{Packed, Record, Route};
use super::scan::Scan;
use super::segments::SEGMENTS;
use crate::event::Identity;

pub struct Spooled<'a> {
    /// The event's number in its lane. Numbers that a reader never sees are events lost to damage.
    pub sequence: u64,
    pub identity: Identity,
    pub record: Record<'a>,
}

pub struct Reader {
    spool: Arc<Spool>,
    lane: LaneId,
    position: u64,
    segment: Option<(u64, Scan)>,
    frame: Option<Frame>,
    /// The segment and offset at which the reader was closed.
    bookmark: Option<(u64, u64)>,
}

/// The unread part of the frame that the scan has loaded.
struct Frame {
    bit: Route,
    offset: usize,
    sequence: u64,
    end: u64,
}

impl Reader {
    pub fn new(spool: Arc<Spool>, lane: LaneId, position: u64) -> Self {
        Self { spool, lane, position, segment: None, frame: None, bookmark: None }
    }

    /// The number of the next event.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn skip_to(&mut self, position: u64) {
        self.position = self.position.max(position);
    }

    /// Shows `visit` the events before `end`, which is at most the lane's tail. An event at which it breaks is the
    /// first of the next call.
    pub fn read(&mut self, end: u64, mut visit: impl FnMut(Spooled<'_>) -> ControlFlow<()>) -> io::Result<()> {
        while self.position < end {
            let (Some((_, scan)), Some(frame)) = (&self.segment, &mut self.frame) else {
                self.find_frame(end)?;
                continue;
            };
            let payload = scan.payload();
            let mut rest = &payload[frame.offset..];
            self.position = self.position.max(frame.sequence.min(end));
            while self.position < end {
                let Some(packed) = Packed::take(&mut rest).filter(|_| self.position < frame.end) else {
                    self.frame = None;
                    break;
                };
                if packed.route & frame.bit != 0 {
                    if frame.sequence == self.position {
                        let spooled = packed.unpack().map(|record| Spooled {
                            sequence: frame.sequence,
                            identity: scan.header.identity.plus(record.index),
                            record,
                        });
                        if spooled.is_some_and(|spooled| visit(spooled).is_break()) {
                            return Ok(());
                        }
                        self.position += 1;
                    }
                    frame.sequence += 1;
                }
                frame.offset = payload.len() - rest.len();
            }
        }
        Ok(())
    }

    /// Loads the next frame with events at or after the position, or else moves the position past what is lost.
    fn find_frame(&mut self, end: u64) -> io::Result<()> {
        loop {
            if let Some((number, scan)) = &mut self.segment {
                while self.frame.is_none() && scan.next_frame()? {
                    let mut stretches = scan.header.stretches.iter().copied().enumerate();
                    if let Some((bit, stretch)) =
                        stretches.find(|(_, stretch)| stretch.lane == self.lane && stretch.count > 0)
                        && stretch.end() > self.position
                        && scan.load_payload()?
                    {
                        let bit = Route::checked_shl(1, bit as u32).unwrap_or(0);
                        self.frame = Some(Frame { bit, offset: 0, sequence: stretch.first, end: stretch.end() });
                    }
                }
                if !scan.damage.is_empty() {
                    self.spool.quarantine.set_aside(&*self.spool.disk, &SEGMENTS.name(*number), scan)?;
                }
                if self.frame.is_some() {
                    return Ok(());
                }
            }

            let Some((number, bytes, segment_end)) = self.spool.segment_holding(self.lane, self.position) else {
                self.position = end;
                return Ok(());
            };
            let has_more = match &mut self.segment {
                Some((open, scan)) if *open == number => std::mem::replace(&mut scan.end, bytes) < bytes,
                _ => {
                    let scan = if_found(self.spool.disk.open(&SEGMENTS.name(number)))?.map(Scan::new).transpose()?;
                    self.segment = scan.map(|scan| (number, scan));
                    let offset =
                        self.bookmark.take().filter(|(closed, _)| *closed == number).map_or(0, |(_, offset)| offset);
                    self.segment.iter_mut().for_each(|(_, scan)| (scan.offset, scan.end) = (offset, bytes));
                    self.segment.is_some()
                }
            };
            if !has_more {
                self.position = segment_end.min(end);
                self.segment = None;
                return Ok(());
            }
        }
    }

    /// Lets go of the segment, whose room is not freed while it is open. The next read opens it again.
    pub fn close(&mut self) {
        if let Some((number, scan)) = self.segment.take() {
            self.bookmark = Some((number, if self.frame.take().is_some() { scan.frame_offset() } else { scan.offset }));
        }
    }
}
