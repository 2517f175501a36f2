//! The ingest port: POST on any path.

mod accept;
mod answer;
mod body;
pub mod handler;
mod prepare;
mod scheduling;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Instant;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::response::Response;
use futures_util::FutureExt;
use hyper::Request;
use hyper::body::{Body, Incoming};
use hyper::service::service_fn;
use opentelemetry::propagation::Extractor;
use tokio_util::sync::CancellationToken;

use crate::event::now_millis;
use crate::process::listener::{Capacity, Listener};
use crate::runtime::instance::{Instance, Phase};
use crate::telemetry::traces::Span;
use accept::Gate;
use answer::{Refused, Taken};
use body::Compression;
use prepare::Upload;
use scheduling::Scheduler;

const LOG_REFUSALS_EVERY_MILLIS: i64 = 10_000;

struct Door {
    instance: Arc<Instance>,
    source: String,
    scheduler: Scheduler,
    refusal_logged_at: AtomicI64,
}

/// Serves the source of that name, under whichever configuration is in force.
pub async fn serve(listener: Listener, instance: Arc<Instance>, source: String, stop: CancellationToken) {
    let door = Arc::new(Door { instance, source, scheduler: Scheduler::new(), refusal_logged_at: 0.into() });
    let served = door.clone();
    let service = service_fn(move |request| handle(served.clone(), request).map(Ok));
    let tls =
        || Gate::open(&door.instance, &door.source).and_then(|gate| gate.snapshot.sources[gate.index].access.tls());
    listener.serve(service, Capacity::for_sources(), tls, stop).await;
}

async fn handle(door: Arc<Door>, request: Request<Incoming>) -> Response {
    // Taken before the phase is read, so that a stop either sees this request or is seen by it.
    let _under_way = door.instance.requests.token();
    let started = Instant::now();
    let Some(gate) = Gate::open(&door.instance, &door.source) else {
        return answer::respond(&Err(Refused::for_now("this source is no longer configured")), &door.instance.overflow);
    };
    let (head, mut body) = request.into_parts();
    let mut span = Span::request(&door.source, &TraceHeaders(&head.headers));
    let answer = door.take(&gate, &head, &mut body, &mut span).await;

    let mut response = answer::respond(&answer, &door.instance.overflow);
    if let Err(refused) = &answer {
        Box::pin(body::discard(body, &head.headers)).await;
        if refused.status.is_server_error() {
            span.fail(refused.cause());
            door.log_refusal(refused);
        }
    }
    if door.instance.phase() != Phase::Ready {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    span.record("http.response.status_code", response.status().as_u16().into());
    gate.metrics().requests(response.status().as_u16()).inc();
    gate.metrics().request_duration.observe(started.elapsed().as_secs_f64());
    response
}

impl Door {
    async fn take(&self, gate: &Gate, head: &Parts, body: &mut Incoming, span: &mut Span) -> Result<Taken, Refused> {
        let header = |name| head.headers.get(name);
        if !gate.snapshot.sources[gate.index].access.admits(header(header::AUTHORIZATION).map(HeaderValue::as_bytes)) {
            return Err(Refused::new(StatusCode::UNAUTHORIZED, "send a valid token as `Authorization: Bearer TOKEN`"));
        }
        // Flume takes events by GET too.
        let carries_events = !body.is_end_stream() || head.uri.query().is_some();
        if head.method != Method::POST && !(head.method == Method::GET && carries_events) {
            return Err(Refused::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "POST events here; the probes are on the metrics port",
            ));
        }
        if self.instance.phase() == Phase::Stopping {
            return Err(Refused::for_now("this instance is stopping"));
        }
        let upload = Upload {
            compression: Compression::of(&head.headers)?,
            body: body::read(body, gate.source().options.max_request_bytes, &self.instance.overflow).await?,
            content_type: header(header::CONTENT_TYPE).cloned(),
            idempotency_key: head.headers.get("idempotency-key").filter(|key| !key.is_empty()).cloned(),
            uri: head.uri.clone(),
        };
        gate.accept(&self.instance, &self.scheduler, upload, span).await
    }

    /// Only for 5xx: the cause of a 4xx can quote the request.
    fn log_refusal(&self, refused: &Refused) {
        let now = now_millis();
        let is_due = |logged_at: i64| ((now - logged_at).abs() >= LOG_REFUSALS_EVERY_MILLIS).then_some(now);
        if self.refusal_logged_at.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_due).is_ok() {
            tracing::warn!(
                source = self.source,
                status = refused.status.as_u16(),
                cause = refused.cause(),
                "requests are being refused"
            );
        }
    }
}

struct TraceHeaders<'a>(&'a HeaderMap);

impl Extractor for TraceHeaders<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}
