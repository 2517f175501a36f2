//! A serde deserializer for [`Node`]s that finds every error. Serde stops at the first, so reading starts over after
//! each one with the faulty value left out. Long lists and mappings go on where they were, until no error is left.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use serde::de::{self, DeserializeOwned, IntoDeserializer, Visitor};

use super::{Node, Path, nearest};

pub(super) fn read<T: DeserializeOwned>(
    node: &Node,
    path: &Path,
    shared_keys: &[&str],
) -> (Option<T>, Vec<(Path, String)>) {
    let (mut errors, mut left_out) = (Vec::new(), HashSet::new());
    // Each attempt finds the same ones again.
    let mut reported_keys = HashSet::new();
    let mut progress: HashMap<Path, usize> = HashMap::new();
    loop {
        let attempt = Attempt { left_out: &left_out, progress: &progress, key_errors: RefCell::default() };
        let value = Value { node, path: path.clone(), shared_keys, number: None, attempt: &attempt };
        let result = T::deserialize(value).map_err(|error| error.at(path));
        errors.extend(attempt.key_errors.into_inner().into_iter().filter(|(key, _)| reported_keys.insert(key.clone())));
        // A value that lacks the members which were passed over is neither a result nor at fault.
        let is_partial = |faulty: &Path| progress.keys().any(|passed| passed.0.starts_with(&faulty.0));
        let Error { path: faulty, message, missing, within } = match result {
            Ok(value) if progress.is_empty() => return (Some(value), errors),
            Err(error) if !error.path.as_ref().is_some_and(is_partial) => error,
            _ => {
                progress.clear();
                continue;
            }
        };
        progress.extend(within);
        let faulty = faulty.unwrap_or_default();
        let already_reported = missing.is_some_and(|key| left_out.iter().any(|path| same(path, &faulty.key(key))));
        if !already_reported {
            errors.push((faulty.clone(), message));
        }
        if faulty == *path || !left_out.insert(faulty) {
            return (None, errors);
        }
    }
}

fn same(a: &Path, b: &Path) -> bool {
    a.to_string().eq_ignore_ascii_case(&b.to_string())
}

struct Attempt<'a> {
    left_out: &'a HashSet<Path>,
    /// For a list, or a mapping whose keys the user chooses: how many of its members need not be read again.
    progress: &'a HashMap<Path, usize>,
    /// Unknown and repeated keys, which need not stop the reading.
    key_errors: RefCell<Vec<(Path, String)>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Error {
    path: Option<Path>,
    message: String,
    missing: Option<&'static str>,
    /// The `progress` of the lists and mappings around it.
    within: Vec<(Path, usize)>,
}

impl Error {
    fn at(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.clone());
        self
    }
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self { path: None, message: message.to_string(), missing: None, within: Vec::new() }
    }

    fn missing_field(key: &'static str) -> Self {
        Self { path: None, message: format!("`{key}` is required"), missing: Some(key), within: Vec::new() }
    }
}

struct Value<'a> {
    node: &'a Node,
    path: Path,
    shared_keys: &'a [&'a str],
    /// Its place in its list, or among keys that the user chooses.
    number: Option<usize>,
    attempt: &'a Attempt<'a>,
}

impl<'a> Value<'a> {
    fn child(&self, node: &'a Node, path: Path, number: Option<usize>) -> Option<Self> {
        let attempt = self.attempt;
        (!attempt.left_out.contains(&path)).then_some(Self { node, path, shared_keys: &[], number, attempt })
    }

