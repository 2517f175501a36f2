//! The spool: intercepted events on disk, until every sink that they are routed to has finished with them.
//!
//! Requests are appended as frames to one series of segments. Each sink reads them along its own [`Channel`], and a
//! segment is removed when no channel needs it. All calls here block. docs/reference/storage.md describes the files.

mod active;
mod admit;
mod append;
mod assign;
mod channel;
mod checkpoints;
mod compact;
mod cursor;
pub mod disk;
mod entry;
mod frame;
mod keys;
mod letter;
mod letters;
mod quarantine;
mod read;
mod read_only;
pub mod record;
mod rejections;
mod request;
mod reservations;
mod scan;
mod segments;
mod wire;

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;
use tokio::sync::{Notify, watch};

use append::Writer;
pub use assign::{AssignError, ChannelRequest};
pub use channel::{Channel, DEAD_LETTER_CHANNEL};
use checkpoints::{CHECKPOINT_FILES, Checkpoints};
pub use cursor::{BatchPlan, MAX_PLANS};
use cursor::{Cursor, Progress};
use disk::Disk;
pub use entry::{ChannelShare, Entry, Receipt, Refusal};
pub use frame::ChannelId;
pub use keys::FirstRequest;
use keys::{KEY_FILES, Keys};
pub use letter::{Letter, LetterBatch};
pub use letters::LetterAction;
use letters::Letters;
use quarantine::Quarantine;
pub use read::{Reader, Spooled};
use rejections::Rejections;
pub use request::{RequestInfo, Summary};
use segments::{SEGMENTS, Segment};

/// Its name in the data directory.
pub const DIRECTORY: &str = "spool";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    /// For events and dead letters together.
    pub max_bytes: u64,
    pub when_letters_full: WhenFull,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WhenFull {
    /// Requests with an event that would become a dead letter get 503.
    #[default]
    Refuse,
    /// The oldest dead letters are discarded.
    DropOldest,
}

impl Limits {
    pub fn letter_bytes(self) -> u64 {
        self.max_bytes / 2
    }

    /// A spool that holds more takes no further events that would wait in a retry channel.
    pub fn waiting_bytes(self) -> u64 {
        self.max_bytes / 4 * 3
    }

    /// Room comes free a file at a time, so files are a small part of the whole.
    fn segment_bytes(self) -> u64 {
        (self.max_bytes / 16).min(8 << 20)
    }

    pub fn letter_file_bytes(self) -> u64 {
        (self.max_bytes / 32).min(1 << 20)
    }
}

/// Locks are taken in the order of the fields.
pub struct Spool {
    letters: Mutex<Letters>,
    rejections: Mutex<Rejections>,
    writer: Mutex<Writer>,
    segments: Mutex<Vec<Segment>>,
    channels: ArcSwap<Vec<Arc<Channel>>>,
    limits: ArcSwap<Limits>,
    disk: Arc<dyn Disk>,
    quarantine: Quarantine,
    room: watch::Sender<()>,
    /// Signalled when letters have been stored.
    pub letter_arrivals: Notify,
    /// A channel's progress is in the letters' store and not yet in its cursor.
    unsaved_mark: AtomicBool,
    segment_bytes: AtomicU64,
    letter_bytes: AtomicU64,
    reserved_letter_bytes: AtomicU64,
    letter_count: AtomicU64,
    dropped_letters: AtomicU64,
    are_letters_full: AtomicBool,
}

impl Spool {
    /// Recovers from whatever a crash or a damaged disk left. Fails on files from a newer version.
    pub fn open(disk: Arc<dyn Disk>, limits: Limits) -> io::Result<Arc<Self>> {
        disk.remove(compact::UNFINISHED)?;
        disk.sync()?;
        let names = disk.list()?;
        let quarantine = Quarantine::new(&names);
        let (mut keys, mut checkpoints) = (Keys::load(&*disk, &names)?, Checkpoints::load(&*disk, &names)?);
        let segments = segments::recover(&*disk, &names, &mut keys, &mut checkpoints, &quarantine)?;
        let (letters, marks) = Letters::recover(&*disk, &names, &keys)?;

        let mut tails = segments.last().map(|newest| newest.ends.clone()).unwrap_or_default();
        tails.raise_all(marks.iter());
        let mut channels = Vec::new();
        for (name, (sink, id)) in names.iter().filter_map(|name| Some((name, channel::parse_cursor_name(name)?))) {
            let (cursor, progress) = Cursor::open(&*disk, name)?;
            let mut progress = progress.unwrap_or_else(|| {
                quarantine.count_damaged_cursor(name);
                Progress { done: oldest_position(&segments, id).unwrap_or(tails.get(id)), ..Progress::default() }
            });
            progress.finish_until(marks.get(id));
            tails.raise(id, progress.tail);
            progress.tail = tails.get(id);
            let channel = Channel::new(id, sink, cursor, progress);
            channel.save()?;
            channels.push(Arc::new(channel));
        }

        let last_number =
            [SEGMENTS, KEY_FILES, CHECKPOINT_FILES].into_iter().flat_map(|series| series.numbers(&names)).max();
        let spool = Self {
            segment_bytes: segments.iter().map(|segment| segment.bytes).sum::<u64>().into(),
            letters: Mutex::new(letters),
            rejections: Mutex::new(Rejections::new(&names)),
            writer: Mutex::new(Writer::new(last_number.unwrap_or(0) + 1, tails, keys, checkpoints)),
            segments: Mutex::new(segments),
            channels: ArcSwap::from_pointee(channels),
            limits: ArcSwap::from_pointee(limits),
            disk,
            quarantine,
            room: watch::Sender::new(()),
            letter_arrivals: Notify::new(),
            unsaved_mark: false.into(),
            letter_bytes: 0.into(),
            reserved_letter_bytes: 0.into(),
            letter_count: 0.into(),
            dropped_letters: 0.into(),
            are_letters_full: false.into(),
        };
        spool.publish(&spool.letters.lock().unwrap());
        if spool.channel(DEAD_LETTER_CHANNEL).is_none() {
            spool.create_channel(&mut spool.writer.lock().unwrap(), "dead-letters", Some(DEAD_LETTER_CHANNEL))?;
        }
        Ok(Arc::new(spool))
    }

