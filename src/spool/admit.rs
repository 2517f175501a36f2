//! Which entries the spool takes. One writer decides, in order, so a refusal leaves no trace.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::append::{Group, Writer};
use super::channel::Channel;
use super::frame::{EventRange, Header};
use super::reservations::Reservation;
use super::segments::{Segment, ends_of};
use super::{Entry, Receipt, Refusal, Spool, WhenFull};

impl Spool {
    /// Adds `entry` to `group`, or says why not.
    pub(super) fn admit<'a>(
        &self,
        entry: &'a Entry,
        channels: &[Arc<Channel>],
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
        let opening_frame = Header::size(channels.len()) as u64;
        let needed = opening_frame + entry.size();
        if needed > limits.max_bytes / 2 {
            return Err(Refusal::TooLarge("half of the spool (spool.maxBytes)".into()));
        }

        let used = self.bytes() + group.bytes;
        let (mut header, mut left_out, mut reserved, mut is_alone) = (entry.header.clone(), 0, Vec::new(), true);
        let mut is_deferral = false;
        let channel_of =
            |id| channels.iter().find(|channel| channel.id == id && channel.is_open.load(Ordering::Relaxed));
        for share in entry.shares.iter().filter(|share| share.count > 0 && !share.is_optional) {
            let end = group.tails.get(share.channel) + u64::from(share.count);
            channel_of(share.channel).ok_or(Refusal::ChannelClosed)?.required_until.store(end, Ordering::Relaxed);
        }
        for (bit, share) in entry.shares.iter().enumerate() {
            let mut range = EventRange::mark(share.channel, group.tails.get(share.channel));
            if share.count > 0 {
                let channel = channel_of(share.channel).ok_or(Refusal::ChannelClosed)?;
                let (pending, capacity) = (range.first - channel.done(), channel.capacity.load(Ordering::Relaxed));
                let is_over_capacity = pending + u64::from(share.count) > capacity;
                is_alone &= pending == 0;
                is_deferral |= channel.is_for_retries();
                let is_one_too_many = share.would_wait && used > limits.waiting_bytes();
                if share.is_optional
                    && (is_over_capacity || is_one_too_many || self.crowds_out_others(channel, channels, used))
                {
                    left_out |= 1 << bit;
                } else if u64::from(share.count) > capacity {
                    return Err(Refusal::TooLarge(format!("the sink {} (capacity)", channel.name())));
                } else if is_one_too_many {
                    return Err(Refusal::NoRoomToWait(channel.name()));
                } else if is_over_capacity {
                    return Err(Refusal::AtCapacity(channel.name()));
                } else {
                    range.count = share.count;
                    if share.letter_bytes > 0 {
                        reserved.push(Reservation {
                            channel: share.channel,
                            end: range.end(),
                            bytes: share.letter_bytes,
                        });
                    }
                }
            }
            header.ranges.push(range);
        }
        let letter_bytes = reserved.iter().map(|reservation| reservation.bytes).sum::<u64>();
        if letter_bytes > 0 && limits.when_letters_full == WhenFull::Refuse {
            if letter_bytes > limits.letter_bytes() {
                return Err(Refusal::TooLarge("the dead letters' half of the spool".into()));
            }
            if self.expected_letter_bytes() + letter_bytes > limits.letter_bytes() {
                self.are_letters_full.store(true, Ordering::Relaxed);
                return Err(Refusal::LettersFull);
            }
        }
        let headroom = match () {
            // Letters can take the headroom too. They can then still be replayed, a few at a time.
            () if entry.replaced_bytes > 0 && is_alone => 0,
            // The copy lets its sink go on, which frees more than it takes.
            () if is_deferral => group.headroom / 4,
            () => group.headroom.max(needed),
        };
        if used + needed + headroom > limits.max_bytes + entry.replaced_bytes {
            return Err(Refusal::Full);
        }

        self.reserved_letter_bytes.fetch_add(letter_bytes, Ordering::Relaxed);
        group.reserved.extend(reserved);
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

    /// Whether an optional channel's backlog takes more room than is left. Segments that wait for a required channel in any
    /// case are not its doing, unless it is failing and so may hold them for longer.
    fn crowds_out_others(&self, channel: &Channel, channels: &[Arc<Channel>], used: u64) -> bool {
        let max_bytes = self.limits().max_bytes;
        if used <= max_bytes / 2 || channel.pending() == 0 {
            return false;
        }
        let is_failing = channel.is_failing.load(Ordering::Relaxed);
        let is_required = |segment: &Segment| {
            channels.iter().filter(|other| other.id != channel.id).any(|other| {
                let start = segment.starts.get(other.id).max(other.done());
                segment.holds(other.id, start) && start < other.required_until.load(Ordering::Relaxed)
            })
        };
        let segments = self.segments.lock().unwrap();
        let own = segments.iter().filter(|it| it.holds(channel.id, channel.done()) && (is_failing || !is_required(it)));
        let backlog = own.map(|segment| segment.bytes).sum::<u64>();
        backlog > max_bytes.saturating_sub(used) && (is_failing || backlog > max_bytes / 4)
    }
}
