//! The metrics port. It shows no event contents, and no probe depends on HBase: an outage there must not take
//! applications out of service.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;

use crate::instance::{Instance, Phase};

pub fn router(instance: Arc<Instance>) -> Router {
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
