//! Adding requests to the newest segment. One writer decides, in order, what is taken, so a refusal leaves no trace.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::active::Active;
use super::disk::write_durably;
use super::frame::{Header, LaneId, Stretch};
use super::keys::Keys;
use super::lane::{Lane, Positions};
use super::segments::{SEGMENTS, Segment};
use super::{Spool, WhenFull};
use crate::event::Identity;

/// A request's events, to be taken whole or not at all.
pub struct Entry {
    header: Header,
    payload: Vec<u8>,
    shares: Vec<Share>,
}

/// The events of an entry that go along one lane. The `n`th share belongs to bit `n` of the records' routes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Share {
    pub lane: LaneId,
    pub count: u32,
    /// Room for the dead letters that these events are expected to become.
    pub letter_bytes: u64,
    /// The lane does without these events rather than have the entry refused.
    pub is_optional: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Receipt {
    /// Bit `n` of `left_out` is set if the `n`th share, an optional one, was not taken.
    Stored { left_out: u64 },
    /// An entry with the same key is already stored.
    Repeated,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Refusal {
    #[error("the spool is full")]
    Full,
    #[error("the sink {0} has as many pending events as its capacity allows")]
    AtCapacity(String),
    #[error("an event would become a dead letter, and the dead letters are full; replay or purge them")]
    LettersFull,
    #[error("the events are more than {0} can ever hold; send fewer at a time")]
    TooLarge(String),
    /// The entry was routed by a configuration that has since been replaced.
    #[error("the sinks have changed")]
    LaneClosed,
    #[error("the spool's disk failed: {0}")]
    Disk(Arc<io::Error>),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Disk(Arc::new(error))
    }
}

impl Entry {
    /// `payload` holds [records](super::record::encode). `identity` is that of the request's first event.
    pub fn new(identity: Identity, key: Option<u128>, shares: Vec<Share>, payload: Vec<u8>) -> Self {
        let header = Header { identity, key: key.unwrap_or(0), ..Header::for_payload(&payload) };
        Self { header, payload, shares }
    }

    pub fn shares(&self) -> &[Share] {
        &self.shares
    }

    pub(super) fn key(&self) -> u128 {
        self.header.key
    }

    fn size(&self) -> u64 {
        (Header::size(self.shares.len()) + self.payload.len()) as u64
    }
}

pub(super) struct Writer {
    /// The newest segment, if this run created it.
    active: Option<Active>,
    next_segment: u64,
    pub tails: Positions,
    pub keys: Keys,
    /// Room set aside for dead letters to come, until their lane passes the position.
    promised: VecDeque<(Arc<Lane>, u64, u64)>,
    buffer: Vec<u8>,
}

/// What the entries taken so far in one call add up to.
#[derive(Default)]
struct Group<'a> {
    frames: Vec<(Header, &'a [u8])>,
    bytes: u64,
    tails: Positions,
    promised: Vec<(Arc<Lane>, u64, u64)>,
}

impl Writer {
    pub fn new(next_segment: u64, tails: Positions, keys: Keys) -> Self {
        Self { active: None, next_segment, tails, keys, promised: VecDeque::new(), buffer: Vec::new() }
    }
}

impl Spool {
    /// Stores the entries that it can with one fsync, and returns an answer for each.
    pub fn append(&self, entries: &[&Entry]) -> Vec<Result<Receipt, Refusal>> {
        let writer = &mut *self.writer.lock().unwrap();
        let lanes = self.lanes.load();
        while writer.promised.pop_front_if(|(lane, end, _)| lane.done() >= *end).is_some() {}
        self.promised_letter_bytes.store(writer.promised.iter().map(|(.., bytes)| bytes).sum(), Ordering::Relaxed);

        let mut group =
            Group { frames: Vec::with_capacity(entries.len()), tails: writer.tails.clone(), ..Group::default() };
        let mut answers: Vec<_> = entries.iter().map(|entry| self.admit(entry, &lanes, writer, &mut group)).collect();
        if !group.frames.is_empty()
            && let Err(error) = self.write(writer, &group)
        {
            let refusal = Refusal::from(error);
            let stored_earlier = |entry: &Entry| writer.keys.contains(entry.header.key);
            for (answer, _) in
                answers.iter_mut().zip(entries).filter(|(answer, entry)| answer.is_ok() && !stored_earlier(entry))
            {
                *answer = Err(refusal.clone());
            }
        } else {
            writer.tails = group.tails;
            writer.promised.extend(group.promised);
            for lane in lanes.iter() {
                let tail = writer.tails.get(lane.id);
                if lane.tail.swap(tail, Ordering::AcqRel) < tail {
                    lane.arrivals.notify_one();
                }
            }
        }
        if answers.iter().any(|answer| matches!(answer, Err(Refusal::Full | Refusal::Disk(_)))) {
            self.release_newest_segment(writer);
        }
        answers
    }

