//! Grok's dictionaries: named patterns that `%{NAME}` and `%{NAME:field}` stand for.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::hocon::Origin;
use super::place::ConfigPlace;
use crate::java;
use crate::java::regex::{Flags, Regex};
use crate::options::nearest;

/// The options that [`Dictionary::read`] takes from a command.
pub const KEYS: [&str; 3] = ["dictionaryResources", "dictionaryFiles", "dictionaryString"];

const MAX_DEPTH: usize = 64;
const MAX_PATTERN_BYTES: usize = 1 << 20;
const MAX_DIRECTORY_DEPTH: usize = 8;
const MAX_FILES: usize = 1000;
/// So many patterns are compiled alone, to find the one at fault.
const MAX_SUSPECTS: usize = 200;

/// The directory that Kite's examples name. It holds an early version of the standard patterns.
const KITE_DIRECTORY: &str = "grok-dictionaries";

/// Where the standard patterns need to differ from the `grok` crate's, which are written for Oniguruma.
const AMENDMENTS: &[(&str, &str)] = &[
    // Kite's dictionaries still have this name, and allow an offset without minutes and a hyphen in a package.
    ("HOST", "%{HOSTNAME}"),
    ("ISO8601_TIMEZONE", "Z|[-+]%{HOUR}(?::?%{MINUTE})?"),
    ("JAVACLASS", r"(?:[-\w$]+\.)*[\w$]+"),
    // Kite's have no IPv6. Ours must not find it in `std::string`, nor cut `10.0.0.1.example` short.
    ("IP", "%{IPV4}|%{LONE_IPV6}"),
    ("IPORHOST", "%{LONE_IPV6}|%{HOSTNAME}|%{IPV4}"),
    ("LONE_IPV6", r"(?<!\w)(?=\p{XDigit}{1,4}:|::\w)%{IPV6}(?!\w)"),
    // Java has no `[[:alnum:]]`.
    ("UNIXPATH", r"(?:/[-\w%!$@:.,+~]*)+"),
    // The same texts, without a repeat inside a repeat to backtrack through.
    ("URIPROTO", "[A-Za-z][-A-Za-z0-9+.]+"),
];

/// The patterns that a command's options define, above the standard ones.
#[derive(Default)]
pub struct Dictionary {
    patterns: HashMap<String, Pattern>,
    files: usize,
}

struct Pattern {
    text: String,
    origin: Origin,
}

impl Dictionary {
    pub fn read(command: &ConfigPlace<'_>) -> Self {
        let mut dictionary = Self::default();
        for item in KEYS[..2].iter().flat_map(|key| command.get(key).items()) {
            if let Some(name) = item.read::<String>() {
                dictionary.add_named(Path::new(&name), &item);
            }
        }
        let inline = command.get(KEYS[2]);
        if let Some(text) = inline.read::<Option<String>>().flatten() {
            dictionary.add_lines(&text, inline.origin(), &inline);
        }
        dictionary
    }

    /// Looks beside the morphline file, then beside the configuration.
    fn add_named(&mut self, name: &Path, place: &ConfigPlace<'_>) {
        let environment = place.environment();
        let exists = |path: &PathBuf| {
            environment.list(path).is_ok()
                || !environment.read(path).is_err_and(|error| error.kind() == ErrorKind::NotFound)
        };
        let beside = place.origin().file.parent().unwrap_or(Path::new("")).join(name);
        match [beside, name.to_owned()].into_iter().find(exists) {
            Some(path) => self.add_path(&path, 0, place),
            None if name.iter().any(|part| part == KITE_DIRECTORY) => {
                place.warn(format!("{name:?} does not exist, so the standard patterns stand in for it"));
            }
            None => place.error(format!("{name:?} does not exist beside the morphline file or the configuration")),
        }
    }

    fn add_path(&mut self, path: &Path, depth: usize, place: &ConfigPlace<'_>) {
        self.files += 1;
        if depth > MAX_DIRECTORY_DEPTH || self.files > MAX_FILES {
            return place
                .error(format!("a dictionary may have {MAX_FILES} files, {MAX_DIRECTORY_DEPTH} directories deep"));
        }
        if let Ok(names) = place.environment().list(path) {
            // Hidden names are an editor's files, or the second way to each file of a mounted ConfigMap.
            for name in names.iter().filter(|name| !name.as_os_str().as_encoded_bytes().starts_with(b".")) {
                self.add_path(&path.join(name), depth + 1, place);
            }
        } else if let Some(text) = place.read_file(path) {
            self.add_lines(&text, &Origin::new(path, 1), place);
        }
    }

    fn add_lines(&mut self, text: &str, start: &Origin, place: &ConfigPlace<'_>) {
        for (index, line) in java::text::lines(text).map(java::text::trim).enumerate() {
            let origin = Origin::new(&start.file, start.line + index);
            match line.split_once([' ', '\t']) {
                _ if line.is_empty() || line.starts_with('#') => {}
                Some((name, text)) => {
                    self.patterns.insert(name.into(), Pattern { text: java::text::trim(text).into(), origin });
                }
                None => place.include([origin.error("expected a grok pattern's name, a space and its regex")]),
            }
        }
    }

