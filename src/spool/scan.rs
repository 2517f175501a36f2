//! Reads a file's frames in order, and finds the next good one after damage.

use std::io;
use std::ops::Range;

use super::disk::File;
use super::frame::{Header, MAGIC, PREAMBLE_BYTES};
use super::wire::Unpacker;
use crate::process::memory::Charge;

const READ_AHEAD: usize = 128 << 10;

pub(super) struct Scan {
    file: Box<dyn File>,
    /// Nothing past this is read. It can be raised as the file grows.
    pub end: u64,
    /// Where the next frame should be.
    pub offset: u64,
    /// The frame last found.
    pub header: Header,
    payload: Range<u64>,
    /// The first `filled` bytes of `buffer` are the file's from `buffered_from` on.
    buffer: Vec<u8>,
    buffered_from: u64,
    filled: usize,
    /// For a buffer that is larger than usual.
    charge: Charge,
    /// Ranges of the file that were passed over. The caller takes them from here.
    pub damage: Vec<Range<u64>>,
}

impl Scan {
    pub fn new(file: Box<dyn File>) -> io::Result<Self> {
        let (end, header) = (file.size()?, Header::default());
        let (buffer, charge, damage) = Default::default();
        Ok(Self { file, end, offset: 0, header, payload: 0..0, buffer, buffered_from: 0, filled: 0, charge, damage })
    }

    pub fn file(&self) -> &dyn File {
        &*self.file
    }

    /// Moves to the next frame that has a good header and is not cut short.
    pub fn next_frame(&mut self) -> io::Result<bool> {
        let expected = self.offset;
        let mut candidate = expected;
        let found = loop {
            if candidate >= self.end {
                break false;
            }
            if self.read_header(candidate, READ_AHEAD)? {
                break self.payload.end <= self.end;
            }
            let window = self.load(candidate + 1, 4096, READ_AHEAD)?;
            candidate = match memchr::memchr(MAGIC[0], window) {
                Some(distance) => candidate + 1 + distance as u64,
                None if window.is_empty() => self.end,
                None => candidate + 1 + window.len() as u64,
            };
        };
        let skipped = expected..if found { candidate } else { self.end };
        self.offset = if found { self.payload.end } else { self.end.max(expected) };
        self.damage.extend(Some(skipped).filter(|skipped| !skipped.is_empty()));
        Ok(found)
    }

    /// Moves to the frame at exactly `offset`, and says whether it is whole.
    pub fn frame_at(&mut self, offset: u64) -> io::Result<bool> {
        Ok(self.read_header(offset, 0)? && self.is_payload_good(0)?)
    }

    /// Whether the payload of the frame last found is undamaged.
    pub fn check_payload(&mut self) -> io::Result<bool> {
        let is_good = self.is_payload_good(READ_AHEAD)?;
        self.damage.extend((!is_good).then(|| self.payload.clone()));
        Ok(is_good)
    }

    /// Where the zeros at the end begin.
    pub fn zeros_from(&mut self) -> io::Result<u64> {
        let mut end = self.end;
        while end > 0 {
            let start = end.saturating_sub(READ_AHEAD as u64);
            match self.load(start, (end - start) as usize, 0)?.iter().rposition(|byte| *byte != 0) {
                Some(last) => return Ok(start + last as u64 + 1),
                None => end = start,
            }
        }
        Ok(0)
    }

    /// Where the frame last found begins.
    pub fn frame_offset(&self) -> u64 {
        self.payload.start - Header::size(self.header.ranges.len()) as u64
    }

    /// The whole payload of the frame last found.
    pub fn payload(&mut self) -> io::Result<&[u8]> {
        self.load(self.payload.start, self.header.payload_bytes as usize, 0)
    }

    /// Part of the payload from `offset` on, with at least the record that begins there. So a reader holds one large
    /// event at a time, and never a whole large request.
    pub fn records_from(&mut self, offset: usize) -> io::Result<&[u8]> {
        let start = self.payload.start + offset as u64;
        let left = self.payload.end.saturating_sub(start) as usize;
        let first = Unpacker(self.load(start, left.min(4), READ_AHEAD)?).u32().unwrap_or(0);
        self.load(start, left.min(4 + first as usize), READ_AHEAD)?;
        let buffered = &self.buffer[(start - self.buffered_from) as usize..self.filled];
        Ok(&buffered[..left.min(buffered.len())])
    }

    pub fn release_large_buffer(&mut self) {
        if self.buffer.len() > READ_AHEAD {
            (self.buffer, self.filled, self.charge) = Default::default();
        }
    }

    fn is_payload_good(&mut self, read_ahead: usize) -> io::Result<bool> {
        let (mut hasher, Range { start, end }) = (crc32fast::Hasher::new(), self.payload.clone());
        for offset in (start..end).step_by(READ_AHEAD) {
            let length = READ_AHEAD.min((end - offset) as usize);
            let part = self.load(offset, length, read_ahead)?;
            if part.len() < length {
                return Ok(false);
            }
            hasher.update(part);
        }
        Ok(hasher.finalize() == self.header.payload_checksum)
    }

    fn read_header(&mut self, offset: u64, read_ahead: usize) -> io::Result<bool> {
        let Some(size) = Header::announced_size(self.load(offset, PREAMBLE_BYTES, read_ahead)?) else {
            return Ok(false);
        };
        let mut header = std::mem::take(&mut self.header);
        let is_good = header.decode(self.load(offset, size, read_ahead)?, offset)?;
        let start = offset + size as u64;
        (self.payload, self.header) = (start..start + u64::from(header.payload_bytes), header);
        Ok(is_good)
    }

    /// Up to `length` bytes from `offset`; fewer only at the end.
    pub fn load(&mut self, offset: u64, length: usize, read_ahead: usize) -> io::Result<&[u8]> {
        let available = usize::try_from(self.end.saturating_sub(offset)).unwrap_or(usize::MAX);
        let length = length.min(available);
        if offset < self.buffered_from || offset + length as u64 > self.buffered_from + self.filled as u64 {
            let wanted = length.max(read_ahead).min(available);
            self.release_large_buffer();
            if self.buffer.len() < wanted {
                self.charge.raise_to(wanted.saturating_sub(READ_AHEAD))?;
                self.buffer = vec![0; wanted];
            }
            (self.buffered_from, self.filled) = (offset, 0);
            while self.filled < wanted {
                match self.file.read_at(&mut self.buffer[self.filled..wanted], offset + self.filled as u64)? {
                    0 => break,
                    count => self.filled += count,
                }
            }
        }
        let buffered = &self.buffer[(offset - self.buffered_from) as usize..self.filled];
        Ok(&buffered[..length.min(buffered.len())])
    }
}
