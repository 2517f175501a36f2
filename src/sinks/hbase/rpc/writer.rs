use std::sync::Arc;

use super::dispatch::{Dispatch, unassigned};
use super::locator::Locator;
use super::messages::{GetRequest, INCREMENT, PUT, SKIP_WAL, SYNC_WAL};
use super::meta::Meta;
use super::multi::Write;
use super::region::Region;
use super::servers::Servers;
use crate::sinks::hbase::attempt::Timeouts;
use crate::sinks::hbase::exception::{PROBE, combine_probes};
use crate::sinks::hbase::limits::canonical_table_name;
use crate::sinks::hbase::settings::{Address, Cluster};
use crate::sinks::hbase::{Client, Counter, Error, FailedRows, Rows, Settings};

/// The timestamp that asks for the server's clock.
const LATEST: i64 = i64::MAX;

pub struct Writer {
    locator: Arc<Locator>,
    durability: i32,
}

impl Writer {
    pub fn new(cluster: &Cluster, settings: &Settings, write_to_wal: bool) -> Self {
        let servers =
            Arc::new(Servers::new(&cluster.user, settings.kerberos.as_ref(), Timeouts::new(settings.timeout)));
        let locator = Locator::new(Meta::new(cluster.registry.clone(), servers.clone()), servers);
        Self { locator: Arc::new(locator), durability: if write_to_wal { SYNC_WAL } else { SKIP_WAL } }
    }

    async fn write(&self, table: &str, rows: &Rows, timestamp: i64, kind: i32) -> Vec<FailedRows> {
        let write = Write { table: canonical_table_name(table), rows, timestamp, kind, durability: self.durability };
        Dispatch::new(&self.locator, write).run().await
    }

    /// The first region that has a server to connect to, as meta has it now.
    async fn reachable_region(&self, table: &str) -> Result<(Arc<Region>, Address), Error> {
        let (mut key, mut first_error) = (Vec::new(), None);
        let mut unreachable = Vec::new();
        while let Some(region) = self.locator.look_up(table, &key).await? {
            if let Some(server) = region.location.server.clone().filter(|server| !unreachable.contains(server)) {
                match self.locator.servers.connection(&server).await {
                    Ok(_) => return Ok((region, server)),
                    Err(error) => first_error.get_or_insert(error.into()),
                };
                unreachable.push(server);
            }
            key = region.location.end.clone();
            if key.is_empty() {
                break;
            }
        }
        Err(first_error.unwrap_or_else(unassigned))
    }
}

#[async_trait::async_trait]
impl Client for Writer {
    async fn put(&self, table: &str, rows: Arc<Rows>, timestamp: i64) -> Vec<FailedRows> {
        self.write(table, &rows, timestamp, PUT).await
    }

    async fn increment(&self, table: &str, counter: &Counter, amount: i64) -> Result<(), Error> {
        let mut rows = Rows::default();
        rows.start_row(&counter.row);
        rows.push_cell(&counter.family, &counter.qualifier, &amount.to_be_bytes());
        self.write(table, &rows, LATEST, INCREMENT).await.pop().map_or(Ok(()), |failure| Err(failure.error))
    }

    async fn reach(&self, table: &str) -> Result<(), Error> {
        if self.locator.is_connected_to(canonical_table_name(table)) {
            return Ok(());
        }
        self.locator.servers.timeouts.bound(self.reachable_region(canonical_table_name(table))).await.map(drop)
    }

    async fn check(&self, table: &str, families: &[String]) -> Result<(), Error> {
        let (table, servers) = (canonical_table_name(table), &self.locator.servers);
        let attempt = async {
            let (region, server) = self.reachable_region(table).await?;
            let row = if region.location.start.is_empty() { b"\0" } else { &region.location.start[..] };
            let mut reads = Vec::new();
            for family in families {
                let request = ("Get", GetRequest::cell(region.location.name.clone(), row, family, PROBE));
                reads.push(servers.ask(&server, &request).await.map(drop).map_err(Error::from));
            }
            combine_probes(reads)
        };
        servers.timeouts.bound(attempt).await
    }
}
