//! Asks running instances whether they would refuse a configuration for the sake of their backlogs.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

use ureq::Agent;

use crate::config::Config;
use crate::options::Severity;
use crate::runtime::reload::Backlog;

const TIMEOUT: Duration = Duration::from_secs(5);
/// A network policy takes some seconds to admit a new pod, such as the hook that runs this.
const PATIENCE: Duration = Duration::from_secs(15);
/// A sink that keeps up has events pending at one look and none at another.
const LOOKS: usize = 10;
const LOOK_EVERY: Duration = Duration::from_millis(200);
const INSTANCES_AT_ONCE: usize = 32;

/// An instance that cannot be asked gives only a warning: it may be what the new configuration is to repair.
pub fn check(hosts: &[String], config: &Config) -> Vec<(Severity, String)> {
    let (mut addresses, mut findings) = (Vec::new(), Vec::new());
    for host in hosts {
        match host.trim().to_socket_addrs() {
            Ok(found) => addresses.extend(found),
            Err(error) => findings.push((Severity::Warning, format!("cannot ask {host} for its backlog: {error}"))),
        }
    }
    let agent: Agent =
        Agent::config_builder().proxy(None).max_redirects(0).timeout_global(Some(TIMEOUT)).build().into();
    for addresses in addresses.chunks(INSTANCES_AT_ONCE) {
        std::thread::scope(|scope| {
            let askers: Vec<_> =
                addresses.iter().map(|it| scope.spawn(|| check_instance(&agent, it, config))).collect();
            findings.extend(askers.into_iter().filter_map(|asker| asker.join().expect("asking does not panic")));
        });
    }
    findings
}

fn check_instance(agent: &Agent, address: &SocketAddr, config: &Config) -> Option<(Severity, String)> {
    let mut finding = None;
    for _ in 0..LOOKS {
        let refusal = match ask(agent, address) {
            Ok(backlogs) => backlogs.iter().find_map(|backlog| backlog.check(config).err())?,
            Err(error) => return Some((Severity::Warning, format!("cannot ask {address} for its backlog: {error}"))),
        };
        finding = Some((Severity::Error, format!("at {address}, {refusal}")));
        std::thread::sleep(LOOK_EVERY);
    }
    finding
}

fn ask(agent: &Agent, address: &SocketAddr) -> anyhow::Result<Vec<Backlog>> {
    let started = Instant::now();
    loop {
        match agent.get(format!("http://{address}/backlog")).call() {
            Err(ureq::Error::Io(_) | ureq::Error::Timeout(_)) if started.elapsed() < PATIENCE => {
                std::thread::sleep(LOOK_EVERY);
            }
            answer => return Ok(serde_json::from_slice(&answer?.body_mut().read_to_vec()?)?),
        }
    }
}
