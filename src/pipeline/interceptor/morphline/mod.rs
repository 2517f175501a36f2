//! The morphline interceptor: Kite's commands, run on one event at a time.
//!
//! `hocon` reads the file and `compiler` turns it into a `program` of `commands`. An event becomes a `record`, passes
//! through the program and becomes an event again. `docs/reference/morphlines.md` lists where the results differ from
//! Kite's.

mod commands;
mod compiler;
mod dictionary;
mod error;
mod field_expression;
mod hocon;
mod json;
mod place;
mod program;
mod record;
#[cfg(test)]
mod tests;
mod uri;
mod workspace;

use std::path::Path;

use error::{CommandError, Kind};
use program::{Action, Program, Run};
use record::{BODY, Field, MIME_TYPE, Record, Value};
use schemars::JsonSchema;
use serde::Deserialize;
use workspace::Workspace;

use super::{Context, Interceptor, MAX_BODY_BYTES, Registry, Stop};
use crate::event::{Body, Event, Headers};
use crate::options::{Nested, Node, OnUnmapped, Section};

/// Runs the commands of a Kite morphline file.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Options {
    /// The HOCON file that holds the morphline. Required.
    morphline_file: String,
    /// The `id` of the morphline to run. Default: the file's first.
    #[serde(default)]
    morphline_id: String,
    /// Values that replace the file's own before its `${…}` are filled in. Names may be nested or dotted. Default:
    /// none.
    #[serde(default, rename = "morphlineVariable")]
    _variables: Nested,
    /// What becomes of an event that a command such as `grok` fails on. Default: deadLetter.
    #[serde(default)]
    on_unmapped: OnUnmapped,
    /// Treats an error in a command, such as invalid JSON, like any other failure. Default: false.
    #[serde(default)]
    is_production_mode: bool,
    /// Has no effect: no command fails in a way that a retry could mend. Default: false.
    #[serde(default, rename = "isIgnoringRecoverableExceptions")]
    _ignores_recoverable: bool,
    /// Has no effect, for the same reason. Default: none.
    #[serde(default, rename = "recoverableExceptionClasses")]
    _recoverable_classes: Vec<String>,
    /// Lets `logInfo` and its kin write the values of fields to the log. Default: false.
    #[serde(default)]
    log_event_contents: bool,
}

/// Adds the type `morphline`.
pub fn register(registry: &mut Registry) {
    let names = ["morphline", "org.apache.flume.sink.solr.morphline.MorphlineInterceptor$Builder"];
    registry.interceptors.register(&names, |options, section, _| Some(Box::new(build(options, section)?)));
}

fn build(options: Options, section: &Section<'_>) -> Option<Morphline> {
    let mut overrides = Vec::new();
    collect_overrides(&section.get("morphlineVariable"), &[], &mut overrides);
    let file = Path::new(options.morphline_file.trim());
    let text = section.get("morphlineFile").read_file(file)?;
    let (root, problems) = hocon::read(file, &text, &overrides, section.environment());
    section.include(problems);
    Some(Morphline {
        program: compiler::compile(root?, options.morphline_id.trim(), options.log_event_contents, section)?,
        dropping: match (options.on_unmapped, options.is_production_mode) {
            (OnUnmapped::DeadLetter, _) => &[Kind::Filtered],
            (OnUnmapped::Skip, false) => &[Kind::Filtered, Kind::Failed],
            (OnUnmapped::Skip, true) => &[Kind::Filtered, Kind::Failed, Kind::Exception],
        },
    })
}

fn collect_overrides(section: &Section<'_>, path: &[String], overrides: &mut Vec<(Vec<String>, String)>) {
    for (key, value) in section.entries() {
        let path: Vec<_> = path.iter().cloned().chain(key.split('.').map(str::to_owned)).collect();
        match value.node() {
            _ if path.len() > hocon::MAX_DEPTH => value.error("this name has too many parts"),
            Node::Text(text) => overrides.push((path, text.clone())),
            Node::Null => overrides.push((path, String::new())),
            Node::Map(_) => collect_overrides(&value, &path, overrides),
            Node::List(_) => value.error("expected text or a mapping, found a list"),
        }
    }
}

struct Morphline {
    program: Program,
    /// The errors that drop a record on purpose. Any other makes the whole event a dead letter.
    dropping: &'static [Kind],
}

impl Interceptor for Morphline {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let workspace = Workspace::new(context, event.size(), self.program.steps.len());
        let mut run = Run::new(&self.program, workspace, self.dropping);
        let mut record = Record::default();
        record.reset(event.headers.len());
        let headers = event.headers.iter().map(|(name, text)| (name, Value::Text(text)));
        let body = (!event.body.is_empty()).then(|| (BODY, run.workspace.bytes(event.body)));
        record.fields.extend(headers.chain(body).map(|(name, value)| Field { name, value, added_by: None }));

        let result = match (run.from(self.program.start, &mut record, false), run.output) {
            (Err(error), _) if !self.dropping.contains(&error.kind) => Err(error),
            (_, Some(output)) => self.fill(event, &output, &mut run.workspace),
            (Err(error), None) => Err(error),
            (Ok(()), None) => Err(match run.empty_reader {
                Some(step) => CommandError::new(Kind::Failed, "the body holds no record").at(step),
                None => CommandError::FILTERED,
            }),
        };
        result.map_err(|error| self.stop(&error))
    }

    fn is_quick(&self) -> bool {
        self.program.is_quick()
    }
}

impl Morphline {
    fn stop(&self, error: &CommandError<'_>) -> Stop {
        if self.dropping.contains(&error.kind) {
            return Stop::Drop;
        }
        Stop::Fail(format!("{}: {error}", self.program.steps[error.step.unwrap_or(program::OUTPUT)].label))
    }

    /// Makes `event` what `record` holds.
    fn fill<'a>(
        &'a self,
        event: &mut Event<'a>,
        record: &Record<'a>,
        workspace: &mut Workspace<'a>,
    ) -> Result<(), CommandError<'a>> {
        if let Some(field) = record::first_repeated(&record.fields, |field| field.name) {
            return Err(self.error_for(field, "gets more than one value, and a header holds one"));
        } else if record.size() > MAX_BODY_BYTES {
            return Err(CommandError::TOO_LARGE);
        }
        event.headers.clear();
        event.body = Body::default();
        for field in &record.fields {
            match (field.name, field.value) {
                (BODY, Value::Bytes(body)) => event.body = *body,
                (BODY, Value::Json(tree)) => event.body = tree.source,
                (BODY, value) => event.body = Body::Text(workspace.text(value)?),
                (MIME_TYPE, Value::Text(commands::JSON_MIME_TYPE)) if field.added_by.is_some() => {}
                (_, Value::Bytes(Body::Bytes(bytes, charset))) if charset.decode(bytes).is_err() => {
                    return Err(self.error_for(field, "holds bytes that are not text, and a header holds text"));
                }
                (name, value) => event.headers.push(name, workspace.text(value)?),
            }
        }
        match event.headers.len() > Headers::LIMIT {
            true => Err(CommandError::new(Kind::Fatal, "the record has more than 1000 fields")),
            false => Ok(()),
        }
    }

    /// An error of the command that added `field`.
    fn error_for<'a>(&self, field: &Field<'a>, predicate: &'static str) -> CommandError<'a> {
        let step = field.added_by.map_or(program::OUTPUT, |step| step as usize);
        let name = match &self.program.steps[step].action {
            Action::Apply { command, .. } if command.takes_names_from_the_event() => "…",
            _ => field.name,
        };
        CommandError::about(Kind::Fatal, name, predicate).at(step)
    }
}
