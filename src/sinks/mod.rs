//! Where events go. A sink fills a [`Batch`] and makes one attempt at writing it. When a batch starts, retries,
//! back-off, dead letters and metrics belong to delivery, and are the same for every sink.

mod batch;
mod group;
pub mod hbase;
pub mod kafka;
mod logger;
mod null;

use std::any::Any;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::java::bytes;
use crate::options::Catalog;
pub use batch::{Batch, Cell, Change, DeadEvent, Input, NotAdded, Part, Report, Slot, WaitingEvent};
pub use group::Group;

pub const DEFAULT_TYPE: &str = "hbase";

/// The types of sink that a configuration can name.
pub fn catalog() -> Catalog<Arc<dyn Sink>, ()> {
    let mut catalog = Catalog::new("sink");
    catalog.register(hbase::NAMES, hbase::build);
    catalog.register(kafka::NAMES, kafka::build);
    catalog.register(logger::NAMES, logger::build);
    catalog.register(null::NAMES, null::build);
    catalog
}

/// Building one has no effect: commands and the playground build sinks that are never opened, and fill their batches.
#[async_trait::async_trait]
pub trait Sink: Any + Send + Sync {
    /// An empty batch, which will be offered up to `events`.
    fn new_batch(self: Arc<Self>, events: usize) -> Box<dyn Batch>;

    /// The other system that it writes to, if there is one.
    fn destination(&self) -> Option<Destination> {
        None
    }

    /// With those that take over from it or share its batches.
    fn all_destinations(&self) -> Vec<Destination> {
        self.destination().into_iter().collect()
    }

    /// The type of its serializer, if it has one.
    fn serializer(&self) -> Option<&'static str> {
        None
    }

    /// What it stores in a `family:qualifier`, if its configuration says so.
    fn cell_type(&self, _column: &[u8]) -> Option<bytes::Type> {
        None
    }

    /// Comes before any attempt, [`Sink::check`] or [`Sink::reach`]. It must not wait for the destination.
    fn open(&self, _resources: &Resources) {}

    /// Asks the destination whether it would take writes. Writes nothing.
    async fn check(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Fails if a batch could not even be sent. It should cost no round trip while a connection is open.
    async fn reach(&self) -> Result<(), String> {
        Ok(())
    }

    /// Like [`Sink::check`], for `validate --connect`, on a sink that is not open.
    async fn diagnose(&self) -> Diagnosis {
        Diagnosis::default()
    }

    /// Whether `other`, which has the same options, also found the same in the files that they name.
    fn has_read_the_same(&self, _other: &dyn Sink) -> bool {
        true
    }

    /// Whether a batch's events are best written with one timestamp.
    fn shares_timestamps(&self) -> bool {
        false
    }
}

/// For `status`, the log and traces.
#[derive(Debug, Clone)]
pub struct Destination {
    /// Such as "HBase".
    pub system: &'static str,
    pub address: String,
    pub table: String,
    /// It lies in the data directory, where `millrace scan` reads it.
    pub is_embedded: bool,
}

/// Why events must wait. It is logged, so it quotes no event.
#[derive(Debug, Clone)]
pub struct Error {
    pub message: String,
    /// Trying again will not help by itself.
    pub needs_operator: bool,
}

/// What `validate --connect` found.
#[derive(Default, serde::Serialize)]
pub struct Diagnosis {
    /// The server that answered.
    pub reached: Option<String>,
    pub version: Option<String>,
    /// Whom the sink writes as.
    pub user: Option<String>,
    /// What was found to be there, and to take writes.
    pub writable: Option<String>,
    pub error: Option<String>,
    /// For the destination's shell, to make what is missing.
    pub statements: Vec<String>,
}

/// What an instance's sinks share, across reloads.
pub struct Resources {
    pub data_dir: PathBuf,
    shared: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Resources {
    pub fn new(data_dir: PathBuf) -> Self {
        Self { data_dir, shared: Mutex::default() }
    }

    /// The instance's one value of this type.
    pub fn shared<T: Any + Send + Sync>(&self, make: impl FnOnce() -> T) -> Arc<T> {
        let mut shared = self.shared.lock().unwrap();
        shared.iter().find_map(|value| value.clone().downcast().ok()).unwrap_or_else(|| {
            let value = Arc::new(make());
            shared.push(value.clone());
            value
        })
    }
}
