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

    /// Starting maps most of the program's code, and the kernel keeps mapped code in preference to other cached files.
    /// This makes it plain cache again. Whatever still runs is mapped anew, without a read from the disk.
    pub fn release_code() {
        let here = release_code as *const () as usize;
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
        if let Some(code) = maps.lines().filter_map(code_of_a_file).find(|code| code.contains(&here)) {
            // SAFETY: the pages are read-only and come from a file, so they come back with the same contents.
            unsafe { libc::madvise(code.start as *mut _, code.len(), libc::MADV_DONTNEED) };
        }
    }

    fn code_of_a_file(mapping: &str) -> Option<std::ops::Range<usize>> {
        let (start, end) = mapping.split_once(" r-xp ").filter(|(_, rest)| rest.contains('/'))?.0.split_once('-')?;
        Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other {
    pub fn limit_heaps(_: usize) {}

    pub fn release_free_heap() {}

    pub fn release_code() {}
}
