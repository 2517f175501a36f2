//! The configuration's text, and trying an edited copy of it.

mod request;

use std::collections::BTreeMap;

use axum::extract::State;
use axum::{Extension, Json};
use serde::Serialize;

use super::Shared;
use super::answer::{Answer, ApiError, json};
use crate::config::SourceConfig;
use crate::config::explain::{Explanation, NewTest, TestResult, make_test, run_tests, unlogged};
use crate::config::load::{Draft, Loaded, Shown};
use crate::options::{Place, Problem, Report, Severity};
use crate::runtime::instance::Instance;
use crate::runtime::reload::Placement;
use request::PlaygroundRequest;

#[derive(Serialize)]
struct ConfigTexts {
    name: String,
    hash: String,
    text: String,
    files: BTreeMap<String, String>,
    hidden: Vec<Place>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct PlaygroundResult {
    is_valid: bool,
    would_reload: bool,
    problems: Report,
    tests: Vec<TestResult>,
    sources: Vec<Chain>,
    /// Why the input could not be tried, or no test be made of it.
    error: Option<String>,
    received: u64,
    events: Vec<Explanation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_test: Option<NewTest>,
}

#[derive(Serialize)]
struct Chain {
    name: String,
    interceptors: Vec<String>,
}

impl From<&SourceConfig> for Chain {
    fn from(source: &SourceConfig) -> Self {
        let interceptors = source.pipeline.interceptors.iter().map(|named| named.name.clone());
        Self { name: source.name.clone(), interceptors: interceptors.collect() }
    }
}

pub(super) async fn configuration(State(admin): Shared) -> Answer {
    json(&admin.instance.clone(), move || {
        let loaded = &admin.instance.snapshot().loaded;
        let Shown { text, files, hidden } = loaded.shown(&admin.instance.registry);
        let files = files.into_iter().map(|(path, text)| (path.display().to_string(), text)).collect();
        Ok(ConfigTexts { name: loaded.origin.name(), hash: loaded.files.hash(), text, files, hidden })
    })
    .await
}

pub(super) async fn run(
    State(admin): Shared,
    Extension(placement): Extension<Placement>,
    Json(request): Json<PlaygroundRequest>,
) -> Answer {
    request.check().map_err(ApiError::bad_request)?;
    let turn = admin.playground_runs.clone().acquire_owned().await;
    json(&admin.instance.clone(), move || {
        let _turn = &turn;
        Ok(unlogged(|| try_out(&admin.instance, &placement, &request)))
    })
    .await
}

fn try_out(instance: &Instance, placement: &Placement, request: &PlaygroundRequest) -> PlaygroundResult {
    let (draft, running, registry) = (request.draft(), instance.snapshot().loaded.clone(), &instance.registry);
    let loaded = match running.try_draft(&draft, registry) {
        Ok(loaded) => loaded,
        Err(refused) => return PlaygroundResult { problems: refused.report, ..PlaygroundResult::default() },
    };
    let mut result = PlaygroundResult {
        is_valid: true,
        problems: foresee_reload(instance, placement, &draft, &loaded),
        sources: loaded.config.sources.iter().map(Chain::from).collect(),
        ..PlaygroundResult::default()
    };
    let tried = request.events().and_then(|events| {
        (result.events, result.received) = request.follow(&loaded.config, &events)?;
        let make = |event| make_test(&running, &draft, registry, request.source.as_deref(), event);
        events.first().filter(|_| request.make_test).map(make).transpose().map(|made| result.new_test = made)
    });
    result.error = tried.err();
    // The tests must not meet interceptors that have counted the trial's events.
    if !loaded.config.tests.is_empty() {
        result.tests = running.try_draft(&draft, registry).map(|it| run_tests(&it.config)).unwrap_or_default();
    }
    result.problems.merge(loaded.report);
    result.would_reload = !result.problems.has_errors() && result.tests.iter().all(|test| test.passed);
    result
}

/// What this instance would refuse now, or leave for a restart. It binds no port and opens no file.
fn foresee_reload(instance: &Instance, placement: &Placement, draft: &Draft, loaded: &Loaded) -> Report {
    let (lay_out, registry) = (&placement.lay_out, &instance.registry);
    let wanted = match lay_out(loaded) {
        Ok(wanted) => wanted,
        Err(report) => return report,
    };
    let mut waiting = placement.layout.needing_restart(&wanted);
    if !waiting.is_empty() {
        // A draft has neither this machine's paths nor its variables, so only another draft shows what was edited.
        let unedited = Draft { variables: draft.variables.clone(), ..Draft::default() };
        let before = instance.snapshot().loaded.try_draft(&unedited, registry).ok().and_then(|it| lay_out(&it).ok());
        waiting.retain(|key| before.as_ref().is_none_or(|before| before.needing_restart(&wanted).contains(key)));
    }
    let problem = |key: &str, message: String| Problem::error(loaded.place_of(key.split('.'), registry), message);
    let restart =
        |key| Problem { severity: Severity::Warning, ..problem(key, "this takes effect only at a restart".into()) };
    let refusal = instance.check(&loaded.config).err().map(|error| problem("sinks", format!("{error:#}")));
    Report(waiting.into_iter().map(restart).chain(refusal).collect())
}
