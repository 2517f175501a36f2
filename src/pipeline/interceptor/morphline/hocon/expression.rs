use std::collections::BTreeMap;

use super::{Kind, Origin, Value};

/// A value as it was written.
#[derive(Debug)]
pub struct Expression {
    pub origin: Origin,
    pub form: Form,
}

#[derive(Debug)]
pub enum Form {
    Scalar(Kind),
    /// Whitespace between the parts of a concatenation, which counts only if they turn out to be text.
    Space(String),
    List(Vec<Expression>),
    Object(Fields),
    Substitution(Substitution),
    Concatenation(Vec<Expression>),
}

#[derive(Debug)]
pub struct Substitution {
    pub path: Vec<String>,
    /// Where the file that holds it was included. The path is looked for there first.
    pub scope: Vec<String>,
    pub optional: bool,
}

/// The members of an object. Each key has every value that it was given, in order, because a later one may merge
/// with an earlier one, refer to it or turn out to be undefined.
#[derive(Debug, Default)]
pub struct Fields(pub BTreeMap<String, Vec<Expression>>);

impl Expression {
    pub fn text(text: &str, origin: Origin) -> Self {
        Self { origin, form: Form::Scalar(Kind::Text(text.to_owned())) }
    }

    pub fn value(&self, kind: Kind) -> Value {
        Value { origin: self.origin.clone(), kind }
    }
}

impl Fields {
    pub fn set(&mut self, path: &[String], value: Expression) {
        let Some((key, inner_keys)) = path.split_first() else { return };
        let value = inner_keys.iter().rfold(value, |value, key| Expression {
            origin: value.origin.clone(),
            form: Form::Object(Self(BTreeMap::from([(key.clone(), vec![value])]))),
        });
        stack(self.0.entry(key.clone()).or_default(), value);
    }

    pub fn merge(&mut self, later: Self) {
        for (key, values) in later.0 {
            let layers = self.0.entry(key).or_default();
            values.into_iter().for_each(|value| stack(layers, value));
        }
    }
}

fn stack(layers: &mut Vec<Expression>, value: Expression) {
    match (layers.last_mut().map(|last| &mut last.form), value.form) {
        (Some(Form::Object(earlier)), Form::Object(later)) => earlier.merge(later),
        // In `${base} { a: 1, b: ${this.a} }` the object's members can be found before the whole is known.
        (_, Form::Concatenation(parts)) if parts.iter().any(|part| matches!(part.form, Form::Object(_))) => {
            let parts = parts.into_iter().filter(|part| !matches!(part.form, Form::Space(_)));
            parts.for_each(|part| stack(layers, part));
        }
        (_, form) => layers.push(Expression { origin: value.origin, form }),
    }
}
