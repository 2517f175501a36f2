//! The routes for the spool's pending events.

use axum::extract::{Query, State};
use futures_util::stream;
use serde::Deserialize;

use super::answer::{Answer, ApiError, budgeted, export_lines, json};
use super::{Shared, sinks};
use crate::runtime::instance::backlog::{Backlog, Export};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ExportQuery {
    sink: Option<String>,
    limit: Option<u64>,
}

pub(super) async fn list(State(admin): Shared) -> Answer {
    let (spool, snapshot) = (admin.instance.spool.clone(), admin.instance.snapshot());
    json(&admin.instance, move || {
        let is_paused = |name: &str| snapshot.sink(name).is_some_and(|sink| sink.is_paused());
        let mut backlog = Backlog::of(&spool, &is_paused).map_err(ApiError::internal)?;
        backlog.sinks.retain(|sink| snapshot.sink(&sink.name).is_some());
        Ok(backlog)
    })
    .await
}

pub(super) async fn export(State(admin): Shared, Query(ExportQuery { sink, limit }): Query<ExportQuery>) -> Answer {
    let sink = sink.filter(|name| !name.is_empty());
    let export = Export::new(admin.instance.spool.clone(), sink.as_deref(), limit);
    let export = export.ok_or_else(|| sinks::unknown(&admin, &sink.unwrap_or_default()))?;
    Ok(export_lines(stream::try_unfold(export, move |export| {
        let overflow = admin.instance.overflow.clone();
        budgeted(move || {
            if export.is_finished() {
                return Ok(None);
            }
            let (mut buffer, mut rest) = (overflow.buffer(), export.clone());
            rest.step(&mut buffer).map(|()| Some((buffer, rest))).map_err(ApiError::internal)
        })
    })))
}
