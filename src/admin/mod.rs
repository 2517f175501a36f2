//! The admin port: the API behind the operator's commands, and the console. docs/reference/openapi.yaml describes the
//! API.

mod answer;
mod backlog;
mod console;
mod guard;
mod ledger;
mod letters;
mod listing;
mod playground;
pub mod sinks;
pub mod status;
mod store;
pub mod tap;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use tokio::sync::Semaphore;

use crate::runtime::instance::Instance;

const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_TAPS: usize = 8;

struct Admin {
    instance: Arc<Instance>,
    taps: Arc<Semaphore>,
    /// One replay or purge runs at a time.
    letter_changes: Arc<Semaphore>,
    /// And one trial, as it compiles a configuration.
    playground_runs: Arc<Semaphore>,
}

type Shared = axum::extract::State<Arc<Admin>>;

pub fn router(instance: Arc<Instance>) -> Router {
    let admin = Arc::new(Admin {
        taps: Semaphore::new(MAX_TAPS).into(),
        letter_changes: Semaphore::new(1).into(),
        playground_runs: Semaphore::new(1).into(),
        instance,
    });
    Router::new()
        .route("/api/status", get(status::get))
        .route("/api/config", get(playground::configuration))
        .route("/api/playground", post(playground::run))
        .route("/api/tap", get(tap::stream))
        .route("/api/dead-letters", get(letters::page))
        .route("/api/dead-letters/export", get(letters::export))
        .route("/api/dead-letters/groups", get(letters::groups))
        .route("/api/dead-letters/replay", post(letters::replay))
        .route("/api/dead-letters/purge", post(letters::purge))
        .route("/api/dead-letters/{id}", get(letters::show))
        .route("/api/sinks/{name}/pause", post(sinks::pause))
        .route("/api/sinks/{name}/resume", post(sinks::resume))
        .route("/api/spool", get(backlog::list))
        .route("/api/spool/export", get(backlog::export))
        .route("/api/tables", get(store::tables))
        .route("/api/tables/{table}/rows", get(store::rows))
        .with_state(admin.clone())
        .merge(console::router())
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(axum::middleware::from_fn_with_state(admin, guard::admit))
}
