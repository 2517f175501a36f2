//! Reads the recorded cases, and compares our results with theirs.

use base64::prelude::*;
use millrace::event::{Arena, Body, Charset, Event};
use millrace::options::{Document, Environment, Node, Place, Reader, Section};
use serde_json::{Value, json};

/// Runs each of the `count` cases in `lines`, and fails with a list of those whose result is not Flume's.
///
/// `stated` has our result, by name, wherever it is another: for every case with `differs`, and for those under the
/// README's general rules. There, the text of an `error` or `config_error` is a part of our message.
pub fn check(lines: &str, count: usize, stated: &[(&str, Value)], run: impl Fn(&Value) -> Value) {
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(cases.len(), count, "the number of cases");
    for (name, _) in stated {
        assert!(cases.iter().any(|case| case["name"] == *name), "no case is named {name}");
    }
    let mut failures = Vec::new();
    for case in &cases {
        let (name, flume, ours) = (&case["name"], &case["flume"], run(case));
        let expected = match stated.iter().find(|(other, _)| name == other) {
            Some((_, result)) => (!agree(&ours, result, true)).then(|| result.to_string()),
            None if case.get("differs").is_some() => Some(format!("a stated result, under {}", case["differs"])),
            None => (!agree(&ours, flume, false)).then(|| flume.to_string()),
        };
        failures.extend(expected.map(|expected| format!("{name}\n  expected {expected}\n  found    {ours}")));
    }
    assert!(failures.is_empty(), "{} of {count} cases failed:\n{}", failures.len(), failures.join("\n"));
}

fn agree(ours: &Value, expected: &Value, compare_messages: bool) -> bool {
    if let (Value::Array(ours), Value::Array(expected)) = (ours, expected) {
        return ours.len() == expected.len()
            && ours.iter().zip(expected).all(|(ours, expected)| agree(ours, expected, compare_messages));
    }
    let messages = ["error", "config_error"].iter().find_map(|key| ours[key].as_str().zip(expected[key].as_str()));
    messages.map_or(ours == expected, |(ours, expected)| !compare_messages || ours.contains(expected))
}

/// Builds something from options, or gives the `config_error`.
pub fn load<T>(
    root: Node,
    environment: &dyn Environment,
    build: impl FnOnce(&Section<'_>) -> Option<T>,
) -> Result<T, Value> {
    let locate = Box::new(|path: &_| Place { file: "case".into(), line: None, key: ToString::to_string(path) });
    let document = Document { root, locate };
    let reader = Reader::new(&document, environment);
    let built = build(&reader.root());
    let report = reader.finish();
    if report.has_errors() {
        return Err(json!({"config_error": report.to_string()}));
    }
    Ok(built.expect("a builder that gives up reports why"))
}

/// The results of `run` for each of the case's `input` events.
pub fn each_input<'a>(case: &'a Value, arena: &'a Arena, run: impl FnMut(Event<'a>) -> Value) -> Value {
    let event = |input: &'a Value| {
        let headers = input["headers"].as_object().unwrap().iter();
        let body = match input["body_base64"].as_str() {
            Some(text) => Body::new(arena.alloc_slice_copy(&BASE64_STANDARD.decode(text).unwrap()), Charset::Utf8),
            None => Body::Text(input["body"].as_str().unwrap()),
        };
        Event::new(headers.filter_map(|(name, value)| Some((&name[..], value.as_str()?))), body)
    };
    case["input"].as_array().unwrap().iter().map(event).map(run).collect()
}

/// Flume's flat options, as names and values.
pub fn flat_options(options: &Value) -> impl Iterator<Item = (&str, &str)> + Clone {
    options.as_object().unwrap().iter().map(|(name, value)| (&name[..], value.as_str().unwrap()))
}

pub fn mapping<'a>(options: impl IntoIterator<Item = (&'a str, &'a str)>) -> Node {
    Node::Map(options.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
}
