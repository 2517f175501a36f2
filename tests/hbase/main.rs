//! Tests against a real HBase. `scripts/test-hbase` runs them.

#[path = "../support/mod.rs"]
pub mod support;

mod cluster;
mod contract;
mod kerberos;
mod native;
mod proxy;
mod server;
mod thrift;
mod thrift_http;
mod tls;
mod writing;
