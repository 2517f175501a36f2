//! Which lookbehinds are allowed. Java adds up how far one reaches in 32 bits that wrap around, so it accepts some
//! without a bound. Most of those work. In the others the sum wraps to a small number and Java misses matches.

use super::{Node, Repeat, Rounds, UNBOUNDED};
use crate::java::regex::unicode::{self, CharSet};

/// The body of a lookbehind, as Java runs it.
pub fn checked(body: Node) -> Result<Node, &'static str> {
    if body.any(&|node| matches!(node, Node::Grapheme)) {
        return Err("`\\X` in a lookbehind is not supported");
    }
    let reach = reach(&body).ok_or("the lookbehind has no obvious maximum length")?;
    let (min, max) = body.length();
    if max == UNBOUNDED && reach.unsigned_abs() < UNBOUNDED / 2 {
        return Err("Java misses matches of this lookbehind: give its repeats a bound, such as `{0,100}`");
    }
    // A sum that has just wrapped only works from the position on at which subtracting it wraps back.
    let blind = if reach < 0 { reach.abs_diff(i32::MIN) } else { 0 };
    if blind <= min {
        return Ok(body);
    }
    let any = Node::Class(unicode::complement(&CharSet::empty()));
    let enough = Node::Repeat(Repeat { body: any, min: blind, max: blind, lazy: false, rounds: Rounds::Fixed }.into());
    Ok(Node::Sequence(vec![body, Node::Look { behind: true, negated: false, body: enough.into() }]))
}

fn reach(node: &Node) -> Option<i32> {
    reach_after(0, node)
}

fn reach_after(open: i32, node: &Node) -> Option<i32> {
    let mut sum = Sum { settled: 0, open };
    sum.add(node)?;
    Some(sum.settled.wrapping_add(sum.open))
}

struct Sum {
    /// Up to the end of the last choice.
    settled: i32,
    /// Since then. Only here does Java notice an overflow.
    open: i32,
}

impl Sum {
    fn add(&mut self, node: &Node) -> Option<()> {
        let length = match node {
            Node::Backreference(..) => return None,
            Node::Atomic(body) => reach_after(self.open, body)?.wrapping_sub(self.open),
            Node::Sequence(_) | Node::Capture(..) => {
                return node.children().iter().try_for_each(|child| self.add(child));
            }
            Node::Choice(options) => return self.settle(options, -1),
            Node::Repeat(repeat) => match repeat.rounds {
                Rounds::Free => return None,
                Rounds::Optional { as_choice: false } => reach_after(self.open, &repeat.body)?.wrapping_sub(self.open),
                Rounds::Optional { as_choice: true } => return self.settle(node.children(), 0),
                Rounds::Run => i32::MAX,
                Rounds::Fixed => Some(reach(&repeat.body)?.wrapping_mul(repeat.max as i32))
                    .filter(|&length| self.open.wrapping_add(length) >= self.open)?,
            },
            _ => node.length().1 as i32,
        };
        self.open = self.open.wrapping_add(length);
        Some(())
    }

    fn settle(&mut self, options: &[Node], least: i32) -> Option<()> {
        let longest = options.iter().try_fold(least, |longest, option| Some(longest.max(reach(option)?)))?;
        *self = Self { settled: self.settled.wrapping_add(self.open).wrapping_add(longest), open: 0 };
        Some(())
    }
}
