//! millrace takes events over HTTP, passes them through Flume's interceptors and writes them to HBase.
//!
//! The library exists for plug-ins: register an [`interceptor::Interceptor`] in an [`interceptor::Registry`], and
//! hand that to [`cli::main`]. docs/architecture.md explains the modules.

pub mod admin;
pub mod app;
pub mod backoff;
pub mod cli;
pub mod config;
pub mod dead_letters;
pub mod decode;
pub mod delivery;
pub mod event;
pub mod explain;
pub mod flume;
pub mod hbase;
pub mod ingest;
pub mod instance;
pub mod interceptor;
pub mod java;
pub mod listener;
pub mod load;
pub mod memory;
pub mod metrics;
pub mod panics;
pub mod pipeline;
pub mod probes;
pub mod reload;
pub mod schema;
pub mod serializer;
pub mod spelling;
pub mod spool;
pub mod telemetry;
