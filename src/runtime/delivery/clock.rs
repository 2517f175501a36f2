//! The timestamps that a sink's next batch may have.

use crate::event::now_millis;
use crate::spool::{BatchPlan, Channel};

/// The skew that HBase allows between its own servers.
pub const MAX_STEP_MILLIS: i64 = 30_000;

/// The bounds for a batch that ends by `end`, and by how many milliseconds the clock has stepped back if that is too far
/// to ride out. Timestamps then follow the clock, or one wrong clock would date every later cell in the future.
pub(super) fn bounds(channel: &Channel, end: u64) -> (BatchPlan, Option<i64>) {
    let (now, next) = (now_millis(), channel.next_timestamp());
    let step = Some(next - now).filter(|step| *step > MAX_STEP_MILLIS);
    let first_timestamp = if step.is_some() { now } else { next };
    (BatchPlan { end, first_timestamp, last_timestamp: now.max(first_timestamp) }, step)
}
