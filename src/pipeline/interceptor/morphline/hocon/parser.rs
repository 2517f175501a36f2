//! HOCON's grammar, and the files that `include` names.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::expression::{Expression, Fields, Form, Substitution};
use super::scanner::{Scanner, is_number};
use super::{Kind, MAX_DEPTH, Origin, brackets};
use crate::java;
use crate::options::{Environment, Problem, Severity};

const MAX_INCLUDE_DEPTH: usize = 16;
const MAX_INCLUDES: usize = 1000;
/// For a file together with all that it includes.
const MAX_BYTES: usize = 4 << 20;

/// What the parsers of a file and of its includes share.
pub struct Loader<'e> {
    environment: &'e dyn Environment,
    pub warnings: Vec<Problem>,
    /// The keys that lead to the value being parsed.
    path: Vec<String>,
    depth: usize,
    include_depth: usize,
    includes: usize,
    bytes: usize,
}

struct Parser<'p, 'e> {
    loader: &'p mut Loader<'e>,
    scanner: Scanner<'p>,
    /// The keys that lead to this file's root.
    scope: Vec<String>,
}

impl<'e> Loader<'e> {
    pub fn new(environment: &'e dyn Environment) -> Self {
        Self { environment, warnings: Vec::new(), path: Vec::new(), depth: 0, include_depth: 0, includes: 0, bytes: 0 }
    }

    pub fn parse(&mut self, file: &Path, text: &str) -> Result<Fields, Problem> {
        self.bytes += text.len();
        if self.bytes > MAX_BYTES {
            return Err(Origin::new(file, 1).error("a morphline file and its includes may have 4 MiB in all"));
        }
        let mut parser = Parser { scope: self.path.clone(), scanner: Scanner::new(file, text), loader: self };
        parser.root().map_err(|problem| match brackets::left_open(file, text) {
            Some((cause, noticed)) if noticed <= parser.scanner.origin().line => cause,
            _ => problem,
        })
    }

    /// Reads `file`, or without an extension each of `file.properties`, `file.json` and `file.conf`.
    fn include(&mut self, file: &Path, required: bool, origin: &Origin) -> Result<Fields, Problem> {
        self.includes += 1;
        if self.include_depth == MAX_INCLUDE_DEPTH {
            return Err(origin.error(format!("includes nest over {MAX_INCLUDE_DEPTH} deep; does one include itself?")));
        } else if self.includes > MAX_INCLUDES {
            return Err(origin.error(format!("there are more than {MAX_INCLUDES} includes")));
        }
        let extensions = ["properties", "json", "conf"];
        let candidates: Vec<PathBuf> = match file.extension() {
            Some(extension) if extensions.iter().any(|known| extension == *known) => vec![file.into()],
            _ => extensions.iter().map(|extension| file.with_added_extension(extension)).collect(),
        };
        let mut found: Option<Fields> = None;
        for candidate in candidates {
            let text = match self.environment.read_text(&candidate) {
                Ok(text) => text,
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(origin.error(format!("cannot read {candidate:?}: {error}"))),
            };
            self.include_depth += 1;
            let is_properties = candidate.extension().is_some_and(|extension| extension == "properties");
            let fields = if is_properties { properties(&candidate, &text) } else { self.parse(&candidate, &text) }?;
            self.include_depth -= 1;
            found.get_or_insert_default().merge(fields);
        }
        match found {
            Some(fields) => Ok(fields),
            None if required => Err(origin.error(format!("the required file {file:?} does not exist"))),
            None => {
                let problem = origin.error(format!("{file:?} does not exist, so nothing is included"));
                self.warnings.push(Problem { severity: Severity::Warning, ..problem });
                Ok(Fields::default())
            }
        }
    }
}

fn properties(file: &Path, text: &str) -> Result<Fields, Problem> {
    let mut fields = Fields::default();
    for entry in java::properties::parse(text) {
        let entry = entry.map_err(|error| Origin::new(file, error.0).error(error))?;
        let path: Vec<_> = entry.key.splitn(MAX_DEPTH, '.').map(str::to_owned).collect();
        fields.set(&path, Expression::text(&entry.value, Origin::new(file, entry.line)));
    }
    Ok(fields)
}

impl Parser<'_, '_> {
    fn root(&mut self) -> Result<Fields, Problem> {
        self.scanner.blank();
        let fields = if self.scanner.eat("{") { self.fields(Some("}")) } else { self.fields(None) }?;
        self.scanner.blank();
        if self.scanner.rest().is_empty() { Ok(fields) } else { Err(self.scanner.expected("the end of the file")) }
    }

    /// Parses members until `close`, or without one until the end of the file.
    fn members(
        &mut self,
        close: Option<&str>,
        mut member: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let start = self.scanner.origin();
        let mut separated = true;
        loop {
            self.scanner.blank();
            match close {
                Some(close) if self.scanner.eat(close) => return Ok(()),
                Some(close) if self.scanner.rest().is_empty() => return Err(brackets::missing(&start, close)),
                None if self.scanner.rest().is_empty() => return Ok(()),
                _ if !separated => return Err(self.scanner.expected("a comma or a new line")),
                _ => member(self)?,
            }
            separated = self.scanner.blank() | self.scanner.eat(",");
        }
    }

