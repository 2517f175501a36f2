//! The dead letters' store: small files, each appended to and then only rewritten whole.
//!
//! A frame of letters also marks how far their channel has come, so storing them and passing their events is one write,
//! and a crash cannot repeat a letter. A full file ends in an empty frame with its count, which spares start-up from
//! reading it.

use std::io;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::MutexGuard;
use std::sync::atomic::Ordering;

use super::channel::{Channel, Positions};
use super::disk::{Disk, File, Series, if_found, write_durably};
use super::frame::{EventRange, Header};
use super::keys::Keys;
use super::letter::{Letter, LetterBatch};
use super::scan::Scan;
use super::segments::ends_of;
use super::{Entry, Refusal, Spool, WhenFull};
use crate::process::memory::Charge;

const LETTER_FILES: Series = Series("letters");
/// Room held back for letters. On a full disk, a sink could otherwise never get past a bad event to free some.
const RESERVE_FILE: &str = "ballast";
const SUMMARY_BYTES: u64 = Header::size(0) as u64;

#[derive(Default)]
pub(super) struct Letters {
    files: Vec<LetterFile>,
    /// The newest file, if this run created it.
    active: Option<Box<dyn File>>,
    next_number: u64,
    /// A rewrite that has been decided on and has yet to take its file's name.
    unfinished: Option<Rewrite>,
}

#[derive(Clone, Copy)]
struct LetterFile {
    number: u64,
    bytes: u64,
    count: u64,
}

/// The letters that remain of a file. With a key, it counts only once the spool has the entry with that key.
struct Rewrite {
    file: LetterFile,
    key: u128,
}

impl Rewrite {
    fn name(&self) -> String {
        format!("{}.{:032x}.rewrite", self.file.number, self.key)
    }

    fn parse_name(name: &str) -> Option<(u64, u128)> {
        let (number, key) = name.strip_suffix(".rewrite")?.split_once('.')?;
        Some((number.parse().ok()?, u128::from_str_radix(key, 16).ok()?))
    }
}

fn frame(batch: &LetterBatch, mark: Option<EventRange>, offset: u64) -> Vec<u8> {
    let mut header = Header { ranges: mark.into_iter().collect(), ..Header::for_payload(&batch.bytes) };
    header.identity.number = batch.count;
    header.frame(&batch.bytes, offset)
}

fn summary(count: u64, offset: u64) -> Vec<u8> {
    frame(&LetterBatch { count, ..LetterBatch::default() }, None, offset)
}

impl Letters {
    /// Also returns the marks of the newest file. Those of the others are in their cursors.
    pub fn recover(disk: &dyn Disk, names: &[String], keys: &Keys) -> io::Result<(Self, Positions)> {
        for (name, (number, key)) in names.iter().filter_map(|name| Some((name, Rewrite::parse_name(name)?))) {
            if keys.contains(key) {
                disk.rename(name, &LETTER_FILES.name(number))?
            } else {
                disk.remove(name)?
            }
            disk.sync()?;
        }
        let numbers = LETTER_FILES.numbers(names);
        let mut letters = Self { next_number: numbers.last().map_or(1, |last| last + 1), ..Self::default() };
        let mut marks = Positions::default();
        for &number in &numbers {
            let mut scan = Scan::new(disk.open(&LETTER_FILES.name(number))?)?;
            let mut file = LetterFile { number, bytes: scan.end, count: 0 };
            if number + 1 == letters.next_number {
                scan.file().sync()?;
            } else if scan.frame_at(scan.end.saturating_sub(SUMMARY_BYTES))? {
                (file.count, scan.offset) = (scan.header.identity.number, scan.end);
            }
            while scan.next_frame()? {
                if scan.header.payload_bytes > 0 && scan.check_payload()? {
                    file.count += scan.header.identity.number;
                    marks.raise_all(ends_of(&scan.header));
                }
            }
            letters.files.push(file);
        }
        Ok((letters, marks))
    }

    fn append(&mut self, disk: &dyn Disk, batch: &LetterBatch, mark: EventRange, file_bytes: u64) -> io::Result<()> {
        if let (Some(handle), Some(file)) = (&self.active, self.files.last_mut())
            && file.bytes >= file_bytes
        {
            // Not synced: without it the file is merely read through.
            if handle.write_at(&summary(file.count, file.bytes), file.bytes).is_ok() {
                file.bytes += SUMMARY_BYTES;
            }
            self.active = None;
        }
        if self.active.is_none() {
            self.active = Some(write_durably(disk, &LETTER_FILES.name(self.next_number), &[])?);
            self.files.push(LetterFile { number: self.next_number, bytes: 0, count: 0 });
            self.next_number += 1;
        }
        let (Some(handle), Some(file)) = (&self.active, self.files.last_mut()) else {
            unreachable!("a file was started")
        };
        let frame = frame(batch, Some(mark), file.bytes);
        if let Err(error) = handle.write_at(&frame, file.bytes).and_then(|()| handle.sync()) {
            _ = handle.truncate(file.bytes);
            return Err(error);
        }
        file.bytes += frame.len() as u64;
        file.count += batch.count;
        Ok(())
    }

