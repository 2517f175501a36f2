//! Reading one channel's events in order.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Spool;
use super::disk::if_found;
use super::frame::ChannelId;
use super::record::{Deferral, Origin, Packed, Record, Route};
use super::request::RequestInfo;
use super::scan::Scan;
use super::segments::SEGMENTS;
use crate::event::{Identity, host_name};

pub struct Spooled<'a> {
    /// The event's number in its channel. Numbers that a reader never sees are events lost to damage.
    pub sequence: u64,
    pub origin: Origin<'a>,
    /// The identity of the first event of its request, or of the replay that brought it back.
    pub request: Identity,
    /// The request's idempotency key, or 0.
    pub key: u128,
    pub record: Record<'a>,
}

pub struct Reader {
    spool: Arc<Spool>,
    channel: ChannelId,
    position: u64,
    segment: Option<(SegmentFile, Scan)>,
    frame: Option<Frame>,
    /// The machine that accepted the frame's request.
    host: String,
    /// The segment and offset at which the reader was closed.
    bookmark: Option<(SegmentFile, u64)>,
    /// It does not deliver the channel, so events may rightly be gone before it reads them.
    is_observer: bool,
}

/// A segment's number and revision.
type SegmentFile = (u64, u32);

/// How far a segment reaches: in its file, and in a channel.
pub(super) struct Extent {
    pub file: SegmentFile,
    pub bytes: u64,
    pub end: u64,
}

/// The unread part of the frame that the scan has found.
struct Frame {
    bit: Route,
    offset: usize,
    sequence: u64,
    end: u64,
}

impl<'a> Spooled<'a> {
    /// `request`, `key` and `host` are those of its frame.
    #[inline]
    fn new(sequence: u64, request: Identity, key: u128, host: &'a str, record: Record<'a>) -> Self {
        let origin = record.origin.unwrap_or(Origin { identity: request.plus(record.index), host });
        let (request, key) = record.deferral.map_or((request, key), |deferral| {
            let first = origin.identity.plus(record.index.wrapping_neg());
            (Identity { accepted_at: deferral.processed_at, ..first }, deferral.key)
        });
        let origin = Origin { identity: record.identity.unwrap_or(origin.identity), ..origin };
        Self { sequence, origin, request, key, record }
    }

    pub fn is_replayed(&self) -> bool {
        self.record.origin.is_some() && self.record.deferral.is_none()
    }

    /// Its record for a retry channel.
    pub fn deferred(self, timestamp: i64) -> Record<'a> {
        let (index, key) = if self.is_replayed() { (0, 0) } else { (self.record.index, self.key) };
        let deferral = Some(Deferral { timestamp, processed_at: self.request.accepted_at, key });
        // The request is found again from the identity that the event's place gives.
        let identity = if self.is_replayed() { self.origin.identity } else { self.request.plus(index) };
        Record { index, origin: Some(Origin { identity, ..self.origin }), deferral, ..self.record }
    }
}

impl Reader {
    pub fn new(spool: Arc<Spool>, channel: ChannelId, position: u64) -> Self {
        let (segment, frame, host, bookmark) = Default::default();
        Self { spool, channel, position, segment, frame, host, bookmark, is_observer: false }
    }

    /// A reader that passes over what is delivered meanwhile, and does not take that for damage.
    pub fn observer(spool: Arc<Spool>, channel: ChannelId, position: u64) -> Self {
        Self { is_observer: true, ..Self::new(spool, channel, position) }
    }

