//! How far a channel has come, and the batches that it has begun.
//!
//! The file is allocated once and overwritten in place, so a full disk can still be drained. Saves alternate between
//! its halves, which survives a torn write, and fill their half twice, which survives a damaged byte.

use std::collections::VecDeque;
use std::io;

use super::disk::{Disk, File, write_durably};
use super::frame::Header;
use super::scan::Scan;
use super::wire::Unpacker;

/// The most batches that a channel may have begun and not finished.
pub const MAX_PLANS: usize = 1000;
const COPY_BYTES: u64 = 16 << 10;

/// A plan's last timestamp takes the low bits of a number, and its distance from the first the others.
const TIMESTAMP_BITS: u32 = 48;

/// A batch: the events from the previous plan's end to this one's, and the range of their cells' timestamps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchPlan {
    pub end: u64,
    /// At most a minute before the last.
    pub first_timestamp: i64,
    pub last_timestamp: i64,
}

impl BatchPlan {
    fn encode(&self) -> [u64; 2] {
        let span = self.last_timestamp.abs_diff(self.first_timestamp);
        [self.end, span << TIMESTAMP_BITS | self.last_timestamp as u64]
    }

    fn decode(end: u64, times: u64) -> Self {
        let last_timestamp = (times & ((1 << TIMESTAMP_BITS) - 1)) as i64;
        Self { end, first_timestamp: last_timestamp - (times >> TIMESTAMP_BITS) as i64, last_timestamp }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Progress {
    /// Every event before this is finished with.
    pub done: u64,
    /// How many events the channel had been given. It lets a cut segment's events be counted as lost.
    pub tail: u64,
    pub last_timestamp: i64,
    pub plans: VecDeque<BatchPlan>,
}

pub(super) struct Cursor {
    file: Box<dyn File>,
    generation: u64,
}

impl Progress {
    pub fn finish_until(&mut self, end: u64) {
        self.done = self.done.max(end);
        while self.plans.pop_front_if(|plan| plan.end <= end).is_some() {}
    }

    fn encode(&self) -> Vec<u8> {
        let plans = self.plans.iter().flat_map(BatchPlan::encode);
        [self.done, self.tail, self.last_timestamp as u64].into_iter().chain(plans).flat_map(u64::to_le_bytes).collect()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Unpacker(bytes);
        let (done, tail, last_timestamp) = (input.u64()?, input.u64()?, input.i64()?);
        let plans = std::iter::from_fn(|| Some(BatchPlan::decode(input.u64()?, input.u64()?))).collect();
        Some(Self { done, tail, last_timestamp, plans })
    }
}

impl Cursor {
    /// The file gets its name only once it is whole.
    pub fn create(disk: &dyn Disk, name: &str, progress: &Progress) -> io::Result<Self> {
        const UNFINISHED: &str = "cursor.new";
        let file = write_durably(disk, UNFINISHED, &vec![0; 4 * COPY_BYTES as usize])?;
        let mut cursor = Self { file, generation: 0 };
        cursor.save(progress)?;
        disk.rename(UNFINISHED, name)?;
        disk.sync()?;
        Ok(cursor)
    }

    /// The progress is `None` if every copy is damaged.
    pub fn open(disk: &dyn Disk, name: &str) -> io::Result<(Self, Option<Progress>)> {
        let mut scan = Scan::new(disk.open(name)?)?;
        let (mut generation, mut progress) = (0, None);
        for copy in 0..4 {
            if scan.frame_at(copy * COPY_BYTES)? && scan.header.identity.number > generation {
                (generation, progress) = (scan.header.identity.number, Progress::decode(scan.payload()?));
            }
        }
        let mut cursor = Self { file: disk.open(name)?, generation };
        // What was read may be only in the page cache, even after a failed fsync. Writing it again, to the half that
        // holds it, spares the one copy that is surely durable.
        if let Some(progress) = &progress {
            cursor.write(generation, progress)?;
        }
        Ok((cursor, progress))
    }

    pub fn save(&mut self, progress: &Progress) -> io::Result<()> {
        self.write(self.generation + 1, progress)
    }

    fn write(&mut self, generation: u64, progress: &Progress) -> io::Result<()> {
        let payload = progress.encode();
        let mut header = Header::for_payload(&payload);
        header.identity.number = generation;
        for copy in [0, 1] {
            let offset = (generation % 2 * 2 + copy) * COPY_BYTES;
            self.file.write_at(&header.frame(&payload, offset), offset)?;
        }
        self.file.sync()?;
        self.generation = generation;
        Ok(())
    }
}
