//! Keeps the newest good configuration in force: follows its files and its ConfigMap, and remembers it for the next
//! start. docs/reference/reload.md describes the behaviour.

mod backlog;
mod cluster;
mod data_dir_record;
mod last_good;
mod layout;
mod opener;
mod reader;
mod redact;
mod reloader;
mod standby;
mod start;
mod watch;
mod writers;

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::load::{Loaded, Origin};
use crate::options::Report;
pub use backlog::Backlog;
pub use cluster::ClusterOptions;
pub use layout::Layout;
pub use opener::open_to_drain;
pub use standby::OperatorPorts;
pub use start::{Follower, Started, start};

pub type LayOut = Arc<dyn Fn(&Loaded) -> Result<Layout, Report> + Send + Sync>;

/// Where a running server listens and keeps its data, and where a configuration would have it do so.
#[derive(Clone)]
pub struct Placement {
    /// As it was at the start.
    pub layout: Layout,
    pub lay_out: LayOut,
}

/// How the server was started, which no reload changes.
pub struct Deployment {
    pub origin: Origin,
    /// Wins over the configuration's.
    pub data_dir: Option<PathBuf>,
    /// Where a configuration would listen and keep its data.
    pub lay_out: LayOut,
    pub cluster: ClusterOptions,
    /// With these, a start that has no configuration to run waits for one, and serves them meanwhile.
    pub standby: Option<OperatorPorts>,
}

/// Something for the reloader to act on, besides a file that changed.
enum Trigger {
    Hangup,
    ConfigMap(cluster::Keys),
}
