//! Makes substitutions, joins concatenations and merges objects.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::expression::{Expression, Fields, Form, Substitution};
use super::{Kind, MAX_DEPTH, Origin, Value};
use crate::options::{Environment, Problem};

/// How many values may wait for each other at once.
const MAX_PENDING: usize = 2 * MAX_DEPTH;
/// What substitutions may copy in all, counting each value as its text plus [`VALUE_BYTES`].
const MAX_COPIED_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = 64;

/// `Ok(None)` is an undefined value. An `Err` ends the resolving.
type Resolved = Result<Option<Value>, Problem>;

pub fn resolve(fields: Fields, origin: Origin, environment: &dyn Environment) -> Result<Value, Vec<Problem>> {
    let root = Expression { origin, form: Form::Object(fields) };
    let mut resolver = Resolver {
        root: &root,
        environment,
        pending: Vec::new(),
        substituted: HashMap::new(),
        copied_bytes: 0,
        problems: Vec::new(),
    };
    let resolved = resolver.value(&root);
    match resolved {
        Ok(Some(value)) if resolver.problems.is_empty() => Ok(value),
        _ => Err(resolver.problems.into_iter().chain(resolved.err()).collect()),
    }
}

struct Resolver<'d> {
    root: &'d Expression,
    environment: &'d dyn Environment,
    /// The expressions being resolved, outermost first.
    pending: Vec<&'d Expression>,
    substituted: HashMap<*const Expression, Option<Rc<Value>>>,
    copied_bytes: usize,
    problems: Vec<Problem>,
}

/// One of the values that a key was given.
enum Layer<'d> {
    Written(&'d Expression),
    Known(Value),
}

impl<'d> Resolver<'d> {
    fn value(&mut self, expression: &'d Expression) -> Resolved {
        if self.pending.len() == MAX_PENDING {
            return Err(expression.origin.error("substitutions lead too deep here"));
        }
        if matches!(expression.form, Form::Substitution(_)) && self.is_pending(expression) {
            return Err(expression.origin.error("this substitution is part of the value that it refers to"));
        }
        self.pending.push(expression);
        let value = match &expression.form {
            Form::Scalar(kind) => Ok(Some(expression.value(kind.clone()))),
            Form::Space(space) => Ok(Some(expression.value(Kind::Text(space.clone())))),
            Form::List(items) => self.list(items).map(|items| Some(expression.value(Kind::List(items)))),
            Form::Object(fields) => self.object(fields).map(|members| Some(expression.value(Kind::Object(members)))),
            Form::Substitution(substitution) => self.substitute(expression, substitution),
            Form::Concatenation(parts) => self.concatenate(expression, parts),
        };
        self.pending.pop();
        value
    }

    fn is_pending(&self, expression: &Expression) -> bool {
        self.pending.iter().any(|other| std::ptr::eq(*other, expression))
    }

    fn list(&mut self, items: &'d [Expression]) -> Result<Vec<Value>, Problem> {
        items.iter().filter_map(|item| self.value(item).transpose()).collect()
    }

    fn object(&mut self, fields: &'d Fields) -> Result<BTreeMap<String, Value>, Problem> {
        let mut members = BTreeMap::new();
        for (key, layers) in &fields.0 {
            let value = self.merge(layers.iter().map(Layer::Written).collect())?;
            members.extend(value.map(|value| (key.clone(), value)));
        }
        Ok(members)
    }

    /// The last layer that is defined, merged with the objects right before it if it is an object.
    fn merge(&mut self, layers: Vec<Layer<'d>>) -> Resolved {
        let mut merged: Option<Value> = None;
        for layer in layers.into_iter().rev() {
            let Some(earlier) = self.layer(layer)? else { continue };
            if !matches!(earlier.kind, Kind::Object(_)) {
                return Ok(merged.or(Some(earlier)));
            }
            match &mut merged {
                Some(later) => fall_back(later, earlier),
                None => merged = Some(earlier),
            }
        }
        Ok(merged)
    }

    fn layer(&mut self, layer: Layer<'d>) -> Resolved {
        match layer {
            Layer::Written(expression) => self.value(expression),
            Layer::Known(value) => Ok(Some(value)),
        }
    }

