//! Sends spans over OTLP, as the standard `OTEL_*` variables say. The SDK queues them for a thread of its own and
//! drops what does not fit, so a slow collector never delays a request.

use std::time::Duration;

use anyhow::{bail, ensure};
use opentelemetry::trace::{Link, SpanKind, TraceId, TraceState};
use opentelemetry::{Context, Key, KeyValue, global};
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{Config, SamplingDecision, SamplingResult, SdkTracerProvider, ShouldSample};

use super::collector::Collector;
use super::traces;
use super::variables::{otlp_variable, variable};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// A batch of the default size can carry this many requests. The SDK would keep 128 links.
const MAX_LINKS: u32 = 4000;

pub struct Export(SdkTracerProvider);

impl Export {
    /// Turns tracing on, if the variables ask for it. A mistake in them is logged and leaves it off: they are often
    /// set for a whole namespace, and events matter more than traces.
    pub fn start(runtime: &tokio::runtime::Handle) -> Option<Self> {
        let provider = is_wanted().and_then(|is_wanted| is_wanted.then(|| provider(runtime)).transpose());
        let provider = provider.inspect_err(|error| tracing::error!(cause = format!("{error:#}"), "traces are off"));
        let provider = provider.ok()??;
        global::set_text_map_propagator(TraceContextPropagator::new());
        global::set_tracer_provider(provider.clone());
        traces::enable();
        Some(Self(provider))
    }

    /// Sends the spans that are queued. It blocks, and needs the runtime to be alive.
    pub fn finish(self) {
        if self.0.shutdown_with_timeout(FLUSH_TIMEOUT).is_err() {
            tracing::warn!("the last spans did not reach the collector");
        }
    }
}

fn is_wanted() -> anyhow::Result<bool> {
    if variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return Ok(false);
    }
    match variable("OTEL_TRACES_EXPORTER").map(|names| names.to_lowercase()) {
        None => Ok(otlp_variable("ENDPOINT").is_some()),
        Some(names) if names.split(',').any(|name| name.trim() == "otlp") => Ok(true),
        Some(names) if names == "none" => Ok(false),
        Some(names) => bail!("OTEL_TRACES_EXPORTER is {names:?}; millrace has otlp and none"),
    }
}

fn provider(runtime: &tokio::runtime::Handle) -> anyhow::Result<SdkTracerProvider> {
    if let Some((name, protocol)) = otlp_variable("PROTOCOL") {
        ensure!(
            protocol.eq_ignore_ascii_case("http/protobuf"),
            "{name} is {protocol:?}, and millrace speaks only http/protobuf; set that, with the collector's HTTP port \
             (usually 4318) in the endpoint"
        );
    }
    check_sampler()?;
    let collector = Collector::new(runtime.clone())?;
    let address = collector.address.clone();
    let exporter = SpanExporter::builder().with_http().with_protocol(Protocol::HttpBinary);
    let exporter = exporter.with_endpoint(collector.endpoint.to_string()).with_http_client(collector).build()?;

    let mut builder = SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_sampler(FollowLinks(Config::default().sampler))
        .with_resource(resource());
    if variable("OTEL_SPAN_LINK_COUNT_LIMIT").is_none() {
        builder = builder.with_max_links_per_span(MAX_LINKS);
    }
    tracing::info!(collector = address, "sending traces");
    Ok(builder.build())
}

/// The SDK would silently sample everything in place of a sampler or a ratio that it cannot read.
fn check_sampler() -> anyhow::Result<()> {
    let Some(sampler) = std::env::var("OTEL_TRACES_SAMPLER").ok().filter(|name| !name.is_empty()) else {
        return Ok(());
    };
    match sampler.strip_prefix("parentbased_").unwrap_or(&sampler) {
        "always_on" | "always_off" => {}
        "traceidratio" => {
            let ratio = std::env::var("OTEL_TRACES_SAMPLER_ARG").unwrap_or_default();
            ensure!(
                ratio.is_empty() || ratio.parse().is_ok_and(|ratio: f64| (0.0..=1.0).contains(&ratio)),
                "OTEL_TRACES_SAMPLER_ARG is {ratio:?}; write a number from 0 to 1"
            );
        }
        _ => bail!(
            "OTEL_TRACES_SAMPLER is {sampler:?}; write always_on, always_off or traceidratio, with or without \
             parentbased_ in front"
        ),
    }
    Ok(())
}

fn resource() -> Resource {
    let detected = Resource::builder().build();
    let defaults =
        [KeyValue::new("service.name", "millrace"), KeyValue::new("service.version", env!("CARGO_PKG_VERSION"))];
    let is_unset = |key: &Key| detected.get(key).is_none_or(|value| value.as_str().starts_with("unknown_service"));
    Resource::builder().with_attributes(defaults.into_iter().filter(|default| is_unset(&default.key))).build()
}

/// Samples every batch that carries a sampled request, so that a request's trace never ends before HBase.
#[derive(Debug, Clone)]
struct FollowLinks(Box<dyn ShouldSample>);

impl ShouldSample for FollowLinks {
    fn should_sample(
        &self,
        parent: Option<&Context>,
        trace_id: TraceId,
        name: &str,
        kind: &SpanKind,
        attributes: &[KeyValue],
        links: &[Link],
    ) -> SamplingResult {
        if links.iter().any(|link| link.span_context.is_sampled()) {
            let decision = SamplingDecision::RecordAndSample;
            return SamplingResult { decision, attributes: Vec::new(), trace_state: TraceState::default() };
        }
        self.0.should_sample(parent, trace_id, name, kind, attributes, links)
    }
}
