//! Turns a pattern into a program, from its end to its start, so that each part knows what follows it.

use foldhash::HashMap;

use super::byte_set::{ByteSet, END};
use super::class::Class;
use super::program::{ACCEPT, FAIL, Greediness, Id, Instruction, Operation, Program, Run};
use super::start::Start;
use crate::java::regex::syntax::{Node, Pattern, Repeat, Rounds, UNBOUNDED};
use crate::java::regex::unicode::{self, CharSet};

/// Where to go on, and the bytes with which that can succeed.
#[derive(Clone, Copy)]
struct Target {
    at: Id,
    first: ByteSet,
}

const DONE: Target = Target { at: ACCEPT, first: ByteSet::ANY };

/// Where a node stands in the pattern.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Only assertions come before it.
    opening: bool,
    in_loop: bool,
    /// In an atomic group or a lookaround.
    enclosed: bool,
}

#[derive(Default)]
struct Compiler {
    instructions: Vec<Instruction>,
    classes: Vec<Class>,
    class_ids: HashMap<Vec<(char, char)>, Id>,
    guards: Vec<ByteSet>,
    guard_ids: HashMap<ByteSet, Id>,
    registers: Id,
    visited_loops: u32,
    has_pins: bool,
    lingering: bool,
    /// What happens from a point on depends on the position alone.
    forgetful: bool,
}

impl Program {
    pub fn new(pattern: &Pattern) -> Self {
        let root = &pattern.root;
        let has_group = |node: &Node| node.any(&|node| matches!(node, Node::Capture(..)));
        let lingering = root.any(&|node| matches!(node, Node::Atomic(_) | Node::Look { .. }) && has_group(node));
        let forgetful = !lingering && !root.any(&|node| matches!(node, Node::Backreference(..)));
        let mut compiler = Compiler { lingering, forgetful, ..Compiler::default() };
        compiler.emit(Operation::Accept, ACCEPT);
        compiler.emit(Operation::Fail, FAIL);
        let entry = compiler.node(root, DONE, Place { opening: true, ..Place::default() }).at;
        let Compiler { mut instructions, mut classes, guards, registers, has_pins, .. } = compiler;
        instructions.shrink_to_fit();
        classes.shrink_to_fit();
        let start = Start::of(root, lingering);
        Self { instructions, entry, classes, guards, registers: registers as usize, start, has_pins, lingering }
    }
}

impl Compiler {
    fn emit(&mut self, operation: Operation, next: Id) -> Id {
        self.instructions.push(Instruction { operation, next });
        self.instructions.len() as Id - 1
    }

    fn register(&mut self) -> Id {
        self.registers += 1;
        self.registers - 1
    }

    fn class(&mut self, set: CharSet) -> Id {
        *self.class_ids.entry(set.iter().map(|range| (range.start(), range.end())).collect()).or_insert_with(|| {
            self.classes.push(Class::new(set));
            self.classes.len() as Id - 1
        })
    }

    fn guard(&mut self, set: ByteSet) -> Id {
        *self.guard_ids.entry(set).or_insert_with(|| {
            self.guards.push(set);
            self.guards.len() as Id - 1
        })
    }

    fn fork(&mut self, preferred: Target, other: Target) -> Target {
        let (guard, other_guard) = (self.guard(preferred.first), self.guard(other.first));
        let at = self.emit(Operation::Fork { guard, other: other.at, other_guard }, preferred.at);
        Target { at, first: preferred.first | other.first }
    }

    fn node(&mut self, node: &Node, then: Target, place: Place) -> Target {
        Target { at: self.entry(node, then, place), first: ByteSet::before(node, then.first, self.lingering) }
    }

    fn entry(&mut self, node: &Node, then: Target, place: Place) -> Id {
        let operation = match node {
            Node::Literal(text) => match text.as_bytes() {
                [] => return then.at,
                [byte] => Operation::Byte(*byte),
                bytes => Operation::Literal(bytes.into()),
            },
            Node::Class(set) => Operation::Class(self.class(set.clone())),
            Node::Anchor(anchor) => Operation::Anchor(*anchor),
            Node::Grapheme => Operation::Grapheme,
            Node::Backreference(group, case) => Operation::Backreference(*group as Id, *case),
            Node::Look { behind, negated, body } => self.look(body, *behind, *negated, place),
            Node::LineBreak { atomic } => return self.entry(&line_break(*atomic), then, place),
            Node::Sequence(nodes) => return self.sequence(nodes, then, place),
            Node::Choice(options) => match node.as_class() {
                Some(set) => Operation::Class(self.class(set)),
                None => return self.choice(options, then, place),
            },
            Node::Capture(group, body) => {
                let mark = self.register();
                let at = self.emit(Operation::Capture { group: *group as Id, mark }, then.at);
                let entry = self.entry(body, Target { at, ..then }, place);
                // Only a later round overwrites the mark, and that matters only if this round can be resumed.
                let undo = place.in_loop && body.as_class().is_none();
                return self.emit(Operation::Mark { register: mark, undo }, entry);
            }
            Node::Atomic(body) => match &**body {
                Node::Repeat(repeat) if let Some(set) = repeat.body.as_class().filter(|_| !repeat.lazy) => {
                    return self.run(repeat, set, Greediness::Possessive, then, place);
                }
                _ => Operation::Atomic(self.enclosed(body, place)),
            },
            Node::Repeat(repeat) => return self.repeat(repeat, then, place),
        };
        self.emit(operation, then.at)
    }

    fn sequence(&mut self, nodes: &[Node], then: Target, place: Place) -> Id {
        let assertions = nodes.iter().take_while(|node| matches!(node, Node::Anchor(_) | Node::Look { .. })).count();
        let place_of = |index| Place { opening: place.opening && index == assertions, ..place };
        nodes.iter().enumerate().rfold(then, |then, (index, node)| self.node(node, then, place_of(index))).at
    }

