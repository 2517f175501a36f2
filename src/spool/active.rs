//! The file of the segment that is being appended to.

use std::io;

use super::disk::File;
use super::frame::Header;

/// Smaller payloads are gathered into one write.
const WRITE_BUFFER_BYTES: usize = 256 << 10;
/// An fsync that overwrites has no size or blocks to record, and takes half as long. So small writes go into zeros
/// that were written ahead of them. For large ones, writing everything twice would cost more than it saves.
const PADDING_BYTES: u64 = 256 << 10;
const SMALL_WRITE_BYTES: u64 = PADDING_BYTES / 8;

/// The payload comes in two parts: the request's own record, and those of its events.
pub(super) type Frame<'a> = (Header, [&'a [u8]; 2]);

pub(super) struct Active {
    file: Box<dyn File>,
    pub number: u64,
    /// Where the durable frames end.
    pub bytes: u64,
    /// Where the zeros after them end.
    padded_until: u64,
    /// A failed write may have left frames after `bytes`. They were refused, so they must go before anything else.
    has_leftovers: bool,
}

impl Active {
    pub fn new(file: Box<dyn File>, number: u64, bytes: u64) -> Self {
        Self { file, number, bytes, padded_until: 0, has_leftovers: false }
    }

    /// Makes all of `frames` durable, or none. Padding grows the file to `max_bytes` at most. `buffer` is scratch space.
    pub fn append(&mut self, frames: &[Frame<'_>], max_bytes: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
        self.remove_leftovers()?;
        let result = self.write(frames, buffer).and_then(|end| {
            if end > self.padded_until && end - self.bytes <= SMALL_WRITE_BYTES {
                self.pad(end, max_bytes.clamp(end, end + PADDING_BYTES), buffer);
            }
            self.file.sync().map(|()| self.bytes = end)
        });
        if result.is_err() {
            self.has_leftovers = true;
            _ = self.remove_leftovers();
        }
        result
    }

    pub fn padding_bytes(&self) -> u64 {
        self.padded_until.saturating_sub(self.bytes)
    }

    /// Leaves nothing after the frames, because padding is only expected in the newest segment.
    pub fn trim(&mut self) -> io::Result<()> {
        self.has_leftovers |= self.padded_until > self.bytes;
        self.remove_leftovers()
    }

    fn remove_leftovers(&mut self) -> io::Result<()> {
        if self.has_leftovers {
            self.file.truncate(self.bytes)?;
            self.file.sync()?;
            (self.padded_until, self.has_leftovers) = (0, false);
        }
        Ok(())
    }

    /// Returns where the frames end.
    fn write(&self, frames: &[Frame<'_>], buffer: &mut Vec<u8>) -> io::Result<u64> {
        let mut offset = self.bytes;
        buffer.clear();
        for (header, [info, payload]) in frames {
            header.encode(buffer, offset + buffer.len() as u64);
            buffer.extend_from_slice(info);
            if buffer.len() + payload.len() <= WRITE_BUFFER_BYTES {
                buffer.extend_from_slice(payload);
                continue;
            }
            for bytes in [&buffer[..], payload] {
                self.file.write_at(bytes, offset)?;
                offset += bytes.len() as u64;
            }
            buffer.clear();
        }
        self.file.write_at(buffer, offset).map(|()| offset + buffer.len() as u64)
    }

    /// Padding only saves time, so a disk that has no room for it refuses nothing.
    fn pad(&mut self, from: u64, until: u64, buffer: &mut Vec<u8>) {
        buffer.clear();
        buffer.resize((until - from) as usize, 0);
        _ = self.file.write_at(buffer, from);
        self.padded_until = until;
    }
}
