//! Which events of recent requests with an idempotency key became dead letters, for the answer to a repeat. The letters
//! themselves cannot tell: they may have been replayed or purged since.

use std::collections::VecDeque;
use std::io;

use super::Spool;
use super::disk::{Disk, File, Series, if_found, write_durably};
use super::frame::Header;
use super::keys::FirstRequest;
use super::scan::Scan;
use super::wire::{Unpacker, put_text, put_varint};
use crate::event::Failure;

const REJECTION_FILES: Series = Series("rejections");
const MAX_FILES: usize = 4;

#[derive(Default)]
pub(super) struct Rejections {
    numbers: VecDeque<u64>,
    /// The newest file and its size, if this run created it.
    active: Option<(Box<dyn File>, u64)>,
}

pub(super) fn encode(out: &mut Vec<u8>, key: u128, accepted_at: i64, index: u64, failure: Failure<'_>) {
    out.extend(key.to_le_bytes());
    out.extend(accepted_at.to_le_bytes());
    put_varint(out, index);
    put_text(out, &failure.stage.to_string());
    put_text(out, failure.reason);
}

impl Rejections {
    pub fn new(names: &[String]) -> Self {
        Self { numbers: REJECTION_FILES.numbers(names).into(), active: None }
    }

    pub fn append(&mut self, disk: &dyn Disk, encoded: &[u8], file_bytes: u64) -> io::Result<()> {
        let (file, size) = match self.active.take().filter(|(_, size)| *size < file_bytes) {
            Some(active) => active,
            None => {
                while self.numbers.len() >= MAX_FILES {
                    disk.remove(&REJECTION_FILES.name(self.numbers[0]))?;
                    self.numbers.pop_front();
                }
                let number = self.numbers.back().map_or(1, |last| last + 1);
                let file = write_durably(disk, &REJECTION_FILES.name(number), &[])?;
                self.numbers.push_back(number);
                (file, 0)
            }
        };
        let frame = Header::for_payload(encoded).frame(encoded, size);
        file.write_at(&frame, size).and_then(|()| file.sync())?;
        self.active = Some((file, size + frame.len() as u64));
        Ok(())
    }
}

impl Spool {
    /// Shows `visit` the index, stage and reason of each dead letter of a request, at least once.
    pub fn visit_rejections(
        &self,
        key: u128,
        request: FirstRequest,
        mut visit: impl FnMut(u64, &str, &str),
    ) -> io::Result<()> {
        let numbers = self.rejections.lock().unwrap().numbers.clone();
        for number in numbers {
            let Some(file) = if_found(self.disk.open(&REJECTION_FILES.name(number)))? else { continue };
            let mut scan = Scan::new(file)?;
            while scan.next_frame()? {
                let mut input = Unpacker(if scan.check_payload()? { scan.payload()? } else { &[] });
                let mut next = || Some(((input.u128()?, input.i64()?), input.varint()?, input.text()?, input.text()?));
                while let Some((owner, index, stage, reason)) = next() {
                    if owner == (key, request.accepted_at) {
                        visit(index, stage, reason);
                    }
                }
            }
        }
        Ok(())
    }
}
