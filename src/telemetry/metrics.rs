//! Every Prometheus metric. Labels come from the configuration, never from events. Stages hold handles with their
//! labels resolved, and update them once a batch.

use std::collections::HashMap;

use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{
    GaugeVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry,
    TextEncoder,
};

const LATENCY_BUCKETS: &[f64] =
    &[0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];
const INTERCEPTOR_BUCKETS: &[f64] = &[0.000_001, 0.000_01, 0.000_1, 0.001, 0.01, 0.1, 1.0];
const ROW_BUCKETS: &[f64] = &[1.0, 4.0, 16.0, 64.0, 256.0, 1024.0, 2048.0, 4096.0];

pub struct Metrics {
    registry: Registry,
    requests: IntCounterVec,
    request_duration: HistogramVec,
    received_events: IntCounterVec,
    received_bytes: IntCounterVec,
    source_events: IntCounterVec,
    source_dropped: IntCounterVec,
    source_errors: IntCounterVec,
    interceptor_events: IntCounterVec,
    interceptor_duration: HistogramVec,
    sink_events: IntCounterVec,
    sink_deferred: IntCounterVec,
    sink_clock_steps: IntCounterVec,
    hbase_requests: IntCounterVec,
    hbase_request_duration: HistogramVec,
    hbase_batch_rows: HistogramVec,
    pub spool_bytes: IntGauge,
    pub spool_limit_bytes: IntGauge,
    pub spool_sync_duration: Histogram,
    pub spool_damage: IntCounter,
    pub stranded_volume: IntGaugeVec,
    pub dead_letters: IntGauge,
    pub dead_letters_waiting: IntGauge,
    pub dead_letters_dropped: IntCounter,
    pub sink_pending_events: IntGaugeVec,
    pub sink_waiting_events: IntGaugeVec,
    pub sink_oldest_pending: GaugeVec,
    pub sink_paused: IntGaugeVec,
    pub memory_bytes: IntGaugeVec,
    pub memory_limit_bytes: IntGaugeVec,
    pub memory_waiting: IntGaugeVec,
    pub config_reloads: IntCounterVec,
    pub config_last_reload_successful: IntGauge,
    pub config_info: IntGaugeVec,
}

pub struct SourceMetrics {
    name: String,
    requests: IntCounterVec,
    successes: IntCounter,
    pub request_duration: Histogram,
    pub received_events: IntCounter,
    pub received_bytes: IntCounter,
    pub accepted: IntCounter,
    pub filtered: IntCounter,
    pub skipped: IntCounter,
    pub dead_lettered: IntCounter,
    pub dropped: IntCounter,
    pub errors: IntCounter,
    pub interceptors: Vec<InterceptorMetrics>,
}

pub struct InterceptorMetrics {
    pub passed: IntCounter,
    pub dropped: IntCounter,
    pub failed: IntCounter,
    pub duration: Histogram,
}

#[derive(Clone)]
pub struct SinkMetrics {
    pub queued: IntCounter,
    pub written: IntCounter,
    pub skipped: IntCounter,
    pub dead_lettered: IntCounter,
    pub lost: IntCounter,
    pub deferred: IntCounter,
    pub clock_steps: IntCounter,
    pub successes: IntCounter,
    pub failures: IntCounter,
    pub request_duration: Histogram,
    pub batch_rows: Histogram,
}

/// The stage that a series belongs to.
pub struct StageLabels<'a> {
    pub source: Option<&'a str>,
    pub interceptor: Option<&'a str>,
    pub sink: Option<&'a str>,
}

struct Builder(Registry);

impl Builder {
    fn add<C: Collector + Clone + 'static>(&self, collector: prometheus::Result<C>) -> C {
        let collector = collector.expect("the metric is well formed");
        self.0.register(Box::new(collector.clone())).expect("the metric's name is its own");
        collector
    }

    fn counters(&self, name: &str, labels: &[&str], help: &str) -> IntCounterVec {
        self.add(IntCounterVec::new(options(name, help), labels))
    }

    fn histograms(&self, name: &str, labels: &[&str], buckets: &[f64], help: &str) -> HistogramVec {
        self.add(HistogramVec::new(HistogramOpts::from(options(name, help)).buckets(buckets.to_vec()), labels))
    }

    fn gauges(&self, name: &str, labels: &[&str], help: &str) -> IntGaugeVec {
        self.add(IntGaugeVec::new(options(name, help), labels))
    }

    fn counter(&self, name: &str, help: &str) -> IntCounter {
        self.add(IntCounter::with_opts(options(name, help)))
    }

    fn gauge(&self, name: &str, help: &str) -> IntGauge {
        self.add(IntGauge::with_opts(options(name, help)))
    }
}