    /// The number of the next event.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn skip_to(&mut self, position: u64) {
        self.position = self.position.max(position);
    }

    /// Shows `visit` the events before `end`, which is at most the channel's tail. An event at which it breaks is the
    /// first of the next call.
    pub fn read(&mut self, end: u64, visit: impl FnMut(Spooled<'_>) -> ControlFlow<()>) -> io::Result<()> {
        let result = self.read_records(end, visit);
        self.segment.iter_mut().for_each(|(_, scan)| scan.release_large_buffer());
        result
    }

    fn read_records(&mut self, end: u64, mut visit: impl FnMut(Spooled<'_>) -> ControlFlow<()>) -> io::Result<()> {
        while self.position < end {
            let (Some(((number, _), scan)), Some(frame)) = (&mut self.segment, &mut self.frame) else {
                self.find_frame(end)?;
                continue;
            };
            if frame.sequence > self.position {
                if !self.is_observer {
                    self.spool.quarantine.count_missing_events(&SEGMENTS.name(*number));
                }
                self.position = frame.sequence.min(end);
            }
            let (request, key, start) = (scan.header.identity, scan.header.key, frame.offset);
            let records = scan.records_from(start)?;
            let mut rest = records;
            while self.position < end.min(frame.end)
                && let Some(packed) = Packed::take(&mut rest)
            {
                if packed.route & frame.bit != 0 {
                    if frame.sequence == self.position {
                        let spooled = packed
                            .unpack()
                            .map(|record| Spooled::new(frame.sequence, request, key, &self.host, record));
                        if spooled.is_some_and(|spooled| visit(spooled).is_break()) {
                            return Ok(());
                        }
                        self.position += 1;
                    }
                    frame.sequence += 1;
                }
                frame.offset = start + records.len() - rest.len();
            }
            if self.position >= frame.end || self.position < end && frame.offset == start {
                self.frame = None;
            }
        }
        Ok(())
    }

    /// Finds the next frame with events at or after the position, or else moves the position past what is lost.
    fn find_frame(&mut self, end: u64) -> io::Result<()> {
        loop {
            if self.find_frame_in_open_segment()? {
                return Ok(());
            }
            let Some(extent) = self.spool.segment_holding(self.channel, self.position) else {
                self.count_missing_events("the newest segment");
                self.position = end;
                return Ok(());
            };
            let (name, is_current) = (SEGMENTS.name(extent.file.0), |now: Extent| now.file == extent.file);
            let has_more = match &mut self.segment {
                Some((open, scan)) if *open == extent.file => {
                    std::mem::replace(&mut scan.end, extent.bytes) < extent.bytes
                }
                _ => {
                    self.segment = None;
                    let scan = if_found(self.spool.disk.open(&name))?.map(Scan::new).transpose()?;
                    // Compaction may have replaced or removed the file just before it was opened.
                    if !self.spool.segment_holding(self.channel, self.position).is_some_and(is_current) {
                        continue;
                    }
                    let bookmark = self.bookmark.take().filter(|(closed, _)| *closed == extent.file);
                    let offset = bookmark.map_or(0, |(_, offset)| offset);
                    self.segment = scan.map(|scan| (extent.file, scan));
                    self.segment.iter_mut().for_each(|(_, scan)| (scan.offset, scan.end) = (offset, extent.bytes));
                    self.segment.is_some()
                }
            };
            if !has_more {
                self.count_missing_events(&name);
                self.position = extent.end.min(end);
                self.segment = None;
                return Ok(());
            }
        }
    }

    fn count_missing_events(&self, place: &str) {
        if !self.is_observer {
            self.spool.quarantine.count_missing_events(place);
        }
    }

    fn find_frame_in_open_segment(&mut self) -> io::Result<bool> {
        let Some(((number, _), scan)) = &mut self.segment else { return Ok(false) };
        while self.frame.is_none() && scan.next_frame()? {
            let mut ranges = scan.header.ranges.iter().copied().enumerate();
            if let Some((bit, range)) = ranges.find(|(_, range)| range.channel == self.channel && range.count > 0)
                && range.end() > self.position
                && scan.check_payload()?
            {
                // Format 1 does not say which machine accepted a request.
                let info = RequestInfo::at_start_of(scan.records_from(0)?);
                info.map_or(host_name(), |(info, _)| info.host).clone_into(&mut self.host);
                let bit = Route::checked_shl(1, bit as u32).unwrap_or(0);
                self.frame = Some(Frame { bit, offset: 0, sequence: range.first, end: range.end() });
            }
        }
        if !scan.damage.is_empty() {
            self.spool.quarantine.set_aside(&*self.spool.disk, &SEGMENTS.name(*number), scan)?;
        }
        Ok(self.frame.is_some())
    }

    /// Lets go of the segment, whose room is not freed while it is open. The next read opens it again.
    pub fn close(&mut self) {
        if let Some((file, scan)) = self.segment.take() {
            self.bookmark = Some((file, if self.frame.take().is_some() { scan.frame_offset() } else { scan.offset }));
        }
    }
}
