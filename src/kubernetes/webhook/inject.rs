//! Adds the sidecar to a pod.

use anyhow::ensure;
use serde::Deserialize;
use serde_json::{Value, json};

use super::annotations::{Annotations, DEFAULT_FILE};
use super::{Allowed, Decision};
use crate::kubernetes::{CONFIG_VOLUME, CONTAINER};

const ANNOTATIONS: &[&str] = &["sidecar", "logs", "secrets", "config-file", "agent"];
/// The ConfigMap of a pod that names none.
const DEFAULT_CONFIG_MAP: &str = "millrace";
pub const CONFIG_DIRECTORY: &str = "/etc/millrace";
const SECRETS_DIRECTORY: &str = "/var/run/secrets/millrace";
const LOGS_VOLUME: &str = "millrace-logs";
const SECRET_VOLUME: &str = "millrace-secret";
/// For `status -l` and the PodMonitor.
const LABEL: &str = "millrace/injected";

/// What the chart adds to a pod, with a stand-in for the ConfigMap's name.
#[derive(Deserialize)]
pub struct Sidecar {
    container: Value,
    volumes: Vec<Value>,
}

impl Sidecar {
    pub fn read(json: &[u8]) -> anyhow::Result<Self> {
        let sidecar: Self = serde_json::from_slice(json)?;
        ensure!(sidecar.container["name"] == CONTAINER, "the container is not called {CONTAINER}");
        ensure!(sidecar.volumes.iter().any(|it| it["name"] == CONFIG_VOLUME), "no volume is called {CONFIG_VOLUME}");
        Ok(sidecar)
    }

    pub(super) fn add_to(&self, pod: Value) -> Decision {
        let asked = Annotations::of(&pod, ANNOTATIONS)?;
        let [mut starters, mut containers, mut volumes] =
            ["initContainers", "containers", "volumes"].map(|key| items(&pod["spec"][key]).to_vec());
        let has_one = starters.iter().chain(&containers).any(|container| container["name"] == CONTAINER);
        let config_map = match asked.get("sidecar") {
            Some(_) if has_one || asked.says("sidecar", "false") => return Ok(Allowed::default()),
            Some(_) if asked.says("sidecar", "true") => DEFAULT_CONFIG_MAP,
            Some(name) => name,
            None => return Err("the annotation millrace/sidecar needs a ConfigMap's name, or \"true\"".into()),
        };

        let mut sidecar = self.container.clone();
        let file = format!("{CONFIG_DIRECTORY}/{}", asked.get("config-file").unwrap_or(DEFAULT_FILE));
        for (name, value) in [("MILLRACE_CONFIG", Some(&file[..])), ("MILLRACE_AGENT", asked.get("agent"))] {
            let variables = list(&mut sidecar, "env");
            variables.retain(|variable| variable["name"] != name);
            variables.extend(value.map(|value| json!({"name": name, "value": value})));
        }
        for mut volume in self.volumes.iter().cloned() {
            if volume["name"] == CONFIG_VOLUME {
                // A missing ConfigMap must not keep the application from starting, any more than an invalid one.
                volume["configMap"] = json!({"name": config_map, "optional": true});
            }
            volumes.push(volume);
        }
        for (index, secret) in asked.get("secrets").into_iter().flat_map(|names| names.split(',')).enumerate() {
            let (name, secret) = (format!("{SECRET_VOLUME}-{index}"), secret.trim());
            volumes.push(json!({"name": name, "secret": {"secretName": secret, "optional": true}}));
            let mount = json!({"name": name, "mountPath": format!("{SECRETS_DIRECTORY}/{secret}"), "readOnly": true});
            list(&mut sidecar, "volumeMounts").push(mount);
        }
        if let Some(path) = asked.get("logs") {
            list(&mut sidecar, "volumeMounts").push(share_logs(path, &mut containers, &mut volumes)?);
        }
        // First, so that the pod's own init containers can send events too.
        starters.insert(0, sidecar);

        let mut labels = pod["metadata"]["labels"].as_object().cloned().unwrap_or_default();
        labels.insert(LABEL.into(), "true".into());
        let changes = [
            ("/spec/initContainers", Value::from(starters)),
            ("/spec/containers", containers.into()),
            ("/spec/volumes", volumes.into()),
            ("/metadata/labels", labels.into()),
        ];
        let changes = changes.map(|(path, value)| json!({"op": "add", "path": path, "value": value})).into();
        Ok(Allowed { changes, warnings: Vec::new() })
    }
}

/// Returns the sidecar's mount: of the volume that the application has at `path`, or else of a new one for them all.
fn share_logs(path: &str, containers: &mut [Value], volumes: &mut Vec<Value>) -> Result<Value, String> {
    let path = path.trim_end_matches('/');
    if !path.starts_with('/') {
        return Err("the annotation millrace/logs needs a directory's whole path, such as /var/log/app".into());
    }
    let is_there = |mount: &&Value| mount["mountPath"].as_str().is_some_and(|it| it.trim_end_matches('/') == path);
    if let Some(mount) = containers.iter().flat_map(|container| items(&container["volumeMounts"])).find(is_there) {
        return Ok(mount.clone());
    }
    let mount = json!({"name": LOGS_VOLUME, "mountPath": path});
    volumes.push(json!({"name": LOGS_VOLUME, "emptyDir": {}}));
    for container in containers.iter_mut().filter(|container| container.is_object()) {
        list(container, "volumeMounts").push(mount.clone());
    }
    Ok(mount)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The list at `key`, which is added if it is missing.
fn list<'a>(object: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    if !object[key].is_array() {
        object[key] = json!([]);
    }
    object[key].as_array_mut().expect("it is a list by now")
}
