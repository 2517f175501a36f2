//! Finds which of many names a text starts with, in any letter case.

/// Names and what they stand for.
pub(super) struct Spellings<T> {
    /// By `bucket`; in each, the longest first, then in the order given.
    buckets: [Vec<(&'static str, T)>; BUCKETS],
}

const BUCKETS: usize = 64;

impl<T: Copy> Spellings<T> {
    /// Every name must have at least two bytes.
    pub fn new(names: impl IntoIterator<Item = (&'static str, T)>) -> Self {
        let mut buckets = [const { Vec::new() }; BUCKETS];
        for (name, meaning) in names {
            let known: &mut Vec<(&str, T)> = &mut buckets[bucket(name.as_bytes())];
            if known.iter().all(|&(other, _)| other != name) {
                known.insert(known.partition_point(|(other, _)| other.len() >= name.len()), (name, meaning));
            }
        }
        Self { buckets }
    }

    /// The meaning and length of the longest name that `text` starts with.
    pub fn read(&self, text: &[u8]) -> Option<(T, usize)> {
        let &(name, meaning) = self.buckets[bucket(text)].iter().find(|(name, _)| starts_with(text, name))?;
        Some((meaning, name.len()))
    }
}

/// A hash of the first two bytes that letter case does not change.
fn bucket(text: &[u8]) -> usize {
    let letter = |at: usize| text.get(at).filter(|byte| byte.is_ascii()).map_or(0, |byte| usize::from(byte & 0x1f));
    (letter(0) * 7 + letter(1)) % BUCKETS
}

/// Whether `text` starts with `name`, in any letter case.
pub(super) fn starts_with(text: &[u8], name: &str) -> bool {
    let Some(start) = text.get(..name.len()) else { return false };
    match start.iter().zip(name.bytes()).find(|(found, wanted)| !found.eq_ignore_ascii_case(wanted)) {
        None => true,
        Some((_, wanted)) => !wanted.is_ascii() && same_letters(start, name),
    }
}

#[cold]
fn same_letters(text: &[u8], name: &str) -> bool {
    let lower = char::to_lowercase;
    str::from_utf8(text).is_ok_and(|text| text.chars().flat_map(lower).eq(name.chars().flat_map(lower)))
}
