//! Which byte must come next for a part of a pattern to match. This spares the matcher most of its dead ends.

use std::ops::{BitAnd, BitOr};

use crate::java::regex::anchor::{Anchor, LINE_TERMINATORS};
use crate::java::regex::syntax::Node;
use crate::java::regex::unicode::CharSet;

/// Stands for the end of the text: UTF-8 never has this byte.
pub const END: u8 = 0xff;

/// A set of bytes that start a character, and of [`END`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ANY: Self = Self([!0, !0, 0, !0]);

    #[inline]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte >> 6)] >> (byte & 63) & 1 != 0
    }

    /// Whether the set has what comes at position `at`.
    #[inline]
    pub fn admits(&self, text: &[u8], at: usize) -> bool {
        self.contains(text.get(at).copied().unwrap_or(END))
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// The member, if there is just one.
    pub fn only(self) -> Option<u8> {
        let members: u32 = self.0.iter().map(|word| word.count_ones()).sum();
        if members == 1 { (0..=END).find(|&byte| self.contains(byte)) } else { None }
    }

    pub fn starting(set: &CharSet) -> Self {
        let leads = set.iter().flat_map(|range| lead(range.start())..=lead(range.end()));
        leads.collect::<Self>() & Self::ANY
    }

    /// What may come first in a match of `node` that is followed by one of `then`.
    ///
    /// With `lingering` groups, a part that matches leaves a trace even if what follows it fails, so it must be tried.
    pub fn before(node: &Node, then: Self, lingering: bool) -> Self {
        let before = |node, then| Self::before(node, then, lingering);
        match node {
            Node::Literal(text) => text.bytes().next().map_or(then, |first| Self::from_iter([first])),
            Node::Class(set) => Self::starting(set),
            Node::LineBreak { .. } => Self::from_iter(*b"\n\x0b\x0c\r\xc2\xe2"),
            Node::Anchor(Anchor::End) => then & Self::from_iter([END]),
            Node::Anchor(Anchor::LastLineEnd { .. } | Anchor::LineEnd { .. }) => {
                then & LINE_TERMINATORS.map(lead).into_iter().chain([END]).collect()
            }
            Node::Grapheme | Node::Backreference(..) => Self::ANY,
            Node::Look { .. } if lingering => Self::ANY,
            Node::Atomic(body) if lingering => before(body, Self::ANY),
            Node::Look { behind: false, negated: false, body } => then & before(body, Self::ANY),
            Node::Anchor(_) | Node::Look { .. } => then,
            Node::Capture(_, body) | Node::Atomic(body) => before(body, then),
            Node::Sequence(nodes) => nodes.iter().rfold(then, |then, node| before(node, then)),
            Node::Choice(options) => options.iter().fold(Self::default(), |all, option| all | before(option, then)),
            Node::Repeat(repeat) if repeat.min == 0 => then | before(&repeat.body, then),
            Node::Repeat(repeat) => before(&repeat.body, then),
        }
    }

    /// What any character in a match of `node` may start with.
    pub fn within(node: &Node) -> Self {
        match node {
            Node::Literal(text) => text.chars().map(lead).collect(),
            Node::Class(_) | Node::LineBreak { .. } | Node::Grapheme | Node::Backreference(..) => {
                Self::before(node, Self::ANY, false)
            }
            _ => node.children().iter().fold(Self::default(), |all, child| all | Self::within(child)),
        }
    }
}

/// The first byte of a character.
pub fn lead(character: char) -> u8 {
    character.encode_utf8(&mut [0; 4]).as_bytes()[0]
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(bytes: I) -> Self {
        let mut set = Self::default();
        for byte in bytes {
            set.0[usize::from(byte >> 6)] |= 1 << (byte & 63);
        }
        set
    }
}

impl BitOr for ByteSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitAnd for ByteSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}
