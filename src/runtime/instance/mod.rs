//! A running millrace: its spool, its sinks' workers and the configuration in force. The sources, the admin port and the reloader
//! share one.

pub mod backlog;
mod history;
mod pauses;
mod snapshot;
pub mod state_file;
mod taps;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;
use arc_swap::ArcSwapOption;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::config::Config;
use crate::config::load::Loaded;
use crate::event::now_millis;
use crate::pipeline::interceptor::Registry;
use crate::process::memory::{Overflow, SHARES};
use crate::runtime::dead_letters::{LetterTable, Outbox, resume_claims, ship_letters};
use crate::runtime::delivery::{SinkHandle, Target, Trouble, Worker, compact_spool, move_dead_letters};
use crate::runtime::intake::Committer;
use crate::runtime::reload;
use crate::runtime::workload::StrandedVolume;
use crate::sinks::Resources;
use crate::spool::disk::{Directory, Disk};
use crate::spool::{self, ChannelId, ChannelRequest, DEAD_LETTER_CHANNEL, Spool};
use crate::telemetry::metrics::Metrics;
use crate::telemetry::probes::Probed;
pub use history::{History, ResumeError, resume_at};
pub use pauses::Pauses;
pub use snapshot::{RunningSink, Snapshot};
pub use taps::{Tap, Taps};

/// Buffers on disk may take what the spool has free, and this much even when it is full.
const MIN_OVERFLOW_BYTES: u64 = 32 << 20;

pub struct Instance {
    pub data_dir: PathBuf,
    pub registry: Arc<Registry>,
    pub metrics: Metrics,
    pub spool: Arc<Spool>,
    pub(super) committer: Committer,
    pub overflow: Arc<Overflow>,
    pub taps: Taps,
    pub outbox: Outbox,
    /// Replayed letters whose rows are yet to leave the table.
    pub(super) claims: TaskTracker,
    /// Batches and replays under way.
    pub requests: TaskTracker,
    /// Milliseconds since the epoch.
    pub started_at: i64,
    /// The events that were pending for sinks when this run began.
    pub carried_over: u64,
    /// Why the newest configuration is not the one in force.
    pub reload_failure: Mutex<Option<String>>,
    /// The last of each source, by its name.
    pub source_troubles: Mutex<BTreeMap<String, Trouble>>,
    pub stranded_volumes: Mutex<Vec<StrandedVolume>>,
    phase: AtomicU8,
    snapshot: ArcSwapOption<Snapshot>,
    history: Arc<Mutex<History>>,
    pauses: Arc<Mutex<Pauses>>,
    resources: Resources,
    /// Locked throughout a change of configuration.
    workers: tokio::sync::Mutex<Vec<(ChannelId, Worker)>>,
    /// The tasks that look after the spool, and what stops them.
    pub(super) upkeep: (TaskTracker, CancellationToken),
    scraping: Mutex<()>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Ready,
    /// Not ready, and still taking requests while load balancers catch up.
    Leaving,
    /// Refusing requests, and draining.
    Stopping,
}

impl Instance {
    /// Keeps other processes from `data_dir`, and gives the disk to open the instance on.
    pub fn lock(data_dir: &Path) -> anyhow::Result<Arc<Directory>> {
        let disk = Directory::lock(&data_dir.join(spool::DIRECTORY));
        disk.map(Arc::new).with_context(|| format!("cannot use the data directory {data_dir:?}"))
    }

    /// Recovers the spool on `disk` and starts delivering.
    pub async fn open(
        disk: Arc<dyn Disk>,
        data_dir: &Path,
        loaded: Loaded,
        registry: Arc<Registry>,
    ) -> anyhow::Result<Arc<Self>> {
        let spool = Spool::open(disk, loaded.config.spool_limits())
            .with_context(|| format!("cannot open the spool in {data_dir:?}"))?;
        let metrics = Metrics::default();
        let sync_duration = metrics.spool_sync_duration.clone();
        let sharing = spool.clone();
        let instance = Arc::new(Self {
            data_dir: data_dir.to_owned(),
            registry,
            metrics,
            committer: Committer::start(spool.clone(), sync_duration)?,
            spool: spool.clone(),
            overflow: Overflow::new(data_dir.to_owned(), move || sharing.free_bytes().max(MIN_OVERFLOW_BYTES)),
            taps: Taps::default(),
            outbox: Outbox::default(),
            claims: TaskTracker::new(),
            requests: TaskTracker::new(),
            started_at: now_millis(),
            carried_over: spool.pending() - spool.channel(DEAD_LETTER_CHANNEL).map_or(0, |channel| channel.pending()),
            reload_failure: Mutex::default(),
            source_troubles: Mutex::default(),
            stranded_volumes: Mutex::default(),
            history: Arc::new(Mutex::new(History::open(data_dir))),
            pauses: Arc::new(Mutex::new(Pauses::open(data_dir))),
            phase: AtomicU8::new(Phase::Ready as u8),
            snapshot: ArcSwapOption::empty(),
            resources: Resources::new(data_dir.to_owned()),
            workers: Default::default(),
            upkeep: Default::default(),
            scraping: Mutex::default(),
        });
        instance.apply(loaded).await?;
        let (tasks, stop) = &instance.upkeep;
        tasks.spawn(move_dead_letters(spool.clone(), stop.clone()));
        tasks.spawn(compact_spool(spool, stop.clone()));
        tasks.spawn(ship_letters(instance.clone(), stop.clone()));
        resume_claims(&instance);
        Ok(instance)
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.load_full().expect("an open instance has a configuration")
    }

