//! The checksummed frame that every file of the spool is made of. docs/developers/formats.md has the layout.

use std::io;

use smallvec::SmallVec;

use super::wire::Unpacker;
use crate::event::Identity;

pub(super) const MAGIC: &[u8; 4] = b"\x89MRF";
const VERSION: u16 = 2;
/// Magic, header checksum, header length and version. Every later format keeps these, so that this one can tell a
/// newer file from a damaged one.
pub(super) const PREAMBLE_BYTES: usize = 4 + 4 + 2 + 2;
const FIXED_BYTES: usize = PREAMBLE_BYTES + 4 + 4 + 24 + 16;
const RANGE_BYTES: usize = 16;

/// Names a sink's way through the spool. It stays when the sink is renamed.
pub type ChannelId = u32;

/// A channel numbers its events from 0. These are the ones in a frame.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct EventRange {
    pub channel: ChannelId,
    pub first: u64,
    pub count: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Header {
    /// Of a frame that was read.
    pub version: u16,
    pub payload_bytes: u32,
    pub payload_checksum: u32,
    pub identity: Identity,
    /// The request's idempotency key, or 0.
    pub key: u128,
    pub ranges: SmallVec<[EventRange; 2]>,
}

impl EventRange {
    /// Says only how far a channel has come.
    pub fn mark(channel: ChannelId, position: u64) -> Self {
        Self { channel, first: position, count: 0 }
    }

    pub fn end(self) -> u64 {
        self.first.saturating_add(self.count.into())
    }
}

impl Header {
    pub fn for_payload(payload: &[u8]) -> Self {
        Self { payload_bytes: payload.len() as u32, payload_checksum: crc32fast::hash(payload), ..Self::default() }
    }

    pub const fn size(ranges: usize) -> usize {
        FIXED_BYTES + ranges * RANGE_BYTES
    }

    /// `offset` is where the frame goes in its file. It seeds the checksum, so that a frame quoted inside an event
    /// is not mistaken for a real one when reading resumes after damage.
    pub fn encode(&self, out: &mut Vec<u8>, offset: u64) {
        let start = out.len();
        out.extend(MAGIC);
        out.extend([0; 4]);
        out.extend((Self::size(self.ranges.len()) as u16).to_le_bytes());
        out.extend(VERSION.to_le_bytes());
        out.extend(self.payload_bytes.to_le_bytes());
        out.extend(self.payload_checksum.to_le_bytes());
        put_identity(out, self.identity);
        out.extend(self.key.to_le_bytes());
        for range in &self.ranges {
            out.extend(range.channel.to_le_bytes());
            out.extend(range.first.to_le_bytes());
            out.extend(range.count.to_le_bytes());
        }
        let checksum = checksum(&out[start + 8..], offset);
        out[start + 4..start + 8].copy_from_slice(&checksum.to_le_bytes());
    }

    /// A whole frame.
    pub fn frame(&self, payload: &[u8], offset: u64) -> Vec<u8> {
        let mut frame = Vec::with_capacity(Self::size(self.ranges.len()) + payload.len());
        self.encode(&mut frame, offset);
        frame.extend_from_slice(payload);
        frame
    }

    /// The size of the header that begins with `preamble`, if that could be one.
    pub fn announced_size(preamble: &[u8]) -> Option<usize> {
        let size = preamble.strip_prefix(MAGIC)?.get(4..6)?;
        Some(usize::from(u16::from_le_bytes([size[0], size[1]]))).filter(|size| *size >= PREAMBLE_BYTES)
    }

    /// Reads `bytes` of the announced size into `self`, and says whether they were an undamaged header.
    pub fn decode(&mut self, bytes: &[u8], offset: u64) -> io::Result<bool> {
        if Self::announced_size(bytes) != Some(bytes.len())
            || bytes[4..8] != checksum(&bytes[8..], offset).to_le_bytes()
        {
            return Ok(false);
        }
        self.version = u16::from_le_bytes([bytes[10], bytes[11]]);
        match self.version {
            1..=VERSION => Ok(self.decode_fields(Unpacker(&bytes[PREAMBLE_BYTES..])).is_some()),
            version => Err(io::Error::new(
                io::ErrorKind::Unsupported,
                format!("it has format version {version}, from a newer millrace; this one reads up to {VERSION}"),
            )),
        }
    }

    fn decode_fields(&mut self, mut input: Unpacker<'_>) -> Option<()> {
        (self.payload_bytes, self.payload_checksum) = (input.u32()?, input.u32()?);
        (self.identity, self.key) = (take_identity(&mut input)?, input.u128()?);
        self.ranges.clear();
        while !input.0.is_empty() {
            self.ranges.push(EventRange { channel: input.u32()?, first: input.u64()?, count: input.u32()? });
        }
        Some(())
    }
}

pub(super) fn put_identity(out: &mut Vec<u8>, identity: Identity) {
    out.extend(identity.run.to_le_bytes());
    out.extend(identity.number.to_le_bytes());
    out.extend(identity.accepted_at.to_le_bytes());
}

pub(super) fn take_identity(input: &mut Unpacker<'_>) -> Option<Identity> {
    Some(Identity { run: input.u64()?, number: input.u64()?, accepted_at: input.i64()? })
}

fn checksum(bytes: &[u8], offset: u64) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(offset as u32);
    hasher.update(bytes);
    hasher.finalize()
}
