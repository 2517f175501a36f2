/// Why a pattern or a replacement is refused.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason} at character {position}")]
pub struct SyntaxError {
    pub reason: String,
    /// Counts characters, from 1.
    pub position: usize,
}

impl SyntaxError {
    /// An error at the character that has `index` others before it.
    pub(super) fn new(reason: impl Into<String>, index: usize) -> Self {
        Self { reason: reason.into(), position: index + 1 }
    }
}

/// Matching was given up, so whether the text matches is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the regex passed its step limit: it backtracks too much on this text")]
pub struct StepLimit;

/// Why a text could not be rewritten.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum ReplaceError {
    #[error(transparent)]
    StepLimit(#[from] StepLimit),
    #[error("the text would be longer than {limit} bytes after replacing")]
    TooLong { limit: usize },
    #[error(transparent)]
    Memory(#[from] crate::process::memory::Exhausted),
}
