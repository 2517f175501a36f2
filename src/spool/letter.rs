//! One dead letter, as its store holds it.

use super::frame::{LaneId, put_identity, take_identity};
use super::record::{self, Packed};
use super::wire::Unpacker;
use crate::event::{Event, Fault, Identity};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Letter<'a> {
    pub identity: Identity,
    /// The lane of the sink that refused the event, or the letter lane if it never reached one.
    pub lane: LaneId,
    pub fault: Fault<'a>,
    /// As it reached the failing stage.
    pub event: Event<'a>,
}

/// Letters on their way into the store.
#[derive(Debug, Clone, Default)]
pub struct Bundle {
    pub(super) bytes: Vec<u8>,
    pub(super) count: u64,
}

impl<'a> Letter<'a> {
    /// Tells this letter from all others, including those that other sinks made of the same event.
    pub fn id(&self) -> u64 {
        (self.identity.bits() >> 64) as u64 ^ (u64::from(self.lane) << 32)
    }

    /// A little more than the room that a letter takes, with a frame to itself.
    pub fn room_for(event: &Event<'_>, reason: &str) -> u64 {
        (event.size() + 4 * event.headers.len() + reason.len() + 200) as u64
    }

    pub(super) fn all_in(bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut input = Unpacker(bytes);
        std::iter::from_fn(move || {
            let (identity, lane) = (take_identity(&mut input)?, input.u32()?);
            let record = Packed::take(&mut input.0)?.unpack()?;
            Some(Self { identity, lane, fault: record.fault?, event: record.event })
        })
    }
}

impl Bundle {
    pub fn push(&mut self, letter: &Letter<'_>) {
        put_identity(&mut self.bytes, letter.identity);
        self.bytes.extend(letter.lane.to_le_bytes());
        record::encode(&mut self.bytes, 0, 0, &letter.event, Some(letter.fault));
        self.count += 1;
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}
