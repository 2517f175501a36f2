//! Frees the room of delivered events in segments that a slower channel still needs for a few of its own.

use std::io;
use std::sync::atomic::Ordering;

use super::Spool;
use super::channel::Positions;
use super::disk::{File, if_found};
use super::frame::{EventRange, Header};
use super::record::{Packed, Route};
use super::scan::Scan;
use super::segments::{SEGMENTS, Segment};

pub(super) const UNFINISHED: &str = "compacted.new";
const WRITE_BUFFER_BYTES: usize = 256 << 10;

/// A segment of what is still needed from others. Without a file it is only measured.
struct Output<'a> {
    file: Option<&'a dyn File>,
    bytes: u64,
    /// What the channels have finished with, or what has been copied already.
    positions: Positions,
}

impl Spool {
    /// Whether [`Spool::compact`] has a segment to look at. While room is plentiful, copying would only cost time.
    pub fn is_compaction_due(&self) -> bool {
        self.next_to_compact().is_some()
    }

    /// Rewrites one segment if that frees a quarter of it. What remains joins the segment before it while both are
    /// small, so that a long outage leaves few files.
    pub fn compact(&self) -> io::Result<()> {
        let Some((previous, segment)) = self.next_to_compact() else { return Ok(()) };
        let finished_channels = self.finished_channels(&segment);
        let bytes = self.copy(&[&segment], None)?;
        if bytes <= segment.bytes - segment.bytes / 4 {
            let previous = previous.filter(|previous| previous.bytes + bytes <= self.limits().segment_bytes() / 4);
            let sources: Vec<_> = previous.iter().chain([&segment]).collect();
            let room = bytes + previous.as_ref().map_or(0, |previous| previous.bytes);
            self.with_room(room, || self.replace(&sources).inspect_err(|_| _ = self.disk.remove(UNFINISHED)))?;
        }
        let mut segments = self.segments.lock().unwrap();
        segments
            .iter_mut()
            .filter(|it| it.number == segment.number)
            .for_each(|it| it.finished_channels = finished_channels);
        Ok(())
    }

    /// The oldest segment that a channel has finished with since it was last looked at, and the one before it.
    fn next_to_compact(&self) -> Option<(Option<Segment>, Segment)> {
        if self.segment_bytes.load(Ordering::Relaxed) < self.free_bytes() / 3 {
            return None;
        }
        let segments = self.segments.lock().unwrap();
        let index = segments.iter().position(|it| it.is_closed && self.finished_channels(it) > it.finished_channels)?;
        Some((index.checked_sub(1).map(|previous| segments[previous].clone()), segments[index].clone()))
    }

    fn finished_channels(&self, segment: &Segment) -> usize {
        let channels = self.channels.load();
        channels
            .iter()
            .filter(|channel| segment.holds(channel.id, 0) && !segment.holds(channel.id, channel.saved()))
            .count()
    }

