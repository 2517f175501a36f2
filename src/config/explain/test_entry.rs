//! What a new test expects of an event, and the entry of `tests:` that says so.

use super::{Cell, Explanation, Outcome};
use crate::config::Config;
use crate::config::flume::Tree;
use crate::config::test_case::{ExpectedCell, GivenEvent};
use crate::event::{OwnedEvent, from_printable};

/// Of each, so that a test stays readable.
const MAX_HEADERS: usize = 12;
const MAX_CELLS: usize = 12;
const NAME_CHARACTERS: usize = 48;

pub(super) struct Expected {
    is_dropped: bool,
    /// The stage at which it is a dead letter.
    failed_at: Option<String>,
    /// Those that interceptors set.
    headers: Vec<(String, String)>,
    /// If they changed it.
    body: Option<String>,
    cells: Vec<ExpectedCell>,
    counters: Vec<ExpectedCell>,
}

impl Expected {
    pub fn of(explanation: &Explanation, before: &OwnedEvent) -> Self {
        let after = explanation.event.as_ref().unwrap_or(before);
        let changed = after.headers.keys().filter(|name| after.header(name) != before.header(name));
        Self {
            is_dropped: explanation.is_dropped(),
            failed_at: explanation.steps.iter().find(|it| it.outcome == Outcome::Failed).map(|it| it.stage.clone()),
            headers: changed.filter_map(|name| Some((name.clone(), after.header(name)?.to_owned()))).collect(),
            body: (after.body != before.body).then(|| after.body.text()),
            cells: explanation.cells.iter().map(expected_cell).collect(),
            counters: explanation.amounts().iter().map(expected_cell).collect(),
        }
    }

    /// Gives up what `other` does not have too, and returns whether the event ends in the same way.
    pub fn keep_common(&mut self, other: &Self) -> bool {
        self.headers.retain(|header| other.headers.contains(header));
        self.body.take_if(|body| other.body.as_ref() != Some(body));
        for (cells, others) in [(&mut self.cells, &other.cells), (&mut self.counters, &other.counters)] {
            cells.retain_mut(|cell| {
                let in_column =
                    others.iter().filter(|other| (&other.sink, &other.column) == (&cell.sink, &cell.column));
                let nearest = in_column.max_by_key(|other| (other.row == cell.row, other.value == cell.value));
                let Some(other) = nearest else { return false };
                cell.row.take_if(|row| other.row.as_ref() != Some(row));
                cell.value.take_if(|value| other.value.as_ref() != Some(value));
                true
            });
        }
        (self.is_dropped, &self.failed_at) == (other.is_dropped, &other.failed_at)
    }

    fn tree(&self, names_sinks: bool) -> Tree {
        let cell = |cell: &ExpectedCell| {
            let (sink, column) = (cell.sink.as_ref().filter(|_| names_sinks), Some(&cell.column));
            let parts =
                [("sink", sink), ("row", cell.row.as_ref()), ("column", column), ("value", cell.value.as_ref())];
            Tree::map(parts.into_iter().filter_map(|(key, text)| Some((key, Tree::text(text?)))))
        };
        let mut tree = Tree::empty();
        tree.set("dropped", self.is_dropped.then(|| Tree::text(true)));
        tree.set("deadLetter", self.failed_at.as_ref().map(Tree::text));
        tree.set("headers", texts(self.headers.iter().take(MAX_HEADERS).map(|(name, value)| (name, value))));
        tree.set("body", self.body.as_ref().map(Tree::text));
        tree.set("cells", Tree::list(self.cells.iter().take(MAX_CELLS).map(cell)));
        tree.set("counters", Tree::list(self.counters.iter().take(MAX_CELLS).map(cell)));
        tree
    }
}

fn expected_cell(Cell { address, value, .. }: &Cell) -> ExpectedCell {
    let readable = |spelled: &String| {
        let text = String::from_utf8(from_printable(spelled)).ok();
        text.filter(|text| !text.contains(char::is_control)).unwrap_or_else(|| spelled.clone())
    };
    let (row, column, value) = (Some(readable(&address.row)), readable(&address.column), Some(readable(value)));
    ExpectedCell { sink: Some(address.sink.clone()), table: None, row, column, value }
}

fn texts<'a>(entries: impl IntoIterator<Item = (&'a String, &'a String)>) -> Tree {
    Tree::map(entries.into_iter().map(|(key, text)| (&key[..], Tree::text(text))))
}

pub(super) fn entry(config: &Config, source: Option<&str>, given: &GivenEvent, expected: &[Expected]) -> Tree {
    let mut event = Tree::empty();
    event.set("headers", texts(&given.headers));
    event.set("body", Tree::text(&given.body));
    event.set("charset", given.charset.map(Tree::text));
    let mut entry = Tree::map([("name", Tree::text(name(config, given, expected)))]);
    entry.set("source", source.filter(|_| config.sources.len() > 1).map(Tree::text));
    entry.set("events", Tree::list([event]));
    entry.set("expect", Tree::list(expected.iter().map(|it| it.tree(config.sinks.len() > 1))));
    entry
}

/// Says what happens to which event, and is no other test's.
fn name(config: &Config, given: &GivenEvent, expected: &[Expected]) -> String {
    let verb = match expected {
        [Expected { is_dropped: true, .. }] => "drops",
        [Expected { failed_at: Some(_), .. }] => "makes a dead letter of",
        _ => "takes",
    };
    let words = given.body.split(|it: char| it.is_whitespace() || it.is_control()).filter(|word| !word.is_empty());
    let body = words.take(NAME_CHARACTERS).collect::<Vec<_>>().join(" ");
    let name = match body.char_indices().nth(NAME_CHARACTERS) {
        _ if body.is_empty() => format!("{verb} an event with no body"),
        Some((end, _)) => format!("{verb} {}…", &body[..end]),
        None => format!("{verb} {body}"),
    };
    let mut candidates = [name.clone()].into_iter().chain((2..).map(|number| format!("{name} ({number})")));
    candidates.find(|name| config.tests.iter().all(|test| test.name != *name)).expect("some number is free")
}
