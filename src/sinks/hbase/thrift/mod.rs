//! Writing through HBase's Thrift gateway (its first interface, not Thrift2).
//!
//! `hbase-thrift`'s client blocks, so it runs on buffers in memory ([`codec`]) and tokio moves the bytes.

mod bounded;
mod codec;
mod connection;
mod dial;
mod http;
mod mutations;
mod pool;
mod scan;
mod writer;

pub use writer::Writer;
