//! Giving each configured sink its channel. Channels are never deleted: one without a sink is only closed.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Spool;
use super::append::Writer;
use super::channel::{Channel, DEAD_LETTER_CHANNEL, RETRY_MARK, cursor_name};
use super::cursor::{Cursor, Progress};
use super::frame::ChannelId;

#[derive(Debug, Clone, Copy, Default)]
pub struct ChannelRequest<'a> {
    pub sink: &'a str,
    pub renamed_from: Option<&'a str>,
    /// The most events that may be pending.
    pub capacity: Option<u64>,
}

#[derive(Debug, thiserror::Error)]
pub enum AssignError {
    #[error(
        "the sink {sink} still has {pending} events in the spool; keep it until they are written, or give them to a new sink with `renamedFrom: {sink}`"
    )]
    Backlog { sink: String, pending: u64 },
    #[error("cannot update the spool: {0}")]
    Disk(#[from] io::Error),
}

impl Spool {
    /// Returns a channel for each request, and closes the others. Nothing changes if one of those has a backlog.
    pub fn assign(&self, requests: &[ChannelRequest<'_>]) -> Result<Vec<Arc<Channel>>, AssignError> {
        let writer = &mut *self.writer.lock().unwrap();
        let all = self.channels.load_full();
        let existing = self.channels_of_sinks();
        let named = |name: &str| existing.iter().find(|channel| channel.name() == name);
        let chosen = self.choose_channels(&existing, requests)?;

        // A closed channel's progress must be on disk, or a restart would find a backlog with no sink.
        all.iter().filter(|channel| channel.saved() < channel.done()).try_for_each(|channel| channel.save())?;
        let mut channels = Vec::new();
        for (request, channel) in requests.iter().zip(chosen) {
            if let Some(channel) = channel.filter(|channel| channel.name() != request.sink) {
                if let Some(namesake) = named(request.sink) {
                    self.rename_channel(namesake, "")?;
                }
                self.rename_channel(channel, request.sink)?;
            }
            channels.push(channel.cloned().map_or_else(|| self.create_channel(writer, request.sink, None), Ok)?);
        }
        for channel in &existing {
            channel.is_open.store(false, Ordering::Relaxed);
        }
        for (channel, request) in channels.iter().zip(requests) {
            channel.is_open.store(true, Ordering::Relaxed);
            channel.capacity.store(request.capacity.unwrap_or(u64::MAX), Ordering::Relaxed);
        }
        Ok(channels)
    }

    /// Fails as [`Spool::assign`] would at this moment, and changes nothing.
    pub fn check_assignment(&self, requests: &[ChannelRequest<'_>]) -> Result<(), AssignError> {
        self.choose_channels(&self.channels_of_sinks(), requests).map(drop)
    }

    /// With those of sinks that are no longer configured.
    pub fn channels_of_sinks(&self) -> Vec<Arc<Channel>> {
        let all = self.channels.load();
        all.iter().filter(|channel| channel.id != DEAD_LETTER_CHANNEL && !channel.is_for_retries()).cloned().collect()
    }

    /// For each request, the channel of `existing` that it takes over.
    fn choose_channels<'a>(
        &self,
        existing: &'a [Arc<Channel>],
        requests: &[ChannelRequest<'_>],
    ) -> Result<Vec<Option<&'a Arc<Channel>>>, AssignError> {
        let named = |name: &str| existing.iter().find(|channel| channel.name() == name);
        let mut chosen: Vec<Option<&Arc<Channel>>> = Vec::new();
        let is_chosen = |chosen: &[Option<&Arc<Channel>>], channel: &Channel| {
            chosen.iter().flatten().any(|other| other.id == channel.id)
        };
        for request in requests {
            let own = named(request.sink);
            let former =
                request.renamed_from.filter(|name| requests.iter().all(|other| other.sink != *name)).and_then(named);
            let former =
                former.filter(|former| !is_chosen(&chosen, former) && (own.is_none() || self.backlog(former) > 0));
            chosen.push(former.or(own));
        }
        if let Some(orphan) = existing.iter().find(|channel| self.backlog(channel) > 0 && !is_chosen(&chosen, channel))
        {
            return Err(AssignError::Backlog { sink: orphan.name(), pending: self.backlog(orphan) });
        }
        Ok(chosen)
    }

    /// The events that the sink of `channel` has yet to finish, there and in its retry channels.
    pub fn backlog(&self, channel: &Channel) -> u64 {
        self.channels.load().iter().filter(|other| other.sink_id == channel.id).map(|other| other.pending()).sum()
    }

    pub fn retry_channels(&self, of: &Channel) -> Vec<Arc<Channel>> {
        self.channels.load().iter().filter(|other| other.sink_id == of.id && other.is_for_retries()).cloned().collect()
    }

    pub fn add_retry_channel(&self, to: &Channel) -> io::Result<Arc<Channel>> {
        let writer = &mut *self.writer.lock().unwrap();
        let is_taken = |name: &String| self.channels.load().iter().any(|channel| channel.name() == *name);
        let name = (1..).map(|number| format!("{:08x}{RETRY_MARK}{number}", to.id)).find(|name| !is_taken(name));
        self.create_channel(writer, &name.expect("some number is free"), None)
    }

    fn rename_channel(&self, channel: &Channel, sink: &str) -> io::Result<()> {
        let mut name = channel.name.lock().unwrap();
        self.disk.rename(&cursor_name(&name, channel.id), &cursor_name(sink, channel.id))?;
        sink.clone_into(&mut name);
        self.disk.sync()
    }

    /// The id derives from the name, so a sink whose cursor was deleted meets its events again.
    pub(super) fn create_channel(
        &self,
        writer: &mut Writer,
        sink: &str,
        id: Option<ChannelId>,
    ) -> io::Result<Arc<Channel>> {
        let mut channels = Vec::clone(&self.channels.load());
        let mut id = id.unwrap_or_else(|| crc32fast::hash(sink.as_bytes()));
        while channels.iter().any(|channel| channel.id == id) {
            id = id.wrapping_add(1);
        }
        let (name, tail) = (cursor_name(sink, id), writer.tails.get(id));
        if tail > 0 {
            self.quarantine.count_damaged_cursor(&name);
        }
        let progress = Progress { done: self.oldest_position(id).unwrap_or(tail), tail, ..Progress::default() };
        let channel = Arc::new(Channel::new(id, sink, Cursor::create(&*self.disk, &name, &progress)?, progress));
        writer.tails.raise(id, tail);
        channels.push(channel.clone());
        self.channels.store(Arc::new(channels));
        Ok(channel)
    }
}
