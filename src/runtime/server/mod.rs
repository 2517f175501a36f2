//! Wires a server together, and takes it down in order.

mod overrides;
mod stop;

use std::net::SocketAddr;
use std::sync::Arc;

use hyper_util::service::TowerToHyperService;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::admin;
use crate::config::load::Origin;
use crate::pipeline::interceptor::Registry;
use crate::pipeline::{DEFAULT_DATA_DIR, Source};
use crate::process::listener::{Capacity, Listener};
use crate::process::{heap, panics};
use crate::runtime::reload::{self, Deployment, Started};
use crate::sources::http;
use crate::sources::http::handler::Handler;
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
    let Started { instance, layout, follower } = reload::start(deployment(origin, overrides.clone()), registry).await?;
    let pipeline = instance.snapshot().loaded.pipeline.clone();

    let (mut listeners, closing) = (JoinSet::new(), CancellationToken::new());
    let mut first_address = None;
    for (source, address) in layout.sources {
        let listener = Listener::bind(&address, &format!("the source {source}")).await?;
        tracing::info!(source, address = %listener.address, "taking events");
        first_address.get_or_insert(listener.address);
        listeners.spawn(http::serve(listener, instance.clone(), source, closing.clone()));
    }
    let listener = Listener::bind(&layout.metrics, "metrics").await?;
    tracing::info!(address = %listener.address, "serving metrics");
    probes::start(listener, instance.clone(), closing.clone())?;
    let listener = Listener::bind(&layout.admin, "the console").await?;
    tracing::info!(address = %listener.address, "serving the console");
    let console = TowerToHyperService::new(admin::router(instance.clone()));
    listeners.spawn(listener.serve(console, Capacity::for_operators(), || None, closing.clone()));
    follower.begin()?;
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        configuration = origin.name(),
        data_dir = %layout.data_dir.display(),
        pending = instance.spool.pending(),
        "ready"
    );
    if let Some(sink) = pipeline.sinks.iter().find(|sink| sink.hbase.is_embedded()) {
        first_address.iter().for_each(|address| suggest_a_request(&pipeline.sources[0], *address));
        let data_dir = if layout.data_dir == *DEFAULT_DATA_DIR {
            String::new()
        } else {
            format!(" --data-dir {:?}", layout.data_dir)
        };
        tracing::info!(
            "the embedded store is for trying things out; read it with: millrace scan {}{data_dir}",
            sink.table
        );
    }
    drop(pipeline);

    signals.next().await;
    stop::shut_down(&instance, &mut signals, closing, listeners).await
}

fn deployment(origin: &Origin, overrides: Overrides) -> Deployment {
    Deployment {
        origin: origin.clone(),
        data_dir: overrides.data_dir.clone(),
        cluster: overrides.cluster.clone(),
        lay_out: Box::new(move |loaded| overrides.layout(loaded)),
    }
}

fn suggest_a_request(source: &Source, mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let scheme = if source.options.tls.is_some() { "https" } else { "http" };
    let body =
        if source.handler == Handler::Json { r#"[{"headers": {"app": "demo"}, "body": "hello"}]"# } else { "hello" };
    tracing::info!("try: curl {scheme}://{address} -d '{body}'");
}
