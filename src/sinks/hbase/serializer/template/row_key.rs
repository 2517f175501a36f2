//! A row key, in one part or several.

use super::value::Value;
use crate::options::{Node, Section};
use crate::pipeline::template::{Buffer, Input, RenderError, Renderer, Template};
use crate::sinks::hbase::serializer::Refusal;

pub(super) struct RowKey(Vec<Value>);

impl From<Template> for RowKey {
    fn from(template: Template) -> Self {
        Self(vec![template.into()])
    }
}

impl RowKey {
    pub fn read(section: &Section<'_>) -> Option<Self> {
        let parts: Vec<_> = match section.node() {
            Node::List(parts) if parts.is_empty() => return section.fail("a row key needs at least one part"),
            Node::List(_) => section.items().iter().map(Value::read).collect(),
            _ => vec![Value::read(section)],
        };
        parts.into_iter().collect::<Option<_>>().map(Self)
    }

    pub fn templates(&self) -> impl Iterator<Item = &Template> + Clone {
        self.0.iter().map(|part| &part.template)
    }

    pub fn render<'r, 'a: 'r>(&'r self, renderer: &Renderer<'r, 'a>, input: &Input<'a>) -> Result<&'r [u8], Refusal> {
        let part = |part: &'r Value| match renderer.render(&part.template) {
            Ok(text) => part.encode(text, input.arena).map_err(|unfit| unfit.refusal("a part of the row key")),
            Err(RenderError::NoHeader(name)) => {
                Err(Refusal::Unmapped(format!("the row key needs the header {name:?}")))
            }
            Err(RenderError::Unusable(unusable)) => Err(unusable.into()),
        };
        if let [only] = &self.0[..] {
            return part(only);
        }
        let mut key = Buffer::with_capacity_in(64, input.arena);
        self.0.iter().try_for_each(|it| part(it).map(|bytes| key.extend_from_slice_copy(bytes)))?;
        Ok(key.into_bump_slice())
    }
}
