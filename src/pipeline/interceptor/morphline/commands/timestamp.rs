//! `convertTimestamp`.

use serde::Deserialize;

use super::Command;
use crate::java::date::{DEFAULT_INPUT_FORMATS, DEFAULT_OUTPUT_FORMAT, DatePattern, Locale, Zone};
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, all};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    field: String,
    input_formats: Vec<String>,
    input_timezone: Zone,
    input_locale: Locale,
    output_format: String,
    output_timezone: Zone,
    output_locale: Locale,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            field: "timestamp".into(),
            input_formats: DEFAULT_INPUT_FORMATS.iter().map(|format| (*format).into()).collect(),
            input_timezone: Zone::utc(),
            input_locale: Locale::root(),
            output_format: DEFAULT_OUTPUT_FORMAT.into(),
            output_timezone: Zone::utc(),
            output_locale: Locale::root(),
        }
    }
}

struct ConvertTimestamp {
    inputs: Vec<DatePattern>,
    output: DatePattern,
    options: Options,
}

pub fn build(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let options: Options = place.read()?;
    let formats = place.get("inputFormats");
    if options.input_formats.is_empty() {
        formats.error("expected at least one format");
    }
    let inputs =
        all(options.input_formats.iter().map(|it| formats.check(DatePattern::simple(it, options.input_locale))));
    let output =
        place.get("outputFormat").check(DatePattern::simple_output(&options.output_format, options.output_locale));
    Some(Box::new(ConvertTimestamp { inputs: inputs?, output: output?, options }))
}

impl Command for ConvertTimestamp {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let Options { field, input_timezone, output_timezone, .. } = &self.options;
        let arena = workspace.arena;
        let error = |error| CommandError::date(field, arena.alloc(error));
        record.map(field, |value| {
            let text = workspace.text(value)?;
            let millis = DatePattern::parse_first(&self.inputs, text, input_timezone, workspace.now).map_err(error)?;
            let (text, ()) =
                workspace.build(|output, _| self.output.format(millis, output_timezone, output).map_err(error))?;
            Ok(Value::Text(text))
        })
    }
}