    pub fn limits(&self) -> Limits {
        **self.limits.load()
    }

    pub fn set_limits(&self, limits: Limits) {
        if self.limits.swap(Arc::new(limits)).max_bytes < limits.max_bytes {
            self.are_letters_full.store(false, Ordering::Relaxed);
        }
        self.room.send_replace(());
    }

    pub fn channel(&self, id: ChannelId) -> Option<Arc<Channel>> {
        self.channels.load().iter().find(|channel| channel.id == id).cloned()
    }

    /// Events that some channel has yet to finish.
    pub fn pending(&self) -> u64 {
        self.channels.load().iter().map(|channel| channel.pending()).sum()
    }

    /// What counts against [`Limits::max_bytes`].
    pub fn bytes(&self) -> u64 {
        self.segment_bytes.load(Ordering::Relaxed) + self.letter_bytes.load(Ordering::Relaxed)
    }

    pub fn free_bytes(&self) -> u64 {
        self.limits().max_bytes.saturating_sub(self.bytes())
    }

    /// Whether there are letters, and enough is stored that more of them could take the room of other events.
    pub fn could_letters_overflow(&self) -> bool {
        let limits = self.limits();
        limits.when_letters_full == WhenFull::Refuse
            && self.expected_letter_bytes() > 0
            && self.bytes() > limits.max_bytes / 8
    }

    /// The room that dead letters take, with those that are on their way to the store.
    pub fn expected_letter_bytes(&self) -> u64 {
        self.letter_bytes.load(Ordering::Relaxed) + self.reserved_letter_bytes.load(Ordering::Relaxed)
    }

    pub fn letter_count(&self) -> u64 {
        self.letter_count.load(Ordering::Relaxed)
    }

    /// Whether a letter has found no room, and none has been made since.
    pub fn are_letters_full(&self) -> bool {
        self.are_letters_full.load(Ordering::Relaxed) && self.letter_count() > 0
    }

    /// Letters that [`WhenFull::DropOldest`] has discarded in this run.
    pub fn dropped_letters(&self) -> u64 {
        self.dropped_letters.load(Ordering::Relaxed)
    }

    /// Damaged places found in this run.
    pub fn damage_count(&self) -> u64 {
        self.quarantine.count()
    }

    /// Changes whenever an entry that was refused for want of room might now be taken.
    pub fn room(&self) -> watch::Receiver<()> {
        self.room.subscribe()
    }

    /// Notes that `channel` has finished its events before `end`. The next [`Spool::save`] makes that durable.
    pub fn finish(&self, channel: &Channel, end: u64) {
        channel.finish_until(end);
        if channel.capacity().is_some() {
            self.room.send_replace(());
        }
    }

    /// Makes the channel's plans and progress durable, and removes the segments that this frees.
    pub fn save(&self, channel: &Channel) -> io::Result<()> {
        channel.save()?;
        self.remove_delivered_segments();
        self.room.send_replace(());
        Ok(())
    }

    pub fn save_all(&self) -> io::Result<()> {
        self.channels.load().iter().try_for_each(|channel| self.save(channel))
    }

    /// A channel with no cursor needs all its events: it may be about to get one.
    fn is_needed(&self, segment: &Segment) -> bool {
        let channels = self.channels.load();
        segment.holds_any(|id| channels.iter().find(|channel| channel.id == id).map_or(0, |channel| channel.saved()))
    }

    fn remove_delivered_segments(&self) {
        let mut segments = self.segments.lock().unwrap();
        let delivered: Vec<_> =
            segments.extract_if(.., |segment| segment.is_closed && !self.is_needed(segment)).collect();
        drop(segments);
        for segment in delivered {
            match self.disk.remove(&SEGMENTS.name(segment.number)) {
                Ok(()) => _ = self.segment_bytes.fetch_sub(segment.bytes, Ordering::Relaxed),
                Err(error) => tracing::error!(%error, "cannot remove a delivered segment; a restart will try again"),
            }
        }
    }

    /// The first segment with an event of `channel` at or after `position`.
    fn segment_holding(&self, channel: ChannelId, position: u64) -> Option<read::Extent> {
        let segments = self.segments.lock().unwrap();
        let segment = segments.iter().find(|segment| segment.holds(channel, position))?;
        Some(read::Extent {
            file: (segment.number, segment.revision),
            bytes: segment.bytes,
            end: segment.ends.get(channel),
        })
    }

    fn oldest_position(&self, channel: ChannelId) -> Option<u64> {
        oldest_position(&self.segments.lock().unwrap(), channel)
    }
}

fn oldest_position(segments: &[Segment], channel: ChannelId) -> Option<u64> {
    segments.first().map(|oldest| oldest.starts.get(channel))
}
