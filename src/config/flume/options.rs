//! Copies a component's options by their schema, so that only their exact names count, as in Flume.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator};
use serde_json::Value;

use super::keys::Key;
use super::tree::Tree;
use crate::options::Catalog;

/// The options in `schema` that are set below `key`, but for those in `except`.
pub fn copy(key: &Key<'_>, schema: fn(&mut SchemaGenerator) -> Schema, except: &[&str]) -> Tree {
    let mut generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    copy_fields(key, schema(&mut generator).as_value(), except)
}

/// A `type` in our spelling with its options, if the catalog has it.
pub fn component<T, C>(key: &Key<'_>, name: &str, catalog: &Catalog<T, C>, except: &[&str]) -> Option<Tree> {
    let found = catalog.find(name)?;
    let mut tree = Tree::map([("type", Tree::text(found.names[0]))]).at(key.place());
    tree.merge(&copy(key, found.schema, except));
    Some(tree)
}

/// Everything below `key`, under the rest of its name.
pub fn everything(key: &Key<'_>) -> Tree {
    Tree::map(key.below().filter_map(|(name, key)| Some((name, key.tree()?)))).at(key.place())
}

/// Our names for the types in a catalog.
pub fn choices<T, C>(catalog: &Catalog<T, C>) -> String {
    catalog.types().iter().map(|known| known.names[0]).collect::<Vec<_>>().join(", ")
}

fn copy_fields(key: &Key<'_>, schema: &Value, except: &[&str]) -> Tree {
    let mut tree = Tree::empty().at(key.place());
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !except.contains(&&name[..]) {
            tree.set(name, copy_field(&key.get(name), field));
        }
    }
    tree
}

fn copy_field(key: &Key<'_>, schema: &Value) -> Option<Tree> {
    // An optional value is a choice between the value and null.
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    let types = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let is = |name: &str| types.iter().any(|found| found == name);
    if schema["properties"].is_object() {
        Some(copy_fields(key, schema, &[]))
    } else if is("object") || (schema["type"].is_null() && schema["oneOf"].is_null()) {
        Some(everything(key))
    } else if is("boolean") && !is("string") {
        key.flag().map(|flag| key.text(flag))
    } else {
        key.tree()
    }
}
