//! Tells when a file has been written to and not yet closed, as by `slow-generator > millrace.yaml`. Half a
//! configuration can be a valid one, say without the interceptor that masks. Only Linux can tell.

#[cfg(target_os = "linux")]
pub use linux::Writers;
#[cfg(not(target_os = "linux"))]
pub use other::Writers;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{BTreeMap, BTreeSet};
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
        open: BTreeMap<Entry, Open>,
    }

    #[derive(Default)]
    struct Open {
        handles: u32,
        is_written: bool,
    }

    impl Default for Writers {
        fn default() -> Self {
            let inotify = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
            Self { inotify, followed: BTreeSet::new(), open: BTreeMap::new() }
        }
    }

    impl Writers {
        pub fn follow(&mut self, paths: &[PathBuf]) {
            let Some(inotify) = &self.inotify else { return };
            let events =
                WatchFlags::OPEN | WatchFlags::MODIFY | WatchFlags::CLOSE | WatchFlags::MOVE | WatchFlags::DELETE;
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
            self.open.retain(|(directory, _), _| is_kept(directory));
            self.followed = followed;
        }

        pub fn are_busy(&mut self) -> bool {
            let Some(inotify) = &self.inotify else { return false };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = Reader::new(inotify, &mut buffer);
            while let Ok(event) = reader.next() {
                let entry = (event.wd(), event.file_name().map(|name| name.to_bytes().to_vec()).unwrap_or_default());
                let is = |kind| event.events().contains(kind);
                match self.open.get_mut(&entry) {
                    _ if is(ReadFlags::QUEUE_OVERFLOW) => self.open.clear(),
                    _ if is(ReadFlags::OPEN) => self.open.entry(entry).or_default().handles += 1,
                    // Setting a closed file's time is a modification too, and no close follows it.
                    None => {}
                    Some(open) if is(ReadFlags::MODIFY) => open.is_written = true,
                    Some(open) if is(ReadFlags::CLOSE_NOWRITE) && open.handles > 1 => open.handles -= 1,
                    Some(_) => _ = self.open.remove(&entry),
                }
            }
            self.followed.iter().any(|entry| self.open.get(entry).is_some_and(|open| open.is_written))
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
