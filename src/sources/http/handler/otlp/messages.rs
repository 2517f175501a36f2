//! The fields of OTLP's messages that an event is made of, as protobuf and as JSON.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost::{Message, Oneof};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use crate::java::bytes::Type;

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Resource {
    #[prost(message, repeated, tag = "1")]
    #[serde(deserialize_with = "or_default")]
    pub attributes: Vec<KeyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogRecord {
    #[prost(fixed64, tag = "1")]
    #[serde(alias = "time_unix_nano", deserialize_with = "number")]
    pub time_unix_nano: u64,
    #[prost(int32, tag = "2")]
    #[serde(alias = "severity_number", deserialize_with = "number")]
    pub severity_number: i32,
    #[prost(string, tag = "3")]
    #[serde(alias = "severity_text", deserialize_with = "or_default")]
    pub severity_text: String,
    #[prost(message, optional, tag = "5")]
    pub body: Option<AnyValue>,
    #[prost(message, repeated, tag = "6")]
    #[serde(deserialize_with = "or_default")]
    pub attributes: Vec<KeyValue>,
    #[prost(bytes, tag = "9")]
    #[serde(alias = "trace_id", deserialize_with = "hexadecimal")]
    pub trace_id: Vec<u8>,
    #[prost(bytes, tag = "10")]
    #[serde(alias = "span_id", deserialize_with = "hexadecimal")]
    pub span_id: Vec<u8>,
    #[prost(fixed64, tag = "11")]
    #[serde(alias = "observed_time_unix_nano", deserialize_with = "number")]
    pub observed_time_unix_nano: u64,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct KeyValue {
    #[prost(string, tag = "1")]
    pub key: String,
    #[prost(message, optional, tag = "2")]
    pub value: Option<AnyValue>,
}

#[derive(Message)]
pub struct AnyValue {
    #[prost(oneof = "Value", tags = "1, 2, 3, 4, 5, 6, 7")]
    pub value: Option<Value>,
}

#[derive(Oneof)]
pub enum Value {
    #[prost(string, tag = "1")]
    Text(String),
    #[prost(bool, tag = "2")]
    Flag(bool),
    #[prost(int64, tag = "3")]
    Whole(i64),
    #[prost(double, tag = "4")]
    Fraction(f64),
    #[prost(message, tag = "5")]
    List(List),
    #[prost(message, tag = "6")]
    Map(Map),
    #[prost(bytes, tag = "7")]
    Bytes(Vec<u8>),
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct List {
    #[prost(message, repeated, tag = "1")]
    values: Vec<AnyValue>,
}

#[derive(Message, Deserialize)]
#[serde(default)]
pub struct Map {
    #[prost(message, repeated, tag = "1")]
    values: Vec<KeyValue>,
}

impl Value {
    /// Lists and maps become JSON, and bytes base64.
    pub fn into_text(self) -> String {
        match self.into_json() {
            Json::String(text) => text,
            other => other.to_string(),
        }
    }

    fn into_json(self) -> Json {
        let inner = |value: Option<AnyValue>| value.and_then(|it| it.value).map_or(Json::Null, Self::into_json);
        match self {
            Self::Text(text) => text.into(),
            Self::Flag(flag) => flag.into(),
            Self::Whole(number) => number.into(),
            Self::Fraction(number) if number.is_finite() => number.into(),
            Self::Fraction(number) => number.to_string().into(),
            Self::List(list) => list.values.into_iter().map(Some).map(inner).collect(),
            Self::Map(map) => map.values.into_iter().map(|entry| (entry.key, inner(entry.value))).collect(),
            Self::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        }
    }
}

impl<'de> Deserialize<'de> for AnyValue {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Fields {
            #[serde(alias = "string_value")]
            string_value: Option<String>,
            #[serde(alias = "bool_value")]
            bool_value: Option<bool>,
            #[serde(alias = "int_value")]
            int_value: Option<Number<i64>>,
            #[serde(alias = "double_value")]
            double_value: Option<Number<f64>>,
            #[serde(alias = "array_value")]
            array_value: Option<List>,
            #[serde(alias = "kvlist_value")]
            kvlist_value: Option<Map>,
            #[serde(alias = "bytes_value")]
            bytes_value: Option<String>,
        }
        let fields = Fields::deserialize(deserializer)?;
        let bytes = fields
            .bytes_value
            .map(|text| Type::Base64.encode(&text).ok_or_else(|| Error::custom("bytes must be base64")));
        let choices = [
            fields.string_value.map(Value::Text),
            fields.bool_value.map(Value::Flag),
            fields.int_value.map(|number| Value::Whole(number.0)),
            fields.double_value.map(|number| Value::Fraction(number.0)),
            fields.array_value.map(Value::List),
            fields.kvlist_value.map(Value::Map),
            bytes.transpose()?.map(|bytes| Value::Bytes(bytes.into_vec())),
        ];
        Ok(Self { value: choices.into_iter().flatten().next() })
    }
}

/// With or without quotes.
#[derive(Default)]
struct Number<T>(T);

impl<'de, T: FromStr> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&serde_json::value::RawValue>::deserialize(deserializer)?.get().trim_matches('"');
        text.parse().map(Self).map_err(|_| Error::custom("expected a number"))
    }
}

fn number<'de, D: Deserializer<'de>, T: FromStr + Default>(deserializer: D) -> Result<T, D::Error> {
    or_default(deserializer).map(|Number(number)| number)
}

fn hexadecimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(or_default::<_, String>(deserializer)?).map_err(|_| Error::custom("an id must be hexadecimal"))
}

/// Protobuf's JSON takes null for any field.
fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}
