//! The idempotency keys of recent requests. A key is first durable in its request's frame. When a segment is closed,
//! its keys move to a file of their own, which outlives it.

use std::collections::VecDeque;
use std::io;

use foldhash::HashSet;

use super::disk::{Disk, Series, write_durably};
use super::frame::Header;
use super::request::Summary;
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
    request: FirstRequest,
    segment: u64,
}

/// What is remembered of the request that first had a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FirstRequest {
    pub accepted_at: i64,
    pub summary: Summary,
}

impl Keys {
    pub fn load(disk: &dyn Disk, names: &[String]) -> io::Result<Self> {
        let mut keys = Self { files: KEY_FILES.numbers(names).into(), ..Self::default() };
        for segment in keys.files.clone() {
            let mut scan = Scan::new(disk.open(&KEY_FILES.name(segment))?)?;
            let (is_whole, has_summaries) = (scan.frame_at(0)?, scan.header.version > 1);
            let mut input = Unpacker(if is_whole { scan.payload()? } else { &[] });
            while let (Some(key), Some(accepted_at)) = (input.u128(), input.i64()) {
                let summary = [(); 4].map(|()| has_summaries.then(|| input.u32()).flatten().unwrap_or(0));
                keys.insert(key, FirstRequest { accepted_at, summary }, segment);
            }
        }
        Ok(keys)
    }

    pub fn contains(&self, key: u128) -> bool {
        self.known.contains(&key)
    }

    pub fn first_request(&self, key: u128) -> Option<FirstRequest> {
        // A repeat is rare, and follows its first request closely.
        self.known.get(&key)?;
        self.entries.iter().rfind(|entry| entry.key == key).map(|entry| entry.request)
    }

    pub fn insert(&mut self, key: u128, request: FirstRequest, segment: u64) {
        if key != 0 && self.known.insert(key) {
            self.entries.push_back(Entry { key, request, segment });
        }
    }

    pub fn forget_old(&mut self, now: i64) {
        while let Some(oldest) = self.entries.front()
            && (self.entries.len() > MAX_KEYS || oldest.request.accepted_at < now - WINDOW_MILLIS)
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
            payload.extend(entry.request.accepted_at.to_le_bytes());
            payload.extend(entry.request.summary.into_iter().flat_map(u32::to_le_bytes));
        }
        if !payload.is_empty() {
            write_durably(disk, &KEY_FILES.name(segment), &Header::for_payload(&payload).frame(&payload, 0))?;
            self.files.extend(Some(segment).filter(|segment| self.files.back() != Some(segment)));
        }
        Ok(())
    }
}
