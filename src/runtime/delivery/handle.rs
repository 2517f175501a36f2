//! The side of a sink's delivery that requests and operators see.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use tokio::sync::{Notify, watch};

use super::health::{Health, Trouble};
use crate::config::SinkConfig;
use crate::event::{Failure, Identity, now_millis};
use crate::pipeline::Rejection;
use crate::sinks::{self, Destination, Resources, Sink};
use crate::spool::Channel;
use crate::telemetry::metrics::SinkMetrics;

/// Lives as long as its channel is open, across reloads, so that no waiting request is forgotten.
pub struct SinkHandle {
    pub channel: Arc<Channel>,
    pub(super) target: ArcSwap<Target>,
    pub(super) health: Mutex<Health>,
    /// The channel's progress.
    pub(super) done: watch::Sender<u64>,
    /// When the oldest event of the oldest unfinished batch was accepted, or 0.
    pub(super) oldest_accepted_at: AtomicI64,
    /// Tells the worker that something it waits for may have changed.
    pub(super) wake: Notify,
    is_draining: AtomicBool,
    /// By the identity of the request's first event.
    waiters: Mutex<HashMap<(u64, u64), Confirmation>>,
}

/// An open sink, as one configuration has it.
pub struct Target {
    pub(super) config: SinkConfig,
    pub(super) destination: Option<Destination>,
    /// How many sinks share the memory for batches.
    pub(super) sink_count: usize,
    pub(super) metrics: SinkMetrics,
}

#[derive(Default)]
struct Confirmation {
    rejected: Vec<Rejection>,
    may_be_lost: bool,
}

/// A request that waits for this sink. While there is one, batches do not wait to fill.
pub struct Waiter<'a> {
    handle: &'a SinkHandle,
    key: (u64, u64),
}

impl Target {
    pub fn open(config: &SinkConfig, sink_count: usize, metrics: SinkMetrics, resources: &Resources) -> Self {
        config.sink.open(resources);
        Self { config: config.clone(), destination: config.sink.destination(), sink_count, metrics }
    }
}

impl SinkHandle {
    /// Delivers `channel` to `target`, once a [`Worker`](super::Worker) runs.
    pub fn new(channel: Arc<Channel>, target: Target) -> Self {
        Self {
            done: watch::Sender::new(channel.done()),
            channel,
            target: ArcSwap::from_pointee(target),
            health: Mutex::default(),
            oldest_accepted_at: 0.into(),
            wake: Notify::new(),
            is_draining: false.into(),
            waiters: Mutex::default(),
        }
    }

    /// Takes effect with the next worker.
    pub fn retarget(&self, target: Target) {
        self.target.store(Arc::new(target));
    }

    /// The one that is open. A reload that leaves its options alone builds another, which never is.
    pub fn sink(&self) -> Arc<dyn Sink> {
        self.target.load().config.sink.clone()
    }

    /// What messages call its destination.
    pub fn system(&self) -> &'static str {
        self.target.load().destination.as_ref().map_or("the destination", |destination| destination.system)
    }

    pub fn last_trouble(&self) -> Option<Trouble> {
        self.health.lock().unwrap().last_trouble.clone()
    }

    pub fn oldest_pending(&self) -> Duration {
        match self.oldest_accepted_at.load(Ordering::Relaxed) {
            0 => Duration::ZERO,
            accepted_at => Duration::from_millis((now_millis() - accepted_at).try_into().unwrap_or(0)),
        }
    }

    /// Fails, with the cause, if a write that began now would probably not be confirmed within `timeout`.
    pub async fn check_reachable(&self, timeout: Duration) -> Result<(), String> {
        self.health.lock().unwrap().why_away(timeout).map_or(Ok(()), Err)?;
        // While batches flow, they tell more than a probe could.
        if self.channel.pending() == 0 {
            let reached = tokio::time::timeout(timeout, self.sink().reach()).await;
            reached.map_err(|_| "it did not answer in time".to_owned())??;
        }
        Ok(())
    }

    /// Call this before the request is appended, so that none of its dead letters is missed.
    pub fn expect(&self, first: Identity) -> Waiter<'_> {
        let key = (first.run, first.number);
        self.waiters.lock().unwrap().insert(key, Confirmation::default());
        Waiter { handle: self, key }
    }

    /// From now on no batch waits to fill.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
        self.wake.notify_one();
    }

    pub(super) fn record_error(&self, error: sinks::Error) {
        self.channel.set_failing(true);
        self.health.lock().unwrap().record_error(&self.channel.name(), self.system(), error);
    }

    pub(super) fn record_success(&self) {
        self.channel.set_failing(false);
        self.health.lock().unwrap().record_success(&self.target.load().config.name, self.system());
    }

    pub(super) fn wants_flush(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed) || !self.waiters.lock().unwrap().is_empty()
    }

    /// It may be told of a letter more than once.
    pub(super) fn record_dead_letter(&self, request: Identity, index: u64, failure: Failure<'_>) {
        if let Some(confirmation) = self.waiters.lock().unwrap().get_mut(&(request.run, request.number))
            && confirmation.rejected.last().is_none_or(|last| last.index < index)
        {
            Rejection::push(&mut confirmation.rejected, index, &failure.stage.to_string(), failure.reason);
        }
    }

    /// Nobody knows whose events damage took, so no waiting request may be told that its own are stored.
    pub(super) fn record_loss(&self) {
        self.waiters.lock().unwrap().values_mut().for_each(|confirmation| confirmation.may_be_lost = true);
    }
}

impl Waiter<'_> {
    pub fn system(&self) -> &'static str {
        self.handle.system()
    }

    /// Waits until everything now in the channel is finished, and returns the request's dead letters. `None` means that
    /// the disk lost events meanwhile.
    pub async fn finished(self) -> Option<Vec<Rejection>> {
        let end = self.handle.channel.tail();
        self.handle.wake.notify_one();
        self.handle.done.subscribe().wait_for(|done| *done >= end).await.ok()?;
        let confirmation = self.handle.waiters.lock().unwrap().remove(&self.key)?;
        (!confirmation.may_be_lost).then_some(confirmation.rejected)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.handle.waiters.lock().unwrap().remove(&self.key);
    }
}
