//! The `hbase` sink. A serializer makes a row of each event, and one of three clients stores it: through the Thrift
//! gateway, by native RPC, or in the embedded store.

mod attempt;
mod batch;
mod client;
mod connector;
mod counters;
mod diagnose;
pub mod embedded;
mod exception;
mod known_tables;
mod last_write;
mod limits;
mod output;
mod own_table;
mod request_size;
mod rows;
mod rpc;
mod scan;
pub mod serializer;
mod settings;
mod sink;
mod stack_trace;
mod tables;
mod thrift;
mod wire;
mod write;

pub use client::{Client, Description, Error, FailedRows, Page, ScannedCell};
pub use connector::Connector;
pub use counters::{Chosen, Increment};
pub use limits::{Limits, MAX_ROW_BYTES, check_family, check_table_name};
pub use own_table::OwnTable;
pub use rows::{Cell, Row, Rows};
#[cfg(fuzzing)]
pub use rpc::read_rpc_reply;
pub use scan::{RowRange, Scanner};
pub(crate) use settings::Site;
pub use settings::{Options, Settings};
pub use sink::{HBaseOptions, NAMES, build};
