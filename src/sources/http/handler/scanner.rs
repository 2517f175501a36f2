//! The tokens of JSON as Gson reads it when lenient: comments, single quotes, unquoted text, `=` and `=>` for `:`,
//! and `;` for `,`.

use std::borrow::Cow;

use bumpalo::collections::String as ArenaString;

use crate::event::Arena;

/// The deepest nesting in a record, or in the value of an event's extra key.
pub(super) const MAX_DEPTH: usize = 128;

pub(super) struct Scanner<'a> {
    pub text: &'a str,
    pub offset: usize,
    pub arena: &'a Arena,
}

/// What is wrong at the scanner's offset.
pub(super) type SyntaxError = Cow<'static, str>;

impl<'a> Scanner<'a> {
    pub fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    /// Skips white space and comments, and returns the next byte without taking it.
    #[inline]
    pub fn peek(&mut self) -> Result<u8, SyntaxError> {
        loop {
            match self.text.as_bytes().get(self.offset) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.offset += 1,
                Some(b'/' | b'#') => self.skip_comment()?,
                Some(byte) => return Ok(*byte),
                None => return Err("the request ends too early".into()),
            }
        }
    }

    #[cold]
    fn skip_comment(&mut self) -> Result<(), SyntaxError> {
        let rest = self.rest();
        self.offset += if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").ok_or("a comment is not closed")? + 4
        } else if rest.starts_with('#') || rest.starts_with("//") {
            rest.find(['\n', '\r']).unwrap_or(rest.len())
        } else {
            return Err("unexpected `/`; put the text in quotes".into());
        };
        Ok(())
    }

    #[inline]
    pub fn take(&mut self, byte: u8) -> Result<bool, SyntaxError> {
        let found = self.peek()? == byte;
        self.offset += usize::from(found);
        Ok(found)
    }

    /// After an item, takes either a separator, and says that more follows, or the `close` bracket.
    #[inline]
    pub fn has_more(&mut self, close: u8) -> Result<bool, SyntaxError> {
        let byte = self.peek()?;
        if !matches!(byte, b',' | b';') && byte != close {
            return Err(format!("expected `,` or `{}`", char::from(close)).into());
        }
        self.offset += 1;
        Ok(byte != close)
    }

    /// Reads the members of an object whose `{` is next.
    #[inline]
    pub fn members(
        &mut self,
        mut value: impl FnMut(&mut Self, &'a str) -> Result<(), SyntaxError>,
    ) -> Result<(), SyntaxError> {
        self.offset += 1;
        let mut more = !self.take(b'}')?;
        while more {
            let name = match self.peek()? {
                quote @ (b'"' | b'\'') => self.quoted(quote)?,
                _ => self.unquoted().ok_or("expected a key")?,
            };
            match self.peek()? {
                b'=' if self.rest().starts_with("=>") => self.offset += 2,
                b':' | b'=' => self.offset += 1,
                _ => return Err("expected `:`".into()),
            }
            value(self, name)?;
            more = self.has_more(b'}')?;
        }
        Ok(())
    }

    /// Reads the items of an array whose `[` is next.
    pub fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), SyntaxError>) -> Result<(), SyntaxError> {
        self.offset += 1;
        let mut more = true;
        while more && !self.take(b']')? {
            item(self)?;
            more = self.has_more(b']')?;
        }
        Ok(())
    }

    /// Text, a number as written or a boolean; `None` for null. `what` names the value in an error.
    #[inline]
    pub fn scalar(&mut self, what: &str) -> Result<Option<&'a str>, SyntaxError> {
        match self.peek()? {
            quote @ (b'"' | b'\'') => self.quoted(quote).map(Some),
            b'{' => Err(format!("{what} must be text, not an object").into()),
            b'[' => Err(format!("{what} must be text, not an array").into()),
            _ => {
                let word = self.unquoted().ok_or("expected a value")?;
                let keyword = ["true", "false", "null"].into_iter().find(|keyword| keyword.eq_ignore_ascii_case(word));
                Ok(Some(keyword.unwrap_or(word)).filter(|word| *word != "null"))
            }
        }
    }

    /// Moves past any value.
    pub fn skip_value(&mut self, depth: usize) -> Result<(), SyntaxError> {
        match self.peek()? {
            b'{' | b'[' if depth == MAX_DEPTH => Err(too_deep()),
            b'{' => self.members(|scanner, _| scanner.skip_value(depth + 1)),
            b'[' => self.items(|scanner| scanner.skip_value(depth + 1)),
            _ => self.scalar("a value").map(drop),
        }
    }

    /// Writes any value as compact, strict JSON.
    pub fn copy_value(&mut self, json: &mut String, depth: usize) -> Result<(), SyntaxError> {
        let quote = |text| serde_json::Value::from(text).to_string();
        let close = |json: &mut String, bracket| {
            json.truncate(json.strip_suffix(',').unwrap_or(json).len());
            json.push(bracket);
        };
        match self.peek()? {
            b'{' | b'[' if depth == MAX_DEPTH => return Err(too_deep()),
            b'{' => {
                json.push('{');
                self.members(|scanner, name| {
                    json.extend([&quote(name), ":"]);
                    scanner.copy_value(json, depth + 1).map(|()| json.push(','))
                })?;
                close(json, '}');
            }
            b'[' => {
                json.push('[');
                self.items(|scanner| scanner.copy_value(json, depth + 1).map(|()| json.push(',')))?;
                close(json, ']');
            }
            first => {
                let text = self.scalar("a value")?.unwrap_or("null");
                let is_literal =
                    !matches!(first, b'"' | b'\'') && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
                if is_literal { json.push_str(text) } else { json.push_str(&quote(text)) }
            }
        }
        Ok(())
    }

    fn unquoted(&mut self) -> Option<&'a str> {
        let rest = self.rest();
        let length = rest.bytes().position(|byte| b"/\\;#={}[]:, \t\x0C\r\n".contains(&byte)).unwrap_or(rest.len());
        self.offset += length;
        (length > 0).then(|| &rest[..length])
    }

    #[inline]
    fn quoted(&mut self, quote: u8) -> Result<&'a str, SyntaxError> {
        self.offset += 1;
        let (plain, closed) = self.plain_run(quote)?;
        if closed { Ok(plain) } else { self.escaped(plain, quote) }
    }

    /// Takes the text up to and including the next quote or backslash, and says whether that was the quote.
    #[inline]
    fn plain_run(&mut self, quote: u8) -> Result<(&'a str, bool), SyntaxError> {
        let rest = self.rest();
        let length = memchr::memchr2(quote, b'\\', rest.as_bytes()).ok_or("a string is not closed")?;
        self.offset += length + 1;
        Ok((&rest[..length], rest.as_bytes()[length] == quote))
    }

    fn escaped(&mut self, start: &str, quote: u8) -> Result<&'a str, SyntaxError> {
        let mut text = ArenaString::with_capacity_in(start.len() + 256, self.arena);
        text.push_str(start);
        loop {
            text.push(self.escape()?);
            let (plain, closed) = self.plain_run(quote)?;
            text.push_str(plain);
            if closed {
                text.shrink_to_fit();
                return Ok(text.into_bump_str());
            }
        }
    }

    /// Reads what follows a backslash.
    fn escape(&mut self) -> Result<char, SyntaxError> {
        let character = match self.text.as_bytes().get(self.offset) {
            Some(b'u') => return self.unicode_escape(),
            Some(b'n') => '\n',
            Some(b't') => '\t',
            Some(b'r') => '\r',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{C}',
            Some(&byte @ (b'"' | b'\'' | b'\\' | b'/' | b'\n')) => byte.into(),
            _ => return Err("unknown escape; write a backslash as \\\\".into()),
        };
        self.offset += 1;
        Ok(character)
    }

    fn unicode_escape(&mut self) -> Result<char, SyntaxError> {
        let unit = |text: &str| {
            let digits = text.get(..4).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
            u16::from_str_radix(digits, 16).ok()
        };
        let first = unit(&self.rest()[1..]).ok_or("\\u must be followed by four hexadecimal digits")?;
        self.offset += 5;
        let second = std::iter::once_with(|| self.rest().strip_prefix("\\u").and_then(unit)).flatten();
        let decoded = char::decode_utf16([first].into_iter().chain(second)).next().and_then(Result::ok);
        let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
        self.offset += 6 * (character.len_utf16() - 1);
        Ok(character)
    }
}

fn too_deep() -> SyntaxError {
    format!("values nest deeper than {MAX_DEPTH} levels").into()
}
