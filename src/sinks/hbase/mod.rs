//! The `hbase` sink. A serializer makes a row of each event, and one of three clients stores it: through the Thrift
//! gateway, by native RPC, or in the embedded store.

mod attempt;
mod batch;
mod client;
mod connector;
pub mod embedded;
mod exception;
mod kerberos;
mod last_write;
mod limits;
mod rows;
mod rpc;
pub mod serializer;
mod settings;
mod sink;
mod statements;
mod tables;
mod thrift;
mod wire;
mod write;

pub use client::{Client, Counter, Error, FailedRows};
pub use connector::Connector;
pub use limits::{Limits, MAX_ROW_BYTES, check_family, check_table_name};
pub use rows::{Cell, Row, Rows};
#[cfg(fuzzing)]
pub use rpc::read_rpc_reply;
pub(crate) use settings::Site;
pub use settings::{Options, Settings};
pub use sink::{HBaseOptions, NAMES, build};
