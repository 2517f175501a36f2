//! The Kubernetes API: one ConfigMap to watch, and Events that say what came of each version. Nothing here is waited
//! for, so a server runs the same while the API server is away.

mod events;
mod follow;
mod versions;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, mpsc::Sender};
use std::time::Duration;

use k8s_openapi::ByteString;
use kube::{Api, Client, Config};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinHandle;

use super::Trigger;
use crate::process::backoff::Backoff;
use crate::runtime::instance::state_file;
pub use events::Notice;
pub use versions::Versions;

const STATE_FILE: &str = "config-map.json";
/// Notices that wait for the API server. Further ones are only logged.
const MAX_WAITING: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(8) };
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(2);

/// A ConfigMap's `data` and `binaryData`.
pub type Keys = BTreeMap<String, ByteString>;

#[derive(Debug, Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
pub struct ClusterOptions {
    /// The ConfigMap that the configuration is mounted from, to watch through the Kubernetes API
    #[arg(long, env = "MILLRACE_CONFIG_MAP", value_name = "NAME")]
    pub config_map: Option<String>,
    /// This pod's name, for Events
    #[arg(long, env = "MILLRACE_POD_NAME", value_name = "NAME", hide_short_help = true)]
    pub pod_name: Option<String>,
    /// This pod's UID, by which `kubectl describe` finds its Events
    #[arg(long, env = "MILLRACE_POD_UID", value_name = "UID", hide_short_help = true)]
    pub pod_uid: Option<String>,
    /// The namespace of the pod and the ConfigMap [default: the service account's]
    #[arg(long, env = "MILLRACE_POD_NAMESPACE", value_name = "NAMESPACE", hide_short_help = true)]
    pub pod_namespace: Option<String>,
}

pub struct Cluster {
    options: ClusterOptions,
    notices: mpsc::Sender<Notice>,
    refresh: Arc<Notify>,
    task: JoinHandle<()>,
}

/// A chart sets a variable to nothing to leave it out.
fn given(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(Into::into)
}

impl Cluster {
    /// Starts watching, if `options` name a ConfigMap.
    pub(super) fn join(options: &ClusterOptions, triggers: Sender<Trigger>) -> Option<Self> {
        let name = given(&options.config_map)?;
        let ((notices, waiting), refresh) = (mpsc::channel(MAX_WAITING), Arc::new(Notify::new()));
        let (pod, refreshed) = (options.clone(), refresh.clone());
        let task = tokio::spawn(async move {
            match connect(&pod).await {
                Ok(client) => tokio::select! {
                    () = follow::config_map(Api::default_namespaced(client.clone()), &name, &triggers, &refreshed) => {}
                    () = events::publish(client, &name, &pod, waiting) => {}
                },
                Err(error) => tracing::error!(
                    cause = error.to_string(),
                    "no access to the Kubernetes API, so only the mounted files count; mount the service account's token"
                ),
            }
        });
        Some(Self { options: options.clone(), notices, refresh, task })
    }

    pub fn announce(&self, notice: Notice) {
        _ = self.notices.try_send(notice);
    }

    /// Asks the API server for the newest version, on a new request.
    pub fn refresh(&self) {
        self.refresh.notify_one();
    }

    /// Gives the waiting notices a moment to be published.
    pub async fn leave(self) {
        drop(self.notices);
        _ = tokio::time::timeout(LAST_WORDS_TIMEOUT, self.task).await;
    }

    pub fn save(&self, data_dir: &Path, versions: &Versions) {
        state_file::save(&data_dir.join(STATE_FILE), &(&self.options, versions));
    }

    /// What an earlier container of this pod knew. A new pod has a fresh mount, and so needs none of it.
    pub fn restore(&self, data_dir: &Path) -> Option<Versions> {
        let (options, versions): (ClusterOptions, Versions) = state_file::restore(&data_dir.join(STATE_FILE))?;
        (options == self.options).then_some(versions)
    }
}

async fn connect(options: &ClusterOptions) -> anyhow::Result<Client> {
    let mut config = Config::infer().await?;
    config.default_namespace = given(&options.pod_namespace).unwrap_or(config.default_namespace);
    // Both users of the client retry at their own pace.
    config.default_retry = false;
    Ok(Client::try_from(config)?)
}
