//! A bracket that is left open takes the closing bracket of the one around it, so the parser stops far below. The
//! indentation shows which one it was.

use std::path::Path;

use super::Origin;
use super::scanner::Scanner;
use crate::options::Problem;

#[derive(Clone, Copy)]
struct Bracket {
    closer: char,
    line: usize,
    /// Of its line.
    indentation: usize,
}

/// The bracket that most likely lacks its partner, if the brackets do not pair up and the indentation tells. It comes
/// with the line from which the parser can have noticed.
pub fn left_open(file: &Path, text: &str) -> Option<(Problem, usize)> {
    let mut scanner = Scanner::new(file, text);
    let mut open: Vec<Bracket> = Vec::new();
    // The first bracket that the indentation has left, and the line that left it.
    let mut suspect: Option<(Bracket, usize)> = None;
    let mut indentation = 0;
    loop {
        let begins_line = scanner.blank() || scanner.rest().len() == text.trim_start().len();
        let (line, before) = (scanner.origin().line, &text[..text.len() - scanner.rest().len()]);
        if begins_line {
            indentation = before.chars().rev().take_while(|character| *character != '\n').count();
        }
        let Some(character) = scanner.rest().chars().next() else { break };
        let closes = matches!(character, '}' | ']');
        match open.last().filter(|_| begins_line) {
            Some(&last) if character == last.closer && indentation == last.indentation => {
                // Whatever was oddly indented inside it has paired up.
                suspect.take_if(|(suspect, _)| last.line <= suspect.line);
            }
            Some(&last) if indentation + usize::from(closes) <= last.indentation => {
                _ = suspect.get_or_insert((last, line))
            }
            _ => {}
        }
        match character {
            '{' | '[' => open.push(Bracket { closer: if character == '{' { '}' } else { ']' }, line, indentation }),
            _ if closes && open.last()?.closer != character => break,
            _ if closes => _ = open.pop(),
            _ if scanner.quoted().ok()?.is_some() || !scanner.unquoted().is_empty() => continue,
            _ => {}
        }
        scanner.eat(character.encode_utf8(&mut [0; 4]));
    }
    let (Bracket { closer, line, .. }, noticed) = suspect.filter(|_| !open.is_empty())?;
    Some((missing(&Origin::new(file, line), closer), noticed))
}

pub fn missing(opened: &Origin, closer: impl std::fmt::Display) -> Problem {
    opened.error(format!("the `{closer}` that closes this is missing"))
}
