//! The letters that were there at one moment, so that what a person confirms is what was counted.

use std::{fmt, io};

use crate::event::{Identity, now_millis};
use crate::spool::Spool;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Cutoff {
    /// A later run may use the files' numbers again. It is 0 for the table, which needs only the time.
    run: u32,
    /// The newest file of letters.
    pub last_file: u64,
    /// When it was made, which a filter's ages count back from. In milliseconds since the epoch.
    pub at: i64,
}

fn this_run() -> u32 {
    Identity::reserve(0, 0).run as u32 | 1
}

impl Cutoff {
    /// It holds on every instance.
    pub fn of_table() -> Self {
        Self { run: 0, last_file: 0, at: now_millis() }
    }

    pub fn of_disk(spool: &Spool) -> io::Result<Self> {
        Ok(Self { run: this_run(), last_file: spool.seal_letters()?, at: now_millis() })
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let parts: Option<Vec<_>> = text.trim().split('-').map(|part| u64::from_str_radix(part, 16).ok()).collect();
        match parts.as_deref() {
            Some(&[run, last_file, at]) if run == 0 || run == u64::from(this_run()) => {
                Ok(Self { run: run as u32, last_file, at: at as i64 })
            }
            Some([_, _, _]) => Err("that dry run was before a restart, or on another instance; make a new one".into()),
            _ => Err(format!("{text:?} is not the upTo of a dry run")),
        }
    }
}

impl fmt::Display for Cutoff {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:x}-{:x}-{:x}", self.run, self.last_file, self.at)
    }
}
