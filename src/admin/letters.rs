//! The dead letters' routes.

use std::io;
use std::ops::ControlFlow;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::answer::{Answer, ApiError, chunks_of, export_lines, json_chunks, json_of};
use super::listing::Listing;
use super::{Admin, Shared};
use crate::process::memory::Buffer;
use crate::process::panics;
use crate::runtime::dead_letters::{self, Cutoff, Filter, Found, Replay, Selection};

const DEFAULT_PAGE: u64 = 100;
const MAX_PAGE: u64 = 1000;
/// For the letters of requests that were already answered to reach their store.
const WAIT_FOR_DISK: Duration = Duration::from_secs(2);
const WAIT_FOR_TABLE: Duration = Duration::from_secs(10);

type Parameters = Query<Map<String, Value>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct ReplayRequest {
    filter: Filter,
    dry_run: bool,
    from_start: bool,
    include_foreign: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct PurgeRequest {
    filter: Filter,
    dry_run: bool,
    all: bool,
    include_foreign: bool,
}

impl Admin {
    fn is_about_the_table(&self, filter: &Filter) -> bool {
        !filter.on_disk && self.instance.snapshot().letter_table.is_some()
    }

    async fn flush_letters(&self, filter: &Filter) {
        let timeout = if self.is_about_the_table(filter) { WAIT_FOR_TABLE } else { WAIT_FOR_DISK };
        _ = self.instance.outbox.flush(&self.instance.spool, timeout).await;
    }

    async fn select(&self, filter: &Filter) -> Result<Selection, ApiError> {
        self.flush_letters(filter).await;
        Selection::new(self.instance.clone(), filter).map_err(ApiError::bad_request)
    }

    /// Keeps to the filter's cutoff, or else to the letters that are there now. Also returns that cutoff.
    async fn select_with_cutoff(&self, mut filter: Filter) -> Result<(Selection, String), ApiError> {
        if filter.up_to.as_deref().is_none_or(str::is_empty) {
            self.flush_letters(&filter).await;
            let spool = self.instance.spool.clone();
            let cutoff = match self.is_about_the_table(&filter) {
                true => Cutoff::of_table(),
                false => blocking(move || Cutoff::of_disk(&spool)).await?.map_err(ApiError::internal)?,
            };
            filter.up_to = Some(cutoff.to_string());
        }
        let selection = Selection::new(self.instance.clone(), &filter).map_err(ApiError::bad_request)?;
        Ok((selection, filter.up_to.unwrap_or_default()))
    }

    /// Runs `work` on a thread. It takes its own memory.
    async fn with_letters<T: Send + 'static>(
        &self,
        selection: Selection,
        work: impl FnOnce(Selection) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, ApiError> {
        let is_in_table = selection.is_in_table();
        blocking(move || work(selection)).await?.map_err(|error| match self.instance.waiting_letters() {
            _ if !is_in_table => ApiError::internal(error),
            0 => ApiError(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            waiting => {
                let cause = format!("{error}\nletters that wait on this instance's disk (see --on-disk): {waiting}");
                ApiError(StatusCode::SERVICE_UNAVAILABLE, cause)
            }
        })
    }

    fn lock_letters(&self) -> Result<OwnedSemaphorePermit, ApiError> {
        let turn = self.letter_changes.clone().try_acquire_owned();
        turn.map_err(|_| ApiError(StatusCode::CONFLICT, "another replay or purge is under way".into()))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ApiError> {
    let finished = tokio::task::spawn_blocking(|| panics::contain(work)).await;
    finished.ok().flatten().ok_or_else(|| ApiError::internal("an internal error"))
}

fn filter_of(mut parameters: Map<String, Value>) -> Result<Filter, ApiError> {
    let on_disk = take(&mut parameters, "onDisk", "true or false")?.unwrap_or(false);
    Ok(Filter { on_disk, ..serde_json::from_value(parameters.into()).map_err(ApiError::bad_request)? })
}

fn take<T: std::str::FromStr>(
    parameters: &mut Map<String, Value>,
    name: &str,
    kind: &str,
) -> Result<Option<T>, ApiError> {
    let value = parameters.remove(name).map(|value| value.as_str().unwrap_or_default().parse());
    value.transpose().map_err(|_| ApiError::bad_request(format!("{name} must be {kind}")))
}

fn take_number(parameters: &mut Map<String, Value>, name: &str) -> Result<Option<u64>, ApiError> {
    take(parameters, name, "a whole number")
}

impl Admin {
    /// The next letters, unless there are no more, and how far that has come.
    async fn list(
        &self,
        selection: Selection,
        listing: Listing,
    ) -> Result<Option<(Buffer, (Selection, Listing))>, ApiError> {
        let overflow = self.instance.overflow.clone();
        let add = |(listing, buffer, written): &mut (Listing, Buffer, io::Result<()>), found: &Found<'_>| {
            listing.add(found, buffer).map_err(|error| *written = Err(error)).unwrap_or(ControlFlow::Break(()))
        };
        self.with_letters(selection, move |mut selection| {
            let page = selection.next_page(|| (listing, overflow.buffer(), Ok(())), add)?;
            Ok(page.map(|(listing, buffer, written)| written.map(|()| (buffer, (selection, listing)))).transpose()?)
        })
        .await
    }

    async fn list_all(&self, filter: &Filter, mut listing: Listing) -> Result<(Vec<Buffer>, Listing), ApiError> {
        let (mut buffers, mut selection) = (Vec::new(), self.select(filter).await?);
        while let Some((buffer, rest)) = self.list(selection, listing).await? {
            (selection, listing) = rest;
            buffers.extend((!buffer.is_empty()).then_some(buffer));
        }
        Ok((buffers, listing))
    }
}

pub(super) async fn page(State(admin): Shared, Query(mut parameters): Parameters) -> Answer {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let limit = take_number(&mut parameters, "limit")?.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    let listing = Listing { offset, limit, is_page: true, ..Listing::default() };
    let (buffers, Listing { count, has_more, .. }) = admin.list_all(&filter_of(parameters)?, listing).await?;
    let text = |text: String| stream::iter([Ok(text.into())]);
    let end = format!("],\"next\":{}}}\n", json!(has_more.then_some(offset.saturating_add(count))));
    Ok(json_chunks(text("{\"letters\":[".into()).chain(stream::iter(buffers).flat_map(chunks_of)).chain(text(end))))
}

pub(super) async fn show(State(admin): Shared, Path(id): Path<String>) -> Answer {
    let (mut filter, listing) =
        (Filter { id: Some(id.clone()), ..Filter::default() }, Listing { limit: 1, ..Listing::default() });
    // An id from the disk is shorter. Its letter may have moved to the table since, which takes a search.
    filter.on_disk = id.len() <= 16;
    let mut found = admin.list_all(&filter, listing).await?.0.pop();
    if found.is_none() && filter.on_disk && admin.instance.snapshot().letter_table.is_some() {
        found = admin.list_all(&Filter { on_disk: false, ..filter }, listing).await?.0.pop();
    }
    let missing = || ApiError(StatusCode::NOT_FOUND, format!("there is no dead letter {id:?}"));
    Ok(json_chunks(chunks_of(found.ok_or_else(missing)?)))
}

pub(super) async fn export(State(admin): Shared, Query(mut parameters): Parameters) -> Answer {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let limit = take_number(&mut parameters, "limit")?.unwrap_or(u64::MAX);
    let selection = admin.select(&filter_of(parameters)?).await?;
    // A store that cannot be read at all gets its status.
    let (first, rest) = admin.list(selection, Listing { offset, limit, ..Listing::default() }).await?.unzip();
    let others = stream::try_unfold((admin, rest), |(admin, rest)| async move {
        let Some((selection, listing)) = rest else { return Ok(None) };
        Ok(admin.list(selection, listing).await?.map(|(buffer, rest)| (buffer, (admin, Some(rest)))))
    });
    Ok(export_lines(stream::iter(first.map(Ok)).chain(others)))
}

pub(super) async fn groups(State(admin): Shared, Query(parameters): Parameters) -> Answer {
    let selection = admin.select(&filter_of(parameters)?).await?;
    json_of(&admin.instance, &admin.with_letters(selection, |selection| Ok(dead_letters::groups(selection)?)).await?)
}

pub(super) async fn replay(State(admin): Shared, Json(request): Json<ReplayRequest>) -> Answer {
    let ReplayRequest { filter, dry_run, from_start, include_foreign } = request;
    if filter.on_disk && !dry_run && admin.instance.snapshot().letter_table.is_some() {
        let cause =
            "letters on disk may be in the table as well; replay them once they are, or remove deadLetters.table";
        return Err(ApiError(StatusCode::CONFLICT, cause.into()));
    }
    let (turn, (selection, up_to)) = (admin.lock_letters()?, admin.select_with_cutoff(filter).await?);
    // A stop waits for this, as it does for a request.
    let under_way = (turn, admin.instance.requests.token());
    let work = move |selection| {
        let (replay, _under_way) = (Replay::new(selection, from_start, include_foreign), under_way);
        if dry_run { replay.dry_run() } else { Ok(replay.run()) }
    };
    let mut report = admin.with_letters(selection, work).await?;
    if !dry_run {
        let (failed_again, kept) = (report.failed_again.total, report.kept.total);
        tracing::info!(report.queued, report.dropped, failed_again, kept, "replayed dead letters");
    }
    report.up_to = up_to;
    Ok(Json(report).into_response())
}

pub(super) async fn purge(State(admin): Shared, Json(request): Json<PurgeRequest>) -> Answer {
    let PurgeRequest { filter, dry_run, all, include_foreign } = request;
    if filter.is_empty() && !all {
        return Err(ApiError::bad_request("say which letters to purge: give a filter, or ask for all"));
    }
    let (turn, (selection, up_to)) = (admin.lock_letters()?, admin.select_with_cutoff(filter).await?);
    let work = move |selection| {
        let _turn = turn;
        Ok(dead_letters::purge(selection, include_foreign, dry_run)?)
    };
    let mut report = admin.with_letters(selection, work).await?;
    if !dry_run {
        tracing::info!(report.purged, "purged dead letters");
    }
    report.up_to = up_to;
    Ok(Json(report).into_response())
}
