//! Room set aside for events that will become dead letters, until their channel has passed them.

use std::collections::{BTreeMap, VecDeque};

use super::ChannelId;

pub(super) struct Reservation {
    pub channel: ChannelId,
    /// The position after the last of the events.
    pub end: u64,
    pub bytes: u64,
}

#[derive(Default)]
pub(super) struct Reservations {
    by_channel: BTreeMap<ChannelId, VecDeque<Reservation>>,
    bytes: u64,
}

impl Reservations {
    pub fn add(&mut self, reservation: Reservation) {
        self.bytes += reservation.bytes;
        self.by_channel.entry(reservation.channel).or_default().push_back(reservation);
    }

    /// Gives up those that `done` says their channel has passed, and returns the room that remains set aside.
    pub fn release(&mut self, done: impl Fn(ChannelId) -> u64) -> u64 {
        self.by_channel.retain(|channel, waiting| {
            let done = done(*channel);
            while let Some(passed) = waiting.pop_front_if(|reservation| reservation.end <= done) {
                self.bytes -= passed.bytes;
            }
            !waiting.is_empty()
        });
        self.bytes
    }
}
