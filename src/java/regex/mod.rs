//! Java's regular expressions, as in JDK 17.
//!
//! `syntax` reads a pattern into a tree. `automaton` runs that on the `regex` crate and `backtrack` on a matcher of our
//! own; `search` chooses between them.

mod anchor;
mod automaton;
mod backtrack;
mod captures;
mod error;
mod replacement;
mod search;
mod syntax;
#[cfg(test)]
mod tests;
mod unicode;

use std::fmt;
use std::sync::{Arc, OnceLock};

use automaton::{Automata, Purpose};
use backtrack::Program;
pub use captures::Captures;
pub use error::{ReplaceError, StepLimit, SyntaxError};
pub use replacement::Replacement;
use search::{Searcher, Want};
use syntax::{Node, Pattern};

use crate::process::memory::Charge;

/// A result this small is not worth charging for.
const UNCHARGED_BYTES: usize = 16 << 10;

/// The flags of `Pattern.compile`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Flags {
    /// `(?i)`
    pub case_insensitive: bool,
    /// `(?s)`
    pub dot_all: bool,
    /// `(?m)`
    pub multiline: bool,
    /// Grok's group names: they hold any character but `>`, and several groups may share one.
    /// As in grok's standard patterns, a `{` that starts no count or name is then a brace.
    pub free_names: bool,
}

/// A compiled pattern. Clones are cheap.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    source: String,
    pattern: Pattern,
    program: Program,
    has_long_runs: bool,
    anywhere: Automata,
    whole: OnceLock<Automata>,
}

impl Compiled {
    fn whole(&self) -> &Automata {
        self.whole.get_or_init(|| Automata::new(&self.pattern, true))
    }
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, SyntaxError> {
        Self::with_flags(pattern, Flags::default())
    }

    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self, SyntaxError> {
        let source = pattern.into();
        let pattern = syntax::parse(pattern, flags)?;
        let (program, anywhere) = (Program::new(&pattern), Automata::new(&pattern, false));
        let has_long_runs = pattern.root.any(&Node::is_long_run);
        Ok(Self(Arc::new(Compiled { source, pattern, program, has_long_runs, anywhere, whole: OnceLock::new() })))
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.source
    }

    /// The number of capturing groups, without group 0.
    pub fn group_count(&self) -> usize {
        self.0.pattern.group_count
    }

    /// The number and name of each named group, in order.
    pub fn group_names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.0.pattern.names.iter().map(|(group, name)| (*group, name.as_str()))
    }

    /// The number of the first group with this name.
    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.group_names().find(|(_, other)| *other == name).map(|(group, _)| group)
    }

    /// Whether the search for one match takes linear time on any text, and so never ends in [`StepLimit`].
    pub fn is_linear(&self) -> bool {
        self.0.anywhere.fit.is_exact() && self.0.anywhere.get(&self.0.pattern, Purpose::Bounds).is_some()
    }

    /// Whether the pattern occurs in `text`: Java's `find()`.
    pub fn is_match(&self, text: &str) -> Result<bool, StepLimit> {
        Searcher::new(&self.0, text, false, Want::Bounds).exists()
    }

    /// The first match.
    pub fn captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, StepLimit> {
        self.captures_iter(text).next().transpose()
    }

    /// Whether the pattern matches all of `text`: Java's `matches()`.
    pub fn is_whole_match(&self, text: &str) -> Result<bool, StepLimit> {
        Searcher::new(&self.0, text, true, Want::Bounds).exists()
    }

    /// The groups of a match of all of `text`.
    pub fn whole_captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, StepLimit> {
        Searcher::new(&self.0, text, true, Want::Groups).next().transpose()
    }

    /// Every match, as repeated calls of `find()` give them. It ends after an error.
    pub fn captures_iter<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, StepLimit>> {
        Searcher::new(&self.0, text, false, Want::Groups)
    }

    /// Java's `split`: at most `limit` pieces if that is positive, and no empty ones at the end if it is 0.
    pub fn split<'t>(&self, text: &'t str, limit: i32) -> Result<Vec<&'t str>, StepLimit> {
        let mut pieces = Vec::new();
        let (mut start, mut charge) = (0, Charge::default());
        let mut searcher = Searcher::new(&self.0, text, false, Want::Bounds);
        let mut found = searcher.blank();
        while usize::try_from(limit) != Ok(pieces.len() + 1) && searcher.advance(&mut found)? {
            let separator = found.range();
            if separator.end > 0 {
                charge.raise_to(size_of_val(&pieces[..]).saturating_sub(UNCHARGED_BYTES)).map_err(|_| StepLimit)?;
                pieces.push(&text[start..separator.start]);
                start = separator.end;
            }
        }
        pieces.push(&text[start..]);
        while limit == 0 && start > 0 && pieces.pop_if(|piece| piece.is_empty()).is_some() {}
        Ok(pieces)
    }

    /// Appends to `output` the text with every match replaced, which may be `limit` bytes long.
    /// If nothing matches, it appends nothing and returns false.
    pub fn replace_all(
        &self,
        text: &str,
        with: &Replacement,
        output: &mut String,
        limit: usize,
    ) -> Result<bool, ReplaceError> {
        self.replace(text, with, true, output, limit)
    }

    /// Like [`Self::replace_all`], for the first match alone.
    pub fn replace_first(
        &self,
        text: &str,
        with: &Replacement,
        output: &mut String,
        limit: usize,
    ) -> Result<bool, ReplaceError> {
        self.replace(text, with, false, output, limit)
    }

    fn replace(
        &self,
        text: &str,
        with: &Replacement,
        all: bool,
        output: &mut String,
        limit: usize,
    ) -> Result<bool, ReplaceError> {
        let (mut room, mut charge) = (limit, Charge::default());
        let mut append = |piece: &str| {
            room = room.checked_sub(piece.len()).ok_or(ReplaceError::TooLong { limit })?;
            // Twice, because the caller goes on to copy the result.
            charge.raise_to((2 * (limit - room)).saturating_sub(UNCHARGED_BYTES))?;
            output.push_str(piece);
            Ok::<_, ReplaceError>(())
        };
        let mut copied = None;
        let mut searcher =
            Searcher::new(&self.0, text, false, if with.has_groups() { Want::Groups } else { Want::Bounds });
        let mut found = searcher.blank();
        while (all || copied.is_none()) && searcher.advance(&mut found)? {
            append(&text[copied.unwrap_or(0)..found.range().start])?;
            with.pieces(&found).try_for_each(&mut append)?;
            copied = Some(found.range().end);
        }
        copied.map_or(Ok(false), |copied| append(&text[copied..]).map(|()| true))
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Regex").field(&self.as_str()).finish()
    }
}

impl std::str::FromStr for Regex {
    type Err = SyntaxError;

    fn from_str(pattern: &str) -> Result<Self, SyntaxError> {
        Self::new(pattern)
    }
}

crate::options::text_option!(Regex, "A regular expression in Java's dialect");
