//! Finds pods with the caller's kubeconfig, and forwards connections to them as `kubectl port-forward` does.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use k8s_openapi::api::core::v1 as core;
use kube::api::ListParams;
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::CONFIG_VOLUME;

const TIMEOUT: Duration = Duration::from_secs(15);
/// The chart's pods that have no admin port.
const COMMANDS: [&str; 4] = ["validate", "drain", "test", "webhook"];

#[derive(clap::Args)]
#[command(next_help_heading = "Kubernetes")]
pub struct Selection {
    /// Ask every pod with these labels, such as app.kubernetes.io/instance=millrace
    #[arg(short = 'l', long, global = true)]
    pub selector: Option<String>,
    /// The pods' namespace [default: the kubeconfig's]
    #[arg(short, long, global = true, requires = "selector")]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, global = true, requires = "selector", conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, requires = "selector")]
    context: Option<String>,
}

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    runtime: Arc<Runtime>,
}

pub struct Pod {
    /// With its namespace, where that may differ.
    pub label: String,
    /// As `namespace/name`. Pods that share one should run the same configuration.
    pub config_map: Option<String>,
    name: String,
    namespace: String,
    phase: String,
    cluster: Cluster,
}

impl Selection {
    pub fn connect(&self) -> anyhow::Result<Cluster> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let client = runtime.block_on(async {
            let config = match self.context.clone() {
                None => Config::infer().await?,
                context => Config::from_kubeconfig(&KubeConfigOptions { context, ..Default::default() }).await?,
            };
            anyhow::Ok(Client::try_from(config)?)
        });
        Ok(Cluster { client: client.context("cannot use the kubeconfig")?, runtime: runtime.into() })
    }

    /// Those that have not ended, by name.
    pub fn pods(&self, cluster: &Cluster) -> anyhow::Result<Vec<Pod>> {
        let selector = self.selector.as_deref().unwrap_or_default();
        let namespace = self.namespace.as_deref().unwrap_or(cluster.client.default_namespace());
        let escaped = percent_encoding::utf8_percent_encode(namespace, percent_encoding::NON_ALPHANUMERIC);
        let (path, place) = match self.all_namespaces {
            true => ("/api/v1/pods".into(), "any namespace".into()),
            false => (format!("/api/v1/namespaces/{escaped}/pods"), format!("the namespace {namespace}")),
        };
        let wanted = ListParams::default().labels(selector).fields("status.phase!=Succeeded,status.phase!=Failed");
        // Plain JSON, because the typed pod takes long to compile.
        let listing = cluster.client.request_text(kube::core::Request::new(path).list(&wanted)?);
        let list = cluster.wait_for(listing).with_context(|| format!("cannot list the pods in {place}"))?;
        let list: Value = serde_json::from_str(&list)?;
        let is_instance = |pod: &&Value| {
            !COMMANDS.iter().any(|name| pod["metadata"]["labels"]["app.kubernetes.io/component"] == *name)
        };
        let instances = list["items"].as_array().into_iter().flatten().filter(is_instance);
        let pods: Vec<_> = instances.map(|pod| self.pod(pod, cluster)).collect();
        ensure!(!pods.is_empty(), "no pod in {place} has the labels {selector}");
        Ok(pods)
    }

    fn pod(&self, pod: &Value, cluster: &Cluster) -> Pod {
        let text = |pointer| pod.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (name, namespace) = (text("/metadata/name"), text("/metadata/namespace"));
        let volume = pod["spec"]["volumes"].as_array().into_iter().flatten().find(|it| it["name"] == CONFIG_VOLUME);
        Pod {
            label: if self.all_namespaces { format!("{namespace}/{name}") } else { name.clone() },
            config_map: volume.and_then(|it| it["configMap"]["name"].as_str()).map(|it| format!("{namespace}/{it}")),
            phase: text("/status/phase"),
            cluster: cluster.clone(),
            name,
            namespace,
        }
    }
}

impl Cluster {
    fn wait_for<T>(&self, call: impl Future<Output = kube::Result<T>>) -> anyhow::Result<T> {
        match self.runtime.block_on(async { timeout(TIMEOUT, call).await }).context("Kubernetes does not answer")? {
            Err(kube::Error::Api(status)) => anyhow::bail!(status.message),
            result => Ok(result?),
        }
    }
}

impl Pod {
    /// A local address that leads to `port` on the pod's loopback, for one connection.
    pub fn forward(&self, port: u16) -> anyhow::Result<SocketAddr> {
        ensure!(self.phase == "Running", "it is {}", self.phase.to_lowercase());
        let Cluster { client, runtime } = &self.cluster;
        let pods = Api::<core::Pod>::namespaced(client.clone(), &self.namespace);
        let forwarder = self.cluster.wait_for(pods.portforward(&self.name, &[port]));
        let mut forwarder =
            forwarder.context("cannot forward a port, which takes `get` and `create` on pods/portforward")?;
        let mut remote = forwarder.take_stream(port).expect("that port was asked for");
        let listener = runtime.block_on(TcpListener::bind(("127.0.0.1", 0)))?;
        let address = listener.local_addr()?;
        runtime.spawn(async move {
            if let Ok((mut local, _)) = listener.accept().await {
                drop(listener);
                _ = tokio::io::copy_bidirectional(&mut local, &mut remote).await;
            }
            forwarder.abort();
        });
        Ok(address)
    }
}
