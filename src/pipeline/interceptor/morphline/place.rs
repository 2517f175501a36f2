use std::ops::Deref;

use serde::Deserialize;

use super::hocon::{Kind, Origin, Value};
use crate::java;
use crate::options::Section;

/// A place in a morphline file: a [`Section`], with what HOCON knows beyond it.
#[derive(Clone)]
pub struct ConfigPlace<'s> {
    section: Section<'s>,
    /// The value here, or if that is absent the nearest one around it.
    pub value: &'s Value,
}

impl<'s> Deref for ConfigPlace<'s> {
    type Target = Section<'s>;

    fn deref(&self) -> &Section<'s> {
        &self.section
    }
}

impl<'s> ConfigPlace<'s> {
    pub fn new(section: Section<'s>, value: &'s Value) -> Self {
        Self { section, value }
    }

    pub fn origin(&self) -> &'s Origin {
        &self.value.origin
    }

    pub fn get(&self, key: &str) -> Self {
        Self::new(self.section.get(key), self.value.get(key).unwrap_or(self.value))
    }

    pub fn sharing(&self, keys: &[&'static str]) -> Self {
        Self::new(self.section.sharing(keys), self.value)
    }

    /// The items of a list. Any other value is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let values = if let Kind::List(items) = &self.value.kind { items } else { std::slice::from_ref(self.value) };
        self.section.items().into_iter().zip(values).map(|(section, value)| Self::new(section, value)).collect()
    }

    pub fn members(&self) -> Vec<(&'s str, Self)> {
        let entries = self.section.entries();
        let Kind::Object(members) = &self.value.kind else { return Vec::new() };
        entries.into_iter().zip(members.values()).map(|((key, it), value)| (key, Self::new(it, value))).collect()
    }

    /// The members of a mapping from field names, as Kite sees them: `a { b: 1 }` names the field `a.b`, nulls are
    /// left out, and the order is that of a Java `HashMap`.
    pub fn fields(&self) -> Vec<(String, Self)> {
        let mut fields = Vec::new();
        self.flatten("", &mut fields);
        java::text::sort_as_hash_map(&mut fields);
        fields
    }

    fn flatten(&self, prefix: &str, fields: &mut Vec<(String, Self)>) {
        for (key, member) in self.members() {
            match member.value.kind {
                Kind::Null => {}
                Kind::Object(_) => member.flatten(&format!("{prefix}{key}."), fields),
                _ => fields.push((format!("{prefix}{key}"), member)),
            }
        }
    }
}

/// Like collecting into an `Option`, but goes on after a `None`, so that every problem is reported.
pub fn all<T>(results: impl IntoIterator<Item = Option<T>>) -> Option<Vec<T>> {
    let results: Vec<_> = results.into_iter().collect();
    results.into_iter().collect()
}

/// A boolean option and its default. HOCON also spells booleans `yes`, `no`, `on` and `off`.
#[derive(Debug, Clone, Copy)]
pub struct Switch<const DEFAULT: bool>(pub bool);

impl<const DEFAULT: bool> Default for Switch<DEFAULT> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<'de, const DEFAULT: bool> Deserialize<'de> for Switch<DEFAULT> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        match text.trim().to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(Self(true)),
            "false" | "no" | "off" => Ok(Self(false)),
            _ => Err(serde::de::Error::custom(format!("expected true or false, found {text:?}"))),
        }
    }
}
