//! The operator's commands and the admin API, from outside.

mod admin;
mod dead_letters;
mod drain;
mod explain;
mod json_schema;
mod manual;
mod openapi;
mod playground;
mod plug_in;
mod rig;
mod scan;
#[path = "../support/mod.rs"]
pub mod support;
mod tests_key;
mod usage;
