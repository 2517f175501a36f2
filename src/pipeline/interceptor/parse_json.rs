use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::{Event, Headers};
use crate::options::Section;

/// Each level is read once more than the one around it.
const MAX_DEPTH: usize = 32;
/// An object's name is repeated in each of its fields'.
const MAX_NAME_BYTES: usize = 1024;
/// An object may have nulls and repeats beside the fields that become headers.
const MAX_MEMBERS: usize = 10 * Headers::LIMIT;

pub(super) fn register(registry: &mut Registry) {
    registry.interceptors.register(&["parse_json"], build);
}

/// Sets headers from a body that is a JSON object.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct ParseJsonOptions {
    /// The headers to set, each with a JSON Pointer such as `/user/id`. Default: one for every field.
    fields: BTreeMap<String, String>,
    /// What the headers' names begin with. Default: nothing.
    prefix: String,
    /// Whether a header that the event has already is kept. Default: false.
    preserve_existing: bool,
    /// If true, a body that is no JSON object passes unchanged; if false, it is a dead letter. Default: false.
    pass_others: bool,
}

struct ParseJson {
    /// Each header's name, and the steps to its value.
    fields: Vec<(String, Vec<String>)>,
    options: ParseJsonOptions,
}

fn build(options: ParseJsonOptions, section: &Section<'_>, _: &Registry) -> Option<Box<dyn Interceptor>> {
    let field = |(name, pointer): (&String, &String)| {
        let not_one = || section.get("fields").get(name).fail("a JSON Pointer begins with a slash, as /user/id does");
        let steps = pointer.strip_prefix('/').or_else(not_one)?.split('/');
        Some((
            format!("{}{name}", options.prefix),
            steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect(),
        ))
    };
    let fields: Vec<_> = options.fields.iter().map(field).collect();
    Some(Box::new(ParseJson { fields: fields.into_iter().collect::<Option<_>>()?, options }))
}

impl Interceptor for ParseJson {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let Some(object) = Object::parse(event.body.text(None, context.arena).trim_start_matches('\u{FEFF}')) else {
            return if self.options.pass_others { Ok(()) } else { Err(Stop::fail("the body is not a JSON object")) };
        };
        let mut set = |name: &'a str, value: &'a RawValue| {
            if let Some(text) = text_of(value, context)?
                && !(self.options.preserve_existing && event.headers.contains(name))
            {
                event.headers.set(name, text);
            }
            if event.headers.len() > Headers::LIMIT { Err(Stop::too_many_headers()) } else { Ok(()) }
        };
        if self.fields.is_empty() {
            return flatten(&object, &self.options.prefix, 1, context, &mut set);
        }
        for (name, steps) in &self.fields {
            let start = object.get(&steps[0])?;
            let value =
                steps[1..].iter().try_fold(start, |value, step| value.map_or(Ok(None), |it| child(it, step)))?;
            value.map_or(Ok(()), |value| set(name, value))?;
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        true
    }
}

fn flatten<'a>(
    object: &Object<'a>,
    prefix: &str,
    depth: usize,
    context: &Context<'a>,
    set: &mut impl FnMut(&'a str, &'a RawValue) -> Result<(), Stop>,
) -> Result<(), Stop> {
    if depth > MAX_DEPTH {
        return Err(Stop::Fail(format!("objects nest deeper than {MAX_DEPTH} levels")));
    }
    for (Key(key), value) in object.members()? {
        if prefix.len() + key.len() > MAX_NAME_BYTES {
            return Err(Stop::Fail(format!("a field's name is longer than {MAX_NAME_BYTES} bytes")));
        }
        match key {
            _ if value.get().starts_with('{') => {
                flatten(&Object::nested(value)?, &[prefix, key, "."].concat(), depth + 1, context, set)?
            }
            Cow::Borrowed(key) if prefix.is_empty() => set(key, value)?,
            _ => set(context.keep(&[prefix, key].concat()), value)?,
        }
    }
    Ok(())
}

fn child<'a>(value: &'a RawValue, step: &str) -> Result<Option<&'a RawValue>, Stop> {
    match (value.get().as_bytes()[0], step.parse()) {
        (b'{', _) => Object::nested(value)?.get(step),
        (b'[', Ok(index)) => Ok(value.deserialize_seq(Nth(index)).ok().flatten()),
        _ => Ok(None),
    }
}

/// A string without its quotes, nothing for null, and anything else as it is written.
fn text_of<'a>(value: &'a RawValue, context: &Context<'a>) -> Result<Option<&'a str>, Stop> {
    let json = value.get();
    Ok(match json.as_bytes()[0] {
        b'n' => None,
        b'"' if !json.contains('\\') => Some(&json[1..json.len() - 1]),
        b'"' => Some(context.keep(&String::deserialize(value).map_err(|_| broken_escape())?)),
        _ => Some(json),
    })
}

fn broken_escape() -> Stop {
    Stop::fail("a string has half of a surrogate pair")
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

/// Its members in order, as far as there may be so many.
struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

impl<'a> Object<'a> {
    fn parse(json: &'a str) -> Option<Self> {
        let mut reader = serde_json::Deserializer::from_str(json);
        let object = reader.deserialize_map(Self(Vec::with_capacity(16))).ok()?;
        reader.end().ok().map(|()| object)
    }

    fn nested(value: &'a RawValue) -> Result<Self, Stop> {
        Self::parse(value.get()).ok_or_else(broken_escape)
    }

    fn members(&self) -> Result<&[(Key<'a>, &'a RawValue)], Stop> {
        if self.0.len() > MAX_MEMBERS {
            Err(Stop::Fail(format!("an object has more than {MAX_MEMBERS} fields")))
        } else {
            Ok(&self.0)
        }
    }

    /// Of repeated keys, the last counts.
    fn get(&self, name: &str) -> Result<Option<&'a RawValue>, Stop> {
        Ok(self.members()?.iter().rfind(|(Key(key), _)| key == name).map(|(_, value)| *value))
    }
}

impl<'a> Visitor<'a> for Object<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.extend((self.0.len() <= MAX_MEMBERS).then_some(member));
        }
        Ok(self)
    }
}

/// Finds one item of an array, and keeps no other.
struct Nth(usize);

impl<'a> Visitor<'a> for Nth {
    type Value = Option<&'a RawValue>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: serde::de::SeqAccess<'a>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        let (mut index, mut found) = (0, None);
        while let Some(item) = items.next_element()? {
            found = found.or((index == self.0).then_some(item));
            index += 1;
        }
        Ok(found)
    }
}
