//! Keeps web pages away from the port. It has no password, and an operator's browser can reach it.

use std::net::IpAddr;

use axum::body::HttpBody;
use axum::extract::{Extension, Request};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::MAX_REQUEST_BYTES;
use super::answer::ApiError;
use crate::options::Address;
use crate::process::memory::BUFFERS;
use crate::runtime::reload::Placement;

/// A body this small needs no lease.
const COVERED_BYTES: usize = 16 << 10;

pub(super) async fn admit(Extension(placement): Extension<Placement>, request: Request, next: Next) -> Response {
    let own_host = placement.layout.admin.host;
    let is_api = request.uri().path().starts_with("/api/");
    let announced = request.body().size_hint().upper().map_or(usize::MAX, |bytes| bytes as usize);
    let lease = BUFFERS.try_lease(announced.min(MAX_REQUEST_BYTES).saturating_sub(COVERED_BYTES));
    let mut response = match check(request.headers(), own_host.as_deref(), is_api) {
        Err(cause) => ApiError(StatusCode::FORBIDDEN, cause.into()).into_response(),
        Ok(()) if lease.is_none() => {
            ApiError(StatusCode::SERVICE_UNAVAILABLE, "too many large requests are under way".into()).into_response()
        }
        Ok(()) if is_api => with_errors_in_json(next.run(request).await).await,
        Ok(()) => next.run(request).await,
    };
    for (name, value) in [
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// Every route that changes something also takes only `application/json`, which no form can send.
fn check(headers: &HeaderMap, own_host: Option<&str>, is_api: bool) -> Result<(), &'static str> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text("host").unwrap_or_default();
    // Any other name may be one that a foreign page has pointed at this machine. The port may be a forwarded one.
    let is_own = host.parse::<Address>().ok().and_then(|address| address.host).is_some_and(|name| {
        name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
            || ["localhost"].into_iter().chain(own_host).any(|own| name.eq_ignore_ascii_case(own))
    });
    if !is_own {
        return Err("the admin port answers only as localhost; reach it through a forwarded port");
    }
    let is_foreign = text("origin").is_some_and(|origin| !origin.eq_ignore_ascii_case(&format!("http://{host}")))
        || is_api && text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    if is_foreign { Err("the admin port takes no requests from other sites") } else { Ok(()) }
}

/// axum's own refusals are plain text, or empty.
async fn with_errors_in_json(response: Response) -> Response {
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let status = match response.status() {
        StatusCode::UNPROCESSABLE_ENTITY => StatusCode::BAD_REQUEST,
        status => status,
    };
    let text = axum::body::to_bytes(response.into_body(), 64 << 10).await.unwrap_or_default();
    let cause = if text.is_empty() { status.to_string() } else { String::from_utf8_lossy(&text).into_owned() };
    ApiError(status, cause).into_response()
}
