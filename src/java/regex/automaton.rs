//! Running a pattern on `regex-automata`, which takes linear time.
//!
//! Every pattern has a translation that matches wherever it does. For most, it is exact. For the others it is an
//! outline, without the parts that an automaton cannot express, and tells where no match can be.

use std::sync::OnceLock;

use regex_automata::meta;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_syntax::hir::{Capture, Class, Dot, Hir, HirKind, Look, Repetition};

use super::anchor::{Anchor, LINE_TERMINATORS};
use super::syntax::{Node, Pattern, Repeat, UNBOUNDED};
use super::unicode;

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
    pub loose: bool,
    /// It is exact only on ASCII text.
    pub needs_ascii: bool,
    /// It is exact only on text whose last line is neither empty nor terminated.
    pub needs_open_line: bool,
    /// A match may include the line terminator that a `$` only looks at.
    pub takes_terminator: bool,
    /// A search may read any distance past the match that it reports.
    pub reads_ahead: bool,
}

impl Fit {
    pub fn is_exact(self) -> bool {
        !(self.loose || self.needs_ascii || self.needs_open_line)
    }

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
    /// The same, with groups. The group after the pattern's last marks where a final `$` matched.
    Groups,
    /// Finding where matches may be, on any text.
    Outline,
}

/// The automata for searching a text or for matching all of it. Each is built when it is first needed.
#[derive(Debug)]
pub struct Automata {
    pub fit: Fit,
    whole: bool,
    built: [OnceLock<Option<meta::Regex>>; 3],
}

impl Automata {
    pub fn new(pattern: &Pattern, whole: bool) -> Self {
        Self { fit: translate(pattern, whole, Purpose::Bounds).1, whole, built: Default::default() }
    }

    /// None if it would be too large.
    #[inline]
    pub fn get(&self, pattern: &Pattern, purpose: Purpose) -> Option<&meta::Regex> {
        let purpose = if purpose == Purpose::Outline && self.fit.is_exact() { Purpose::Bounds } else { purpose };
        self.built[purpose as usize].get_or_init(|| build(pattern, self.whole, purpose)).as_ref()
    }
}

fn build(pattern: &Pattern, whole: bool, purpose: Purpose) -> Option<meta::Regex> {
    let with_groups = purpose == Purpose::Groups;
    let config = meta::Config::new()
        .which_captures(if with_groups { WhichCaptures::All } else { WhichCaptures::Implicit })
        // It is only built if the one without groups was small enough.
        .nfa_size_limit((!with_groups).then_some(MAX_BYTES))
        .hybrid_cache_capacity(CACHE_BYTES)
        .onepass(with_groups);
    meta::Builder::new().configure(config).build_from_hir(&translate(pattern, whole, purpose).0).ok()
}

fn translate(pattern: &Pattern, whole: bool, purpose: Purpose) -> (Hir, Fit) {
    let fit = Fit { loose: pattern.group_count > MAX_GROUPS, ..Fit::default() };
    let mut translator = Translator { fit, whole, purpose, end_marker: pattern.group_count + 1 };
    let hir = translator.node(&pattern.root, Place { last: true, before_text: false, in_loop: false });
    let hir = if whole { Hir::concat(vec![Hir::look(Look::Start), hir, Hir::look(Look::End)]) } else { hir };
    (hir, translator.fit)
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
    end_marker: usize,
}

impl Translator {
    fn node(&mut self, node: &Node, place: Place) -> Hir {
        match node {
            Node::Literal(text) => literal(text),
            Node::Class(set) => Hir::class(Class::Unicode(set.clone())),
            Node::Anchor(anchor) => self.anchor(*anchor, place),
            Node::LineBreak { atomic } => {
                let not_before_newline = if *atomic { Hir::look(Look::StartCRLF) } else { Hir::empty() };
                let carriage_return = Hir::concat(vec![literal("\r"), not_before_newline]);
                Hir::alternation(vec![literal("\r\n"), carriage_return, one_of("\n\x0b\x0c\u{85}\u{2028}\u{2029}")])
            }
            Node::Sequence(nodes) => {
                let mut place = place;
                let mut parts = Vec::new();
                for node in nodes.iter().rev() {
                    parts.push(self.node(node, place));
                    place = Place { last: false, before_text: place.before_text || !node.may_be_empty(), ..place };
                }
                parts.reverse();
                Hir::concat(parts)
            }
            Node::Choice(options) => {
                let options = options.iter().map(|option| self.node(option, place)).collect();
                self.choice(options)
            }
            Node::Capture(group, body) => capture(*group, self.node(body, place)),
            Node::Repeat(repeat) => self.repeat(repeat, place),
            Node::Atomic(body) => {
                self.fit.loose = true;
                self.node(body, place)
            }
            Node::Look { .. } => self.left_out(),
            Node::Backreference(..) | Node::Grapheme => {
                self.fit.loose = true;
                Hir::repetition(Repetition { min: 0, max: None, greedy: false, sub: Hir::dot(Dot::AnyChar).into() })
            }
        }
    }

