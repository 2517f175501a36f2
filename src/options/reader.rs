use std::cell::RefCell;
use std::collections::HashSet;
use std::io;
use std::path::{Path as FilePath, PathBuf};

use super::{Node, Path, Place, Problem, Report, Section, Severity};

/// A parsed file, in any format that maps onto a tree.
pub struct Document {
    pub root: Node,
    /// Where the value at a path was written, or else the nearest value around it.
    pub locate: Box<dyn Fn(&Path) -> Place>,
}

/// All that a configuration can see of the world. Going through it lets a reload follow every file that was read,
/// and lets a configuration come from somewhere else than the disk.
pub trait Environment {
    /// `path` is as the configuration wrote it, and so may be relative to the configuration.
    fn read(&self, path: &FilePath) -> io::Result<Vec<u8>>;

    /// The names in a directory, sorted. Fails for anything else.
    fn list(&self, path: &FilePath) -> io::Result<Vec<PathBuf>>;

    fn variable(&self, name: &str) -> Option<String>;

    /// Where a file is on disk, for those that are opened later and again, such as a keytab.
    fn resolve(&self, path: &FilePath) -> PathBuf;

    /// Where a file is that is read now, and must be neither kept nor shown.
    fn resolve_secret(&self, path: &FilePath) -> PathBuf {
        self.resolve(path)
    }

    /// Reads UTF-8, or UTF-16 after a byte order mark.
    fn read_text(&self, path: &FilePath) -> io::Result<String> {
        match encoding_rs::UTF_8.decode(&self.read(path)?) {
            (text, _, false) => Ok(text.into_owned()),
            (_, _, true) => Err(io::Error::new(io::ErrorKind::InvalidData, "it is not UTF-8 text")),
        }
    }
}

/// This machine's files and the process's variables.
pub struct Host {
    /// The directory of the configuration file.
    pub directory: PathBuf,
}

impl Environment for Host {
    fn read(&self, path: &FilePath) -> io::Result<Vec<u8>> {
        std::fs::read(self.resolve(path))
    }

    fn list(&self, path: &FilePath) -> io::Result<Vec<PathBuf>> {
        let entries = std::fs::read_dir(self.resolve(path))?;
        let mut names = entries.map(|entry| Ok(entry?.file_name().into())).collect::<io::Result<Vec<PathBuf>>>()?;
        names.sort();
        Ok(names)
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn resolve(&self, path: &FilePath) -> PathBuf {
        self.directory.join(path)
    }
}

/// Collects the problems found while a document is read.
pub struct Reader<'a> {
    document: &'a Document,
    pub(super) environment: &'a dyn Environment,
    problems: RefCell<Vec<Problem>>,
}

impl<'a> Reader<'a> {
    pub fn new(document: &'a Document, environment: &'a dyn Environment) -> Self {
        Self { document, environment, problems: RefCell::default() }
    }

    pub fn root(&self) -> Section<'_> {
        Section::new(self, &self.document.root, Path::default())
    }

    /// The problems, each once, in the order of their lines.
    pub fn finish(self) -> Report {
        let (mut report, mut problems, mut seen) = (Report::default(), self.problems.into_inner(), HashSet::new());
        problems.retain(|problem| seen.insert(problem.clone()));
        report.merge(Report(problems));
        report
    }

    pub(super) fn report(&self, severity: Severity, path: &Path, message: String) {
        self.add(Problem { severity, place: self.locate(path), message });
    }

    pub(super) fn locate(&self, path: &Path) -> Place {
        (self.document.locate)(path)
    }

    pub(super) fn add(&self, problem: Problem) {
        self.problems.borrow_mut().push(problem);
    }
}
