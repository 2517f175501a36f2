use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;

use super::{Node, Section, nearest};
use crate::process::panics;

/// The types that a `type:` key can name. Each builds a `T` from its own options and a context `C`.
pub struct Catalog<T, C> {
    kind: &'static str,
    types: Vec<Type<T, C>>,
}

type Build<T, C> = Box<dyn Fn(&Section<'_>, &C) -> Option<T> + Send + Sync>;

pub struct Type<T, C> {
    /// Our name, then Flume's aliases and class names.
    pub names: Vec<&'static str>,
    /// Describes the options.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    build: Build<T, C>,
}

impl<T, C> Catalog<T, C> {
    /// `kind` is what messages call a member, such as "interceptor".
    pub fn new(kind: &'static str) -> Self {
        Self { kind, types: Vec::new() }
    }

    /// `build` reports its problems to the section, and returns `None` if it cannot go on. A later type hides an
    /// earlier one of the same name.
    pub fn register<Options: DeserializeOwned + JsonSchema>(
        &mut self,
        names: &[&'static str],
        build: impl Fn(Options, &Section<'_>, &C) -> Option<T> + Send + Sync + 'static,
    ) {
        let build = Box::new(move |section: &Section<'_>, context: &C| build(section.read()?, section, context));
        self.types.push(Type { names: names.to_vec(), schema: Options::json_schema, build });
    }

    pub fn types(&self) -> &[Type<T, C>] {
        &self.types
    }

    pub fn find(&self, name: &str) -> Option<&Type<T, C>> {
        self.named(name).next_back()
    }

    /// Whether the type that `name` finds hides an earlier one.
    pub fn is_replaced(&self, name: &str) -> bool {
        self.named(name).count() > 1
    }

    fn named(&self, name: &str) -> impl DoubleEndedIterator<Item = &Type<T, C>> {
        self.types.iter().filter(|found| found.names.iter().any(|known| known.eq_ignore_ascii_case(name.trim())))
    }

    /// Builds what `section` describes, and returns our name for its type with it.
    pub fn build(&self, section: &Section<'_>, default: Option<&str>, context: &C) -> Option<(&'static str, T)> {
        let names = || self.types.iter().map(|known| known.names[0]);
        let all = || names().collect::<Vec<_>>().join(", ");
        // A bare name is short for a mapping with only a `type`.
        let (type_key, section) = match section.node() {
            Node::Text(_) => (section.clone(), &section.emptied()),
            _ => (section.get("type"), section),
        };
        let Some(name) = type_key.node().as_text().or(default.filter(|_| type_key.is_absent())) else {
            return section.fail(format!("expected a mapping whose `type` is one of {}", all()));
        };
        let Some(found) = self.find(name) else {
            let nearest = nearest(name, names()).unwrap_or_default();
            return type_key.fail(format!("unknown {} {name:?}; the nearest is `{nearest}`, of {}", self.kind, all()));
        };
        // A plug-in that panics on its options must refuse one configuration, not end the process.
        let built = panics::contain(|| (found.build)(&section.sharing(&["type"]), context));
        Some((found.names[0], built.unwrap_or_else(|| section.fail(format!("the {} panicked", self.kind)))?))
    }
}