    fn left_out(&mut self) -> Hir {
        self.fit.loose = true;
        Hir::empty()
    }

    /// `regex-syntax` moves a common start out of all options, which changes their order of preference if that start
    /// can match in several ways. A group that nothing reads keeps it from doing so.
    fn choice(&self, mut options: Vec<Hir>) -> Hir {
        if options.iter().all(|option| matches!(option.kind(), HirKind::Concat(_))) {
            let last = options.pop().map(|last| capture(self.end_marker + 1, last));
            options.extend(last);
        }
        Hir::alternation(options)
    }

    fn repeat(&mut self, repeat: &Repeat, place: Place) -> Hir {
        let loops = repeat.max > 1;
        // An automaton has its own idea of an empty round.
        self.fit.loose |= loops && repeat.body.may_be_empty();
        self.fit.loose |= place.in_loop && repeat.pinned_group().is_some();
        self.fit.reads_ahead |= repeat.max == UNBOUNDED && !place.last;
        let inner = Place { last: place.last && !loops, in_loop: place.in_loop || loops, ..place };
        let sub = self.node(&repeat.body, inner).into();
        let max = (repeat.max < UNBOUNDED).then_some(repeat.max);
        // Java leaves a loop after an empty round, even short of the minimum.
        let min = if repeat.body.may_be_empty() { repeat.min.min(1) } else { repeat.min };
        Hir::repetition(Repetition { min, max, greedy: !repeat.lazy, sub })
    }

    fn anchor(&mut self, anchor: Anchor, place: Place) -> Hir {
        let (look, needs_ascii, needs_open_line) = match anchor {
            Anchor::PreviousEnd => return self.left_out(),
            Anchor::LastLineEnd { .. } | Anchor::LineEnd { .. } if place.last && self.whole => return Hir::empty(),
            Anchor::LastLineEnd { unix } if place.last => return self.final_dollar(unix),
            Anchor::Start => (Look::Start, false, false),
            Anchor::End => (Look::End, false, false),
            Anchor::LastLineEnd { .. } => (Look::End, false, true),
            Anchor::LineStart { unix } => {
                (if unix { Look::StartLF } else { Look::StartCRLF }, !unix, !place.before_text)
            }
            Anchor::LineEnd { unix } => (if unix { Look::EndLF } else { Look::EndCRLF }, !unix, false),
            Anchor::WordBoundary { negated: false, .. } => (Look::WordAscii, true, false),
            Anchor::WordBoundary { negated: true, .. } => (Look::WordAsciiNegate, true, false),
        };
        self.fit.needs_ascii |= needs_ascii;
        self.fit.needs_open_line |= needs_open_line;
        if self.purpose == Purpose::Outline && (needs_ascii || needs_open_line) {
            Hir::empty()
        } else {
            Hir::look(look)
        }
    }

    /// An automaton cannot look at a terminator without taking it. At the end of the pattern that does no harm.
    fn final_dollar(&mut self, unix: bool) -> Hir {
        self.fit.takes_terminator = true;
        let terminator = if unix {
            literal("\n")
        } else {
            let ascii = Hir::alternation(vec![literal("\r\n"), one_of("\r\n")]);
            Hir::alternation(vec![Hir::concat(vec![Hir::look(Look::EndCRLF), ascii]), one_of("\u{85}\u{2028}\u{2029}")])
        };
        let terminator = Hir::repetition(Repetition { min: 0, max: Some(1), greedy: true, sub: terminator.into() });
        Hir::concat(vec![capture(self.end_marker, terminator), Hir::look(Look::End)])
    }
}

fn literal(text: &str) -> Hir {
    Hir::literal(text.as_bytes())
}

fn one_of(characters: &str) -> Hir {
    Hir::class(Class::Unicode(unicode::set_of(characters.chars())))
}

fn capture(group: usize, body: Hir) -> Hir {
    Hir::capture(Capture { index: group as u32, name: None, sub: body.into() })
}
