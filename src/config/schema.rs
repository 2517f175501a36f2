//! The configuration's JSON Schema, for editors and for the manual's page of options. It is put together from the
//! options' own structs and the catalogs, and then loosened to what the reader takes: quoted numbers, variables, any
//! letter case in a choice, and one value for a list.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use crate::config::Options;
use crate::config::test_case::TestOptions;
use crate::config::{SinkOptions, SourceOptions};
use crate::options::{Catalog, OnUnmapped};
use crate::pipeline::Selector;
use crate::pipeline::interceptor::Registry;
use crate::sinks::hbase::{self, serializer};
use crate::sources::http::handler::Handler;
use crate::{sinks, sources};

const VARIABLE: &str = r"\$\{env:";

pub fn schema(registry: &Registry) -> Value {
    let named = |description: &str| json!({"name": {"type": ["string", "number"], "description": description}});
    let header = named("The header that takes the group. Required.");
    let extractor_serializer =
        choice("Extractor serializer", &registry.extractor_serializers, Some("default"), &header, |_, _| {});
    let name = named("What metrics, dead letters and `tap` call it. Default: its type.");
    let interceptor = choice("Interceptor", &registry.interceptors, None, &name, |kind, options| {
        if kind == "regex_extractor" {
            nest(options, "serializers", one_or_list(&extractor_serializer));
        }
    });
    let mut common = of::<SourceOptions>();
    nest(&mut common, "interceptors", one_or_list(&interceptor));
    nest(&mut common, "selector", choice("Selector", &Selector::catalog(), Some("replicating"), &json!({}), |_, _| {}));
    let source =
        choice("Source", &sources::catalog(), Some(sources::DEFAULT_TYPE), &common["properties"], |kind, options| {
            if kind == "http" {
                nest(options, "handler", choice("Handler", &Handler::catalog(), Some("json"), &json!({}), |_, _| {}));
            }
        });

    let sink = choice(
        "Sink",
        &sinks::catalog(),
        Some(sinks::DEFAULT_TYPE),
        &of::<SinkOptions>()["properties"],
        |kind, options| {
            if kind == "hbase" {
                let mut on_unmapped = json!({"onUnmapped": of::<OnUnmapped>()});
                on_unmapped["onUnmapped"]["description"] =
                    "What happens to an event that it has no use for. Default: the sink's `onUnmapped`.".into();
                nest(options, "hbase", of::<hbase::Options>());
                nest(
                    options,
                    "serializer",
                    choice("Serializer", &serializer::catalog(), Some("simple"), &on_unmapped, |_, _| {}),
                );
                options["required"] = json!(["hbase"]);
            }
        },
    );

    let mut root = of::<Options>();
    let by_name = |item: Value| json!({"type": "object", "minProperties": 1, "additionalProperties": item});
    nest(&mut root, "sources", by_name(source));
    nest(&mut root, "sinks", by_name(sink));
    nest(&mut root, "tests", one_or_list(&of::<TestOptions>()));
    root["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    root["title"] = "millrace configuration".into();
    root["type"] = "object".into();
    root["required"] = json!(["sources", "sinks"]);
    root
}

fn of<T: JsonSchema>() -> Value {
    generate(T::json_schema)
}

fn generate(describe: fn(&mut SchemaGenerator) -> Schema) -> Value {
    let mut generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = describe(&mut generator).to_value();
    loosen(&mut schema);
    schema
}

/// Describes a key that its struct leaves to another reader, and keeps the key's description.
fn nest(parent: &mut Value, key: &str, mut schema: Value) {
    let place = &mut parent["properties"][key];
    if let Some(description) = place.get("description") {
        schema["description"] = description.clone();
    }
    *place = schema;
}

fn one_or_list(item: &Value) -> Value {
    json!({"if": {"type": ["array", "null"]}, "then": {"items": item}, "else": item})
}

/// A type's bare name, or a mapping with `type`, the `shared` keys and that type's options.
fn choice<T, C>(
    title: &str,
    catalog: &Catalog<T, C>,
    default: Option<&str>,
    shared: &Value,
    amend: impl Fn(&str, &mut Value),
) -> Value {
    let all_names = || catalog.types().iter().flat_map(|kind| kind.names.iter().copied());
    let ours: Vec<&str> = catalog.types().iter().map(|kind| kind.names[0]).collect();
    let mut name =
        json!({"anyOf": [{"enum": ours}, {"type": "string", "pattern": or_variable(&any_case(all_names()))}]});
    // YAML reads `type: null` as no text.
    if catalog.find("null").is_some() {
        name["anyOf"].as_array_mut().expect("it is a list").push(json!({"type": "null"}));
    }
    let cases = catalog.types().iter().filter_map(|kind| {
        // A later type hides an earlier one of the same name.
        let is_own = |name: &&str| catalog.find(name).is_some_and(|found| std::ptr::eq(found, kind));
        let names: Vec<&str> = kind.names.iter().copied().filter(is_own).collect();
        let mut options = generate(kind.schema);
        let (own_name, aliases) = names.split_first()?;
        amend(own_name, &mut options);
        options["title"] = (*own_name).into();
        if !aliases.is_empty() {
            let summary = options["description"].as_str().unwrap_or_default();
            options["description"] = format!("{summary} Also named `{}`.", aliases.join("`, `")).trim_start().into();
        }
        options.as_object_mut()?.entry("additionalProperties").or_insert(false.into());
        for key in shared.as_object()?.keys().map(String::as_str).chain(["type"]) {
            options["properties"][key] = json!({});
        }
        let required: &[&str] = if default.is_some_and(|default| names.contains(&default)) { &[] } else { &["type"] };
        let types: &[&str] = if names.contains(&"null") { &["string", "null"] } else { &["string"] };
        let is_this =
            json!({"properties": {"type": {"type": types, "pattern": any_case(names)}}, "required": required});
        Some(json!({"if": is_this, "then": options}))
    });
    let required: &[&str] = if default.is_some() { &[] } else { &["type"] };
    let mut properties = shared.clone();
    properties["type"] = name.clone();
    if let Some(default) = default {
        properties["type"]["default"] = default.into();
    }
    let mapping = json!({"properties": properties, "required": required, "allOf": cases.collect::<Vec<_>>()});
    json!({"title": title, "if": {"type": "object"}, "then": mapping, "else": {"anyOf": [name, {"type": "null"}]}})
}

/// JSON Schema's patterns have no flag for letter case.
fn any_case<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let letter = |character: char| match character {
        'a'..='z' | 'A'..='Z' => format!("[{}{}]", character.to_ascii_lowercase(), character.to_ascii_uppercase()),
        '-' => "-".into(),
        _ => regex::escape(character.encode_utf8(&mut [0; 4])),
    };
    let words: Vec<String> = words.into_iter().map(|word| word.chars().map(letter).collect()).collect();
    format!("^({})$", words.join("|"))
}

