//! Takes the lines that are appended to some files, for `taildir` and for `exec` with `tail -F`.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;

use super::chunks::{Chunks, MOST_BYTES, USUAL_BYTES};
use super::cursor::{Cursor, Read, Stored};
use super::flume_positions;
use super::mark::{FileId, Mark, modified, read_at};
use super::rotation::{Files, Followed, Listed};
use crate::java::regex::Regex;
use crate::sources::lines::{Format, Until};
use crate::sources::{Checkpoint, Context, cri};

pub const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(120);
/// A rotated file's last line waits this long for its end.
const ROTATED_IDLE_TIMEOUT: Duration = Duration::from_secs(5);
/// Only an open file can be read to its end after it is deleted.
const MAX_OPEN_FILES: usize = 256;
/// The key of a checkpoint which says that this is not the first start.
const STARTED: &str = "started";
const REPORT_EVERY: Duration = Duration::from_secs(60);
const GZIP: &[u8] = b"\x1F\x8B";

pub struct Follower {
    /// Of its checkpoints.
    pub place: String,
    pub groups: Vec<Group>,
    pub file_header: Option<String>,
    pub offset_header: Option<&'static str>,
    /// How long a last line waits for its end.
    pub idle_timeout: Duration,
    /// These two say where it begins in the files that are there at its first start.
    pub position_file: Option<PathBuf>,
    pub last_lines: Option<usize>,
}

pub struct Group {
    pub name: String,
    pub directory: PathBuf,
    pub file_names: Regex,
    pub format: Format,
}

struct Run<'a> {
    follower: &'a Follower,
    context: &'a Context,
    runtime: &'a Handle,
    files: Files,
    /// What has failed lately, and when that was reported.
    reported: HashMap<PathBuf, Instant>,
}

impl Follower {
    /// Blocks until the source is stopped.
    pub fn follow(&self, context: &Context, runtime: &Handle) {
        let mut run = Run { follower: self, context, runtime, files: Files::default(), reported: HashMap::new() };
        let mut is_running = run.begin();
        while is_running {
            let (started, listed) = (Instant::now(), run.list());
            let (moved, unused) = run.files.update(listed);
            let next_scan = Instant::now() + super::pause_after_scan(started.elapsed());
            let changes = moved
                .iter()
                .map(|it| it.checkpoint(&self.place))
                .chain(unused.iter().map(|it| it.removal(&self.place)));
            runtime.block_on(context.save(&changes.collect::<Vec<_>>()));
            let pause =
                if run.read(next_scan) { next_scan.saturating_duration_since(Instant::now()) } else { Duration::ZERO };
            is_running = runtime.block_on(context.pause(pause)) && !context.stop.is_cancelled();
        }
    }

    fn format_of(&self, stored: &Stored) -> Option<Format> {
        let mut format =
            self.groups.iter().find(|group| group.name == stored.group).or(self.groups.first())?.format.clone();
        format.headers.extend(self.file_header.clone().map(|header| (header, stored.path.clone())));
        if format.is_cri {
            format.headers.extend(cri::headers_of(stored.path.as_ref()));
        }
        Some(format)
    }

    /// How much of a file may be taken now.
    fn until(&self, file: &Followed) -> Until {
        let (idle, patience) =
            (file.changed_at.elapsed(), self.groups.first().and_then(|group| group.format.patience()));
        match patience {
            _ if idle >= self.idle_timeout || file.is_rotated && idle >= ROTATED_IDLE_TIMEOUT => Until::End,
            Some(patience) if idle >= patience => Until::LastLine,
            _ => Until::LastEvent,
        }
    }
}

impl<'a> Run<'a> {
    /// False if the source is stopped first.
    fn begin(&mut self) -> bool {
        let (Follower { place, position_file, last_lines, .. }, context) = (self.follower, self.context);
        let Ok(checkpoints) = self.runtime.block_on(context.persist(|| context.intake.checkpoints(place))) else {
            return false;
        };
        if checkpoints.iter().any(|checkpoint| checkpoint.key == STARTED) {
            self.files.resume(checkpoints.iter().filter_map(Stored::read).collect());
            return true;
        }
        let positions = loop {
            match position_file.as_deref().map(flume_positions::of_taildir).transpose() {
                Ok(positions) => break positions.unwrap_or_default(),
                Err(error) => {
                    context.intake.report(&format!("cannot read positionFile: {error}; correct or remove it"))
                }
            }
            if !self.runtime.block_on(context.pause(Duration::from_secs(5))) {
                return false;
            }
        };
        let noted_at = position_file.as_ref().and_then(|file| file.metadata().ok()).as_ref().map_or(0, modified);
        let mut changes: Vec<_> =
            checkpoints.iter().filter_map(Stored::read).map(|stored| stored.removal(place)).collect();
        for Listed { path, metadata, group } in self.list() {
            let mark = File::open(&path).and_then(|file| {
                let id = FileId::of(&metadata);
                let known = positions
                    .get(&id.inode)
                    .filter(|position| **position <= metadata.len() && id.was_born_by(noted_at));
                let skipped = || last_lines.map_or(Ok(0), |lines| start_of_last(lines, &file, metadata.len()));
                Mark::at(&file, known.map_or_else(skipped, |position| Ok(*position))?)
            });
            if let Some(mark) =
                mark.ok().filter(|mark| mark.position > 0 && !self.files.followed.contains_key(&mark.id))
            {
                changes.push(self.files.follow(Cursor::new(path, group, mark)).cursor.stored.checkpoint(place));
            }
        }
        changes.push(Checkpoint { place: place.clone(), key: STARTED.into(), value: "yes".into() });
        self.runtime.block_on(context.save(&changes))
    }