    fn finish_rewrite(&mut self, disk: &dyn Disk) -> io::Result<()> {
        let Some(rewrite) = &self.unfinished else { return Ok(()) };
        let name = LETTER_FILES.name(rewrite.file.number);
        if_found(disk.rename(&rewrite.name(), &name))?;
        disk.sync()?;
        if self.files.last().is_some_and(|newest| newest.number == rewrite.file.number) {
            self.active = None;
        }
        self.files.iter_mut().filter(|file| file.number == rewrite.file.number).for_each(|file| *file = rewrite.file);
        if rewrite.file.count == 0 {
            self.remove(disk, rewrite.file.number)?;
        }
        self.unfinished = None;
        Ok(())
    }

    fn remove(&mut self, disk: &dyn Disk, number: u64) -> io::Result<()> {
        disk.remove(&LETTER_FILES.name(number))?;
        if self.files.last().is_some_and(|newest| newest.number == number) {
            self.active = None;
        }
        self.files.retain(|file| file.number != number);
        disk.sync()
    }

    fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.bytes).sum()
    }
}

/// The letters of one file that a caller has picked, as it decides what becomes of them.
pub enum LetterAction {
    Keep,
    Discard,
    /// They go once this entry is in the spool. It needs a key that no other entry has.
    Replace(Box<Entry>),
}

impl Spool {
    /// Stores `batch`, and with the same write finishes the events of `channel` before `end`. It fails with
    /// [`io::ErrorKind::QuotaExceeded`] if that would take the spool past its limit.
    pub fn finish_with_letters(&self, channel: &Channel, end: u64, batch: &LetterBatch) -> io::Result<()> {
        if channel.done() >= end {
            return self.save(channel);
        }
        let mut letters = self.lock_letters()?;
        let (disk, limits) = (&*self.disk, self.limits());
        let needed = (batch.size() + Header::size(1)) as u64 + SUMMARY_BYTES;
        while limits.when_letters_full == WhenFull::DropOldest
            && (letters.bytes() + needed > limits.letter_bytes() || needed > self.free_bytes())
            && let Some(oldest) = letters.files.first().copied()
        {
            letters.remove(disk, oldest.number)?;
            self.are_letters_full.store(true, Ordering::Relaxed);
            self.dropped_letters.fetch_add(oldest.count, Ordering::Relaxed);
            self.publish(&letters);
        }
        self.take_room_for_letters(needed)?;
        if !batch.rejections.is_empty()
            && let Err(error) =
                self.rejections.lock().unwrap().append(disk, &batch.rejections, limits.letter_file_bytes())
        {
            // A full disk must not keep a sink from getting past its bad events.
            tracing::warn!(%error, "cannot note rejected events for the answer to a repeated request");
        }
        let mut append = || letters.append(disk, batch, EventRange::mark(channel.id, end), limits.letter_file_bytes());
        let appended = append().or_else(|_| {
            // Holding the writer keeps requests from taking the room first.
            let mut writer = self.writer.lock().unwrap();
            self.release_newest_segment(&mut writer);
            disk.remove(RESERVE_FILE).and_then(|()| append())
        });
        self.publish(&letters);
        appended?;
        self.letter_arrivals.notify_one();
        channel.finish_until(end);
        self.release_reservations(&mut self.writer.lock().unwrap());
        self.unsaved_mark.store(true, Ordering::Relaxed);
        self.save(channel)?;
        self.unsaved_mark.store(false, Ordering::Relaxed);
        Ok(())
    }

