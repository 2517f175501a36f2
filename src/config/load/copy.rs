//! Compiling a loaded configuration again, or an edited copy of it, without touching the disk.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path as FilePath, PathBuf};

use super::secrets::{Shown, is_named_as_secret};
use super::{Files, HIDDEN, Loaded, Origin, Refused, build, load_untested};
use crate::config::Config;
use crate::options::{Document, Environment, Node, Path, Place, Problem, Report, Severity, Step};
use crate::pipeline::interceptor::Registry;

/// What the built-in configuration is called once it is edited.
const UNNAMED: &str = "millrace.yaml";
/// A variable can lead to a file that needs another.
const MAX_ROUNDS: usize = 32;

/// Changes to a configuration, by somebody who may see neither this machine's other files nor its variables.
#[derive(Debug, Clone, Default)]
pub struct Draft {
    pub text: Option<String>,
    /// By the paths that the configuration uses.
    pub files: BTreeMap<PathBuf, String>,
    pub variables: BTreeMap<String, String>,
}

struct Remembered<'a> {
    files: &'a Files,
    variable: &'a dyn Fn(&str) -> Option<String>,
}

impl Environment for Remembered<'_> {
    fn read(&self, path: &FilePath) -> io::Result<Vec<u8>> {
        self.files.contents.get(path).cloned().flatten().ok_or_else(unknown_file)
    }

    fn list(&self, path: &FilePath) -> io::Result<Vec<PathBuf>> {
        self.files.listings.get(path).cloned().flatten().ok_or_else(unknown_file)
    }

    fn variable(&self, name: &str) -> Option<String> {
        (self.variable)(name)
    }

    /// Nowhere, so that looking at the disk tells a draft nothing.
    fn resolve(&self, path: &FilePath) -> PathBuf {
        FilePath::new("/dev/null").join(path.strip_prefix("/").unwrap_or(path))
    }

    fn resolve_secret(&self, path: &FilePath) -> PathBuf {
        self.files.secrets.get(path).cloned().unwrap_or_else(|| self.resolve(path))
    }
}

fn unknown_file() -> io::Error {
    io::Error::new(ErrorKind::NotFound, "it is not among the files of the running configuration")
}

impl Loaded {
    /// The same configuration, with interceptors that share no counters with this one's.
    pub fn recompiled(&self, registry: &Registry) -> Result<Self, Refused> {
        let host = self.origin.host();
        load_untested(&self.origin, &Remembered { files: &self.files, variable: &|name| host.variable(name) }, registry)
    }

    /// The configuration's text and the other files that it read, with variables unexpanded.
    pub fn texts(&self) -> (String, BTreeMap<PathBuf, String>) {
        let environment = Remembered { files: &self.files, variable: &|_| None };
        let others = self.files.contents.keys().filter(|path| Some(path.as_path()) != self.origin.file_name());
        let others = others.filter_map(|path| Some((path.clone(), environment.read_text(path).ok()?)));
        (self.origin.text(&environment).unwrap_or_default(), others.collect())
    }

    /// Where the option that `keys` lead to is written, or else the nearest one around it.
    pub fn place_of<'k>(&self, keys: impl IntoIterator<Item = &'k str>, registry: &Registry) -> Place {
        let path = keys.into_iter().fold(Path::default(), |path, key| path.key(key));
        let parsed = self.origin.parse(&Remembered { files: &self.files, variable: &|_| None }, registry);
        parsed.map_or_else(|_| self.origin.place(), |(document, _)| (document.locate)(&path))
    }

    /// Compiles `draft` over what is [shown](Loaded::shown). A variable that it needs and does not give stands for its own name.
    pub fn try_draft(&self, draft: &Draft, registry: &Registry) -> Result<Self, Refused> {
        let mut origin = self.origin.clone();
        origin.file.get_or_insert_with(|| UNNAMED.into());
        for define in &mut origin.launch.defines {
            if let Some((key, _)) = define.split_once('=').filter(|(key, _)| is_named_as_secret(key)) {
                *define = format!("{key}={HIDDEN}");
            }
        }
        let Shown { text, files: mut texts, .. } = self.shown(registry);
        texts.extend(draft.files.clone());
        texts.extend(origin.file_name().map(|name| (name.to_owned(), draft.text.clone().unwrap_or(text))));
        let contents = texts.into_iter().map(|(path, text)| (path, Some(text.into_bytes()))).collect();
        let files = Files { contents, listings: self.files.listings.clone(), secrets: self.files.secrets.clone() };
        load_with_placeholders(&origin, &files, &draft.variables, registry).map(|(loaded, _)| loaded)
    }
}