fn options(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("millrace")
}

impl Default for Metrics {
    fn default() -> Self {
        let new = Builder(Registry::new());
        #[cfg(target_os = "linux")]
        new.0.register(Box::new(prometheus::process_collector::ProcessCollector::for_self())).expect("it is the first");
        new.gauges("build_info", &["version"], "Always 1.").with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let (source, sink) = (&["source"], &["sink"]);
        let metrics = Self {
            requests: new.counters("requests_total", &["source", "code"], "Requests or other batches, by HTTP status."),
            request_duration: new.histograms(
                "request_duration_seconds",
                source,
                LATENCY_BUCKETS,
                "Time from a request's head to its answer.",
            ),
            received_events: new.counters("received_events_total", source, "Events in requests that were taken."),
            received_bytes: new.counters(
                "received_bytes_total",
                source,
                "Bytes of requests that were taken, after decompression.",
            ),
            source_events: new.counters(
                "source_events_total",
                &["source", "outcome"],
                "Received events that were accepted for a sink, filtered, skipped or dead_lettered.",
            ),
            source_dropped: new.counters(
                "source_dropped_events_total",
                source,
                "Events lost by a source that cannot make its senders wait.",
            ),
            source_errors: new.counters(
                "source_errors_total",
                source,
                "Troubles of a source, such as a file or a broker that it cannot read.",
            ),
            interceptor_events: new.counters(
                "interceptor_events_total",
                &["source", "interceptor", "outcome"],
                "Events that an interceptor passed, dropped or failed.",
            ),
            interceptor_duration: new.histograms(
                "interceptor_duration_seconds",
                &["source", "interceptor"],
                INTERCEPTOR_BUCKETS,
                "Time that an interceptor spends on a request.",
            ),
            spool_bytes: new.gauge("spool_bytes", "Disk taken by events and dead letters."),
            spool_limit_bytes: new.gauge("spool_limit_bytes", "The most disk that they may take."),
            spool_sync_duration: new
                .histograms(
                    "spool_sync_duration_seconds",
                    &[],
                    LATENCY_BUCKETS,
                    "Time to write and fsync a group of requests.",
                )
                .with_label_values::<&str>(&[]),
            spool_damage: new.counter("spool_damage_total", "Damaged or unfinished places found in the spool's files."),
            stranded_volume: new.gauges(
                "stranded_volume",
                &["claim"],
                "1 for a volume with no pod that may hold events.",
            ),
            dead_letters: new.gauge("dead_letters", "Dead letters on disk, and in their table if they have one."),
            dead_letters_waiting: new
                .gauge("dead_letters_waiting", "Dead letters on disk that have yet to reach their table."),
            dead_letters_dropped: new
                .counter("dead_letters_dropped_total", "Dead letters discarded under whenFull: dropOldest."),
            sink_events: new.counters(
                "sink_events_total",
                &["sink", "outcome"],
                "Events queued for a sink, and then written, skipped, dead_lettered or lost.",
            ),
            sink_pending_events: new.gauges(
                "sink_pending_events",
                sink,
                "Events in the spool that a sink has yet to finish.",
            ),
            sink_oldest_pending: new
                .add(GaugeVec::new(options("sink_oldest_pending_seconds", "Age of the oldest of them, or 0."), sink)),
            sink_waiting_events: new.gauges(
                "sink_waiting_events",
                sink,
                "Pending events that wait for their table or region.",
            ),
            sink_paused: new.gauges("sink_paused", sink, "1 while an operator has paused the sink."),
            sink_deferred: new.counters(
                "sink_deferred_events_total",
                sink,
                "Events that were moved out of the others' way to wait.",
            ),
            sink_clock_steps: new.counters("sink_clock_steps_total", sink, "Steps back of the clock by over 30 s."),
            hbase_requests: new.counters(
                "hbase_requests_total",
                &["sink", "outcome"],
                "Writes to HBase that were a success or a failure.",
            ),
            hbase_request_duration: new.histograms(
                "hbase_request_duration_seconds",
                sink,
                LATENCY_BUCKETS,
                "Time that a write to HBase takes.",
            ),
            hbase_batch_rows: new.histograms("hbase_batch_rows", sink, ROW_BUCKETS, "Rows in a batch."),
            memory_bytes: new.gauges("memory_bytes", &["share"], "Memory taken from a share of the budget."),
            memory_limit_bytes: new.gauges("memory_limit_bytes", &["share"], "The size of that share."),
            memory_waiting: new.gauges("memory_waiting", &["share"], "Work that waits for its turn at that share."),
            config_reloads: new.counters(
                "config_reloads_total",
                &["outcome"],
                "Reloads that were a success or a failure.",
            ),
            config_last_reload_successful: new
                .gauge("config_last_reload_successful", "1 if the newest configuration is the one in force."),
            config_info: new.gauges("config_info", &["hash"], "Always 1, with the hash of the configuration in force."),
            registry: new.0,
        };
        for outcome in ["success", "failure"] {
            metrics.config_reloads.with_label_values(&[outcome]);
        }
        metrics
    }
}

