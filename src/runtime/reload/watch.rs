//! Notices that files have changed and come to rest. It polls their metadata, which follows every kind of link and
//! works on every file system, and reads none of them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::writers::Writers;

/// Looks that find a writer at work before the wait is explained in the log.
const PATIENT_LOOKS: u32 = 25;

#[derive(Default)]
pub struct Watch {
    paths: Vec<PathBuf>,
    stamps: Vec<Option<Stamp>>,
    writers: Writers,
    busy_looks: u32,
    has_changed: bool,
}

#[derive(PartialEq)]
struct Stamp {
    file: (u64, u64),
    size: u64,
    /// Unlike the time of modification, no tool can set this back.
    changed_at: (i64, i64),
}

fn stamp(path: &Path) -> Option<Stamp> {
    let found = path.metadata().ok()?;
    Some(Stamp {
        file: (found.dev(), found.ino()),
        size: found.size(),
        changed_at: (found.ctime(), found.ctime_nsec()),
    })
}

impl Watch {
    /// Watches these paths from now on. New ones may have changed since they were read, so they count as a change.
    pub fn follow(&mut self, mut paths: Vec<PathBuf>) {
        paths.sort();
        paths.dedup();
        if paths != self.paths {
            self.writers.follow(&paths);
            self.paths = paths;
            self.look();
            self.has_changed = true;
        }
    }

    /// True once for each change, at the first poll that finds the files at rest.
    pub fn poll(&mut self) -> bool {
        self.is_at_rest() && std::mem::take(&mut self.has_changed)
    }

    /// Whether the files are as at the last look, and nobody is in the middle of writing one.
    pub fn is_at_rest(&mut self) -> bool {
        let has_moved = self.look();
        self.busy_looks = if self.writers.are_busy() { self.busy_looks.saturating_add(1) } else { 0 };
        if self.busy_looks == PATIENT_LOOKS {
            tracing::warn!(
                "a configuration file is still open for writing; it is read once it is closed, or on SIGHUP"
            );
        }
        let is_at_rest = self.busy_looks == 0 && !has_moved;
        if has_moved {
            // A link may lead to another directory now.
            self.writers.follow(&self.paths);
        }
        self.has_changed |= !is_at_rest;
        is_at_rest
    }

    /// Makes the next poll report a change.
    pub fn look_again(&mut self) {
        self.has_changed = true;
    }

    fn look(&mut self) -> bool {
        let stamps: Vec<_> = self.paths.iter().map(|path| stamp(path)).collect();
        std::mem::replace(&mut self.stamps, stamps) != self.stamps
    }
}
