//! The dead letters' routes.

use std::ops::ControlFlow;
use std::time::Duration;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::answer::{Answer, Failure, blocking, json_lines, push_line};
use super::{Admin, Shared};
use crate::dead_letters::{self, Filter, Groups, Matcher, Replay, ReplayReport, ShownLetter};
use crate::spool::LETTER_LANE;

const DEFAULT_PAGE: u64 = 100;
const MAX_PAGE: u64 = 1000;
const PAGE_BYTES: usize = 2 << 20;
const CHUNK_BYTES: usize = 64 << 10;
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
pub(super) struct ReplayOrder {
    filter: Filter,
    dry_run: bool,
    from_start: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(super) struct PurgeOrder {
    filter: Filter,
    dry_run: bool,
    all: bool,
}

impl Admin {
    /// Also waits a moment for the letters of requests that were already answered to reach their store.
    async fn matcher(&self, filter: &Filter) -> Result<Matcher, Failure> {
        if let Some(lane) = self.instance.spool.lane(LETTER_LANE) {
            let end = lane.tail();
            let arrived = async {
                while lane.done() < end {
                    tokio::time::sleep(Duration::from_millis(5)).await;
                }
            };
            _ = tokio::time::timeout(WAIT_FOR_ARRIVALS, arrived).await;
        }
        filter.compile().map_err(Failure::bad_request)
    }

    fn turn_to_sift(&self) -> Result<OwnedSemaphorePermit, Failure> {
        let turn = self.sifting.clone().try_acquire_owned();
        turn.map_err(|_| Failure(StatusCode::CONFLICT, "another replay or purge is under way".into()))
    }
}

fn filter_of(parameters: Map<String, Value>) -> Result<Filter, Failure> {
    serde_json::from_value(parameters.into()).map_err(Failure::bad_request)
}

fn take_number(parameters: &mut Map<String, Value>, name: &str) -> Result<Option<u64>, Failure> {
    let number = parameters.remove(name).map(|value| value.as_str().unwrap_or_default().parse());
    number.transpose().map_err(|_| Failure::bad_request(format!("{name} must be a whole number")))
}

pub(super) async fn page(State(admin): Shared, Query(mut parameters): Parameters) -> Answer<Page> {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let limit = take_number(&mut parameters, "limit")?.unwrap_or(DEFAULT_PAGE).clamp(1, MAX_PAGE);
    read_page(admin, &filter_of(parameters)?, offset, limit).await
}

async fn read_page(admin: std::sync::Arc<Admin>, filter: &Filter, offset: u64, limit: u64) -> Answer<Page> {
    let mut matcher = admin.matcher(filter).await?;
    blocking(move || {
        let (mut page, mut bytes) = (Page::default(), 0);
        let visited = dead_letters::visit(&admin.instance.spool, &mut matcher, offset, |letter| {
            let count = page.letters.len() as u64;
            if count == limit || bytes > PAGE_BYTES {
                page.next = Some(offset + count);
                return ControlFlow::Break(());
            }
            bytes += letter.event.size();
            page.letters.push(letter.into());
            ControlFlow::Continue(())
        });
        visited.map(|()| page).map_err(Failure::internal)
    })
    .await
}

pub(super) async fn show(State(admin): Shared, Path(id): Path<String>) -> Answer<ShownLetter> {
    let missing = Failure(StatusCode::NOT_FOUND, format!("there is no dead letter {id:?}"));
    let Json(mut page) = read_page(admin, &Filter { id: Some(id), ..Filter::default() }, 0, 1).await?;
    page.letters.pop().map(Json).ok_or(missing)
}

pub(super) async fn export(State(admin): Shared, Query(mut parameters): Parameters) -> Result<Response, Failure> {
    let offset = take_number(&mut parameters, "offset")?.unwrap_or(0);
    let mut remaining = take_number(&mut parameters, "limit")?.unwrap_or(u64::MAX);
    let mut matcher = admin.matcher(&filter_of(parameters)?).await?;
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut chunk = Vec::new();
        let visited = dead_letters::visit(&admin.instance.spool, &mut matcher, offset, |letter| {
            if remaining == 0 || chunk.len() > CHUNK_BYTES && sender.blocking_send(std::mem::take(&mut chunk)).is_err()
            {
                return ControlFlow::Break(());
            }
            remaining -= 1;
            push_line(&mut chunk, &ShownLetter::from(letter));
            ControlFlow::Continue(())
        });
        if let Err(error) = visited {
            push_line(&mut chunk, &json!({"error": error.to_string()}));
        }
        _ = sender.blocking_send(chunk);
    });
    Ok(json_lines(futures_util::stream::poll_fn(move |context| chunks.poll_recv(context))))
}

pub(super) async fn groups(State(admin): Shared, Query(parameters): Parameters) -> Answer<Groups> {
    let mut matcher = admin.matcher(&filter_of(parameters)?).await?;
    blocking(move || dead_letters::groups(&admin.instance.spool, &mut matcher).map_err(Failure::internal)).await
}

pub(super) async fn replay(State(admin): Shared, Json(order): Json<ReplayOrder>) -> Answer<ReplayReport> {
    let (turn, matcher) = (admin.turn_to_sift()?, admin.matcher(&order.filter).await?);
    blocking(move || {
        // A stop waits for this, as it does for a request.
        let _under_way = (turn, admin.instance.requests.token());
        let history = admin.instance.history();
        let replay = Replay { instance: &admin.instance, history: &history, matcher, from_start: order.from_start };
        if order.dry_run {
            return replay.rehearse().map_err(Failure::internal);
        }
        let report = replay.run();
        let (failed_again, kept) = (report.failed_again.total, report.kept.total);
        tracing::info!(report.queued, report.dropped, failed_again, kept, "replayed dead letters");
        Ok(report)
    })
    .await
}

pub(super) async fn purge(State(admin): Shared, Json(order): Json<PurgeOrder>) -> Answer<Value> {
    if order.filter.is_empty() && !order.all {
        return Err(Failure::bad_request("say which letters to purge: give a filter, or ask for all"));
    }
    let (turn, mut matcher) = (admin.turn_to_sift()?, admin.matcher(&order.filter).await?);
    blocking(move || {
        let _turn = turn;
        let purged =
            dead_letters::purge(&admin.instance.spool, &mut matcher, order.dry_run).map_err(Failure::internal)?;
        if !order.dry_run {
            tracing::info!(purged, "purged dead letters");
        }
        Ok(json!({"purged": purged}))
    })
    .await
}
