use crate::java::regex::anchor::Anchor;
use crate::java::regex::unicode::{self, Case, CharSet};

/// The `max` of `*`, `+` and `{n,}`.
pub const UNBOUNDED: u32 = i32::MAX as u32;

#[derive(Debug)]
pub struct Pattern {
    pub root: Node,
    pub group_count: usize,
    pub names: Vec<(usize, String)>,
}

/// A part of a pattern, with the flags that were in force already applied.
#[derive(Debug)]
pub enum Node {
    Literal(String),
    Class(CharSet),
    Anchor(Anchor),
    /// `\R`. Unless it is `atomic`, it may give back the `\n` of a `\r\n`.
    LineBreak {
        atomic: bool,
    },
    /// `\X`
    Grapheme,
    Sequence(Vec<Node>),
    Choice(Vec<Node>),
    Capture(usize, Box<Node>),
    Atomic(Box<Node>),
    Look {
        behind: bool,
        negated: bool,
        body: Box<Node>,
    },
    Backreference(usize, Case),
    Repeat(Box<Repeat>),
}

#[derive(Debug)]
pub struct Repeat {
    pub body: Node,
    pub min: u32,
    pub max: u32,
    pub lazy: bool,
    pub rounds: Rounds,
}

/// Java runs a quantifier in one of four ways. They differ in what an empty round does, and in a lookbehind.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rounds {
    /// `?`, which after a group is a choice between it and nothing.
    Optional { as_choice: bool },
    /// One character, greedily and without bound.
    Run,
    /// The body matches in one way only. An empty round counts towards `min`, and is undone beyond it.
    Fixed,
    /// The body may be entered again for another way to match. An empty round is the last.
    Free,
}

impl Node {
    /// A node for one of `set`'s characters.
    pub fn one_of(set: CharSet) -> Self {
        match set.ranges() {
            [only] if only.start() == only.end() => Self::Literal(only.start().into()),
            _ => Self::Class(set),
        }
    }

    /// The characters that this matches, if it always matches exactly one and captures nothing.
    pub fn as_class(&self) -> Option<CharSet> {
        match self {
            Self::Class(set) => Some(set.clone()),
            Self::Literal(text) if text.chars().count() == 1 => Some(unicode::set_of(text.chars())),
            Self::Choice(options) => options.iter().try_fold(CharSet::empty(), |mut all, option| {
                all.union(&option.as_class()?);
                Some(all)
            }),
            _ => None,
        }
    }

    pub fn children(&self) -> &[Self] {
        match self {
            Self::Sequence(nodes) | Self::Choice(nodes) => nodes,
            Self::Capture(_, body) | Self::Atomic(body) | Self::Look { body, .. } => std::slice::from_ref(body),
            Self::Repeat(repeat) => std::slice::from_ref(&repeat.body),
            _ => &[],
        }
    }

    /// Whether `test` holds for this node or one inside it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().iter().any(|child| child.any(test))
    }

    /// The fewest and the most characters that this matches. The most is [`UNBOUNDED`] if there is no limit.
    pub fn length(&self) -> (u32, u32) {
        let lengths = self.children().iter().map(Self::length);
        let sum = |(min, max): (u32, u32), (low, high)| (min.saturating_add(low), max.saturating_add(high));
        let (min, max) = match self {
            Self::Literal(text) => (text.chars().count() as u32, text.chars().count() as u32),
            Self::Class(_) => (1, 1),
            Self::Anchor(_) | Self::Look { .. } => (0, 0),
            Self::LineBreak { .. } => (1, 2),
            Self::Grapheme => (1, UNBOUNDED),
            Self::Backreference(..) => (0, UNBOUNDED),
            Self::Sequence(_) | Self::Capture(..) | Self::Atomic(_) => lengths.fold((0, 0), sum),
            Self::Choice(_) => lengths.fold((UNBOUNDED, 0), |(min, max), (low, high)| (min.min(low), max.max(high))),
            Self::Repeat(repeat) => {
                let (min, max) = repeat.body.length();
                (min.saturating_mul(repeat.min), max.saturating_mul(repeat.max))
            }
        };
        (min.min(UNBOUNDED), max.min(UNBOUNDED))
    }

    /// Whether this is like `.*` or `[^"]+`, which pass over whole sentences.
    pub fn is_long_run(&self) -> bool {
        let Self::Repeat(repeat) = self else { return false };
        let takes_sentences =
            |set: CharSet| [' ', 'e', char::MAX].iter().all(|&sample| unicode::contains(&set, sample));
        repeat.max == UNBOUNDED && repeat.body.as_class().is_some_and(takes_sentences)
    }

    pub fn may_be_empty(&self) -> bool {
        self.length().0 == 0
    }
}

impl Repeat {
    /// The group that Java sets once more after the rest of the pattern has matched. Inside another loop, the group
    /// thus keeps its text from that loop's first round: `(?:(\w)+,)+` on `ab,cd,` captures `b`.
    pub fn pinned_group(&self) -> Option<usize> {
        match self.body {
            Node::Capture(group, _) if self.rounds == Rounds::Fixed && !self.lazy && self.min < self.max => Some(group),
            _ => None,
        }
    }
}
