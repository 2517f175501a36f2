use super::byte_set::lead;
use crate::java::regex::unicode::{self, CharSet};

/// A set of characters, laid out for scanning UTF-8.
#[derive(Debug)]
pub struct Class {
    /// The bytes that need no closer look: they continue a character, or every character they start is a member.
    passes: [bool; 256],
    /// The only byte that does not pass, as in `[^"]`.
    only_stop: Option<u8>,
    members: CharSet,
}

impl Class {
    pub fn new(members: CharSet) -> Self {
        let mut passes = [true; 256];
        for outside in unicode::complement(&members).iter() {
            passes[lead(outside.start()).into()..=lead(outside.end()).into()].fill(false);
        }
        passes[0x80..0xc0].fill(true);
        let mut stops = (0..=u8::MAX).filter(|&byte| !passes[usize::from(byte)]);
        let only_stop = stops.next().filter(|_| stops.next().is_none());
        Self { passes, only_stop, members }
    }

    /// The end of the character at `at`, if it is a member.
    #[inline]
    pub fn step(&self, text: &str, at: usize) -> Option<usize> {
        match *text.as_bytes().get(at)? {
            byte @ ..0x80 => self.passes[usize::from(byte)].then_some(at + 1),
            _ => self.step_wide(text, at),
        }
    }

    fn step_wide(&self, text: &str, at: usize) -> Option<usize> {
        let character = text[at..].chars().next()?;
        let is_member = self.passes[usize::from(text.as_bytes()[at])] || unicode::contains(&self.members, character);
        is_member.then(|| at + character.len_utf8())
    }

    /// The end of the run of members that starts at `at`.
    #[inline]
    pub fn scan(&self, text: &str, mut at: usize) -> usize {
        let bytes = text.as_bytes();
        loop {
            at += match self.only_stop {
                Some(stop) => memchr::memchr(stop, &bytes[at..]).unwrap_or(bytes.len() - at),
                None => passing(&self.passes, &bytes[at..]),
            };
            match bytes.get(at).filter(|byte| !byte.is_ascii()).and_then(|_| self.step_wide(text, at)) {
                Some(next) => at = next,
                None => return at,
            }
        }
    }
}

/// How many bytes at the start of `bytes` pass.
#[inline]
pub fn passing(passes: &[bool; 256], bytes: &[u8]) -> usize {
    let stop = |bytes: &[u8]| bytes.iter().position(|&byte| !passes[usize::from(byte)]);
    // Blocks of a known size let the compiler unroll the loop.
    let (blocks, rest) = bytes.as_chunks::<8>();
    for (index, block) in blocks.iter().enumerate() {
        if let Some(offset) = stop(block) {
            return index * 8 + offset;
        }
    }
    blocks.len() * 8 + stop(rest).unwrap_or(rest.len())
}
