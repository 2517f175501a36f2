//! Keeps the newest good configuration in force: follows its files and its ConfigMap, and remembers it for the next
//! start. docs/reference/reload.md describes the behaviour.

mod cluster;
mod data_dir_record;
mod last_good;
mod layout;
mod reader;
mod redact;
mod reloader;
mod start;
mod watch;
mod writers;

use std::path::PathBuf;

use crate::config::load::{Loaded, Origin};
use crate::options::Report;
pub use cluster::ClusterOptions;
pub use layout::Layout;
pub use start::{Follower, Started, start};

pub type LayOut = Box<dyn Fn(&Loaded) -> Result<Layout, Report> + Send>;

/// How the server was started, which no reload changes.
pub struct Deployment {
    pub origin: Origin,
    /// Wins over the configuration's.
    pub data_dir: Option<PathBuf>,
    /// Where a configuration would listen and keep its data.
    pub lay_out: LayOut,
    pub cluster: ClusterOptions,
}

/// Something for the reloader to act on, besides a file that changed.
enum Trigger {
    Hangup,
    ConfigMap(cluster::Keys),
}
