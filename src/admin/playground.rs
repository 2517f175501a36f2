//! The configuration's text, and trying an edited copy of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};

use super::Shared;
use super::answer::{Answer, ApiError, json};
use crate::config::Config;
use crate::config::explain::{ExplainInput, Explanation, TestResult, explain, run_tests, unlogged};
use crate::config::load::Draft;
use crate::event::{Arena, Content, Identity, OwnedEvent, now_millis};
use crate::options::Report;
use crate::sources::Request;

const MAX_EXPLANATIONS: usize = 100;

#[derive(Serialize)]
pub(super) struct ConfigTexts {
    name: String,
    hash: String,
    text: String,
    files: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct PlaygroundRequest {
    config: Option<String>,
    files: BTreeMap<PathBuf, String>,
    variables: BTreeMap<String, String>,
    source: Option<String>,
    request: Option<SampleRequest>,
    events: Vec<OwnedEvent>,
    start_at: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SampleRequest {
    #[serde(flatten)]
    content: Content,
    content_type: Option<String>,
    query: Option<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PlaygroundResult {
    is_valid: bool,
    problems: Report,
    tests: Vec<TestResult>,
    /// Why the input could not be tried.
    error: Option<String>,
    received: u64,
    events: Vec<Explanation>,
}

pub(super) async fn configuration(State(admin): Shared) -> Answer {
    json(&admin.instance.clone(), move || {
        let loaded = &admin.instance.snapshot().loaded;
        let (text, files) = loaded.texts();
        let files = files.into_iter().map(|(path, text)| (path.display().to_string(), text)).collect();
        Ok(ConfigTexts { name: loaded.origin.name(), hash: loaded.files.hash(), text, files })
    })
    .await
}

pub(super) async fn run(State(admin): Shared, Json(sample): Json<PlaygroundRequest>) -> Answer {
    if sample.request.is_some() && (!sample.events.is_empty() || sample.start_at.is_some()) {
        return Err(ApiError::bad_request("set either request, or events and startAt"));
    }
    let turn = admin.playground_runs.clone().acquire_owned().await;
    let instance = admin.instance.clone();
    let work = move || {
        let _turn = &turn;
        let draft =
            Draft { text: sample.config.clone(), files: sample.files.clone(), variables: sample.variables.clone() };
        let (running, registry) = (admin.instance.snapshot().loaded.clone(), &admin.instance.registry);
        let loaded = match running.try_draft(&draft, registry) {
            Ok(loaded) => loaded,
            Err(refused) => return PlaygroundResult { problems: refused.report, ..PlaygroundResult::default() },
        };
        let mut result = PlaygroundResult { is_valid: true, problems: loaded.report, ..PlaygroundResult::default() };
        match sample.follow(&loaded.config) {
            Ok(followed) => (result.events, result.received) = followed,
            Err(cause) => result.error = Some(cause),
        }
        // The tests must not meet interceptors that have counted the trial's events.
        if !loaded.config.tests.is_empty() {
            result.tests = running.try_draft(&draft, registry).map(|it| run_tests(&it.config)).unwrap_or_default();
        }
        result
    };
    json(&instance, move || Ok(unlogged(&work))).await
}

impl PlaygroundRequest {
    fn follow(&self, config: &Config) -> Result<(Vec<Explanation>, u64), String> {
        if self.request.is_none() && self.events.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let (source, arena) = (config.choose_source(self.source.as_deref())?, Arena::new());
        let given = match &self.request {
            Some(request) => ExplainInput::Request(Request {
                body: arena.alloc_slice_copy(&request.content.bytes()?),
                content_type: request.content_type.as_deref(),
                query: request.query.as_deref(),
            }),
            None => {
                let place = |name: &String| {
                    let place = source.pipeline.interceptors.iter().position(|named| named.name == *name);
                    place.ok_or_else(|| format!("the source has no interceptor {name:?}"))
                };
                let events = self.events.iter().map(|event| event.borrow(&arena)).collect::<Result<_, _>>()?;
                ExplainInput::Events { events, first_interceptor: self.start_at.as_ref().map_or(Ok(0), place)? }
            }
        };
        let first = Identity { run: fastrand::u64(..), number: 0, accepted_at: now_millis() };
        explain(config, source, given, first, MAX_EXPLANATIONS).map_err(|refusal| refusal.to_string())
    }
}
