use super::byte_set::ByteSet;
use super::class::Class;
use super::start::Start;
use crate::java::regex::anchor::Anchor;
use crate::java::regex::unicode::Case;

/// An index into one of a program's lists, or into the matcher's registers.
pub type Id = u32;

pub const ACCEPT: Id = 0;
pub const FAIL: Id = 1;

#[derive(Debug)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    pub entry: Id,
    pub classes: Vec<Class>,
    pub guards: Vec<ByteSet>,
    pub registers: usize,
    pub start: Start,
    pub has_pins: bool,
    /// Java does not undo the groups inside an atomic group or a lookaround that has matched.
    pub lingering: bool,
}

/// An operation, and where to go if it succeeds.
#[derive(Debug, Clone)]
pub struct Instruction {
    pub operation: Operation,
    pub next: Id,
}

#[derive(Debug, Clone)]
pub enum Operation {
    Accept,
    Fail,
    Byte(u8),
    Literal(Box<[u8]>),
    Class(Id),
    Run(Run),
    Anchor(Anchor),
    Grapheme,
    Backreference(Id, Case),
    /// Goes on, and to `other` if that fails. Each way is tried only if its guard admits the next byte.
    Fork {
        guard: Id,
        other: Id,
        other_guard: Id,
    },
    /// Notes the position in a register.
    Mark {
        register: Id,
        undo: bool,
    },
    /// Sets a group, from the position in the register `mark` to here.
    Capture {
        group: Id,
        mark: Id,
    },
    /// See [`Repeat::pinned_group`](crate::java::regex::syntax::Repeat::pinned_group).
    Pin(Id),
    Reset(Id),
    Increment(Id),
    /// Goes to `then` instead if the counter is below `limit`.
    IfBelow {
        counter: Id,
        limit: u32,
        then: Id,
    },
    /// Goes to `then` instead if nothing has matched since `mark`.
    IfStalled {
        mark: Id,
        then: Id,
    },
    /// Fails if the loop that has this bit has been at this position before.
    Visit(u8),
    /// The pattern opens with a run of this class. If it fails here, it fails from anywhere in the run.
    Opening(Id),
    /// Goes on from the end of the body's first match.
    Atomic(Id),
    Ahead {
        guard: Id,
        body: Id,
        negated: bool,
    },
    /// Tries the body from `min` to `max` characters back, as long as the guard `within` admits them.
    Behind {
        body: Id,
        negated: bool,
        min: u32,
        max: u32,
        within: Id,
    },
    /// A lookaround of one character.
    Neighbour {
        class: Id,
        behind: bool,
        negated: bool,
    },
}

/// A repeated class.
#[derive(Debug, Clone, Copy)]
pub struct Run {
    pub class: Id,
    pub min: u32,
    pub max: u32,
    pub greediness: Greediness,
    /// The guard of what follows.
    pub then: Id,
    /// The only byte that can follow, if there is just one.
    pub then_byte: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Greediness {
    Greedy,
    Lazy,
    Possessive,
}
