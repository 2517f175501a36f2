//! Whether a configuration can take over the events that wait. Each needs a sink, and those that were accepted for HBase
//! or Kafka must not end in the embedded store, the log or nowhere because an old or empty configuration came back.

use std::path::Path;
use std::sync::Arc;

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use crate::config::{Config, SinkConfig};
use crate::runtime::instance::{Instance, RunningSink, state_file};
use crate::sinks::Group;
use crate::spool::disk::Disk;
use crate::spool::{AssignError, ChannelId, Spool};

/// The channels and names of the sinks that last wrote to another system.
const FILE: &str = "remote-sinks.json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    sink: String,
    pending: u64,
    /// It was accepted for another system.
    is_remote: bool,
}

impl Backlog {
    pub fn of_each_sink(instance: &Instance) -> Vec<Self> {
        let snapshot = instance.snapshot();
        let backlog = |(sink, running): (&SinkConfig, &RunningSink)| Self {
            sink: sink.name.clone(),
            pending: running.handle.pending(),
            is_remote: is_remote(sink),
        };
        snapshot.config().sinks.iter().zip(&snapshot.sinks).map(backlog).collect()
    }

    pub fn check(&self, next: &Config) -> anyhow::Result<()> {
        let Self { sink, pending, is_remote } = self;
        if *pending == 0 {
            return Ok(());
        }
        ensure!(successor(sink, next).is_some(), AssignError::Backlog { sink: sink.clone(), pending: *pending });
        ensure!(
            !(*is_remote && would_divert(sink, next)),
            "the sink {sink} still has {pending} events for a real cluster, which this configuration would not send \
             there; keep its destination until they are written, or ask for them with `renamedFrom: {sink}`"
        );
        Ok(())
    }
}

/// For [`check_stopped`].
pub(super) fn save_remote_sinks(instance: &Instance) {
    let snapshot = instance.snapshot();
    let remote = snapshot.config().sinks.iter().zip(&snapshot.sinks).filter(|(sink, _)| is_remote(sink));
    let remote: Vec<_> = remote.map(|(sink, running)| (running.handle.channel.id, &sink.name)).collect();
    state_file::save(&instance.data_dir.join(FILE), &remote);
}

/// Fails if `next` would divert a backlog that is on `disk`. Opening the instance finds one that has no sink.
pub(super) fn check_stopped(disk: Arc<dyn Disk>, data_dir: &Path, next: &Config) -> anyhow::Result<()> {
    let mut remote: Vec<(ChannelId, String)> = state_file::restore(&data_dir.join(FILE)).unwrap_or_default();
    remote.retain(|(_, sink)| would_divert(sink, next));
    if remote.is_empty() {
        return Ok(());
    }
    let spool = Spool::open(disk, next.spool_limits())?;
    remote.into_iter().try_for_each(|(id, sink)| {
        let pending = spool.channel(id).map_or(0, |channel| spool.backlog(&channel));
        Backlog { sink, pending, is_remote: true }.check(next)
    })
}

fn is_remote(sink: &SinkConfig) -> bool {
    Group::first_of(sink.sink.clone()).destination().is_some_and(|destination| !destination.is_embedded)
}

fn asks_for(sink: &SinkConfig, name: &str) -> bool {
    sink.options.renamed_from.as_deref() == Some(name)
}

fn successor<'c>(name: &str, next: &'c Config) -> Option<&'c SinkConfig> {
    next.sinks.iter().find(|sink| sink.name == name).or_else(|| next.sinks.iter().find(|sink| asks_for(sink, name)))
}

fn would_divert(name: &str, next: &Config) -> bool {
    successor(name, next).is_some_and(|sink| !is_remote(sink) && !asks_for(sink, name))
}
