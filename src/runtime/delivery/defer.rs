//! Moves events that wait for one part of their destination, such as a table, into a retry channel for that part. Their
//! sink's own channel then goes on, and frees its room.
//!
//! The copies keep their timestamps. If the process ends before the sink's channel has passed the originals, both are
//! written, which stores the same cells twice.

use std::future::pending;
use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use foldhash::HashMap;
use tokio::sync::Mutex;

use super::channel::ChannelState;
use super::handle::SinkHandle;
use crate::event::{Identity, now_millis};
use crate::process::memory::{self, Charge, Exhausted, Need};
use crate::sinks::{Part, WaitingEvent};
use crate::spool::{ChannelShare, Entry, Reader, Spool};

/// Further parts share these, and then wait for one another.
const MAX_RETRY_CHANNELS: usize = 32;
const NEED_BYTES: usize = 128 << 10;

pub(super) struct Deferrer {
    spool: Arc<Spool>,
    handle: Arc<SinkHandle>,
    /// Held for a whole deferral, so that two do not take the same empty channel.
    reader: Mutex<Option<Reader>>,
}

impl Deferrer {
    pub fn new(spool: Arc<Spool>, handle: Arc<SinkHandle>) -> Self {
        Self { spool, handle, reader: Mutex::default() }
    }

    /// Whether others wait already for all that `events` do.
    pub fn is_known(&self, events: &[WaitingEvent]) -> bool {
        let channels = self.handle.retry_channels.borrow();
        let mut parts = events.chunk_by(|a, b| a.part == b.part).map(|run| run[0].part);
        parts.all(|part| channels.iter().any(|retry| retry.waits_for(part)))
    }

    /// Says whether the events, whose slots have timestamps, are now durably in retry channels. If not, they can be
    /// written from where they are.
    pub async fn defer(&self, events: Vec<WaitingEvent>) -> bool {
        let mut kept_reader = self.reader.lock().await;
        let (spool, handle, total) = (self.spool.clone(), self.handle.clone(), events.len());
        let mut copier = Some(Copier { spool, handle, events, copied: 0, reader: kept_reader.take(), targets: None });
        let copy = move || {
            let result = copier.as_mut()?.copy_all();
            // Short of memory, it is run again and goes on where it was.
            copier.take_if(|_| !memory::is_short()).map(|copier| (copier, result))
        };
        let Some((Some((copier, result)), _)) = Need::of(NEED_BYTES).run(pending::<()>(), copy).await else {
            return false;
        };
        *kept_reader = copier.reader;
        drop(kept_reader);
        if let Err(error) = result {
            tracing::debug!(%error, "cannot move waiting events out of the way");
            // Copies that landed after later events of the same timestamp would hide those.
            for retry in copier.targets.iter().flat_map(|(channels, _)| channels).filter(|_| copier.copied > 0) {
                retry.finished().await;
            }
        }
        copier.copied == total
    }
}

/// The channels that events go to, and each part's place among them.
type Targets = (Vec<Arc<ChannelState>>, HashMap<Part, usize>);

struct Copier {
    spool: Arc<Spool>,
    handle: Arc<SinkHandle>,
    events: Vec<WaitingEvent>,
    /// How many of `events` are done.
    copied: usize,
    reader: Option<Reader>,
    targets: Option<Targets>,
}

impl Copier {
    fn copy_all(&mut self) -> io::Result<()> {
        if self.targets.is_none() {
            self.targets = Some(self.choose_channels()?);
        }
        while self.copied < self.events.len() {
            self.copy_some()?;
        }
        Ok(())
    }

    fn choose_channels(&self) -> io::Result<Targets> {
        let (mut chosen, mut places) = (Vec::<Arc<ChannelState>>::new(), HashMap::default());
        for WaitingEvent { part, .. } in &self.events {
            if places.contains_key(part) {
                continue;
            }
            let all = self.handle.retry_channels.borrow().clone();
            let place_of = |retry| chosen.iter().position(|other| Arc::ptr_eq(other, retry));
            let idle = || all.iter().find(|retry| retry.channel.pending() == 0 && place_of(retry).is_none());
            let retry = match all.iter().find(|retry| retry.waits_for(*part)) {
                Some(retry) => retry.clone(),
                None => match idle() {
                    Some(retry) => {
                        retry.parts.lock().unwrap().clear();
                        retry.clone()
                    }
                    None if all.len() >= MAX_RETRY_CHANNELS => all[part.0 as usize % MAX_RETRY_CHANNELS].clone(),
                    None => {
                        let retry = ChannelState::new(self.spool.add_retry_channel(&self.handle.channel)?);
                        self.handle.retry_channels.send_modify(|all| all.push(retry.clone()));
                        retry
                    }
                },
            };
            retry.parts.lock().unwrap().insert(*part);
            let place = chosen.iter().position(|other| Arc::ptr_eq(other, &retry)).unwrap_or(chosen.len());
            places.insert(*part, place);
            chosen.extend((place == chosen.len()).then_some(retry));
        }
        Ok((chosen, places))
    }

    /// As many as make one frame.
    fn copy_some(&mut self) -> io::Result<()> {
        let (channels, places) = self.targets.as_ref().expect("they were chosen");
        let (mut left, handle) = (&self.events[self.copied..], &self.handle);
        let (start, end) = (left[0].slot.sequence, left[left.len() - 1].slot.sequence + 1);
        let reader = self.reader.take().filter(|reader| reader.position() <= start);
        let mut reader = reader.unwrap_or_else(|| Reader::new(self.spool.clone(), handle.channel.id, start));
        let share = |retry: &Arc<ChannelState>| ChannelShare { channel: retry.channel.id, ..ChannelShare::default() };
        let (mut records, mut shares): (_, Vec<_>) = (Vec::new(), channels.iter().map(share).collect());
        let (max_bytes, mut charge) = (self.spool.limits().letter_file_bytes() as usize / 2, Charge::default());
        reader.skip_to(start);
        reader.read(end, |spooled| {
            let Some(event) = left.first().filter(|event| event.slot.sequence == spooled.sequence) else {
                return ControlFlow::Continue(());
            };
            let bytes = records.len() + spooled.record.event.size();
            if !records.is_empty() && bytes > max_bytes || charge.raise_to(2 * bytes).is_err() {
                return ControlFlow::Break(());
            }
            let place = places[&event.part];
            handle.record_deferral(spooled.request, &channels[place]);
            spooled.deferred(event.slot.timestamp.unwrap_or_default()).encode(&mut records, 1 << place);
            shares[place].count += 1;
            left = &left[1..];
            ControlFlow::Continue(())
        })?;
        reader.close();
        if memory::is_short() {
            return Err(Exhausted.into());
        }
        let count = self.events.len() - self.copied - left.len();
        if count == 0 {
            return Err(io::Error::other("an event cannot be read again"));
        }
        let entry = Entry::new(Identity::reserve(0, now_millis()), None, shares, records);
        self.spool.append(&[&entry]).remove(0).map_err(io::Error::other)?;
        handle.deferred.fetch_add(count as u64, Ordering::SeqCst);
        (self.copied, self.reader) = (self.copied + count, Some(reader));
        Ok(())
    }
}
