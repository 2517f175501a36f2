//! Reading `hbase:meta`, the table that lists every region.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use prost::Message;

use super::error::RpcError;
use super::frame::{Request, Response};
use super::messages::{
    Cell, Column, GetRequest, GetResponse, MAGIC, RegionInfo, RegionSpecifier, Scan, ScanRequest, TableState,
};
use super::region::Location;
use super::registry::find_meta;
use super::servers::Servers;
use crate::sinks::hbase::Error;
use crate::sinks::hbase::attempt::SingleFlight;
use crate::sinks::hbase::exception::table_is_disabled;
use crate::sinks::hbase::settings::{Address, Registry};

const META_REGION: Bytes = Bytes::from_static(b"hbase:meta,,1");
const DISABLED: i32 = 1;
const DISABLING: i32 = 2;

pub struct Meta {
    registry: Registry,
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
        };
        let region = RegionSpecifier::named(META_REGION);
        let request = ScanRequest { region, scan: Some(scan), number_of_rows: 1, close_scanner: true };
        let cells = self.ask(&("Scan", request)).await?.cells()?;
        let found = read_region(table, &cells).filter(|(location, _)| location.contains(key));
        if !matches!(found, Some((_, true))) {
            self.check_table(table).await?;
        }
        Ok(found.map(|(location, _)| location))
    }

    /// A table that is being truncated has no regions, but keeps its state.
    async fn check_table(&self, table: &str) -> Result<(), Error> {
        let response = self.ask(&("Get", GetRequest::cell(META_REGION, table.as_bytes(), "table", "state"))).await?;
        let mut cells = response.message::<GetResponse>()?.result.map_or(Vec::new(), |result| result.cells);
        cells.extend(response.cells()?);
        let state = cells.pop().ok_or(Error::MissingTable)?.value;
        match TableState::decode(state).map_err(|_| RpcError::malformed())?.state {
            DISABLED | DISABLING => Err(table_is_disabled()),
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
                None => find_meta(&self.registry, &self.servers).await.map(|found| self.server().insert(found).clone()),
            }
        };
        Ok(self.servers.ask(&self.finding.pass(find).await?, request).await?)
    }

    fn server(&self) -> MutexGuard<'_, Option<Address>> {
        self.server.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The region in a row of meta, and whether it is open. `None` for another table's, and for one that was split.
pub(super) fn read_region(table: &str, cells: &[Cell]) -> Option<(Location, bool)> {
    let value = |qualifier: &str| cells.iter().find(|cell| cell.qualifier == qualifier).map(|cell| &cell.value[..]);
    let name = &cells.first()?.row;
    name.strip_prefix(table.as_bytes())?.strip_prefix(b",")?;
    let info = RegionInfo::decode(value("regioninfo")?.strip_prefix(MAGIC)?).ok()?;
    let server = value("server").and_then(|text| {
        let (host, port) = str::from_utf8(text).ok()?.rsplit_once(':')?;
        Some(Address { host: host.trim_matches(['[', ']']).into(), port: port.parse().ok()? })
    });
    // A copy, or the region would keep the whole reply in memory.
    let location = Location { name: Bytes::copy_from_slice(name), start: info.start_key, end: info.end_key, server };
    (!info.offline && !info.split).then_some((location, value("state").is_none_or(|state| state == b"OPEN")))
}
