//! What commands work on: fields that may each have several values.

use super::error::{CommandError, Kind};
use crate::event::Body;

pub const BODY: &str = "_attachment_body";
pub const CHARSET: &str = "_attachment_charset";
pub const MIME_TYPE: &str = "_attachment_mimetype";
pub const ATTACHMENT_NAME: &str = "_attachment_name";
pub const MESSAGE: &str = "message";

pub const MAX_VALUES: usize = 250_000;

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Text(&'a str),
    /// A number, a boolean or the like, as Java prints it. It never equals text.
    Typed(&'a str),
    Bytes(&'a Body<'a>),
    Json(&'a Json<'a>),
}

/// What is a tree in Kite. It stays text here, and commands read the parts that they need.
#[derive(Debug, Clone, Copy)]
pub struct Json<'a> {
    /// One valid JSON value.
    pub text: &'a str,
    /// What the event's body becomes if this is left in it.
    pub source: Body<'a>,
}

#[derive(Debug, Clone, Copy)]
pub struct Field<'a> {
    pub name: &'a str,
    pub value: Value<'a>,
    /// The step of the program that added the value, unless it came with the event.
    pub added_by: Option<u32>,
}

/// A list of values with their field's name. Records have few, so searching it beats hashing, and a copy is cheap.
#[derive(Debug, Default)]
pub struct Record<'a> {
    pub fields: Vec<Field<'a>>,
    /// The step that is running.
    pub step: Option<u32>,
}

impl<'a> Value<'a> {
    /// What Java's `equals` compares. Bytes and trees have nothing that a morphline could write down.
    pub fn identity(self) -> (u8, &'a str, usize) {
        match self {
            Self::Text(text) => (0, text, 0),
            Self::Typed(text) => (1, text, 0),
            Self::Json(json) => (2, json.text, 0),
            Self::Bytes(body) => (3, "", std::ptr::from_ref(body).addr()),
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Text(text) | Self::Typed(text) => text.len(),
            Self::Bytes(body) => body.bytes().len(),
            Self::Json(json) => json.text.len(),
        }
    }
}

impl<'a> Record<'a> {
    /// Empties the record, and makes room for `fields` and for what a typical morphline adds.
    pub fn reset(&mut self, fields: usize) {
        self.fields.clear();
        self.fields.reserve(fields + 16);
    }

    pub fn copy(&self) -> Self {
        let mut copy = Self::default();
        copy.reset(self.fields.len());
        copy.fields.extend_from_slice(&self.fields);
        copy
    }

    pub fn values(&self, name: &str) -> impl Iterator<Item = Value<'a>> + Clone {
        self.fields.iter().filter(move |field| field.name == name).map(|field| field.value)
    }

    pub fn first(&self, name: &str) -> Option<Value<'a>> {
        self.values(name).next()
    }

    pub fn add(&mut self, name: &'a str, value: Value<'a>) -> Result<(), CommandError<'a>> {
        if self.fields.len() >= MAX_VALUES {
            return Err(CommandError::new(Kind::Fatal, "the record has more than 250000 values"));
        }
        self.fields.push(Field { name, value, added_by: self.step });
        Ok(())
    }

    pub fn set(&mut self, name: &'a str, value: Value<'a>) -> Result<(), CommandError<'a>> {
        self.remove(name);
        self.add(name, value)
    }

    pub fn remove(&mut self, name: &str) {
        self.fields.retain(|field| field.name != name);
    }

    /// Visits the values that `name` has now, so that `visit` may add to any field.
    pub fn for_each(
        &mut self,
        name: &str,
        mut visit: impl FnMut(&mut Self, Value<'a>) -> Result<(), CommandError<'a>>,
    ) -> Result<(), CommandError<'a>> {
        for index in 0..self.fields.len() {
            let field = self.fields[index];
            if field.name == name {
                visit(self, field.value)?;
            }
        }
        Ok(())
    }

    /// Replaces each value of `name`.
    pub fn map(
        &mut self,
        name: &str,
        mut convert: impl FnMut(Value<'a>) -> Result<Value<'a>, CommandError<'a>>,
    ) -> Result<(), CommandError<'a>> {
        for field in self.fields.iter_mut().filter(|field| field.name == name) {
            field.value = convert(field.value)?;
        }
        Ok(())
    }

    pub fn size(&self) -> usize {
        self.fields.iter().map(|field| field.name.len() + field.value.size()).sum()
    }
}

/// The first of `items` that has the name of one before it.
pub fn first_repeated<'i, T>(items: &'i [T], name: impl Fn(&'i T) -> &'i str) -> Option<&'i T> {
    const FEW: usize = 32;
    if items.len() > FEW {
        let mut names = foldhash::HashSet::default();
        return items.iter().find(|item| !names.insert(name(item)));
    }
    let is_repeat = |index: &usize| items[..*index].iter().any(|earlier| name(earlier) == name(&items[*index]));
    (1..items.len()).find(is_repeat).map(|index| &items[index])
}
