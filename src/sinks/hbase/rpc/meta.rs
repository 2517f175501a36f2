//! Reading `hbase:meta`, the table that lists every region.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use prost::Message;

use super::error::RpcError;
use super::frame::{Request, Response};
use super::messages::{Cell, Column, GetRequest, GetResponse, MAGIC, RegionInfo, Scan, ScanRequest, TableState};
use super::region::Location;
use super::registry::Registry;
use super::servers::Servers;
use crate::sinks::hbase::Error;
use crate::sinks::hbase::attempt::SingleFlight;
use crate::sinks::hbase::exception;
use crate::sinks::hbase::settings::Address;

const META_REGION: Bytes = Bytes::from_static(b"hbase:meta,,1");
const DISABLED: i32 = 1;
const DISABLING: i32 = 2;

pub struct Meta {
    pub registry: Registry,
    servers: Arc<Servers>,
    server: Mutex<Option<Address>>,
    finding: SingleFlight,
}

impl Meta {
    pub fn new(registry: Registry, servers: Arc<Servers>) -> Self {
        Self { registry, servers, server: Mutex::default(), finding: SingleFlight::default() }
    }

    /// The region that holds `key`. `None` while there is a gap between regions.
    pub async fn locate(&self, table: &str, key: &[u8]) -> Result<Option<Location>, Error> {
        let scan = Scan {
            columns: vec![Column { family: "info".into(), qualifiers: Vec::new() }],
            // A region's name ends in digits, and a colon sorts after them.
            start_row: [table.as_bytes(), b",", key, b",:"].concat(),
            reversed: true,
            ..Scan::default()
        };
        let mut found = None;
        // A region that was split stays listed for a while, and can sort after the live one that has its keys.
        for rows in [1, 16, 1024] {
            let cells = self.ask(&ScanRequest::once(META_REGION, scan.clone(), rows)).await?.cells()?;
            let regions: Vec<_> =
                cells.chunk_by(|a, b| a.row == b.row).map_while(|row| read_region(table, row)).collect();
            let has_more = regions.len() == rows as usize;
            found = regions.into_iter().find(|(_, state)| *state != State::Split);
            if found.is_some() || !has_more {
                break;
            }
        }
        let found = found.filter(|(location, _)| location.contains(key));
        if !matches!(found, Some((_, State::Open))) {
            self.check_table(table, found.is_some()).await?;
        }
        Ok(found.filter(|(_, state)| *state != State::Offline).map(|(location, _)| location))
    }

    async fn check_table(&self, table: &str, has_regions: bool) -> Result<(), Error> {
        let state = match self.ask(&("Get", GetRequest::cell(META_REGION, table.as_bytes(), "table", "state"))).await {
            Err(Error::MissingFamilies(_)) => self.registry.table_state(table).await?,
            response => read_table_state(&response?)?,
        };
        match state.map(|table| table.state) {
            Some(DISABLED | DISABLING) => Err(exception::DISABLED),
            None if !has_regions => Err(Error::MissingTable),
            _ => Ok(()),
        }
    }

    async fn ask(&self, request: &impl Request) -> Result<Response, Error> {
        let known = self.server().clone();
        if let Some(server) = known {
            match self.servers.ask(&server, request).await {
                Err(RpcError::Relocated(_)) => self.server().take_if(|current| *current == server),
                result => return Ok(result?),
            };
        }
        let find = async {
            let known = self.server().clone();
            match known {
                Some(server) => Ok(server),
                None => self.registry.find_meta().await.map(|found| self.server().insert(found).clone()),
            }
        };
        Ok(self.servers.ask(&self.finding.pass(find).await?, request).await?)
    }

    fn server(&self) -> MutexGuard<'_, Option<Address>> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn read_table_state(response: &Response) -> Result<Option<TableState>, RpcError> {
    let mut cells = response.message::<GetResponse>()?.result.map_or(Vec::new(), |result| result.cells);
    cells.extend(response.cells()?);
    cells.pop().map(|cell| TableState::decode(cell.value).map_err(|_| RpcError::malformed())).transpose()
}

#[derive(PartialEq, Eq)]
pub(super) enum State {
    Open,
    /// It is on its way, or of HBase 1, whose meta does not tell.
    Unsure,
    Offline,
    /// Or the row lists no region.
    Split,
}

/// The region in a row of meta. `None` for another table's.
pub(super) fn read_region(table: &str, cells: &[Cell]) -> Option<(Location, State)> {
    let value = |qualifier: &str| cells.iter().find(|cell| cell.qualifier == qualifier).map(|cell| &cell.value[..]);
    let name = &cells.first()?.row;
    name.strip_prefix(table.as_bytes())?.strip_prefix(b",")?;
    let info = value("regioninfo").and_then(|info| RegionInfo::decode(info.strip_prefix(MAGIC)?).ok());
    let info = info.unwrap_or(RegionInfo { split: true, ..RegionInfo::default() });
    let server = value("server").and_then(|text| {
        let (host, port) = str::from_utf8(text).ok()?.rsplit_once(':')?;
        Some(Address { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
    });
    let state = match value("state") {
        _ if info.split => State::Split,
        _ if info.offline => State::Offline,
        Some(b"OPEN") => State::Open,
        _ => State::Unsure,
    };
    // A copy, or the region would keep the whole reply in memory.
    Some((Location { name: Bytes::copy_from_slice(name), start: info.start_key, end: info.end_key, server }, state))
}
