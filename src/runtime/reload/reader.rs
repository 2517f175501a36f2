//! The newest configuration, wherever it is: the files on disk, with a newer ConfigMap's keys laid over them.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};

use super::cluster::Versions;
use super::redact::Variables;
use crate::config::load::{Files, Loaded, Origin, load};
use crate::options::{Environment, Host, Place, Problem, Report};
use crate::pipeline::interceptor::Registry;

pub struct ConfigReader {
    pub origin: Origin,
    pub host: Host,
    pub versions: Versions,
    variables: RefCell<Variables>,
    resolved: RefCell<Vec<PathBuf>>,
}

impl ConfigReader {
    pub fn new(origin: Origin) -> Self {
        Self {
            host: origin.host(),
            origin,
            versions: Versions::default(),
            variables: RefCell::default(),
            resolved: RefCell::default(),
        }
    }

    /// What was read, and what came of it. No report quotes a variable's value.
    pub fn load(&self, registry: &Registry) -> (Files, Result<Loaded, Report>) {
        self.resolved.take();
        let result = load(&self.origin, self, registry);
        let redact = |report| self.redact(report);
        match result {
            Ok(loaded) => (loaded.files.clone(), Ok(Loaded { report: redact(loaded.report.clone()), ..loaded })),
            Err(refused) => (refused.files, Err(redact(refused.report))),
        }
    }

    /// The places on disk that the last load named without reading them, as far as it got. `dataDir` is one.
    pub fn named_places(&self) -> Vec<PathBuf> {
        self.resolved.borrow().clone()
    }

    /// The report for a configuration that compiled and could not be put in force.
    pub fn report(&self, error: &anyhow::Error) -> Report {
        let place = Place { file: self.origin.name(), ..Place::default() };
        self.redact(Problem::error(place, format!("{error:#}")).into())
    }

    pub fn redact(&self, report: Report) -> Report {
        self.variables.borrow().redact(report)
    }

    /// Whether a problem's file is the configuration or a key of its ConfigMap. Any other may be a Secret.
    pub fn is_public(&self, file: &str) -> bool {
        file == self.origin.name() || self.key(Path::new(file)).is_some_and(|key| self.versions.knows(&key))
    }

    /// The files on disk that can change what `files` were read from.
    pub fn paths(&self, files: &Files) -> Vec<PathBuf> {
        let keys = self.versions.names().into_iter().map(Path::new);
        files.paths().chain(keys).map(|path| self.host.resolve(path)).collect()
    }

    /// The key that would stand for `path`. It is empty for the configuration's directory itself.
    fn key(&self, path: &Path) -> Option<String> {
        let directory = std::path::absolute(self.host.resolve(Path::new("."))).ok()?;
        let path = directory.join(path);
        match path.strip_prefix(&directory).ok()?.components().collect::<Vec<_>>()[..] {
            [] => Some(String::new()),
            [Component::Normal(name)] => name.to_str().map(Into::into),
            _ => None,
        }
    }
}

impl Environment for ConfigReader {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match self.key(path).filter(|key| self.versions.knows(key)) {
            Some(key) => match self.versions.newest(&key) {
                Some(contents) => Ok(contents.to_vec()),
                None => Err(io::Error::new(ErrorKind::NotFound, "the ConfigMap no longer has this key")),
            },
            None => self.host.read(path),
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let mut names = self.host.list(path)?;
        // The kubelet's and editors' hidden files come and go while the configuration stays the same.
        names.retain(|name| !name.as_os_str().as_encoded_bytes().starts_with(b"."));
        if self.key(path).is_some_and(|key| key.is_empty()) {
            let keys = self.versions.names();
            names.retain(|name| name.to_str().is_none_or(|name| !keys.contains(name)));
            names.extend(keys.into_iter().filter(|key| self.versions.newest(key).is_some()).map(PathBuf::from));
            names.sort();
        }
        Ok(names)
    }

    fn variable(&self, name: &str) -> Option<String> {
        let value = self.host.variable(name)?;
        self.variables.borrow_mut().0.insert(name.to_owned(), value.clone());
        Some(value)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        let place = self.host.resolve(path);
        self.resolved.borrow_mut().push(place.clone());
        place
    }
}
