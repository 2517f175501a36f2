//! Rows, and the three ways to store them: the Thrift gateway, native RPC and the embedded store.

mod client;
mod limits;
mod rows;

pub use client::{Client, Counter, Error, Failure};
pub use limits::{Limits, check_family, check_table_name};
pub use rows::{Cell, Row, Rows, printable};
