//! The metrics port. It shows no event contents, and no probe depends on HBase: an outage there must not take
//! applications out of service. It has a thread of its own, so that no work on events can delay an answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio_util::sync::CancellationToken;

use crate::process::http;
use crate::process::listener::Listener;

/// What the port reports on.
pub trait Probed: Send + Sync {
    fn is_ready(&self) -> bool;

    /// In Prometheus' text format.
    fn render_metrics(&self) -> String;
}

pub fn routes(probed: Arc<dyn Probed>) -> Router {
    let routes =
        Router::new().route("/metrics", get(metrics)).route("/healthz", get("ok\n")).route("/readyz", get(readiness));
    routes.with_state(probed)
}

pub fn start(listener: Listener, routes: Router, stop: CancellationToken) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = (runtime.enter(), listener.move_here()?).1;
    let served = http::serve_operators(listener, routes, stop);
    std::thread::Builder::new().name("probes".into()).spawn(move || runtime.block_on(served)).map(drop)
}

async fn metrics(State(probed): State<Arc<dyn Probed>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], probed.render_metrics())
}

async fn readiness(State(probed): State<Arc<dyn Probed>>) -> impl IntoResponse {
    if probed.is_ready() { (StatusCode::OK, "ready\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "stopping\n") }
}
