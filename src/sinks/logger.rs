//! Flume's logger sink, which shows each event in the log.

use std::sync::Arc;

use super::{Batch, Error, Input, NotAdded, Report, Sink, Slot};
use crate::event::{Event, printable};
use crate::options::Section;

pub(super) const NAMES: &[&str] = &["logger", "org.apache.flume.sink.LoggerSink"];
const BATCH_BYTES: usize = 256 << 10;

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Logger {
    /// How much of a body is shown. Bytes outside printable ASCII read `\xNN`. Default: 16.
    max_bytes_to_log: Option<usize>,
}

struct LogLines {
    max_body_bytes: usize,
    /// The headers as JSON, and the body.
    lines: Vec<(String, String)>,
    bytes: usize,
}

pub(super) fn build(logger: Logger, _: &Section<'_>, (): &()) -> Option<Arc<dyn Sink>> {
    Some(Arc::new(logger))
}

impl Sink for Logger {
    fn new_batch(self: Arc<Self>, _: usize) -> Box<dyn Batch> {
        Box::new(LogLines { max_body_bytes: self.max_bytes_to_log.unwrap_or(16), lines: Vec::new(), bytes: 0 })
    }
}

#[async_trait::async_trait]
impl Batch for LogLines {
    fn has_room_for(&self, _: &Event<'_>) -> bool {
        self.bytes < BATCH_BYTES
    }

    fn push(&mut self, Input { event, .. }: &Input<'_>, _: Slot) -> Result<(), NotAdded> {
        let headers: serde_json::Value = event.headers.iter().collect();
        let body = event.body.bytes();
        // JSON leaves DEL and the C1 controls as they are, and a terminal may act on them.
        let line = (
            headers.to_string().replace(char::is_control, "\u{FFFD}"),
            printable(&body[..body.len().min(self.max_body_bytes)]),
        );
        self.bytes += size_of_val(&line) + line.0.len() + line.1.len();
        self.lines.push(line);
        Ok(())
    }

    fn memory_bytes(&self) -> usize {
        2 * self.bytes
    }

    async fn attempt(&mut self, report: &mut Report<'_>) -> Result<(), Error> {
        let (sink, lines) = (report.sink.to_owned(), std::mem::take(&mut self.lines));
        let log = move || lines.iter().for_each(|(headers, body)| tracing::info!(sink, %headers, %body, "event"));
        // Standard error can block, and must not hold up the connections.
        _ = tokio::task::spawn_blocking(log).await;
        Ok(())
    }
}
