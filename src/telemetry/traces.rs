//! OpenTelemetry spans: one for each request, and one for each batch, linked to the requests that it carries.
//! While tracing is off, each function here costs one atomic load.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use opentelemetry::global::BoxedSpan;
use opentelemetry::global::BoxedTracer;
use opentelemetry::propagation::Extractor;
use opentelemetry::trace::{Link, Span as _, SpanContext, SpanKind, Status, Tracer};
use opentelemetry::{KeyValue, global};

use crate::event::Identity;

/// Sampled requests that batches can still link to. A backlog longer than this loses its links, not its events.
const MAX_REMEMBERED: usize = 10_000;

static TRACER: OnceLock<BoxedTracer> = OnceLock::new();
static REQUESTS: Mutex<BTreeMap<(u64, u64), SpanContext>> = Mutex::new(BTreeMap::new());

/// Ends when it is dropped.
#[derive(Default)]
pub struct Span(Option<BoxedSpan>);

/// Turns tracing on, with the global provider and propagator.
pub fn enable() {
    TRACER.get_or_init(|| global::tracer("millrace"));
}

pub fn is_enabled() -> bool {
    TRACER.get().is_some()
}

impl Span {
    /// Continues the caller's trace, if `headers` name one.
    pub fn request(source: &str, headers: &dyn Extractor) -> Self {
        Self(TRACER.get().map(|tracer| {
            let caller = global::get_text_map_propagator(|propagator| propagator.extract(headers));
            let builder = tracer.span_builder("POST").with_kind(SpanKind::Server);
            builder
                .with_attributes([KeyValue::new("millrace.source", source.to_owned())])
                .start_with_context(tracer, &caller)
        }))
    }

    /// `table` comes after the system that it is in. `requests` holds the identity of each carried request's first event.
    pub fn batch(sink: &str, table: Option<(&str, &str)>, requests: &[Identity]) -> Self {
        Self(TRACER.get().map(|tracer| {
            let remembered = REQUESTS.lock().unwrap();
            let links = requests.iter().filter_map(|first| remembered.get(&(first.run, first.number)));
            let links = links.cloned().map(Link::with_context).collect();
            drop(remembered);
            let mut attributes = vec![KeyValue::new("millrace.sink", sink.to_owned())];
            if let Some((system, table)) = table {
                attributes.push(KeyValue::new("db.system.name", system.to_lowercase()));
                attributes.push(KeyValue::new("db.collection.name", table.to_owned()));
            }
            let name = format!("put {}", table.map_or(sink, |(_, table)| table));
            let builder = tracer.span_builder(name).with_kind(SpanKind::Client);
            builder.with_links(links).with_attributes(attributes).start(tracer)
        }))
    }

    /// Lets batches link to this request, whose first event has the identity `first`.
    pub fn remember(&self, first: Identity) {
        if let Some(context) = self.0.as_ref().map(|span| span.span_context()).filter(|context| context.is_sampled()) {
            let mut remembered = REQUESTS.lock().unwrap();
            remembered.insert((first.run, first.number), context.clone());
            if remembered.len() > MAX_REMEMBERED {
                remembered.pop_first();
            }
        }
    }

    pub fn record(&mut self, key: &'static str, value: u64) {
        self.0.iter_mut().for_each(|span| span.set_attribute(KeyValue::new(key, value as i64)));
    }

    pub fn fail(&mut self, cause: &str) {
        self.0.iter_mut().for_each(|span| span.set_status(Status::error(cause.to_owned())));
    }

    /// Notes a failed attempt.
    pub fn record_retry(&mut self, cause: &str) {
        self.0.iter_mut().for_each(|span| span.add_event("retry", vec![KeyValue::new("cause", cause.to_owned())]));
    }
}
