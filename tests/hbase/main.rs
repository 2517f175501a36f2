//! Tests against a real HBase. `scripts/test-hbase` runs them.

mod cluster;
mod contract;
mod kerberos;
mod native;
mod proxy;
mod server;
mod thrift;
mod writing;
