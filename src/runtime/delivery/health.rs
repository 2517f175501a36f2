//! What is known about a sink's destination, for the log, `status` and the choice between taking a request and a 503.

use std::time::{Duration, Instant};

use crate::event::now_millis;
use crate::sinks::Error;

/// Retries hide a shorter fault from clients.
const BRIEF_ERROR: Duration = Duration::from_secs(1);
const REPEAT_IN_LOG_AFTER: Duration = Duration::from_secs(60);
const PAUSE_IN_LOG: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    pub message: String,
    /// Milliseconds since the epoch.
    pub at: i64,
    /// False once writes succeed again.
    pub is_ongoing: bool,
}

#[derive(Default)]
pub(super) struct Health {
    pub last_trouble: Option<Trouble>,
    /// When the oldest unfinished batch was first sent.
    pub oldest_sent_at: Option<Instant>,
    /// The time before this was spent paused, which says nothing about the destination.
    resumed_at: Option<Instant>,
    logged: Option<(String, Instant)>,
}

impl Health {
    pub fn record_error(&mut self, sink: &str, system: &str, Error { message, needs_operator }: Error) {
        let is_news = self.logged.as_ref().is_none_or(|(logged, at)| {
            at.elapsed() > if *logged == message { REPEAT_IN_LOG_AFTER } else { PAUSE_IN_LOG }
        });
        if is_news {
            if needs_operator {
                tracing::error!(sink, cause = message, "the sink cannot go on until this is corrected; events wait");
            } else {
                tracing::warn!(sink, cause = message, "{system} is not taking writes; events wait");
            }
            self.logged = Some((message.clone(), Instant::now()));
        }
        self.last_trouble = Some(Trouble { message, at: now_millis(), is_ongoing: true });
    }

    pub fn record_success(&mut self, sink: &str, system: &str) {
        self.last_trouble.iter_mut().for_each(|trouble| trouble.is_ongoing = false);
        if self.logged.take().is_some() {
            tracing::info!(sink, "{system} is taking writes again");
        }
    }

    pub fn record_resumption(&mut self) {
        self.resumed_at = Some(Instant::now());
    }

    /// Why a write that began now would probably not be confirmed within `timeout`.
    pub fn why_away(&self, timeout: Duration) -> Option<String> {
        let waited = self.oldest_sent_at.map(|sent| self.resumed_at.map_or(sent, |at| at.max(sent)).elapsed());
        match self.last_trouble.as_ref().filter(|trouble| trouble.is_ongoing) {
            Some(trouble) if waited.is_none_or(|waited| waited > BRIEF_ERROR) => Some(trouble.message.clone()),
            _ => waited.filter(|waited| *waited > timeout).map(|_| "an earlier write is still unanswered".into()),
        }
    }
}
