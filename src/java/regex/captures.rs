use std::ops::Range;

use smallvec::SmallVec;

/// Both bounds of a group that took no part in the match.
pub(super) const UNSET: u32 = u32::MAX;

/// One match and its groups. With up to 15 groups it needs no allocation.
#[derive(Debug, Clone)]
pub struct Captures<'t> {
    text: &'t str,
    bounds: SmallVec<[[u32; 2]; 16]>,
}

impl<'t> Captures<'t> {
    #[inline]
    pub(super) fn new(text: &'t str, group_count: usize) -> Self {
        Self { text, bounds: SmallVec::from_elem([UNSET; 2], group_count + 1) }
    }

    /// The text of a group, if it took part. Group 0 is the whole match.
    #[inline]
    pub fn get(&self, group: usize) -> Option<&'t str> {
        let &[start, end] = self.bounds.get(group)?;
        self.text.get(start as usize..end as usize)
    }

    /// Where the whole match is, in bytes.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        let [start, end] = self.bounds[0];
        start as usize..end as usize
    }

    /// Unsets every group, and gives the text and the groups' bounds for an engine to fill in.
    #[inline]
    pub(super) fn reset(&mut self) -> (&'t str, &mut [[u32; 2]]) {
        self.bounds.fill([UNSET; 2]);
        (self.text, &mut self.bounds)
    }
}
