//! One event inside a frame. Its texts lie side by side, so that reading checks their UTF-8 in one pass.

use super::frame::{put_identity, take_identity};
use super::wire::{Unpacker, put_text, put_varint};
use crate::event::{Body, Event, Failure, Headers, Identity, Stage};

/// Bit `n` sends an event along the `n`th channel of its frame.
pub type Route = u64;

const RAW_BODY: u8 = 1;
const STAGE_SHIFT: u8 = 1;
const STAGE_MASK: u8 = 0b111;
const HAS_ORIGIN: u8 = 1 << 4;
const IS_DEFERRED: u8 = 1 << 5;
const HAS_KEY: u8 = 1 << 6;
const HAS_IDENTITY: u8 = 1 << 7;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record<'a> {
    /// The event's place in its request.
    pub index: u64,
    pub event: Event<'a>,
    pub failure: Option<Failure<'a>>,
    /// Set once the event has left its request's frame: in a dead letter, when that is replayed, and when it is deferred.
    pub origin: Option<Origin<'a>>,
    /// Stands in for the one that its place in the request, or its origin, gives.
    pub identity: Option<Identity>,
    pub deferral: Option<Deferral>,
}

/// What an event takes along into a retry channel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Deferral {
    /// That of its first attempt.
    pub timestamp: i64,
    /// When it last passed its source's stages.
    pub processed_at: i64,
    /// Its request's idempotency key, or 0.
    pub key: u128,
}

/// What was fixed about an event when it was accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Origin<'a> {
    pub identity: Identity,
    /// The machine that accepted it.
    pub host: &'a str,
}

/// What a [`Record`] may have beside its event.
#[derive(Default)]
pub struct Details<'a> {
    pub failure: Option<Failure<'a>>,
    pub origin: Option<Origin<'a>>,
    pub identity: Option<Identity>,
    pub deferral: Option<Deferral>,
}

impl Record<'_> {
    pub fn encode(&self, out: &mut Vec<u8>, route: Route) {
        let Self { failure, origin, identity, deferral, .. } = *self;
        encode_with(out, route, self.index, &self.event, Details { failure, origin, identity, deferral });
    }
}

pub fn encode(out: &mut Vec<u8>, route: Route, index: u64, event: &Event<'_>, failure: Option<Failure<'_>>) {
    encode_with(out, route, index, event, Details { failure, ..Details::default() });
}

pub fn encode_with(out: &mut Vec<u8>, route: Route, index: u64, event: &Event<'_>, details: Details<'_>) {
    let Details { failure, origin, identity, deferral } = details;
    let (stage, failure_texts) = failure.map_or((0, None), |Failure { stage, reason }| match stage {
        Stage::Decode { source } => (1, Some([source, "", reason])),
        Stage::Interceptor { source, name } => (2, Some([source, name, reason])),
        Stage::Selector { source } => (3, Some([source, "", reason])),
        Stage::Serializer { sink } => (4, Some([sink, "", reason])),
        Stage::Destination { sink } => (5, Some([sink, "", reason])),
    });
    let (flags, body_text, raw_body) = match event.body {
        Body::Text(text) => (0, text, &[][..]),
        Body::Bytes(bytes, charset) => (RAW_BODY, charset.name(), bytes),
    };
    let texts =
        Texts { failure: failure_texts.as_ref().map_or(&[], |texts| texts), body: body_text, headers: &event.headers };
    let mut text_length = 0;
    texts.each(|text| text_length += text.len());

    let start = out.len();
    out.extend([0; 4]);
    put_varint(out, route);
    put_varint(out, index);
    let deferred = deferral.map_or(0, |deferral| if deferral.key == 0 { IS_DEFERRED } else { IS_DEFERRED | HAS_KEY });
    out.push(
        flags
            | stage << STAGE_SHIFT
            | origin.map_or(0, |_| HAS_ORIGIN)
            | deferred
            | identity.map_or(0, |_| HAS_IDENTITY),
    );
    if let Some(Origin { identity, host }) = origin {
        put_identity(out, identity);
        put_text(out, host);
    }
    if let Some(Deferral { timestamp, processed_at, key }) = deferral {
        out.extend([timestamp, processed_at].into_iter().flat_map(i64::to_le_bytes));
        out.extend((key != 0).then(|| key.to_le_bytes()).into_iter().flatten());
    }
    identity.into_iter().for_each(|identity| put_identity(out, identity));
    put_varint(out, event.headers.len() as u64);
    put_varint(out, text_length as u64);
    texts.each(|text| out.extend_from_slice(text.as_bytes()));
    texts.each(|text| put_varint(out, text.len() as u64));
    out.extend_from_slice(raw_body);
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// A record's texts, in order.
struct Texts<'a> {
    failure: &'a [&'a str],
    body: &'a str,
    headers: &'a Headers<'a>,
}

