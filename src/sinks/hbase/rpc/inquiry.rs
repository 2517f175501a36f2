//! What `validate --connect` asks beyond a table's regions, with the messages that only it needs (Master, Client and
//! AccessControl.proto).

use prost::Message;

use super::messages::{RegionSpecifier, TableName};
use super::region::Location;
use super::registry::Registry;
use super::servers::{Servers, Service};
use crate::sinks::hbase::settings::Address;

const HBASE_VERSION: i32 = 0;
const TABLE_PERMISSION: i32 = 3;
const WRITE: i32 = 1;

/// The master, and its version if it tells.
pub async fn master(registry: &Registry, servers: &Servers) -> Option<(Address, Option<String>)> {
    let master = registry.find_master().await.ok()??;
    let ask = async {
        let request = ("GetClusterStatus", StatusRequest { options: vec![HBASE_VERSION] });
        let response = servers.open(&master, Service::Master).await.ok()?.call(&request).await.ok()?;
        Some(response.message::<StatusResponse>().ok()?.status?.version?.text)
    };
    let version = tokio::time::timeout(servers.timeouts.step, ask).await.ok().flatten();
    Some((master, version))
}

/// Any user may ask HBase's access controller about its own rights.
pub async fn may_write_to(
    servers: &Servers,
    server: &Address,
    region: &Location,
    table: &str,
    families: &[String],
) -> bool {
    let permission = |family: &String| {
        let table = Some(TableName::of(table));
        Permission {
            kind: TABLE_PERMISSION,
            table: Some(TablePermission { table, family: family.clone(), action: WRITE }),
        }
    };
    let request = Permissions { permissions: families.iter().map(permission).collect() }.encode_to_vec();
    let call = Call {
        row: region.start.clone(),
        service: "AccessControlService".into(),
        method: "CheckPermissions".into(),
        request,
    };
    let request =
        ("ExecService", ServiceRequest { region: RegionSpecifier::named(region.name.clone()), call: Some(call) });
    servers.ask(server, &request).await.is_ok()
}

#[derive(Clone, PartialEq, Message)]
struct StatusRequest {
    #[prost(int32, repeated, packed = "false", tag = "1")]
    options: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
struct StatusResponse {
    #[prost(message, optional, tag = "1")]
    status: Option<Status>,
}

#[derive(Clone, PartialEq, Message)]
struct Status {
    #[prost(message, optional, tag = "1")]
    version: Option<Version>,
}

#[derive(Clone, PartialEq, Message)]
struct Version {
    #[prost(string, required, tag = "1")]
    text: String,
}

#[derive(Clone, PartialEq, Message)]
struct ServiceRequest {
    #[prost(message, optional, tag = "1")]
    region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    call: Option<Call>,
}

#[derive(Clone, PartialEq, Message)]
struct Call {
    #[prost(bytes, required, tag = "1")]
    row: Vec<u8>,
    #[prost(string, required, tag = "2")]
    service: String,
    #[prost(string, required, tag = "3")]
    method: String,
    #[prost(bytes, required, tag = "4")]
    request: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
struct Permissions {
    #[prost(message, repeated, tag = "1")]
    permissions: Vec<Permission>,
}

#[derive(Clone, PartialEq, Message)]
struct Permission {
    #[prost(int32, required, tag = "1")]
    kind: i32,
    #[prost(message, optional, tag = "4")]
    table: Option<TablePermission>,
}

#[derive(Clone, PartialEq, Message)]
struct TablePermission {
    #[prost(message, optional, tag = "1")]
    table: Option<TableName>,
    #[prost(string, required, tag = "2")]
    family: String,
    #[prost(int32, required, tag = "4")]
    action: i32,
}
