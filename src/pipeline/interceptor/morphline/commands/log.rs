//! `logTrace` to `logError`.

use serde::Deserialize;
use tracing::Level;

use super::Command;
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::field_expression::{FieldExpression, Scope};
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, all};
use crate::pipeline::interceptor::morphline::record::Record;
use crate::pipeline::interceptor::morphline::workspace::Workspace;

/// Longer lines are cut.
const MAX_LINE_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
struct Options {
    format: String,
}

struct Log {
    level: Level,
    format: String,
    /// `None` for one that would show the event.
    arguments: Vec<Option<FieldExpression>>,
}

pub fn log(place: &ConfigPlace<'_>, level: Level, logs_contents: bool) -> Option<Box<dyn Command>> {
    let arguments = all(place.get("args").items().iter().map(FieldExpression::read));
    let Options { format } = place.sharing(&["args"]).read()?;
    let arguments = arguments?.into_iter().map(|it| (logs_contents || it.is_constant()).then_some(it)).collect();
    Some(Box::new(Log { level, format, arguments }))
}

impl Command for Log {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        // A level must be a constant to `tracing`, which only makes the line if that level is on. It quotes the line,
        // so a value cannot forge another.
        macro_rules! log_at {
            ($($level:ident),*) => {
                match self.level {
                    $(Level::$level => tracing::event!(Level::$level, text = self.line(record, workspace), "morphline"),)*
                }
            };
        }
        log_at!(TRACE, DEBUG, INFO, WARN, ERROR);
        Ok(())
    }
}

impl Log {
    /// The format with a list of values in place of each `{}`. It never fails: the log's level must not decide what
    /// becomes of an event.
    fn line<'a>(&'a self, record: &Record<'a>, workspace: &Workspace<'a>) -> String {
        let arena = bumpalo::Bump::new();
        let mut workspace = workspace.scratch(&arena);
        let mut pieces = self.format.splitn(self.arguments.len() + 1, "{}");
        let mut line = pieces.next().unwrap_or_default().to_owned();
        let mut append = |text: &str| {
            line.push_str(&text[..text.floor_char_boundary(MAX_LINE_BYTES - line.len().min(MAX_LINE_BYTES))])
        };
        let mut values = Vec::new();
        for (piece, argument) in pieces.zip(&self.arguments) {
            append("[");
            match argument.as_ref().map(|it| it.evaluate(Scope::new(&record.fields), &mut workspace, &mut values)) {
                Some(Ok(())) => {
                    for (index, value) in values.iter().enumerate() {
                        append(if index == 0 { "" } else { ", " });
                        append(workspace.text(*value).unwrap_or("too large"));
                    }
                }
                Some(Err(_)) => append("too large"),
                None => append("hidden"),
            }
            append("]");
            append(piece);
        }
        line
    }
}
