//! The values that commands such as `setValues` and `equals` name: a literal list, or text with `@{field}` in it.

use super::error::{CommandError, Kind};
use super::hocon;
use super::place::ConfigPlace;
use super::record::{Field, Value};
use super::workspace::Workspace;

/// When several references have several values, their combinations may be this much larger than the record.
const MAX_GROWTH: usize = 16;
const MIN_ROOM: usize = 64 << 10;

pub enum FieldExpression {
    List(Vec<Constant>),
    /// A lone `@{field}`, whose values keep their type.
    Field(String),
    Template(Vec<Part>),
}

pub enum Part {
    Text(String),
    Field(String),
    /// `@{}`
    Record,
}

/// A value that was written in the morphline.
pub struct Constant {
    text: String,
    is_text: bool,
}

/// The fields that references read.
#[derive(Clone, Copy)]
pub struct Scope<'r, 'a> {
    pub fields: &'r [Field<'a>],
    /// Read for the names that `fields` lacks.
    pub fallback: &'r [Field<'a>],
}

impl Constant {
    pub fn new(value: &hocon::Value) -> Self {
        Self { text: value.to_string(), is_text: matches!(value.kind, hocon::Kind::Text(_)) }
    }

    pub fn value(&self) -> Value<'_> {
        if self.is_text { Value::Text(&self.text) } else { Value::Typed(&self.text) }
    }
}

impl<'r, 'a> Scope<'r, 'a> {
    pub fn new(fields: &'r [Field<'a>]) -> Self {
        Self { fields, fallback: &[] }
    }

    fn values(self, name: &str) -> impl Iterator<Item = Value<'a>> {
        let first = self.fields.iter().position(|field| field.name == name);
        let fields = first.map_or(self.fallback, |first| &self.fields[first..]);
        fields.iter().filter(move |field| field.name == name).map(|field| field.value)
    }

    /// The record as Kite prints it: `{a=[1], b=[2, 3]}`.
    fn print(self, workspace: &mut Workspace<'a>) -> Result<&'a str, CommandError<'a>> {
        let mut fields = self.fields.to_vec();
        fields.sort_by_key(|field| field.name);
        let mut parts = vec!["{"];
        for (number, values) in fields.chunk_by(|a, b| a.name == b.name).enumerate() {
            parts.extend([if number == 0 { "" } else { ", " }, values[0].name, "=["]);
            for (index, field) in values.iter().enumerate() {
                parts.extend([if index == 0 { "" } else { ", " }, workspace.text(field.value)?]);
            }
            parts.push("]");
        }
        workspace.join(parts.into_iter().chain(["}"]))
    }
}

impl FieldExpression {
    pub fn read(place: &ConfigPlace<'_>) -> Option<Self> {
        match &place.value.kind {
            hocon::Kind::List(items) => Some(Self::List(items.iter().map(Constant::new).collect())),
            _ => place.check(Self::parse(&place.value.to_string())),
        }
    }

    fn parse(text: &str) -> Result<Self, &'static str> {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("@{") {
            let (name, after) = after.split_once('}').ok_or("an `@{` is not closed")?;
            parts.extend((!before.is_empty()).then(|| Part::Text(before.to_owned())));
            parts.push(if name.is_empty() { Part::Record } else { Part::Field(name.to_owned()) });
            rest = after;
        }
        Ok(match &parts[..] {
            [] => Self::List(vec![Constant { text: text.to_owned(), is_text: true }]),
            [Part::Field(name)] if rest.is_empty() => Self::Field(name.clone()),
            _ => Self::Template(parts.into_iter().chain([Part::Text(rest.to_owned())]).collect()),
        })
    }

    pub fn is_constant(&self) -> bool {
        matches!(self, Self::List(_))
    }

    /// Replaces the contents of `results` with the expression's values.
    pub fn evaluate<'a>(
        &'a self,
        scope: Scope<'_, 'a>,
        workspace: &mut Workspace<'a>,
        results: &mut Vec<Value<'a>>,
    ) -> Result<(), CommandError<'a>> {
        results.clear();
        match self {
            Self::List(constants) => results.extend(constants.iter().map(Constant::value)),
            Self::Field(name) => results.extend(scope.values(name)),
            Self::Template(parts) => combine(parts, scope, workspace, results)?,
        }
        Ok(())
    }
}

/// Gives one text for each way to choose a value for each reference.
fn combine<'a>(
    parts: &'a [Part],
    scope: Scope<'_, 'a>,
    workspace: &mut Workspace<'a>,
    results: &mut Vec<Value<'a>>,
) -> Result<(), CommandError<'a>> {
    let mut texts = Vec::with_capacity(parts.len());
    // For each part with several values: which part it is, and all of them. `texts` has the one that is chosen.
    let mut choices: Vec<(usize, Vec<&str>)> = Vec::new();
    for (index, part) in parts.iter().enumerate() {
        match part {
            Part::Text(text) => texts.push(&text[..]),
            Part::Record => texts.push(scope.print(workspace)?),
            Part::Field(name) => {
                let mut values = scope.values(name).map(|value| workspace.text(value));
                let Some(first) = values.next().transpose()? else { return Ok(()) };
                texts.push(first);
                if let Some(second) = values.next() {
                    choices.push((index, [Ok(first), second].into_iter().chain(values).collect::<Result<_, _>>()?));
                }
            }
        }
    }
    let count = choices.iter().fold(1usize, |count, (_, values)| count.saturating_mul(values.len()));
    if count > 1 {
        let fields = || scope.fields.iter().chain(scope.fallback);
        let record_size: usize = fields().map(|field| size_of::<Field>() + field.value.size()).sum();
        let average = |index: usize| match choices.iter().find(|(part, _)| *part == index) {
            Some((_, values)) => values.iter().map(|value| value.len()).sum::<usize>().div_ceil(values.len()),
            None => texts[index].len(),
        };
        let each = size_of::<Field>() + (0..parts.len()).map(average).sum::<usize>();
        if count.saturating_mul(each) > MIN_ROOM + MAX_GROWTH * record_size {
            return Err(CommandError::new(Kind::Fatal, "fields with several values have too many combinations"));
        }
        workspace.reserve(count * size_of::<Value>())?;
        results.reserve(count);
    }
    add_combinations(&mut texts, &choices, workspace, results)
}

/// The last reference varies fastest.
fn add_combinations<'a>(
    texts: &mut [&'a str],
    choices: &[(usize, Vec<&'a str>)],
    workspace: &mut Workspace<'a>,
    results: &mut Vec<Value<'a>>,
) -> Result<(), CommandError<'a>> {
    let Some(((part, values), later)) = choices.split_first() else {
        return workspace.join(texts.iter().copied()).map(|text| results.push(Value::Text(text)));
    };
    values.iter().try_for_each(|value| {
        texts[*part] = value;
        add_combinations(texts, later, workspace, results)
    })
}
