use std::sync::LazyLock;

use super::{CharSet, set_of, span, table};

/// Which letters match regardless of their case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Exact,
    /// `(?i)`
    Ascii,
    /// `(?iu)`
    Unicode,
}

struct Letter {
    itself: char,
    upper: char,
    folded: char,
}

impl Case {
    /// What two characters have in common if they match.
    pub fn fold(self, character: char) -> char {
        match self {
            Self::Exact => character,
            Self::Ascii => character.to_ascii_lowercase(),
            Self::Unicode => upper(character).to_lowercase().next().unwrap_or(character),
        }
    }

    /// The characters that match `character`.
    pub fn variants(self, character: char) -> CharSet {
        let folded = self.fold(character);
        let others = self.letters().iter().filter(|letter| letter.folded == folded);
        set_of(others.map(|letter| letter.itself).chain([character]))
    }

    /// The characters that match the range `[first-last]`.
    pub fn range(self, first: u32, last: u32) -> CharSet {
        let within = |character: char| (first..=last).contains(&character.into());
        let others = self.letters().iter().filter(|letter| within(letter.upper) || within(letter.folded));
        let mut set = span(first, last);
        set.union(&set_of(others.map(|letter| letter.itself)));
        set
    }

    fn letters(self) -> &'static [Letter] {
        static ASCII: LazyLock<Vec<Letter>> = LazyLock::new(|| letters_of("A-Za-z"));
        static UNICODE: LazyLock<Vec<Letter>> = LazyLock::new(|| letters_of(r"\p{Changes_When_Casemapped}"));
        match self {
            Self::Exact => &[],
            Self::Ascii => &ASCII,
            Self::Unicode => &UNICODE,
        }
    }
}

fn letters_of(members: &str) -> Vec<Letter> {
    let letter = |itself| Letter { itself, upper: upper(itself), folded: Case::Unicode.fold(itself) };
    table(members).iter().flat_map(|range| range.start()..=range.end()).map(letter).collect()
}

/// Java maps one character to one, so `ß` does not become `SS`.
fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(character) } else { character }
}