    /// Finds the value at `path` while resolving no more than leads to it.
    fn look_up<'p>(&mut self, path: impl Iterator<Item = &'p String>, origin: &Origin) -> Resolved {
        let mut layers = vec![Layer::Written(self.root)];
        for key in path {
            let mut inner = Vec::new();
            for layer in layers.into_iter().rev() {
                match layer {
                    Layer::Written(Expression { form: Form::Object(fields), .. }) => {
                        inner.extend(fields.0.get(key).into_iter().flatten().rev().map(Layer::Written));
                    }
                    Layer::Written(Expression { form: Form::List(_), .. }) => break,
                    _ => match self.layer(layer)?.map(|value| value.kind) {
                        Some(Kind::Object(mut members)) => inner.extend(members.remove(key).map(Layer::Known)),
                        Some(_) => break,
                        None => {}
                    },
                }
            }
            self.charge(inner.len() * VALUE_BYTES, origin)?;
            // A value that refers to its own key means what the key was before.
            let refers_to_itself = |layer: &Layer| match layer {
                Layer::Written(it) => {
                    matches!(it.form, Form::Substitution(_) | Form::Concatenation(_)) && self.is_pending(it)
                }
                Layer::Known(_) => false,
            };
            layers = inner.into_iter().rev().take_while(|layer| !refers_to_itself(layer)).collect();
        }
        self.merge(layers)
    }

    fn substitute(&mut self, expression: &Expression, substitution: &Substitution) -> Resolved {
        let origin = &expression.origin;
        let found = match self.substituted.get(&std::ptr::from_ref(expression)) {
            Some(found) => found.clone(),
            None => self.find(expression, substitution)?.map(Rc::new),
        };
        self.substituted.insert(expression, found.clone());
        let Some(found) = found else { return Ok(None) };
        self.charge_for(&found, 0, origin)?;
        Ok(Some(expression.value(found.kind.clone())))
    }

    fn find(&mut self, expression: &Expression, Substitution { path, scope, optional }: &Substitution) -> Resolved {
        let origin = &expression.origin;
        let mut found = self.look_up(scope.iter().chain(path), origin)?;
        if found.is_none() && !scope.is_empty() {
            found = self.look_up(path.iter(), origin)?;
        }
        let name = path.join(".");
        found = found.or_else(|| self.environment.variable(&name).map(|text| expression.value(Kind::Text(text))));
        if found.is_none() && !optional {
            self.problems.push(origin.error(format!(
                "${{{}}} has no value in the file, in `morphlineVariable` or in the environment",
                name.escape_debug()
            )));
        }
        Ok(found)
    }

    fn concatenate(&mut self, expression: &Expression, parts: &'d [Expression]) -> Resolved {
        let mut values = Vec::new();
        for part in parts {
            values.extend(self.value(part)?.map(|value| (value, matches!(part.form, Form::Space(_)))));
        }
        if values.iter().any(|(value, _)| matches!(value.kind, Kind::List(_) | Kind::Object(_))) {
            values.retain(|(_, is_space)| !is_space);
        }
        let mut values = values.into_iter().map(|(value, _)| value);
        let Some(mut joined) = values.next() else { return Ok(None) };
        for mut next in values {
            if matches!(joined.kind, Kind::Null | Kind::Literal(_)) {
                joined.kind = Kind::Text(written(&joined.kind).to_owned());
            }
            match (&mut joined.kind, &mut next.kind) {
                (Kind::List(items), Kind::List(more)) => items.append(more),
                (Kind::Object(_), Kind::Object(_)) => {
                    let earlier = std::mem::replace(&mut joined, next);
                    fall_back(&mut joined, earlier);
                }
                (Kind::Text(text), more @ (Kind::Null | Kind::Text(_) | Kind::Literal(_))) => {
                    text.push_str(written(more));
                }
                _ => {
                    let message = "text, lists and objects cannot be joined; is a comma or a quote missing?";
                    return Err(expression.origin.error(message));
                }
            }
        }
        Ok(Some(expression.value(joined.kind)))
    }

    fn charge_for(&mut self, value: &Value, depth: usize, origin: &Origin) -> Result<(), Problem> {
        if depth > MAX_DEPTH {
            return Err(origin.error(format!("values nest over {MAX_DEPTH} deep")));
        }
        self.charge(VALUE_BYTES + written(&value.kind).len(), origin)?;
        match &value.kind {
            Kind::List(items) => items.iter().try_for_each(|item| self.charge_for(item, depth + 1, origin)),
            Kind::Object(members) => members.iter().try_for_each(|(key, member)| {
                self.charge(key.len(), origin)?;
                self.charge_for(member, depth + 1, origin)
            }),
            _ => Ok(()),
        }
    }

    fn charge(&mut self, bytes: usize, origin: &Origin) -> Result<(), Problem> {
        self.copied_bytes += bytes;
        match self.copied_bytes > MAX_COPIED_BYTES {
            true => Err(origin.error("substitutions copy more than 16 MiB")),
            false => Ok(()),
        }
    }
}

fn written(scalar: &Kind) -> &str {
    match scalar {
        Kind::Text(text) | Kind::Literal(text) => text,
        _ => "null",
    }
}

/// Gives the object `later` the members of `earlier` that it lacks.
fn fall_back(later: &mut Value, earlier: Value) {
    let (Kind::Object(members), Kind::Object(earlier)) = (&mut later.kind, earlier.kind) else { return };
    for (key, value) in earlier {
        match members.entry(key) {
            Entry::Occupied(mut member) => fall_back(member.get_mut(), value),
            Entry::Vacant(member) => drop(member.insert(value)),
        }
    }
}
