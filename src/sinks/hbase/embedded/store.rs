use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use redb::{CompactionError, CompactionMode, Database, ReadableDatabase, Table, WriteTransaction};

use super::format::{self, Cells, Key, StoreError, Version};
use super::run;
use crate::options::Size;
use crate::sinks::hbase::{Error, Rows};

/// The writing side of the file. Every method blocks.
pub struct Store {
    data_dir: PathBuf,
    database: Mutex<Option<Database>>,
    /// The disk that the file took after it was last compacted.
    compacted_bytes: AtomicU64,
}

impl Store {
    pub fn new(data_dir: &Path) -> Self {
        Self { data_dir: data_dir.into(), database: Mutex::default(), compacted_bytes: 0.into() }
    }

    pub(super) fn put(&self, table: &str, rows: &Rows, timestamp: i64) -> Result<(), Error> {
        self.change(table, |stored| {
            run::write(stored, rows, timestamp, &mut |_, old, new| {
                if new.timestamp >= old.timestamp {
                    *old = new.clone();
                }
            })
        })
    }

    /// Returns the rows whose cells are no counters.
    pub(super) fn increment(&self, table: &str, rows: &Rows) -> Result<Vec<usize>, Error> {
        let (mut refused, now) = (Vec::new(), jiff::Timestamp::now().as_millisecond());
        let number = |cell: &run::Cell<'_>| cell.value[..].try_into().ok().map(i64::from_be_bytes);
        let changed = self.change(table, |stored| {
            run::write(stored, rows, now, &mut |row, old, new| match number(old).zip(number(new)) {
                Some((count, amount)) => {
                    old.timestamp = old.timestamp.max(now);
                    old.value = count.wrapping_add(amount).to_be_bytes().to_vec().into();
                }
                None => refused.push(row),
            })
        });
        refused.sort_unstable();
        changed.map(|()| refused)
    }

    /// Measures blocks, since redb extends the file far ahead of what it writes.
    pub(super) fn disk_bytes(&self) -> u64 {
        format::path(&self.data_dir).metadata().map_or(0, |file| file.blocks() * 512)
    }

    /// Fails if the file is full, even without the room that old versions of its pages take.
    pub(super) fn make_room(&self, max_bytes: Size) -> Result<(), Error> {
        let bytes = self.disk_bytes();
        if bytes < max_bytes.0 {
            return Ok(());
        }
        // Compacting reads the whole file, so a store that is truly full must not do it for every batch.
        if bytes - bytes / 4 > self.compacted_bytes.load(Ordering::Relaxed) {
            self.compact()?;
        }
        if self.disk_bytes() >= max_bytes.0 {
            let path = format::path(&self.data_dir);
            return Err(Error::Configuration(format!(
                "the embedded store is full at {max_bytes}: raise maxStoreBytes, write to a real HBase, \
                 or stop millrace and remove {}",
                path.display()
            )));
        }
        Ok(())
    }

    fn compact(&self) -> Result<(), Error> {
        self.with_database(|database| match database.compact(CompactionMode::Balanced) {
            Err(CompactionError::TransactionInProgress) => Err(StoreError::Refused(Error::Transient(
                "the embedded store is full, and cannot be compacted while another process reads it".into(),
            ))),
            result => Ok(result.map(drop)?),
        })?;
        self.compacted_bytes.store(self.disk_bytes(), Ordering::Relaxed);
        Ok(())
    }

    fn change(
        &self,
        table: &str,
        change: impl FnOnce(&mut Table<'_, Key, Version>) -> Result<(), StoreError>,
    ) -> Result<(), Error> {
        self.with_database(|database| {
            commit(database, |transaction| change(&mut transaction.open_table(Cells::new(&format::table_name(table)))?))
        })
    }

    fn with_database(&self, work: impl FnOnce(&mut Database) -> Result<(), StoreError>) -> Result<(), Error> {
        let mut slot = self.database.lock().unwrap_or_else(PoisonError::into_inner);
        let result = slot.take().map_or_else(|| self.open(), Ok).and_then(|mut database| {
            let result = work(&mut database);
            // After a failed write redb refuses all others until the file is opened again.
            if !matches!(result, Err(StoreError::Storage(_))) {
                *slot = Some(database);
            }
            result
        });
        result.map_err(|error| error.explain(&format::path(&self.data_dir)))
    }

    fn open(&self) -> Result<Database, StoreError> {
        let path = format::path(&self.data_dir);
        if !path.try_exists()? {
            self.create(&path)?;
        }
        let database = format::builder().create(path)?;
        format::check_version(&database.begin_read()?)?;
        commit(&database, |transaction| {
            transaction.open_table(format::VERSION_TABLE)?.insert((), format::VERSION)?;
            Ok(())
        })?;
        Ok(database)
    }

    /// The file gets its name only once it is whole, because redb cannot open one that a crash left half made.
    fn create(&self, path: &Path) -> Result<(), StoreError> {
        let unfinished = path.with_extension("new");
        DirBuilder::new().recursive(true).mode(0o700).create(&self.data_dir)?;
        OpenOptions::new().create(true).write(true).truncate(true).mode(0o600).open(&unfinished)?;
        drop(format::builder().create(&unfinished)?);
        std::fs::rename(unfinished, path)?;
        Ok(File::open(&self.data_dir)?.sync_all()?)
    }
}

fn commit(
    database: &Database,
    change: impl FnOnce(&WriteTransaction) -> Result<(), StoreError>,
) -> Result<(), StoreError> {
    let mut transaction = database.begin_write()?;
    // Without this, the first use after a crash reads the whole file.
    transaction.set_quick_repair(true);
    change(&transaction)?;
    Ok(transaction.commit()?)
}
