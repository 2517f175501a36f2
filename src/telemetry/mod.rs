//! Logs and traces. Neither ever holds an event's contents or a secret.

mod collector;
pub mod export;
pub mod logs;
pub mod metrics;
pub mod probes;
pub mod traces;
mod variables;
