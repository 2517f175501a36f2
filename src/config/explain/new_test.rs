//! Writes a test that expects what happens to an event now. A failing test blocks a reload, so the event is tried at
//! other times, on other machines and with other values of the variables, and the test keeps only what stays the same.

use serde::Serialize;

use super::test_entry::{self, Expected};
use super::{ExplainInput, explain, run_tests};
use crate::config::load::{Draft, HIDDEN, Loaded};
use crate::config::test_case::{DEFAULT_TIME, GivenEvent};
use crate::config::{flume, yaml};
use crate::event::{Arena, Charset, Identity, OwnedEvent, now_millis};
use crate::pipeline::interceptor::Registry;
use crate::process::machine::{Machine, pretending, without_chance};

/// Several, as a short hash of two names may well be the same.
const MACHINES: [Machine; 4] = [
    Machine { name: "other", ip: "192.0.2.1", time_zone: "UTC" },
    Machine { name: "web-7.example.org", ip: "198.51.100.23", time_zone: "Pacific/Chatham" },
    Machine { name: "ingest-5d9c7b6f4-x2k8q", ip: "203.0.113.145", time_zone: "Pacific/Pago_Pago" },
    Machine { name: "node12.example.net", ip: "192.0.2.254", time_zone: "Asia/Kolkata" },
];
/// One of them fits most options.
const VALUES: [&str; 4] = ["other", "2", "true", "false"];
const MAX_VARIABLES: usize = 32;
/// That interceptors may make of the one.
const MAX_EVENTS: usize = 20;

#[derive(Debug, Serialize)]
pub struct NewTest {
    /// `tests:`, with the one entry.
    yaml: String,
    /// The draft's text with the entry, if its `tests:` can take one.
    config: Option<String>,
}

struct Trials<'a> {
    running: &'a Loaded,
    registry: &'a Registry,
    source: Option<&'a str>,
    given: GivenEvent,
}

pub fn make_test(
    running: &Loaded,
    draft: &Draft,
    registry: &Registry,
    source: Option<&str>,
    event: &OwnedEvent,
) -> Result<NewTest, String> {
    let loaded = running.try_draft(draft, registry).map_err(|_| "the configuration has errors")?;
    let (text, _) = loaded.texts();
    if loaded.origin.file.as_deref().is_some_and(|file| flume::is_properties(file, &text)) {
        return Err("tests go in YAML, which `millrace import` makes of Flume's properties".into());
    }
    let trials = Trials { running, registry, source, given: given_event(event)? };
    let expected = trials.steady_outcome(&loaded, draft, &text)?;
    let entry = test_entry::entry(&loaded.config, source, &trials.given, &expected);

    let with_entry = yaml::append(&text, "tests", &entry).and_then(|text| {
        let tested = running.try_draft(&Draft { text: Some(text.clone()), ..draft.clone() }, registry).ok()?;
        Some((text, run_tests(&tested.config).pop()?))
    });
    if let Some(failure) = with_entry.as_ref().and_then(|(_, result)| result.failure_message()) {
        return Err(format!("after the other tests, which a `head` or a `sample` with a seed counts too, {failure}"));
    }
    let yaml = flume::Tree::map([("tests", flume::Tree::list([entry]))]).print();
    Ok(NewTest { yaml, config: with_entry.map(|(text, _)| text) })
}

fn given_event(event: &OwnedEvent) -> Result<GivenEvent, String> {
    let (bytes, charset) = (event.body.bytes()?, event.body.charset()?);
    let body = charset.decode(&bytes).map_err(|_| format!("a test's event is text, and this body is not {charset}"))?;
    let headers = event.headers.keys().filter_map(|name| Some((name.clone(), event.header(name)?.to_owned())));
    let charset = Some(charset).filter(|charset| *charset != Charset::Utf8);
    Ok(GivenEvent { headers: headers.collect(), body: body.into_owned(), charset })
}

impl Trials<'_> {
    /// `loaded` is what `draft` gives, and `text` its text.
    fn steady_outcome(&self, loaded: &Loaded, draft: &Draft, text: &str) -> Result<Vec<Expected>, String> {
        let as_in_tests = Identity { accepted_at: DEFAULT_TIME, ..Identity::default() };
        let mut steady = self.outcome(loaded, as_in_tests)?;
        // A value that a variable's option does not take is one that the variable will not have.
        let mut compare = |draft: &Draft, first: Identity, cause: &str| {
            let Ok(loaded) = self.running.try_draft(draft, self.registry) else { return Ok(()) };
            let other = self.outcome(&loaded, first)?;
            let is_alike = other.len() == steady.len()
                && steady.iter_mut().zip(&other).all(|(steady, other)| steady.keep_common(other));
            if is_alike { Ok(()) } else { Err(format!("what becomes of this event depends on {cause}")) }
        };
        compare(
            draft,
            Identity { run: fastrand::u64(..), number: 1, accepted_at: now_millis() },
            "the time or its id",
        )?;
        for machine in MACHINES {
            pretending(machine, || compare(draft, as_in_tests, "the host, its time zone or its keys"))?;
        }
        for (name, value) in loaded.variables.iter().take(MAX_VARIABLES).flat_map(|name| VALUES.map(|it| (name, it))) {
            let mut draft = draft.clone();
            draft.variables.insert(name.clone(), value.into());
            compare(&draft, as_in_tests, &format!("the variable {name}"))?;
        }
        if text.contains(HIDDEN) {
            let draft = Draft { text: Some(text.replace(HIDDEN, VALUES[0])), ..draft.clone() };
            compare(&draft, as_in_tests, "a hidden secret")?;
        }
        Ok(steady)
    }

    fn outcome(&self, Loaded { config, .. }: &Loaded, first: Identity) -> Result<Vec<Expected>, String> {
        let (source, arena) = (config.choose_source(self.source)?, Arena::new());
        let event = self.given.borrow(&arena).map_err(|error| error.to_string())?;
        let before = OwnedEvent::from(&event);
        let given = ExplainInput::Events { events: vec![event], first_interceptor: 0 };
        let explained = without_chance(|| explain(config, source, given, first, MAX_EVENTS));
        match explained.map_err(|refusal| refusal.to_string())? {
            (explanations, count) if count <= MAX_EVENTS as u64 => {
                Ok(explanations.iter().map(|explanation| Expected::of(explanation, &before)).collect())
            }
            _ => Err(format!("this event becomes more than {MAX_EVENTS}")),
        }
    }
}
