//! Running a pattern on the `regex` crate, which takes linear time.
//!
//! Every pattern has a translation that matches wherever it does. For most, it is exact. For the others it is an
//! outline, without the parts that an automaton cannot express, and tells where no match can be.

use std::sync::OnceLock;

use super::anchor::{Anchor, LINE_TERMINATORS};
use super::captures::{Captures, UNSET};
use super::syntax::{Node, Pattern, Repeat, UNBOUNDED};

/// Counts are written out in an automaton. A pattern that needs more than this is left to the backtracker.
const MAX_BYTES: usize = 512 << 10;
/// For the states met so far, in each direction and on each thread.
const CACHE_BYTES: usize = 512 << 10;
/// The memory for placing groups grows with their number times the automaton's size.
const MAX_GROUPS: usize = 100;

/// How closely a translation follows Java.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fit {
    /// It is only an outline.
    loose: bool,
    /// It is exact only on ASCII text.
    needs_ascii: bool,
    /// It is exact only on text whose last line is neither empty nor terminated.
    needs_open_line: bool,
    /// A match may include the line terminator that a `$` only looks at.
    pub takes_terminator: bool,
    /// A search may read any distance past the match that it reports.
    pub reads_ahead: bool,
}

impl Fit {
    pub fn is_exact(self) -> bool {
        !(self.loose || self.needs_ascii || self.needs_open_line)
    }

    #[inline]
    pub fn is_exact_on(self, text: &str) -> bool {
        !self.loose
            && (!self.needs_ascii || text.is_ascii())
            && (!self.needs_open_line || text.ends_with(|last| !LINE_TERMINATORS.contains(&last)))
    }
}

/// What an automaton is built for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Finding matches, on texts where the translation is exact.
    Bounds,
    /// The same, with group 1 named `g1` and so on. Groups named `end…` hold what a final `$` took.
    Groups,
    /// Finding where matches may be, on any text.
    Outline,
}

/// The automata for searching a text or for matching all of it. Each is built when it is first needed.
#[derive(Debug)]
pub struct Automata {
    pub fit: Fit,
    whole: bool,
    built: [OnceLock<Option<regex::Regex>>; 3],
}

impl Automata {
    pub fn new(pattern: &Pattern, whole: bool) -> Self {
        Self { fit: translate(pattern, whole, Purpose::Bounds).1, whole, built: Default::default() }
    }

    /// None if it would be too large.
    #[inline]
    pub fn get(&self, pattern: &Pattern, purpose: Purpose) -> Option<&regex::Regex> {
        let purpose = if purpose == Purpose::Outline && self.fit.is_exact() { Purpose::Bounds } else { purpose };
        self.built[purpose as usize].get_or_init(|| build(pattern, self.whole, purpose)).as_ref()
    }

    /// Puts the groups of the match at `start` in `found`.
    #[cold]
    pub fn place_groups(&self, pattern: &Pattern, start: usize, found: &mut Captures) -> Option<()> {
        let automaton = self.get(pattern, Purpose::Groups)?;
        let (text, groups) = found.reset();
        let spans = automaton.captures_at(text, start)?;
        let markers = automaton.capture_names().flatten().filter(|name| name.starts_with("end"));
        let end = markers.filter_map(|name| spans.name(name)).next().map_or(text.len(), |taken| taken.start());
        for (group, bounds) in groups.iter_mut().enumerate() {
            let span = if group == 0 { spans.get(0) } else { spans.name(&format!("g{group}")) };
            *bounds = span.map_or([UNSET; 2], |span| [span.start() as u32, span.end().min(end) as u32]);
        }
        Some(())
    }
}

fn build(pattern: &Pattern, whole: bool, purpose: Purpose) -> Option<regex::Regex> {
    // The one with groups is only built if the one without was small enough.
    let max_bytes = if purpose == Purpose::Groups { usize::MAX } else { MAX_BYTES };
    let source = Some(translate(pattern, whole, purpose).0).filter(|source| source.len() <= max_bytes / 4)?;
    // Our parser has limited the nesting.
    regex::RegexBuilder::new(&source)
        .size_limit(max_bytes)
        .dfa_size_limit(CACHE_BYTES)
        .nest_limit(u32::MAX)
        .build()
        .ok()
}

fn translate(pattern: &Pattern, whole: bool, purpose: Purpose) -> (String, Fit) {
    let fit = Fit { loose: pattern.group_count > MAX_GROUPS, ..Fit::default() };
    let mut translator = Translator { fit, whole, purpose, end_markers: 0 };
    let source = translator.node(&pattern.root, Place { last: true, before_text: false, in_loop: false });
    (if whole { format!(r"\A{source}\z") } else { source }, translator.fit)
}

/// Where a node stands in the pattern.
#[derive(Clone, Copy)]
struct Place {
    /// Nothing comes after it.
    last: bool,
    /// At least one character must match after it.
    before_text: bool,
    in_loop: bool,
}

struct Translator {
    fit: Fit,
    whole: bool,
    purpose: Purpose,
    end_markers: usize,
}

