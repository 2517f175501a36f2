//! What a pod or a ConfigMap says to the webhook.

use serde_json::Value;

use crate::options::nearest;

const PREFIX: &str = "millrace/";
pub const DEFAULT_FILE: &str = "millrace.yaml";

pub struct Annotations<'a>(&'a Value);

impl<'a> Annotations<'a> {
    /// Refuses a misspelt one, which would otherwise be ignored.
    pub fn of(object: &'a Value, known: &[&str]) -> Result<Self, String> {
        let all = &object["metadata"]["annotations"];
        let names = all.as_object().into_iter().flatten().filter_map(|(name, _)| name.strip_prefix(PREFIX));
        match names.into_iter().find(|name| !known.contains(name)) {
            Some(name) => {
                let meant = nearest(name, known.iter().copied()).unwrap_or_default();
                Err(format!("there is no annotation {PREFIX}{name}; did you mean {PREFIX}{meant}?"))
            }
            None => Ok(Self(all)),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.0[format!("{PREFIX}{name}")].as_str().map(str::trim).filter(|value| !value.is_empty())
    }

    pub fn says(&self, name: &str, word: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case(word))
    }
}
