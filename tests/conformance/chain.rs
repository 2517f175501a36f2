//! Runs the cases that pass events through interceptors.

use std::io;
use std::path::{Path, PathBuf};

use millrace::event::Arena;
use millrace::interceptor::{Context, Registry, Stop};
use millrace::options::{Environment, Node};
use serde_json::{Value, json};

use crate::cases::{self, flat_options, mapping};

/// When the events are accepted: 2024-06-01T00:00:00Z.
pub const NOW: i64 = 1_717_200_000_000;

/// See [`cases::check`]. A result is `{config_error}`, or for each input the event, `null` or `{error}`.
pub fn check(lines: &str, count: usize, stated: &[(&str, Value)]) {
    let registry = Registry::default();
    cases::check(lines, count, stated, |case| run(case, &registry).unwrap_or_else(|config_error| config_error));
}

fn run(case: &Value, registry: &Registry) -> Result<Value, Value> {
    let links = case["interceptors"].as_array().unwrap().iter().map(|options| {
        let file = MorphlineFile(options["morphline"].as_str());
        cases::load(nest(options), &file, |section| registry.interceptors.build(section, None, registry))
    });
    let chain = links.collect::<Result<Vec<_>, _>>()?;
    let arena = Arena::new();
    let context = Context::new(&arena, NOW);
    Ok(cases::each_input(case, &arena, |mut event| {
        match chain.iter().try_for_each(|(_, link)| link.intercept(&mut event, &context)) {
            Ok(()) => {
                // Flume's events have bytes, and no charset.
                let mut event = millrace::event::OwnedEvent::from(&event);
                event.body.body_charset = None;
                json!(event)
            }
            Err(Stop::Drop) => Value::Null,
            Err(Stop::Fail(reason)) => json!({"error": reason}),
        }
    }))
}

/// Flume's flat options as our configuration nests them.
fn nest(options: &Value) -> Node {
    let under = |prefix: String| {
        flat_options(options).filter_map(move |(name, value)| Some((name.strip_prefix(&prefix)?, value)))
    };
    let serializer = |id: &str| {
        let options = under(format!("serializers.{id}."));
        // Flume ran in UTC, and these tests may not.
        let zone = options.clone().any(|(name, _)| name == "pattern").then_some(("timezone", "UTC"));
        mapping(options.chain(zone))
    };
    let mut entries: Vec<(String, Node)> = flat_options(options)
        .filter(|(name, _)| !name.contains('.'))
        .map(|(name, value)| match name {
            "serializers" => (name.into(), Node::List(value.split_whitespace().map(serializer).collect())),
            "morphline" => ("morphlineFile".into(), MorphlineFile::NAME.into()),
            _ => (name.into(), value.into()),
        })
        .collect();
    let variables: Vec<_> = under("morphlineVariable.".into()).collect();
    entries.extend((!variables.is_empty()).then(|| ("morphlineVariable".into(), mapping(variables))));
    Node::Map(entries)
}

/// A world with no variables and at most one file.
struct MorphlineFile<'a>(Option<&'a str>);

impl MorphlineFile<'_> {
    const NAME: &'static str = "morphline.conf";
}

impl Environment for MorphlineFile<'_> {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.filter(|_| path == Path::new(Self::NAME)).map(Into::into).ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, _: &Path) -> io::Result<Vec<PathBuf>> {
        Err(io::ErrorKind::NotFound.into())
    }

    fn variable(&self, _: &str) -> Option<String> {
        None
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        path.into()
    }
}
