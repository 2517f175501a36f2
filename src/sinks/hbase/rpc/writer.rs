use std::sync::Arc;

use super::create;
use super::dispatch::{Dispatch, unassigned};
use super::error::RpcError;
use super::inquiry;
use super::locator::Locator;
use super::messages::{DELETE, GetRequest, INCREMENT, PUT, SKIP_WAL, Scan, ScanRequest, TABLES_DURABILITY};
use super::meta::Meta;
use super::multi::Write;
use super::region::Region;
use super::registry::Registry;
use super::servers::Servers;
use crate::sinks::hbase::exception::{PROBE, combine_probes};
use crate::sinks::hbase::limits::canonical_table_name;
use crate::sinks::hbase::settings::{Address, Cluster};
use crate::sinks::hbase::{Client, Description, Error, FailedRows, Page, Rows, ScannedCell, Settings};

/// The timestamp that asks for the server's clock.
const LATEST: i64 = i64::MAX;

pub struct Writer {
    locator: Arc<Locator>,
    durability: i32,
}

impl Writer {
    pub fn new(cluster: &Cluster, settings: &Settings, write_to_wal: bool) -> Self {
        let servers = Arc::new(Servers::new(&cluster.user, settings));
        let registry = Registry::new(cluster.registry.clone(), servers.clone());
        let locator = Locator::new(Meta::new(registry, servers.clone()), servers);
        Self { locator: Arc::new(locator), durability: if write_to_wal { TABLES_DURABILITY } else { SKIP_WAL } }
    }

    async fn write(&self, table: &str, rows: &Rows, timestamp: i64, kind: i32, nonce: Option<u128>) -> Vec<FailedRows> {
        let write =
            Write { table: canonical_table_name(table), rows, timestamp, kind, durability: self.durability, nonce };
        Dispatch::new(&self.locator, write).run().await
    }

    /// From the region that holds `start`.
    async fn scan_region(&self, table: &str, start: &[u8], stop: &[u8], max_rows: usize) -> Result<Page, RpcError> {
        let region = self.locator.locate(table, start).await?.ok_or_else(unassigned)?;
        let (server, end) = (region.location.server.as_ref().ok_or_else(unassigned)?, &region.location.end);
        let scan = Scan {
            start_row: start.into(),
            stop_row: (!stop.is_empty()).then(|| stop.into()),
            cache_blocks: Some(false),
            max_result_size: Some(Page::BYTES as u64),
            ..Scan::default()
        };
        let request = ScanRequest::once(region.location.name.clone(), scan, max_rows as u32);
        let response = async { self.locator.servers.connection(server).await?.call(&request).await };
        let cells = response.await.inspect_err(|_| region.set_stale(true))?.cells()?.into_iter();
        let cells = cells.map(|it| ScannedCell {
            row: it.row,
            family: it.family,
            qualifier: it.qualifier,
            timestamp: it.timestamp,
            value: it.value,
        });
        let mut page = Page { cells: cells.collect(), next: None };
        page.next = page.after_last_row().or_else(|| (!end.is_empty()).then(|| end.clone()));
        Ok(page)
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
        self.write(table, &rows, timestamp, PUT, None).await
    }

    async fn increment(&self, table: &str, rows: Arc<Rows>, nonce: u128) -> Vec<FailedRows> {
        self.write(table, &rows, LATEST, INCREMENT, Some(nonce)).await
    }

    async fn delete(&self, table: &str, rows: Arc<Rows>) -> Vec<FailedRows> {
        self.write(table, &rows, LATEST, DELETE, None).await
    }

    async fn create_table(&self, table: &str, family: &str) -> Result<(), Error> {
        let Locator { meta, servers, .. } = &*self.locator;
        servers.timeouts.bound(create::table(&meta.registry, servers, table, family)).await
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

    async fn may_write_to(&self, table: &str, families: &[String]) -> bool {
        let Ok((region, server)) = self.reachable_region(canonical_table_name(table)).await else { return false };
        inquiry::may_write_to(&self.locator.servers, &server, &region.location, table, families).await
    }

    async fn describe(&self) -> Description {
        let (master, version) = inquiry::master(&self.locator.meta.registry, &self.locator.servers).await.unzip();
        let reached = master.map(|master| format!("the master {master}"));
        Description { reached, version: version.flatten(), user: self.locator.servers.user() }
    }

    async fn scan(&self, table: &str, start: &[u8], stop: &[u8], max_rows: usize) -> Result<Page, Error> {
        let attempt = || self.scan_region(canonical_table_name(table), start, stop, max_rows);
        let attempts = async {
            match attempt().await {
                Err(RpcError::Relocated(_)) => Ok(attempt().await?),
                page => Ok(page?),
            }
        };
        self.locator.servers.timeouts.bound(attempts).await
    }

    fn region_of(&self, table: &str, key: &[u8]) -> Option<u64> {
        let location = &self.locator.last_known(canonical_table_name(table), key)?.location;
        (!location.start.is_empty() || !location.end.is_empty()).then(|| crc32fast::hash(&location.start).into())
    }
}
