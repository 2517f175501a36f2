//! Builds a tree, and where each of its values was written, from the parser's events.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, StructureStyle, Tag};

use super::{Fault, syntax};
use crate::options::{Node, Path, Step};

/// These bound what aliases may expand to.
const MAX_VALUES: usize = 200_000;
const MAX_DEPTH: usize = 128;

pub struct Parsed {
    pub root: Node,
    pub position: Position,
    /// Keys that a mapping has twice. The first counts.
    pub repeats: Vec<Fault>,
}

/// Where a value was written. For an alias, all but the line are its anchor's.
#[derive(Debug, Clone, Default)]
pub struct Position {
    /// That of its key, if it has one.
    line: usize,
    /// With its quotes or brackets.
    pub bytes: Range<usize>,
    /// Whether it is a list or a mapping in brackets.
    pub is_flow: bool,
    pub is_alias: bool,
    children: HashMap<Step, Position>,
}

impl Position {
    pub fn get(&self, step: &Step) -> Option<&Self> {
        self.children.get(step)
    }

    /// The line of the value at `path`, or else of the nearest one around it.
    pub(super) fn line_of(&self, path: &Path) -> Option<usize> {
        let inwards = path.0.iter().scan(self, |position, step| {
            *position = position.get(step)?;
            Some(position.line)
        });
        inwards.last()
    }
}

#[derive(Clone, Default)]
struct Value {
    node: Node,
    position: Position,
    /// What a copy of it takes from the budget.
    cost: usize,
    depth: usize,
}

struct Builder<'t> {
    text: &'t str,
    events: Parser<'t, StrInput<'t>>,
    anchors: HashMap<usize, Value>,
    repeats: Vec<Fault>,
    /// What is left for copies.
    budget: usize,
    /// Where the last thing that was read ends.
    end: usize,
}

pub fn parse(text: &str) -> Result<Parsed, Fault> {
    let (anchors, repeats, end) = Default::default();
    let budget = MAX_VALUES + 2 * text.len() / 8;
    let mut builder = Builder { text, events: syntax::events(text), anchors, repeats, budget, end };
    let mut root = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::DocumentStart(..), span) if root.is_some() => {
                return Err(Fault::new(span.start.line(), "a second document begins here, and a file holds one"));
            }
            (event, span) if event.is_node() => root = Some(builder.value(event, span, false)?),
            _ => {}
        }
    }
    let Value { node, position, .. } = root.unwrap_or_default();
    Ok(Parsed { root: node, position, repeats: builder.repeats })
}

impl<'t> Builder<'t> {
    fn next(&mut self) -> Result<(Event<'t>, Span), Fault> {
        let next = self.events.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        next.map_err(|error| syntax::fault_of(self.text, &error))
    }

