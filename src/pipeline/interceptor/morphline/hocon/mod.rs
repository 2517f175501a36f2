//! HOCON, the format of morphline files. The crates that read it forget where a value was written and open included
//! files themselves, and we need both: problems name their line, and a reload follows every file.
//!
//! `scanner` and `parser` turn text into `Expression`s, and `resolver` turns those into [`Value`]s.

mod brackets;
mod expression;
mod parser;
mod resolver;
mod scanner;
#[cfg(test)]
mod tests;
mod value;

use std::path::Path;

use expression::Fields;
pub use value::{Kind, Origin, Value};

use crate::options::{Environment, Problem};

/// How deep objects and lists may nest.
pub const MAX_DEPTH: usize = 100;

/// Reads `text`, the contents of `file`. Each override is a path and the text that replaces the value there before
/// substitutions are made. There is no value if one of the problems is an error.
pub fn read(
    file: &Path,
    text: &str,
    overrides: &[(Vec<String>, String)],
    environment: &dyn Environment,
) -> (Option<Value>, Vec<Problem>) {
    let origin = Origin::new(file, 1);
    let mut loader = parser::Loader::new(environment);
    let parsed = loader.parse(file, text);
    let mut problems = loader.warnings;
    let mut fields: Fields = match parsed {
        Ok(fields) => fields,
        Err(problem) => {
            problems.push(problem);
            return (None, problems);
        }
    };
    for (path, text) in overrides {
        fields.set(path, expression::Expression::text(text, origin.clone()));
    }
    match resolver::resolve(fields, origin, environment) {
        Ok(value) => (Some(value), problems),
        Err(errors) => {
            problems.extend(errors);
            (None, problems)
        }
    }
}
