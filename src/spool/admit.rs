//! Which entries the spool takes. One writer decides, in order, so a refusal leaves no trace.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::append::{Group, Writer};
use super::frame::{Header, Stretch};
use super::lane::Lane;
use super::segments::{Segment, ends_of};
use super::{Entry, Receipt, Refusal, Spool, WhenFull};

impl Spool {
    /// Adds `entry` to `group`, or says why not.
    pub(super) fn admit<'a>(
        &self,
        entry: &'a Entry,
        lanes: &[Arc<Lane>],
        writer: &mut Writer,
        group: &mut Group<'a>,
    ) -> Result<Receipt, Refusal> {
        let (key, limits) = (entry.header.key, self.limits());
        if key != 0 {
            writer.keys.forget_old(entry.header.identity.accepted_at);
            let in_group = || group.entries.iter().find(|other| other.header.key == key);
            if let Some(first) = writer.keys.first_request(key).or_else(|| Some(in_group()?.as_first_request())) {
                return Ok(Receipt::Repeated(first));
            }
        }
        let opening_frame = Header::size(lanes.len()) as u64;
        let needed = opening_frame + entry.size();
        if needed > limits.max_bytes / 2 {
            return Err(Refusal::TooLarge("half of the spool (spool.maxBytes)".into()));
        }

        let used = self.bytes() + group.bytes;
        let (mut header, mut left_out, mut promised, mut is_alone) = (entry.header.clone(), 0, Vec::new(), true);
        let lane_of = |id| lanes.iter().find(|lane| lane.id == id && lane.is_open.load(Ordering::Relaxed));
        for share in entry.shares.iter().filter(|share| share.count > 0 && !share.is_optional) {
            let end = group.tails.get(share.lane) + u64::from(share.count);
            lane_of(share.lane).ok_or(Refusal::LaneClosed)?.required_until.store(end, Ordering::Relaxed);
        }
        for (bit, share) in entry.shares.iter().enumerate() {
            let mut stretch = Stretch::mark(share.lane, group.tails.get(share.lane));
            if share.count > 0 {
                let lane = lane_of(share.lane).ok_or(Refusal::LaneClosed)?;
                let (pending, capacity) = (stretch.first - lane.done(), lane.capacity.load(Ordering::Relaxed));
                let is_over_capacity = pending + u64::from(share.count) > capacity;
                is_alone &= pending == 0;
                if share.is_optional && (is_over_capacity || self.crowds_out_others(lane, lanes, used)) {
                    left_out |= 1 << bit;
                } else if u64::from(share.count) > capacity {
                    return Err(Refusal::TooLarge(format!("the sink {} (capacity)", lane.name())));
                } else if is_over_capacity {
                    return Err(Refusal::AtCapacity(lane.name()));
                } else {
                    stretch.count = share.count;
                    promised.extend((share.letter_bytes > 0).then_some((stretch.end(), share.letter_bytes)));
                }
            }
            header.stretches.push(stretch);
        }
        let letter_bytes = promised.iter().map(|(_, bytes)| bytes).sum::<u64>();
        if letter_bytes > 0 && limits.when_letters_full == WhenFull::Refuse {
            if letter_bytes > limits.letter_bytes() {
                return Err(Refusal::TooLarge("the dead letters' half of the spool".into()));
            }
            if self.expected_letter_bytes() + letter_bytes > limits.letter_bytes() {
                return Err(Refusal::LettersFull);
            }
        }
        // Letters can take the headroom too. They can then still be replayed, a few at a time.
        let headroom = if entry.replaced_bytes > 0 && is_alone { 0 } else { group.headroom.max(needed) };
        if used + needed + headroom > limits.max_bytes + entry.replaced_bytes {
            return Err(Refusal::Full);
        }

        self.promised_letter_bytes.fetch_add(letter_bytes, Ordering::Relaxed);
        group.promised.extend(promised);
        group.tails.raise_all(ends_of(&header));
        group.bytes += entry.size();
        group.headroom = group.headroom.max(needed);
        group.frames.push((header, [&entry.info, &entry.records]));
        group.entries.push(entry);
        Ok(Receipt::Stored { left_out })
    }

    /// The room that requests must leave free: enough to copy any segment. Without it a full spool could neither
    /// store the dead letter that its sinks are waiting on, nor compact.
    pub(super) fn headroom(&self) -> u64 {
        let limits = self.limits();
        // Looking through a long backlog for every fsync would be waste.
        let is_tight = self.bytes() > limits.max_bytes / 4;
        let largest = is_tight.then(|| self.segments.lock().unwrap().iter().map(|segment| segment.bytes).max());
        limits.segment_bytes().max(largest.flatten().unwrap_or(0)).min(limits.max_bytes / 2)
    }

    /// Whether an optional lane's backlog takes more room than is left. Segments that wait for a required lane in any
    /// case are not its doing, unless it is failing and so may hold them for longer.
    fn crowds_out_others(&self, lane: &Lane, lanes: &[Arc<Lane>], used: u64) -> bool {
        let max_bytes = self.limits().max_bytes;
        if used <= max_bytes / 2 || lane.pending() == 0 {
            return false;
        }
        let is_failing = lane.is_failing.load(Ordering::Relaxed);
        let is_required = |segment: &Segment| {
            lanes.iter().filter(|other| other.id != lane.id).any(|other| {
                let start = segment.starts.get(other.id).max(other.done());
                segment.holds(other.id, start) && start < other.required_until.load(Ordering::Relaxed)
            })
        };
        let segments = self.segments.lock().unwrap();
        let own = segments.iter().filter(|it| it.holds(lane.id, lane.done()) && (is_failing || !is_required(it)));
        let backlog = own.map(|segment| segment.bytes).sum::<u64>();
        backlog > max_bytes.saturating_sub(used) && (is_failing || backlog > max_bytes / 4)
    }
}
