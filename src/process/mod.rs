//! What all parts of the process share, so that none harms another: memory, connections, and the handling of panics.

pub mod backoff;
pub mod heap;
pub mod http;
pub mod listener;
pub mod memory;
pub mod panics;
