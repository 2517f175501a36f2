use memchr::memmem::Finder;

use super::byte_set::{ByteSet, END};
use super::class::passing;
use crate::java::regex::anchor::Anchor;
use crate::java::regex::syntax::Node;

/// Where a match may start.
#[derive(Debug)]
pub enum Start {
    /// Where the search does, as the pattern begins with `^` or `\G`.
    Anchored,
    /// `offset` bytes into a literal.
    Literal { finder: Box<Finder<'static>>, offset: usize },
    /// At the end of the text, or at a byte that is not `skipped`.
    Byte { skipped: Box<[bool; 256]> },
}

impl Start {
    pub fn of(root: &Node, lingering: bool) -> Self {
        Self::from_opening(root, lingering).unwrap_or_else(|| {
            let first = ByteSet::before(root, ByteSet::ANY, lingering);
            Self::Byte {
                skipped: Box::new(std::array::from_fn(|byte| byte as u8 == END || !first.contains(byte as u8))),
            }
        })
    }

    fn from_opening(node: &Node, lingering: bool) -> Option<Self> {
        let literal = |text: &str, offset| Self::Literal { finder: Finder::new(text).into_owned().into(), offset };
        match node {
            Node::Anchor(Anchor::Start | Anchor::PreviousEnd) => Some(Self::Anchored),
            Node::Literal(text) if !text.is_empty() => Some(literal(text, 0)),
            Node::Look { behind: true, negated: false, body } => match &**body {
                Node::Literal(text) if !text.is_empty() => Some(literal(text, text.len())),
                _ => None,
            },
            Node::Capture(_, body) | Node::Atomic(body) => Self::from_opening(body, lingering),
            Node::Sequence(nodes) => {
                let is_assertion =
                    |node: &&Node| matches!(node, Node::Anchor(_)) || (matches!(node, Node::Look { .. }) && !lingering);
                let assertions = nodes.iter().take_while(is_assertion).count();
                nodes.iter().take(assertions + 1).find_map(|node| Self::from_opening(node, lingering))
            }
            _ => None,
        }
    }

    /// The first candidate from `from` on.
    #[inline]
    pub fn next(&self, text: &[u8], from: usize) -> Option<usize> {
        match self {
            Self::Anchored => Some(from),
            Self::Literal { finder, offset } => {
                let from = from.saturating_sub(*offset);
                finder.find(&text[from..]).map(|found| from + found + offset)
            }
            Self::Byte { skipped } => Some(from + passing(skipped, &text[from..])),
        }
    }
}
