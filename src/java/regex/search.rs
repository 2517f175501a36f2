//! Chooses the engine for each search in a text, and holds the steps that those searches share.
//!
//! Where an automaton is exact, it finds the match. It is slower than Java at groups, at `.*` and at many short
//! matches. For those the backtracker has a short first try, and later places the groups of what the automaton found.
//! Both run on allowances that keep the whole linear, and the automaton does what they leave.
//!
//! Elsewhere the backtracker searches. If that takes more than its allowance, the outline tells it where to go on.

use super::anchor::LINE_TERMINATORS;
use super::automaton::{Automata, Purpose};
use super::backtrack::{self, GaveUp, Job};
use super::captures::{Captures, UNSET};
use super::{Compiled, StepLimit};

/// The steps that are left for the searches in one text.
struct Steps {
    /// Enough for a pattern that goes straight through.
    first_try: i64,
    /// Enough for a pattern that backtracks a little.
    allowance: i64,
    /// Past these, matching fails.
    limit: i64,
}

impl Steps {
    fn on(text: &str) -> Self {
        let bytes = text.len() as i64;
        Self { first_try: 200 + bytes / 2, allowance: 4000 + 8 * bytes, limit: 5_000_000 + 200 * bytes }
    }
}

/// An automaton's steps cannot be counted, and with `a.*z|a` it reads to the end of the text for every match. So it
/// gets only this many searches that might read further than [`SHORT_READ`] bytes in vain.
const LONG_READS: u32 = 64;
const SHORT_READ: usize = 2048;

/// An automaton takes a while to start, which tells on a text with this many matches.
const MANY_MATCHES: u32 = 4;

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
    exact: Option<&'r regex::Regex>,
    text: &'t str,
    whole: bool,
    want: Want,
    /// Where the next search starts. None after the last.
    from: Option<usize>,
    previous_end: usize,
    matches: u32,
    steps: Steps,
    long_reads: u32,
}

impl<'r, 't> Searcher<'r, 't> {
    /// Searches for matches in `text`, or for one of the `whole` of it.
    #[inline]
    pub fn new(regex: &'r Compiled, text: &'t str, whole: bool, want: Want) -> Self {
        let automata = if whole { regex.whole() } else { &regex.anywhere };
        let exact = automata.fit.is_exact_on(text).then(|| automata.get(&regex.pattern, Purpose::Bounds)).flatten();
        let want = if want == Want::Groups && regex.pattern.group_count == 0 { Want::Bounds } else { want };
        let (steps, long_reads) = (Steps::on(text), LONG_READS);
        Self {
            regex,
            automata,
            exact,
            text,
            whole,
            want,
            from: Some(0),
            previous_end: 0,
            matches: 0,
            steps,
            long_reads,
        }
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
        if matched && !self.whole {
            let range = found.range();
            self.previous_end = range.end;
            self.matches += 1;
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

    fn by_automaton(
        &mut self,
        automaton: &regex::Regex,
        mut from: usize,
        found: &mut Captures,
    ) -> Result<bool, StepLimit> {
        let Self { regex, automata, text, want, .. } = *self;
        let is_quicker = want == Want::Groups || regex.has_long_runs || self.matches >= MANY_MATCHES;
        if is_quicker && self.steps.first_try > 0 {
            match backtrack::search(&regex.program, self.job(from), &mut self.steps.first_try, found) {
                Ok(matched) => return Ok(matched),
                Err(GaveUp { at }) => from = at,
            }
        }
        let Some(bounds) = automaton.find_at(text, from) else { return Ok(false) };
        let may_end_earlier =
            automata.fit.takes_terminator && bounds.end() == text.len() && text.ends_with(LINE_TERMINATORS);
        if want == Want::Bounds && !may_end_earlier {
            found.reset().1[0] = [bounds.start() as u32, bounds.end() as u32];
            return Ok(true);
        }
        let job = Job { anchored: true, ..self.job(bounds.start()) };
        backtrack::search(&regex.program, job, &mut self.steps.allowance, found)
            .or_else(|_| automata.place_groups(&regex.pattern, bounds.start(), found).map(|()| true).ok_or(StepLimit))
    }

    fn by_backtracking(&mut self, first: usize, found: &mut Captures) -> Result<bool, StepLimit> {
        let program = &self.regex.program;
        let mut from = match backtrack::search(program, self.job(first), &mut self.steps.allowance, found) {
            Ok(matched) => return Ok(matched),
            Err(GaveUp { at }) => at,
        };
        if self.may_read_on(from)
            && let Some(outline) = self.automata.get(&self.regex.pattern, Purpose::Outline)
        {
            let Some(candidate) = outline.find_at(self.text, from) else { return Ok(false) };
            from = candidate.start();
        }
        // Lingering groups carry over from attempts that fail, so none of those may be left out.
        let from = if program.lingering { first } else { from };
        let job = Job { remember: true, ..self.job(from) };
        backtrack::search(program, job, &mut self.steps.limit, found).map_err(|_| StepLimit)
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::java::regex::Regex;

    fn pattern() -> impl Strategy<Value = String> {
        let atoms = r"a b ab . \w \s [^a] é \R ^ $ (?m:^) (?m:$) \b \B \z \1".split(' ').collect::<Vec<_>>();
        prop::sample::select(atoms).prop_map(String::from).prop_recursive(4, 24, 3, |inner| {
            let opening = prop::sample::select(vec!["(", "(", "(?:", "(?:", "(?:", "(?=", "(?!", "(?>"]);
            let quantifier = prop::sample::select(vec!["", "?", "*", "+", "*?", "+?", "{2}", "{1,3}"]);
            prop_oneof![
                prop::collection::vec(inner.clone(), 2..4).prop_map(|parts| parts.concat()),
                prop::collection::vec(inner.clone(), 2..4).prop_map(|options| options.join("|")),
                (opening, inner, quantifier).prop_map(|(opening, body, count)| format!("{opening}{body}){count}")),
            ]
        })
    }

    fn matches(searcher: Searcher) -> Vec<String> {
        searcher.map(|found| format!("{:?}", found.unwrap())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn running_out_of_the_allowances_changes_no_result(pattern in pattern(), text in "[aab é\r\n]{0,8}", whole: bool) {
            let regex = Regex::new(&pattern).unwrap();
            let searcher = || Searcher::new(&regex.0, &text, whole, Want::Groups);
            let steps = |allowance| Steps { first_try: 0, allowance, limit: i64::MAX };
            let backtracking = Searcher { exact: None, steps: steps(i64::MAX), ..searcher() };
            let exhausted = Searcher { steps: steps(0), ..searcher() };
            prop_assert_eq!(matches(exhausted), matches(backtracking));
        }
    }
}
