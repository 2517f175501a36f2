//! Checks millrace against results recorded from Apache Flume. See README.md.

mod cases;
mod chain;
mod http;
mod interceptors;
mod morphlines;
mod serializers;
