//! Watches one ConfigMap. A field selector on its name is what lets RBAC grant that name alone.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use anyhow::Context;
use futures_util::StreamExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::runtime::watcher::{Config, Event, watcher};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{BACKOFF, Keys, REQUEST_TIMEOUT};
use crate::runtime::reload::Trigger;

/// Also bounds how long a connection can be dead unnoticed.
const WATCH_SECONDS: u32 = 60;
/// A watch that lasted this long ends a series of failures.
const HEALTHY_AFTER: Duration = Duration::from_secs(15);

/// Sends each version to `triggers`. After a failure it lists anew: a resumed watch would replay old versions.
pub async fn config_map(api: Api<ConfigMap>, name: &str, triggers: &Sender<Trigger>, refresh: &Notify) {
    let (mut failures, mut is_recovery_logged) = (0, false);
    loop {
        let started = Instant::now();
        let on_listed = || {
            if !std::mem::replace(&mut is_recovery_logged, true) {
                tracing::info!(config_map = name, "watching the ConfigMap");
            }
        };
        let Err(error) = tokio::select! {
            result = watch(api.clone(), name, triggers, on_listed) => result,
            () = refresh.notified() => continue,
        };
        failures = if started.elapsed() > HEALTHY_AFTER + REQUEST_TIMEOUT { 1 } else { failures + 1 };
        // One failure is routine, as when an API server is replaced.
        if failures == 2 {
            is_recovery_logged = false;
            tracing::warn!(
                config_map = name,
                cause = error.to_string(),
                "cannot watch the ConfigMap; the mounted files count until the API server answers"
            );
        }
        _ = timeout(BACKOFF.pause_after(failures), refresh.notified()).await;
    }
}

async fn watch(
    api: Api<ConfigMap>,
    name: &str,
    triggers: &Sender<Trigger>,
    mut on_listed: impl FnMut(),
) -> anyhow::Result<Infallible> {
    let config = Config::default().fields(&format!("metadata.name={name}")).timeout(WATCH_SECONDS);
    let (mut events, mut list_timeout) = (pin!(watcher(api, config)), pin!(sleep(REQUEST_TIMEOUT)));
    let (mut is_listed, mut exists) = (false, false);
    loop {
        let event = tokio::select! {
            event = events.next() => event.context("the watch ended")??,
            () = &mut list_timeout, if !is_listed => anyhow::bail!("the API server does not answer"),
        };
        match event {
            Event::Init => {}
            Event::InitApply(config_map) | Event::Apply(config_map) => {
                exists = true;
                _ = triggers.send(Trigger::ConfigMap(keys(config_map)));
            }
            Event::InitDone => {
                is_listed = true;
                on_listed();
                if !exists {
                    tracing::warn!(config_map = name, "there is no such ConfigMap; the configuration stays as it is");
                }
            }
            Event::Delete(_) => {
                tracing::warn!(config_map = name, "the ConfigMap was deleted; the configuration stays as it is");
            }
        }
    }
}

fn keys(config_map: ConfigMap) -> Keys {
    let texts = config_map.data.into_iter().flatten().map(|(key, text)| (key, ByteString(text.into_bytes())));
    texts.chain(config_map.binary_data.into_iter().flatten()).collect()
}
