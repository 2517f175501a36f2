//! Logs and traces. Neither ever holds an event's contents or a secret.

pub mod logs;
pub mod traces;
