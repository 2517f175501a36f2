//! Runs a program on a text.

use std::cell::RefCell;

use unicode_segmentation::UnicodeSegmentation;

use super::backtrack_stack::{BacktrackStack, Frame};
use super::program::{Greediness, Id, Operation, Program, Run};
use super::start::Start;
use crate::java::regex::captures::{Captures, UNSET};
use crate::java::regex::syntax::UNBOUNDED;
use crate::java::regex::unicode::Case;

/// Passing over this many bytes in a tight loop takes about as long as one instruction.
const BYTES_PER_STEP: usize = 8;

/// What to look for.
#[derive(Debug, Clone, Copy)]
pub struct Job {
    pub from: usize,
    /// The match must start at `from`.
    pub anchored: bool,
    /// The match must end where the text does.
    pub to_end: bool,
    /// Where `\G` holds.
    pub previous_end: usize,
    /// Remember where loops have failed. That costs a little and saves nested loops from exponential time.
    pub remember: bool,
}

/// The steps ran out. No match starts before `at`.
#[derive(Debug)]
pub struct GaveUp {
    pub at: usize,
}

/// Looks for the first match and puts it in `found`. The steps that this takes are deducted from `steps`.
pub fn search(program: &Program, job: Job, steps: &mut i64, found: &mut Captures) -> Result<bool, GaveUp> {
    thread_local!(static BACKTRACK_STACK: RefCell<BacktrackStack> = RefCell::default());
    BACKTRACK_STACK.with_borrow_mut(|backtrack_stack| {
        let (text, groups) = found.reset();
        backtrack_stack.prepare(program, groups.len());
        let mut machine = Machine { program, text, job, steps: *steps, groups, backtrack_stack, opening: None };
        let result = machine.search();
        *steps = machine.steps;
        backtrack_stack.release();
        result
    })
}

struct Machine<'a> {
    program: &'a Program,
    text: &'a str,
    job: Job,
    /// Once it is negative every way fails, and the result is void.
    steps: i64,
    groups: &'a mut [[u32; 2]],
    backtrack_stack: &'a mut BacktrackStack,
    /// The class of the pattern's opening run, if this attempt got that far.
    opening: Option<Id>,
}

