//! Runs the sources, and starts, stops and rebinds them as the configuration changes. Ports are bound before a
//! configuration is put in force, so one that cannot listen changes nothing.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::instance::Instance;
use super::intake::SourceIntake;
use crate::config::{Config, SourceConfig};
use crate::options::{Address, Node};
use crate::process::listener::Listener;
use crate::sources::Context;

#[derive(Default)]
pub struct Supervisor {
    running: Mutex<Vec<Running>>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Running {
    name: String,
    kind: &'static str,
    own_options: Vec<(String, Node)>,
    port: Option<Port>,
    stop: CancellationToken,
}

#[derive(Clone)]
struct Port {
    /// As it was asked for.
    address: Address,
    listener: Listener,
}

/// For each source of a configuration, its port if it has one.
pub struct Prepared(Vec<Option<Port>>);

impl Running {
    fn can_go_on_as(&self, next: &SourceConfig, port: Option<&Port>) -> bool {
        let bound = |port: Option<&Port>| port.map(|port| port.listener.address);
        (&self.name, self.kind, bound(self.port.as_ref())) == (&next.name, next.kind, bound(port))
            && (next.source.follows_reloads() || self.own_options == next.own_options)
    }
}

impl Supervisor {
    /// Does all that can fail. `addresses` has one for each source that listens. A port that is already open at an
    /// address stays open, whichever source gets it.
    pub async fn prepare(&self, config: &Config, addresses: &[(String, Address)]) -> anyhow::Result<Prepared> {
        config.sources.iter().try_for_each(SourceConfig::open_files)?;
        let running = self.running.lock().unwrap().clone();
        let open: Vec<_> = running.iter().filter_map(|source| Some((&source.name, source.port.as_ref()?))).collect();
        let serves = |(owner, port): &(&String, &Port), (name, address): &(String, Address)| {
            port.address == *address && (address.port != Some(0) || *owner == name)
        };
        let outgoing = open.iter().filter(|open| !addresses.iter().any(|wanted| serves(open, wanted)));
        let outgoing: Vec<_> = outgoing.map(|(_, port)| &port.listener).collect();
        let mut ports = Vec::new();
        for source in &config.sources {
            let Some(wanted @ (name, address)) = addresses.iter().find(|(name, _)| *name == source.name) else {
                ports.push(None);
                continue;
            };
            let listener = match open.iter().find(|open| serves(open, wanted)) {
                Some((_, port)) => port.listener.clone(),
                None => Listener::bind(address, &format!("the source {name}"), &outgoing).await?,
            };
            ports.push(Some(Port { address: address.clone(), listener }));
        }
        Ok(Prepared(ports))
    }

    /// Runs the sources of the configuration that was prepared, which `instance` now has in force.
    pub fn apply(&self, instance: &Arc<Instance>, Prepared(ports): Prepared) {
        let mut running = self.running.lock().unwrap();
        let mut earlier = std::mem::take(&mut *running);
        for (source, port) in instance.snapshot().config().sources.iter().zip(ports) {
            let same = earlier.extract_if(.., |earlier| earlier.can_go_on_as(source, port.as_ref())).next();
            running.push(same.unwrap_or_else(|| self.start(instance, source, port)));
        }
        for source in earlier {
            source.stop.cancel();
            if running.iter().all(|other| other.name != source.name) {
                tracing::info!(source = source.name, "no longer taking events");
            }
        }
    }

    fn start(&self, instance: &Arc<Instance>, source: &SourceConfig, port: Option<Port>) -> Running {
        let (name, stop) = (source.name.clone(), self.stop.child_token());
        let listener = port.as_ref().map(|port| port.listener.clone());
        match &listener {
            Some(listener) => tracing::info!(source = name, address = %listener.address, "taking events"),
            None => tracing::info!(source = name, "reading events"),
        }
        let intake = Arc::new(SourceIntake::new(instance.clone(), name.clone()));
        let context =
            Context { name: name.clone(), intake, listener, overflow: instance.overflow.clone(), stop: stop.clone() };
        self.tasks.spawn(source.source.clone().run(context));
        Running { name, kind: source.kind, own_options: source.own_options.clone(), port, stop }
    }

    /// Where a source is listening.
    pub fn address_of(&self, source: &str) -> Option<SocketAddr> {
        let running = self.running.lock().unwrap();
        Some(running.iter().find(|running| running.name == source)?.port.as_ref()?.listener.address)
    }

    /// Closes the ports, and returns when every source has given its last answers.
    pub async fn stop(&self) {
        self.stop.cancel();
        self.running.lock().unwrap().clear();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
