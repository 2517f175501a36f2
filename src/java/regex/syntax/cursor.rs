use crate::java::regex::anchor::LINE_TERMINATORS;
use crate::java::regex::unicode::Case;
use crate::java::regex::{Flags, SyntaxError};

/// The flags in force at a point of the pattern.
#[derive(Debug, Clone, Copy, Default)]
pub struct Mode {
    pub any_case: bool,
    pub unicode_case: bool,
    pub unicode_classes: bool,
    pub dot_all: bool,
    pub multiline: bool,
    pub unix_lines: bool,
    pub comments: bool,
}

impl Mode {
    pub fn case(self) -> Case {
        match (self.any_case, self.unicode_case) {
            (false, _) => Case::Exact,
            (true, false) => Case::Ascii,
            (true, true) => Case::Unicode,
        }
    }

    pub fn line_terminators(self) -> &'static [char] {
        if self.unix_lines { &['\n'] } else { &LINE_TERMINATORS }
    }
}

/// A character of the pattern.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Plain(char),
    /// Between `\Q` and `\E`.
    Quoted(char),
}

impl Token {
    pub fn character(self) -> char {
        let (Self::Plain(character) | Self::Quoted(character)) = self;
        character
    }
}

/// Reads a pattern's characters. It resolves `\Q…\E`, and under `(?x)` passes over spaces and comments.
pub struct Cursor {
    /// Each with its index in the pattern.
    tokens: Vec<(Token, usize)>,
    length: usize,
    pub next: usize,
    pub mode: Mode,
}

impl Cursor {
    pub fn new(pattern: &str, flags: Flags) -> Self {
        let mut tokens = Vec::new();
        let mut characters = pattern.chars().enumerate().peekable();
        let mut quoting = false;
        while let Some((index, character)) = characters.next() {
            let switch = if quoting { 'E' } else { 'Q' };
            if character == '\\' && characters.next_if(|&(_, next)| next == switch).is_some() {
                quoting = !quoting;
            } else if quoting || (character == '{' && flags.free_names && is_plain_brace(characters.peek())) {
                tokens.push((Token::Quoted(character), index));
            } else {
                tokens.push((Token::Plain(character), index));
                let escaped = characters.next_if(|_| character == '\\');
                tokens.extend(escaped.map(|(index, escaped)| (Token::Plain(escaped), index)));
            }
        }
        let Flags { case_insensitive: any_case, dot_all, multiline, .. } = flags;
        let mode = Mode { any_case, dot_all, multiline, ..Mode::default() };
        Self { tokens, length: pattern.chars().count(), next: 0, mode }
    }

    /// The token that is `ahead` places past the next, even if it is a space.
    pub fn peek_raw(&self, ahead: usize) -> Option<Token> {
        self.tokens.get(self.next + ahead).map(|&(token, _)| token)
    }

    pub fn take_raw(&mut self) -> Option<Token> {
        self.peek_raw(0).inspect(|_| self.next += 1)
    }

    pub fn peek(&mut self) -> Option<Token> {
        while self.mode.comments {
            match self.peek_raw(0) {
                Some(Token::Plain(' ' | '\t'..='\r')) => self.next += 1,
                Some(Token::Plain('#')) => {
                    let ends = self.mode.line_terminators();
                    while self.peek_raw(0).is_some_and(|token| !ends.contains(&token.character())) {
                        self.next += 1;
                    }
                }
                _ => break,
            }
        }
        self.peek_raw(0)
    }

    pub fn take(&mut self) -> Option<Token> {
        self.peek().inspect(|_| self.next += 1)
    }

    pub fn sees(&mut self, character: char) -> bool {
        self.peek() == Some(Token::Plain(character))
    }

    pub fn eat(&mut self, character: char) -> bool {
        let seen = self.sees(character);
        self.next += usize::from(seen);
        seen
    }

    /// Takes a digit whose value is `wanted`.
    pub fn digit_if(&mut self, radix: u32, wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let Token::Plain(character) = self.peek()? else { return None };
        character.to_digit(radix).filter(|&digit| wanted(digit)).inspect(|_| self.next += 1)
    }

    pub fn digit(&mut self, radix: u32) -> Option<u32> {
        self.digit_if(radix, |_| true)
    }

    /// Takes all digits that follow, if there are any. A value that is too large reads as `u32::MAX`.
    pub fn number(&mut self, radix: u32) -> Option<u32> {
        std::iter::from_fn(|| self.digit(radix))
            .reduce(|number, digit| number.saturating_mul(radix).saturating_add(digit))
    }

    /// Takes the text before `end`, and `end` itself.
    pub fn until(&mut self, end: char) -> Option<String> {
        let mut text = String::new();
        while !self.eat(end) {
            text.push(self.take()?.character());
        }
        Some(text)
    }

    /// Where the next token is in the pattern.
    pub fn index(&mut self) -> usize {
        self.peek();
        self.tokens.get(self.next).map_or(self.length, |&(_, index)| index)
    }

    /// An error at the next token.
    pub fn error(&mut self, reason: &str) -> SyntaxError {
        SyntaxError::new(reason, self.index())
    }
}

/// Whether a `{` with `next` after it can start neither a count nor a name. Java refuses it; grok's standard patterns
/// mean a brace.
fn is_plain_brace(next: Option<&(usize, char)>) -> bool {
    next.is_none_or(|&(_, next)| !next.is_alphanumeric() && next != ',')
}
