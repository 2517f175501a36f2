//! Checks millrace against results recorded from Apache Flume. See README.md.

#[path = "../support/mod.rs"]
pub mod support;

mod cases;
mod chain;
mod http;
mod interceptors;
mod morphlines;
mod serializers;
