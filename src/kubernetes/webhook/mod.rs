//! The admission webhook. It adds the sidecar to pods that ask for it, and refuses ConfigMaps that would not load.

mod annotations;
mod check;
mod inject;
#[cfg(test)]
mod tests;

use std::future::pending;
use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::{get, post};
use axum::{Json, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::pipeline::interceptor::Registry;
use crate::process::memory::Need;
use crate::process::panics;
pub use inject::Sidecar;

/// A review has an object twice, and the API server takes 3 MiB for one.
const MAX_REVIEW_BYTES: usize = 7 << 20;
const FIRST_LEASE_BYTES: usize = 1 << 20;

struct Webhook {
    sidecar: Sidecar,
    registry: Registry,
    /// One ConfigMap is compiled at a time, as a large one takes much memory.
    checks: Arc<Semaphore>,
}

#[derive(Deserialize)]
struct Review {
    request: Request,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    uid: String,
    #[serde(default)]
    object: Value,
    #[serde(default)]
    old_object: Value,
}

#[derive(Default)]
struct Allowed {
    /// A JSON Patch.
    changes: Vec<Value>,
    /// `kubectl` and Helm print them.
    warnings: Vec<String>,
}

/// The error says why the object is refused.
type Decision = Result<Allowed, String>;

pub fn router(sidecar: Sidecar, registry: Registry) -> Router {
    Router::new()
        .route("/pods", post(review_pod))
        .route("/configmaps", post(review_config_map))
        .route("/healthz", get("ok\n"))
        .layer(DefaultBodyLimit::max(MAX_REVIEW_BYTES))
        .with_state(Arc::new(Webhook { sidecar, registry, checks: Semaphore::new(1).into() }))
}

async fn review_pod(State(webhook): State<Arc<Webhook>>, Json(Review { request }): Json<Review>) -> Json<Value> {
    answer(&request.uid, webhook.sidecar.add_to(request.object))
}

/// Compiling has a thread of its own, so that no ConfigMap delays a pod.
async fn review_config_map(State(webhook): State<Arc<Webhook>>, Json(Review { request }): Json<Review>) -> Json<Value> {
    let Request { uid, object, old_object } = request;
    let turn = webhook.checks.clone().acquire_owned().await;
    let work = move || {
        let _turn = &turn;
        panics::contain(|| check::config_map(&object, &old_object, &webhook.registry))
    };
    let decision = Need::of(FIRST_LEASE_BYTES).run(pending::<()>(), work).await.and_then(|(decision, _)| decision);
    answer(&uid, decision.unwrap_or_else(|| Err("an internal error".into())))
}

fn answer(uid: &str, decision: Decision) -> Json<Value> {
    let mut response = json!({"uid": uid, "allowed": decision.is_ok()});
    match decision {
        Ok(Allowed { changes, warnings }) => {
            response["warnings"] = warnings.into();
            if !changes.is_empty() {
                response["patchType"] = "JSONPatch".into();
                response["patch"] = BASE64_STANDARD.encode(Value::from(changes).to_string()).into();
            }
        }
        Err(message) => response["status"] = json!({"code": 400, "message": message}),
    }
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}