/// Compiles a configuration that has only `files` and `variables` to read, and does not run its tests. A variable that
/// it needs and is not given stands for its own name; those are returned with it.
pub fn load_elsewhere(
    origin: &Origin,
    files: &Files,
    variables: &BTreeMap<String, String>,
    registry: &Registry,
) -> Result<(Loaded, BTreeSet<String>), Refused> {
    let (loaded, placeholders) = load_with_placeholders(origin, files, variables, registry)?;
    Ok((loaded.with_its_secrets(registry)?, placeholders))
}

fn load_with_placeholders(
    origin: &Origin,
    files: &Files,
    variables: &BTreeMap<String, String>,
    registry: &Registry,
) -> Result<(Loaded, BTreeSet<String>), Refused> {
    let mut placeholders = BTreeSet::<String>::new();
    for _ in 0..MAX_ROUNDS {
        let unset = RefCell::new(BTreeSet::new());
        let variable = |name: &str| {
            let value = variables.get(name).or(placeholders.get(name)).cloned();
            unset.borrow_mut().extend(value.is_none().then(|| name.to_owned()));
            value
        };
        let result = build(origin, &Remembered { files, variable: &variable }, registry, |document, environment| {
            compile_around(document, &placeholders, environment, registry)
        });
        // A variable with a fallback causes no error, and so keeps that.
        let refused = match result {
            Ok(loaded) => return Ok((loaded, placeholders)),
            Err(refused) => refused,
        };
        let is_needed = |name: &String| refused.report.0.iter().any(|problem| has_word(&problem.message, name));
        let needed: Vec<String> = unset.take().into_iter().filter(is_needed).collect();
        if needed.is_empty() {
            return Err(refused);
        }
        placeholders.extend(needed);
    }
    let problem = Problem::error(Default::default(), "too many variables are unset; give them values");
    Err(Refused { report: problem.into(), files: Files::default() })
}

fn has_word(text: &str, word: &str) -> bool {
    let is_letter = |character: char| character.is_alphanumeric() || character == '_';
    text.match_indices(word)
        .any(|(at, _)| !text[..at].ends_with(is_letter) && !text[at + word.len()..].starts_with(is_letter))
}

/// An option that cannot take a variable's name for its value takes its default instead.
fn compile_around(
    document: &mut Document,
    placeholders: &BTreeSet<String>,
    environment: &dyn Environment,
    registry: &Registry,
) -> (Option<Config>, Report) {
    let (mut config, mut report) = Config::compile(document, environment, registry);
    if config.is_none() && !placeholders.is_empty() {
        let is_unfit = |path: &Path, text: &str| {
            placeholders.iter().any(|name| text.contains(name)) && {
                let place = (document.locate)(path);
                report.0.iter().any(|problem| problem.place == place)
            }
        };
        clear_unfit(&mut document.root, &Path::default(), &is_unfit);
        (config, report) = Config::compile(document, environment, registry);
    }
    if !placeholders.is_empty() {
        let names = placeholders.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let message =
            format!("variables are not read here, so these give their names or the option's default: {names}");
        let problem = Problem::error((document.locate)(&Path::default()), message);
        report.merge(Problem { severity: Severity::Notice, ..problem }.into());
    }
    (config, report)
}

/// Returns whether it cleared anything.
fn clear_unfit(node: &mut Node, path: &Path, is_unfit: &dyn Fn(&Path, &str) -> bool) -> bool {
    let children: Vec<(Path, &mut Node)> = match node {
        Node::Text(text) if is_unfit(path, text) => {
            *node = Node::Null;
            return true;
        }
        Node::Null | Node::Text(_) => Vec::new(),
        Node::List(items) => items.iter_mut().enumerate().map(|(index, item)| (path.index(index), item)).collect(),
        Node::Map(entries) => entries.iter_mut().map(|(key, value)| (path.key(key), value)).collect(),
    };
    let cleared = children.into_iter().map(|(path, child)| usize::from(clear_unfit(child, &path, is_unfit)));
    let has_cleared = cleared.sum::<usize>() > 0;
    // HBase's address has no default, and a draft never connects.
    if has_cleared && matches!(&path.0[..], [_, _, Step::Key(key)] if key.eq_ignore_ascii_case("hbase")) {
        *node = Node::Map(vec![("zookeeper".into(), "unknown".into())]);
    }
    has_cleared
}
