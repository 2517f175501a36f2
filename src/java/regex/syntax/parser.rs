use super::cursor::{Cursor, Token};
use super::escape::Escape;
use super::quantifier::Quantifier;
use super::{Node, Pattern, lookbehind};
use crate::java::regex::anchor::Anchor;
use crate::java::regex::unicode::{self, CharSet};
use crate::java::regex::{Flags, SyntaxError};

const MAX_CHARACTERS: usize = 100_000;
/// Of groups and brackets. Whatever walks the tree recurses this deep.
const MAX_DEPTH: usize = 100;
/// In all classes together: `\p{L}` has over 600.
const MAX_RANGES: usize = 250_000;

pub type Parsed<T> = Result<T, SyntaxError>;

pub fn parse(pattern: &str, flags: Flags) -> Parsed<Pattern> {
    if pattern.chars().nth(MAX_CHARACTERS).is_some() {
        return Err(SyntaxError::new(format!("the regex is longer than {MAX_CHARACTERS} characters"), MAX_CHARACTERS));
    }
    let cursor = Cursor::new(pattern, flags);
    let mut parser =
        Parser { cursor, free_names: flags.free_names, group_count: 0, names: Vec::new(), depth: 0, ranges: 0 };
    let root = parser.choice()?;
    if parser.cursor.peek().is_some() {
        return Err(parser.cursor.error("`)` closes no group"));
    }
    Ok(Pattern { root, group_count: parser.group_count, names: parser.names })
}

pub struct Parser {
    pub cursor: Cursor,
    /// The groups opened so far.
    pub group_count: usize,
    pub names: Vec<(usize, String)>,
    free_names: bool,
    depth: usize,
    ranges: usize,
}

/// What `(` opens.
enum Opening {
    Plain,
    Capture(usize),
    Atomic,
    Look { behind: bool, negated: bool },
}

impl Parser {
    /// Reads one level deeper.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.cursor.error(&format!("the regex is nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// Counts `set` towards the pattern's size.
    pub fn counted(&mut self, set: CharSet) -> Parsed<CharSet> {
        self.ranges += set.ranges().len();
        if self.ranges > MAX_RANGES {
            return Err(self.cursor.error("the regex has too many large classes"));
        }
        Ok(set)
    }

    /// The characters that match a literal one. A lone surrogate matches none.
    pub fn variants(&self, code: u32) -> CharSet {
        char::from_u32(code).map_or_else(CharSet::empty, |character| self.cursor.mode.case().variants(character))
    }

    /// Reads a group's name and the `>` after it.
    pub fn group_name(&mut self) -> Parsed<String> {
        let start = self.cursor.index();
        let name = self.cursor.until('>').ok_or_else(|| SyntaxError::new("the group's name lacks its `>`", start))?;
        let is_javas = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.chars().all(|character| character.is_ascii_alphanumeric());
        if name.is_empty() || !(is_javas || self.free_names) {
            return Err(SyntaxError::new("a group's name must be an ASCII letter, then letters and digits", start));
        }
        Ok(name)
    }

    fn choice(&mut self) -> Parsed<Node> {
        let mut options = vec![self.sequence()?];
        while self.cursor.eat('|') {
            options.push(self.sequence()?);
        }
        Ok(if options.len() == 1 { options.remove(0) } else { Node::Choice(options) })
    }

    fn sequence(&mut self) -> Parsed<Node> {
        let mut nodes = Vec::new();
        while let Some(token) = self.cursor.peek().filter(|token| !matches!(token, Token::Plain('|' | ')'))) {
            let (atom, is_group) = match token {
                Token::Plain('(') => match self.nested(Self::group)? {
                    Some(group) => group,
                    None => continue,
                },
                // Java lets a count repeat nothing, so `a{2}{3}` is `a{2}`.
                Token::Plain('{') => (Node::Literal(String::new()), false),
                _ => (self.atom(token)?, false),
            };
            let node = match Quantifier::read(&mut self.cursor)? {
                Some(quantifier) => quantifier.apply(atom, is_group),
                None => atom,
            };
            match (nodes.last_mut(), node) {
                (Some(Node::Literal(text)), Node::Literal(more)) => text.push_str(&more),
                (_, Node::Sequence(inner)) => nodes.extend(inner),
                (_, node) => nodes.push(node),
            }
        }
        Ok(if nodes.len() == 1 { nodes.remove(0) } else { Node::Sequence(nodes) })
    }

