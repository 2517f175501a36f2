//! Java's regular expressions.

mod error;
mod replacement;

use std::ops::Range;

pub use error::{ReplaceError, StepLimit, SyntaxError};
pub use replacement::Replacement;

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
    pub free_names: bool,
}

/// A compiled pattern. Clones are cheap.
#[derive(Debug, Clone)]
pub struct Regex {
    pattern: String,
    anywhere: fancy_regex::Regex,
    whole: fancy_regex::Regex,
    names: Vec<(usize, String)>,
}

/// One match and its groups.
#[derive(Debug, Clone)]
pub struct Captures<'t> {
    text: &'t str,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Captures<'t> {
    /// The text of a group, if it took part. Group 0 is the whole match.
    pub fn get(&self, group: usize) -> Option<&'t str> {
        self.groups.get(group)?.clone().map(|range| &self.text[range])
    }

    /// Where the whole match is, in bytes.
    pub fn range(&self) -> Range<usize> {
        self.groups[0].clone().unwrap_or_default()
    }
}

impl Regex {
    pub fn new(pattern: &str) -> Result<Self, SyntaxError> {
        Self::with_flags(pattern, Flags::default())
    }

    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self, SyntaxError> {
        let mut source = String::new();
        for (set, flag) in [(flags.case_insensitive, "(?i)"), (flags.dot_all, "(?s)"), (flags.multiline, "(?m)")] {
            source.push_str(if set { flag } else { "" });
        }
        let mut free_names = Vec::new();
        let mut rest = pattern;
        while flags.free_names
            && let Some((before, after)) = rest.split_once("(?<")
        {
            source.extend([before, "(?<"]);
            rest = after;
            if let Some((name, after)) = after.split_once('>').filter(|_| !after.starts_with(['=', '!'])) {
                source.push_str(&format!("g{}>", free_names.len()));
                free_names.push(name);
                rest = after;
            }
        }
        source.push_str(rest);
        let compile = |source: &str| fancy_regex::Regex::new(source).map_err(|e| SyntaxError::new(e.to_string(), 0));
        let anywhere = compile(&source)?;
        let names = anywhere.capture_names().enumerate().filter_map(|(group, name)| Some((group, name?)));
        let names = names.enumerate().map(|(n, (group, name))| (group, (*free_names.get(n).unwrap_or(&name)).into()));
        Ok(Self {
            pattern: pattern.into(),
            names: names.collect(),
            whole: compile(&format!(r"\A(?:{source})\z"))?,
            anywhere,
        })
    }

    /// The pattern as it was written.
    pub fn as_str(&self) -> &str {
        &self.pattern
    }

    /// The number of capturing groups, without group 0.
    pub fn group_count(&self) -> usize {
        self.anywhere.captures_len() - 1
    }

    /// The number and name of each named group, in order.
    pub fn group_names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.names.iter().map(|(group, name)| (*group, name.as_str()))
    }

    /// The number of the first group with this name.
    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.group_names().find(|(_, other)| *other == name).map(|(group, _)| group)
    }

    /// Whether a search takes linear time and so never ends in [`StepLimit`].
    pub fn is_linear(&self) -> bool {
        regex::Regex::new(self.anywhere.as_str()).is_ok()
    }

    /// Whether the pattern occurs in `text`: Java's `find()`.
    pub fn is_match(&self, text: &str) -> Result<bool, StepLimit> {
        Ok(self.captures(text)?.is_some())
    }

    /// The first match.
    pub fn captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, StepLimit> {
        search(&self.anywhere, text, 0)
    }

    /// Whether the pattern matches all of `text`: Java's `matches()`.
    pub fn is_whole_match(&self, text: &str) -> Result<bool, StepLimit> {
        Ok(self.whole_captures(text)?.is_some())
    }

    /// The groups of a match of all of `text`.
    pub fn whole_captures<'t>(&self, text: &'t str) -> Result<Option<Captures<'t>>, StepLimit> {
        search(&self.whole, text, 0)
    }

    /// Every match, as repeated calls of `find()` give them. It ends after an error.
    pub fn captures_iter<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Captures<'t>, StepLimit>> {
        let mut next = Some(0);
        std::iter::from_fn(move || {
            let found = search(&self.anywhere, text, next.take()?).transpose()?;
            next = found.as_ref().ok().map(Captures::range).and_then(|range| match range.is_empty() {
                true => text[range.end..].chars().next().map(|skipped| range.end + skipped.len_utf8()),
                false => Some(range.end),
            });
            Some(found)
        })
    }

    /// Java's `split`: at most `limit` pieces if that is positive, and no empty ones at the end if it is 0.
    pub fn split<'t>(&self, text: &'t str, limit: i32) -> Result<Vec<&'t str>, StepLimit> {
        let mut pieces = Vec::new();
        let mut start = 0;
        let mut matches = self.captures_iter(text);
        while usize::try_from(limit) != Ok(pieces.len() + 1)
            && let Some(found) = matches.next()
        {
            let separator = found?.range();
            if separator.end > 0 {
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
        self.replace(text, with, usize::MAX, output, limit)
    }

    /// Like [`Self::replace_all`], for the first match alone.
    pub fn replace_first(
        &self,
        text: &str,
        with: &Replacement,
        output: &mut String,
        limit: usize,
    ) -> Result<bool, ReplaceError> {
        self.replace(text, with, 1, output, limit)
    }

    fn replace(
        &self,
        text: &str,
        with: &Replacement,
        count: usize,
        output: &mut String,
        limit: usize,
    ) -> Result<bool, ReplaceError> {
        let mut room = limit;
        let mut append = |piece: &str| {
            room = room.checked_sub(piece.len()).ok_or(ReplaceError::TooLong { limit })?;
            output.push_str(piece);
            Ok::<_, ReplaceError>(())
        };
        let mut copied = None;
        for found in self.captures_iter(text).take(count) {
            let found = found?;
            append(&text[copied.unwrap_or(0)..found.range().start])?;
            with.pieces(&found).try_for_each(&mut append)?;
            copied = Some(found.range().end);
        }
        copied.map_or(Ok(false), |copied| append(&text[copied..]).map(|()| true))
    }
}

fn search<'t>(regex: &fancy_regex::Regex, text: &'t str, from: usize) -> Result<Option<Captures<'t>>, StepLimit> {
    let found = regex.captures_from_pos(text, from).map_err(|_| StepLimit)?;
    Ok(found.map(|found| Captures { text, groups: found.iter().map(|group| group.map(|g| g.range())).collect() }))
}

impl std::str::FromStr for Regex {
    type Err = SyntaxError;

    fn from_str(pattern: &str) -> Result<Self, SyntaxError> {
        Self::new(pattern)
    }
}

crate::config::text_option!(Regex, "A regular expression in Java's dialect");