    /// Those of `members` that are still to be read, with their numbers.
    fn remaining<T>(&self, members: &'a [T]) -> impl Iterator<Item = (usize, &'a T)> + use<'a, T> {
        let first = self.attempt.progress.get(&self.path).copied().unwrap_or(0);
        (first..).zip(&members[first..])
    }

    /// Any value but a list is a list of one.
    fn items(self) -> Box<dyn Iterator<Item = Self> + 'a> {
        match self.node {
            Node::Null => Box::new(std::iter::empty()),
            Node::List(items) => Box::new(
                self.remaining(items).filter_map(move |(at, node)| self.child(node, self.path.index(at), Some(at))),
            ),
            _ => Box::new(std::iter::once(self)),
        }
    }

    fn mismatch(&self, expected: &str) -> Error {
        let found = self.node.as_text().map_or_else(|| self.node.describe().to_owned(), |text| format!("{text:?}"));
        de::Error::custom(format!("expected {expected}, found {found}"))
    }

    fn parse<T: std::str::FromStr>(&self, expected: &str) -> Result<T, Error> {
        let parsed = self.node.as_text().and_then(|text| text.trim().to_ascii_lowercase().parse().ok());
        parsed.ok_or_else(|| self.mismatch(expected))
    }

    fn entries(&self) -> Result<&'a [(String, Node)], Error> {
        match self.node {
            Node::Null => Ok(&[]),
            Node::Map(entries) => Ok(entries),
            _ => Err(self.mismatch("a mapping")),
        }
    }

    /// The entries that set one of `fields`, under the field's own spelling.
    fn fields(&self, fields: &'static [&'static str]) -> Result<Vec<(&'a str, Self)>, Error> {
        let mut found: Vec<(&str, Self)> = Vec::new();
        for (key, node) in self.entries()? {
            let path = self.path.key(key);
            let is_key = |name: &&str| name.eq_ignore_ascii_case(key);
            let error = match fields.iter().copied().find(is_key) {
                Some(field) if found.iter().any(|(other, _)| *other == field) => format!("`{field}` is set twice"),
                Some(field) => {
                    found.extend(
                        self.child(node, path, None).filter(|_| *node != Node::Null).map(|value| (field, value)),
                    );
                    continue;
                }
                None if self.shared_keys.iter().any(is_key) => continue,
                None => match nearest(key, fields.iter().chain(self.shared_keys).copied()) {
                    Some(nearest) => format!("unknown key; the nearest valid one is `{nearest}`"),
                    None => "unknown key; there are no options here".to_owned(),
                },
            };
            self.attempt.key_errors.borrow_mut().push((path, error));
        }
        Ok(found)
    }
}

/// Hands serde the entries of a mapping or the items of a list, and gives their errors a path.
struct Children<'a, I> {
    rest: I,
    value: Option<Value<'a>>,
}

fn visit_child<'de, S: de::DeserializeSeed<'de>>(seed: S, value: Value<'_>) -> Result<S::Value, Error> {
    let (path, number) = (value.path.clone(), value.number);
    seed.deserialize(value).map_err(|mut error| {
        error.within.extend(number.map(|number| (Path(path.0[..path.0.len() - 1].to_vec()), number)));
        error.at(&path)
    })
}

impl<'de, 'a, I: Iterator<Item = (&'a str, Value<'a>)>> de::MapAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_key_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some((key, value)) = self.rest.next() else { return Ok(None) };
        self.value = Some(value);
        seed.deserialize(key.into_deserializer()).map(Some)
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        visit_child(seed, self.value.take().expect("serde reads a key before its value"))
    }
}

impl<'de, 'a, I: Iterator<Item = Value<'a>>> de::SeqAccess<'de> for Children<'a, I> {
    type Error = Error;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.rest.next().map(|value| visit_child(seed, value)).transpose()
    }
}

macro_rules! parse_scalars {
    ($($method:ident => $visit:ident, $expected:literal;)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.parse($expected)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Value<'_> {
    type Error = Error;

    parse_scalars! {
        deserialize_bool => visit_bool, "true or false";
        deserialize_i8 => visit_i64, "a whole number";
        deserialize_i16 => visit_i64, "a whole number";
        deserialize_i32 => visit_i64, "a whole number";
        deserialize_i64 => visit_i64, "a whole number";
        deserialize_u8 => visit_u64, "a whole number, 0 or more";
        deserialize_u16 => visit_u64, "a whole number, 0 or more";
        deserialize_u32 => visit_u64, "a whole number, 0 or more";
        deserialize_u64 => visit_u64, "a whole number, 0 or more";
        deserialize_f32 => visit_f64, "a number";
        deserialize_f64 => visit_f64, "a number";
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node {
            Node::Null => visitor.visit_unit(),
            Node::Text(text) => visitor.visit_str(text),
            Node::List(_) => self.deserialize_seq(visitor),
            Node::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(self.node.as_text().ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if *self.node == Node::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Children { rest: self.items(), value: None })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let rest = self.remaining(self.entries()?);
        let rest =
            rest.filter_map(|(at, (key, node))| Some((&key[..], self.child(node, self.path.key(key), Some(at))?)));
        visitor.visit_map(Children { rest, value: None })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_map(Children { rest: self.fields(fields)?.into_iter(), value: None })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let text = self.node.as_text().map(str::trim);
        match choices.iter().find(|choice| text.is_some_and(|text| text.eq_ignore_ascii_case(choice))) {
            Some(choice) => visitor.visit_enum(choice.into_deserializer()),
            None => Err(self.mismatch(&format!("one of {}", choices.join(", ")))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct tuple tuple_struct identifier }
}
