use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::rc::Rc;

use crate::java;
use crate::options::{self, Node, Place, Problem, Step};

/// Where something was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub file: Rc<Path>,
    pub line: usize,
}

/// A value with its substitutions made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Value {
    pub origin: Origin,
    pub kind: Kind,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Null,
    Text(String),
    /// An unquoted number or boolean, as it was written.
    Literal(String),
    List(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

impl Origin {
    pub fn new(file: &Path, line: usize) -> Self {
        Self { file: file.into(), line }
    }

    pub fn place(&self, key: String) -> Place {
        Place { file: self.file.display().to_string(), line: Some(self.line), key }
    }

    pub fn error(&self, message: impl ToString) -> Problem {
        Problem::error(self.place(String::new()), message)
    }
}

impl Value {
    /// The member of an object under `key`, in any letter case, as [`config::Section::get`] finds it.
    pub fn get(&self, key: &str) -> Option<&Self> {
        let Kind::Object(members) = &self.kind else { return None };
        members.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    pub fn to_node(&self) -> Node {
        match &self.kind {
            Kind::Null => Node::Null,
            Kind::Text(text) | Kind::Literal(text) => Node::Text(text.clone()),
            Kind::List(items) => Node::List(items.iter().map(Self::to_node).collect()),
            Kind::Object(members) => Node::Map(members.iter().map(|(key, it)| (key.clone(), it.to_node())).collect()),
        }
    }

    /// Where the value at `path` was written, or else the nearest one around it. The line says which command is
    /// meant, so the key is only the part of the path that follows the last list.
    pub fn locate(&self, path: &options::Path) -> Place {
        let mut value = self;
        for step in &path.0 {
            let inner = match (step, &value.kind) {
                (Step::Key(key), Kind::Object(members)) => members.get(key),
                (Step::Index(index), Kind::List(items)) => items.get(*index),
                _ => None,
            };
            let Some(inner) = inner else { break };
            value = inner;
        }
        let before_last = &path.0[..path.0.len().saturating_sub(1)];
        let start = before_last.iter().rposition(|step| matches!(step, Step::Index(_))).map_or(0, |index| index + 1);
        value.origin.place(options::Path(path.0[start..].to_vec()).to_string())
    }
}

/// As Java prints the value: `1.50` is `1.5`, and a list is `[a, b]`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (open, parts, close): (_, Vec<_>, _) = match &self.kind {
            Kind::Null => return f.write_str("null"),
            Kind::Text(text) => return f.write_str(text),
            Kind::Literal(text) => {
                return match (text.parse::<i64>(), text.parse::<f64>()) {
                    (Ok(whole), _) => write!(f, "{whole}"),
                    (_, Ok(number)) if number == (number as i64) as f64 => write!(f, "{}", number as i64),
                    (_, Ok(number)) => f.write_str(&java::text::double(number)),
                    _ => f.write_str(text),
                };
            }
            Kind::List(items) => ('[', items.iter().map(Self::to_string).collect(), ']'),
            Kind::Object(members) => ('{', members.iter().map(|(key, value)| format!("{key}={value}")).collect(), '}'),
        };
        write!(f, "{open}{}{close}", parts.join(", "))
    }
}
