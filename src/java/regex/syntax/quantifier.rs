use super::cursor::{Cursor, Token};
use super::parser::Parsed;
use super::{Node, Repeat, Rounds, UNBOUNDED};
use crate::java::regex::SyntaxError;

pub struct Quantifier {
    min: u32,
    max: u32,
    lazy: bool,
    possessive: bool,
}

impl Quantifier {
    pub fn read(cursor: &mut Cursor) -> Parsed<Option<Self>> {
        let (min, max) = if cursor.eat('?') {
            (0, 1)
        } else if cursor.eat('*') {
            (0, UNBOUNDED)
        } else if cursor.eat('+') {
            (1, UNBOUNDED)
        } else if cursor.sees('{') {
            let start = cursor.index();
            cursor.take();
            counts(cursor).map_err(|reason| SyntaxError::new(reason, start))?
        } else {
            return Ok(None);
        };
        let lazy = cursor.eat('?');
        Ok(Some(Self { min, max, lazy, possessive: !lazy && cursor.eat('+') }))
    }

    /// Repeats `atom`, which `is_group` if it was written as a plain or capturing group.
    pub fn apply(self, atom: Node, is_group: bool) -> Node {
        let Self { min, max, lazy, possessive } = self;
        let rounds = if (min, max) == (0, 1) {
            Rounds::Optional { as_choice: is_group && !possessive }
        } else if possessive {
            Rounds::Fixed
        } else if is_group && !has_one_way(&atom) {
            Rounds::Free
        } else if !is_group && !lazy && max == UNBOUNDED && atom.as_class().is_some() {
            Rounds::Run
        } else {
            Rounds::Fixed
        };
        let body = match atom {
            _ if possessive && atom.as_class().is_none() => Node::Atomic(atom.into()),
            _ if is_group && rounds != Rounds::Fixed => atom,
            Node::Capture(group, body) => Node::Capture(group, sealed(*body).into()),
            _ => sealed(atom),
        };
        let repeat = Node::Repeat(Repeat { body, min, max, lazy, rounds }.into());
        if possessive { Node::Atomic(repeat.into()) } else { repeat }
    }
}

/// Reads what follows `{`.
fn counts(cursor: &mut Cursor) -> Result<(u32, u32), &'static str> {
    const MALFORMED: &str = "`{` must start a count such as `{2}`, `{2,}` or `{2,5}` (`\\{` is a brace)";
    if !matches!(cursor.peek_raw(0), Some(Token::Plain('0'..='9'))) {
        return Err(MALFORMED);
    }
    let min = cursor.number(10).ok_or(MALFORMED)?;
    let max = if cursor.eat(',') { cursor.number(10).unwrap_or(UNBOUNDED) } else { min };
    if !cursor.eat('}') {
        Err(MALFORMED)
    } else if min.max(max) > UNBOUNDED {
        Err("the count is too large")
    } else if max < min {
        Err("the count's maximum is below its minimum")
    } else {
        Ok((min, max))
    }
}

/// Whether Java takes it that `node` cannot match in two ways.
fn has_one_way(node: &Node) -> bool {
    match node {
        Node::Look { .. } => true,
        Node::Choice(_) | Node::Grapheme => false,
        Node::Repeat(repeat) if repeat.min != repeat.max => false,
        _ => node.children().iter().all(has_one_way),
    }
}

/// A round that Java never goes back into. That shows only in `\R` and in what groups keep.
fn sealed(body: Node) -> Node {
    match body {
        Node::LineBreak { .. } => Node::LineBreak { atomic: true },
        Node::Atomic(_) | Node::Look { .. } => body,
        _ if body.any(&|node| matches!(node, Node::Capture(..) | Node::LineBreak { .. })) => Node::Atomic(body.into()),
        _ => body,
    }
}
