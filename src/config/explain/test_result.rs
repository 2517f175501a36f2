//! Runs the configuration's `tests:`.

use serde::Serialize;

use super::{Cell, ExplainInput, Explanation, explain, unlogged};
use crate::config::Config;
use crate::config::test_case::{Expectation, ExpectedCell, TestCase};
use crate::event::{Arena, Identity, printable};
use crate::process::machine::without_chance;
use crate::sources::Request;

const NOTHING: &str = "nothing";

#[derive(Debug, Serialize)]
pub struct TestResult {
    pub name: String,
    pub passed: bool,
    pub differences: Vec<Difference>,
}

/// Values are quoted, and so are on one line.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub subject: String,
    pub expected: String,
    pub actual: String,
}

/// Interceptors that count events count the tests' too, so `config` should not be one that serves.
pub fn run_tests(config: &Config) -> Vec<TestResult> {
    let test_result = |test: &TestCase| {
        let differences = run(config, test);
        TestResult { name: test.name.clone(), passed: differences.is_empty(), differences }
    };
    unlogged(|| without_chance(|| config.tests.iter().map(test_result).collect()))
}

impl TestResult {
    /// The first difference, on one line.
    pub fn failure_message(&self) -> Option<String> {
        let Difference { subject, expected, actual } = self.differences.first()?;
        Some(format!("the test {:?} fails: {subject}: expected {expected}, found {actual}", self.name))
    }
}

fn difference(subject: impl ToString, expected: impl ToString, actual: impl ToString) -> Difference {
    Difference { subject: subject.to_string(), expected: expected.to_string(), actual: actual.to_string() }
}

fn run(config: &Config, test: &TestCase) -> Vec<Difference> {
    let (options, arena) = (&test.options, Arena::new());
    let given = match &options.request {
        Some(body) => ExplainInput::Request(Request {
            body: body.as_bytes(),
            content_type: options.content_type.as_deref(),
            query: options.query.as_deref(),
        }),
        None => match options.events.iter().map(|event| event.borrow(&arena)).collect() {
            Ok(events) => ExplainInput::Events { events, first_interceptor: 0 },
            Err(error) => return vec![difference("events", "bodies that fit their charsets", format!("that {error}"))],
        },
    };
    let first = Identity { accepted_at: test.accepted_at, ..Identity::default() };
    match explain(config, &config.sources[test.source], given, first, options.expect.len()) {
        Err(refusal) => vec![difference("request", "that it is taken", format!("that {refusal}"))],
        Ok((_, count)) if count != options.expect.len() as u64 => {
            vec![difference("number of events", options.expect.len(), count)]
        }
        Ok((explanations, _)) => (1..)
            .zip(options.expect.iter().zip(&explanations))
            .flat_map(|(number, (expected, explanation))| {
                let place = move |found: Difference| Difference {
                    subject: format!("event {number}, {}", found.subject),
                    ..found
                };
                compare(expected, explanation).into_iter().map(place)
            })
            .collect(),
    }
}

fn compare(expected: &Expectation, explanation: &Explanation) -> Vec<Difference> {
    let has_expected_outcome = expected.dropped == explanation.is_dropped()
        && match (expected.dead_letter(), &explanation.error) {
            (Some(part), Some(error)) => error.contains(part),
            (part, error) => part.is_none() && error.is_none(),
        };
    if !has_expected_outcome {
        return vec![difference("outcome", expected_outcome(expected), outcome(explanation))];
    }
    let quoted = |text: Option<&str>| text.map_or(NOTHING.into(), |text| format!("{text:?}"));
    let mut differences = Vec::new();
    for (name, value) in &expected.headers {
        let actual = explanation.event.as_ref().and_then(|event| event.header(name));
        if actual != value.as_deref() {
            differences.push(difference(format!("header {name:?}"), quoted(value.as_deref()), quoted(actual)));
        }
    }
    let body = explanation.event.as_ref().map(|event| event.body.text());
    if expected.body.is_some() && expected.body != body {
        differences.push(difference("body", quoted(expected.body.as_deref()), quoted(body.as_deref())));
    }
    let amounts = explanation.amounts();
    for (kind, expected, actual) in
        [("cell", &expected.cells, &explanation.cells), ("counter", &expected.counters, &amounts)]
    {
        match expected.as_deref() {
            Some([]) if !actual.is_empty() => {
                differences.push(difference(format!("{kind}s"), NOTHING, columns(kind, actual)))
            }
            cells => differences.extend(cells.into_iter().flatten().flat_map(|cell| compare_cell(kind, cell, actual))),
        }
    }
    differences
}

fn expected_outcome(expected: &Expectation) -> String {
    match expected.dead_letter() {
        Some("") => "a dead letter".into(),
        Some(part) => format!("a dead letter with {part:?}"),
        None if expected.dropped => "a drop".into(),
        None => "that it passes".into(),
    }
}

fn outcome(explanation: &Explanation) -> String {
    match (&explanation.error, explanation.steps.last()) {
        (Some(error), _) => format!("a dead letter at {error}"),
        (None, Some(last)) if explanation.is_dropped() => format!("a drop at {}", last.stage),
        _ => "that it passes".into(),
    }
}

fn columns(kind: &str, cells: &[Cell]) -> String {
    match &cells.iter().map(|cell| &cell.address.column[..]).collect::<Vec<_>>()[..] {
        [] => format!("no {kind}s"),
        columns => format!("the {kind}s {}", columns.join(", ")),
    }
}

/// Text may be written as it is, or as HBase's shell spells it.
fn spells(expected: &str, actual: &str) -> bool {
    expected == actual || printable(expected.as_bytes()) == actual
}

/// How the nearest cell in the expected column differs.
fn compare_cell(kind: &str, expected: &ExpectedCell, cells: &[Cell]) -> Vec<Difference> {
    let subject = format!("{kind} {:?}", expected.column);
    let differences = |Cell { address, value, .. }: &Cell| {
        let parts = [
            ("sink", &expected.sink, &address.sink),
            ("table", &expected.table, &address.table),
            ("row", &expected.row, &address.row),
            ("value", &expected.value, value),
        ];
        let differing = parts.into_iter().filter_map(|(part, expected, actual)| {
            let expected = expected.as_ref().filter(|expected| !spells(expected, actual))?;
            let expected = printable(expected.as_bytes()).replace(r"\x5Cx", r"\x");
            Some(difference(format!("{subject}, {part}"), format!("\"{expected}\""), format!("\"{actual}\"")))
        });
        differing.collect::<Vec<_>>()
    };
    let in_column = cells.iter().filter(|cell| spells(&expected.column, &cell.address.column));
    in_column
        .map(differences)
        .min_by_key(Vec::len)
        .unwrap_or_else(|| vec![difference(&subject, "one", columns(kind, cells))])
}
