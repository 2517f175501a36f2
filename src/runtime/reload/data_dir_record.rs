//! Where each Flume agent keeps its data. Nobody chose that directory: it follows from the file's path, its channels and
//! the working directory, so a change to any of them could leave a backlog behind unnoticed. The notes lie in the user's
//! home, the one place that such a change does not move.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf, absolute};

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::flume;
use crate::config::load::Loaded;
use crate::runtime::instance::{Instance, state_file};
use crate::spool::{self, Spool};

const RECORDS: &str = ".local/state/millrace/agents";

#[derive(Serialize, Deserialize)]
pub struct DataDirRecord {
    agent: String,
    file: PathBuf,
    data_dir: PathBuf,
}

impl DataDirRecord {
    /// `None` unless the configuration is a properties file.
    pub fn of(loaded: &Loaded, data_dir: &Path) -> Option<Self> {
        let (file, (text, _)) = (loaded.origin.file.as_deref()?, loaded.texts());
        let agent = flume::is_properties(file, &text).then(|| flume::agent_name(&text, &loaded.origin.launch))??;
        Some(Self { agent, file: absolute(file).ok()?, data_dir: absolute(data_dir).ok()? })
    }

    /// Fails if the agent has changed its directory, and events still wait in the one before.
    pub fn check_nothing_is_left_behind(&self, limits: spool::Limits) -> anyhow::Result<()> {
        let records = read_records();
        if records.iter().any(|(_, record)| record.data_dir == self.data_dir) {
            return Ok(());
        }
        for (path, Self { agent, file, data_dir }) in records.iter().filter(|(_, record)| record.agent == self.agent) {
            if !data_dir.join(spool::DIRECTORY).is_dir() {
                _ = fs::remove_file(path);
            } else if *file != self.file && file.is_file() {
                // Many agents are called `a1`, so this is more likely another one than a copy.
                tracing::warn!(
                    "the agent {agent} of {file:?} keeps its events in {data_dir:?}; if this one replaces it, \
                     deliver them with: millrace drain --data-dir {data_dir:?} -c {file:?} -n {agent}"
                );
            // A directory that is locked has a process to deliver it.
            } else if let Ok(disk) = Instance::lock(data_dir) {
                let spool = Spool::open(disk, limits)?;
                let (pending, letters) = (spool.pending(), spool.letter_count());
                ensure!(
                    pending == 0,
                    "the agent {agent} of {file:?} left {pending} undelivered event(s) in {data_dir:?}, and its data \
                     directory would now be {:?}; keep the old one with --data-dir {data_dir:?}, or first deliver \
                     them with: millrace drain --data-dir {data_dir:?} -c {:?} -n {agent}",
                    self.data_dir,
                    self.file
                );
                if letters > 0 {
                    tracing::warn!(letters, "dead letters stay in {data_dir:?}; name it with --data-dir to reach them");
                }
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    pub fn save(&self) {
        let created = records_directory().filter(|it| DirBuilder::new().recursive(true).mode(0o700).create(it).is_ok());
        let Some(directory) = created else {
            return tracing::warn!(
                "cannot write to ~/{RECORDS}, so a change of the data directory would go unnoticed; name it with --data-dir"
            );
        };
        let digest = Sha256::digest(self.data_dir.as_os_str().as_encoded_bytes());
        state_file::save(&directory.join(format!("{}.json", hex::encode(&digest[..8]))), self);
    }
}

fn records_directory() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(RECORDS))
}

fn read_records() -> Vec<(PathBuf, DataDirRecord)> {
    let entries = records_directory().into_iter().flat_map(fs::read_dir).flatten().flatten();
    let paths = entries.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    paths.filter_map(|path| state_file::restore(&path).map(|record| (path, record))).collect()
}
