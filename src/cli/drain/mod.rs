mod result;

use std::io::{self, ErrorKind, IsTerminal, Write, stderr};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::client::{AdminAddress, NotRunning};
use super::spool::check_has_spool;
use super::terminal::{json_line, with_stdout};
use crate::admin::status::Status;
use crate::cli::server;
use crate::config::load::{Loaded, Origin, load_from_host};
use crate::options::Span;
use crate::pipeline::interceptor::Registry;
use crate::runtime::instance::Instance;
use crate::runtime::reload::open_to_drain;
use crate::runtime::workload::{Contents, Workload, WorkloadOptions};
use crate::spool;
use result::DrainResult;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const BAR_WIDTH: u64 = 30;
const CLEAR_LINE: &str = "\r\x1B[K";

/// Wait for a running instance's spool to empty, or deliver a stopped one's
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if events remain, as a paused sink's do.

Examples:
  millrace drain --timeout 5m                                   Wait for the running instance
  millrace drain --data-dir /var/lib/millrace -c millrace.yaml  Deliver what a stopped one left")]
pub struct Drain {
    /// Give up after this long, such as 90s [default: never]
    #[arg(long, value_name = "TIME")]
    timeout: Option<Span>,
    /// Deliver this directory, unless an instance is running on it [default: the configuration's]
    #[arg(long, env = "MILLRACE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    origin: Origin,
    /// Print the result as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    admin: AdminAddress,
    /// The StatefulSet's former pod that the directory belongs to. Delivery waits for it to stop, and yields if it returns
    #[arg(long, value_name = "POD", hide_short_help = true, requires_all = ["data_dir", "stateful_set"])]
    #[arg(conflicts_with = "timeout")]
    volume_of: Option<String>,
    #[command(flatten)]
    workload: WorkloadOptions,
}

impl Drain {
    pub fn run(self, registry: Registry) -> anyhow::Result<ExitCode> {
        let result = match &self.data_dir {
            Some(data_dir) if self.volume_of.is_some() => match self.deliver_volume(data_dir, registry)? {
                Some(result) => result,
                None => return with_stdout(|out| Ok(writeln!(out, "a pod takes over").map(|()| ExitCode::SUCCESS)?)),
            },
            Some(data_dir) if !is_in_use(data_dir)? => self.deliver(data_dir, self.load(&registry)?, registry)?,
            Some(_) => self.wait().context("an instance is running on the data directory")?,
            None => match self.wait() {
                Err(error) if error.is::<NotRunning>() && self.origin.file.is_some() => {
                    let loaded = self.load(&registry)?;
                    let data_dir = loaded.config.data_dir();
                    ensure!(!is_in_use(&data_dir)?, "an instance is running on {data_dir:?}, but {error}");
                    self.deliver(&data_dir, loaded, registry)?
                }
                waited => waited?,
            },
        };
        with_stdout(|out| {
            if self.json {
                json_line(out, &result)?
            } else {
                result.print(out)?
            }
            Ok(if result.pending == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }

    fn load(&self, registry: &Registry) -> anyhow::Result<Loaded> {
        // The built-in configuration would put events that are meant for HBase in the embedded store.
        ensure!(self.origin.file.is_some(), "no instance is running there, so give its configuration with -c");
        Ok(load_from_host(&self.origin, registry)?)
    }

    fn wait(&self) -> anyhow::Result<DrainResult> {
        let client = self.admin.client();
        let mut has_answered = false;
        self.watch(|| {
            let status: Status = client.get("/api/status", &()).map_err(|error| match has_answered {
                true => anyhow::anyhow!("the instance went away before its spool was empty"),
                false => error,
            })?;
            has_answered = true;
            if let Some(data_dir) = &self.data_dir {
                let is_same = Path::new(&status.data_dir).canonicalize().ok() == data_dir.canonicalize().ok();
                ensure!(is_same, "the one at the admin address uses {:?}; give the right --admin", status.data_dir);
            }
            Ok(DrainResult::of_status(&status))
        })
    }

    fn deliver(&self, data_dir: &Path, loaded: Loaded, registry: Registry) -> anyhow::Result<DrainResult> {
        let runtime = server::runtime()?;
        let instance = runtime.block_on(open_to_drain(data_dir, loaded, Arc::new(registry)))?;
        instance.snapshot().sinks.iter().for_each(|sink| sink.handle.drain());
        let result = self.watch(|| Ok(DrainResult::of_instance(&instance)));
        let closed = runtime.block_on(instance.close());
        // A call to HBase that hangs must not outlast the timeout.
        runtime.shutdown_background();
        closed.context("cannot save the sinks' progress")?;
        result
    }

    /// What is left on the volume, unless its pod has returned.
    fn deliver_volume(&self, data_dir: &Path, registry: Registry) -> anyhow::Result<Option<DrainResult>> {
        let runtime = server::runtime()?;
        let left = runtime.block_on(async {
            let workload = Workload::join(&self.workload, self.volume_of.as_deref()).await?;
            let workload = workload.context("--volume-of needs --stateful-set")?;
            // A pod that never started has left nothing.
            let has_spool = data_dir.join(spool::DIRECTORY).is_dir();
            while workload.is_removed().await? && has_spool && is_in_use(data_dir)? {
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            if !workload.is_removed().await? {
                return Ok(None);
            }
            let instance = open_to_drain(data_dir, self.load(&registry)?, Arc::new(registry)).await?;
            tokio::select! {
                () = instance.drained() => {}
                () = workload.drain_while_removed(&instance) => {}
            }
            instance.close().await.context("cannot save the sinks' progress")?;
            workload.leave(Contents::of(&instance)).await;
            let result = DrainResult::of_instance(&instance);
            anyhow::Ok((result.pending == 0 || workload.is_removed().await?).then_some(result))
        });
        runtime.shutdown_background();
        left
    }

    /// Looks until nothing more will be delivered, or the time is up.
    fn watch(&self, mut look: impl FnMut() -> anyhow::Result<DrainResult>) -> anyhow::Result<DrainResult> {
        let (started, has_bar, mut most) = (Instant::now(), stderr().is_terminal(), 0);
        loop {
            let result = look();
            if has_bar {
                eprint!("{CLEAR_LINE}");
            }
            let result = result?;
            if result.is_final() || self.timeout.is_some_and(|timeout| started.elapsed() >= timeout.0) {
                return Ok(result);
            }
            most = result.pending.max(most);
            if has_bar {
                let done = "#".repeat(((most - result.pending) * BAR_WIDTH / most) as usize);
                let trouble = if result.troubles.is_empty() { "" } else { ", a sink is not taking writes" };
                eprint!("[{done:-<0$}] {1} pending{trouble}", BAR_WIDTH as usize, result.pending);
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

fn is_in_use(data_dir: &Path) -> anyhow::Result<bool> {
    check_has_spool(data_dir)?;
    match Instance::lock(data_dir) {
        Err(error) if error.downcast_ref().is_some_and(|it: &io::Error| it.kind() == ErrorKind::ResourceBusy) => {
            Ok(true)
        }
        locked => locked.map(|_| false),
    }
}
