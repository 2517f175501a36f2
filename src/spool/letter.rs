//! One dead letter, as its store holds it.

use super::frame::{ChannelId, put_identity, take_identity};
use super::read::Spooled;
use super::record::{self, Details, Origin, Packed};
use super::rejections;
use super::wire::Unpacker;
use crate::event::{Event, Failure, Identity, host_name};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Letter<'a> {
    pub origin: Origin<'a>,
    /// When the event last passed its source's stages: when it was accepted, or replayed.
    pub processed_at: i64,
    /// The channel of the sink that refused the event, or the letter channel if it never reached one.
    pub channel: ChannelId,
    pub failure: Failure<'a>,
    /// As it reached the failing stage.
    pub event: Event<'a>,
}

/// Letters on their way into the store.
#[derive(Debug, Clone, Default)]
pub struct LetterBatch {
    pub(super) bytes: Vec<u8>,
    pub(super) count: u64,
    /// For those whose request has an idempotency key.
    pub(super) rejections: Vec<u8>,
}

impl<'a> Letter<'a> {
    /// Tells this letter from all others, including those that other sinks made of the same event.
    pub fn id(&self) -> u64 {
        (self.origin.identity.bits() >> 64) as u64 ^ (u64::from(self.channel) << 32)
    }

    /// A little more than the room that a letter takes, with a frame to itself.
    pub fn room_for(event: &Event<'_>, reason: &str) -> u64 {
        (event.size() + 4 * event.headers.len() + reason.len() + host_name().len() + 200) as u64
    }

    /// As its store has it.
    pub fn encode(&self) -> Vec<u8> {
        let mut batch = LetterBatch::default();
        batch.push(self);
        batch.bytes
    }

    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        Self::all_in(bytes).next()
    }

    pub(super) fn all_in(bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut input = Unpacker(bytes);
        std::iter::from_fn(move || {
            let (identity, channel) = (take_identity(&mut input)?, input.u32()?);
            let record = Packed::take(&mut input.0)?.unpack()?;
            let origin = record.origin.unwrap_or(Origin { identity, host: host_name() });
            Some(Self {
                origin,
                processed_at: identity.accepted_at,
                channel,
                failure: record.failure?,
                event: record.event,
            })
        })
    }
}

impl LetterBatch {
    pub fn push(&mut self, letter: &Letter<'_>) {
        put_identity(&mut self.bytes, Identity { accepted_at: letter.processed_at, ..letter.origin.identity });
        self.bytes.extend(letter.channel.to_le_bytes());
        let details = Details { failure: Some(letter.failure), origin: Some(letter.origin), ..Details::default() };
        record::encode_with(&mut self.bytes, 0, 0, &letter.event, details);
        self.count += 1;
    }

    /// Adds an event of `channel` that has failed.
    pub fn push_failed(&mut self, spooled: &Spooled<'_>, channel: ChannelId, failure: Failure<'_>) {
        let (processed_at, event) = (spooled.request.accepted_at, spooled.record.event.clone());
        self.push(&Letter { origin: spooled.origin, processed_at, channel, failure, event });
        if spooled.key != 0 && !spooled.is_replayed() {
            rejections::encode(&mut self.rejections, spooled.key, processed_at, spooled.record.index, failure);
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
