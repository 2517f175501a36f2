//! What a sidecar serves while it has no configuration to run. Its probes pass, so that the application starts. Its
//! metrics and admin port tell what is wrong, and no source listens.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::{Json, Router};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::options::{Address, Report};
use crate::process::http;
use crate::process::listener::Listener;
use crate::telemetry::metrics::Metrics;
use crate::telemetry::probes::{self, Probed};

pub struct OperatorPorts {
    pub metrics: Address,
    pub admin: Address,
}

#[derive(Default)]
pub(super) struct Standby {
    state: Arc<State>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

#[derive(Default)]
struct State {
    metrics: Metrics,
    problems: Mutex<String>,
}

impl Standby {
    pub async fn start(ports: &OperatorPorts) -> anyhow::Result<Self> {
        let standby = Self::default();
        let state = standby.state.clone();
        let explain = async move || {
            let error = format!("the instance has no configuration to run:\n{}", state.problems.lock().unwrap());
            (StatusCode::SERVICE_UNAVAILABLE, Json(serde_json::json!({"error": error})))
        };
        let probes = probes::routes(standby.state.clone());
        let admin = Router::new().fallback(explain);
        for (address, purpose, routes) in [(&ports.metrics, "metrics", probes), (&ports.admin, "the console", admin)] {
            let listener = Listener::bind(address, purpose, &[]).await?;
            tracing::info!(address = %listener.address, "serving {purpose}");
            standby.tasks.spawn(http::serve_operators(listener, routes, standby.stop.clone()));
        }
        Ok(standby)
    }

    /// Returns whether these problems are new.
    pub fn show(&self, report: &Report) -> bool {
        let mut problems = self.state.problems.lock().unwrap();
        let is_new = std::mem::replace(&mut *problems, report.to_string()) != *problems;
        self.state.metrics.config_reloads.with_label_values(&["failure"]).inc_by(is_new.into());
        is_new
    }

    /// Frees the ports.
    pub async fn stop(self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}

impl Probed for State {
    fn is_ready(&self) -> bool {
        true
    }

    fn render_metrics(&self) -> String {
        self.metrics.render()
    }
}
