//! Which sinks an operator has paused. The data directory keeps their names for the next start.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::state_file;
use crate::config::Config;

const FILE: &str = "paused.json";

pub struct Pauses {
    path: PathBuf,
    sinks: BTreeSet<String>,
}

impl Pauses {
    pub fn open(data_dir: &Path) -> Self {
        let path = data_dir.join(FILE);
        Self { sinks: state_file::restore(&path).unwrap_or_default(), path }
    }

    pub fn contains(&self, sink: &str) -> bool {
        self.sinks.contains(sink)
    }

    /// Nothing changes unless it is saved.
    pub fn set(&mut self, sink: &str, is_paused: bool) -> io::Result<()> {
        let mut sinks = self.sinks.clone();
        if if is_paused { sinks.insert(sink.into()) } else { sinks.remove(sink) } {
            state_file::try_save(&self.path, &sinks)?;
            self.sinks = sinks;
        }
        Ok(())
    }

    /// A sink that takes over another's backlog takes over its pause.
    pub(super) fn follow_renames(&mut self, config: &Config) {
        for sink in &config.sinks {
            let is_gone = |former: &&String| config.sinks.iter().all(|other| other.name != **former);
            if sink.options.renamed_from.as_ref().filter(is_gone).is_some_and(|former| self.sinks.remove(former)) {
                self.sinks.insert(sink.name.clone());
                state_file::save(&self.path, &self.sinks);
            }
        }
    }
}