    fn with_room(&self, bytes: u64, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut writer = self.writer.lock().unwrap();
        if !self.make_room(&mut writer, bytes) {
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, "the spool has no room to compact a segment"));
        }
        self.segment_bytes.fetch_add(bytes, Ordering::Relaxed);
        drop(writer);
        let result = work();
        self.segment_bytes.fetch_sub(bytes, Ordering::Relaxed);
        self.room.send_replace(());
        result
    }

    /// The copy takes the first one's name, and only then does the other go. A crash in between leaves events in both,
    /// and readers pass over the second of each.
    fn replace(&self, sources: &[&Segment]) -> io::Result<()> {
        let file = self.disk.create(UNFINISHED)?;
        let bytes = self.copy(sources, Some(&*file))?;
        file.sync()?;
        let place_of =
            |segments: &[Segment], wanted: &Segment| segments.iter().position(|it| it.number == wanted.number);

        let mut segments = self.segments.lock().unwrap();
        // It may have been delivered meanwhile.
        let Some(first) = place_of(&segments, sources[0]) else { return self.disk.remove(UNFINISHED) };
        let first = &mut segments[first];
        self.disk.rename(UNFINISHED, &SEGMENTS.name(first.number))?;
        self.segment_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.segment_bytes.fetch_sub(std::mem::replace(&mut first.bytes, bytes), Ordering::Relaxed);
        first.revision += 1;
        drop(segments);
        self.disk.sync()?;

        let mut segments = self.segments.lock().unwrap();
        if let [first, second] = sources
            && let (Some(first), Some(second)) = (place_of(&segments, first), place_of(&segments, second))
        {
            self.disk.remove(&SEGMENTS.name(segments[second].number))?;
            let second = segments.remove(second);
            self.segment_bytes.fetch_sub(second.bytes, Ordering::Relaxed);
            segments[first].ends = second.ends;
            segments[first].finished_channels = self.finished_channels(&segments[first]);
        }
        Ok(())
    }

    /// Returns the size of the copy.
    fn copy(&self, sources: &[&Segment], file: Option<&dyn File>) -> io::Result<u64> {
        let mut output = Output { file, bytes: 0, positions: Positions::default() };
        output.positions.raise_all(self.channels.load().iter().map(|channel| (channel.id, channel.saved())));
        let ranges = sources[0].starts.iter().map(|(channel, start)| EventRange::mark(channel, start)).collect();
        let opening = Header { ranges, ..Header::default() }.frame(&[], 0);
        output.write_at(&opening, 0)?;
        output.bytes = opening.len() as u64;
        for segment in sources {
            let name = SEGMENTS.name(segment.number);
            let Some(handle) = if_found(self.disk.open(&name))? else { continue };
            let mut scan = Scan::new(handle)?;
            scan.end = segment.bytes;
            while scan.next_frame()? {
                output.copy_frame(&mut scan)?;
            }
            self.quarantine.set_aside(&*self.disk, &name, &mut scan)?;
        }
        Ok(output.bytes)
    }
}

impl Output<'_> {
    fn copy_frame(&mut self, scan: &mut Scan) -> io::Result<()> {
        let (mut header, mut needed): (_, Route) = (scan.header.clone(), 0);
        for (bit, range) in header.ranges.iter_mut().enumerate() {
            if range.count > 0 && range.end() > self.positions.get(range.channel) {
                needed |= Route::checked_shl(1, bit as u32).unwrap_or(0);
            } else {
                *range = EventRange::mark(range.channel, range.end());
            }
        }
        if needed == 0 || !scan.check_payload()? {
            return Ok(());
        }

        let start = self.bytes + Header::size(header.ranges.len()) as u64;
        let (mut hasher, mut kept, mut end, mut offset) = (crc32fast::Hasher::new(), Vec::new(), start, 0);
        loop {
            let records = scan.records_from(offset)?;
            let mut rest = records;
            while let (before, Some(packed)) = (rest, Packed::take(&mut rest)) {
                let record = &before[..before.len() - rest.len()];
                if packed.route != 0 && packed.route & needed == 0 {
                    continue;
                }
                hasher.update(record);
                if kept.len() + record.len() <= WRITE_BUFFER_BYTES {
                    kept.extend_from_slice(record);
                    continue;
                }
                for bytes in [&std::mem::take(&mut kept)[..], record] {
                    self.write_at(bytes, end)?;
                    end += bytes.len() as u64;
                }
            }
            match records.len() - rest.len() {
                0 => break,
                taken => offset += taken,
            }
        }
        self.write_at(&kept, end)?;
        end += kept.len() as u64;
        (header.payload_bytes, header.payload_checksum) = ((end - start) as u32, hasher.finalize());
        self.write_at(&header.frame(&[], self.bytes), self.bytes)?;
        self.positions.raise_all(header.ranges.iter().filter(|it| it.count > 0).map(|it| (it.channel, it.end())));
        self.bytes = end;
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.file.map_or(Ok(()), |file| file.write_at(bytes, offset))
    }
}
