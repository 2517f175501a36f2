//! Rows, and the three ways to store them: the Thrift gateway, native RPC and the embedded store.

mod attempt;
mod client;
mod connector;
pub mod embedded;
mod exception;
mod kerberos;
mod limits;
mod rows;
mod rpc;
pub mod serializer;
mod settings;
mod thrift;
mod wire;

pub use client::{Client, Counter, Error, FailedRows};
pub use connector::Connector;
pub use limits::{Limits, MAX_ROW_BYTES, check_family, check_table_name};
pub use rows::{Cell, Row, Rows};
#[cfg(fuzzing)]
pub use rpc::read_rpc_reply;
pub(crate) use settings::Site;
pub use settings::{Options, Settings};
