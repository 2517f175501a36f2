use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytes::Bytes;

use crate::sinks::hbase::settings::Address;

/// What `hbase:meta` says about a region. The name holds a row key, so it is never logged.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    pub name: Bytes,
    pub start: Vec<u8>,
    /// Empty for a table's last region.
    pub end: Vec<u8>,
    pub server: Option<Address>,
}

/// A region on one server. When it moves, a new one takes its place.
pub struct Region {
    pub location: Location,
    /// The location must be looked up before it is used again.
    is_stale: AtomicBool,
    health: Mutex<Health>,
}

#[derive(Default)]
pub struct Health {
    pub speed: Speed,
    /// Writes that the region should have answered by now. While there is one, no other is sent.
    pub overdue: usize,
}

/// How the region's last write went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Speed {
    /// It shares a request with the server's other regions.
    #[default]
    Normal,
    /// It gets a request of its own, because a server handles a request's regions one after another.
    Slow,
    /// It gets one write at a time.
    Silent,
}

impl Location {
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.start <= *key && self.ends_after(key)
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.is_empty() || *key < *self.end
    }
}

impl Region {
    pub fn new(location: Location) -> Self {
        Self { location, is_stale: false.into(), health: Mutex::default() }
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed) || self.location.server.is_none()
    }

    pub fn set_stale(&self, is_stale: bool) {
        self.is_stale.store(is_stale, Ordering::Relaxed);
    }

    pub fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