    pub fn history(&self) -> History {
        self.history.lock().unwrap().clone()
    }

    pub fn phase(&self) -> Phase {
        [Phase::Ready, Phase::Leaving, Phase::Stopping][usize::from(self.phase.load(Ordering::SeqCst))]
    }

    pub fn set_phase(&self, phase: Phase) {
        self.phase.store(phase as u8, Ordering::SeqCst);
    }

    /// Fails as [`Instance::apply`] would at this moment, and changes nothing.
    pub fn check(&self, config: &Config) -> anyhow::Result<()> {
        reload::Backlog::of_each_sink(self).iter().try_for_each(|backlog| backlog.check(config))?;
        Ok(self.spool.check_assignment(&channel_requests(config))?)
    }

    /// Puts a configuration in force, or changes nothing. Unchanged sinks keep their workers and connections.
    /// Sources are not touched. The future must be run to its end.
    pub async fn apply(&self, loaded: Loaded) -> anyhow::Result<()> {
        let mut workers = self.workers.lock().await;
        let (config, previous) = (loaded.config.clone(), self.snapshot.load_full());
        let (spool, assigned) = (self.spool.clone(), config.clone());
        let channels = spawn_blocking(move || spool.assign(&channel_requests(&assigned))).await??;

        self.spool.set_limits(config.spool_limits());
        self.pauses.lock().unwrap().follow_renames(&config);
        let (mut sinks, mut unchanged) = (Vec::new(), Vec::new());
        for (sink, channel) in config.sinks.iter().zip(channels) {
            let metrics = self.metrics.sink(&sink.name);
            let target = || Target::open(sink, config.sinks.len(), metrics.clone(), &self.resources);
            let mut earlier = previous.iter().flat_map(|previous| previous.config().sinks.iter().zip(&previous.sinks));
            let handle = match earlier.find(|(_, running)| running.handle.channel.id == channel.id) {
                Some((earlier, RunningSink { handle, .. })) => {
                    if earlier.is_same_as(sink) {
                        unchanged.push(channel.id);
                    } else {
                        handle.retarget(target());
                    }
                    handle.clone()
                }
                None => Arc::new(SinkHandle::new(&self.spool, channel, target())),
            };
            if self.pauses.lock().unwrap().contains(&sink.name) && !handle.is_paused() {
                tracing::warn!(sink = sink.name, "the sink is paused; its events wait for `millrace sink resume`");
                handle.set_paused(true);
            }
            sinks.push(RunningSink { handle, metrics });
        }
        let sources = config.sources.iter().map(|source| {
            self.metrics.source(&source.name, source.pipeline.interceptors.iter().map(|named| &named.name[..]))
        });
        let letter_table = config.letter_table.as_ref().map(|hbase| {
            let earlier = previous.as_ref().and_then(|previous| previous.letter_table.clone());
            earlier
                .filter(|table| table.hbase == *hbase)
                .unwrap_or_else(|| Arc::new(LetterTable::new(hbase.clone(), self.upkeep.1.clone())))
        });
        let former_sinks = previous.map(|previous| previous.sinks_gone_in(&config)).unwrap_or_default();
        let snapshot = Arc::new(Snapshot {
            applied_at: now_millis(),
            sources: sources.collect(),
            sinks,
            former_sinks,
            letter_table,
            loaded,
        });
        self.history.lock().unwrap().begin(&snapshot);
        self.snapshot.store(Some(snapshot.clone()));
        self.outbox.wake();
        self.metrics.retain_stages(|labels| snapshot.has_stage(labels));
        let history = self.history.clone();
        spawn_blocking(move || {
            while !history.lock().unwrap().end_unused() {
                std::thread::sleep(Duration::from_millis(20));
            }
        });

        for (_, worker) in workers.extract_if(.., |(channel, _)| !unchanged.contains(channel)).collect::<Vec<_>>() {
            worker.stop().await;
        }
        for RunningSink { handle, .. } in
            snapshot.sinks.iter().filter(|sink| !unchanged.contains(&sink.handle.channel.id))
        {
            workers.push((handle.channel.id, Worker::start(self.spool.clone(), handle.clone())));
        }
        Ok(())
    }