impl Metrics {
    pub fn source<'a>(&self, name: &str, interceptors: impl Iterator<Item = &'a str>) -> SourceMetrics {
        let events = |outcome| self.source_events.with_label_values(&[name, outcome]);
        let interceptor = |interceptor| {
            let events = |outcome| self.interceptor_events.with_label_values(&[name, interceptor, outcome]);
            let duration = self.interceptor_duration.with_label_values(&[name, interceptor]);
            InterceptorMetrics {
                passed: events("passed"),
                dropped: events("dropped"),
                failed: events("failed"),
                duration,
            }
        };
        SourceMetrics {
            name: name.to_owned(),
            requests: self.requests.clone(),
            successes: self.requests.with_label_values(&[name, "200"]),
            request_duration: self.request_duration.with_label_values(&[name]),
            received_events: self.received_events.with_label_values(&[name]),
            received_bytes: self.received_bytes.with_label_values(&[name]),
            accepted: events("accepted"),
            filtered: events("filtered"),
            skipped: events("skipped"),
            dead_lettered: events("dead_lettered"),
            dropped: self.source_dropped.with_label_values(&[name]),
            errors: self.source_errors.with_label_values(&[name]),
            interceptors: interceptors.map(interceptor).collect(),
        }
    }

    pub fn sink(&self, name: &str) -> SinkMetrics {
        let events = |outcome| self.sink_events.with_label_values(&[name, outcome]);
        SinkMetrics {
            queued: events("queued"),
            written: events("written"),
            skipped: events("skipped"),
            dead_lettered: events("dead_lettered"),
            lost: events("lost"),
            deferred: self.sink_deferred.with_label_values(&[name]),
            clock_steps: self.sink_clock_steps.with_label_values(&[name]),
            successes: self.hbase_requests.with_label_values(&[name, "success"]),
            failures: self.hbase_requests.with_label_values(&[name, "failure"]),
            request_duration: self.hbase_request_duration.with_label_values(&[name]),
            batch_rows: self.hbase_batch_rows.with_label_values(&[name]),
        }
    }

    /// Removes the series of the sources, interceptors and sinks that no longer exist.
    pub fn retain_stages(&self, exists: impl Fn(StageLabels<'_>) -> bool) {
        let Self { requests, received_events, received_bytes, source_events, interceptor_events, .. } = self;
        let of_sources = [requests, received_events, received_bytes, source_events, interceptor_events];
        for counters in of_sources.into_iter().chain([
            &self.source_dropped,
            &self.source_errors,
            &self.sink_events,
            &self.sink_deferred,
            &self.sink_clock_steps,
            &self.hbase_requests,
        ]) {
            retain_stages(counters, &exists);
        }
        let Self { request_duration, interceptor_duration, hbase_request_duration, hbase_batch_rows, .. } = self;
        for histograms in [request_duration, interceptor_duration, hbase_request_duration, hbase_batch_rows] {
            retain_stages(histograms, &exists);
        }
    }

    /// Prometheus' text format.
    pub fn render(&self) -> String {
        TextEncoder::new().encode_to_string(&self.registry.gather()).expect("the metrics are well formed")
    }
}

fn retain_stages<B: MetricVecBuilder>(metric: &MetricVec<B>, exists: &impl Fn(StageLabels<'_>) -> bool) {
    for series in metric.collect().iter().flat_map(|family| family.get_metric()) {
        let labels: HashMap<_, _> = series.get_label().iter().map(|label| (label.name(), label.value())).collect();
        let [source, interceptor, sink] = ["source", "interceptor", "sink"].map(|name| labels.get(name).copied());
        if !exists(StageLabels { source, interceptor, sink }) {
            _ = metric.remove(&labels);
        }
    }
}

impl SourceMetrics {
    pub fn requests(&self, status: u16) -> IntCounter {
        match status {
            200 => self.successes.clone(),
            _ => self.requests.with_label_values(&[&self.name, &status.to_string()]),
        }
    }
}
