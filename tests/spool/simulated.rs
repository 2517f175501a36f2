//! A disk in memory that keeps only what was synced. `kill -9` leaves the page cache alone, so it cannot show a
//! missing fsync.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex, MutexGuard};

use fastrand::Rng;
use millrace::spool::disk::{Disk, File};

/// Far smaller than a real one, so that even short writes tear.
const SECTOR: usize = 32;

/// Takes a name away, gives one to a file, or both at once.
type NameChange = (Option<String>, Option<(String, usize)>);

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    files: Vec<Contents>,
    names: BTreeMap<String, usize>,
    durable_names: BTreeMap<String, usize>,
    unsynced_names: Vec<NameChange>,
    /// The process dies at this many more changes: that one and all later ones fail.
    pub dies_in: Option<usize>,
    /// The change after this many more fails, once.
    pub fails_in: Option<usize>,
    pub syncs_fail: bool,
    pub bytes_read: usize,
    /// Syncs of files whose name ends like this do nothing. "/" is the directory.
    pub ignored_sync: Option<&'static str>,
}

#[derive(Default, Clone)]
struct Contents {
    bytes: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

#[derive(Clone)]
enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

struct Handle {
    disk: SimulatedDisk,
    file: usize,
    name: String,
}

impl Change {
    fn apply(&self, bytes: &mut Vec<u8>) {
        let grow =
            |bytes: &mut Vec<u8>, size: usize| bytes.extend_from_slice(&vec![0; size.saturating_sub(bytes.len())]);
        match self {
            Self::Truncate(size) => {
                bytes.truncate(*size);
                grow(bytes, *size);
            }
            Self::Write(offset, data) => {
                grow(bytes, offset + data.len());
                bytes[*offset..][..data.len()].copy_from_slice(data);
            }
        }
    }
}

impl SimulatedDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Keeps any part of what was not synced.
    pub fn lose_power(&self, random: &mut Rng) {
        let state = &mut *self.state();
        for (removed, added) in std::mem::take(&mut state.unsynced_names).into_iter().filter(|_| random.bool()) {
            removed.and_then(|name| state.durable_names.remove(&name));
            state.durable_names.extend(added);
        }
        state.names = state.durable_names.clone();
        for file in state.files.iter_mut().filter(|file| !file.unsynced.is_empty()) {
            for change in std::mem::take(&mut file.unsynced) {
                match (random.u8(..4), change) {
                    (0, _) => {}
                    (1, Change::Write(offset, data)) => {
                        for (index, sector) in data.chunks(SECTOR).enumerate().take(64).filter(|_| random.bool()) {
                            Change::Write(offset + index * SECTOR, sector.into()).apply(&mut file.durable);
                        }
                    }
                    (2, Change::Write(offset, data)) => {
                        Change::Write(offset, data[..random.usize(..=data.len())].into()).apply(&mut file.durable)
                    }
                    (_, change) => change.apply(&mut file.durable),
                }
            }
            file.bytes = file.durable.clone();
        }
    }

    pub fn copy(&self) -> Self {
        let state = self.state();
        Self(Arc::new(Mutex::new(State { files: state.files.clone(), names: state.names.clone(), ..State::default() })))
    }

    pub fn names(&self, extension: &str) -> Vec<String> {
        self.list().unwrap().into_iter().filter(|name| name.ends_with(extension)).collect()
    }

    /// Lets `change` at a file's bytes.
    pub fn edit<T>(&self, name: &str, change: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let state = &mut *self.state();
        change(&mut state.files[state.names[name]].bytes)
    }

    fn handle(&self, file: usize, name: &str) -> io::Result<Box<dyn File>> {
        Ok(Box::new(Handle { disk: self.clone(), file, name: name.into() }))
    }
}

impl State {
    pub fn is_dead(&self) -> bool {
        self.dies_in == Some(0)
    }

    fn step(&mut self) -> io::Result<()> {
        self.dies_in = self.dies_in.map(|steps| steps.saturating_sub(1));
        let fails = self.fails_in == Some(0);
        self.fails_in = self.fails_in.and_then(|steps| steps.checked_sub(1));
        if fails || self.is_dead() { Err(io::Error::other("injected fault")) } else { Ok(()) }
    }

    /// Says whether the sync counts.
    fn sync_step(&mut self, name: &str) -> io::Result<bool> {
        self.step()?;
        if self.syncs_fail {
            return Err(io::Error::other("injected fsync failure"));
        }
        Ok(self.ignored_sync.is_none_or(|ending| !name.ends_with(ending)))
    }

    fn change(&mut self, file: usize, change: Change) {
        change.apply(&mut self.files[file].bytes);
        self.files[file].unsynced.push(change);
    }
}

impl Disk for SimulatedDisk {
    fn create(&self, name: &str) -> io::Result<Box<dyn File>> {
        let state = &mut *self.state();
        state.step()?;
        if !state.names.contains_key(name) {
            state.names.insert(name.into(), state.files.len());
            state.unsynced_names.push((None, Some((name.into(), state.files.len()))));
            state.files.push(Contents::default());
        }
        state.change(state.names[name], Change::Truncate(0));
        self.handle(state.names[name], name)
    }

    fn open(&self, name: &str) -> io::Result<Box<dyn File>> {
        self.handle(*self.state().names.get(name).ok_or(ErrorKind::NotFound)?, name)
    }

    fn list(&self) -> io::Result<Vec<String>> {
        Ok(self.state().names.keys().cloned().collect())
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let state = &mut *self.state();
        state.step()?;
        let file = state.names.remove(from).ok_or(ErrorKind::NotFound)?;
        state.names.insert(to.into(), file);
        state.unsynced_names.push((Some(from.into()), Some((to.into(), file))));
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let state = &mut *self.state();
        state.step()?;
        state.names.remove(name);
        state.unsynced_names.push((Some(name.into()), None));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.state();
        if state.sync_step("/")? {
            state.durable_names = state.names.clone();
            state.unsynced_names.clear();
        }
        Ok(())
    }
}

impl File for Handle {
    fn size(&self) -> io::Result<u64> {
        Ok(self.disk.state().files[self.file].bytes.len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let state = &mut *self.disk.state();
        let mut rest = state.files[self.file].bytes.get(offset as usize..).unwrap_or_default();
        io::Read::read(&mut rest, buffer).inspect(|count| state.bytes_read += count)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let state = &mut *self.disk.state();
        let was_dead = state.is_dead();
        let result = state.step();
        if !was_dead {
            let written = if result.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
            state.change(self.file, Change::Write(offset as usize, written.into()));
        }
        result
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let state = &mut *self.disk.state();
        state.step().map(|()| state.change(self.file, Change::Truncate(size as usize)))
    }

    fn sync(&self) -> io::Result<()> {
        let state = &mut *self.disk.state();
        if state.sync_step(&self.name)? {
            let file = &mut state.files[self.file];
            std::mem::take(&mut file.unsynced).iter().for_each(|change| change.apply(&mut file.durable));
        }
        Ok(())
    }
}