impl Texts<'_> {
    /// Plain loops, because chained iterators here took a twentieth of all the time spent on an event.
    #[inline]
    fn each(&self, mut visit: impl FnMut(&str)) {
        self.failure.iter().for_each(|text| visit(text));
        visit(self.body);
        for (name, value) in self.headers.iter() {
            visit(name);
            visit(value);
        }
    }
}

/// A record whose event has not been read yet.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    pub route: Route,
    pub(super) contents: &'a [u8],
}

impl<'a> Packed<'a> {
    /// Takes the first record from `bytes`.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Option<Self> {
        let mut input = Unpacker(bytes);
        let length = input.u32()?;
        let mut record = Unpacker(input.bytes(length as usize)?);
        *bytes = input.0;
        Some(Self { route: record.varint()?, contents: record.0 })
    }

    /// The event's place in its request.
    pub fn index(self) -> Option<u64> {
        Unpacker(self.contents).varint()
    }

    pub fn unpack(self) -> Option<Record<'a>> {
        let mut input = Unpacker(self.contents);
        let (index, [flags]) = (input.varint()?, input.array()?);
        let origin = match flags & HAS_ORIGIN {
            0 => None,
            _ => Some(Origin { identity: take_identity(&mut input)?, host: input.text()? }),
        };
        let deferral = match flags & IS_DEFERRED {
            0 => None,
            _ => Some(Deferral {
                timestamp: input.i64()?,
                processed_at: input.i64()?,
                key: if flags & HAS_KEY == 0 { 0 } else { input.u128()? },
            }),
        };
        let identity = if flags & HAS_IDENTITY == 0 { None } else { Some(take_identity(&mut input)?) };
        let (header_count, text_length) = (input.varint()?, input.varint()?);
        let mut texts = str::from_utf8(input.bytes(text_length as usize)?).ok()?;
        let mut next_text = || {
            let (text, rest) = texts.split_at_checked(input.varint()? as usize)?;
            texts = rest;
            Some(text)
        };

        let failure = match flags >> STAGE_SHIFT & STAGE_MASK {
            0 => None,
            stage => {
                let (owner, name, reason) = (next_text()?, next_text()?, next_text()?);
                let stage = match stage {
                    1 => Stage::Decode { source: owner },
                    2 => Stage::Interceptor { source: owner, name },
                    3 => Stage::Selector { source: owner },
                    4 => Stage::Serializer { sink: owner },
                    5 => Stage::Destination { sink: owner },
                    _ => return None,
                };
                Some(Failure { stage, reason })
            }
        };
        let body_text = next_text()?;
        let mut headers = Headers::with_capacity((header_count as usize).min(Headers::LIMIT));
        for _ in 0..header_count {
            headers.push(next_text()?, next_text()?);
        }
        let body =
            if flags & RAW_BODY == 0 { Body::Text(body_text) } else { Body::Bytes(input.0, body_text.parse().ok()?) };
        Some(Record { index, event: Event { headers, body }, failure, origin, identity, deferral })
    }
}

/// The records that [`encode`] wrote to `bytes`, with their routes.
pub fn records(mut bytes: &[u8]) -> impl Iterator<Item = (Route, Record<'_>)> {
    std::iter::from_fn(move || Packed::take(&mut bytes)).filter_map(|packed| Some((packed.route, packed.unpack()?)))
}
