//! YAML as a [`Document`]. `parser` reads the text once, into values and their positions, and `syntax` finds the line
//! at fault in a text that does not parse.

mod edit;
mod parser;
mod syntax;
#[cfg(test)]
mod tests;

pub(super) use edit::append;
pub(super) use parser::{Position, parse};

use super::variables::expand_variables;
use crate::options::{Document, Environment, Path, Place, Problem, Report};

/// As much as a ConfigMap holds.
const MAX_BYTES: usize = 1 << 20;

/// Something wrong with a line.
#[derive(Debug)]
pub(super) struct Fault {
    line: usize,
    message: String,
}

impl Fault {
    fn new(line: usize, message: impl ToString) -> Self {
        Self { line, message: message.to_string() }
    }
}

impl Document {
    /// Parses YAML, applies `<<` merges, and expands `${env:NAME}` in values. Repeated keys and unset variables are in
    /// the report.
    pub fn from_yaml(file: &str, text: &str, environment: &dyn Environment) -> Result<(Self, Report), Report> {
        let place = |line| Place { file: file.to_owned(), line, key: String::new() };
        if text.len() > MAX_BYTES {
            return Err(Problem::error(place(None), "the file is larger than the limit of 1 MiB").into());
        }
        let problem = |Fault { line, message }| Problem::error(place(Some(line)), message);
        let parser::Parsed { mut root, position, repeats } = parse(text).map_err(problem)?;
        let mut report = Report(repeats.into_iter().map(problem).collect());

        let file = file.to_owned();
        let locate =
            move |path: &Path| Place { file: file.clone(), line: position.line_of(path), key: path.to_string() };
        expand_variables(&mut root, &Path::default(), environment, &mut |path, name| {
            let message = format!("the variable {name} is not set; set it, or write ${{env:{name}:-fallback}}");
            report.0.push(Problem::error(locate(path), message));
        });
        Ok((Self { root, locate: Box::new(locate) }, report))
    }
}
