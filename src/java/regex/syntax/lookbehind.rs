//! Which lookbehinds are allowed. Java adds up how far one reaches in 32 bits that wrap around, so it accepts some
//! without a bound. Most of those work. In the others the sum wraps to a small number and Java misses matches.

use super::{Node, Rounds, UNBOUNDED};

pub fn check(body: &Node) -> Result<(), &'static str> {
    let reach = reach(body).ok_or("the lookbehind has no obvious maximum length")?;
    if body.length().1 == UNBOUNDED && reach.unsigned_abs() < UNBOUNDED / 2 {
        return Err("Java misses matches of this lookbehind: give its repeats a bound, such as `{0,100}`");
    }
    Ok(())
}

fn reach(node: &Node) -> Option<i32> {
    let mut sum = Sum::default();
    sum.add(node)?;
    Some(sum.settled.wrapping_add(sum.open))
}

#[derive(Default)]
struct Sum {
    /// Up to the end of the last choice.
    settled: i32,
    /// Since then. Only here does Java notice an overflow.
    open: i32,
}

impl Sum {
    fn add(&mut self, node: &Node) -> Option<()> {
        let length = match node {
            Node::Backreference(..) | Node::Grapheme => return None,
            Node::Sequence(_) | Node::Capture(..) | Node::Atomic(_) => {
                return node.children().iter().try_for_each(|child| self.add(child));
            }
            Node::Choice(options) => return self.settle(options, -1),
            Node::Repeat(repeat) => match repeat.rounds {
                Rounds::Free => return None,
                Rounds::Optional if repeat.body.children().is_empty() => reach(&repeat.body)?,
                Rounds::Optional => return self.settle(node.children(), 0),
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
