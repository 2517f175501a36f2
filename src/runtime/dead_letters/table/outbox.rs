//! What requests and operators see of the letters on their way from disk to the table.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, Notify, watch};

use crate::event::now_millis;
use crate::runtime::delivery::Trouble;
use crate::spool::{DEAD_LETTER_CHANNEL, Spool};

/// Retries hide a shorter fault, such as while another instance creates the table.
const BRIEF_FAULT: Duration = Duration::from_secs(2);
const REPEAT_IN_LOG_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outbox {
    /// The last ticket given out. A round of shipping that begins after a ticket was taken serves it.
    pub(super) tickets: AtomicU64,
    pub(super) woken: Notify,
    /// Held while a file is shipped, and throughout a replay from disk, so that no letter goes both ways.
    pub(in crate::runtime::dead_letters) turn: Mutex<()>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    served: u64,
    /// The last ticket whose round has failed for more than a moment.
    refused: u64,
    failing_since: Option<Instant>,
    logged_at: Option<Instant>,
    last_trouble: Option<Trouble>,
}

impl Outbox {
    pub fn wake(&self) {
        self.woken.notify_one();
    }

    pub fn last_trouble(&self) -> Option<Trouble> {
        self.state.borrow().last_trouble.clone()
    }

    /// Why letters cannot reach the table just now.
    pub fn why_stuck(&self) -> Option<String> {
        self.state.borrow().last_trouble.as_ref().filter(|trouble| trouble.is_ongoing).map(|it| it.message.clone())
    }

    /// Returns when the letters of all requests so far are in their store: the table if there is one, or else the disk.
    /// The error says why they are not.
    pub async fn flush(&self, spool: &Spool, timeout: Duration) -> Result<(), String> {
        let flush = async {
            let arriving = spool.channel(DEAD_LETTER_CHANNEL).expect("a spool has a channel for letters");
            let end = arriving.tail();
            while arriving.done() < end {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            let (ticket, mut state) = (self.tickets.fetch_add(1, Ordering::SeqCst) + 1, self.state.subscribe());
            self.wake();
            state.wait_for(|state| state.served.max(state.refused) >= ticket).await.is_ok_and(|it| it.served >= ticket)
        };
        match tokio::time::timeout(timeout, flush).await {
            Ok(true) => Ok(()),
            _ => Err(self.why_stuck().unwrap_or_else(|| "the dead letters' table has not taken them in time".into())),
        }
    }

    pub(super) fn record_success(&self, ticket: u64) {
        self.state.send_modify(|state| {
            (state.served, state.failing_since) = (ticket, None);
            state.last_trouble.iter_mut().for_each(|trouble| trouble.is_ongoing = false);
            if state.logged_at.take().is_some() {
                tracing::info!("dead letters reach their table again");
            }
        });
    }

    /// `started` is when the attempt did.
    pub(super) fn record_failure(&self, ticket: u64, started: Instant, message: String) {
        self.state.send_modify(|state| {
            if state.failing_since.get_or_insert(started).elapsed() < BRIEF_FAULT {
                return;
            }
            if state.logged_at.is_none_or(|at| at.elapsed() > REPEAT_IN_LOG_AFTER) {
                tracing::error!(cause = message, "dead letters cannot reach their table; they wait on disk");
                state.logged_at = Some(Instant::now());
            }
            (state.refused, state.last_trouble) =
                (ticket, Some(Trouble { message, at: now_millis(), is_ongoing: true }));
        });
    }
}
