//! Wires a server together, and takes it down in order.

mod overrides;
mod stop;

use std::path::Path;
use std::sync::Arc;

use axum::routing::get;
use axum::{Extension, Json, Router};
use tokio_util::sync::CancellationToken;

use crate::admin;
use crate::config::load::Origin;
use crate::config::{Config, DEFAULT_DATA_DIR};
use crate::pipeline::interceptor::Registry;
use crate::process::listener::Listener;
use crate::process::{heap, http, panics};
use crate::runtime::instance::Instance;
use crate::runtime::reload::{self, Backlog, Deployment, Placement, Started};
use crate::runtime::supervisor::Supervisor;
use crate::runtime::workload::Workload;
use crate::sinks::Destination;
use crate::telemetry::export::Export;
use crate::telemetry::probes;
pub use overrides::{ListenFlags, Overrides};

/// Enough to saturate the spool. A pod without a limit sees every CPU of its node.
const MAX_WORKERS: usize = 4;

/// Serves until SIGTERM or SIGINT.
pub fn run(origin: &Origin, overrides: &Overrides, registry: Registry) -> anyhow::Result<()> {
    panics::exit_unless_contained();
    let runtime = runtime()?;
    let export = Export::start(runtime.handle());
    let result = runtime.block_on(serve(origin, overrides, Arc::new(registry)));
    if let Some(export) = export {
        export.finish();
    }
    // A call to HBase that hangs must not outlast the grace period.
    runtime.shutdown_background();
    result
}

/// Gets half of the CPUs that the process may use, which in a pod is its limit. The spool, the serializers and large
/// requests have threads of their own, and a worker with little to do costs more in wake-ups than it adds.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let workers = std::thread::available_parallelism().map_or(1, |cpus| (cpus.get() / 2).clamp(1, MAX_WORKERS));
    heap::limit_heaps(workers);
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    // A blocking thread stops after ten idle seconds, which is when a burst is over.
    builder.on_thread_stop(heap::release_free_heap);
    builder.worker_threads(workers).enable_all().thread_name("millrace").build()
}

async fn serve(origin: &Origin, overrides: &Overrides, registry: Arc<Registry>) -> anyhow::Result<()> {
    let mut signals = stop::Signals::listen()?;
    let workload = Workload::join(&overrides.workload, overrides.cluster.pod_name.as_deref()).await?.map(Arc::new);
    let deployment = deployment(origin, overrides.clone());
    let lay_out = deployment.lay_out.clone();
    let Started { instance, supervisor, layout, follower } = tokio::select! {
        biased;
        started = reload::start(deployment, registry) => started?,
        () = signals.next(), if overrides.wait_for_config => return Ok(()),
    };
    let closing = CancellationToken::new();
    let listener = Listener::bind(&layout.metrics, "metrics", &[]).await?;
    tracing::info!(address = %listener.address, "serving metrics");
    probes::start(listener, metrics_routes(instance.clone()), closing.clone())?;
    let listener = Listener::bind(&layout.admin, "the console", &[]).await?;
    tracing::info!(address = %listener.address, "serving the console");
    let router = admin::router(instance.clone()).layer(Extension(Placement { layout: layout.clone(), lay_out }));
    let console = tokio::spawn(http::serve_operators(listener, router, closing.clone()));
    follower.begin(closing.clone())?;
    if let Some(workload) = workload.clone() {
        let instance = instance.clone();
        tokio::spawn(async move { workload.report_volumes(&instance).await });
    }
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        configuration = origin.name(),
        data_dir = %layout.data_dir.display(),
        pending = instance.carried_over,
        "ready"
    );
    suggest_first_steps(instance.snapshot().config(), &supervisor, &layout.data_dir);

    signals.next().await;
    let close_ports = async {
        closing.cancel();
        _ = tokio::join!(supervisor.stop(), console);
    };
    stop::shut_down(&instance, &supervisor, workload.as_deref(), &mut signals, close_ports).await
}

fn metrics_routes(instance: Arc<Instance>) -> Router {
    let probes = probes::routes(instance.clone());
    probes.route("/backlog", get(async move || Json(Backlog::of_each_sink(&instance))))
}

fn deployment(origin: &Origin, overrides: Overrides) -> Deployment {
    Deployment {
        origin: origin.clone(),
        data_dir: overrides.data_dir.clone(),
        cluster: overrides.cluster.clone(),
        standby: overrides.standby(),
        lay_out: Arc::new(move |loaded| overrides.layout(loaded)),
    }
}

/// For those who are trying millrace on the embedded store.
fn suggest_first_steps(config: &Config, supervisor: &Supervisor, data_dir: &Path) {
    let mut destinations = config.sinks.iter().filter_map(|sink| sink.sink.destination());
    let Some(Destination { table, .. }) = destinations.find(|destination| destination.is_embedded) else { return };
    let example = config.sources.iter().find_map(|source| {
        let mut address = supervisor.address_of(&source.name)?;
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        source.source.example(address)
    });
    example.iter().for_each(|command| tracing::info!("try: {command}"));
    let flag = if data_dir == DEFAULT_DATA_DIR { String::new() } else { format!(" --data-dir {data_dir:?}") };
    tracing::info!("the embedded store is for trying things out; read it with: millrace scan {table}{flag}");
}
