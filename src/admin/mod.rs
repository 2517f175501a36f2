//! The admin port: the API behind the operator's commands, and the console.

use std::sync::Arc;

use axum::Router;

use crate::instance::Instance;

pub fn router(instance: Arc<Instance>) -> Router {
    Router::new().with_state(instance)
}
