//! The idempotency keys of recent requests. A key is first durable in its request's frame. When a segment is closed,
//! its keys move to a file of their own, which outlives it.

use std::collections::VecDeque;
use std::io;

use foldhash::HashSet;

use super::disk::{Disk, Series, write_durably};
use super::frame::Header;
use super::scan::Scan;
use super::wire::Unpacker;

pub(super) const KEY_FILES: Series = Series("keys");
/// A key is remembered for this long, unless `MAX_KEYS` newer ones come sooner.
const WINDOW_MILLIS: i64 = 60 * 60 * 1000;
const MAX_KEYS: usize = 100_000;

#[derive(Default)]
pub(super) struct Keys {
    known: HashSet<u128>,
    /// Oldest first.
    entries: VecDeque<Entry>,
    files: VecDeque<u64>,
}

struct Entry {
    key: u128,
    accepted_at: i64,
    segment: u64,
}

impl Keys {
    pub fn load(disk: &dyn Disk, names: &[String]) -> io::Result<Self> {
        let mut keys = Self { files: KEY_FILES.numbers(names).into(), ..Self::default() };
        for segment in keys.files.clone() {
            let mut scan = Scan::new(disk.open(&KEY_FILES.name(segment))?)?;
            let mut input = Unpacker(if scan.frame_at(0)? { scan.payload() } else { &[] });
            while let (Some(key), Some(accepted_at)) = (input.u128(), input.i64()) {
                keys.insert(key, accepted_at, segment);
            }
        }
        Ok(keys)
    }

    pub fn contains(&self, key: u128) -> bool {
        self.known.contains(&key)
    }

    pub fn insert(&mut self, key: u128, accepted_at: i64, segment: u64) {
        if key != 0 && self.known.insert(key) {
            self.entries.push_back(Entry { key, accepted_at, segment });
        }
    }

    pub fn forget_old(&mut self, now: i64) {
        while let Some(oldest) = self.entries.front()
            && (self.entries.len() > MAX_KEYS || oldest.accepted_at < now - WINDOW_MILLIS)
        {
            self.known.remove(&oldest.key);
            self.entries.pop_front();
        }
    }

    /// Writes the keys of the newest segment, and removes the files of forgotten ones.
    pub fn save(&mut self, disk: &dyn Disk, segment: u64) -> io::Result<()> {
        let oldest = self.entries.front().map_or(u64::MAX, |entry| entry.segment);
        while let Some(file) = self.files.pop_front_if(|file| *file < oldest) {
            disk.remove(&KEY_FILES.name(file))?;
        }
        let mut payload = Vec::new();
        for entry in self.entries.range(self.entries.partition_point(|entry| entry.segment < segment)..) {
            payload.extend(entry.key.to_le_bytes());
            payload.extend(entry.accepted_at.to_le_bytes());
        }
        if !payload.is_empty() {
            write_durably(disk, &KEY_FILES.name(segment), &Header::for_payload(&payload).frame(&payload, 0))?;
            self.files.extend(Some(segment).filter(|segment| self.files.back() != Some(segment)));
        }
        Ok(())
    }
}
