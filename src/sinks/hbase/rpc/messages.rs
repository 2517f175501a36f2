//! The fields that millrace needs of HBase's protobuf messages (RPC, Client, HBase, Registry and ZooKeeper.proto).
//! `required` makes prost send a field even when it has its default value.

use bytes::Bytes;
use prost::Message;

pub const TABLES_DURABILITY: i32 = 0;
pub const SKIP_WAL: i32 = 1;
pub const INCREMENT: i32 = 1;
pub const PUT: i32 = 2;
pub const DELETE: i32 = 3;
/// What precedes a message that is stored in ZooKeeper or in a cell.
pub const MAGIC: &[u8] = b"PBUF";

#[derive(Clone, PartialEq, Message)]
pub struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub user_info: Option<UserInformation>,
    #[prost(string, required, tag = "2")]
    pub service_name: String,
    #[prost(string, required, tag = "3")]
    pub cell_block_codec_class: String,
    #[prost(message, optional, tag = "5")]
    pub version_info: Option<VersionInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct VersionInfo {
    #[prost(string, required, tag = "1")]
    pub version: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub user: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub source_checksum: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct UserInformation {
    #[prost(string, required, tag = "1")]
    pub effective_user: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(string, required, tag = "3")]
    pub method_name: String,
    #[prost(bool, required, tag = "4")]
    pub request_param: bool,
    #[prost(message, optional, tag = "5")]
    pub cell_block_meta: Option<CellBlockMeta>,
    #[prost(uint32, required, tag = "7")]
    pub timeout: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct CellBlockMeta {
    #[prost(uint32, required, tag = "1")]
    pub length: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResponseHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Exception>,
    #[prost(message, optional, tag = "3")]
    pub cell_block_meta: Option<CellBlockMeta>,
}

/// Both `ExceptionResponse` and the `NameBytesPair` that holds an exception.
#[derive(Clone, PartialEq, Message)]
pub struct Exception {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub class_name: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub stack_trace: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerName {
    #[prost(string, required, tag = "1")]
    pub host_name: String,
    #[prost(uint32, required, tag = "2")]
    pub port: u32,
}

/// The znodes of meta's server and of the master, and the answer to `GetActiveMaster`.
#[derive(Clone, PartialEq, Message)]
pub struct NamedServer {
    #[prost(message, optional, tag = "1")]
    pub server: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MetaRegionLocations {
    #[prost(message, repeated, tag = "1")]
    pub locations: Vec<RegionLocation>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLocation {
    #[prost(message, optional, tag = "1")]
    pub region_info: Option<RegionInfo>,
    #[prost(message, optional, tag = "2")]
    pub server_name: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfo {
    #[prost(bytes, required, tag = "3")]
    pub start_key: Vec<u8>,
    #[prost(bytes, required, tag = "4")]
    pub end_key: Vec<u8>,
    #[prost(bool, required, tag = "5")]
    pub offline: bool,
    #[prost(bool, required, tag = "6")]
    pub split: bool,
    #[prost(int32, required, tag = "7")]
    pub replica_id: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableState {
    #[prost(int32, required, tag = "1")]
    pub state: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionSpecifier {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Column {
    #[prost(bytes, required, tag = "1")]
    pub family: Vec<u8>,
    #[prost(bytes, repeated, tag = "2")]
    pub qualifiers: Vec<Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub get: Option<Get>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Get {
    #[prost(bytes, required, tag = "1")]
    pub row: Vec<u8>,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<Column>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetResponse {
    #[prost(message, optional, tag = "1")]
    pub result: Option<RowResult>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RowResult {
    #[prost(message, repeated, tag = "1")]
    pub cells: Vec<Cell>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Cell {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub row: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub family: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub qualifier: Bytes,
    #[prost(int64, required, tag = "4")]
    pub timestamp: i64,
    #[prost(bytes = "bytes", required, tag = "6")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint32, required, tag = "4")]
    pub number_of_rows: u32,
    #[prost(bool, required, tag = "5")]
    pub close_scanner: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Column>,
    #[prost(bytes, required, tag = "3")]
    pub start_row: Vec<u8>,
    #[prost(bytes, optional, tag = "4")]
    pub stop_row: Option<Vec<u8>>,
    #[prost(bool, optional, tag = "8")]
    pub cache_blocks: Option<bool>,
    #[prost(uint64, optional, tag = "10")]
    pub max_result_size: Option<u64>,
    #[prost(bool, required, tag = "15")]
    pub reversed: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiRequest {
    #[prost(message, repeated, tag = "1")]
    pub region_actions: Vec<RegionAction>,
    #[prost(uint64, optional, tag = "2")]
    pub nonce_group: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionAction {
    #[prost(message, optional, tag = "1")]
    pub region: Option<RegionSpecifier>,
    #[prost(message, repeated, tag = "3")]
    pub actions: Vec<Action>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Action {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub mutation: Option<Mutation>,
}

/// It has a row, columns and a timestamp, or else a count of cells in the cell block.
#[derive(Clone, PartialEq, Message)]
pub struct Mutation {
    #[prost(bytes, optional, tag = "1")]
    pub row: Option<Vec<u8>>,
    #[prost(int32, required, tag = "2")]
    pub kind: i32,
    /// [Encoded](super::columns) messages.
    #[prost(bytes, repeated, tag = "3")]
    pub columns: Vec<Vec<u8>>,
    #[prost(int64, optional, tag = "4")]
    pub timestamp: Option<i64>,
    #[prost(int32, required, tag = "6")]
    pub durability: i32,
    #[prost(int32, required, tag = "8")]
    pub associated_cell_count: i32,
    #[prost(uint64, optional, tag = "9")]
    pub nonce: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub region_results: Vec<RegionActionResult>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionActionResult {
    #[prost(message, repeated, tag = "1")]
    pub actions: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<Exception>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ActionResult {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub result: Option<()>,
    #[prost(message, optional, boxed, tag = "3")]
    pub exception: Option<Box<Exception>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableName {
    #[prost(string, required, tag = "1")]
    namespace: String,
    #[prost(string, required, tag = "2")]
    name: String,
}

impl TableName {
    pub fn of(table: &str) -> Self {
        let (namespace, name) = table.split_once(':').unwrap_or(("default", table));
        Self { namespace: namespace.into(), name: name.into() }
    }
}

impl RegionSpecifier {
    pub fn named(name: Bytes) -> Option<Self> {
        Some(Self { kind: 1, value: name })
    }
}

impl ScanRequest {
    /// It leaves no scanner open.
    pub fn once(region: Bytes, scan: Scan, number_of_rows: u32) -> (&'static str, Self) {
        ("Scan", Self { region: RegionSpecifier::named(region), scan: Some(scan), number_of_rows, close_scanner: true })
    }
}

impl GetRequest {
    pub fn cell(region: Bytes, row: &[u8], family: &str, qualifier: &str) -> Self {
        let columns = vec![Column { family: family.into(), qualifiers: vec![qualifier.into()] }];
        Self { region: RegionSpecifier::named(region), get: Some(Get { row: row.into(), columns }) }
    }
}
