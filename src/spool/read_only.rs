//! A spool that is only looked at. It is recovered like any other, on a disk that forgets every write.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use super::disk::{Disk, File, names_in};
use super::{Limits, Spool, WhenFull};

/// An instance that runs there may remove a file between the listing and its opening.
const ATTEMPTS: usize = 5;

struct ReadOnlyDirectory(PathBuf);

/// Empty if it was to be created.
struct ReadOnlyFile(Option<fs::File>);

impl Spool {
    /// Takes no lock, and changes nothing in `directory`.
    pub fn open_read_only(directory: &Path) -> io::Result<Arc<Self>> {
        let limits = Limits { max_bytes: u64::MAX, when_letters_full: WhenFull::Refuse };
        let open = || Self::open(Arc::new(ReadOnlyDirectory(directory.into())), limits);
        let is_final = |result: &io::Result<_>| !result.as_ref().is_err_and(|it| it.kind() == io::ErrorKind::NotFound);
        (1..ATTEMPTS).map(|_| open()).find(is_final).unwrap_or_else(open)
    }
}

impl Disk for ReadOnlyDirectory {
    fn create(&self, _: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(ReadOnlyFile(None)))
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(ReadOnlyFile(Some(fs::File::open(self.0.join(name))?))))
    }

    fn list(&self) -> io::Result<Vec<String>> {
        names_in(&self.0)
    }

    fn rename(&self, _: &str, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn remove(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}

impl File for ReadOnlyFile {
    fn size(&self) -> io::Result<u64> {
        self.0.as_ref().map_or(Ok(0), File::size)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.as_ref().map_or(Ok(0), |file| file.read_at(buffer, offset))
    }

    fn write_at(&self, _: &[u8], _: u64) -> io::Result<()> {
        Ok(())
    }

    fn truncate(&self, _: u64) -> io::Result<()> {
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        Ok(())
    }
}
