//! A template, and the type that its text is stored as.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

use crate::event::Arena;
use crate::java::bytes::Type;
use crate::options::{Node, Section};
use crate::pipeline::template::Template;
use crate::sinks::hbase::serializer::Refusal;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(rename = "TypedValue", title = "Typed value")]
pub struct Value {
    /// A template. Required.
    #[serde(rename = "value")]
    pub template: Template,
    /// What its text is stored as. Default: text.
    #[serde(default)]
    pub(super) r#type: Type,
    /// What a dead letter's reason calls it.
    #[serde(skip)]
    pub(super) place: String,
}

/// Text that is not of this type.
pub struct Unfit(Type);

impl From<Template> for Value {
    fn from(template: Template) -> Self {
        Self { template, r#type: Type::Text, place: String::new() }
    }
}

impl Value {
    pub fn read(section: &Section<'_>) -> Option<Self> {
        if matches!(section.node(), Node::Map(_)) { section.read() } else { section.read::<Template>().map(Self::from) }
    }

    pub fn called(self, place: String) -> Self {
        Self { place, ..self }
    }

    #[inline]
    pub fn encode<'a>(&self, text: &'a [u8], arena: &'a Arena) -> Result<&'a [u8], Unfit> {
        if self.r#type == Type::Text {
            return Ok(text);
        }
        let bytes = str::from_utf8(text).ok().and_then(|text| self.r#type.encode(text));
        Ok(arena.alloc_slice_copy(&bytes.ok_or(Unfit(self.r#type))?))
    }
}

impl Unfit {
    pub fn refusal(self, place: &str) -> Refusal {
        Refusal::Failed(format!("{place} does not fit the type {}", format!("{:?}", self.0).to_lowercase()))
    }
}

pub struct ValueSchema;

impl JsonSchema for ValueSchema {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"oneOf": [generator.subschema_for::<Template>(), generator.subschema_for::<Value>()]})
    }
}

pub struct KeySchema;

impl JsonSchema for KeySchema {
    fn schema_name() -> Cow<'static, str> {
        "RowKey".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let value = generator.subschema_for::<ValueSchema>();
        json_schema!({"oneOf": [value, {"type": "array", "items": value}]})
    }
}
