//! The status of a fleet, with a line for each pod.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, Write};

use serde::Serialize;

use super::instance::print_stranded;
use crate::admin::status::Status;
use crate::cli::client::Client;
use crate::cli::terminal::{BAD, count, escape, paint, print_table, span};

#[derive(Serialize)]
pub(super) struct PodStatus<'a> {
    pod: &'a str,
    /// Why it is a straggler.
    troubles: Vec<String>,
    /// Absent if it does not answer.
    #[serde(flatten)]
    status: Option<&'a Status>,
}

/// Pods that do not answer, then those in other trouble, and otherwise by the age of their backlog.
pub(super) fn stragglers_first(answers: &[(Client, anyhow::Result<Status>)]) -> Vec<PodStatus<'_>> {
    let mut answered: Vec<_> = answers.iter().filter_map(|(client, it)| Some((client, it.as_ref().ok()?))).collect();
    answered.sort_by_key(|(_, status)| status.config.applied_at);
    let newest: HashMap<_, _> = answered.iter().map(|(client, it)| (client.config_map(), &it.config.hash)).collect();
    let mut pods: Vec<_> = answers
        .iter()
        .map(|(client, status)| PodStatus {
            pod: client.pod_name(),
            troubles: match status {
                Ok(status) => troubles(status, newest[&client.config_map()]),
                Err(error) => vec![format!("{error:#}")],
            },
            status: status.as_ref().ok(),
        })
        .collect();
    pods.sort_by_key(|pod| {
        let backlog = pod.status.map(|status| Reverse((oldest_millis(status) / 1000, status.spool.dead_letters)));
        (pod.troubles.is_empty(), backlog)
    });
    pods
}

fn troubles(status: &Status, newest_hash: &str) -> Vec<String> {
    let config = match &status.config.reload_failure {
        Some(failure) => Some(format!("refused a configuration: {}", failure.lines().next().unwrap_or_default())),
        None => (status.config.hash != newest_hash).then(|| format!("has not got the configuration {newest_hash}")),
    };
    let sinks = status.sinks.iter().filter_map(|sink| {
        if sink.paused {
            return Some(format!("has paused the sink {}", sink.name));
        }
        let trouble = sink.last_trouble.as_ref().filter(|trouble| trouble.is_ongoing)?;
        Some(format!("cannot write to {}: {}", sink.name, trouble.message))
    });
    config.into_iter().chain(sinks).collect()
}

fn oldest_millis(status: &Status) -> i64 {
    let waiting = status.sinks.iter().filter(|sink| sink.pending > 0);
    waiting.map(|sink| (sink.oldest_pending_seconds * 1000.0) as i64).max().unwrap_or(0)
}

pub(super) fn print(out: &mut impl Write, pods: &[PodStatus<'_>]) -> io::Result<()> {
    let row = |PodStatus { pod, status, .. }: &PodStatus<'_>| match status {
        Some(status @ Status { phase, version, config, spool, .. }) => vec![
            escape(pod),
            format!("{phase:?}").to_lowercase(),
            escape(version),
            escape(&config.hash),
            spool.pending.to_string(),
            if spool.pending == 0 { "-".into() } else { span(oldest_millis(status)) },
            spool.dead_letters.to_string(),
        ],
        None => vec![escape(pod), "no answer".into()],
    };
    let heads = ["POD", "PHASE", "VERSION", "CONFIGURATION", "PENDING", "OLDEST", "LETTERS"];
    print_table(out, 4, &heads, &pods.iter().map(row).collect::<Vec<_>>())?;
    let pending = pods.iter().filter_map(|pod| pod.status).map(|status| status.spool.pending).sum();
    writeln!(out, "\n{}, {} pending", count(pods.len() as u64, "pod"), count(pending, "event"))?;
    for PodStatus { pod, troubles, .. } in pods {
        troubles
            .iter()
            .try_for_each(|trouble| writeln!(out, "{} {}", paint(BAD, escape(pod) + ":"), escape(trouble)))?;
    }
    // Each pod of a StatefulSet knows of the same ones.
    let volumes = pods.iter().filter_map(|pod| pod.status).flat_map(|status| &status.stranded_volumes);
    let volumes: BTreeMap<_, _> = volumes.map(|volume| (&volume.claim, volume)).collect();
    volumes.values().try_for_each(|volume| print_stranded(out, volume))
}
