//! Keeps the process from holding memory that it no longer uses. Only Linux with glibc is tuned.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::*;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub use other::*;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    /// Each thread would get a heap that keeps what the thread once needed. So the blocking threads, which take turns
    /// at large requests, would each hold room for one.
    pub fn limit_heaps(count: usize) {
        // SAFETY: it takes plain numbers, and locks what it changes.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, count as i32);
            // Else both rise with the largest block so far, and what large events took is never given back.
            libc::mallopt(libc::M_MMAP_THRESHOLD, 2 << 20);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 8 << 20);
        }
    }

    pub fn release_free_heap() {
        // SAFETY: as above.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other {
    pub fn limit_heaps(_: usize) {}

    pub fn release_free_heap() {}
}
