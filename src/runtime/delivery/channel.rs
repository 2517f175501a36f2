//! What is known about the delivery of one channel: a sink's own, or one of its retry channels.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use foldhash::HashSet;
use tokio::sync::{Notify, watch};

use super::health::Health;
use crate::event::now_millis;
use crate::sinks::Part;
use crate::spool::Channel;

pub(super) struct ChannelState {
    pub channel: Arc<Channel>,
    pub health: Mutex<Health>,
    /// The channel's progress.
    pub done: watch::Sender<u64>,
    /// When the oldest event of the oldest unfinished batch was accepted, or 0.
    pub oldest_accepted_at: AtomicI64,
    /// Tells the worker that something it waits for may have changed.
    pub wake: Notify,
    /// What a retry channel's events wait for. After a restart it is empty until an attempt has failed.
    pub parts: Mutex<HashSet<Part>>,
}

impl ChannelState {
    pub fn new(channel: Arc<Channel>) -> Arc<Self> {
        Arc::new(Self {
            done: watch::Sender::new(channel.done()),
            channel,
            health: Mutex::default(),
            oldest_accepted_at: 0.into(),
            wake: Notify::new(),
            parts: Mutex::default(),
        })
    }

    pub fn oldest_pending(&self) -> Duration {
        match self.oldest_accepted_at.load(Ordering::Relaxed) {
            0 => Duration::ZERO,
            accepted_at => Duration::from_millis((now_millis() - accepted_at).try_into().unwrap_or(0)),
        }
    }

    pub fn waits_for(&self, part: Part) -> bool {
        self.channel.pending() > 0 && self.parts.lock().unwrap().contains(&part)
    }

    /// Returns when everything now in the channel is finished.
    pub async fn finished(&self) {
        let end = self.channel.tail();
        self.wake.notify_one();
        _ = self.done.subscribe().wait_for(|done| *done >= end).await;
    }
}
