//! The configuration file's own keys, as they are written. Sources, interceptors and sinks have theirs beside
//! their code.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Address, Nested, Size, Span};
use crate::spool::WhenFull;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    /// Where events come from, by name. Required.
    pub sources: Nested,
    /// Where events go, by name; at most 63. Required.
    pub sinks: Nested,
    /// Holds the spool, the dead letters and the embedded store. Default: `millrace-data`, in the working directory.
    pub data_dir: Option<PathBuf>,
    /// The events on disk that wait for their sinks.
    pub spool: SpoolOptions,
    /// The events that a stage could not take.
    pub dead_letters: DeadLetterOptions,
    /// Serves `/metrics`, `/healthz` and `/readyz`. Default: `{listen: 127.0.0.1:5141}`.
    pub metrics: ListenerOptions,
    /// Serves the admin API and the console. They show events and have no password, so keep them on loopback. Default:
    /// `{listen: 127.0.0.1:5142}`.
    pub admin: ListenerOptions,
    /// What happens after SIGTERM.
    pub shutdown: ShutdownOptions,
    /// Requests and their expected results, which `millrace test` and every reload check. Default: none.
    pub tests: Nested,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SpoolOptions {
    /// The most disk that events and dead letters may take together; at least 64KiB. Requests leave the size of one
    /// segment free, and a full spool evicts nothing. It may not exceed `MILLRACE_VOLUME_SIZE`, which the Helm chart
    /// sets. Default: `1GiB`, or three quarters of the volume.
    pub max_bytes: Size,
    /// How long a request waits for room in a full spool before it gets 503. Default: 3s.
    pub wait_for_room: Span,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DeadLetterOptions {
    /// What happens once those on disk take half of `spool.maxBytes`. Default: refuse.
    pub when_full: WhenFull,
    /// Keeps them in this HBase table, where they outlive the pod and every instance sees them. It is created if it is
    /// missing. Default: none, or `millrace_dead_letters` under `MILLRACE_TEMPORARY_DISK=true`.
    pub table: Option<String>,
    /// The sink on whose cluster that table is. Default: the first that writes to a real HBase.
    pub sink: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ListenerOptions {
    /// The address to listen on. A host or a port alone keeps the other's default.
    pub listen: Address,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ShutdownOptions {
    /// How long requests are still taken after readiness fails, while load balancers catch up. Default: 0s.
    pub delay: Span,
    /// How long, after the delay, requests may finish and the spool may drain. The next start delivers what remains.
    /// Keep the sum of the two below the pod's grace period. Default: 20s.
    pub timeout: Span,
}

impl Default for SpoolOptions {
    fn default() -> Self {
        Self { max_bytes: Size::mib(1024), wait_for_room: Span::seconds(3) }
    }
}

impl Default for ShutdownOptions {
    fn default() -> Self {
        Self { delay: Span::seconds(0), timeout: Span::seconds(20) }
    }
}
