//! Classes in brackets, with their unions and intersections.

use super::cursor::Token;
use super::escape::Escape;
use super::parser::{Parsed, Parser};
use crate::java::regex::SyntaxError;
use crate::java::regex::unicode::{self, CharSet};

impl Parser {
    /// Reads what follows the `[` at `start`.
    pub fn bracket(&mut self, start: usize) -> Parsed<CharSet> {
        let negated = self.cursor.peek_raw(0) == Some(Token::Plain('^')) && self.cursor.eat('^');
        let set = self.nested(|parser| parser.members(start))?;
        self.cursor.take();
        Ok(if negated { unicode::complement(&set) } else { set })
    }

    /// Reads up to the closing `]`. One that comes first is a member.
    fn members(&mut self, start: usize) -> Parsed<CharSet> {
        // Uniting the members one by one would take quadratic time.
        let mut ranges = Vec::new();
        let mut is_first = true;
        while is_first || !self.cursor.sees(']') {
            let index = self.cursor.index();
            let set = if self.eat_intersection() {
                let right = self.right_side(start)?;
                let mut right = right.ok_or_else(|| SyntaxError::new("`&&` needs a class after it", index))?;
                if !is_first {
                    right.intersect(&CharSet::new(ranges.drain(..)));
                }
                right
            } else {
                self.member(start)?
            };
            ranges.extend(self.counted(set)?.iter().copied());
            is_first = false;
        }
        Ok(CharSet::new(ranges))
    }

    fn eat_intersection(&mut self) -> bool {
        let before = self.cursor.next;
        let found = self.cursor.eat('&') && self.cursor.eat('&');
        if !found {
            self.cursor.next = before;
        }
        found
    }

    /// Reads what follows `&&`: classes in brackets and then, unless another `&&` comes first, all the rest.
    fn right_side(&mut self, start: usize) -> Parsed<Option<CharSet>> {
        let mut sets = Vec::new();
        while !self.cursor.sees(']') && !self.cursor.sees('&') {
            let set = if self.cursor.sees('[') { self.member(start) } else { self.nested(|rest| rest.members(start)) }?;
            sets.push(self.counted(set)?);
        }
        let before = self.cursor.next;
        if self.cursor.sees('&') && !self.eat_intersection() {
            return Err(self.cursor.error("write this `&` as `\\&`"));
        }
        self.cursor.next = before;
        Ok((!sets.is_empty()).then(|| CharSet::new(sets.iter().flat_map(CharSet::iter).copied())))
    }

    /// Reads a character, a range or a class.
    fn member(&mut self, start: usize) -> Parsed<CharSet> {
        let index = self.cursor.index();
        if self.cursor.eat('[') {
            return self.bracket(index);
        }
        let first = match self.end_of_range(start, self.cursor.peek_raw(2) == Some(Token::Plain('-')))? {
            Escape::Character(first) => first,
            Escape::Class(set) => return Ok(set),
            Escape::Other(_) => return Err(SyntaxError::new("this escape cannot stand in brackets", index)),
        };
        if !self.cursor.sees('-') || matches!(self.cursor.peek_raw(1), Some(Token::Plain('[' | ']'))) {
            return Ok(self.variants(first));
        }
        self.cursor.take();
        match self.end_of_range(start, true)? {
            Escape::Character(last) if first <= last => Ok(self.cursor.mode.case().range(first, last)),
            _ => Err(SyntaxError::new("a range must go from one character up to another", index)),
        }
    }

    /// Reads a character or an escape. `in_range`, `\v` has its old meaning of a vertical tab.
    fn end_of_range(&mut self, start: usize, in_range: bool) -> Parsed<Escape> {
        let index = self.cursor.index();
        match self.cursor.take().ok_or_else(|| SyntaxError::new("`[` is not closed", start))? {
            Token::Plain('\\') if in_range && self.cursor.peek_raw(0) == Some(Token::Plain('v')) => {
                self.cursor.take();
                Ok(Escape::Character(0x0b))
            }
            Token::Plain('\\') => self.escape(index),
            literal => Ok(Escape::Character(literal.character().into())),
        }
    }
}
