//! For commands that can ask many instances as one: those in the pods that a selector matches.

use std::borrow::Cow;
use std::io::{self, Write};
use std::process::ExitCode;

use super::client::{AdminAddress, Client};
use super::terminal::{escape, json_text};
use crate::admin::status::Status;
use crate::kubernetes::pods::{Cluster, Selection};

/// Each takes a thread, and a stream through the API server.
const AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct Instances {
    #[command(flatten)]
    pub admin: AdminAddress,
    #[command(flatten)]
    selection: Selection,
}

pub struct Fleet<'a> {
    instances: &'a Instances,
    cluster: Cluster,
}

impl Instances {
    /// `None` without a selector.
    pub fn fleet(&self) -> anyhow::Result<Option<Fleet<'_>>> {
        let connect = |_| Ok(Fleet { instances: self, cluster: self.selection.connect()? });
        self.selection.selector.as_ref().map(connect).transpose()
    }
}

impl Fleet<'_> {
    /// For the pods that there are now.
    pub fn clients(&self) -> anyhow::Result<Vec<Client>> {
        let Instances { admin, selection } = self.instances;
        Ok(selection.pods(&self.cluster)?.into_iter().map(|pod| admin.client_of(pod)).collect())
    }

    pub fn statuses(&self) -> anyhow::Result<Vec<(Client, anyhow::Result<Status>)>> {
        let (clients, mut statuses) = (self.clients()?, Vec::new());
        for some in clients.chunks(AT_ONCE) {
            std::thread::scope(|scope| {
                let asked: Vec<_> = some.iter().map(|client| scope.spawn(|| client.get("/api/status", &()))).collect();
                statuses.extend(asked.into_iter().map(|thread| thread.join().expect("asking does not panic")));
            });
        }
        Ok(clients.into_iter().zip(statuses).collect())
    }
}

impl Client {
    /// Empty for an instance that is not in a fleet.
    pub fn pod_name(&self) -> &str {
        self.pod.as_ref().map_or("", |pod| &pod.label)
    }

    pub fn config_map(&self) -> Option<&str> {
        self.pod.as_ref()?.config_map.as_deref()
    }

    /// Adds the pod, if there is one, to an object that the instance has sent.
    pub fn with_pod<'a>(&self, json: &'a str) -> Cow<'a, str> {
        match (&self.pod, json.strip_prefix('{')) {
            (Some(pod), Some(members)) => format!("{{\"pod\":{},{members}", serde_json::json!(pod.label)).into(),
            _ => json.into(),
        }
    }

    pub fn print_json(&self, out: &mut impl Write, answer: &impl serde::Serialize) -> io::Result<()> {
        json_text(out, &self.with_pod(&serde_json::to_string(answer)?))
    }

    /// One pod's failure does not keep the others from being asked.
    pub fn report(&self, error: &anyhow::Error) -> ExitCode {
        eprintln!("error: {}", escape(&format!("{}: {error:#}", self.pod_name())));
        ExitCode::FAILURE
    }
}
