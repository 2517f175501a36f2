//! The few requests that a workload needs. They are untyped, since typed ones would each compile a whole kind of object.

use std::time::Duration;

use anyhow::Context;
use kube::api::{GetParams, ListParams, Patch, PatchParams};
use kube::core::Request;
use kube::{Client, Config};
use serde_json::Value;

/// A stopping pod waits this long for an answer.
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct Api(Client);

impl Api {
    pub async fn connect() -> anyhow::Result<Self> {
        Ok(Self(Client::try_from(Config::infer().await?)?))
    }

    pub async fn get(&self, kind: Kind, name: &str) -> anyhow::Result<Option<Value>> {
        match self.send(self.path(kind).get(name, &GetParams::default())?).await {
            Err(error) if status_of(&error) == Some(404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn names(&self, kind: Kind, selector: &str) -> anyhow::Result<Vec<String>> {
        let list =
            self.send(self.path(kind).list_metadata(&ListParams::default().labels(selector).match_any())?).await?;
        let items = list["items"].as_array().into_iter().flatten();
        Ok(items.filter_map(|item| Some(item["metadata"]["name"].as_str()?.to_owned())).collect())
    }

    pub async fn merge(&self, kind: Kind, name: &str, patch: Value) -> anyhow::Result<()> {
        self.send(self.path(kind).patch(name, &PatchParams::default(), &Patch::Merge(patch))?).await.map(drop)
    }

    fn path(&self, Kind { group, plural }: Kind) -> Request {
        Request::new(format!("/{group}/namespaces/{}/{plural}", self.0.default_namespace()))
    }

    async fn send(&self, request: hyper::Request<Vec<u8>>) -> anyhow::Result<Value> {
        Ok(tokio::time::timeout(TIMEOUT, self.0.request(request)).await.context("the API server does not answer")??)
    }
}

#[derive(Clone, Copy)]
pub struct Kind {
    group: &'static str,
    plural: &'static str,
}

pub const STATEFUL_SET: Kind = Kind { group: "apis/apps/v1", plural: "statefulsets" };
pub const DAEMON_SET: Kind = Kind { group: "apis/apps/v1", plural: "daemonsets" };
pub const CONFIG_MAP: Kind = Kind { group: "api/v1", plural: "configmaps" };
pub const CLAIM: Kind = Kind { group: "api/v1", plural: "persistentvolumeclaims" };

/// The HTTP status, if the API server refused the request.
pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error.downcast_ref()? { Some(status.code) } else { None }
}
