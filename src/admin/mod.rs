//! The admin port: the API behind the operator's commands, and the console. docs/openapi.yaml describes the API.

mod answer;
mod console;
mod guard;
mod ledger;
mod letters;
mod playground;
pub mod status;
mod store;
pub mod tap;

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use tokio::sync::Semaphore;

use crate::dead_letters::History;
use crate::instance::Instance;
use ledger::Books;

const MAX_REQUEST_BYTES: usize = 4 << 20;
const MAX_TAPS: usize = 8;
const FOLLOW_EVERY: Duration = Duration::from_millis(100);

struct Admin {
    instance: Arc<Instance>,
    books: Books,
    history: Mutex<History>,
    taps: Arc<Semaphore>,
    /// One replay or purge runs at a time.
    sifting: Arc<Semaphore>,
    /// And one trial, as it compiles a configuration.
    trials: Arc<Semaphore>,
}

type Shared = axum::extract::State<Arc<Admin>>;

pub fn router(instance: Arc<Instance>) -> Router {
    let admin = Arc::new(Admin {
        books: Books::open(&instance),
        history: Mutex::new(History::open(&instance.data_dir)),
        taps: Semaphore::new(MAX_TAPS).into(),
        sifting: Semaphore::new(1).into(),
        trials: Semaphore::new(1).into(),
        instance,
    });
    admin.note_configuration();
    let followed = Arc::downgrade(&admin);
    std::thread::spawn(move || follow_configuration(&followed));
    Router::new()
        .route("/api/status", get(status::get))
        .route("/api/config", get(playground::configuration))
        .route("/api/playground", post(playground::try_out))
        .route("/api/tap", get(tap::stream))
        .route("/api/dead-letters", get(letters::page))
        .route("/api/dead-letters/export", get(letters::export))
        .route("/api/dead-letters/groups", get(letters::groups))
        .route("/api/dead-letters/replay", post(letters::replay))
        .route("/api/dead-letters/purge", post(letters::purge))
        .route("/api/dead-letters/{id}", get(letters::show))
        .route("/api/tables", get(store::tables))
        .route("/api/tables/{table}/rows", get(store::rows))
        .with_state(admin.clone())
        .merge(console::router())
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(axum::middleware::from_fn_with_state(admin, guard::admit))
}

fn follow_configuration(admin: &Weak<Admin>) {
    while admin.upgrade().inspect(|admin| admin.note_configuration()).is_some() {
        std::thread::sleep(FOLLOW_EVERY);
    }
}

impl Admin {
    /// Replay and the ledger need to know of configurations that are no longer in force.
    fn note_configuration(&self) {
        let mut history = self.history.lock().unwrap();
        let snapshot = self.instance.snapshot();
        self.books.note(&snapshot);
        if history.note(&snapshot)
            && let Err(error) = history.save()
        {
            tracing::warn!(%error, "cannot record the interceptors; after a restart, replay may need --from-start");
        }
    }
}
