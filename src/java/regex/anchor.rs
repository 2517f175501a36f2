//! What a pattern can assert about a position.

use std::sync::LazyLock;

use super::unicode::{self, CharSet};

pub const LINE_TERMINATORS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// `unix` is the flag `(?d)`, under which only `\n` ends a line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Anchor {
    /// `\A`, and `^` outside `(?m)`.
    Start,
    /// `\z`
    End,
    /// `\Z`, and `$` outside `(?m)`.
    LastLineEnd { unix: bool },
    /// `(?m)^`
    LineStart { unix: bool },
    /// `(?m)$`
    LineEnd { unix: bool },
    /// `\b` and `\B`. `unicode` is the flag `(?U)`.
    WordBoundary { negated: bool, unicode: bool },
    /// `\G`
    PreviousEnd,
}

impl Anchor {
    /// Whether the assertion holds at byte `at`. It adds the bytes that it had to look back over to `work`.
    #[inline]
    pub fn holds(self, text: &str, at: usize, previous_end: usize, work: &mut usize) -> bool {
        let inside_crlf = || text[..at].ends_with('\r') && text[at..].starts_with('\n');
        match self {
            Self::Start => at == 0,
            Self::End => at == text.len(),
            Self::PreviousEnd => at == previous_end,
            Self::LastLineEnd { unix: true } => matches!(&text[at..], "" | "\n"),
            Self::LastLineEnd { unix: false } => {
                matches!(&text[at..], "" | "\r\n" | "\n" | "\r" | "\u{85}" | "\u{2028}" | "\u{2029}") && !inside_crlf()
            }
            Self::LineStart { .. } if at == 0 || at == text.len() => at < text.len(),
            Self::LineStart { unix: true } => text[..at].ends_with('\n'),
            Self::LineStart { unix: false } => text[..at].ends_with(LINE_TERMINATORS) && !inside_crlf(),
            Self::LineEnd { .. } if at == text.len() => true,
            Self::LineEnd { unix: true } => text[at..].starts_with('\n'),
            Self::LineEnd { unix: false } => text[at..].starts_with(LINE_TERMINATORS) && !inside_crlf(),
            Self::WordBoundary { negated, unicode } => {
                let left = at > 0 && is_in_word(text, at - 1, unicode, work);
                let right = at < text.len() && is_in_word(text, at, unicode, work);
                (left != right) != negated
            }
        }
    }
}

/// Whether the character that byte `at` belongs to is part of a word.
#[inline]
fn is_in_word(text: &str, at: usize, unicode: bool, work: &mut usize) -> bool {
    match text.as_bytes()[at] {
        byte @ ..0x80 => byte.is_ascii_alphanumeric() || byte == b'_',
        _ => ends_in_word(&text[..text.ceil_char_boundary(at + 1)], unicode, work),
    }
}

/// Before JDK 19, `\b` knows the letters and digits of every script, and the accents on them, although `\w` does not.
fn ends_in_word(text: &str, unicode: bool, work: &mut usize) -> bool {
    static WORD: LazyLock<CharSet> = LazyLock::new(|| unicode::shorthand('w', true).unwrap_or_else(CharSet::empty));
    static LETTERS_AND_DIGITS: LazyLock<CharSet> = LazyLock::new(|| unicode::table(r"\pL\p{Nd}"));
    static ACCENTS: LazyLock<CharSet> = LazyLock::new(|| unicode::table(r"\p{Mn}"));
    if unicode {
        return text.ends_with(|last| unicode::contains(&WORD, last));
    }
    let bare = text.trim_end_matches(|last| unicode::contains(&ACCENTS, last));
    *work += text.len() - bare.len();
    bare.ends_with(|last| unicode::contains(&LETTERS_AND_DIGITS, last))
}
