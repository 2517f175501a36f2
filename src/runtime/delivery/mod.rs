//! Moves events from the spool to their sinks, or to the dead letters.
//!
//! Each sink has a [`Worker`]. It cuts its channel into batches, makes each one's range and timestamp durable, and keeps
//! several in flight. Batches end in any order and are retired in order, so the channel's progress is a single number.
//! Events that would hold the others up are [deferred](defer) to retry channels, which are delivered in the same way.

mod batch;
mod channel;
mod clock;
mod compaction;
mod defer;
mod gate;
mod handle;
mod health;
mod letters;
mod retry;
mod task;
mod worker;

pub use clock::MAX_STEP_MILLIS;
pub use compaction::compact_spool;
pub use handle::{SinkHandle, Target, Waiter};
pub use health::Trouble;
pub use letters::move_dead_letters;
pub(super) use retry::BACKOFF;
pub use worker::Worker;
