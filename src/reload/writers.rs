//! Tells when a file has been written to and not yet closed, as by `slow-generator > millrace.yaml`. Half a
//! configuration can be a valid one, say without the interceptor that masks. Only Linux can tell.

#[cfg(target_os = "linux")]
pub use linux::Writers;
#[cfg(not(target_os = "linux"))]
pub use other::Writers;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeSet;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::PathBuf;

    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, Reader, WatchFlags};

    /// A directory's watch descriptor, and a name in it.
    type Entry = (i32, Vec<u8>);

    pub struct Writers {
        /// Absent when the user's quota of them is spent.
        inotify: Option<OwnedFd>,
        followed: BTreeSet<Entry>,
        /// Any file in a watched directory, since the next version may name it.
        unfinished: BTreeSet<Entry>,
    }

    impl Default for Writers {
        fn default() -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
            Self { inotify, followed: BTreeSet::new(), unfinished: BTreeSet::new() }
        }
    }

    impl Writers {
        pub fn follow(&mut self, paths: &[PathBuf]) {
            let Some(inotify) = &self.inotify else { return };
            let events = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
            let watch = |path: &PathBuf| {
                let path = path.canonicalize().or_else(|_| std::path::absolute(path)).ok()?;
                let directory = inotify::add_watch(inotify, path.parent()?, events | WatchFlags::EXCL_UNLINK).ok()?;
                Some((directory, path.file_name()?.as_bytes().to_vec()))
            };
            let followed: BTreeSet<Entry> = paths.iter().filter_map(watch).collect();
            let is_kept = |directory: &i32| followed.iter().any(|(other, _)| other == directory);
            for (directory, _) in self.followed.iter().filter(|(directory, _)| !is_kept(directory)) {
                _ = inotify::remove_watch(inotify, *directory);
            }
            self.unfinished.retain(|(directory, _)| is_kept(directory));
            self.followed = followed;
        }

        pub fn are_busy(&mut self) -> bool {
            let Some(inotify) = &self.inotify else { return false };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                let entry = (event.wd(), event.file_name().map(|name| name.to_bytes().to_vec()).unwrap_or_default());
                if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                    self.unfinished.clear();
                } else if event.events().contains(ReadFlags::MODIFY) {
                    self.unfinished.insert(entry);
                } else {
                    self.unfinished.remove(&entry);
                }
            }
            !self.unfinished.is_disjoint(&self.followed)
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod other {
    #[derive(Default)]
    pub struct Writers;

    impl Writers {
        pub fn follow(&mut self, _: &[std::path::PathBuf]) {}

        pub fn are_busy(&mut self) -> bool {
            false
        }
    }
}
