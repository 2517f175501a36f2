//! What a panic does to a server. Within the work on one event, request or connection it fails that work alone.
//! Anywhere else it may have stopped delivery for good, so the process exits and its supervisor starts another.

use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

/// `EX_SOFTWARE`.
pub const EXIT_CODE: i32 = 70;

thread_local!(static IS_CONTAINED: Cell<bool> = const { Cell::new(false) });

/// From now on, a panic that is not [contained](contain) ends the process. The spool needs no clean stop.
pub fn exit_unless_contained() {
    std::panic::set_hook(Box::new(|panic| {
        // The message may quote an event.
        let place = panic.location().map(ToString::to_string);
        if IS_CONTAINED.get() {
            return tracing::error!(place, "a panic failed one event or request");
        }
        tracing::error!(place, cause = panic.payload_as_str(), "a task panicked, so the process exits");
        std::process::exit(EXIT_CODE);
    }));
}

/// `None` if `work` panics.
#[inline]
pub fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    let outer = IS_CONTAINED.replace(true);
    let result = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(outer);
    result.ok()
}

pub async fn contain_future<T>(work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| contain(|| work.as_mut().poll(context)).map_or(Poll::Ready(None), |poll| poll.map(Some))).await
}
