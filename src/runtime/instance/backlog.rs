//! A look at the events that sinks have yet to finish, in a running instance's spool or a stopped one's. Every call
//! blocks.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::OwnedEvent;
use crate::process::memory::Charge;
use crate::runtime::dead_letters::shown_bytes;
use crate::spool::{Channel, ChannelId, DEAD_LETTER_CHANNEL, Reader, Spool};

/// About how much of events one step of an export reads.
const STEP_BYTES: usize = 1 << 20;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Backlog {
    pub sinks: Vec<SinkBacklog>,
    /// Those in the data directory.
    pub dead_letters: u64,
    pub bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SinkBacklog {
    pub name: String,
    pub pending: u64,
    /// Pending events that wait for their table or region.
    pub waiting: u64,
    /// When the oldest entered the spool, in milliseconds since the epoch.
    pub oldest_at: Option<i64>,
    pub paused: bool,
}

/// A line of an export.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct PendingEvent<'a> {
    sink: &'a str,
    id: String,
    accepted_at: i64,
    event: OwnedEvent,
}

/// The rest of an export of the events that were pending when it began.
#[derive(Clone)]
pub struct Export {
    spool: Arc<Spool>,
    ranges: VecDeque<(String, ChannelId, Range<u64>)>,
    remaining: u64,
}

/// Its retry channels come first, as their events are the older.
fn channels_of(spool: &Spool, sink: &Arc<Channel>) -> Vec<Arc<Channel>> {
    [spool.retry_channels(sink), vec![sink.clone()]].concat()
}

impl Backlog {
    /// Has every sink that the spool knows, by name.
    pub fn of(spool: &Arc<Spool>, is_paused: &dyn Fn(&str) -> bool) -> io::Result<Self> {
        let mut sinks = Vec::new();
        for sink in spool.channels_of_sinks().iter().filter(|sink| !sink.name().is_empty()) {
            let (mut times, name, pending) = (Vec::new(), sink.name(), spool.backlog(sink));
            for channel in channels_of(spool, sink) {
                Reader::observer(spool.clone(), channel.id, channel.done()).read(channel.tail(), |spooled| {
                    times.push(spooled.request.accepted_at);
                    ControlFlow::Break(())
                })?;
            }
            let waiting = spool.retry_channels(sink).iter().map(|retry| retry.pending()).sum();
            let (oldest_at, paused) = (times.into_iter().min(), is_paused(&name));
            sinks.push(SinkBacklog { name, pending, waiting, oldest_at, paused });
        }
        sinks.sort_by(|a, b| a.name.cmp(&b.name));
        let arriving = spool.channel(DEAD_LETTER_CHANNEL).map_or(0, |channel| channel.pending());
        Ok(Self { sinks, dead_letters: spool.letter_count() + arriving, bytes: spool.bytes() })
    }
}

impl Export {
    /// `None` if the spool knows no such sink.
    pub fn new(spool: Arc<Spool>, sink: Option<&str>, limit: Option<u64>) -> Option<Self> {
        let mut sinks = spool.channels_of_sinks();
        sinks.retain(|channel| sink.is_none_or(|name| channel.name() == name));
        sinks.sort_by_key(|channel| channel.name());
        let ranges = sinks.iter().flat_map(|sink| {
            channels_of(&spool, sink)
                .into_iter()
                .map(|channel| (sink.name(), channel.id, channel.done()..channel.tail()))
        });
        let ranges = ranges.filter(|(.., range)| !range.is_empty()).collect();
        (sink.is_none() || !sinks.is_empty()).then(|| Self { spool, ranges, remaining: limit.unwrap_or(u64::MAX) })
    }

    pub fn is_finished(&self) -> bool {
        self.ranges.is_empty() || self.remaining == 0
    }

    /// Writes the next events, a JSON object a line.
    pub fn step(&mut self, mut out: &mut dyn Write) -> io::Result<()> {
        let Some((sink, channel, range)) = self.ranges.front_mut() else { return Ok(()) };
        let (mut reader, mut bytes, mut written) =
            (Reader::observer(self.spool.clone(), *channel, range.start), 0, Ok(()));
        reader.read(range.end, |spooled| {
            if bytes > STEP_BYTES || self.remaining == 0 || written.is_err() {
                return ControlFlow::Break(());
            }
            let (identity, event) = (spooled.origin.identity, &spooled.record.event);
            (bytes, self.remaining) = (bytes + shown_bytes(event), self.remaining - 1);
            written = Charge::of(shown_bytes(event)).map_err(io::Error::from).and_then(|_charge| {
                let (id, accepted_at) = (identity.uuid().to_string(), identity.accepted_at);
                serde_json::to_writer(&mut out, &PendingEvent { sink, id, accepted_at, event: event.into() })?;
                out.write_all(b"\n")
            });
            ControlFlow::Continue(())
        })?;
        range.start = reader.position();
        self.ranges.pop_front_if(|(.., range)| range.is_empty());
        written
    }
}
