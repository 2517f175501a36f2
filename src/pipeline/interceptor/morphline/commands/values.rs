//! The commands whose options are `field: values`.

use super::Command;
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::field_expression::{FieldExpression, Scope};
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, all};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

/// Up to this many values are compared one by one, and more are hashed.
const FEW: usize = 8;

pub struct Entries(Vec<(String, FieldExpression)>);

pub fn build<C: Command + From<Entries> + 'static>(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let entries = all(place.fields().into_iter().map(|(name, value)| Some((name, FieldExpression::read(&value)?))))?;
    Some(Box::new(C::from(Entries(entries))))
}

impl Entries {
    /// Evaluates each entry on the record as the ones before it left it.
    fn each<'a>(
        &'a self,
        record: &mut Record<'a>,
        workspace: &mut Workspace<'a>,
        mut visit: impl FnMut(&mut Record<'a>, &'a str, &[Value<'a>]) -> Result<(), CommandError<'a>>,
    ) -> Result<(), CommandError<'a>> {
        let mut values = Vec::new();
        self.0.iter().try_for_each(|(name, expression)| {
            expression.evaluate(Scope::new(&record.fields), workspace, &mut values)?;
            visit(record, name, &values)
        })
    }
}

macro_rules! commands {
    ($($name:ident),*) => {$(
        pub struct $name(Entries);

        impl From<Entries> for $name {
            fn from(entries: Entries) -> Self {
                Self(entries)
            }
        }
    )*};
}
commands!(Set, Add, AddIfAbsent, Equals, Contains);

impl Command for Set {
    /// Kite clears a field before it reads any, so `a: "x@{a}"` loses `a`. Here the old values go last.
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let Self(Entries(entries)) = self;
        let old = record.fields.len();
        let mut values = Vec::new();
        for (name, expression) in entries {
            let (fields, fallback) = record.fields.split_at(old);
            expression.evaluate(Scope { fields, fallback }, workspace, &mut values)?;
            values.iter().try_for_each(|value| record.add(name, *value))?;
        }
        record.fields.extract_if(..old, |field| entries.iter().any(|(name, _)| name == field.name)).for_each(drop);
        Ok(())
    }
}

impl Command for Add {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        self.0.each(record, workspace, |record, name, values| values.iter().try_for_each(|it| record.add(name, *it)))
    }
}

impl Command for AddIfAbsent {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        self.0.each(record, workspace, |record, name, values| {
            let mut known = (values.len() > FEW).then(|| identities(record, name));
            for value in values {
                if known.as_mut().map_or_else(|| !has(record, name, *value), |known| known.insert(value.identity())) {
                    record.add(name, *value)?;
                }
            }
            Ok(())
        })
    }
}

impl Command for Equals {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        self.0.each(record, workspace, |record, name, values| {
            filter(record.values(name).map(Value::identity).eq(values.iter().map(|value| value.identity())))
        })
    }
}

impl Command for Contains {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        self.0.each(record, workspace, |record, name, values| {
            let present = (values.len() > FEW).then(|| identities(record, name));
            filter(values.iter().any(|value| match &present {
                Some(present) => present.contains(&value.identity()),
                None => has(record, name, *value),
            }))
        })
    }
}

fn has(record: &Record<'_>, name: &str, value: Value<'_>) -> bool {
    record.values(name).any(|other| other.identity() == value.identity())
}

fn identities<'a>(record: &Record<'a>, name: &str) -> foldhash::HashSet<(u8, &'a str, usize)> {
    record.values(name).map(Value::identity).collect()
}

fn filter(passes: bool) -> Result<(), CommandError<'static>> {
    if passes { Ok(()) } else { Err(CommandError::FILTERED) }
}