    fn admit<'a>(
        &self,
        entry: &'a Entry,
        lanes: &[Arc<Lane>],
        writer: &mut Writer,
        group: &mut Group<'a>,
    ) -> Result<Receipt, Refusal> {
        let (key, limits) = (entry.header.key, self.limits());
        if key != 0 {
            writer.keys.forget_old(entry.header.identity.accepted_at);
            if writer.keys.contains(key) || group.frames.iter().any(|(header, _)| header.key == key) {
                return Ok(Receipt::Repeated);
            }
        }
        let opening_frame = Header::size(lanes.len()) as u64;
        let needed = opening_frame + entry.size();
        if needed > limits.max_bytes {
            return Err(Refusal::TooLarge("the spool (spool.maxBytes)".into()));
        }

        let used = self.bytes() + group.bytes;
        let (mut header, mut left_out, mut promised) = (entry.header.clone(), 0, Vec::new());
        for (bit, share) in entry.shares.iter().enumerate() {
            let mut stretch = Stretch::mark(share.lane, group.tails.get(share.lane));
            if share.count > 0 {
                let lane = lanes.iter().find(|lane| lane.id == share.lane && lane.is_open.load(Ordering::Relaxed));
                let lane = lane.ok_or(Refusal::LaneClosed)?;
                let (pending, capacity) = (stretch.first - lane.done(), lane.capacity.load(Ordering::Relaxed));
                let is_over_capacity = pending + u64::from(share.count) > capacity;
                // An optional lane that has stalled must leave room for the others.
                if share.is_optional && (is_over_capacity || pending > 0 && used > limits.max_bytes / 2) {
                    left_out |= 1 << bit;
                } else if u64::from(share.count) > capacity {
                    return Err(Refusal::TooLarge(format!("the sink {} (capacity)", lane.name())));
                } else if is_over_capacity {
                    return Err(Refusal::AtCapacity(lane.name()));
                } else {
                    stretch.count = share.count;
                    promised
                        .extend((share.letter_bytes > 0).then(|| (lane.clone(), stretch.end(), share.letter_bytes)));
                }
            }
            header.stretches.push(stretch);
        }
        let letter_bytes = promised.iter().map(|(.., bytes)| bytes).sum::<u64>();
        if letter_bytes > 0 && limits.when_letters_full == WhenFull::Refuse {
            if letter_bytes > limits.letter_bytes() {
                return Err(Refusal::TooLarge("the dead letters' half of the spool".into()));
            }
            if self.expected_letter_bytes() + letter_bytes > limits.letter_bytes() {
                return Err(Refusal::LettersFull);
            }
        }
        if used + needed > limits.max_bytes {
            return Err(Refusal::Full);
        }

        self.promised_letter_bytes.fetch_add(letter_bytes, Ordering::Relaxed);
        group.promised.extend(promised);
        group.tails.raise_all(super::segments::ends_of(&header));
        group.bytes += entry.size();
        group.frames.push((header, &entry.payload));
        Ok(Receipt::Stored { left_out })
    }

    fn write(&self, writer: &mut Writer, group: &Group<'_>) -> io::Result<()> {
        let limits = self.limits();
        if writer.active.as_ref().is_none_or(|active| active.bytes >= limits.segment_bytes()) {
            self.close_newest_segment(writer)?;
            self.start_segment(writer)?;
        }
        let active = writer.active.as_mut().expect("a segment was started");
        let max_bytes = limits.segment_bytes().min(active.bytes + limits.max_bytes.saturating_sub(self.bytes()));
        active.append(&group.frames, max_bytes, &mut writer.buffer)?;

        for (header, _) in &group.frames {
            writer.keys.insert(header.key, header.identity.accepted_at, active.number);
        }
        self.segment_bytes.fetch_add(group.bytes, Ordering::Relaxed);
        let mut segments = self.segments.lock().unwrap();
        let newest = segments.last_mut().expect("an open segment is never removed");
        newest.bytes = active.bytes;
        newest.ends.clone_from(&group.tails);
        Ok(())
    }

    fn start_segment(&self, writer: &mut Writer) -> io::Result<()> {
        let stretches = writer.tails.iter().map(|(lane, tail)| Stretch::mark(lane, tail)).collect();
        let opening = Header { stretches, ..Header::default() }.frame(&[], 0);
        let (number, bytes) = (writer.next_segment, opening.len() as u64);
        let file = write_durably(&*self.disk, &SEGMENTS.name(number), &opening)?;
        writer.next_segment += 1;
        self.lay_ballast();
        writer.active = Some(Active::new(file, number, bytes));
        self.segment_bytes.fetch_add(bytes, Ordering::Relaxed);
        let (starts, ends) = (writer.tails.clone(), writer.tails.clone());
        self.segments.lock().unwrap().push(Segment { number, bytes, starts, ends, is_closed: false });
        Ok(())
    }

    fn close_newest_segment(&self, writer: &mut Writer) -> io::Result<()> {
        writer.active.iter_mut().try_for_each(Active::trim)?;
        if let Some(number) = self.open_segment().map(|segment| segment.number) {
            writer.keys.save(&*self.disk, number)?;
            self.mark_closed(writer);
        }
        Ok(())
    }

    /// Short of room, even the newest segment goes once its events are delivered.
    pub(super) fn release_newest_segment(&self, writer: &mut Writer) {
        let Some(newest) = self.open_segment().filter(|segment| !self.is_needed(segment)) else { return };
        if self.close_newest_segment(writer).is_err() && self.disk.remove(&SEGMENTS.name(newest.number)).is_ok() {
            // On a full disk, only the segment's own room can take its keys.
            self.mark_closed(writer);
            _ = writer.keys.save(&*self.disk, newest.number);
        }
    }

    fn open_segment(&self) -> Option<Segment> {
        self.segments.lock().unwrap().last().filter(|segment| !segment.is_closed).cloned()
    }

    fn mark_closed(&self, writer: &mut Writer) {
        writer.active = None;
        self.segments.lock().unwrap().iter_mut().for_each(|segment| segment.is_closed = true);
        self.remove_delivered_segments();
    }
}
