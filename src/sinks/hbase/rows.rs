use std::ops::Range;

/// The time of a row that has none of its own. HBase takes no negative timestamp.
const NO_TIME: i64 = i64::MIN;
/// What HBase adds to a cell's key, family, qualifier and value when it measures the cell.
pub(super) const CELL_OVERHEAD: usize = 24;

/// Rows for one table, packed into three vectors so that a batch of any size costs a few allocations.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Rows {
    data: Vec<u8>,
    rows: Vec<RowSpan>,
    cells: Vec<CellSpan>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct RowSpan {
    key: Range<u32>,
    cells: Range<u32>,
    time: i64,
}

/// Offsets of `family`, `:`, `qualifier` and `value`, which lie side by side.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct CellSpan {
    start: u32,
    colon: u32,
    value: u32,
    end: u32,
}

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub key: &'a [u8],
    data: &'a [u8],
    cells: &'a [CellSpan],
    time: i64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cell<'a> {
    /// `family:qualifier`.
    pub column: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
}

impl Rows {
    pub fn start_row(&mut self, key: &[u8]) {
        let key = self.append(key);
        let cell = self.cells.len() as u32;
        self.rows.push(RowSpan { key, cells: cell..cell, time: NO_TIME });
    }

    /// Starts a row with the key and the time of `row`.
    pub fn start_like(&mut self, row: Row<'_>) {
        self.start_row(row.key);
        self.set_time(self.len() - 1, row.time);
    }

    /// Has the row's cells written with this timestamp instead of the call's.
    ///
    /// The Thrift gateway takes one timestamp a request, so there each distinct time costs a round trip.
    pub fn set_time(&mut self, row: usize, millis: i64) {
        self.rows[row].time = millis;
    }

    /// Adds a cell to the row last started.
    #[inline]
    pub fn push_cell(&mut self, family: &[u8], qualifier: &[u8], value: &[u8]) {
        let family = self.append(family);
        self.data.push(b':');
        self.append(qualifier);
        let value = self.append(value);
        self.cells.push(CellSpan { start: family.start, colon: family.end, value: value.start, end: value.end });
        self.rows.last_mut().expect("a row was started").cells.end += 1;
    }

    pub fn push_row(&mut self, row: Row<'_>) {
        self.start_like(row);
        row.cells().for_each(|cell| self.push_cell(cell.family, cell.qualifier, cell.value));
    }

    /// Makes room for `more` rows like those that are here.
    pub fn reserve_for(&mut self, more: usize) {
        let count = self.len().max(1);
        self.data.reserve(self.data.len() * more / count);
        self.cells.reserve(self.cells.len() * more / count);
        self.rows.reserve(more);
    }

    /// Keeps the first `len` rows.
    pub fn truncate(&mut self, len: usize) {
        if let Some(first_removed) = self.rows.get(len) {
            self.data.truncate(first_removed.key.start as usize);
            self.cells.truncate(first_removed.cells.start as usize);
            self.rows.truncate(len);
        }
    }

    /// A copy of the rows at `indices`, in that order.
    pub fn select(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let mut selected = Self::default();
        indices.into_iter().for_each(|index| selected.push_row(self.get(index)));
        selected
    }

    #[inline]
    pub fn get(&self, index: usize) -> Row<'_> {
        let RowSpan { key, cells, time } = &self.rows[index];
        Row {
            key: &self.data[key.start as usize..key.end as usize],
            data: &self.data,
            cells: &self.cells[cells.start as usize..cells.end as usize],
            time: *time,
        }
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Row<'_>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn cell_count(&self) -> usize {
        self.cells.len()
    }

    /// Bytes that the rows take in memory.
    pub fn size(&self) -> usize {
        self.data.len() + size_of_val(&self.rows[..]) + size_of_val(&self.cells[..])
    }

    /// An upper estimate of the bytes that any transport allocates to send the rows.
    pub fn wire_bytes(&self) -> usize {
        /// A row's action, its result and its place in the lists of a call.
        const ROW_BYTES: usize = 256;
        /// Tags and lengths, and a message of its own if the cell's family is not that of the one before.
        const CELL_BYTES: usize = 48;
        let bytes = |row: Row<'_>| {
            // A protobuf message is built first, and then copied into its frame. Thrift takes less.
            let in_message = 2 * (row.key.len() + row.cell_bytes() + row.cells.len() * CELL_BYTES);
            ROW_BYTES + if row.is_mostly_key() { in_message } else { in_message.max(row.stored_bytes()) }
        };
        self.iter().map(bytes).sum()
    }

    #[inline]
    fn append(&mut self, bytes: &[u8]) -> Range<u32> {
        let start = self.data.len() as u32;
        self.data.extend_from_slice(bytes);
        start..self.data.len() as u32
    }
}

impl Cell<'_> {
    /// Of an increment.
    pub fn amount(self) -> i64 {
        self.value.try_into().map_or(0, i64::from_be_bytes)
    }
}

impl<'a> Row<'a> {
    /// The timestamp of the row's cells, if it is not the call's.
    #[inline]
    pub fn time(self) -> Option<i64> {
        (self.time != NO_TIME).then_some(self.time)
    }

    /// The length of all the cells' columns and values.
    #[inline]
    pub fn cell_bytes(self) -> usize {
        self.cells.first().zip(self.cells.last()).map_or(0, |(first, last)| (last.end - first.start) as usize)
    }

    /// The row's size in HBase, which keeps the key with each cell.
    #[inline]
    pub fn stored_bytes(self) -> usize {
        // Less the colon in each column.
        self.cells.len() * (CELL_OVERHEAD + self.key.len() - 1) + self.cell_bytes()
    }

    /// Whether a form that repeats the key for each cell would be much larger than the row is here.
    #[inline]
    pub(super) fn is_mostly_key(self) -> bool {
        self.key.len() * self.cells.len() > 4 * (self.key.len() + self.cell_bytes() + size_of_val(self.cells))
    }

    #[inline]
    pub fn cells(self) -> impl DoubleEndedIterator<Item = Cell<'a>> + ExactSizeIterator {
        self.cells.iter().map(move |span| {
            let column = &self.data[span.start as usize..span.value as usize];
            let colon = (span.colon - span.start) as usize;
            let value = &self.data[span.value as usize..span.end as usize];
            Cell { column, family: &column[..colon], qualifier: &column[colon + 1..], value }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_keeps_its_time_when_copied_and_does_not_pass_it_on() {
        let mut rows = Rows::default();
        ["a", "b", "c"].iter().for_each(|key| rows.start_row(key.as_bytes()));
        rows.set_time(0, 0);
        rows.set_time(2, 7);
        let times = |rows: &Rows| rows.iter().map(Row::time).collect::<Vec<_>>();
        assert_eq!(times(&rows.select([2, 1, 0])), [Some(7), None, Some(0)]);
        rows.truncate(2);
        rows.start_row(b"d");
        assert_eq!(times(&rows), [Some(0), None, None]);
    }
}
