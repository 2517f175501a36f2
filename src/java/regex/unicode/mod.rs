//! Sets of characters, as JDK 17 defines them.

mod case;
mod property;

use regex_syntax::hir::ClassUnicodeRange;

pub use case::Case;
pub use property::{named, shorthand, table};
pub use regex_syntax::hir::ClassUnicode as CharSet;

/// The characters from `first` to `last`. Text holds no surrogates, so they are left out.
pub fn span(first: u32, last: u32) -> CharSet {
    let (first, last) = (char::from_u32(first).unwrap_or('\u{e000}'), char::from_u32(last).unwrap_or('\u{d7ff}'));
    CharSet::new((first <= last).then(|| ClassUnicodeRange::new(first, last)))
}

pub fn set_of(characters: impl IntoIterator<Item = char>) -> CharSet {
    CharSet::new(characters.into_iter().map(|character| ClassUnicodeRange::new(character, character)))
}

pub fn complement(set: &CharSet) -> CharSet {
    let mut others = span(0, char::MAX.into());
    others.difference(set);
    others
}

pub fn contains(set: &CharSet, character: char) -> bool {
    let ranges = set.ranges();
    let nearest = ranges.get(ranges.partition_point(|range| range.end() < character));
    nearest.is_some_and(|range| range.start() <= character)
}
