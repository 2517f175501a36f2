//! millrace takes events over HTTP, passes them through Flume's interceptors and writes them to HBase.

pub mod config;
pub mod decode;
pub mod event;
pub mod hbase;
pub mod interceptor;
pub mod java;
pub mod serializer;
pub mod spool;
