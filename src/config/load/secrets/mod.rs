//! The secrets that a configuration's files spell out, which the admin API must not show. An option is a secret if the
//! schema says so. Only the keys that the schema does not describe, such as Kafka's properties, go by their names.

mod find;
mod keys;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use super::{Loaded, Refused};
use crate::config::flume;
use crate::options::{Place, Problem, Report};
use crate::pipeline::interceptor::Registry;
use keys::SecretKeys;
pub(super) use keys::is_named_as_secret;

/// What stands in a secret's place.
pub const HIDDEN: &str = "(hidden)";

/// [`Loaded::texts`] with their secrets hidden.
pub struct Shown {
    pub text: String,
    pub files: BTreeMap<PathBuf, String>,
    pub hidden: Vec<Place>,
}

struct Secret {
    key: String,
    /// Its value, as it is written.
    bytes: Range<usize>,
    is_in_comment: bool,
}

/// A file's text, and its secrets in order.
struct Searched {
    /// `None` for the configuration itself.
    path: Option<PathBuf>,
    name: String,
    text: String,
    secrets: Vec<Secret>,
}

impl Loaded {
    pub fn shown(&self, registry: &Registry) -> Shown {
        let mut shown = Shown { text: String::new(), files: BTreeMap::new(), hidden: Vec::new() };
        for file in self.search(registry) {
            shown.hidden.extend(file.secrets.iter().map(|secret| file.place(secret)));
            match &file.path {
                Some(path) => _ = shown.files.insert(path.clone(), file.without_secrets()),
                None => shown.text = file.without_secrets(),
            }
        }
        shown
    }

    /// Refuses a copy of what was [shown](Loaded::shown) whose secrets were not put back.
    pub(super) fn with_its_secrets(self, registry: &Registry) -> Result<Self, Refused> {
        let (text, others) = self.texts();
        let is_copy = others.values().chain([&text]).any(|text| text.contains(HIDDEN));
        let mut report = Report::default();
        for file in if is_copy { self.search(registry) } else { Vec::new() } {
            let left =
                file.secrets.iter().filter(|it| !it.is_in_comment && file.text[it.bytes.clone()].contains(HIDDEN));
            let message = format!("the console shows {HIDDEN} in place of a secret; put the real value here");
            report.0.extend(left.map(|secret| Problem::error(file.place(secret), &message)));
        }
        if report.has_errors() { Err(Refused { report, files: self.files }) } else { Ok(self) }
    }

    fn search(&self, registry: &Registry) -> Vec<Searched> {
        let ((text, others), keys) = (self.texts(), SecretKeys::of(registry));
        let is_properties = self.origin.file.as_deref().is_some_and(|file| flume::is_properties(file, &text));
        let secrets = if is_properties { find::in_properties(&text, &keys) } else { find::in_yaml(&text, &keys) };
        let others = others.into_iter().map(|(path, text)| {
            Searched::new(Some(path.clone()), path.display().to_string(), find::in_site(&text), text)
        });
        [Searched::new(None, self.origin.name(), secrets, text)].into_iter().chain(others).collect()
    }
}

impl Searched {
    fn new(path: Option<PathBuf>, name: String, mut secrets: Vec<Secret>, text: String) -> Self {
        // Aliases lead to one value several times.
        secrets.sort_by_key(|secret| secret.bytes.start);
        secrets.dedup_by(|later, earlier| later.bytes.start < earlier.bytes.end);
        Self { path, name, text, secrets }
    }

    fn place(&self, secret: &Secret) -> Place {
        let line = 1 + memchr::memchr_iter(b'\n', &self.text.as_bytes()[..secret.bytes.start]).count();
        Place { file: self.name.clone(), line: Some(line), key: secret.key.clone() }
    }

    /// Keeps the number of lines, so that problems are reported where they are in the real file.
    fn without_secrets(&self) -> String {
        let (mut shown, mut done) = (String::new(), 0);
        for Secret { bytes, .. } in &self.secrets {
            shown.extend([&self.text[done..bytes.start], HIDDEN]);
            shown.extend(self.text[bytes.clone()].matches(['\r', '\n']));
            done = bytes.end;
        }
        shown + &self.text[done..]
    }
}
