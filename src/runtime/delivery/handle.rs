//! The side of a sink's delivery that requests and operators see.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arc_swap::ArcSwap;
use foldhash::HashMap;
use tokio::sync::watch;

use super::channel::ChannelState;
use super::gate::Gate;
use super::health::Trouble;
use crate::config::SinkConfig;
use crate::event::{Failure, Identity};
use crate::pipeline::Rejection;
use crate::sinks::{self, Destination, Part, Resources, Sink};
use crate::spool::{Channel, Spool};
use crate::telemetry::metrics::SinkMetrics;

/// Lives as long as its channel is open, across reloads, so that no waiting request is forgotten.
pub struct SinkHandle {
    pub channel: Arc<Channel>,
    pub(super) target: ArcSwap<Target>,
    pub(super) own: Arc<ChannelState>,
    pub(super) retry_channels: watch::Sender<Vec<Arc<ChannelState>>>,
    /// How many events have been copied into retry channels.
    pub(super) deferred: AtomicU64,
    /// How many of those the sink's own channel has passed since.
    pub(super) deferred_and_passed: AtomicU64,
    pub(super) gate: Gate,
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
    retry_channels: Vec<Arc<ChannelState>>,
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
    pub fn new(spool: &Spool, channel: Arc<Channel>, target: Target) -> Self {
        Self {
            own: ChannelState::new(channel.clone()),
            retry_channels: watch::Sender::new(
                spool.retry_channels(&channel).into_iter().map(ChannelState::new).collect(),
            ),
            channel,
            target: ArcSwap::from_pointee(target),
            deferred: 0.into(),
            deferred_and_passed: 0.into(),
            gate: Gate::default(),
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

    fn channels(&self) -> Vec<Arc<ChannelState>> {
        [&self.own].into_iter().chain(&*self.retry_channels.borrow()).cloned().collect()
    }

    /// The events that the sink has yet to finish.
    pub fn pending(&self) -> u64 {
        self.channel.pending() + self.waiting()
    }

    /// Those of them that are in retry channels.
    pub fn waiting(&self) -> u64 {
        self.retry_channels.borrow().iter().map(|retry| retry.channel.pending()).sum()
    }

    /// Goes up whenever events are deferred.
    pub fn deferred(&self) -> u64 {
        self.deferred.load(Ordering::SeqCst)
    }

    /// Deferred events that the sink's own channel counts too, as it had not passed them when they were copied.
    pub fn counted_twice(&self) -> u64 {
        let passed = self.deferred_and_passed.load(Ordering::SeqCst);
        self.deferred() - passed
    }

    /// Whether events that need `parts` may have others before them in a retry channel.
    pub fn would_wait(&self, parts: &[Part]) -> bool {
        self.retry_channels.borrow().iter().filter(|retry| retry.channel.pending() > 0).any(|retry| {
            let known = retry.parts.lock().unwrap();
            known.is_empty() || parts.iter().any(|part| known.contains(part))
        })
    }

    pub fn last_trouble(&self) -> Option<Trouble> {
        let troubles =
            self.channels().into_iter().filter_map(|state| state.health.lock().unwrap().last_trouble.clone());
        troubles.max_by_key(|trouble| (trouble.is_ongoing, trouble.at))
    }

    pub fn oldest_pending(&self) -> Duration {
        self.channels().iter().map(|state| state.oldest_pending()).max().unwrap_or_default()
    }

    pub fn is_paused(&self) -> bool {
        self.gate.is_paused()
    }

    pub fn set_paused(&self, is_paused: bool) {
        if self.is_paused() && !is_paused {
            self.own.health.lock().unwrap().record_resumption();
        }
        self.gate.set_paused(is_paused);
        self.channels().iter().for_each(|state| state.wake.notify_one());
    }

    /// Returns when a paused sink has no write under way.
    pub async fn settled(&self) {
        self.gate.settled().await;
    }

    /// Fails, with the cause, if a write that began now would probably not be confirmed within `timeout`.
    pub async fn check_reachable(&self, timeout: Duration) -> Result<(), String> {
        self.own.health.lock().unwrap().why_away(timeout).map_or(Ok(()), Err)?;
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

    /// Returns when the events that are pending now are finished.
    pub async fn finished(&self) {
        self.own.finished().await;
        for state in &self.channels()[1..] {
            state.finished().await;
        }
    }

    /// From now on no batch waits to fill.
    pub fn drain(&self) {
        self.is_draining.store(true, Ordering::Relaxed);
        self.channels().iter().for_each(|state| state.wake.notify_one());
    }

    pub(super) fn record_error(&self, state: &ChannelState, error: sinks::Error) {
        state.channel.set_failing(true);
        state.health.lock().unwrap().record_error(&self.channel.name(), self.system(), error);
    }

    pub(super) fn record_success(&self, state: &ChannelState) {
        state.channel.set_failing(false);
        state.health.lock().unwrap().record_success(&self.target.load().config.name, self.system());
    }

    /// The request must now wait for `retry` too.
    pub(super) fn record_deferral(&self, request: Identity, retry: &Arc<ChannelState>) {
        if let Some(confirmation) = self.waiters.lock().unwrap().get_mut(&(request.run, request.number))
            && !confirmation.retry_channels.iter().any(|known| Arc::ptr_eq(known, retry))
        {
            confirmation.retry_channels.push(retry.clone());
        }
    }

    pub(super) fn wants_flush(&self) -> bool {
        self.is_draining.load(Ordering::Relaxed) || !self.waiters.lock().unwrap().is_empty()
    }

    /// It may be told of a letter more than once.
    pub(super) fn record_dead_letter(&self, request: Identity, index: u64, failure: Failure<'_>) {
        if let Some(confirmation) = self.waiters.lock().unwrap().get_mut(&(request.run, request.number))
            && confirmation.rejected.binary_search_by_key(&index, |known| known.index).is_err()
        {
            Rejection::push(&mut confirmation.rejected, index, &failure.stage.to_string(), failure.reason);
            // Only a deferred event comes out of turn.
            if confirmation.rejected.iter().rev().nth(1).is_some_and(|before| before.index > index) {
                confirmation.rejected.sort_by_key(|rejection| rejection.index);
            }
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

    /// Waits until the request's events are finished, and returns its dead letters. `None` means that the disk lost events
    /// meanwhile. With `may_be_deferred`, they could be in any retry channel without this having been told.
    pub async fn finished(self, may_be_deferred: impl Fn() -> bool) -> Option<Vec<Rejection>> {
        self.handle.own.finished().await;
        let retry_channels = match may_be_deferred() {
            true => self.handle.retry_channels.borrow().clone(),
            false => self.handle.waiters.lock().unwrap().get(&self.key)?.retry_channels.clone(),
        };
        for retry in retry_channels {
            retry.finished().await;
        }
        let confirmation = self.handle.waiters.lock().unwrap().remove(&self.key)?;
        (!confirmation.may_be_lost).then_some(confirmation.rejected)
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        self.handle.waiters.lock().unwrap().remove(&self.key);
    }
}
