//! The metrics port. It shows no event contents, and no probe depends on HBase: an outage there must not take
//! applications out of service. It has a thread of its own, so that no work on events can delay an answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use hyper_util::service::TowerToHyperService;
use tokio_util::sync::CancellationToken;

use crate::process::listener::{Capacity, Listener};
use crate::runtime::instance::{Instance, Phase};

pub fn start(listener: Listener, instance: Arc<Instance>, stop: CancellationToken) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = (runtime.enter(), listener.move_here()?).1;
    let served = listener.serve(TowerToHyperService::new(router(instance)), Capacity::for_operators(), || None, stop);
    std::thread::Builder::new().name("probes".into()).spawn(move || runtime.block_on(served)).map(drop)
}

fn router(instance: Arc<Instance>) -> Router {
    Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(instance)
}

async fn metrics(State(instance): State<Arc<Instance>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], instance.render_metrics())
}

async fn readiness(State(instance): State<Arc<Instance>>) -> impl IntoResponse {
    match instance.phase() {
        Phase::Ready => (StatusCode::OK, "ready\n"),
        Phase::Leaving | Phase::Stopping => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
    }
}