    fn fields(&mut self, close: Option<&str>) -> Result<Fields, Problem> {
        let mut fields = Fields::default();
        self.members(close, |parser| parser.field(&mut fields))?;
        Ok(fields)
    }

    fn field(&mut self, fields: &mut Fields) -> Result<(), Problem> {
        let after_include = self.scanner.rest().strip_prefix("include").map(str::trim_start);
        let starts = ["\"", "file(", "classpath(", "url(", "required("];
        if after_include.is_some_and(|rest| starts.iter().any(|start| rest.starts_with(start))) {
            fields.merge(self.include()?);
            return Ok(());
        }
        let origin = self.scanner.origin();
        let key = self.scanner.path()?;
        self.scanner.blank();
        let appends = self.scanner.eat("+=");
        if !(appends || self.scanner.eat(":") || self.scanner.eat("=") || self.scanner.rest().starts_with('{')) {
            return Err(origin.error(self.scanner.expected("`:`, `=` or `{` after the key").message));
        }
        self.scanner.blank();
        self.loader.path.extend_from_slice(&key);
        let mut value = self.nested(key.len())?;
        value.origin = origin;
        if appends {
            let earlier = Substitution { path: self.loader.path.clone(), scope: Vec::new(), optional: true };
            let origin = value.origin.clone();
            let at = |form| Expression { origin: origin.clone(), form };
            value = at(Form::Concatenation(vec![at(Form::Substitution(earlier)), at(Form::List(vec![value]))]));
        }
        self.loader.path.truncate(self.loader.path.len() - key.len());
        fields.set(&key, value);
        Ok(())
    }

    fn include(&mut self) -> Result<Fields, Problem> {
        let origin = self.scanner.origin();
        let mut opened = |token| {
            let found = self.scanner.eat(token);
            self.scanner.blank();
            found
        };
        opened("include");
        let required = opened("required(");
        if opened("url(") {
            return Err(origin.error("a URL cannot be included; put the file beside this one"));
        }
        let (is_file, is_resource) = (opened("file("), opened("classpath("));
        let name = self.scanner.quoted()?.ok_or_else(|| self.scanner.expected("a file's name in quotes"))?;
        for _ in [required, is_file, is_resource].iter().filter(|opened| **opened) {
            self.scanner.blank();
            if !self.scanner.eat(")") {
                return Err(self.scanner.expected("`)`"));
            }
        }
        let beside = origin.file.with_file_name(if is_resource { name.trim_start_matches('/') } else { &name });
        self.loader.include(if is_file { Path::new(&name) } else { &beside }, required, &origin)
    }

    /// Parses a value that lies `levels` deeper than the one around it.
    fn nested(&mut self, levels: usize) -> Result<Expression, Problem> {
        self.loader.depth += levels;
        if self.loader.depth > MAX_DEPTH {
            return Err(self.scanner.origin().error(format!("values nest over {MAX_DEPTH} deep")));
        }
        let value = self.concatenation();
        self.loader.depth -= levels;
        value
    }

    fn concatenation(&mut self) -> Result<Expression, Problem> {
        let origin = self.scanner.origin();
        let mut parts = vec![self.part()?.ok_or_else(|| self.scanner.expected("a value"))?];
        loop {
            let space = self.scanner.space();
            let Some(part) = self.part()? else { break };
            if !space.is_empty() {
                parts.push(Expression { origin: origin.clone(), form: Form::Space(space.to_owned()) });
            }
            parts.push(part);
        }
        let has = |test: fn(&Form) -> bool| parts.iter().any(|part| test(&part.form));
        if has(|form| matches!(form, Form::Object(_))) && has(|form| matches!(form, Form::Scalar(_) | Form::List(_))) {
            return Err(origin.error("an object is joined to another kind of value; is a comma or a quote missing?"));
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { Expression { origin, form: Form::Concatenation(parts) } })
    }

    fn part(&mut self) -> Result<Option<Expression>, Problem> {
        let origin = self.scanner.origin();
        let form = if self.scanner.eat("{") {
            Form::Object(self.fields(Some("}"))?)
        } else if self.scanner.eat("[") {
            let mut items = Vec::new();
            self.members(Some("]"), |parser| parser.nested(1).map(|item| items.push(item)))?;
            Form::List(items)
        } else if self.scanner.eat("${") {
            Form::Substitution(self.substitution()?)
        } else if let Some(text) = self.scanner.quoted()? {
            Form::Scalar(Kind::Text(text))
        } else {
            Form::Scalar(match self.scanner.unquoted() {
                "" => return Ok(None),
                "null" => Kind::Null,
                text if text == "true" || text == "false" || is_number(text) => Kind::Literal(text.to_owned()),
                text => Kind::Text(text.to_owned()),
            })
        };
        Ok(Some(Expression { origin, form }))
    }

    fn substitution(&mut self) -> Result<Substitution, Problem> {
        let optional = self.scanner.eat("?");
        self.scanner.space();
        let path = self.scanner.path()?;
        match self.scanner.eat("}") {
            true => Ok(Substitution { path, scope: self.scope.clone(), optional }),
            false => Err(self.scanner.expected("the `}` of a substitution")),
        }
    }
}
