use serde::Deserialize;

use super::Command;
use crate::java::regex::{Captures, Regex};
use crate::pipeline::interceptor::morphline::dictionary::{self, Dictionary};
use crate::pipeline::interceptor::morphline::error::{CommandError, Kind};
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch, all};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    extract: Extract,
    num_required_matches: Required,
    find_substrings: Switch<false>,
    add_empty_strings: Switch<false>,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Extract {
    #[default]
    #[serde(alias = "yes", alias = "on")]
    True,
    #[serde(alias = "no", alias = "off")]
    False,
    InPlace,
}

/// How many of a field's values must match.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Required {
    #[default]
    AtLeastOnce,
    Once,
    All,
}

struct Grok {
    expressions: Vec<Expression>,
    options: Options,
}

struct Expression {
    field: String,
    regex: Regex,
    groups: Vec<(usize, String)>,
}

pub fn build(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let dictionary = Dictionary::read(place);
    let expressions = all(place.get("expressions").fields().into_iter().map(|(field, expression)| {
        let regex = dictionary.compile(&expression)?;
        Some(Expression {
            field,
            groups: regex.group_names().map(|(group, name)| (group, name.into())).collect(),
            regex,
        })
    }));
    let options = place.sharing(&dictionary::KEYS).sharing(&["expressions"]).read()?;
    Some(Box::new(Grok { expressions: expressions?, options }))
}

impl Command for Grok {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let inputs = record.fields.len();
        let result = self.expressions.iter().try_for_each(|it| self.match_field(it, record, inputs, workspace));
        if result.is_err() {
            record.fields.truncate(inputs);
        }
        result
    }

    fn is_quick(&self) -> bool {
        self.expressions.iter().all(|expression| expression.regex.is_linear())
    }

    fn changes_a_copy(&self) -> bool {
        self.options.extract == Extract::True
    }
}

impl Grok {
    /// Reads only the first `inputs` values, and so none that another expression extracted.
    fn match_field<'a>(
        &self,
        expression: &'a Expression,
        record: &mut Record<'a>,
        inputs: usize,
        workspace: &mut Workspace<'a>,
    ) -> Result<(), CommandError<'a>> {
        let (mut values, mut matches) = (0, 0);
        for index in 0..inputs {
            if record.fields[index].name == expression.field {
                let text = workspace.text(record.fields[index].value)?;
                values += 1;
                matches += usize::from(self.match_text(expression, text, record)?);
            }
        }
        let complaint = match self.options.num_required_matches {
            Required::All if matches == values => return Ok(()),
            _ if values == 0 => "is missing",
            _ if matches == 0 => "does not match",
            Required::All => "has a value that does not match",
            Required::Once if matches > 1 => "has more than one value that matches",
            Required::Once | Required::AtLeastOnce => return Ok(()),
        };
        Err(CommandError::about(Kind::Failed, &expression.field, complaint))
    }

    fn match_text<'a>(
        &self,
        expression: &'a Expression,
        text: &'a str,
        record: &mut Record<'a>,
    ) -> Result<bool, CommandError<'a>> {
        let Expression { regex, groups, .. } = expression;
        let anywhere = self.options.find_substrings.0;
        if self.options.extract == Extract::False || groups.is_empty() {
            return Ok(if anywhere { regex.is_match(text) } else { regex.is_whole_match(text) }?);
        }
        let mut extract = |captures: Captures<'a>| {
            for (group, name) in groups {
                if let Some(text) = captures.get(*group).filter(|it| !it.is_empty() || self.options.add_empty_strings.0)
                {
                    record.add(name, Value::Text(text))?;
                }
            }
            Ok(true)
        };
        match anywhere {
            true => regex.captures_iter(text).try_fold(false, |_, captures| extract(captures?)),
            false => regex.whole_captures(text)?.map_or(Ok(false), extract),
        }
    }
}
