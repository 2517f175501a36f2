//! The instance at a glance. Counters run from its start, and times are milliseconds since the epoch.

use axum::extract::State;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};

use super::Shared;
pub use super::ledger::{Ledger, SinkCounts};
use super::ledger::{sink_counts, source_counts};
use crate::config::{Ack, Config, SinkConfig, SourceConfig};
use crate::event::{Stage, now_millis};
use crate::pipeline::{Counts, NamedInterceptor};
use crate::runtime::delivery::Trouble;
use crate::runtime::instance::{Phase, RunningSink};
use crate::runtime::reload::Placement;
use crate::runtime::workload::StrandedVolume;
use crate::spool::WhenFull;
use crate::telemetry::metrics::{InterceptorMetrics, SourceMetrics};

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub version: String,
    pub phase: Phase,
    pub now: i64,
    pub started_at: i64,
    pub data_dir: String,
    pub config: Configuration,
    pub ledger: Ledger,
    pub spool: SpoolStatus,
    pub sources: Vec<SourceStatus>,
    pub sinks: Vec<SinkStatus>,
    /// Those of its StatefulSet that have no pod, and may hold events.
    #[serde(default)]
    pub stranded_volumes: Vec<StrandedVolume>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Configuration {
    pub name: String,
    pub hash: String,
    pub applied_at: i64,
    pub warnings: Vec<String>,
    pub reload_failure: Option<String>,
    /// Its settings that are not in force until a restart.
    #[serde(default)]
    pub needing_restart: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SpoolStatus {
    pub bytes: u64,
    pub limit_bytes: u64,
    /// For sinks, and on their way to the dead letters.
    pub pending: u64,
    /// On disk and in the table.
    pub dead_letters: u64,
    pub dead_letter_table: Option<LetterTableStatus>,
    pub dead_letter_bytes: u64,
    pub dead_letter_limit_bytes: u64,
    /// A letter has found no room, and none has gone since.
    #[serde(default)]
    pub dead_letters_full: bool,
    #[serde(default)]
    pub when_letters_full: WhenFull,
    pub dropped_dead_letters: u64,
    pub damage: u64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LetterTableStatus {
    pub name: String,
    pub hbase: String,
    pub letters: u64,
    /// The count stopped before the table's end.
    pub has_more: bool,
    /// On this instance's disk.
    pub waiting: u64,
    pub last_trouble: Option<Trouble>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceStatus {
    pub name: String,
    pub r#type: String,
    pub ack: Ack,
    pub requests: u64,
    pub refused_requests: u64,
    pub bytes: u64,
    pub events: Counts,
    pub interceptors: Vec<InterceptorStatus>,
    /// Those that its selector can choose.
    pub sinks: Vec<String>,
    /// Events that it could neither take nor hold back.
    #[serde(default)]
    pub dropped: u64,
    pub last_trouble: Option<Trouble>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct InterceptorStatus {
    pub name: String,
    pub r#type: String,
    pub stage: String,
    pub passed: u64,
    pub dropped: u64,
    pub failed: u64,
    pub seconds: f64,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SinkStatus {
    pub name: String,
    pub r#type: String,
    pub hbase: Option<String>,
    pub table: Option<String>,
    /// With those of `failover` and `balance`.
    #[serde(default)]
    pub destinations: Vec<String>,
    pub serializer: Option<String>,
    pub events: SinkCounts,
    pub pending: u64,
    /// Pending events that wait for their table or region, while others are written.
    #[serde(default)]
    pub waiting: u64,
    pub oldest_pending_seconds: f64,
    #[serde(default)]
    pub paused: bool,
    pub last_trouble: Option<Trouble>,
}

pub(super) async fn get(State(admin): Shared, Extension(placement): Extension<Placement>) -> Json<Status> {
    let ledger = Ledger::of(&admin.instance).await;
    let (instance, spool, snapshot) = (&admin.instance, &admin.instance.spool, admin.instance.snapshot());
    let (config, loaded) = (snapshot.config(), &snapshot.loaded);
    Json(Status {
        version: env!("CARGO_PKG_VERSION").into(),
        phase: instance.phase(),
        now: now_millis(),
        started_at: instance.started_at,
        data_dir: std::path::absolute(&instance.data_dir).unwrap_or_default().display().to_string(),
        config: Configuration {
            name: loaded.origin.name(),
            hash: loaded.files.hash(),
            applied_at: snapshot.applied_at,
            warnings: loaded.report.0.iter().map(ToString::to_string).collect(),
            reload_failure: instance.reload_failure.lock().unwrap().clone(),
            needing_restart: (placement.lay_out)(loaded)
                .iter()
                .flat_map(|wanted| placement.layout.needing_restart(wanted))
                .map(Into::into)
                .collect(),
        },
        ledger,
        spool: SpoolStatus {
            bytes: spool.bytes(),
            limit_bytes: spool.limits().max_bytes,
            pending: instance.pending(),
            dead_letters: instance.letter_count(),
            dead_letter_table: snapshot.letter_table.as_ref().map(|table| LetterTableStatus {
                name: table.hbase.name.clone(),
                hbase: table.hbase.cluster(),
                letters: table.count().letters,
                has_more: table.count().has_more,
                waiting: spool.letter_count(),
                last_trouble: instance.outbox.last_trouble(),
            }),
            dead_letter_bytes: spool.expected_letter_bytes(),
            dead_letter_limit_bytes: spool.limits().letter_bytes(),
            dead_letters_full: spool.are_letters_full(),
            when_letters_full: spool.limits().when_letters_full,
            dropped_dead_letters: spool.dropped_letters(),
            damage: spool.damage_count(),
        },
        sources: config
            .sources
            .iter()
            .zip(&snapshot.sources)
            .map(|(it, running)| {
                source(config, it, running, instance.source_troubles.lock().unwrap().get(&it.name).cloned())
            })
            .collect(),
        sinks: config.sinks.iter().zip(&snapshot.sinks).map(sink).collect(),
        stranded_volumes: instance.stranded_volumes.lock().unwrap().clone(),
    })
}

fn source(
    config: &Config,
    source: &SourceConfig,
    metrics: &SourceMetrics,
    last_trouble: Option<Trouble>,
) -> SourceStatus {
    let interceptor = |(named, metrics): (&NamedInterceptor, &InterceptorMetrics)| InterceptorStatus {
        name: named.name.clone(),
        r#type: named.kind.into(),
        stage: Stage::Interceptor { source: &source.name, name: &named.name }.to_string(),
        passed: metrics.passed.get(),
        dropped: metrics.dropped.get(),
        failed: metrics.failed.get(),
        seconds: metrics.duration.get_sample_sum(),
    };
    let requests = metrics.request_duration.get_sample_count();
    SourceStatus {
        name: source.name.clone(),
        r#type: source.kind.into(),
        ack: source.options.ack,
        requests,
        refused_requests: requests.saturating_sub(metrics.requests(200).get()),
        bytes: metrics.received_bytes.get(),
        events: source_counts([metrics]),
        interceptors: source.pipeline.interceptors.iter().zip(&metrics.interceptors).map(interceptor).collect(),
        sinks: config.sinks_of(source.pipeline.selector.reach()).map(|sink| sink.name.clone()).collect(),
        dropped: metrics.dropped.get(),
        last_trouble,
    }
}

fn sink((sink, RunningSink { handle, metrics, .. }): (&SinkConfig, &RunningSink)) -> SinkStatus {
    let (hbase, table) = sink.sink.destination().map(|it| (it.address, it.table)).unzip();
    SinkStatus {
        name: sink.name.clone(),
        r#type: sink.kind.into(),
        hbase,
        table,
        destinations: sink.sink.all_destinations().into_iter().map(|it| it.address).collect(),
        serializer: sink.sink.serializer().map(Into::into),
        events: sink_counts([metrics.clone()]),
        pending: handle.pending(),
        waiting: handle.waiting(),
        oldest_pending_seconds: handle.oldest_pending().as_secs_f64(),
        paused: handle.is_paused(),
        last_trouble: handle.last_trouble(),
    }
}
