//! Which keys hold secrets.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::config::schema::schema;
use crate::pipeline::interceptor::Registry;

/// In a path, any name that the user chooses.
const ANY: &str = "*";
/// Where a source or a sink of a properties file has keys that the user chooses, or that the schema describes.
const DESCRIBED: [&str; 5] = ["interceptors", "selector", "serializer", "headers", "filegroups"];

/// The paths of the options that the schema marks `writeOnly`. A list adds nothing to a path.
pub struct SecretKeys(Vec<Vec<String>>);

/// For the keys of other programs.
pub fn is_named_as_secret(key: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        let words = "password|passwd|passphrase|secret|token|credentials?";
        let phrases = r"(?:secret|access|api|keystore|private)[._-]?key|jaas\.config|user\.info";
        Regex::new(&format!("(?i-u)(?:{words}|{phrases})$")).expect("the pattern is well formed")
    });
    NAME.is_match(key)
}

impl SecretKeys {
    pub fn of(registry: &Registry) -> Self {
        let mut keys = Self(Vec::new());
        keys.collect(&schema(registry), &[]);
        keys
    }

    fn collect(&mut self, schema: &Value, path: &[&str]) {
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            match (&keyword[..], inner) {
                ("writeOnly", Value::Bool(true)) => self.0.push(path.iter().map(|key| (*key).to_owned()).collect()),
                ("properties", Value::Object(options)) => {
                    options.iter().for_each(|(key, option)| self.collect(option, &[path, &[key]].concat()));
                }
                ("additionalProperties", _) => self.collect(inner, &[path, &[ANY]].concat()),
                ("items" | "then" | "else", _) => self.collect(inner, path),
                ("allOf" | "anyOf" | "oneOf", Value::Array(cases)) => {
                    cases.iter().for_each(|it| self.collect(it, path))
                }
                _ => {}
            }
        }
    }

    fn has(&self, path: &[&str]) -> bool {
        let fits = |(known, key): (&String, &&str)| known == ANY || known.eq_ignore_ascii_case(key);
        self.0.iter().any(|known| known.len() == path.len() && known.iter().zip(path).all(fits))
    }

    /// Whether some secret option has this name, wherever it is.
    pub fn has_name(&self, name: &str) -> bool {
        self.0.iter().filter_map(|path| path.last()).any(|known| known.eq_ignore_ascii_case(name))
    }

    pub fn has_in_yaml(&self, path: &[&str]) -> bool {
        match path {
            [kind, name, key, rest @ ..] if is_one_of(key, &["failover", "balance"]) => {
                self.has_in_yaml(&[&[*kind, *name], rest].concat())
            }
            [_, _, key, rest @ ..] if is_one_of(key, &["kafka"]) => is_named_as_secret(&rest.join(".")),
            _ => self.has(path),
        }
    }

    pub fn has_property(&self, key: &str) -> bool {
        match key.split('.').collect::<Vec<_>>()[..] {
            [_, kind, name, "interceptors", _, ref rest @ ..] => {
                self.has(&[&[kind, name, "interceptors"], rest].concat())
            }
            [_, "sources" | "sinks", _, area, ..] if is_one_of(area, &DESCRIBED) => false,
            [_, "sinkgroups", ..] => false,
            _ => is_named_as_secret(key),
        }
    }
}

fn is_one_of(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(key))
}
