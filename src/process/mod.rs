//! What all parts of the process share, so that none harms another: memory, connections and their TLS, and the handling of panics.

pub mod backoff;
pub mod heap;
pub mod http;
pub mod listener;
pub mod memory;
pub mod panics;
pub mod tls;
