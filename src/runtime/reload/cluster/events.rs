//! Events on the pod and on the ConfigMap. Each is created anew: `kube`'s recorder would fold a second rejection into
//! the first one's message.

use k8s_openapi::api::core::v1::{ConfigMap, Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client, Resource};
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};

use super::{BACKOFF, ClusterOptions, REQUEST_TIMEOUT, given};

/// The API's limit for an Event's note.
const MAX_MESSAGE_BYTES: usize = 1024;
/// Leaves room for a suffix in a name of 253.
const MAX_NAME_BYTES: usize = 200;

pub struct Notice {
    kind: &'static str,
    reason: &'static str,
    message: String,
    at: Timestamp,
}

impl Notice {
    pub fn reloaded(message: String) -> Self {
        Self { kind: "Normal", reason: "ConfigReloaded", message, at: Timestamp::now() }
    }

    pub fn rejected(message: String) -> Self {
        Self { kind: "Warning", reason: "ConfigRejected", message, at: Timestamp::now() }
    }

    fn event(&self, about: ObjectReference, pod: Option<String>) -> Event {
        let mut message = self.message.clone();
        if message.len() > MAX_MESSAGE_BYTES {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES - 3));
            message += "...";
        }
        let subject = about.name.as_deref().unwrap_or_default();
        let subject = subject[..subject.floor_char_boundary(MAX_NAME_BYTES)].trim_end_matches(['.', '-']);
        Event {
            // Named here, so that a retry cannot make a second one.
            metadata: ObjectMeta { name: Some(format!("{subject}.{:016x}", fastrand::u64(..))), ..Default::default() },
            involved_object: about,
            type_: Some(self.kind.into()),
            reason: Some(self.reason.into()),
            message: Some(message),
            count: Some(1),
            first_timestamp: Some(Time(self.at)),
            last_timestamp: Some(Time(self.at)),
            source: Some(EventSource { component: Some("millrace".into()), host: pod.clone() }),
            reporting_component: Some("millrace".into()),
            reporting_instance: pod,
            ..Event::default()
        }
    }
}

/// Publishes in order, until `notices` is closed.
pub async fn publish(client: Client, config_map: &str, options: &ClusterOptions, mut notices: Receiver<Notice>) {
    let pod = given(&options.pod_name).map(|name| ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("Pod".into()),
        namespace: Some(client.default_namespace().into()),
        name: Some(name),
        uid: given(&options.pod_uid),
        ..ObjectReference::default()
    });
    let events = Api::<Event>::default_namespaced(client.clone());
    let (config_maps, parameters) = (Api::<ConfigMap>::default_namespaced(client), PostParams::default());
    while let Some(notice) = notices.recv().await {
        // `kubectl describe` finds Events by UID, and a ConfigMap that was replaced has a new one.
        let found = retry_until_answered(|| config_maps.get_opt(config_map)).await.flatten();
        for about in pod.iter().cloned().chain(found.map(|found| found.object_ref(&()))) {
            let event = notice.event(about, given(&options.pod_name));
            retry_until_answered(|| events.create(&parameters, &event)).await;
        }
    }
}

/// Tries until the API server gives an answer that a retry would not change.
async fn retry_until_answered<T, F: Future<Output = kube::Result<T>>>(request: impl Fn() -> F) -> Option<T> {
    let mut failures = 0;
    loop {
        match timeout(REQUEST_TIMEOUT, request()).await {
            Ok(Ok(answer)) => return Some(answer),
            Ok(Err(kube::Error::Api(status))) if status.code == 409 => return None,
            Ok(Err(kube::Error::Api(status))) if status.code < 500 && status.code != 429 => {
                tracing::warn!(cause = status.message, "cannot publish an Event");
                return None;
            }
            _ => sleep(BACKOFF.pause_after(failures + 1)).await,
        }
        failures += 1;
    }
}
