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
const RETRIES: u32 = 2;
const UNAUTHORIZED: u16 = 401;
const FORBIDDEN: u16 = 403;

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

    /// Whether no pod is going to use this data directory.
    pub async fn is_removed(&self) -> anyhow::Result<bool> {
        let mut failures = 0;
        loop {
            let answer = match self.place {
                Place::Claim(ordinal) => self.replicas().await.map(|replicas| ordinal >= replicas),
                Place::Node => self.find(DAEMON_SET).await.map(|found| found.is_none()),
                Place::Elsewhere => Ok(false),
            };
            match answer {
                // The role has gone with the release.
                Err(error) if status_of(&error) == Some(FORBIDDEN) => return Ok(true),
                Err(_) if failures < RETRIES => failures += 1,
                answer => return answer,
            }
        }
    }

    /// Returns when the spool is empty, a pod is going to take it over, or this one is deleted by force. It also waits
    /// for a sink that is paused.
    pub async fn drain_while_removed(&self, instance: &Instance) {
        if instance.pending() == 0 || !self.is_removed().await.unwrap_or(false) {
            return;
        }
        tracing::warn!(pending = instance.pending(), "no pod will take over these events; delivering them first");
        let mut recorded = None;
        while instance.pending() > 0 {
            let contents = Contents::of(instance);
            if recorded != Some(contents) && self.record(Some(contents)).await.is_ok() {
                recorded = Some(contents);
            }
            sleep(LOOK_EVERY).await;
            match self.is_removed().await {
                Ok(false) => return,
                // The kubelet does not shorten a grace period that has begun, but the pod's token ends with the pod.
                Err(error) if status_of(&error) == Some(UNAUTHORIZED) => return,
                _ => {}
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
