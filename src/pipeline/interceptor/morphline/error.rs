use std::fmt;

use crate::java::date::DateError;
use crate::java::regex::{ReplaceError, StepLimit};

/// Why a command did not succeed. Conditions fail all the time, so making one costs nothing until it is displayed.
#[derive(Debug, Clone, Copy)]
pub struct CommandError<'a> {
    pub kind: Kind,
    reason: Reason<'a>,
    /// The step of the program where it arose, once that is known.
    pub step: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The command exists to refuse such records.
    Filtered,
    /// The command can do nothing with this record. Kite's commands return false for this and for `Filtered`.
    Failed,
    /// What Kite throws for, and `tryRules` may catch.
    Exception,
    /// Ends the morphline whatever is around it. Were a limit a mere failure, a large event could slip past the rule
    /// that masks it.
    Fatal,
}

#[derive(Debug, Clone, Copy)]
enum Reason<'a> {
    Plain(&'static str),
    /// The name of a field, as the morphline wrote it, and the rest of a sentence about it.
    Field(&'a str, &'static str),
    Date(&'a str, &'a DateError<'a>),
    Regex(StepLimit),
}

impl<'a> CommandError<'a> {
    pub const FILTERED: Self = Self::new(Kind::Filtered, "the record is filtered out");
    pub const TOO_LARGE: Self = Self::new(Kind::Fatal, "the event grows past 64 MiB");

    pub const fn new(kind: Kind, reason: &'static str) -> Self {
        Self { kind, reason: Reason::Plain(reason), step: None }
    }

    pub fn about(kind: Kind, field: &'a str, predicate: &'static str) -> Self {
        Self { kind, reason: Reason::Field(field, predicate), step: None }
    }

    pub fn date(field: &'a str, error: &'a DateError<'a>) -> Self {
        Self { kind: Kind::Failed, reason: Reason::Date(field, error), step: None }
    }

    pub fn at(self, step: usize) -> Self {
        Self { step: self.step.or(Some(step)), ..self }
    }

    /// Whether Kite's command would return false.
    pub fn is_false(&self) -> bool {
        matches!(self.kind, Kind::Filtered | Kind::Failed)
    }
}

impl From<StepLimit> for CommandError<'_> {
    fn from(limit: StepLimit) -> Self {
        Self { kind: Kind::Fatal, reason: Reason::Regex(limit), step: None }
    }
}

impl From<ReplaceError> for CommandError<'_> {
    fn from(error: ReplaceError) -> Self {
        match error {
            ReplaceError::StepLimit(limit) => limit.into(),
            ReplaceError::TooLong { .. } | ReplaceError::Memory(_) => Self::TOO_LARGE,
        }
    }
}

impl fmt::Display for CommandError<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.reason {
            Reason::Plain(reason) => f.write_str(reason),
            Reason::Field(field, predicate) => write!(f, "the field `{}` {predicate}", field.escape_debug()),
            Reason::Date(field, error) => write!(f, "in the field `{}`, {error}", field.escape_debug()),
            Reason::Regex(limit) => limit.fmt(f),
        }
    }
}
