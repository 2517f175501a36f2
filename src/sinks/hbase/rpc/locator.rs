//! The cache of regions.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::meta::Meta;
use super::region::{Location, Region};
use super::servers::Servers;
use crate::sinks::hbase::exception::is_about_the_table;
use crate::sinks::hbase::{Error, Rows};

pub struct Locator {
    pub meta: Meta,
    pub servers: Arc<Servers>,
    /// Each table's regions are in order and do not overlap. Only tables that exist are here.
    tables: Mutex<HashMap<String, Vec<Arc<Region>>>>,
}

/// The rows of a call that go to one region.
pub struct Group {
    pub region: Arc<Region>,
    pub rows: Vec<usize>,
}

impl Locator {
    pub fn new(meta: Meta, servers: Arc<Servers>) -> Self {
        Self { meta, servers, tables: Mutex::default() }
    }

    /// Sorts rows by their cached regions, and also returns those without one.
    pub fn group(&self, table: &str, rows: &Rows, indices: Vec<usize>) -> (Vec<Group>, Vec<usize>) {
        let tables = self.tables();
        let Some(regions) = tables.get(table) else { return (Vec::new(), indices) };
        let (mut groups, mut unplaced) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::new());
        for index in indices {
            match position(regions, rows.get(index).key) {
                Some(position) => groups.entry(position).or_default().push(index),
                None => unplaced.push(index),
            }
        }
        let group = |(position, rows): (usize, _)| Group { region: regions[position].clone(), rows };
        (groups.into_iter().map(group).collect(), unplaced)
    }

    /// The region that held `key` when that was last looked up.
    pub fn last_known(&self, table: &str, key: &[u8]) -> Option<Arc<Region>> {
        let tables = self.tables();
        let regions = tables.get(table)?;
        regions[..regions.partition_point(|region| *region.location.start <= *key)]
            .last()
            .filter(|it| it.location.ends_after(key))
            .cloned()
    }

    pub fn is_connected_to(&self, table: &str) -> bool {
        let is_connected = |region: &Arc<Region>| {
            !region.is_stale() && region.location.server.as_ref().is_some_and(|at| self.servers.connected(at).is_some())
        };
        self.tables().get(table).is_some_and(|regions| regions.iter().any(is_connected))
    }

    /// From the cache if it can be. `None` while no region holds `key`.
    pub async fn locate(&self, table: &str, key: &[u8]) -> Result<Option<Arc<Region>>, Error> {
        let cached = self.tables().get(table).and_then(|regions| Some(regions[position(regions, key)?].clone()));
        if cached.is_some() { Ok(cached) } else { self.look_up(table, key).await }
    }

    /// Gives the same `Arc` as before while nothing has changed.
    pub async fn look_up(&self, table: &str, key: &[u8]) -> Result<Option<Arc<Region>>, Error> {
        let found = self.meta.locate(table, key).await;
        if found.as_ref().is_err_and(is_about_the_table) {
            self.tables().remove(table);
        }
        Ok(found?.map(|location| insert(self.tables().entry(table.into()).or_default(), location)))
    }

    fn tables(&self) -> MutexGuard<'_, HashMap<String, Vec<Arc<Region>>>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn position(regions: &[Arc<Region>], key: &[u8]) -> Option<usize> {
    let position = regions.partition_point(|region| *region.location.start <= *key).checked_sub(1)?;
    (regions[position].location.ends_after(key) && !regions[position].is_stale()).then_some(position)
}

/// Replaces the regions that `location` overlaps, as after a split or a merge.
fn insert(regions: &mut Vec<Arc<Region>>, location: Location) -> Arc<Region> {
    let first = regions.partition_point(|region| !region.location.ends_after(&location.start));
    let count = regions[first..].partition_point(|region| location.ends_after(&region.location.start));
    if let Some(same) = regions.get(first).filter(|region| region.location == location) {
        same.set_stale(false);
        return same.clone();
    }
    let region = Arc::new(Region::new(location));
    regions.splice(first..first + count, [region.clone()]);
    region
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sinks::hbase::settings::Address;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_key_belongs_to_the_last_region_that_no_later_one_overlaps(
            ranges in prop::collection::vec((0..8u8, 1..5u8), 1..12),
        ) {
            let bound = |at: u8| if (1..9).contains(&at) { vec![at] } else { Vec::new() };
            let (mut regions, mut model) = (Vec::new(), Vec::<Location>::new());
            for (start, width) in ranges {
                let server = Some(Address { host: "a".into(), port: 1 });
                let location = Location { name: "t".into(), start: bound(start), end: bound(start + width), server };
                model.retain(|old| !(0..10).any(|key| old.contains(&[key]) && location.contains(&[key])));
                model.push(location.clone());
                insert(&mut regions, location);
                for key in 0..10 {
                    let found = position(&regions, &[key]).map(|position| &regions[position].location);
                    prop_assert!(found == model.iter().find(|location| location.contains(&[key])));
                }
            }
        }
    }
}
