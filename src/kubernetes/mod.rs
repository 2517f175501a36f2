//! What millrace does for a whole cluster: the admission webhook, and reaching many instances from a command.

pub mod pods;
pub mod webhook;

/// The names of millrace's container and its ConfigMap's volume, in the chart and so in every pod.
const CONTAINER: &str = "millrace";
const CONFIG_VOLUME: &str = "millrace-config";
