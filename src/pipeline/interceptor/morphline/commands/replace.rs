//! `findReplace`.

use memchr::memmem::Finder;
use serde::Deserialize;

use super::Command;
use crate::java::regex::{Regex, Replacement};
use crate::pipeline::interceptor::morphline::dictionary::{self, Dictionary};
use crate::pipeline::interceptor::morphline::error::CommandError;
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field: String,
    pattern: String,
    replacement: String,
    #[serde(default)]
    is_regex: Switch<false>,
    #[serde(default)]
    replace_first: Switch<false>,
}

struct FindReplace {
    search: Search,
    options: Options,
}

enum Search {
    Literal(Box<Finder<'static>>),
    Regex(Box<Regex>, Replacement),
}

pub fn build(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let dictionary = Dictionary::read(place);
    let options: Options = place.sharing(&dictionary::KEYS).read()?;
    let search = if options.is_regex.0 {
        let regex = dictionary.compile(&place.get("pattern"))?;
        let replacement = place.get("replacement").check(Replacement::parse(&options.replacement, &regex))?;
        Search::Regex(Box::new(regex), replacement)
    } else {
        Search::Literal(Box::new(Finder::new(&options.pattern).into_owned()))
    };
    Some(Box::new(FindReplace { search, options }))
}

impl Command for FindReplace {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        record.map(&self.options.field, |value| {
            let text = workspace.text(value)?;
            let (replaced, found) = workspace.build(|output, limit| self.replace(text, output, limit))?;
            Ok(Value::Text(if found { replaced } else { text }))
        })
    }

    fn is_quick(&self) -> bool {
        !matches!(&self.search, Search::Regex(regex, _) if !regex.is_linear())
    }
}

impl FindReplace {
    /// Writes nothing and returns false if nothing matches.
    fn replace(&self, text: &str, output: &mut String, limit: usize) -> Result<bool, CommandError<'static>> {
        let Options { pattern, replacement, replace_first: Switch(first_only), .. } = &self.options;
        let finder = match &self.search {
            Search::Regex(regex, with) if *first_only => return Ok(regex.replace_first(text, with, output, limit)?),
            Search::Regex(regex, with) => return Ok(regex.replace_all(text, with, output, limit)?),
            Search::Literal(_) if pattern.is_empty() => return Ok(false),
            Search::Literal(finder) => finder,
        };
        let mut copied = 0;
        for start in finder.find_iter(text.as_bytes()).take(if *first_only { 1 } else { usize::MAX }) {
            output.push_str(&text[copied..start]);
            output.push_str(replacement);
            copied = start + pattern.len();
            if output.len() > limit {
                return Err(CommandError::TOO_LARGE);
            }
        }
        if copied > 0 {
            output.push_str(&text[copied..]);
        }
        Ok(copied > 0)
    }
}
