//! Pausing and resuming a sink.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};

use super::Shared;
use super::answer::{Answer, ApiError};

#[derive(Debug, Serialize, Deserialize)]
pub struct SinkState {
    pub name: String,
    pub paused: bool,
    pub pending: u64,
}

/// A body of JSON is required, as no form can send one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Empty {}

pub(super) async fn pause(admin: Shared, Path(name): Path<String>, _: Json<Empty>) -> Answer {
    set_paused(admin, name, true).await
}

pub(super) async fn resume(admin: Shared, Path(name): Path<String>, _: Json<Empty>) -> Answer {
    set_paused(admin, name, false).await
}

async fn set_paused(State(admin): Shared, name: String, is_paused: bool) -> Answer {
    let (instance, sink) = (admin.instance.clone(), name.clone());
    let changed = tokio::spawn(async move { instance.set_paused(&sink, is_paused).await }).await;
    let unsaved = |error| ApiError::internal(format!("cannot note this in the data directory: {error}"));
    let handle = changed.map_err(ApiError::internal)?.map_err(unsaved)?.ok_or_else(|| unknown(&admin, &name))?;
    handle.settled().await;
    Ok(Json(SinkState { name, paused: handle.is_paused(), pending: handle.pending() }).into_response())
}

pub(super) fn unknown(admin: &super::Admin, name: &str) -> ApiError {
    let names: Vec<_> = admin.instance.snapshot().config().sinks.iter().map(|sink| sink.name.clone()).collect();
    ApiError(StatusCode::NOT_FOUND, format!("there is no sink {name:?}, only {}", names.join(", ")))
}
