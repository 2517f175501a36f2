//! What all parts of the process share, so that none harms another: memory, connections and their TLS, and the handling of panics.

pub mod backoff;
pub mod heap;
pub mod http;
pub mod listener;
pub mod machine;
pub mod memory;
pub mod panics;
pub mod rotating;
pub mod tls;

/// The processor time that this thread has had.
pub fn thread_cpu_time() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}
