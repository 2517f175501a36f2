//! The few file operations that the spool needs, so that tests can put a disk that loses power in their place.

use std::fs::{self, DirBuilder, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// One flat directory. Changes to its names are durable only after [`Disk::sync`].
pub trait Disk: Send + Sync {
    /// Creates a file, or empties the one that is there.
    fn create(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn open(&self, name: &str) -> io::Result<Box<dyn File>>;
    fn list(&self) -> io::Result<Vec<String>>;
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Succeeds if there is no such file.
    fn remove(&self, name: &str) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// Changes to a file are durable only after [`File::sync`].
pub trait File: Send + Sync {
    fn size(&self) -> io::Result<u64>;
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn truncate(&self, size: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// A private directory, locked against other processes for as long as this value lives.
pub struct Directory {
    path: PathBuf,
    handle: fs::File,
}

impl Directory {
    pub fn lock(path: &Path) -> io::Result<Self> {
        let created = path.ancestors().take_while(|ancestor| !ancestor.exists()).count();
        DirBuilder::new().recursive(true).mode(0o700).create(path)?;
        for parent in path.canonicalize()?.ancestors().skip(1).take(created) {
            fs::File::open(parent)?.sync_all()?;
        }
        let handle = fs::File::open(path)?;
        match handle.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), handle }),
            Err(TryLockError::WouldBlock) => {
                Err(io::Error::new(ErrorKind::ResourceBusy, "another millrace process is using it"))
            }
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    fn open_with(&self, name: &str, create: bool) -> io::Result<Box<dyn File>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(create).truncate(create).mode(0o600);
        Ok(Box::new(options.open(self.path.join(name))?))
    }
}

impl Disk for Directory {
    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open_with(name, true)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.open_with(name, false)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        names_in(&self.path)
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.path.join(from), self.path.join(to))
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        if_found(fs::remove_file(self.path.join(name))).map(drop)
    }

    fn sync(&self) -> io::Result<()> {
        self.handle.sync_all()
    }
}

impl File for fs::File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.write_all_at(bytes, offset)
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        self.set_len(size)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

pub(super) fn names_in(directory: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Writes a whole file and makes both its contents and its name durable, or else removes it.
pub(super) fn write_durably(disk: &dyn Disk, name: &str, bytes: &[u8]) -> io::Result<Box<dyn File>> {
    let write = || {
        let file = disk.create(name)?;
        file.write_at(bytes, 0)?;
        file.sync()?;
        disk.sync()?;
        Ok(file)
    };
    write().inspect_err(|_| _ = disk.remove(name))
}

/// A family of files named `<number>.<extension>`.
#[derive(Clone, Copy)]
pub(super) struct Series(pub &'static str);

impl Series {
    pub fn name(self, number: u64) -> String {
        format!("{number:012}.{}", self.0)
    }

    /// The numbers of the family's members among `names`, ascending.
    pub fn numbers(self, names: &[String]) -> Vec<u64> {
        let number = |name: &String| name.strip_suffix(self.0)?.strip_suffix('.')?.parse().ok();
        let mut numbers: Vec<u64> = names.iter().filter_map(number).collect();
        numbers.sort_unstable();
        numbers
    }
}
