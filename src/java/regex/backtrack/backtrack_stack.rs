//! What a search has changed and what it has yet to try.

use std::mem::replace;

use super::program::{Id, Program};
use crate::process::memory::Charge;

/// 40 MB, which is two for each byte of a 1 MiB text. Java's own stack overflows after a few thousand rounds.
const MAX_FRAMES: usize = 2_500_000;
/// How many frames, and how many positions' visits, a thread keeps room for between searches.
const KEPT: usize = 4096;

/// Something to try or to undo when the way taken fails.
#[derive(Clone, Copy)]
pub enum Frame {
    Resume {
        next: Id,
        at: u32,
    },
    /// Let a greedy run end before `at`, but not before `floor`.
    Shorten {
        run: Id,
        at: u32,
        floor: u32,
    },
    /// Let a lazy run end after `at`, by at most `left` characters.
    Lengthen {
        run: Id,
        at: u32,
        left: u32,
    },
    Register {
        register: Id,
        value: u32,
    },
    Group {
        group: Id,
        bounds: [u32; 2],
    },
    /// The bounds that a group gets if the way taken succeeds.
    Pin {
        group: Id,
        bounds: [u32; 2],
    },
}

#[derive(Default)]
pub struct BacktrackStack {
    frames: Vec<Frame>,
    pub registers: Vec<u32>,
    /// Changes at every point that a search may return to. A value needs saving once per generation, so a loop that leaves no
    /// choice behind needs no room.
    generation: u64,
    register_generations: Vec<u64>,
    group_generations: Vec<u64>,
    /// For each position from the search's start on, a bit for each loop that has been there.
    visits: Vec<u8>,
    /// A frame found no room, so the search is void.
    pub overflowed: bool,
    /// For frames and visits beyond what is kept.
    charge: Charge,
}

impl BacktrackStack {
    #[inline]
    pub fn prepare(&mut self, program: &Program, groups: usize) {
        self.frames.clear();
        self.visits.clear();
        self.overflowed = false;
        if self.registers.len() < program.registers {
            self.registers.resize(program.registers, 0);
            self.register_generations.resize(program.registers, 0);
        }
        if self.group_generations.len() < groups {
            self.group_generations.resize(groups, 0);
        }
    }

    /// Gives back the memory of an unusually large search.
    #[inline]
    pub fn release(&mut self) {
        if self.frames.capacity().max(self.visits.capacity()) > KEPT {
            *self = Self::default();
        }
    }

    #[inline]
    pub fn depth(&self) -> usize {
        self.frames.len()
    }

    /// Starts an attempt, and gives the depth to which it may go back.
    #[inline]
    pub fn begin(&mut self) -> usize {
        self.generation += 1;
        self.frames.len()
    }

    /// Ends an attempt that has matched, and forgets its other ways. As in Java, its groups can no longer be undone.
    #[inline]
    pub fn commit(&mut self, base: usize, has_pins: bool, groups: &mut [[u32; 2]]) {
        for frame in self.frames[base..].iter().rev().take_while(|_| has_pins) {
            if let Frame::Pin { group, bounds } = *frame {
                groups[group as usize] = bounds;
            }
        }
        self.frames.truncate(base);
        self.generation += 1;
    }

    #[inline]
    pub fn push(&mut self, frame: Frame) {
        self.generation += 1;
        self.save(frame);
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Frame> {
        self.generation += 1;
        self.frames.pop()
    }

    #[inline]
    fn save(&mut self, frame: Frame) {
        if self.frames.len() < self.frames.capacity() || self.grow(self.frames.len() + 1, 0) {
            self.frames.push(frame);
        }
    }

    /// Makes room for this many frames and visits, or voids the search.
    #[cold]
    fn grow(&mut self, frames: usize, visits: usize) -> bool {
        let grown = |needed: usize, capacity: usize| match needed > capacity {
            true => needed.max(capacity + capacity / 2).max(16),
            false => capacity,
        };
        let fits = frames <= MAX_FRAMES && !self.overflowed;
        let frames = grown(frames, self.frames.capacity()).min(MAX_FRAMES);
        let visits = grown(visits, self.visits.capacity());
        let bytes = frames * size_of::<Frame>() + visits;
        self.overflowed = !fits || frames.max(visits) > KEPT && self.charge.raise_to(bytes).is_err();
        if !self.overflowed {
            self.frames.reserve_exact(frames - self.frames.len());
            self.visits.reserve_exact(visits - self.visits.len());
        }
        !self.overflowed
    }

    #[inline]
    pub fn set_register(&mut self, register: Id, value: u32) {
        let value = replace(&mut self.registers[register as usize], value);
        if replace(&mut self.register_generations[register as usize], self.generation) != self.generation {
            self.save(Frame::Register { register, value });
        }
    }

    /// Notes the `bounds` that a group had before it was changed.
    #[inline]
    pub fn save_group(&mut self, group: Id, bounds: [u32; 2]) {
        if replace(&mut self.group_generations[group as usize], self.generation) != self.generation {
            self.save(Frame::Group { group, bounds });
        }
    }

    pub fn is_first_visit(&mut self, bit: u8, offset: usize) -> bool {
        if offset >= self.visits.capacity() && !self.grow(0, offset + 1) {
            return false;
        }
        if offset >= self.visits.len() {
            self.visits.resize(offset + 1, 0);
        }
        let before = self.visits[offset];
        self.visits[offset] |= bit;
        before & bit == 0
    }
}
