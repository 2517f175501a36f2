use super::Node;
use super::cursor::{Cursor, Token};
use super::parser::{Parsed, Parser};
use crate::java::regex::SyntaxError;
use crate::java::regex::anchor::Anchor;
use crate::java::regex::unicode::{self, CharSet};

pub enum Escape {
    /// A code point, which may be a lone surrogate.
    Character(u32),
    Class(CharSet),
    /// Something that cannot stand in brackets.
    Other(Node),
}

impl Parser {
    /// Reads what follows the backslash at `start`.
    pub fn escape(&mut self, start: usize) -> Parsed<Escape> {
        let refuse = |reason: &str| SyntaxError::new(reason, start);
        let cursor = &mut self.cursor;
        let letter = cursor.take_raw().ok_or_else(|| refuse("nothing follows the backslash"))?.character();
        let mode = cursor.mode;
        if let Some(set) = unicode::shorthand(letter, mode.unicode_classes) {
            return Ok(Escape::Class(set));
        }
        let anchor = |anchor| Escape::Other(Node::Anchor(anchor));
        Ok(match letter {
            'a' => Escape::Character(0x07),
            't' => Escape::Character(0x09),
            'n' => Escape::Character(0x0a),
            'f' => Escape::Character(0x0c),
            'r' => Escape::Character(0x0d),
            'e' => Escape::Character(0x1b),
            'c' => match cursor.take() {
                Some(Token::Plain(key)) => Escape::Character(u32::from(key) ^ 0x40),
                Some(Token::Quoted(_)) => return Err(refuse("`\\c` before `\\Q` is not supported")),
                None => return Err(refuse("`\\c` needs a letter")),
            },
            '0' => Escape::Character(octal(cursor).ok_or_else(|| refuse("`\\0` needs octal digits"))?),
            'x' => {
                Escape::Character(hex(cursor).ok_or_else(|| refuse("`\\x` needs the form `\\x41` or `\\x{1F980}`"))?)
            }
            'u' => Escape::Character(utf16(cursor).ok_or_else(|| refuse("`\\u` needs four hexadecimal digits"))?),
            'p' | 'P' => {
                let name =
                    if cursor.eat('{') { cursor.until('}') } else { cursor.take().map(|t| t.character().into()) };
                let name = name.ok_or_else(|| refuse("`\\p` needs a name in braces"))?;
                let set = unicode::named(&name, mode.any_case, mode.unicode_classes)
                    .ok_or_else(|| refuse(&format!("unknown character property `{name}`")))?;
                Escape::Class(if letter == 'P' { unicode::complement(&set) } else { set })
            }
            'A' => anchor(Anchor::Start),
            'z' => anchor(Anchor::End),
            'Z' => anchor(Anchor::LastLineEnd { unix: mode.unix_lines }),
            'G' => anchor(Anchor::PreviousEnd),
            'b' if cursor.sees('{') && cursor.peek_raw(1) == Some(Token::Plain('g')) => {
                return Err(refuse("`\\b{g}` is not supported"));
            }
            'b' | 'B' => anchor(Anchor::WordBoundary { negated: letter == 'B', unicode: mode.unicode_classes }),
            'R' => Escape::Other(Node::LineBreak { atomic: false }),
            'X' => Escape::Other(Node::Grapheme),
            'N' => return Err(refuse("`\\N{name}` is not supported: write the character, or `\\x{code}`")),
            '1'..='9' => {
                let mut group = letter as usize - '0' as usize;
                while let Some(digit) = cursor.digit_if(10, |digit| group * 10 + digit as usize <= self.group_count) {
                    group = group * 10 + digit as usize;
                }
                Escape::Other(Node::Backreference(group, mode.case()))
            }
            'k' if cursor.eat('<') => {
                let name = self.group_name()?;
                let (group, _) = (self.names.iter().find(|(_, known)| *known == name))
                    .ok_or_else(|| refuse(&format!("no group before this is named `{name}`")))?;
                Escape::Other(Node::Backreference(*group, mode.case()))
            }
            'a'..='z' | 'A'..='Z' => return Err(refuse(&format!("unknown escape `\\{letter}`"))),
            _ => Escape::Character(letter.into()),
        })
    }
}

/// Up to three digits, and up to 0o377.
fn octal(cursor: &mut Cursor) -> Option<u32> {
    let mut code = cursor.digit(8)?;
    for _ in 0..2 {
        code = cursor.digit_if(8, |_| code < 0o40).map_or(code, |digit| code * 8 + digit);
    }
    Some(code)
}

fn hex(cursor: &mut Cursor) -> Option<u32> {
    if cursor.eat('{') {
        cursor.number(16).filter(|&code| code <= char::MAX.into() && cursor.eat('}'))
    } else {
        hex_digits(cursor, 2)
    }
}

/// One unit, or a surrogate pair written as two escapes.
fn utf16(cursor: &mut Cursor) -> Option<u32> {
    let first = hex_digits(cursor, 4)?;
    let after_first = cursor.next;
    if (0xd800..0xdc00).contains(&first)
        && cursor.eat('\\')
        && cursor.eat('u')
        && let second @ 0xdc00..0xe000 = hex_digits(cursor, 4)?
    {
        return Some(0x10000 + ((first - 0xd800) << 10) + (second - 0xdc00));
    }
    cursor.next = after_first;
    Some(first)
}

fn hex_digits(cursor: &mut Cursor, count: usize) -> Option<u32> {
    (0..count).try_fold(0, |code, _| Some(code * 16 + cursor.digit(16)?))
}
