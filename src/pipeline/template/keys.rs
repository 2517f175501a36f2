//! Generated row keys. An event that one version spooled and wrote may be replayed by the next, and must land on
//! the same row, so no output here may ever change.

use crate::event::{Arena, Identity};

/// Bytes that grow in an event's arena.
pub type Buffer<'a> = bumpalo::collections::Vec<'a, u8>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Generated {
    Uuid,
    /// A signed 64-bit number.
    Random,
    /// `<milliseconds>-<10 alphanumerics for the run>-<the event's number>`
    Millis,
    /// The same, with nanoseconds.
    Nanos,
}

impl Generated {
    pub fn after<'a>(self, prefix: &str, identity: Identity, arena: &'a Arena) -> &'a [u8] {
        const LONGEST: usize = 64;
        let mut key = Buffer::with_capacity_in(prefix.len() + LONGEST, arena);
        key.extend_from_slice_copy(prefix.as_bytes());
        self.append(identity, &mut key);
        key.into_bump_slice()
    }

    pub(super) fn append(self, identity: Identity, key: &mut Buffer<'_>) {
        match self {
            Self::Uuid => {
                let mut text = uuid::Uuid::encode_buffer();
                key.extend_from_slice_copy(identity.uuid().hyphenated().encode_lower(&mut text).as_bytes());
            }
            Self::Random => append_number(identity.bits() as i64, key),
            Self::Millis | Self::Nanos => {
                append_number(identity.accepted_at, key);
                if self == Self::Nanos {
                    key.extend_from_slice_copy(b"000000");
                }
                key.extend_from_slice_copy(&run_between_dashes(identity.run));
                append_number(identity.number, key);
            }
        }
    }

    pub fn begins_with_time(self) -> bool {
        matches!(self, Self::Millis | Self::Nanos)
    }
}

pub(super) fn append_number(number: impl itoa::Integer, output: &mut Buffer<'_>) {
    output.extend_from_slice_copy(itoa::Buffer::new().format(number).as_bytes());
}

fn run_between_dashes(mut run: u64) -> [u8; 12] {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    let mut text = [b'-'; 12];
    for digit in &mut text[1..11] {
        *digit = DIGITS[(run % 62) as usize];
        run /= 62;
    }
    text
}