    fn take_room_for_letters(&self, bytes: u64) -> io::Result<()> {
        let mut writer = self.writer.lock().unwrap();
        if !self.make_room(&mut writer, bytes) {
            self.are_letters_full.store(true, Ordering::Relaxed);
            let cause = "the spool has no room for a dead letter; replay or purge letters, or raise spool.maxBytes";
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, cause));
        }
        self.letter_bytes.fetch_add(bytes, Ordering::Relaxed);
        Ok(())
    }

    /// Returns the number of the newest file of letters. Whatever comes from now on goes into later ones.
    pub fn seal_letters(&self) -> io::Result<u64> {
        let mut letters = self.lock_letters()?;
        letters.active = None;
        Ok(letters.next_number - 1)
    }

    /// The numbers of the files of letters within `range`, oldest first.
    pub fn letter_files(&self, range: impl RangeBounds<u64>) -> io::Result<Vec<u64>> {
        Ok(self.lock_letters()?.files.iter().map(|file| file.number).filter(|number| range.contains(number)).collect())
    }

    /// Removes a [sealed](Self::seal_letters) file, whose letters are safe elsewhere.
    pub fn remove_letter_file(&self, number: u64) -> io::Result<()> {
        let mut letters = self.lock_letters()?;
        let removed = letters.remove(&*self.disk, number);
        self.publish(&letters);
        self.are_letters_full.store(false, Ordering::Relaxed);
        self.room.send_replace(());
        removed
    }

    /// Shows `visit` the letters of the files within `range`, oldest first.
    pub fn visit_letters(
        &self,
        range: impl RangeBounds<u64>,
        mut visit: impl FnMut(Letter<'_>) -> ControlFlow<()>,
    ) -> io::Result<()> {
        let files: Vec<_> =
            self.lock_letters()?.files.iter().copied().filter(|it| range.contains(&it.number)).collect();
        for file in files {
            if self.read_letters(file, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Goes through the letters of the files up to `last`, which is [sealed](Self::seal_letters), a file at a time.
    /// `decide` gets those that `pick` chose.
    pub fn update_letters(
        &self,
        last: u64,
        mut pick: impl FnMut(&Letter<'_>) -> bool,
        mut decide: impl FnMut(&[Letter<'_>]) -> LetterAction,
    ) -> Result<(), Refusal> {
        for number in self.letter_files(..=last)? {
            let mut letters = self.lock_letters()?;
            let Some(file) = letters.files.iter().copied().find(|file| file.number == number) else { continue };
            // The letters as they are sorted, those that remain once more in their frame, and the others decoded.
            let _copies = Charge::of(2 * file.bytes as usize + file.count as usize * 400).map_err(io::Error::from)?;
            let (mut picked, mut kept) = (LetterBatch::default(), LetterBatch::default());
            _ = self.read_letters(file, &mut |letter| {
                if pick(&letter) { &mut picked } else { &mut kept }.push(&letter);
                ControlFlow::Continue(())
            })?;
            if picked.is_empty() && !kept.is_empty() {
                continue;
            }
            let result = match decide(&Letter::all_in(&picked.bytes).collect::<Vec<_>>()) {
                LetterAction::Keep => continue,
                // This needs no room, so a full disk can be purged.
                LetterAction::Discard if kept.is_empty() => letters.remove(&*self.disk, number).map_err(Refusal::from),
                LetterAction::Discard => self.rewrite(&mut letters, number, &kept, None),
                LetterAction::Replace(entry) => {
                    let entry = Entry { replaced_bytes: picked.size() as u64, ..*entry };
                    self.rewrite(&mut letters, number, &kept, Some(&entry))
                }
            };
            self.publish(&letters);
            self.room.send_replace(());
            result?;
            self.are_letters_full.store(false, Ordering::Relaxed);
        }
        Ok(())
    }

    fn rewrite(
        &self,
        letters: &mut Letters,
        number: u64,
        kept: &LetterBatch,
        entry: Option<&Entry>,
    ) -> Result<(), Refusal> {
        let mut contents = frame(kept, None, 0);
        contents.extend(summary(kept.count, contents.len() as u64));
        let file = LetterFile { number, bytes: contents.len() as u64, count: kept.count };
        let rewrite = Rewrite { file, key: entry.map_or(0, |entry| entry.header.key) };
        write_durably(&*self.disk, &rewrite.name(), &contents)?;
        if let Some(Err(refusal)) = entry.and_then(|entry| self.append(&[entry]).pop()) {
            _ = self.disk.remove(&rewrite.name());
            return Err(refusal);
        }
        letters.unfinished = Some(rewrite);
        Ok(letters.finish_rewrite(&*self.disk)?)
    }

    fn read_letters(
        &self,
        file: LetterFile,
        visit: &mut impl FnMut(Letter<'_>) -> ControlFlow<()>,
    ) -> io::Result<ControlFlow<()>> {
        let name = LETTER_FILES.name(file.number);
        let Some(handle) = if_found(self.disk.open(&name))? else { return Ok(ControlFlow::Continue(())) };
        let mut scan = Scan::new(handle)?;
        scan.end = scan.end.min(file.bytes);
        while scan.next_frame()? {
            if scan.check_payload()? && Letter::all_in(scan.payload()?).try_for_each(&mut *visit).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.quarantine.set_aside(&*self.disk, &name, &mut scan)?;
        Ok(ControlFlow::Continue(()))
    }

    /// Completes what an earlier failure left undone, because marks and rewrites are looked for only where they are
    /// the last thing that happened.
    fn lock_letters(&self) -> io::Result<MutexGuard<'_, Letters>> {
        let mut letters = self.letters.lock().unwrap();
        if self.unsaved_mark.load(Ordering::Relaxed) {
            self.save_all()?;
            self.unsaved_mark.store(false, Ordering::Relaxed);
        }
        letters.finish_rewrite(&*self.disk)?;
        self.publish(&letters);
        Ok(letters)
    }

    pub(super) fn publish(&self, letters: &Letters) {
        self.letter_bytes.store(letters.bytes(), Ordering::Relaxed);
        self.letter_count.store(letters.files.iter().map(|file| file.count).sum(), Ordering::Relaxed);
    }

    pub(super) fn write_ballast(&self) {
        let bytes = self.limits().letter_file_bytes();
        if !self.disk.open(RESERVE_FILE).and_then(|file| file.size()).is_ok_and(|size| size >= bytes) {
            _ = write_durably(&*self.disk, RESERVE_FILE, &vec![0; bytes as usize]);
        }
    }
}
