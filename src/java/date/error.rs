use std::fmt;

/// Why a pattern is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}, at character {position} of the date pattern {pattern:?}")]
pub struct PatternError {
    pub(super) pattern: String,
    /// Counted from 1.
    pub(super) position: usize,
    pub(super) reason: String,
}

/// Why a date could not be read or written. It never holds the text, and costs nothing until it is displayed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the date does not fit the pattern {pattern:?}: {cause}")]
pub struct DateError<'p> {
    pub(super) pattern: &'p str,
    pub(super) cause: Cause,
}

/// `at` is a byte offset in the text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Expected { what: &'static str, at: usize },
    Literal { expected: char, at: usize },
    Unread { at: usize },
    NoSuch(&'static str),
    WrongWeekday,
    Gap,
    OutOfRange,
}

impl Cause {
    /// How far the reading came.
    pub fn progress(self) -> usize {
        match self {
            Self::Expected { at, .. } | Self::Literal { at, .. } | Self::Unread { at } => at,
            _ => usize::MAX,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Expected { what, at } => write!(f, "expected {what} at byte {}", at + 1),
            Self::Literal { expected, at } => write!(f, "expected {expected:?} at byte {}", at + 1),
            Self::Unread { at } => write!(f, "text is left over from byte {}", at + 1),
            Self::NoSuch(what) => write!(f, "there is no such {what}"),
            Self::WrongWeekday => f.write_str("the date falls on another day of the week"),
            Self::Gap => f.write_str("the zone's clocks skipped that time"),
            Self::OutOfRange => f.write_str("it is outside the years -9999 to 9999"),
        }
    }
}
