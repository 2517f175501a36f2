//! The dead letters' routes.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::answer::{Answer, ApiError, budgeted, chunks_of, json, json_lines};
use super::{Admin, Shared};
use crate::process::memory::{Buffer, Charge};
use crate::process::panics;
use crate::runtime::dead_letters::{self, Cutoff, Filter, Matcher, Replay, ShownLetter};
use crate::runtime::instance::Instance;
use crate::spool::{DEAD_LETTER_CHANNEL, Letter};

const DEFAULT_PAGE: u64 = 100;
const MAX_PAGE: u64 = 1000;
const PAGE_BYTES: usize = 2 << 20;
/// About what a header takes as JSON in memory, beside its text.
const SHOWN_HEADER_BYTES: usize = 160;
const WAIT_FOR_ARRIVALS: Duration = Duration::from_secs(2);

type Parameters = Query<Map<String, Value>>;

#[derive(Default, Serialize)]
pub(super) struct Page {
    letters: Vec<ShownLetter>,
    /// The next page's offset.
    next: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct ReplayRequest {
    filter: Filter,
    dry_run: bool,
    from_start: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct PurgeRequest {
    filter: Filter,
    dry_run: bool,
    all: bool,
}

impl Admin {
    async fn matcher(&self, filter: &Filter) -> Result<Matcher, ApiError> {
        self.wait_for_arrivals().await;
        filter.compile().map_err(ApiError::bad_request)
    }

    /// Keeps to the filter's cutoff, or else to the letters that are there now. Also returns that cutoff.
    async fn matcher_with_cutoff(&self, mut filter: Filter) -> Result<(Matcher, String), ApiError> {
        if filter.up_to.as_deref().is_none_or(str::is_empty) {
            self.wait_for_arrivals().await;
            let spool = self.instance.spool.clone();
            filter.up_to = Some(budgeted(move || Cutoff::now(&spool).map_err(ApiError::internal)).await?.to_string());
        }
        Ok((filter.compile().map_err(ApiError::bad_request)?, filter.up_to.unwrap_or_default()))
    }

    /// Waits a moment for the letters of requests that were already answered to reach their store.
    async fn wait_for_arrivals(&self) {
        if let Some(channel) = self.instance.spool.channel(DEAD_LETTER_CHANNEL) {
            let end = channel.tail();
            let arrived = async {
                while channel.done() < end {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            };
            _ = tokio::time::timeout(WAIT_FOR_ARRIVALS, arrived).await;
        }
    }

    fn lock_letters(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let turn = self.letter_changes.clone().try_acquire_owned();
        turn.map_err(|_| ApiError(StatusCode::CONFLICT, "another replay or purge is under way".into()))
    }
}

fn filter_of(parameters: Map<String, Value>) -> Result<Filter, ApiError> {
    serde_json::from_value(parameters.into()).map_err(ApiError::bad_request)
}

fn take_number(parameters: &mut Map<String, Value>, name: &str) -> Result<Option<u64>, ApiError> {
    let number = parameters.remove(name).map(|value| value.as_str().unwrap_or_default().parse());
    number.transpose().map_err(|_| ApiError::bad_request(format!("{name} must be a whole number")))
}

fn shown_bytes(letter: &Letter<'_>) -> usize {
    // Base64 is a third longer.
    letter.event.size() * 4 / 3 + (letter.event.headers.len() + 2) * SHOWN_HEADER_BYTES + letter.failure.reason.len()
}

pub(super) async fn page(State(admin): Shared, Query(mut parameters): Parameters) -> Answer {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let limit = take_number(&mut parameters, "limit")?.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let (mut matcher, instance) = (admin.matcher(&filter_of(parameters)?).await?, admin.instance.clone());
    json(&admin.instance, move || read_page(&instance, &mut matcher, offset, limit)).await
}

fn read_page(instance: &Instance, matcher: &mut Matcher, offset: u64, limit: u64) -> Result<Page, ApiError> {
    let (mut page, mut bytes, mut charge) = (Page::default(), 0, Charge::default());
    let visited = dead_letters::visit(&instance.spool, matcher, offset, |letter| {
        let count = page.letters.len() as u64;
        if count == limit || bytes > PAGE_BYTES || charge.raise_to(bytes + shown_bytes(letter)).is_err() {
            page.next = Some(offset + count);
            return ControlFlow::Break(());
        }
        bytes += shown_bytes(letter);
        page.letters.push(letter.into());
        ControlFlow::Continue(())
    });
    visited.map(|()| page).map_err(ApiError::internal)
}

pub(super) async fn show(State(admin): Shared, Path(id): Path<String>) -> Answer {
    let mut matcher = admin.matcher(&Filter { id: Some(id.clone()), ..Filter::default() }).await?;
    let instance = admin.instance.clone();
    let missing = move || ApiError(StatusCode::NOT_FOUND, format!("there is no dead letter {id:?}"));
    json(&admin.instance, move || read_page(&instance, &mut matcher, 0, 1)?.letters.pop().ok_or_else(&missing)).await
}

/// The rest of an export. It goes a file at a time, and holds only a buffer while its client reads.
#[derive(Clone)]
struct Export {
    instance: Arc<Instance>,
    matcher: Matcher,
    offset: u64,
    remaining: u64,
}

impl Export {
    fn render(mut self, file: u64) -> std::io::Result<(Buffer, Self)> {
        let (mut buffer, mut written) = (self.instance.overflow.buffer(), Ok(()));
        self.instance.spool.visit_letters(file..=file, |letter| {
            match self.matcher.matches(&letter) {
                true if self.offset == 0 => {
                    self.remaining -= 1;
                    let charge = Charge::of(shown_bytes(&letter)).map_err(Into::into);
                    written = charge.and_then(|_charge| buffer.write_json_line(&ShownLetter::from(&letter)));
                }
                matches => self.offset -= u64::from(matches),
            }
            if self.remaining == 0 || written.is_err() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        written.map(|()| (buffer, self))
    }
}

pub(super) async fn export(State(admin): Shared, Query(mut parameters): Parameters) -> Answer {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let remaining = take_number(&mut parameters, "limit")?.unwrap_or(u64::MAX);
    let (matcher, instance) = (admin.matcher(&filter_of(parameters)?).await?, admin.instance.clone());
    let (spool, last_file) = (instance.spool.clone(), matcher.last_file);
    let files = budgeted(move || spool.letter_files(..=last_file).map_err(ApiError::internal)).await?;
    let start = (files.into_iter(), Some(Export { instance, matcher, offset, remaining }));
    let parts = stream::unfold(start, |(mut files, export)| async {
        let (file, export) = (files.next()?, export.filter(|export| export.remaining > 0)?);
        Some(match budgeted(move || export.clone().render(file).map_err(ApiError::internal)).await {
            Ok((buffer, rest)) => (chunks_of(buffer).left_stream(), (files, Some(rest))),
            Err(ApiError(_, cause)) => {
                let line = format!("{}\n", json!({"error": cause}));
                (stream::iter([Ok(line.into())]).right_stream(), (files, None))
            }
        })
    });
    Ok(json_lines(parts.flatten()))
}

pub(super) async fn groups(State(admin): Shared, Query(parameters): Parameters) -> Answer {
    let (mut matcher, spool) = (admin.matcher(&filter_of(parameters)?).await?, admin.instance.spool.clone());
    json(&admin.instance, move || dead_letters::groups(&spool, &mut matcher).map_err(ApiError::internal)).await
}

pub(super) async fn replay(State(admin): Shared, Json(request): Json<ReplayRequest>) -> Answer {
    let ReplayRequest { filter, dry_run, from_start } = request;
    let (turn, (matcher, up_to)) = (admin.lock_letters()?, admin.matcher_with_cutoff(filter).await?);
    // A stop waits for this, as it does for a request.
    let under_way = (turn, admin.instance.requests.token());
    let work = move || {
        let (instance, history, _) = (&*admin.instance, &admin.instance.history(), &under_way);
        let replay = Replay { instance, history, matcher: matcher.clone(), from_start };
        if dry_run { replay.dry_run().map_err(ApiError::internal) } else { Ok(replay.run()) }
    };
    let mut report = if dry_run {
        budgeted(work).await?
    } else {
        // It takes memory for a pass at a time, and none while it waits for room in the spool.
        let finished = tokio::task::spawn_blocking(|| panics::contain(work)).await;
        let report = finished.ok().flatten().ok_or_else(|| ApiError::internal("an internal error"))??;
        let (failed_again, kept) = (report.failed_again.total, report.kept.total);
        tracing::info!(report.queued, report.dropped, failed_again, kept, "replayed dead letters");
        report
    };
    report.up_to = up_to;
    Ok(Json(report).into_response())
}

pub(super) async fn purge(State(admin): Shared, Json(request): Json<PurgeRequest>) -> Answer {
    let PurgeRequest { filter, dry_run, all } = request;
    if filter.is_empty() && !all {
        return Err(ApiError::bad_request("say which letters to purge: give a filter, or ask for all"));
    }
    let (turn, (mut matcher, up_to)) = (admin.lock_letters()?, admin.matcher_with_cutoff(filter).await?);
    let mut purged = 0;
    let work = move || {
        let (spool, _) = (&admin.instance.spool, &turn);
        if dry_run {
            return Ok(dead_letters::groups(spool, &mut matcher).map_err(ApiError::internal)?.total);
        }
        dead_letters::purge(spool, &mut matcher, &mut purged).map_err(ApiError::internal)?;
        tracing::info!(purged, "purged dead letters");
        Ok(purged)
    };
    Ok(Json(json!({"purged": budgeted(work).await?, "upTo": up_to})).into_response())
}
