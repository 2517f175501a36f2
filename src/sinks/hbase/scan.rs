//! Reads a table of a real HBase through a sink's connection.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::Error;
use super::embedded::StoredCell;
use super::sink::HBaseSink;
use crate::sinks::Sink;

/// The rows from a key on that begin with a prefix.
#[derive(Debug, Default)]
pub struct RowRange {
    pub start: Vec<u8>,
    /// The first key after them, or empty.
    stop: Vec<u8>,
}

impl RowRange {
    pub fn new(from: Vec<u8>, prefix: Vec<u8>) -> Self {
        let mut stop = prefix.clone();
        while stop.pop_if(|last| *last == u8::MAX).is_some() {}
        stop.last_mut().into_iter().for_each(|last| *last += 1);
        Self { start: from.max(prefix), stop }
    }

    pub fn ends_before(&self, key: &[u8]) -> bool {
        !self.stop.is_empty() && *self.stop <= *key
    }
}

pub struct Scanner(Arc<HBaseSink>);

impl Scanner {
    /// `None` unless the sink writes to a real HBase.
    pub fn of(sink: Arc<dyn Sink>) -> Option<Self> {
        HBaseSink::on_cluster(sink).map(Self)
    }

    /// The sink's own table, and those that events have chosen in this run.
    pub fn tables(&self) -> Vec<String> {
        [vec![self.0.table.clone()], self.0.known_tables.present()].concat()
    }

    /// Visits the newest version of each cell, in order, and asks HBase for about `rows` at a time.
    pub async fn scan(
        &self,
        table: &str,
        range: &RowRange,
        rows: usize,
        mut visit: impl FnMut(StoredCell<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let (client, mut next) = (self.0.open_alone(), Some(range.start.clone()));
        while let Some(start) = next.filter(|start| !range.ends_before(start)) {
            let page = client.scan(table, &start, &range.stop, rows).await?;
            for cell in &page.cells {
                let (row, family, qualifier, value) = (&cell.row, &cell.family, &cell.qualifier, &cell.value);
                if visit(StoredCell { row, family, qualifier, timestamp: cell.timestamp, value }).is_break() {
                    return Ok(());
                }
            }
            next = page.next;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_range_has_exactly_the_keys_with_its_prefix(
            [from, prefix, key] in prop::array::uniform3(prop::collection::vec(prop_oneof![Just(0u8), 254..=255u8], 0..3)),
        ) {
            let range = RowRange::new(from.clone(), prefix.clone());
            prop_assert_eq!(range.start <= key && !range.ends_before(&key), key >= from && key.starts_with(&prefix));
        }
    }
}