impl Translator {
    fn node(&mut self, node: &Node, place: Place) -> String {
        match node {
            Node::Literal(text) => regex::escape(text),
            Node::Class(set) if set.ranges().is_empty() => "[a&&b]".into(),
            Node::Class(set) => {
                let ranges = set.iter().map(|range| [range.start(), range.end()].map(char::escape_unicode));
                format!("[{}]", ranges.map(|[first, last]| format!("{first}-{last}")).collect::<String>())
            }
            Node::Anchor(anchor) => self.anchor(*anchor, place),
            Node::LineBreak { atomic: false } => r"(?:\r\n|[\n-\r\x85\u2028\u2029])".into(),
            Node::LineBreak { atomic: true } => r"(?:\r\n|\r(?mR:^)|[\n-\f\x85\u2028\u2029])".into(),
            Node::Sequence(nodes) => {
                let mut place = place;
                let mut parts = Vec::new();
                for node in nodes.iter().rev() {
                    parts.push(self.node(node, place));
                    place = Place { last: false, before_text: place.before_text || !node.may_be_empty(), ..place };
                }
                parts.into_iter().rev().collect()
            }
            Node::Choice(options) => self.choice(options, place),
            Node::Capture(group, body) => {
                let body = self.node(body, place);
                self.named(&format!("g{group}"), body)
            }
            Node::Repeat(repeat) => self.repeat(repeat, place),
            Node::Atomic(body) => {
                let body = self.node(body, place);
                self.loosely(&body)
            }
            Node::Look { .. } => self.loosely(""),
            Node::Backreference(..) | Node::Grapheme => self.loosely("(?s:.*?)"),
        }
    }

    fn loosely(&mut self, source: &str) -> String {
        self.fit.loose = true;
        source.into()
    }

    fn named(&self, name: &str, source: String) -> String {
        if self.purpose == Purpose::Groups { format!("(?<{name}>{source})") } else { source }
    }

    /// `regex` moves a common start out of all options, which changes their order of preference if that start can
    /// match in several ways, as in `a*ab|a*b.`. A group that nothing reads keeps it from doing so.
    fn choice(&mut self, options: &[Node], place: Place) -> String {
        let varies = |node: &Node| matches!(node, Node::Repeat(_) | Node::Choice(_) | Node::LineBreak { .. });
        let mut sources: Vec<_> = options.iter().map(|option| self.node(option, place)).collect();
        if options.iter().all(|option| option.any(&varies)) {
            sources[0] = format!("({})", sources[0]);
        }
        format!("(?:{})", sources.join("|"))
    }

    fn repeat(&mut self, repeat: &Repeat, place: Place) -> String {
        let loops = repeat.max > 1;
        // Java leaves a loop after an empty round, even short of the minimum. An automaton has its own ideas.
        let has_empty_rounds = loops && repeat.body.may_be_empty();
        self.fit.loose |= has_empty_rounds || (place.in_loop && repeat.pinned_group().is_some());
        self.fit.reads_ahead |= repeat.max == UNBOUNDED && !place.last;
        let body =
            self.node(&repeat.body, Place { last: place.last && !loops, in_loop: place.in_loop || loops, ..place });
        let min = if has_empty_rounds { repeat.min.min(1) } else { repeat.min };
        let max = if repeat.max == UNBOUNDED { String::new() } else { repeat.max.to_string() };
        format!("(?:{body}){{{min},{max}}}{}", if repeat.lazy { "?" } else { "" })
    }

    fn anchor(&mut self, anchor: Anchor, place: Place) -> String {
        let (source, needs_ascii, needs_open_line) = match anchor {
            Anchor::PreviousEnd => return self.loosely(""),
            Anchor::LastLineEnd { .. } | Anchor::LineEnd { .. } if place.last && self.whole => ("", false, false),
            Anchor::LastLineEnd { unix } if place.last => return self.final_dollar(unix),
            Anchor::Start => (r"\A", false, false),
            Anchor::End => (r"\z", false, false),
            Anchor::LastLineEnd { .. } => (r"\z", false, true),
            Anchor::LineStart { unix } => (if unix { "(?m:^)" } else { "(?mR:^)" }, !unix, !place.before_text),
            Anchor::LineEnd { unix } => (if unix { "(?m:$)" } else { "(?mR:$)" }, !unix, false),
            Anchor::WordBoundary { negated, .. } => (if negated { r"(?-u:\B)" } else { r"(?-u:\b)" }, true, false),
        };
        self.fit.needs_ascii |= needs_ascii;
        self.fit.needs_open_line |= needs_open_line;
        if self.purpose == Purpose::Outline && (needs_ascii || needs_open_line) { "" } else { source }.into()
    }

    /// An automaton cannot look at a terminator without taking it. At the end of the pattern that does no harm.
    fn final_dollar(&mut self, unix: bool) -> String {
        self.fit.takes_terminator = true;
        self.end_markers += 1;
        let terminator = if unix { r"\n?" } else { r"(?:(?mR:$)(?:\r\n|\r|\n)|[\x85\u2028\u2029])?" };
        self.named(&format!("end{}", self.end_markers), terminator.into()) + r"\z"
    }
}
