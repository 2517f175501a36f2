//! millrace takes events from its sources, passes them through Flume's interceptors and writes them to HBase.
//!
//! The library exists for plug-ins: register an [`interceptor::Interceptor`] in an [`interceptor::Registry`], and
//! hand that to [`cli::main`]. docs/developers/architecture.md explains the modules.

pub mod admin;
pub mod cli;
pub mod config;
pub mod event;
pub mod java;
mod kubernetes;
pub mod options;
pub mod pipeline;
pub mod process;
mod remote;
pub mod runtime;
pub mod sinks;
pub mod sources;
pub mod spool;
pub mod telemetry;

pub use pipeline::interceptor;
