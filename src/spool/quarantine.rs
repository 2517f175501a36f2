//! Damaged bytes are copied aside, where they outlive their segment and a person can look at them.

use std::collections::HashSet;
use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use super::disk::{Disk, write_durably};
use super::scan::Scan;

const EXTENSION: &str = ".damaged";
const MAX_FILES: usize = 16;
const MAX_FILE_BYTES: usize = 1 << 20;

pub(super) struct Quarantine {
    /// Several readers can meet the same damage, in this run and the next.
    seen: Mutex<HashSet<String>>,
    count: AtomicU64,
}

impl Quarantine {
    pub fn new(names: &[String]) -> Self {
        let seen = names.iter().filter(|name| name.ends_with(EXTENSION)).cloned().collect();
        Self { seen: Mutex::new(seen), count: AtomicU64::new(0) }
    }

    /// How many damaged places this run has found.
    pub fn count(&self) -> u64 {
        self.count.load(Ordering::Relaxed)
    }

    /// Takes the damage that `scan` has passed over in the file `name`.
    pub fn set_aside(&self, disk: &dyn Disk, name: &str, scan: &mut Scan) -> io::Result<()> {
        for damage in std::mem::take(&mut scan.damage) {
            let copy = format!("{name}.{}{EXTENSION}", damage.start);
            let mut seen = self.seen.lock().unwrap();
            if !seen.insert(copy.clone()) {
                continue;
            }
            self.count.fetch_add(1, Ordering::Relaxed);
            let bytes = damage.end - damage.start;
            let mut contents = vec![0; MAX_FILE_BYTES.min(bytes as usize)];
            let length = scan.file().read_at(&mut contents, damage.start)?;
            // A full disk must not keep the good events from being delivered.
            let kept = seen.len() <= MAX_FILES && write_durably(disk, &copy, &contents[..length]).is_ok();
            let copy = kept.then_some(copy);
            tracing::warn!(
                file = name,
                offset = damage.start,
                bytes,
                copy,
                "passing over damaged or unfinished data in the spool"
            );
        }
        Ok(())
    }

    /// For events that are gone from `place` with no damaged bytes to show for it, as from a file that was emptied.
    pub fn count_missing_events(&self, place: &str) {
        let mut seen = self.seen.lock().unwrap();
        if !seen.iter().any(|damage| damage.starts_with(place)) {
            seen.insert(place.to_owned());
            self.count.fetch_add(1, Ordering::Relaxed);
            tracing::warn!(place, "events are missing from the spool: a file was cut, emptied or deleted");
        }
    }

    pub fn count_damaged_cursor(&self, name: &str) {
        self.count.fetch_add(1, Ordering::Relaxed);
        tracing::warn!(file = name, "a cursor is lost, so its sink starts over and may write some events again");
    }
}