    fn list(&mut self) -> Vec<Listed<'a>> {
        let mut listed = Vec::new();
        self.reported.retain(|_, at| at.elapsed() < REPORT_EVERY);
        for Group { name, directory, file_names, .. } in &self.follower.groups {
            let directories = super::expand(directory).inspect_err(|error| self.report(directory, error));
            for found in directories.unwrap_or_default() {
                match super::list(&found, |name| file_names.is_whole_match(name) == Ok(true)) {
                    Ok(files) => {
                        listed.extend(files.into_iter().map(|(path, metadata)| Listed { path, metadata, group: name }))
                    }
                    // A directory that a wildcard has matched may be gone by now.
                    Err(error) if error.kind() == ErrorKind::NotFound && found != *directory => {}
                    Err(error) => self.report(&found, &error),
                }
            }
        }
        listed
    }

    /// The files take turns, the oldest first. False if some still have more at the deadline.
    fn read(&mut self, deadline: Instant) -> bool {
        let (follower, mut open) = (self.follower, 0);
        let mut due = Vec::new();
        for (id, file) in &mut self.files.followed {
            file.cursor.file.take_if(|_| open >= MAX_OPEN_FILES || file.changed_at.elapsed() > follower.idle_timeout);
            open += usize::from(file.cursor.file.is_some());
            if !file.is_unwanted
                && file.size > file.cursor.stored.mark.position
                && file.read_until < Some(follower.until(file))
            {
                due.push((file.modified, *id));
            }
        }
        due.sort_unstable_by_key(|(modified, _)| *modified);
        let (mut due, mut room): (VecDeque<_>, _) = (due.into_iter().map(|(_, id)| id).collect(), USUAL_BYTES);
        let mut first_turns = due.len();
        while !due.is_empty() && (first_turns > 0 || Instant::now() < deadline) && !self.context.stop.is_cancelled() {
            let (mut chunks, mut taken) =
                (Chunks::new(&follower.place, follower.offset_header, room, self.runtime), Vec::new());
            room = USUAL_BYTES;
            while !chunks.is_full()
                && let Some(id) = due.pop_front()
            {
                first_turns = first_turns.saturating_sub(1);
                let file = self.files.followed.get_mut(&id).expect("only a scan removes a file");
                let (until, was_open) = (follower.until(file), file.cursor.file.is_some());
                let read = read_file(follower, file, chunks.room, until);
                file.cursor.file.take_if(|_| !was_open && open >= MAX_OPEN_FILES);
                open += usize::from(!was_open && file.cursor.file.is_some());
                match read {
                    Ok(Read::Chunk(chunk)) => _ = (chunks.push(chunk), taken.push((id, until))),
                    Ok(Read::TooLong) if chunks.room < MOST_BYTES => {
                        due.push_front(id);
                        (first_turns, room) = (first_turns + 1, MOST_BYTES);
                        break;
                    }
                    Ok(Read::Nothing | Read::TooLong) => file.read_until = Some(until),
                    Ok(Read::Changed) => file.is_in_doubt = true,
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => {
                        let path = file.cursor.path.clone();
                        self.report(&path, &error);
                    }
                }
            }
            for ((id, until), progress) in taken.into_iter().zip(chunks.submit(self.context, self.runtime)) {
                let file = self.files.followed.get_mut(&id).expect("only a scan removes a file");
                file.cursor.stored.mark = progress.mark;
                if let Some((cause, after)) = progress.refused {
                    self.context.intake.count_dropped(1, &format!("a line of {:?}: {cause}", file.cursor.path));
                    file.cursor.stored.mark = after;
                }
                if progress.is_at_end { file.read_until = Some(until) } else { due.push_back(id) }
            }
        }
        due.is_empty()
    }

    fn report(&mut self, path: &Path, error: &io::Error) {
        if !self.reported.contains_key(path) {
            self.reported.insert(path.into(), Instant::now());
            self.context.intake.report(&format!("cannot read {path:?}: {error}"));
        }
    }
}

fn read_file(follower: &Follower, file: &mut Followed, most: usize, until: Until) -> io::Result<Read> {
    if file.cursor.stored.mark.position == 0 {
        let opened = file.cursor.open()?;
        if read_at(opened, 0, GZIP.len())? == GZIP {
            if file.read_until.is_none() {
                tracing::warn!(file = ?file.cursor.path, "a file is passed over, because it is compressed");
            }
            return Ok(Read::Nothing);
        }
        // A writer that keeps its offset through a truncation leaves zeros before it.
        let mut zeros = 0;
        while let count @ 1.. = read_at(opened, zeros, 4096)?.iter().take_while(|byte| **byte == 0).count() {
            zeros += count as u64;
        }
        if zeros > 0 {
            file.cursor.stored.mark = Mark::at(opened, zeros)?;
        }
    }
    follower.format_of(&file.cursor.stored).map_or(Ok(Read::Nothing), |format| file.cursor.read(&format, most, until))
}

/// A last line without its end is one of them, as for `tail`.
fn start_of_last(lines: usize, file: &File, size: u64) -> io::Result<u64> {
    let (mut left, mut end) = (lines, size.saturating_sub(1));
    while left > 0 && end > 0 {
        let start = end.saturating_sub(USUAL_BYTES as u64);
        for newline in memchr::memrchr_iter(b'\n', &read_at(file, start, (end - start) as usize)?) {
            left -= 1;
            if left == 0 {
                return Ok(start + newline as u64 + 1);
            }
        }
        end = start;
    }
    Ok(if lines == 0 { size } else { 0 })
}
