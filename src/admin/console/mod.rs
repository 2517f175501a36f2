//! The console: pages that use the admin API.

use axum::Router;

pub fn router() -> Router {
    Router::new()
}
