//! The keys below `kafka`, whose parts may be nested or joined by dots.

use std::collections::BTreeMap;

use crate::options::{Node, Section};

pub struct Keys<'a> {
    pub section: Section<'a>,
    left: BTreeMap<String, Section<'a>>,
}

impl<'a> Keys<'a> {
    pub fn of(section: Section<'a>) -> Self {
        let (mut left, mut nested) = (BTreeMap::new(), vec![(String::new(), section.clone())]);
        while let Some((prefix, mapping)) = nested.pop() {
            for (name, value) in mapping.entries() {
                let name = format!("{prefix}{}", name.to_ascii_lowercase());
                match value.node() {
                    Node::Map(_) => nested.push((name + ".", value)),
                    Node::Null => {}
                    _ => left.insert(name, value).iter().for_each(|earlier| earlier.error("this is set twice")),
                }
            }
        }
        Self { section, left }
    }

    /// The value, with commas between the items of a list, and where it is.
    pub fn take(&mut self, name: &str) -> Option<(String, Section<'a>)> {
        let section = self.left.remove(name)?;
        let items: Vec<_> = section.items().iter().filter_map(|item| item.node().as_text()).map(str::trim).collect();
        Some((items.join(","), section))
    }

    /// Warns of those that nothing took.
    pub fn finish(self) {
        self.left
            .values()
            .for_each(|section| section.warn("ignored: docs/reference/kafka.md lists the properties that apply"));
    }
}
