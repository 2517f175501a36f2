//! Threads and memory, sized to the CPUs that the process may use, which in a pod is its limit.

use tokio::runtime::{Builder, Runtime};

/// Enough to saturate the spool. A pod without a limit sees every CPU of its node.
const MAX_WORKERS: usize = 4;

/// Gets half of the CPUs. The spool, the serializers and large requests have threads of their own, and a worker with
/// little to do costs more in wake-ups than it adds.
pub fn runtime() -> std::io::Result<Runtime> {
    let workers = std::thread::available_parallelism().map_or(1, |cpus| (cpus.get() / 2).clamp(1, MAX_WORKERS));
    let mut builder = Builder::new_multi_thread();
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    keep_heap_small(&mut builder, workers);
    builder.worker_threads(workers).enable_all().thread_name("millrace").build()
}

/// glibc gives each thread a heap that keeps what the thread once needed, so blocking threads, which take turns at
/// large requests, would each hold room for one. Such a thread ends after ten idle seconds, when a burst is over.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn keep_heap_small(builder: &mut Builder, heaps: usize) {
    // SAFETY: both take a plain number, and lock what they change.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, heaps as i32) };
    builder.on_thread_stop(|| _ = unsafe { libc::malloc_trim(0) });
}
