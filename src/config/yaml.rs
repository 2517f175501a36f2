//! YAML as a [`Document`]. `serde_yaml` gives neither a scalar's spelling nor its line with a value, so each takes a
//! further pass over the text.

use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_yaml::Value;

use super::variables::expand_variables;
use crate::options::{Document, Environment, Node, Path, Place, Problem, Report, Step};

/// As much as a ConfigMap holds.
const MAX_BYTES: usize = 1 << 20;
/// Bounds what aliases may expand to.
const MAX_VALUES: usize = 200_000;

impl Document {
    /// Parses YAML, applies `<<` merges, and expands `${env:NAME}` in values. Unset variables are in the report.
    pub fn from_yaml(file: &str, text: &str, environment: &dyn Environment) -> Result<(Self, Report), Report> {
        let place = |line| Place { file: file.to_owned(), line, key: String::new() };
        if text.len() > MAX_BYTES {
            return Err(Problem::error(place(None), "the file is larger than the limit of 1 MiB").into());
        }
        let mut root =
            parse(text).map_err(|error| Problem::error(place(error.location().map(|at| at.line())), error))?;

        let (file, text) = (file.to_owned(), text.to_owned());
        let locate =
            move |path: &Path| Place { file: file.clone(), line: line_of(&text, &path.0), key: path.to_string() };
        let mut report = Report::default();
        expand_variables(&mut root, &Path::default(), environment, &mut |path, name| {
            let message = format!("the variable {name} is not set; set it, or write ${{env:{name}:-fallback}}");
            report.0.push(Problem::error(locate(path), message));
        });
        Ok((Self { root, locate: Box::new(locate) }, report))
    }
}

fn parse(text: &str) -> Result<Node, serde_yaml::Error> {
    let pass = || serde_yaml::Deserializer::from_str(text);
    Budget(&mut (MAX_VALUES + 2 * text.len() / 8)).deserialize(pass())?;
    AsWritten(&Value::deserialize(pass())?).deserialize(pass())
}

/// Walks a document with its aliases expanded, storing nothing, and fails once it has seen too much.
struct Budget<'a>(&'a mut usize);

impl Budget<'_> {
    fn spend<E: de::Error>(&mut self, cost: usize) -> Result<(), E> {
        *self.0 = self.0.checked_sub(cost).ok_or_else(|| E::custom("aliases expand to too large a document"))?;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Budget<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(mut self, deserializer: D) -> Result<(), D::Error> {
        self.spend(1)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept_scalars {
    ($($visit:ident($($type:ty)?))*) => {$(
        fn $visit<E>(self $(, _: $type)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Budget<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value with no tag (put text that starts with ! in quotes)")
    }

    accept_scalars! { visit_unit() visit_none() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) }

    fn visit_str<E: de::Error>(mut self, text: &str) -> Result<(), E> {
        self.spend(text.len() / 8)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Budget(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_key_seed(Budget(self.0))?.is_some() {
            entries.next_value_seed(Budget(self.0))?;
        }
        Ok(())
    }
}

/// Reads a value of known shape, asking for each scalar as text.
struct AsWritten<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for AsWritten<'_> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        match self.0 {
            Value::Null => IgnoredAny::deserialize(deserializer).map(|_| Node::Null),
            Value::Sequence(_) | Value::Mapping(_) => deserializer.deserialize_any(self),
            _ => String::deserialize(deserializer).map(Node::Text),
        }
    }
}

impl<'de> Visitor<'de> for AsWritten<'_> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a mapping")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        let shapes = self.0.as_sequence().into_iter().flatten();
        shapes
            .filter_map(|shape| items.next_element_seed(AsWritten(shape)).transpose())
            .collect::<Result<_, _>>()
            .map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        let (mut own, mut inherited) = (Vec::new(), Vec::new());
        for (_, shape) in self.0.as_mapping().into_iter().flatten() {
            let Some(key) = entries.next_key::<String>()? else { break };
            // `type: null` names a sink, whatever YAML makes of the word.
            if key == "type" && shape.is_null() {
                let spelling = Some(entries.next_value::<String>()?).filter(|it| it.eq_ignore_ascii_case("null"));
                own.push((key, spelling.map_or(Node::Null, Node::Text)));
                continue;
            }
            match entries.next_value_seed(AsWritten(shape))? {
                Node::List(parents) if key == "<<" => inherited.extend(parents),
                parent if key == "<<" => inherited.push(parent),
                node => own.push((key, node)),
            }
        }
        for parent in inherited {
            let Node::Map(parent) = parent else { return Err(de::Error::custom("<< takes mappings")) };
            for entry in parent {
                if own.iter().all(|(key, _)| *key != entry.0) {
                    own.push(entry);
                }
            }
        }
        Ok(Node::Map(own))
    }
}

/// Finds a line by failing on purpose at the end of `path`: only errors carry a position.
fn line_of(text: &str, path: &[Step]) -> Option<usize> {
    (1..=path.len()).rev().find_map(|depth| {
        let error = FailAt(&path[..depth]).deserialize(serde_yaml::Deserializer::from_str(text)).err()?;
        Some(error.location()?.line())
    })
}

struct FailAt<'a>(&'a [Step]);

impl<'de> DeserializeSeed<'de> for FailAt<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for FailAt<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("nothing")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let [Step::Index(index), rest @ ..] = self.0 else { return Err(de::Error::custom("here")) };
        for _ in 0..*index {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(FailAt(rest))?;
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let [Step::Key(key), rest @ ..] = self.0 else { return Err(de::Error::custom("here")) };
        while let Some(found) = entries.next_key_seed(FailAtKey { key, is_last_step: rest.is_empty() })? {
            if found { entries.next_value_seed(FailAt(rest))? } else { entries.next_value::<IgnoredAny>().map(drop)? }
        }
        Ok(())
    }
}

/// The key's line is wanted, and a nested value starts on the next.
struct FailAtKey<'a> {
    key: &'a str,
    is_last_step: bool,
}

impl<'de> DeserializeSeed<'de> for FailAtKey<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for FailAtKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.key && self.is_last_step { Err(E::custom("here")) } else { Ok(key == self.key) }
    }
}