fn or_variable(pattern: &str) -> String {
    format!("{pattern}|{VARIABLE}")
}

fn loosen(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    let choices = choices(object);
    for (keyword, child) in object.iter_mut() {
        match (&keyword[..], child) {
            ("properties", Value::Object(children)) => children.values_mut().for_each(loosen),
            ("anyOf", Value::Array(children)) => children.iter_mut().for_each(loosen),
            ("items" | "additionalProperties", child) => loosen(child),
            _ => {}
        }
    }
    object.retain(|keyword, value| keyword != "format" && !(keyword == "default" && value.is_null()));
    if object.contains_key("properties") {
        object.entry("additionalProperties").or_insert(false.into());
    }
    let types: Vec<String> = match object.remove("type") {
        Some(Value::String(one)) => vec![one],
        several => several.and_then(|several| serde_json::from_value(several).ok()).unwrap_or_default(),
    };
    let has = |name: &str| types.iter().any(|other| other == name);
    let additions = if !choices.is_empty() {
        let exact: Map<_, _> = ["enum", "oneOf"].into_iter().filter_map(|key| object.remove_entry(key)).collect();
        let pattern = or_variable(&any_case(choices.iter().map(String::as_str)));
        json!({"anyOf": [exact, {"type": ["string", "null"], "pattern": pattern}]})
    } else if has("string") {
        let scalars = ["string", "number", "boolean", "null"].into_iter();
        json!({"type": scalars.chain(["array", "object"].into_iter().filter(|name| has(name))).collect::<Vec<_>>()})
    } else if has("array") {
        one_or_list(&object.remove("items").unwrap_or(json!({})))
    } else if has("boolean") {
        json!({"type": ["boolean", "string", "null"], "pattern": or_variable(&any_case(["true", "false"]))})
    } else if has("integer") || has("number") {
        json!({"type": [types[0], "string", "null"], "pattern": or_variable("^ *[-+]?[0-9.]+ *$")})
    } else if has("object") {
        json!({"type": ["object", "null"]})
    } else {
        json!({})
    };
    if let Value::Object(additions) = additions {
        object.extend(additions);
    }
}

/// The words that an enum's schema allows.
fn choices(schema: &Map<String, Value>) -> Vec<String> {
    let list = |key: &str| schema.get(key).and_then(Value::as_array).into_iter().flatten();
    let own = list("enum").chain(schema.get("const")).filter_map(Value::as_str).map(str::to_owned);
    own.chain(list("oneOf").filter_map(Value::as_object).flat_map(choices)).collect()
}
