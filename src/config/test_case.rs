//! The configuration's `tests:`, as they are written. [`crate::config::explain::run_tests`] runs them.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::choose_source;
use crate::event::{Arena, Body, Charset, Event, InvalidText};
use crate::options::Section;

/// 2025-01-01T00:00:00Z. Were it the clock's time, a test could begin to fail and keep a pod from restarting.
pub(super) const DEFAULT_TIME: i64 = 1_735_689_600_000;

pub struct TestCase {
    pub name: String,
    /// An index into the pipeline's sources.
    pub source: usize,
    /// Milliseconds since the epoch.
    pub accepted_at: i64,
    pub options: TestOptions,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "Test")]
pub struct TestOptions {
    /// What reports call the test. Default: its number.
    pub name: Option<String>,
    /// The source that takes the request. Default: the only one.
    pub source: Option<String>,
    /// A request's body, as a client sends it. Set this or `events`.
    pub request: Option<String>,
    /// The request's Content-Type. Default: none.
    pub content_type: Option<String>,
    /// The request's query string, which the blob handler makes headers of. Default: none.
    pub query: Option<String>,
    /// Events that go straight to the interceptors. Set this or `request`.
    pub events: Vec<GivenEvent>,
    /// When the request counts as accepted. Generated row keys are fixed too. Default: 2025-01-01T00:00:00Z.
    pub time: Option<String>,
    /// What becomes of each event, in order. Required.
    pub expect: Vec<Expectation>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GivenEvent {
    /// The event's headers. Default: none.
    pub headers: BTreeMap<String, String>,
    /// The event's body. Default: empty.
    pub body: String,
    /// The charset that the body arrives in. Default: UTF-8.
    pub charset: Option<Charset>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "Expectation")]
pub struct Expectation {
    /// Headers that the event has after the interceptors; null for one that it lacks. Default: none is checked.
    pub headers: BTreeMap<String, Option<String>>,
    /// The body after the interceptors. Default: not checked.
    pub body: Option<String>,
    /// Cells that are among those written; an empty list means that none is. Default: not checked.
    pub cells: Option<Vec<ExpectedCell>>,
    /// Increments that are among those made; `value` is the amount. Default: not checked.
    pub counters: Option<Vec<ExpectedCell>>,
    /// Whether an interceptor drops the event. Default: false.
    pub dropped: bool,
    /// `true` if the event is a dead letter, or a part of its stage or reason. Default: false.
    pub dead_letter: Option<String>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(title = "Expected cell")]
pub struct ExpectedCell {
    /// The sink that has it. Default: any.
    pub sink: Option<String>,
    /// The table that has it. Default: any.
    pub table: Option<String>,
    /// The row that has it. Default: any.
    pub row: Option<String>,
    /// As `family:qualifier`. Required.
    pub column: String,
    /// The value, in which bytes that are not text are spelled `\xNN`. Default: any.
    pub value: Option<String>,
}

impl TestCase {
    pub(super) fn read_all(section: &Section<'_>, sources: &[&str]) -> Option<Vec<Self>> {
        let tests: Vec<_> =
            section.items().iter().enumerate().map(|(index, item)| Self::read(index, item, sources)).collect();
        tests.into_iter().collect()
    }

    fn read(index: usize, section: &Section<'_>, sources: &[&str]) -> Option<Self> {
        let options: TestOptions = section.read()?;
        if options.request.is_some() != options.events.is_empty() {
            section.error("set one of `request` and `events`");
        }
        if section.get("expect").is_absent() {
            section.error("`expect` is required");
        }
        let accepted_at = options.time.as_deref().map_or(Some(DEFAULT_TIME), |time| {
            let parsed = time.trim().parse().map(jiff::Timestamp::as_millisecond);
            section.get("time").check(parsed.map_err(|_| "expected a time such as 2025-01-01T00:00:00Z"))
        });
        let source = section.get("source").check(choose_source(sources, options.source.as_deref()))?;
        let name = options.name.clone().unwrap_or_else(|| format!("test {}", index + 1));
        Some(Self { name, source, accepted_at: accepted_at?, options })
    }
}

impl GivenEvent {
    pub fn borrow<'a>(&'a self, arena: &'a Arena) -> Result<Event<'a>, InvalidText> {
        let headers = self.headers.iter().map(|(name, value)| (&name[..], &value[..]));
        Ok(Event::new(headers, Body::encode(&self.body, self.charset.unwrap_or_default(), arena)?))
    }
}

impl Expectation {
    /// What the dead letter's stage and reason must contain, if one is expected.
    pub fn dead_letter(&self) -> Option<&str> {
        let text = self.dead_letter.as_deref().filter(|text| !text.eq_ignore_ascii_case("false"))?;
        Some(if text.eq_ignore_ascii_case("true") { "" } else { text })
    }
}
