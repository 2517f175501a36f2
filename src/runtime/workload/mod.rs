//! The StatefulSet or DaemonSet that a data volume belongs to. It tells a pod that is being replaced from one that is
//! being removed. The second has no successor, so it stays until its backlog is delivered.

mod api;
mod volumes;

use std::time::Duration;

use anyhow::Context;
use serde_json::Value;
use tokio::time::sleep;

use super::instance::Instance;
use api::{Api, DAEMON_SET, Kind, STATEFUL_SET, status_of};
pub use volumes::{Contents, StrandedVolume};

const LOOK_EVERY: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Default, clap::Args)]
pub struct WorkloadOptions {
    /// The chart's StatefulSet. A pod that it removes delivers its backlog first, and its stranded volumes are reported
    #[arg(long, env = "MILLRACE_STATEFUL_SET", value_name = "NAME", hide_short_help = true)]
    pub stateful_set: Option<String>,
    /// The chart's DaemonSet. Once that is deleted, a pod delivers its backlog before it stops
    #[arg(long, env = "MILLRACE_DAEMON_SET", value_name = "NAME", hide_short_help = true)]
    #[arg(conflicts_with = "stateful_set")]
    pub daemon_set: Option<String>,
}

pub struct Workload {
    api: Api,
    name: String,
    place: Place,
}

/// Where this process's data directory is.
#[derive(Clone, Copy)]
enum Place {
    /// On the StatefulSet's claim with this ordinal.
    Claim(u64),
    /// On a node of the DaemonSet.
    Node,
    /// In a pod that has taken the StatefulSet's place, and only reports its volumes.
    Elsewhere,
}

impl Workload {
    /// `pod` is the one that the data directory belongs to.
    pub async fn join(options: &WorkloadOptions, pod: Option<&str>) -> anyhow::Result<Option<Self>> {
        let (name, place) = match (&options.stateful_set, &options.daemon_set) {
            (Some(name), _) => (name, pod.and_then(|pod| ordinal(pod, name)).map_or(Place::Elsewhere, Place::Claim)),
            (None, Some(name)) => (name, Place::Node),
            (None, None) => return Ok(None),
        };
        let api = Api::connect().await.context("no access to the Kubernetes API; mount the service account's token")?;
        Ok(Some(Self { api, name: name.clone(), place }))
    }

    /// Whether no pod is going to use this data directory. `None` if the API server does not tell.
    pub async fn is_removed(&self) -> Option<bool> {
        let is_removed = match self.place {
            Place::Claim(ordinal) => self.replicas().await.map(|replicas| ordinal >= replicas),
            Place::Node => self.find(DAEMON_SET).await.map(|found| found.is_none()),
            Place::Elsewhere => Ok(false),
        };
        // Deleting a release's manifests also deletes the pod's account and its role.
        is_removed.map_or_else(|error| matches!(status_of(&error), Some(401 | 403)).then_some(true), Some)
    }

    /// Returns when the spool is empty, or when a pod is going to take it over. It also waits for a sink that is paused.
    pub async fn drain_while_removed(&self, instance: &Instance) {
        if instance.pending() == 0 || self.is_removed().await != Some(true) {
            return;
        }
        tracing::warn!(pending = instance.pending(), "no pod will take over these events; delivering them first");
        let mut recorded = None;
        loop {
            let contents = Contents::of(instance);
            if recorded != Some(contents) && self.record(Some(contents)).await.is_ok() {
                recorded = Some(contents);
            }
            sleep(LOOK_EVERY).await;
            if instance.pending() == 0 || self.is_removed().await == Some(false) {
                return;
            }
        }
    }

    async fn replicas(&self) -> anyhow::Result<u64> {
        Ok(self.find(STATEFUL_SET).await?.and_then(|found| found["spec"]["replicas"].as_u64()).unwrap_or(0))
    }

    async fn find(&self, kind: Kind) -> anyhow::Result<Option<Value>> {
        Ok(self.api.get(kind, &self.name).await?.filter(|found| found["metadata"]["deletionTimestamp"].is_null()))
    }
}

/// The number in `name`, if that is `prefix` and a number.
fn ordinal(name: &str, prefix: &str) -> Option<u64> {
    name.strip_prefix(prefix)?.strip_prefix('-')?.parse().ok()
}
