//! A running millrace: what connects the sources, the spool and the sinks, and changes them on a reload.

pub mod dead_letters;
pub mod delivery;
pub mod instance;
mod intake;
pub mod reload;
pub mod supervisor;
pub mod workload;
