//! From a request's head to its answer.

use std::sync::Arc;
use std::time::Instant;

use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Version, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use hyper::Request;
use hyper::body::{Body, Incoming};
use opentelemetry::propagation::Extractor;

use super::access::bearer_token;
use super::answer::{self, Refused};
use super::body::{self, Compression};
use super::handler::Handler;
use super::handler::otlp::Encoding;
use super::rate::Senders;
use super::upload::Upload;
use super::{Http, grpc};
use crate::process::http;
use crate::process::listener::Capacity;
use crate::sources::{Context, Taken};
use crate::telemetry::traces::Span;

pub(super) async fn serve(mut context: Context) {
    let (listener, context) = (context.listeners.pop().expect("it has an address"), Arc::new(context));
    let (served, senders) = (context.clone(), Arc::<Senders>::default());
    let handler: http::Handler = Arc::new(move |request| handle(served.clone(), senders.clone(), request).boxed());
    let tls = || Http::current(context.intake.source().as_deref()).ok().and_then(|(_, access)| access.tls());
    http::serve(listener, handler, Capacity::for_sources(), &tls, context.stop.clone()).await;
}

async fn handle(context: Arc<Context>, senders: Arc<Senders>, request: Request<Incoming>) -> Response {
    let ((head, body), source) = (request.into_parts(), context.intake.source());
    let http = Http::current(source.as_deref()).ok().map(|(http, _)| http);
    let cors = http.and_then(|http| http.options.cors.as_ref());
    let content_type = || head.headers.get(header::CONTENT_TYPE)?.to_str().ok();
    let otlp = http.filter(|http| matches!(http.handler, Handler::Otlp)).map(|_| Encoding::of(content_type()));
    // Flume takes events by GET too.
    let carries_events = !body.is_end_stream() || head.uri.query().is_some();
    let mut response = match head.method {
        Method::OPTIONS if cors.is_some() => StatusCode::NO_CONTENT.into_response(),
        Method::HEAD => readiness(&context),
        Method::GET if !carries_events => readiness(&context),
        _ => answer(&context, &senders, &head, body, otlp).await,
    };
    cors.iter().for_each(|cors| cors.allow(&head.headers, response.headers_mut()));
    response
}

/// For a load balancer, which has no token.
fn readiness(context: &Context) -> Response {
    match context.intake.is_ready() {
        true => "ready; POST events here\n".into_response(),
        false => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n").into_response(),
    }
}

async fn answer(
    context: &Context,
    senders: &Senders,
    head: &Parts,
    mut body: Incoming,
    otlp: Option<Encoding>,
) -> Response {
    let started = Instant::now();
    let mut span = Span::request(&context.name, &TraceHeaders(&head.headers));
    let answer = take(context, senders, head, &mut body, &mut span).await;

    let status = answer.as_ref().map_or_else(|refused| refused.status, |_| StatusCode::OK).as_u16();
    let mut response = match grpc::is_call(&head.headers) {
        true => grpc::respond(answer.as_ref().map(|taken| answer::otlp_success(taken, Encoding::Protobuf))),
        false => answer::respond(&answer, otlp, &context.overflow),
    };
    let cause = answer.as_ref().err().and_then(Refused::loggable_cause);
    if answer.is_err() {
        Box::pin(body::discard(body, &head.headers)).await;
    }
    if !context.intake.is_ready() && head.version < Version::HTTP_2 {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    cause.iter().for_each(|cause| span.fail(cause));
    span.record("http.response.status_code", status.into());
    context.intake.count_answer(status, cause, started);
    response
}

async fn take(
    context: &Context,
    senders: &Senders,
    head: &Parts,
    body: &mut Incoming,
    span: &mut Span,
) -> Result<Taken, Refused> {
    let (source, header) = (context.intake.source(), |name| head.headers.get(name));
    let (http, access) = Http::current(source.as_deref())?;
    let token = bearer_token(&head.headers);
    if !access.admits(token) {
        return Err(Refused::new(StatusCode::UNAUTHORIZED, "send a valid token as `Authorization: Bearer TOKEN`"));
    }
    if !matches!(head.method, Method::POST | Method::GET) {
        let advice =
            if head.method == Method::OPTIONS { "for browsers, set the source's `cors`" } else { "POST events here" };
        return Err(Refused::new(StatusCode::METHOD_NOT_ALLOWED, advice));
    }
    // An SDK sends all its signals to one address, and as protobuf they would pass for logs.
    let (is_otlp, is_grpc, path) =
        (matches!(http.handler, Handler::Otlp), grpc::is_call(&head.headers), head.uri.path());
    if is_otlp && !(path == "/" || path == grpc::EXPORT_LOGS || path.trim_end_matches('/').ends_with("/logs")) {
        return Err(Refused::new(StatusCode::NOT_FOUND, "only logs are taken, at /v1/logs or by gRPC"));
    }
    if is_grpc && !is_otlp {
        return Err(Refused::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "for gRPC, set the source's `handler` to otlp"));
    }
    let address = head.extensions.get().map(|http::Peer(address)| *address);
    let pass = http.options.rate_limit.as_ref().map_or(Ok(None), |limit| senders.admit(limit, access, address, token));
    let mut pass = pass.map_err(|wait| Refused::over_rate(address, wait))?;
    let _under_way = context.intake.begin()?;
    let max_bytes = http.options.max_request_bytes;
    let idempotency_key = head.headers.get("idempotency-key").filter(|key| !key.is_empty());
    let upload = Upload {
        compression: Compression::named(header(if is_grpc { grpc::ENCODING } else { header::CONTENT_ENCODING }))?,
        is_grpc,
        body: body::read(body, max_bytes, &context.overflow).await?,
        max_bytes,
        is_handler_quick: http.handler.is_quick(),
        content_type: header(header::CONTENT_TYPE).cloned(),
        idempotency_key: idempotency_key.map(|key| (context.name.clone(), key.clone())),
        uri: head.uri.clone(),
    };
    pass.iter_mut().for_each(|pass| pass.bytes = upload.body.len() as u64);
    let answer = context.intake.take(Arc::new(upload), span).await.map_err(Refused::from);
    let taken = answer.as_ref().map_or_else(|refused| refused.partial.as_ref().map(|partial| &partial.taken), Some);
    pass.iter_mut().zip(taken).for_each(|(pass, taken)| pass.events = taken.counts.received);
    answer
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
