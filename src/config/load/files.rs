use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::options::Environment;

/// Everything that a configuration read, by the paths that it used. `None` is a path that could not be read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Files {
    pub contents: BTreeMap<PathBuf, Option<Vec<u8>>>,
    pub listings: BTreeMap<PathBuf, Option<Vec<PathBuf>>>,
    /// Where each is. Their contents are not kept.
    pub secrets: BTreeMap<PathBuf, PathBuf>,
}

impl Files {
    /// Twelve hexadecimal digits that change with any file's contents.
    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        self.contents.values().flatten().for_each(|contents| hasher.update(Sha256::digest(contents)));
        hex::encode(&hasher.finalize()[..6])
    }

    /// Files and directories alike.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.contents.keys().chain(self.listings.keys()).map(PathBuf::as_path)
    }

    /// Whether reading them again would give the same.
    pub fn are_current(&self, environment: &dyn Environment) -> bool {
        self.contents.iter().all(|(path, contents)| environment.read(path).ok() == *contents)
            && self.listings.iter().all(|(path, names)| environment.list(path).ok() == *names)
    }
}

pub(super) struct Recorder<'a> {
    environment: &'a dyn Environment,
    files: RefCell<Files>,
    variables: RefCell<BTreeSet<String>>,
}

impl<'a> Recorder<'a> {
    pub fn new(environment: &'a dyn Environment) -> Self {
        Self { environment, files: RefCell::default(), variables: RefCell::default() }
    }

    /// With the names of the variables.
    pub fn finish(self) -> (Files, BTreeSet<String>) {
        (self.files.into_inner(), self.variables.into_inner())
    }
}

impl Environment for Recorder<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let result = self.environment.read(path);
        self.files.borrow_mut().contents.insert(path.to_owned(), result.as_ref().ok().cloned());
        result
    }

    fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let result = self.environment.list(path);
        self.files.borrow_mut().listings.insert(path.to_owned(), result.as_ref().ok().cloned());
        result
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.borrow_mut().insert(name.to_owned());
        self.environment.variable(name)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.environment.resolve(path)
    }

    fn resolve_secret(&self, path: &Path) -> PathBuf {
        let resolved = self.environment.resolve_secret(path);
        self.files.borrow_mut().secrets.insert(path.to_owned(), resolved.clone());
        resolved
    }
}
