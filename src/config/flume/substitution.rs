//! `${…}` in values, as Flume 1.10 and later fill it in.

use super::launch::Jvm;
use crate::config::variables::escape_variables;
use crate::event::now_millis;
use crate::java::date::{DatePattern, Locale, Zone};
use crate::options::Environment;

const MAX_DEPTH: usize = 16;
/// Bounds the text that the references of one file may bring in.
const MAX_BYTES: usize = 4 << 20;

pub struct Substitution<'a> {
    /// The file's other properties.
    property: &'a dyn Fn(&str) -> Option<String>,
    jvm: &'a Jvm,
    environment: &'a dyn Environment,
    bytes_left: usize,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Expanded {
    pub value: String,
    /// The same for our YAML, with variables of the environment still as references.
    pub portable: String,
    /// The references that have no value, and so stay as text.
    pub unresolved: Vec<String>,
}

impl<'a> Substitution<'a> {
    pub fn new(property: &'a dyn Fn(&str) -> Option<String>, jvm: &'a Jvm, environment: &'a dyn Environment) -> Self {
        Self { property, jvm, environment, bytes_left: MAX_BYTES }
    }

    pub fn expand(&mut self, text: &str) -> Result<Expanded, String> {
        self.expand_at(text, 0)
    }

    fn expand_at(&mut self, mut text: &str, depth: usize) -> Result<Expanded, String> {
        if depth > MAX_DEPTH {
            return Err(format!("references nest over {MAX_DEPTH} deep; does one refer to itself?"));
        }
        self.bytes_left = self.bytes_left.checked_sub(text.len() + 1).ok_or("references expand to over 4 MiB")?;
        let mut expanded = Expanded::default();
        // How much of the value is already in `portable`.
        let mut ported = 0;
        while let Some((before, after)) = text.split_once("${") {
            expanded.value.push_str(before);
            if before.ends_with('$') {
                expanded.value.push('{');
                text = after;
                continue;
            }
            let Some(end) = closing_brace(after) else {
                text = &text[before.len()..];
                break;
            };
            let written = &after[..end];
            text = &after[end + 1..];
            let reference = self.expand_at(written, depth + 1)?.value;
            let (name, fallback) = reference.split_once(":-").map_or((&reference[..], None), |(a, b)| (a, Some(b)));
            let Some(found) = self.look_up(name)?.or(fallback.map(Into::into)) else {
                expanded.value.extend(["${", written, "}"]);
                expanded.unresolved.push(reference);
                continue;
            };
            let inner = self.expand_at(&found, depth + 1)?;
            if let Some(portable) = self.in_yaml(name, fallback, &inner.value) {
                expanded.portable.extend([escape_variables(&expanded.value[ported..]), portable]);
                ported = expanded.value.len() + inner.value.len();
            }
            expanded.value.push_str(&inner.value);
            expanded.unresolved.extend(inner.unresolved);
        }
        expanded.value.push_str(text);
        expanded.portable.push_str(&escape_variables(&expanded.value[ported..]));
        Ok(expanded)
    }

    fn look_up(&self, name: &str) -> Result<Option<String>, String> {
        let (kind, key) = name.split_once(':').unwrap_or(("", name));
        let found = match &kind.to_ascii_lowercase()[..] {
            "env" => self.environment.variable(key),
            "sys" => self.jvm.property(key),
            "date" => Some(self.today(key)?),
            "java" => return Err(format!("${{{name}}} describes a JVM, and there is none; write the text itself")),
            _ => None,
        };
        let from_environment = || self.environment.variable(key).filter(|_| self.jvm.resolves_bare_variables());
        Ok(found.or_else(|| (self.property)(key)).or_else(from_environment))
    }

    fn today(&self, pattern: &str) -> Result<String, String> {
        let pattern = DatePattern::simple_output(pattern, Locale::english()).map_err(|error| error.to_string())?;
        let zone = self.jvm.time_zone().map_or_else(Zone::process, |zone| zone.parse())?;
        let mut text = String::new();
        pattern.format(now_millis(), &zone, &mut text).map_err(|error| error.to_string())?;
        Ok(text)
    }

    /// The reference as our YAML spells it, if that gives the same value.
    fn in_yaml(&self, name: &str, fallback: Option<&str>, value: &str) -> Option<String> {
        let name = name.strip_prefix("env:").or(Some(name).filter(|_| self.jvm.resolves_bare_variables()))?;
        let set = self.environment.variable(name).filter(|set| !set.is_empty());
        let reference = fallback.map_or(name.to_owned(), |fallback| format!("{name}:-{fallback}"));
        let is_plain = !value.is_empty() && value.trim() == value && !name.contains(':') && !reference.contains('}');
        (is_plain && set.as_deref().or(fallback) == Some(value)).then(|| format!("${{env:{reference}}}"))
    }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut open = 1;
    text.match_indices(['{', '}']).map(|(at, _)| at).find(|&at| {
        match text.as_bytes()[at] {
            b'}' => open -= 1,
            _ => open += usize::from(text[..at].ends_with('$')),
        }
        open == 0
    })
}
