//! Chooses the engine for each search in a text, and holds the steps that those searches share.
//!
//! Where an automaton is exact it finds the match. It is slow at placing groups, so the backtracker does that, on a
//! small allowance of steps. Elsewhere the backtracker searches, and if the allowance runs out the outline tells it
//! where to go on.

use regex_automata::{Input, meta};

use super::anchor::LINE_TERMINATORS;
use super::automaton::{Automata, Purpose};
use super::backtrack::{self, GaveUp, Job};
use super::captures::{Captures, UNSET};
use super::{Compiled, StepLimit};

/// A number of steps that grows with the text.
struct Budget {
    base: i64,
    per_byte: i64,
}

impl Budget {
    fn on(&self, text: &str) -> i64 {
        self.base + self.per_byte * text.len() as i64
    }
}

/// Enough for a pattern that hardly backtracks.
const ALLOWANCE: Budget = Budget { base: 4000, per_byte: 8 };
const LIMIT: Budget = Budget { base: 5_000_000, per_byte: 100 };

/// An automaton's steps cannot be counted, and with `a.*z|a` it reads to the end of the text for every match. So it
/// gets only this many searches that might read further than [`SHORT_READ`] bytes in vain.
const LONG_READS: u32 = 64;
const SHORT_READ: usize = 2048;

/// What the caller needs to know of a match.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Want {
    Bounds,
    Groups,
}

pub struct Searcher<'r, 't> {
    regex: &'r Compiled,
    automata: &'r Automata,
    /// The automaton, if it is exact on this text.
    exact: Option<&'r meta::Regex>,
    text: &'t str,
    whole: bool,
    want: Want,
    /// Where the next search starts. None after the last.
    from: Option<usize>,
    previous_end: usize,
    allowance: i64,
    steps: i64,
    long_reads: u32,
}

impl<'r, 't> Searcher<'r, 't> {
    /// Searches for matches in `text`, or for one of the `whole` of it.
    #[inline]
    pub fn new(regex: &'r Compiled, text: &'t str, whole: bool, want: Want) -> Self {
        let automata = if whole { regex.whole() } else { &regex.anywhere };
        let exact = automata.fit.is_exact_on(text).then(|| automata.get(&regex.pattern, Purpose::Bounds)).flatten();
        let want = if want == Want::Groups && regex.pattern.group_count == 0 { Want::Bounds } else { want };
        let (allowance, steps) = (ALLOWANCE.on(text), LIMIT.on(text));
        let long_reads = LONG_READS;
        Self { regex, automata, exact, text, whole, want, from: Some(0), previous_end: 0, allowance, steps, long_reads }
    }

    /// Room for a match.
    #[inline]
    pub fn blank(&self) -> Captures<'t> {
        Captures::new(self.text, self.regex.pattern.group_count)
    }

    #[inline]
    pub fn exists(mut self) -> Result<bool, StepLimit> {
        match self.exact {
            Some(automaton) => Ok(automaton.is_match(self.text)),
            None => self.advance(&mut self.blank()),
        }
    }

    /// Puts the next match in `found`, if there is one.
    pub fn advance(&mut self, found: &mut Captures<'t>) -> Result<bool, StepLimit> {
        let Some(from) = self.from.take() else { return Ok(false) };
        if self.text.len() >= UNSET as usize {
            return Err(StepLimit);
        }
        let exact = self.exact;
        let matched = match exact {
            Some(automaton) if !self.automata.fit.reads_ahead || self.may_read_on(from) => {
                self.by_automaton(automaton, from, found)?
            }
            _ => self.by_backtracking(from, found)?,
        };
        if matched {
            let range = found.range();
            self.previous_end = range.end;
            // An empty match may follow another match, but not an empty one at the same place.
            self.from = match range.is_empty() {
                true => self.text[range.end..].chars().next().map(|skipped| range.end + skipped.len_utf8()),
                false => Some(range.end),
            };
        }
        Ok(matched)
    }

    fn may_read_on(&mut self, from: usize) -> bool {
        self.text.len() - from <= SHORT_READ
            || self.long_reads.checked_sub(1).map(|left| self.long_reads = left).is_some()
    }

    fn job(&self, from: usize) -> Job {
        Job { from, anchored: self.whole, to_end: self.whole, previous_end: self.previous_end, remember: false }
    }

    fn by_automaton(&mut self, automaton: &meta::Regex, from: usize, found: &mut Captures) -> Result<bool, StepLimit> {
        let input = Input::new(self.text).range(from..);
        let Some(bounds) = automaton.search(&input) else { return Ok(false) };
        let may_end_earlier = self.automata.fit.takes_terminator
            && bounds.end() == self.text.len()
            && self.text.ends_with(LINE_TERMINATORS);
        if self.want != Want::Groups && !may_end_earlier {
            found.reset().1[0] = [bounds.start() as u32, bounds.end() as u32];
            return Ok(true);
        }
        let job = Job { anchored: true, ..self.job(bounds.start()) };
        backtrack::search(&self.regex.program, job, &mut self.allowance, found)
            .or_else(|_| self.groups_by_automaton(input.range(bounds.range()), found))
    }

    #[cold]
    fn groups_by_automaton(&self, input: Input, found: &mut Captures) -> Result<bool, StepLimit> {
        let automaton = self.automata.get(&self.regex.pattern, Purpose::Groups).ok_or(StepLimit)?;
        let mut spans = automaton.create_captures();
        automaton.search_captures(&input.anchored(regex_automata::Anchored::Yes), &mut spans);
        let groups = found.reset().1;
        let end = spans.get_group(groups.len()).map_or(usize::MAX, |terminator| terminator.start);
        for (bounds, span) in groups.iter_mut().zip(spans.iter()) {
            *bounds = span.map_or([UNSET; 2], |span| [span.start as u32, span.end.min(end) as u32]);
        }
        Ok(spans.is_match())
    }

    fn by_backtracking(&mut self, from: usize, found: &mut Captures) -> Result<bool, StepLimit> {
        let program = &self.regex.program;
        let mut from = match backtrack::search(program, self.job(from), &mut self.allowance, found) {
            Ok(matched) => return Ok(matched),
            Err(GaveUp { at }) => at,
        };
        if self.may_read_on(from)
            && let Some(outline) = self.automata.get(&self.regex.pattern, Purpose::Outline)
        {
            let Some(candidate) = outline.search(&Input::new(self.text).range(from..)) else { return Ok(false) };
            from = candidate.start();
        }
        let job = Job { remember: true, ..self.job(from) };
        backtrack::search(program, job, &mut self.steps, found).map_err(|_| StepLimit)
    }
}

impl<'t> Iterator for Searcher<'_, 't> {
    type Item = Result<Captures<'t>, StepLimit>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut found = self.blank();
        self.advance(&mut found).map(|matched| matched.then_some(found)).transpose()
    }
}