    fn atom(&mut self, token: Token) -> Parsed<Node> {
        let start = self.cursor.index();
        self.cursor.take();
        let mode = self.cursor.mode;
        let unix = mode.unix_lines;
        let set = match token {
            Token::Plain(sign @ ('?' | '*' | '+')) => {
                return Err(SyntaxError::new(format!("`{sign}` has nothing to repeat"), start));
            }
            Token::Plain('^') if mode.multiline => return Ok(Node::Anchor(Anchor::LineStart { unix })),
            Token::Plain('$') if mode.multiline => return Ok(Node::Anchor(Anchor::LineEnd { unix })),
            Token::Plain('^') => return Ok(Node::Anchor(Anchor::Start)),
            Token::Plain('$') => return Ok(Node::Anchor(Anchor::LastLineEnd { unix })),
            Token::Plain('.') if mode.dot_all => unicode::complement(&CharSet::empty()),
            Token::Plain('.') => unicode::complement(&unicode::set_of(mode.line_terminators().iter().copied())),
            Token::Plain('[') => self.bracket(start)?,
            Token::Plain('\\') => match self.escape(start)? {
                Escape::Character(code) => self.variants(code),
                Escape::Class(set) => set,
                Escape::Other(node) => return Ok(node),
            },
            literal => self.variants(literal.character().into()),
        };
        self.counted(set).map(Node::one_of)
    }

    /// Reads a group and says whether it is a plain or capturing one. `(?i)` gives none.
    fn group(&mut self) -> Parsed<Option<(Node, bool)>> {
        let start = self.cursor.index();
        self.cursor.take();
        let outer_mode = self.cursor.mode;
        let Some(opening) = self.opening()? else { return Ok(None) };
        let body = self.choice()?;
        if !self.cursor.eat(')') {
            return Err(SyntaxError::new("`(` is not closed", start));
        }
        self.cursor.mode = outer_mode;
        Ok(Some(match opening {
            // A quantifier treats `(?:(a))` otherwise than `(a)`.
            Opening::Plain if matches!(body, Node::Capture(..)) => (Node::Sequence(vec![body]), true),
            Opening::Plain => (body, true),
            Opening::Capture(group) => (Node::Capture(group, body.into()), true),
            Opening::Atomic => (Node::Atomic(body.into()), false),
            Opening::Look { behind, negated } => {
                let body = if behind { lookbehind::checked(body) } else { Ok(body) };
                (
                    Node::Look {
                        behind,
                        negated,
                        body: body.map_err(|reason| SyntaxError::new(reason, start))?.into(),
                    },
                    false,
                )
            }
        }))
    }

    fn opening(&mut self) -> Parsed<Option<Opening>> {
        if !self.cursor.eat('?') {
            self.group_count += 1;
            return Ok(Some(Opening::Capture(self.group_count)));
        }
        let Some(Token::Plain(sign @ ('=' | '!' | '>' | '<'))) = self.cursor.peek_raw(0) else {
            return Ok(self.flags()?.then_some(Opening::Plain));
        };
        self.cursor.take();
        Ok(Some(match sign {
            '>' => Opening::Atomic,
            '=' | '!' => Opening::Look { behind: false, negated: sign == '!' },
            _ if self.cursor.eat('=') => Opening::Look { behind: true, negated: false },
            _ if self.cursor.eat('!') => Opening::Look { behind: true, negated: true },
            _ => {
                let start = self.cursor.index();
                let name = self.group_name()?;
                if !self.free_names && self.names.iter().any(|(_, taken)| *taken == name) {
                    return Err(SyntaxError::new(format!("two groups are named `{name}`"), start));
                }
                self.group_count += 1;
                self.names.push((self.group_count, name));
                Opening::Capture(self.group_count)
            }
        }))
    }

    /// Reads the rest of `(?i-s)` or `(?i-s:` and says whether a body follows.
    fn flags(&mut self) -> Parsed<bool> {
        let mut on = true;
        loop {
            let index = self.cursor.index();
            let token = self.cursor.take();
            let mode = &mut self.cursor.mode;
            match token {
                Some(Token::Plain(':')) => return Ok(true),
                Some(Token::Plain(')')) => return Ok(false),
                Some(Token::Plain('-')) if on => on = false,
                Some(Token::Plain('i')) => mode.any_case = on,
                Some(Token::Plain('m')) => mode.multiline = on,
                Some(Token::Plain('s')) => mode.dot_all = on,
                Some(Token::Plain('d')) => mode.unix_lines = on,
                Some(Token::Plain('x')) => mode.comments = on,
                Some(Token::Plain('u')) => mode.unicode_case = on,
                Some(Token::Plain('U')) => (mode.unicode_classes, mode.unicode_case) = (on, on),
                Some(Token::Plain('c')) => return Err(SyntaxError::new("the flag `c` is not supported", index)),
                Some(Token::Plain('P')) => return Err(SyntaxError::new("Java writes `(?<name>`, with no `P`", index)),
                _ => return Err(SyntaxError::new("unknown flag or kind of group", index)),
            }
        }
    }
}
