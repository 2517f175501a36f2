//! A parser stops where the text can no longer be YAML, which may be far below a missing quote, colon or bracket. What
//! was still open at that point shows in how the lines above it parse on their own.

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput};

use super::Fault;

const OPEN_QUOTE: &str = "this quote is not closed on its line";
const NO_COLON: &str = "expected `key: value`; is the colon or the space after it missing?";

pub(super) fn events(text: &str) -> Parser<'_, StrInput<'_>> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
}

pub(super) fn fault_of(text: &str, error: &ScanError) -> Fault {
    let lines = Lines::of(text);
    let line = error.marker().line().min(lines.ends.len());
    match error.kind() {
        ErrorKind::MismatchedFlowCollectionEnd { open, close } => lines.mismatch(error, *open, *close),
        ErrorKind::UnclosedFlowCollection { open } => unclosed(line, *open),
        ErrorKind::UnclosedQuotedScalar => Fault::new(line, OPEN_QUOTE),
        kind => lines.left_open_before(line).unwrap_or_else(|| match kind {
            // An escape's fault is given at the quote that began its text.
            _ if lines.opens_a_quote(error) => Fault::new(line, OPEN_QUOTE),
            ErrorKind::SimpleKeyExpected => Fault::new(line, NO_COLON),
            ErrorKind::UnknownQuotedScalarEscape => {
                Fault::new(line, r"this text has a bad escape; write `\\` for a backslash, or use 'single quotes'")
            }
            ErrorKind::MappingValueNotAllowed | ErrorKind::InvalidColonPlacement => {
                Fault::new(line, "a key cannot begin here; check the indentation, and put text with `: ` in quotes")
            }
            _ => Fault::new(line, error.info()),
        }),
    }
}

fn unclosed(line: usize, open: char) -> Fault {
    Fault::new(line, format!("the `{open}` on this line is not closed"))
}

/// Lines count from 1.
struct Lines<'t> {
    text: &'t str,
    ends: Vec<usize>,
}

impl<'t> Lines<'t> {
    fn of(text: &'t str) -> Self {
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { text, ends: ends.collect() }
    }

    fn up_to(&self, line: usize) -> &'t str {
        &self.text[..line.checked_sub(1).map_or(0, |index| self.ends.get(index).copied().unwrap_or(self.text.len()))]
    }

    fn get(&self, line: usize) -> &'t str {
        &self.up_to(line)[self.up_to(line.saturating_sub(1)).len()..]
    }

    fn indentation(&self, line: usize) -> usize {
        self.get(line).bytes().take_while(|byte| *byte == b' ').count()
    }

    fn error_up_to(&self, line: usize) -> Option<ScanError> {
        events(self.up_to(line)).find_map(Result::err)
    }

    /// Whether a line up to `last` is indented as if the bracket on `opened` were closed.
    fn is_left(&self, opened: usize, last: usize) -> bool {
        // In a list's item, a bracket belongs to the key before it, or else to the dash.
        let entry = self.get(opened).trim_start_matches([' ', '-']);
        let owner =
            if entry.starts_with(['[', '{']) { self.indentation(opened) } else { self.get(opened).len() - entry.len() };
        let is_entry =
            |line: &usize| self.get(*line).trim_start().starts_with(|first| !matches!(first, '#' | ']' | '}'));
        (opened + 1..=last).filter(is_entry).any(|line| self.indentation(line) <= owner)
    }

    fn opens_a_quote(&self, error: &ScanError) -> bool {
        let alone = self.error_up_to(error.marker().line());
        alone.is_some_and(|it| *it.kind() == ErrorKind::UnclosedQuotedScalar && it.marker() == error.marker())
    }

    /// The quote, bracket or key above `line` that is the likely reason why that line does not parse.
    fn left_open_before(&self, line: usize) -> Option<Fault> {
        let mut last_scalar = None;
        for event in events(self.up_to(line.checked_sub(1)?)) {
            match event {
                Ok((Event::Scalar(_, style, ..), span)) => last_scalar = Some((style, span)),
                Ok((event, _)) => last_scalar = last_scalar.filter(|_| !event.is_node()),
                Err(error) => {
                    let opened = error.marker().line();
                    return match error.kind() {
                        ErrorKind::UnclosedQuotedScalar => Some(Fault::new(opened, OPEN_QUOTE)),
                        ErrorKind::UnclosedFlowCollection { open } if self.is_left(opened, line) => {
                            Some(unclosed(opened, *open))
                        }
                        _ => None,
                    };
                }
            }
        }
        // Without its colon, a mapping's first entry is a text that runs on into the second.
        let (_, span) = last_scalar.filter(|(style, span)| *style == ScalarStyle::Plain && !span.is_empty())?;
        let (begun, column) = (span.start.line(), span.start.col());
        let is_alone = self.get(begun).chars().take(column).all(|character| matches!(character, ' ' | '-'));
        (is_alone && self.indentation(line) >= column).then(|| Fault::new(begun, NO_COLON))
    }

    /// The error is at the opening bracket. A closing one that is indented less belongs to something around that.
    fn mismatch(&self, error: &ScanError, open: char, close: char) -> Fault {
        let opened = error.marker().line();
        let later: Vec<usize> = (opened..=self.ends.len()).collect();
        let closed =
            opened + later.partition_point(|line| self.error_up_to(*line).is_none_or(|it| it.kind() != error.kind()));
        if let Some(fault) = self.left_open_before(closed).filter(|fault| fault.message == OPEN_QUOTE) {
            fault
        } else if closed == opened {
            Fault::new(closed, format!("this `{open}` is closed with `{close}`"))
        } else if self.indentation(closed) < self.indentation(opened) {
            unclosed(opened, open)
        } else {
            Fault::new(closed, format!("this `{close}` closes the `{open}` of line {opened}"))
        }
    }
}
