use crate::config::variables::escape_variables;
use crate::options::{Document, Node, Path, Place, Step};

/// A configuration in the shape of our YAML, whose values know the properties that they came from.
#[derive(Debug, Clone)]
pub struct Tree {
    pub(super) value: Value,
    place: Option<Place>,
}

#[derive(Debug, Clone)]
pub(super) enum Value {
    /// `portable` is how YAML spells `text`: it may refer to variables.
    Text {
        text: String,
        portable: String,
    },
    List(Vec<Tree>),
    Map(Vec<(String, Tree)>),
}

impl Tree {
    pub(in crate::config) fn text(text: impl ToString) -> Self {
        let text = text.to_string();
        Self::spelled(&text, &escape_variables(&text))
    }

    pub(super) fn spelled(text: &str, portable: &str) -> Self {
        Self { value: Value::Text { text: text.into(), portable: portable.into() }, place: None }
    }

    pub(in crate::config) fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self { value: Value::List(items.into_iter().collect()), place: None }
    }

    pub(in crate::config) fn map<'k>(entries: impl IntoIterator<Item = (&'k str, Self)>) -> Self {
        let entries = entries.into_iter().map(|(key, tree)| (key.to_owned(), tree));
        Self { value: Value::Map(entries.collect()), place: None }
    }

    pub(in crate::config) fn empty() -> Self {
        Self::map([])
    }

    pub(super) fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    /// The text and its spelling in YAML.
    pub(super) fn as_text(&self) -> Option<(&str, &str)> {
        if let Value::Text { text, portable } = &self.value { Some((text, portable)) } else { None }
    }

    pub(super) fn entries(&self) -> &[(String, Self)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub(super) fn get(&self, key: &str) -> Option<&Self> {
        self.entries().iter().find(|(name, _)| name == key).map(|(_, tree)| tree)
    }

    /// Sets a key of a mapping, unless there is nothing to put there.
    pub(in crate::config) fn set(&mut self, key: &str, tree: impl Into<Option<Self>>) {
        let tree = tree.into().filter(|tree| match &tree.value {
            Value::Text { .. } => true,
            Value::List(items) => !items.is_empty(),
            Value::Map(entries) => !entries.is_empty(),
        });
        if let (Value::Map(entries), Some(tree)) = (&mut self.value, tree) {
            match entries.iter_mut().find(|(name, _)| name == key) {
                Some((_, old)) => *old = tree,
                None => entries.push((key.to_owned(), tree)),
            }
        }
    }

    /// Sets the keys of `other`, and merges the mappings that both have.
    pub(super) fn merge(&mut self, other: &Self) {
        for (key, tree) in other.entries() {
            let mut merged = self.get(key).filter(|own| !own.entries().is_empty()).unwrap_or(tree).clone();
            merged.merge(tree);
            self.set(key, merged);
        }
    }

    pub(super) fn remove(&mut self, key: &str) -> Option<Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        Some(entries.remove(entries.iter().position(|(name, _)| name == key)?).1)
    }

    /// Shows `change` every value, outermost first, with the keys that lead to it.
    pub(super) fn edit(&mut self, keys: &[&str], change: &mut impl FnMut(&[&str], &mut Self)) {
        change(keys, self);
        match &mut self.value {
            Value::Text { .. } => {}
            Value::List(items) => items.iter_mut().for_each(|item| item.edit(keys, change)),
            Value::Map(entries) => {
                entries.iter_mut().for_each(|(key, tree)| tree.edit(&[keys, &[key]].concat(), change))
            }
        }
    }

    /// Replaces a text, if `change` has another for it. It then refers to no variable.
    pub(super) fn replace(&mut self, change: impl FnOnce(&str) -> Option<String>) {
        if let Some(changed) = self.as_text().and_then(|(text, _)| change(text)) {
            self.value = Self::text(changed).value;
        }
    }

    /// Flume finds a relative path from its working directory, and not beside the configuration.
    pub(super) fn resolve_as_flume(&mut self) {
        self.replace(|path| {
            Some(format!("{}/{path}", std::env::current_dir().ok().filter(|_| !path.starts_with('/'))?.display()))
        });
    }

    pub(super) fn node(&self) -> Node {
        match &self.value {
            Value::Text { text, .. } => Node::Text(text.clone()),
            Value::List(items) => Node::List(items.iter().map(Self::node).collect()),
            Value::Map(entries) => Node::Map(entries.iter().map(|(key, tree)| (key.clone(), tree.node())).collect()),
        }
    }

    pub fn into_document(self) -> Document {
        Document { root: self.node(), locate: Box::new(move |path| self.locate(path)) }
    }

    fn locate(&self, path: &Path) -> Place {
        let inwards = path.0.iter().scan(self, |tree, step| {
            *tree = match (step, &tree.value) {
                (Step::Key(key), _) => tree.get(key)?,
                (Step::Index(index), Value::List(items)) => items.get(*index)?,
                _ => return None,
            };
            Some(*tree)
        });
        [self].into_iter().chain(inwards).filter_map(|tree| tree.place.as_ref()).last().cloned().unwrap_or_default()
    }
}