    /// Pauses or resumes a sink, also for later starts. `None` if there is no such sink. The future must be run to its end.
    pub async fn set_paused(&self, sink: &str, is_paused: bool) -> std::io::Result<Option<Arc<SinkHandle>>> {
        let _no_reload = self.workers.lock().await;
        let Some(handle) = self.snapshot().sink(sink).cloned() else { return Ok(None) };
        let (pauses, name) = (self.pauses.clone(), sink.to_owned());
        spawn_blocking(move || pauses.lock().unwrap().set(&name, is_paused)).await??;
        if handle.is_paused() != is_paused {
            tracing::info!(
                sink,
                pending = handle.pending(),
                "{} the sink",
                if is_paused { "paused" } else { "resumed" }
            );
            handle.set_paused(is_paused);
        }
        Ok(Some(handle))
    }

    /// What would be lost with the data directory, and is still on its way.
    pub fn pending(&self) -> u64 {
        self.spool.pending() + self.waiting_letters() + self.claims.len() as u64
    }

    /// The letters on disk that have yet to reach their table.
    pub fn waiting_letters(&self) -> u64 {
        self.snapshot().letter_table.as_ref().map_or(0, |_| self.spool.letter_count())
    }

    /// On disk and in the table, as far as that has been counted.
    pub fn letter_count(&self) -> u64 {
        self.spool.letter_count() + self.snapshot().letter_table.as_ref().map_or(0, |table| table.count().letters)
    }

    /// Returns when nothing is [pending](Self::pending) but the events of paused sinks.
    pub async fn drained(&self) {
        self.snapshot().sinks.iter().for_each(|sink| sink.handle.drain());
        let held = || {
            let snapshot = self.snapshot();
            snapshot.sinks.iter().filter(|sink| sink.handle.is_paused()).map(|sink| sink.handle.pending()).sum()
        };
        while self.pending() > held() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    /// Stops delivering and saves every cursor.
    pub async fn close(&self) -> std::io::Result<()> {
        let mut workers = self.workers.lock().await;
        for (_, worker) in workers.drain(..) {
            worker.stop().await;
        }
        let (tasks, stop) = &self.upkeep;
        stop.cancel();
        tasks.close();
        self.claims.close();
        tasks.wait().await;
        self.claims.wait().await;
        self.spool.save_all()
    }
}

fn channel_requests(config: &Config) -> Vec<ChannelRequest<'_>> {
    let requests = config.sinks.iter().map(|sink| ChannelRequest {
        sink: &sink.name,
        renamed_from: sink.options.renamed_from.as_deref(),
        capacity: sink.options.capacity.map(Into::into),
    });
    requests.collect()
}

impl Probed for Instance {
    fn is_ready(&self) -> bool {
        self.phase() == Phase::Ready
    }

    fn render_metrics(&self) -> String {
        let _alone = self.scraping.lock().unwrap();
        let (metrics, spool, snapshot) = (&self.metrics, &self.spool, self.snapshot());
        metrics.spool_bytes.set(spool.bytes() as i64);
        metrics.spool_limit_bytes.set(spool.limits().max_bytes as i64);
        metrics.dead_letters.set(self.letter_count() as i64);
        metrics.dead_letters_waiting.set(self.waiting_letters() as i64);
        metrics.spool_damage.inc_by(spool.damage_count() - metrics.spool_damage.get());
        metrics.dead_letters_dropped.inc_by(spool.dropped_letters() - metrics.dead_letters_dropped.get());
        metrics.config_last_reload_successful.set(self.reload_failure.lock().unwrap().is_none().into());
        for share in SHARES {
            metrics.memory_bytes.with_label_values(&[share.name]).set(share.used() as i64);
            metrics.memory_limit_bytes.with_label_values(&[share.name]).set(share.size as i64);
            metrics.memory_waiting.with_label_values(&[share.name]).set(share.waiting() as i64);
        }
        metrics.config_info.reset();
        metrics.config_info.with_label_values(&[snapshot.loaded.files.hash()]).set(1);
        metrics.stranded_volume.reset();
        for volume in &*self.stranded_volumes.lock().unwrap() {
            metrics.stranded_volume.with_label_values(&[&volume.claim]).set(1);
        }
        metrics.sink_pending_events.reset();
        metrics.sink_waiting_events.reset();
        metrics.sink_oldest_pending.reset();
        metrics.sink_paused.reset();
        for (sink, RunningSink { handle, .. }) in snapshot.config().sinks.iter().zip(&snapshot.sinks) {
            metrics.sink_pending_events.with_label_values(&[&sink.name]).set(handle.pending() as i64);
            metrics.sink_paused.with_label_values(&[&sink.name]).set(handle.is_paused().into());
            metrics.sink_waiting_events.with_label_values(&[&sink.name]).set(handle.waiting() as i64);
            metrics.sink_oldest_pending.with_label_values(&[&sink.name]).set(handle.oldest_pending().as_secs_f64());
        }
        metrics.render()
    }
}