    /// Reads the value that begins with `event`. With `null_is_text`, the word `null` is not taken for nothing.
    fn value(&mut self, event: Event<'t>, span: Span, null_is_text: bool) -> Result<Value, Fault> {
        let (line, bytes) = (span.start.line(), span.byte_range().unwrap_or_default());
        let written = self.text[bytes.clone()].trim_end();
        // A value that was left out has an empty span somewhere after its colon, or that of the colon.
        let is_left_out = matches!((&event, written), (Event::Scalar(..), "" | ":"));
        let start = if is_left_out { self.text[..bytes.end].trim_end().len() } else { bytes.start };
        self.end = if written.is_empty() { self.end } else { bytes.start + written.len() };
        let (mut value, anchor, tag) = match event {
            Event::Alias(anchor) => return self.copy(anchor, line),
            Event::Scalar(text, style, anchor, tag) => {
                let is_null = style == ScalarStyle::Plain
                    && tag.as_ref().is_none_or(|tag| tag.suffix() == "null")
                    && (matches!(&*text, "" | "~") || matches!(&*text, "null" | "Null" | "NULL") && !null_is_text);
                let (cost, node) = (1 + text.len() / 8, if is_null { Node::Null } else { Node::Text(text.into()) });
                (Value { node, cost, ..Value::default() }, anchor, tag)
            }
            Event::SequenceStart(style, anchor, tag) => (self.list(style)?, anchor, tag),
            Event::MappingStart(style, anchor, tag) => (self.mapping(style)?, anchor, tag),
            _ => return Err(Fault::new(line, "expected a value")),
        };
        if tag.as_deref().is_some_and(|tag| !Tag::is_yaml_core_schema(tag)) {
            let line = span.tag_start().map_or(line, |start| start.line());
            return Err(Fault::new(line, "expected a value with no tag (put text that starts with ! in quotes)"));
        } else if value.depth > MAX_DEPTH {
            return Err(Fault::new(line, format!("values nest over {MAX_DEPTH} deep")));
        }
        (value.position.line, value.position.bytes) = (line, start..self.end.max(start));
        if anchor > 0 {
            self.spend(value.cost, line)?;
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn copy(&mut self, anchor: usize, line: usize) -> Result<Value, Fault> {
        let value = self.anchors.get(&anchor).ok_or_else(|| Fault::new(line, "this alias is inside its own anchor"))?;
        let mut value = value.clone();
        (value.position.line, value.position.is_alias) = (line, true);
        self.spend(value.cost, line).map(|()| value)
    }

    fn spend(&mut self, cost: usize, line: usize) -> Result<(), Fault> {
        let rest = self.budget.checked_sub(cost);
        self.budget = rest.ok_or_else(|| Fault::new(line, "aliases expand to too large a document"))?;
        Ok(())
    }

    /// The first event of a list's or a mapping's next member.
    fn member(&mut self, style: StructureStyle) -> Result<Option<(Event<'t>, Span)>, Fault> {
        let (event, span) = self.next()?;
        if event.is_node() {
            return Ok(Some((event, span)));
        }
        // The span of a closing bracket may reach over a comment after it.
        let start = span.start.byte_offset().unwrap_or_default();
        if style == StructureStyle::Flow && self.text[start..].starts_with([']', '}']) {
            self.end = start + 1;
        }
        Ok(None)
    }

    fn list(&mut self, style: StructureStyle) -> Result<Value, Fault> {
        let (mut list, mut items) = (Value::collection(style), Vec::new());
        while let Some((event, span)) = self.member(style)? {
            items.push(list.adopt(Step::Index(items.len()), self.value(event, span, false)?));
        }
        Ok(Value { node: Node::List(items), ..list })
    }

    fn mapping(&mut self, style: StructureStyle) -> Result<Value, Fault> {
        let (mut mapping, mut entries, mut parents) = (Value::collection(style), Vec::new(), Vec::new());
        let mut lines = HashMap::new();
        while let Some((event, span)) = self.member(style)? {
            let (line, is_plain) = (span.start.line(), matches!(event, Event::Scalar(_, ScalarStyle::Plain, ..)));
            let Node::Text(key) = self.value(event, span, true)?.node else {
                return Err(Fault::new(line, "expected a key; put text that starts with { or [ in quotes"));
            };
            let (event, span) = self.next()?;
            // Bare words below their key are most likely an entry that lacks its colon, so their own line counts.
            let is_words = matches!(&event, Event::Scalar(text, ScalarStyle::Plain, ..) if text.contains(' '));
            // `type: null` names a sink, whatever YAML makes of the word.
            let mut value = self.value(event, span, key == "type")?;
            value.position.line = if is_words { value.position.line } else { line };
            if let Some(first) = lines.get(&key) {
                self.repeats
                    .push(Fault::new(line, format!("the key {key:?} is repeated; it is first on line {first}")));
                continue;
            }
            lines.insert(key.clone(), line);
            if key == "<<" && is_plain {
                parents = value.into_parents();
            } else {
                entries.push((key.clone(), mapping.adopt(Step::Key(key), value)));
            }
        }
        for Value { node, mut position, cost, depth } in parents {
            let Node::Map(inherited) = node else { return Err(Fault::new(position.line, "<< takes mappings")) };
            (mapping.cost, mapping.depth) = (mapping.cost + cost, mapping.depth.max(depth));
            for (key, node) in inherited {
                if let Some((step, child)) = position.children.remove_entry(&Step::Key(key.clone()))
                    && !mapping.position.children.contains_key(&step)
                {
                    mapping.position.children.insert(step, child);
                    entries.push((key, node));
                }
            }
        }
        Ok(Value { node: Node::Map(entries), ..mapping })
    }
}

impl Value {
    fn collection(style: StructureStyle) -> Self {
        let position = Position { is_flow: style == StructureStyle::Flow, ..Position::default() };
        Self { node: Node::Null, position, cost: 1, depth: 1 }
    }

    /// Takes in all of `child` but its node.
    fn adopt(&mut self, step: Step, child: Self) -> Node {
        let key_cost = if let Step::Key(key) = &step { 1 + key.len() / 8 } else { 0 };
        (self.cost, self.depth) = (self.cost + key_cost + child.cost, self.depth.max(child.depth + 1));
        self.position.children.insert(step, child.position);
        child.node
    }

    /// What `<<` merges: the items of a list, or else the value itself.
    fn into_parents(mut self) -> Vec<Self> {
        let Node::List(items) = self.node else { return vec![self] };
        let cost = self.cost.div_ceil(items.len().max(1));
        let parent = |(index, node)| {
            let position = self.position.children.remove(&Step::Index(index)).unwrap_or_default();
            Self { node, position, cost, depth: self.depth }
        };
        items.into_iter().enumerate().map(parent).collect()
    }
}