impl Machine<'_> {
    fn search(&mut self) -> Result<bool, GaveUp> {
        let Self { program, text, job, .. } = *self;
        let start = if job.anchored { &Start::Anchored } else { &program.start };
        let mut from = job.from;
        while let Some(at) = start.next(text.as_bytes(), from) {
            let end = self.attempt(program.entry, at, job.to_end.then_some(text.len()));
            if self.steps < 0 || self.backtrack_stack.overflowed {
                return Err(GaveUp { at });
            }
            if let Some(end) = end {
                self.groups[0] = [at as u32, end as u32];
                return Ok(true);
            }
            if at == text.len() || matches!(start, Start::Anchored) {
                break;
            }
            from = self.opening.take().map_or(0, |class| program.classes[class as usize].scan(text, at)).max(at + 1);
        }
        Ok(false)
    }

    /// The end of the first way to match from `at`. It recurses only as deep as the pattern nests.
    fn attempt(&mut self, mut current: Id, mut at: usize, must_end: Option<usize>) -> Option<usize> {
        let Self { program, text, .. } = *self;
        let bytes = text.as_bytes();
        let base = self.backtrack_stack.begin();
        loop {
            self.steps -= 1;
            let instruction = &program.instructions[current as usize];
            let mut next = instruction.next;
            let reached = match instruction.operation {
                Operation::Accept if must_end.is_none_or(|end| end == at) => {
                    self.backtrack_stack.commit(base, program.has_pins, self.groups);
                    return Some(at);
                }
                Operation::Accept | Operation::Fail => None,
                Operation::Byte(byte) => (bytes.get(at) == Some(&byte)).then_some(at + 1),
                Operation::Literal(ref literal) => {
                    let same = literal.iter().zip(&bytes[at..]).take_while(|(one, other)| one == other).count();
                    self.charge(same);
                    (same == literal.len()).then_some(at + same)
                }
                Operation::Class(class) => program.classes[class as usize].step(text, at),
                Operation::Run(ref run) => self.run(current, run, at),
                Operation::Anchor(anchor) => {
                    let mut work = 0;
                    let holds = anchor.holds(text, at, self.job.previous_end, &mut work);
                    self.steps -= work as i64;
                    holds.then_some(at)
                }
                Operation::Grapheme => self.grapheme(at),
                Operation::Backreference(group, case) => self.backreference(group, case, at),
                Operation::Fork { guard, other, other_guard } => {
                    let has_other = program.guards[other_guard as usize].admits(bytes, at);
                    let has_preferred = program.guards[guard as usize].admits(bytes, at);
                    if !has_preferred {
                        next = other;
                    } else if has_other {
                        self.backtrack_stack.push(Frame::Resume { next: other, at: at as u32 });
                    }
                    ((has_preferred || has_other) && self.steps >= 0).then_some(at)
                }
                Operation::Mark { register, undo: true } => self.store(register, at as u32, at),
                Operation::Mark { register, undo: false } => {
                    self.backtrack_stack.registers[register as usize] = at as u32;
                    Some(at)
                }
                Operation::Reset(counter) => self.store(counter, 0, at),
                Operation::Increment(counter) => self.store(counter, self.load(counter).wrapping_add(1), at),
                Operation::Capture { group, mark } => {
                    let bounds = [self.load(mark), at as u32];
                    let bounds = std::mem::replace(&mut self.groups[group as usize], bounds);
                    self.backtrack_stack.save_group(group, bounds);
                    Some(at)
                }
                Operation::Pin(group) => {
                    self.backtrack_stack.push(Frame::Pin { group, bounds: self.groups[group as usize] });
                    Some(at)
                }
                Operation::IfBelow { counter, limit, then } => {
                    next = if self.load(counter) < limit { then } else { next };
                    (self.steps >= 0).then_some(at)
                }
                Operation::IfStalled { mark, then } => {
                    next = if self.load(mark) == at as u32 { then } else { next };
                    Some(at)
                }
                Operation::Visit(bit) => {
                    (!self.job.remember || self.backtrack_stack.is_first_visit(bit, at - self.job.from)).then_some(at)
                }
                Operation::Opening(class) => {
                    self.opening = Some(class);
                    Some(at)
                }
                Operation::Atomic(body) => self.attempt(body, at, None),
                Operation::Ahead { guard, body, negated } => {
                    let matches =
                        program.guards[guard as usize].admits(bytes, at) && self.attempt(body, at, None).is_some();
                    (matches != negated).then_some(at)
                }
                Operation::Behind { body, negated, min, max, within } => {
                    (self.matches_behind(body, min, max, within, at) != negated).then_some(at)
                }
                Operation::Neighbour { class, behind, negated } => {
                    let neighbour = if behind { previous_character(bytes, at) } else { Some(at) };
                    let is_member = neighbour.and_then(|start| program.classes[class as usize].step(text, start));
                    (is_member.is_some() != negated).then_some(at)
                }
            };
            (current, at) = match reached {
                Some(at) => (next, at),
                None if self.backtrack_stack.depth() == base => return None,
                None => self.backtrack(base)?,
            };
        }
    }

    /// Undoes the way taken, back to the last point that has another.
    fn backtrack(&mut self, base: usize) -> Option<(Id, usize)> {
        while self.backtrack_stack.depth() > base && self.steps >= 0 && !self.backtrack_stack.overflowed {
            self.steps -= 1;
            match self.backtrack_stack.pop()? {
                Frame::Resume { next, at } => return Some((next, at as usize)),
                Frame::Register { register, value } => self.backtrack_stack.registers[register as usize] = value,
                Frame::Group { group, bounds } => self.groups[group as usize] = bounds,
                Frame::Pin { .. } => {}
                frame @ (Frame::Shorten { run: id, .. } | Frame::Lengthen { run: id, .. }) => {
                    let instruction = &self.program.instructions[id as usize];
                    let end = match (frame, &instruction.operation) {
                        (Frame::Shorten { at, floor, .. }, Operation::Run(run)) => {
                            self.shorten(id, run, at as usize, floor as usize)
                        }
                        (Frame::Lengthen { at, left, .. }, Operation::Run(run)) => {
                            self.lengthen(id, run, at as usize, left)
                        }
                        _ => None,
                    };
                    if let Some(end) = end {
                        return Some((instruction.next, end));
                    }
                }
            }
        }
        None
    }

    #[inline]
    fn charge(&mut self, bytes: usize) {
        self.steps -= (bytes / BYTES_PER_STEP) as i64;
    }

    #[inline]
    fn load(&self, register: Id) -> u32 {
        self.backtrack_stack.registers[register as usize]
    }

    /// Sets a register and stays `at` the position.
    #[inline]
    fn store(&mut self, register: Id, value: u32, at: usize) -> Option<usize> {
        self.backtrack_stack.set_register(register, value);
        Some(at)
    }

    #[inline]
    fn run(&mut self, id: Id, run: &Run, start: usize) -> Option<usize> {
        let Self { program, text, .. } = *self;
        let class = &program.classes[run.class as usize];
        let mut floor = start;
        for _ in 0..run.min {
            floor = class.step(text, floor)?;
            self.steps -= i64::from(run.min > 1);
        }
        let then = &program.guards[run.then as usize];
        let left = run.max - run.min;
        if run.greediness == Greediness::Lazy {
            if !then.admits(text.as_bytes(), floor) {
                return self.lengthen(id, run, floor, left);
            }
            self.backtrack_stack.push(Frame::Lengthen { run: id, at: floor as u32, left });
            return Some(floor);
        }
        let end = if run.max == UNBOUNDED {
            class.scan(text, floor)
        } else {
            (0..left).try_fold(floor, |at, _| class.step(text, at).ok_or(at)).unwrap_or_else(|end| end)
        };
        self.charge(end - floor);
        if run.greediness == Greediness::Possessive || end == floor {
            Some(end).filter(|_| self.steps >= 0)
        } else if then.admits(text.as_bytes(), end) {
            self.backtrack_stack.push(Frame::Shorten { run: id, at: end as u32, floor: floor as u32 });
            Some(end).filter(|_| self.steps >= 0)
        } else {
            self.shorten(id, run, end, floor)
        }
    }

    /// The last position before `at` where what follows the run could match.
    fn shorten(&mut self, id: Id, run: &Run, at: usize, floor: usize) -> Option<usize> {
        let taken = &self.text.as_bytes()[floor..at];
        let then = &self.program.guards[run.then as usize];
        let kept = match run.then_byte {
            Some(byte) => memchr::memrchr(byte, taken),
            None => taken.iter().rposition(|&byte| then.contains(byte)),
        };
        self.charge(taken.len() - kept.unwrap_or(0));
        let end = floor + kept?;
        if end > floor {
            self.backtrack_stack.push(Frame::Shorten { run: id, at: end as u32, floor: floor as u32 });
        }
        Some(end)
    }

    /// The first position after `start` where what follows the run could match.
    fn lengthen(&mut self, id: Id, run: &Run, start: usize, left: u32) -> Option<usize> {
        let Self { program, text, .. } = *self;
        let (class, then) = (&program.classes[run.class as usize], &program.guards[run.then as usize]);
        let mut at = start;
        let left = (0..left).rev().map_while(|left| {
            at = class.step(text, at)?;
            Some((left, then.admits(text.as_bytes(), at)))
        });
        let found = { left }.find(|&(_, admitted)| admitted);
        self.charge(2 * (at - start));
        self.backtrack_stack.push(Frame::Lengthen { run: id, at: at as u32, left: found?.0 });
        Some(at)
    }

    fn matches_behind(&mut self, body: Id, min: u32, max: u32, within: Id, end: usize) -> bool {
        let (bytes, within) = (self.text.as_bytes(), &self.program.guards[within as usize]);
        let mut start = end;
        for length in 0..=max {
            if length >= min && self.attempt(body, start, Some(end)).is_some() {
                return true;
            }
            self.steps -= 1;
            match previous_character(bytes, start) {
                Some(previous) if within.contains(bytes[previous]) && self.steps >= 0 => start = previous,
                _ => break,
            }
        }
        false
    }

    fn grapheme(&mut self, at: usize) -> Option<usize> {
        let length = self.text[at..].graphemes(true).next()?.len();
        self.steps -= length as i64;
        Some(at + length)
    }

    fn backreference(&mut self, group: Id, case: Case, at: usize) -> Option<usize> {
        let &[start, end] = self.groups.get(group as usize).filter(|bounds| bounds[0] != UNSET)?;
        let mut rest = self.text[at..].chars();
        let mut wanted = self.text[start as usize..end as usize].chars();
        let same =
            wanted.all(|one| rest.next().is_some_and(|other| one == other || case.fold(one) == case.fold(other)));
        let end = self.text.len() - rest.as_str().len();
        self.charge(4 * (end - at));
        same.then_some(end)
    }
}

#[inline]
fn previous_character(bytes: &[u8], at: usize) -> Option<usize> {
    bytes[..at].iter().rposition(|byte| !(0x80..0xc0).contains(byte))
}