    /// Compiles the expression that `place` holds. A fault in a dictionary's pattern is reported there.
    pub fn compile(&self, place: &ConfigPlace<'_>) -> Option<Regex> {
        let (expression, mut used) = (place.read::<String>()?, Vec::new());
        let error = match self.regex(&expression, &mut used) {
            Ok(regex) => return Some(regex),
            Err(error) => error,
        };
        let fault = |name: &String| {
            let Pattern { text, origin } = self.patterns.get(name)?;
            let error = self.regex(text, &mut Vec::new()).err()?;
            Some(origin.error(format!("in the grok pattern {name}: {error}")))
        };
        match used.iter().take(MAX_SUSPECTS).find_map(fault) {
            Some(problem) => place.include([problem]),
            None => place.error(error),
        }
        None
    }

    /// `used` gets the names of the patterns that it came to, each after those inside it.
    fn regex(&self, expression: &str, used: &mut Vec<String>) -> Result<Regex, String> {
        let mut pattern = String::new();
        self.expand(expression, &mut Vec::new(), used, &mut pattern)?;
        Regex::with_flags(&pattern, Flags { free_names: true, ..Flags::default() }).map_err(|error| {
            if pattern == expression {
                return error.to_string();
            }
            let near: String = pattern.chars().skip(error.position.saturating_sub(20)).take(40).collect();
            format!("{error} of the expanded pattern, near `{}`", near.replace(char::is_control, " "))
        })
    }

    fn expand(
        &self,
        expression: &str,
        within: &mut Vec<String>,
        used: &mut Vec<String>,
        output: &mut String,
    ) -> Result<(), String> {
        let mut rest = expression;
        while let Some((before, after)) = rest.split_once("%{")
            && let Some((reference, after)) = after.split_once('}')
        {
            let mut parts = reference.split(':');
            let (name, field) = (parts.next().unwrap_or_default(), parts.next());
            if within.iter().any(|outer| outer == name) {
                return Err(format!("the grok pattern {name:?} refers to itself"));
            } else if within.len() == MAX_DEPTH {
                return Err(format!("grok patterns nest over {MAX_DEPTH} deep"));
            }
            // Kite pastes a pattern as it is, even `a|b`. The standard ones are written to be put in a group.
            let (pattern, is_grouped) = match self.patterns.get(name) {
                Some(pattern) => (Cow::Borrowed(&pattern.text[..]), field.is_some()),
                None => (standard(name).ok_or_else(|| self.unknown(name))?, true),
            };
            output.push_str(before);
            match field {
                Some(field) => output.extend(["(?<", field, ">"]),
                None => output.push_str(if is_grouped { "(?:" } else { "" }),
            }
            within.push(name.to_owned());
            let expanded = self.expand(&pattern, within, used, output);
            used.extend(within.pop().filter(|name| self.patterns.contains_key(name) && !used.contains(name)));
            expanded?;
            output.push_str(if is_grouped { ")" } else { "" });
            rest = after;
        }
        output.push_str(rest);
        if output.len() > MAX_PATTERN_BYTES { Err("the pattern expands to more than 1 MiB".to_owned()) } else { Ok(()) }
    }

    fn unknown(&self, name: &str) -> String {
        let names = standard_patterns().map(|(name, _)| *name).chain(self.patterns.keys().map(String::as_str));
        format!("unknown grok pattern {name:?}; the nearest is `{}`", nearest(name, names).unwrap_or_default())
    }
}

fn standard_patterns<'p>() -> impl Iterator<Item = &'p (&'p str, &'p str)> {
    AMENDMENTS.iter().chain(grok::patterns())
}

fn standard(name: &str) -> Option<Cow<'static, str>> {
    let (_, pattern) = standard_patterns().find(|(known, _)| *known == name)?;
    Some(match name {
        // Kite's `IP` has no groups, so those of IPV6 would renumber the `$1` of a replacement.
        "IPV6" => pattern.replace('(', "(?:").into(),
        // Java refuses a bare `{`.
        "MONGO_QUERY" => pattern.replace("={", r"=\{").into(),
        "RPROCESSING" => pattern.replace(" {", r" \{").into(),
        _ => (*pattern).into(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn dictionary(patterns: impl IntoIterator<Item = (String, String)>) -> Dictionary {
        let pattern = |(name, text)| (name, Pattern { text, origin: Origin::new(Path::new(""), 1) });
        Dictionary { patterns: patterns.into_iter().map(pattern).collect(), files: 0 }
    }

    #[test]
    fn every_standard_pattern_compiles() {
        let errors = standard_patterns().filter_map(|(name, _)| {
            Some((name, Dictionary::default().regex(&format!("%{{{name}}}"), &mut Vec::new()).err()?))
        });
        assert_eq!(errors.collect::<Vec<_>>(), []);
    }

    #[test]
    fn patterns_that_double_at_each_level_are_refused() {
        let levels = (1..40).map(|level| (format!("P{level}"), format!("%{{P{0}}}%{{P{0}}}", level - 1)));
        let error =
            dictionary(levels.chain([("P0".into(), "a".repeat(100))])).regex("%{P39}", &mut Vec::new()).unwrap_err();
        assert_eq!(error, "the pattern expands to more than 1 MiB");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn expanding_leaves_no_reference_or_names_the_cause(
            patterns in prop::collection::vec(("[AB]", "(%\\{[ABC](:f)?\\}|[ab|]){1,4}"), 0..3),
            expression in "(%\\{[AB](:g:int)?\\}|é){0,4}",
        ) {
            let mut pattern = String::new();
            match dictionary(patterns).expand(&expression, &mut Vec::new(), &mut Vec::new(), &mut pattern) {
                Ok(()) => prop_assert!(!pattern.contains('%') && !pattern.contains("int")),
                Err(error) => prop_assert!(error.contains("refers to itself") || error.starts_with("unknown")),
            }
        }
    }
}
