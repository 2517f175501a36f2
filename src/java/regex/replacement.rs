use std::iter::{Enumerate, Peekable};
use std::str::Chars;

use super::{Captures, Regex, SyntaxError};

/// What takes the place of a match: text with `$1` and `${name}` in it.
#[derive(Debug, Clone, Default)]
pub struct Replacement {
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
enum Part {
    Text(String),
    Group(usize),
}

type Cursor<'a> = Peekable<Enumerate<Chars<'a>>>;

impl Replacement {
    /// Reads Java's replacement syntax. Java finds a bad reference at the first match; this finds it at once.
    pub fn parse(text: &str, regex: &Regex) -> Result<Self, SyntaxError> {
        let mut parts = Vec::new();
        let mut cursor = text.chars().enumerate().peekable();
        while let Some((index, character)) = cursor.next() {
            let literal = match character {
                '$' => {
                    let group = reference(&mut cursor, regex).map_err(|reason| SyntaxError::new(reason, index))?;
                    parts.push(Part::Group(group));
                    continue;
                }
                '\\' => cursor.next().ok_or_else(|| SyntaxError::new("nothing follows the backslash", index))?.1,
                other => other,
            };
            match parts.last_mut() {
                Some(Part::Text(text)) => text.push(literal),
                _ => parts.push(Part::Text(literal.into())),
            }
        }
        Ok(Self { parts })
    }

    /// Whether it refers to a group other than the whole match.
    pub(super) fn has_groups(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Group(1..)))
    }

    /// The pieces that stand for one match, in order.
    pub(super) fn pieces<'a>(&'a self, captures: &'a Captures<'_>) -> impl Iterator<Item = &'a str> {
        self.parts.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Group(group) => captures.get(*group).unwrap_or_default(),
        })
    }
}

/// Reads what follows a `$`.
fn reference(cursor: &mut Cursor, regex: &Regex) -> Result<usize, String> {
    let digit = |&(_, character): &(usize, char)| character.to_digit(10).map(|digit| digit as usize);
    if cursor.next_if(|&(_, character)| character == '{').is_some() {
        let name: String = std::iter::from_fn(|| cursor.next_if(|&(_, c)| c != '}')).map(|(_, c)| c).collect();
        cursor.next().ok_or("`${` is not closed")?;
        return regex.group_index(&name).ok_or_else(|| format!("the regex has no group named `{name}`"));
    }
    let mut group =
        cursor.next().as_ref().and_then(digit).ok_or("`$` needs a group's number or `{name}` (`\\$` is a dollar)")?;
    if group > regex.group_count() {
        return Err(format!("the regex has no group {group}"));
    }
    while let Some(longer) = cursor.peek().and_then(digit).map(|digit| group * 10 + digit)
        && longer <= regex.group_count()
    {
        group = longer;
        cursor.next();
    }
    Ok(group)
}
