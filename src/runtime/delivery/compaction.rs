//! Has the spool compacted while a slow sink keeps its segments.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::retry::record_disk_failure;
use crate::process::memory::Need;
use crate::spool::Spool;

/// Sinks save their progress far more often than they finish a segment.
const PAUSE: Duration = Duration::from_millis(10);
const NEED_BYTES: usize = 512 << 10;

pub async fn compact_spool(spool: Arc<Spool>, stop: CancellationToken) {
    let (mut progress, mut failures) = (spool.room(), 0);
    while !stop.is_cancelled() {
        if !spool.is_compaction_due() {
            stop.run_until_cancelled(async { (tokio::time::sleep(PAUSE).await, progress.changed().await) }).await;
            continue;
        }
        let spool = spool.clone();
        match Need::of(NEED_BYTES).run(stop.cancelled(), move || spool.compact()).await.map(|(result, _)| result) {
            Some(Ok(())) => failures = 0,
            Some(Err(error)) => _ = stop.run_until_cancelled(record_disk_failure(&error, &mut failures)).await,
            None => return,
        }
    }
}
