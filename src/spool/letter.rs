//! One dead letter, as its store holds it.

use super::frame::{LaneId, put_identity, take_identity};
use super::read::Spooled;
use super::record::{self, Origin, Packed};
use super::rejections;
use super::wire::Unpacker;
use crate::event::{Event, Fault, Identity, host_name};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Letter<'a> {
    pub origin: Origin<'a>,
    /// When the event last passed its source's stages: when it was accepted, or replayed.
    pub processed_at: i64,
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
    /// For those whose request has an idempotency key.
    pub(super) rejections: Vec<u8>,
}

impl<'a> Letter<'a> {
    /// Tells this letter from all others, including those that other sinks made of the same event.
    pub fn id(&self) -> u64 {
        (self.origin.identity.bits() >> 64) as u64 ^ (u64::from(self.lane) << 32)
    }

    /// A little more than the room that a letter takes, with a frame to itself.
    pub fn room_for(event: &Event<'_>, reason: &str) -> u64 {
        (event.size() + 4 * event.headers.len() + reason.len() + host_name().len() + 200) as u64
    }

    pub(super) fn all_in(bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut input = Unpacker(bytes);
        std::iter::from_fn(move || {
            let (identity, lane) = (take_identity(&mut input)?, input.u32()?);
            let record = Packed::take(&mut input.0)?.unpack()?;
            let origin = record.origin.unwrap_or(Origin { identity, host: host_name() });
            Some(Self { origin, processed_at: identity.accepted_at, lane, fault: record.fault?, event: record.event })
        })
    }
}

impl Bundle {
    pub fn push(&mut self, letter: &Letter<'_>) {
        put_identity(&mut self.bytes, Identity { accepted_at: letter.processed_at, ..letter.origin.identity });
        self.bytes.extend(letter.lane.to_le_bytes());
        record::encode_with_origin(&mut self.bytes, 0, 0, &letter.event, Some(letter.fault), Some(letter.origin));
        self.count += 1;
    }

    /// Adds an event of `lane` that has failed.
    pub fn push_failed(&mut self, spooled: &Spooled<'_>, lane: LaneId, fault: Fault<'_>) {
        let (processed_at, event) = (spooled.request.accepted_at, spooled.record.event.clone());
        self.push(&Letter { origin: spooled.origin, processed_at, lane, fault, event });
        if spooled.key != 0 && !spooled.is_replayed() {
            rejections::encode(&mut self.rejections, spooled.key, processed_at, spooled.record.index, fault);
        }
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
