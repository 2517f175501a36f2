//! The characters of a HOCON file: whitespace, comments, strings and paths.

use std::path::Path;

use super::{MAX_DEPTH, Origin};
use crate::options::Problem;

const RESERVED: &str = "$\"{}[]:=,+#`^?!@*&\\";

pub struct Scanner<'t> {
    rest: &'t str,
    origin: Origin,
}

fn is_space(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{1C}'..='\u{1F}' | '\u{FEFF}')
}

/// Whether unquoted `text` is a number to HOCON.
pub fn is_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        && text.bytes().all(|byte| b"0123456789eE+-.".contains(&byte))
        && if text.contains(['.', 'e', 'E']) { text.parse::<f64>().is_ok() } else { text.parse::<i64>().is_ok() }
}

impl<'t> Scanner<'t> {
    pub fn new(file: &Path, text: &'t str) -> Self {
        Self { rest: text, origin: Origin::new(file, 1) }
    }

    pub fn origin(&self) -> Origin {
        self.origin.clone()
    }

    pub fn rest(&self) -> &'t str {
        self.rest
    }

    pub fn expected(&self, what: &str) -> Problem {
        self.origin.error(match self.rest.chars().next() {
            None => format!("expected {what}, found the end of the file"),
            Some('\n') => format!("expected {what}, found the end of the line"),
            Some(found @ ('}' | ']' | ',' | '{')) => format!("expected {what}, found `{found}`"),
            Some(found) => format!("expected {what}, found {found:?}; if it is part of a text, put that in quotes"),
        })
    }

    fn take(&mut self, length: usize) -> &'t str {
        let (taken, rest) = self.rest.split_at(length);
        self.origin.line += taken.bytes().filter(|byte| *byte == b'\n').count();
        self.rest = rest;
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'t str {
        self.take(self.rest.find(|character| !wanted(character)).unwrap_or(self.rest.len()))
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.rest.starts_with(token);
        if found {
            self.take(token.len());
        }
        found
    }

    /// Takes whitespace within the line.
    pub fn space(&mut self) -> &'t str {
        self.take_while(|character| character != '\n' && is_space(character))
    }

    /// Skips whitespace and comments, and tells whether that ended a line.
    pub fn blank(&mut self) -> bool {
        let line = self.origin.line;
        self.take_while(is_space);
        while self.eat("#") || self.eat("//") {
            self.take_while(|character| character != '\n');
            self.take_while(is_space);
        }
        self.origin.line > line
    }

    /// Takes unquoted text, which may be empty.
    pub fn unquoted(&mut self) -> &'t str {
        let text = self.rest;
        let ends = |&(index, character): &(usize, char)| match character {
            '/' => text[index..].starts_with("//"),
            '+' => !(text[..index].ends_with(['e', 'E']) && is_number(&text[..index - 1])),
            _ => is_space(character) || RESERVED.contains(character),
        };
        self.take(text.char_indices().find(ends).map_or(text.len(), |(index, _)| index))
    }

    /// Takes a quoted or triple-quoted string, if one comes next.
    pub fn quoted(&mut self) -> Result<Option<String>, Problem> {
        let start = self.origin();
        if self.eat(r#"""""#) {
            let end = self.rest.find(r#"""""#).ok_or_else(|| start.error(r#"this `"""` is not closed"#))?;
            let quotes = self.rest[end..].bytes().take_while(|byte| *byte == b'"').count();
            // A file saved with CRLF means the same as one saved with LF.
            let text = self.take(end + quotes - 3).replace("\r\n", "\n");
            self.take(3);
            return Ok(Some(text));
        }
        if !self.rest.starts_with('"') {
            return Ok(None);
        }
        let mut escaped = false;
        let end = self.rest[1..].find(|character| {
            let ends = character == '\n' || (character == '"' && !escaped);
            escaped = character == '\\' && !escaped;
            ends
        });
        let Some(end) = end.filter(|end| self.rest[1 + end..].starts_with('"')) else {
            return Err(start.error("this quote is not closed on its line"));
        };
        let advice = r#"this text has a bad escape; write `\\` for a backslash, or use """triple quotes""""#;
        serde_json::from_str(&self.take(end + 2).replace('\t', r"\t")).map(Some).map_err(|_| start.error(advice))
    }

    /// Takes a key, or the path of a substitution: `a.b."c.d"` has three parts.
    pub fn path(&mut self) -> Result<Vec<String>, Problem> {
        let mut parts: Vec<Option<String>> = vec![None];
        let mut space = "";
        let append = |parts: &mut Vec<Option<String>>, text: &str| {
            let part = parts.pop().flatten().unwrap_or_default();
            parts.push(Some(part + text));
        };
        loop {
            let quoted = self.quoted()?;
            let unquoted = if quoted.is_none() { self.unquoted() } else { "" };
            if quoted.is_none() && unquoted.is_empty() {
                break;
            }
            if !space.is_empty() {
                append(&mut parts, space);
            }
            if let Some(text) = quoted {
                append(&mut parts, &text);
            }
            for (index, text) in unquoted.split('.').enumerate() {
                parts.extend((index > 0).then_some(None));
                if !text.is_empty() {
                    append(&mut parts, text);
                }
            }
            space = self.space();
        }
        match parts[..] {
            [None] => Err(self.expected("a key")),
            _ if parts.len() > MAX_DEPTH => Err(self.origin.error(format!("a key may have {MAX_DEPTH} parts"))),
            _ => parts
                .into_iter()
                .collect::<Option<_>>()
                .ok_or_else(|| self.origin.error("a dot in this key has nothing on one side; put the key in quotes")),
        }
    }
}