    fn choice(&mut self, options: &[Node], then: Target, place: Place) -> Id {
        let place = Place { opening: false, ..place };
        let options: Vec<_> = options.iter().map(|option| self.node(option, then, place)).collect();
        options.into_iter().rev().reduce(|later, option| self.fork(option, later)).map_or(FAIL, |first| first.at)
    }

    fn enclosed(&mut self, body: &Node, place: Place) -> Id {
        self.entry(body, DONE, Place { opening: false, enclosed: true, ..place })
    }

    fn look(&mut self, node: &Node, behind: bool, negated: bool, place: Place) -> Operation {
        if let Some(set) = node.as_class() {
            return Operation::Neighbour { class: self.class(set), behind, negated };
        }
        let body = self.enclosed(node, place);
        if !behind {
            return Operation::Ahead {
                body,
                negated,
                guard: self.guard(ByteSet::before(node, ByteSet::ANY, self.lingering)),
            };
        }
        let (min, max) = node.length();
        let within = self.guard(if self.lingering { ByteSet::ANY } else { ByteSet::within(node) });
        Operation::Behind { body, negated, min, max, within }
    }

    fn repeat(&mut self, repeat: &Repeat, then: Target, place: Place) -> Id {
        if repeat.max == 0 {
            then.at
        } else if let Some(set) = repeat.body.as_class() {
            self.run(repeat, set, if repeat.lazy { Greediness::Lazy } else { Greediness::Greedy }, then, place)
        } else if matches!(repeat.rounds, Rounds::Optional { .. }) {
            let body = self.node(&repeat.body, then, Place { opening: false, ..place });
            self.another_round(repeat, body, then)
        } else {
            self.rounds(repeat, then, place)
        }
    }

    fn run(&mut self, repeat: &Repeat, set: CharSet, greediness: Greediness, then: Target, place: Place) -> Id {
        // Giving a character back is of no use if what follows cannot start with it.
        let is_one_way = repeat.min == repeat.max || (ByteSet::starting(&set) & then.first).is_empty();
        let greediness = if is_one_way { Greediness::Possessive } else { greediness };
        let then_byte = then.first.only().filter(|&byte| byte != END);
        let class = self.class(set);
        let run = Run { class, min: repeat.min, max: repeat.max, greediness, then: self.guard(then.first), then_byte };
        let at = self.emit(Operation::Run(run), then.at);
        let opens = place.opening && self.forgetful && repeat.max == UNBOUNDED;
        if opens { self.emit(Operation::Opening(class), at) } else { at }
    }

    fn another_round(&mut self, repeat: &Repeat, round: Target, exit: Target) -> Id {
        if repeat.lazy { self.fork(exit, round).at } else { self.fork(round, exit).at }
    }

    /// A loop around more than one character.
    fn rounds(&mut self, repeat: &Repeat, then: Target, place: Place) -> Id {
        let &Repeat { ref body, min, max, rounds, .. } = repeat;
        let pin = repeat.pinned_group().filter(|_| place.in_loop);
        let mark = body.may_be_empty().then(|| self.register());
        let is_counted = min > 1 || max < UNBOUNDED || pin.is_some() || (mark.is_some() && rounds != Rounds::Free);
        let counter = is_counted.then(|| self.register());
        // Goes to `then` while fewer than `limit` rounds have begun.
        let if_below = |compiler: &mut Self, limit, then, otherwise| match counter {
            Some(counter) if limit > 0 => compiler.emit(Operation::IfBelow { counter, limit, then }, otherwise),
            _ => otherwise,
        };

        let mut exit = then;
        if let Some(group) = pin {
            self.has_pins = true;
            let pinning = self.emit(Operation::Pin(group as Id), then.at);
            exit.at = if_below(self, min + 1, then.at, pinning);
        }

        // The body leads back to the head of the loop, which can only be written after it.
        let head = self.emit(Operation::Fail, FAIL);
        let mut after_round = head;
        if let Some(mark) = mark {
            let then = if rounds == Rounds::Free { exit.at } else { if_below(self, min + 1, head, FAIL) };
            after_round = self.emit(Operation::IfStalled { mark, then }, head);
        }
        let first = then.first | ByteSet::before(body, then.first, self.lingering);
        let mut round =
            self.node(body, Target { at: after_round, first }, Place { opening: false, in_loop: true, ..place });
        let marking = mark.map(|register| Operation::Mark { register, undo: true });
        for operation in [marking, counter.map(Operation::Increment)].into_iter().flatten() {
            round.at = self.emit(operation, round.at);
        }

        let mut decision = self.another_round(repeat, round, exit);
        if max < UNBOUNDED {
            decision = if max > min { if_below(self, max, decision, exit.at) } else { exit.at };
        } else if self.forgetful && !place.in_loop && !place.enclosed && self.visited_loops < u8::BITS {
            decision = self.emit(Operation::Visit(1 << self.visited_loops), decision);
            self.visited_loops += 1;
        }
        let decision = if_below(self, min, round.at, decision);
        self.instructions[head as usize] = self.instructions[decision as usize].clone();
        match counter {
            Some(counter) => self.emit(Operation::Reset(counter), head),
            None if min == 1 => round.at,
            None => head,
        }
    }
}

fn line_break(atomic: bool) -> Node {
    let single = Node::Class(unicode::set_of("\n\x0b\x0c\r\u{85}\u{2028}\u{2029}".chars()));
    let choice = Node::Choice(vec![Node::Literal("\r\n".into()), single]);
    if atomic { Node::Atomic(choice.into()) } else { choice }
}
