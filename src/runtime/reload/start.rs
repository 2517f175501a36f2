//! Opens an instance and starts its sources, on the newest configuration, or else on the last good one.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use anyhow::ensure;
use tokio::runtime::Handle;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::cluster::Cluster;
use super::data_dir_record::DataDirRecord;
use super::reader::ConfigReader;
use super::reloader::{Refusal, Reloader, State, Waiting, rejection};
use super::{Deployment, Layout, Trigger, last_good};
use crate::config::DEFAULT_DATA_DIR;
use crate::config::load::{Loaded, Refused};
use crate::options::{Environment, Report};
use crate::pipeline::interceptor::Registry;
use crate::runtime::instance::Instance;
use crate::runtime::supervisor::Supervisor;
use crate::spool::disk::Directory;

/// As much as the main thread's, so that what compiles at start compiles on a reload.
const STACK_BYTES: usize = 8 << 20;

pub struct Started {
    pub instance: Arc<Instance>,
    pub supervisor: Arc<Supervisor>,
    pub layout: Layout,
    pub follower: Follower,
}

/// What is left to do once the operators' ports are bound.
pub struct Follower {
    reloader: Reloader,
    triggers: Receiver<Trigger>,
    /// Whether what runs is the newest configuration, and not the last good one.
    is_newest: bool,
}

impl Follower {
    /// Saves the configuration, which has now shown that it runs. The instance then follows its changes, until it
    /// leaves [`crate::runtime::instance::Phase::Ready`].
    pub fn begin(self) -> std::io::Result<()> {
        let Self { reloader, triggers, is_newest } = self;
        if is_newest {
            last_good::save(&reloader.layout.data_dir, &reloader.instance.snapshot().loaded);
        }
        if can_change(&reloader.reader) {
            std::thread::Builder::new()
                .name("reload".into())
                .stack_size(STACK_BYTES)
                .spawn(|| reloader.run(triggers))?;
        }
        Ok(())
    }
}

pub async fn start(deployment: Deployment, registry: Arc<Registry>) -> anyhow::Result<Started> {
    let (sender, triggers) = mpsc::channel();
    tokio::spawn(forward_hangups(signal(SignalKind::hangup())?, sender.clone()));
    let cluster = Cluster::join(&deployment.cluster, sender);
    ensure!(
        cluster.is_none() || deployment.origin.file_name().is_some(),
        "--config-map needs --config FILE, the configuration in the mounted ConfigMap"
    );

    let mut reader = ConfigReader::new(deployment.origin.clone());
    let (mut files, mut newest) = reader.load(&registry);
    if let Some(cluster) = &cluster
        && let Some(mut versions) = cluster.restore(&data_dir(&deployment, &reader, &newest))
        && !versions.is_behind(&reader.host)
    {
        reader.versions = versions;
        if !files.are_current(&reader) {
            (files, newest) = reader.load(&registry);
        }
    }

    let mut opener = Opener {
        data_dir: data_dir(&deployment, &reader, &newest),
        deployment,
        registry,
        supervisor: Arc::default(),
        disk: None,
    };
    let lay_out = &opener.deployment.lay_out;
    let newest = newest.and_then(|loaded| lay_out(&loaded).map(|_| loaded).map_err(|report| reader.redact(report)));
    // A flag says where the data is, whatever the file says.
    let unflagged = newest.as_ref().ok().filter(|_| opener.deployment.data_dir.is_none());
    let record = unflagged.and_then(|loaded| DataDirRecord::of(loaded, &opener.data_dir));
    if let Some((record, loaded)) = record.as_ref().zip(unflagged) {
        record.check_nothing_is_left_behind(loaded.config.spool_limits())?;
    }
    let ((instance, layout), refusal) = match opener.open_newest_or_last_good(newest).await {
        Ok(opened) => opened,
        Err(refusal) => {
            let (report, error) = match refusal {
                Refusal::Invalid(report) => (report.clone(), Refused { report, files }.into()),
                Refusal::Blocked(waiting) => (reader.report(&waiting.error), waiting.error),
            };
            if let Some(cluster) = cluster {
                cluster.announce(rejection(&reader, "Cannot start, and there is no last good configuration.", &report));
                cluster.leave().await;
            }
            return Err(error);
        }
    };

    record.iter().for_each(DataDirRecord::save);
    let mut reloader = Reloader {
        instance: instance.clone(),
        supervisor: opener.supervisor.clone(),
        layout: layout.clone(),
        lay_out: opener.deployment.lay_out,
        reader,
        cluster,
        runtime: Handle::current(),
        state: State::default(),
    };
    let is_newest = refusal.is_none();
    reloader.begin(files, refusal);
    Ok(Started {
        instance,
        supervisor: opener.supervisor,
        layout,
        follower: Follower { reloader, triggers, is_newest },
    })
}

/// Not the built-in configuration, nor one from a pipe, which can be read only once.
fn can_change(reader: &ConfigReader) -> bool {
    let is_stream = |file| reader.host.resolve(file).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    reader.origin.file_name().is_some_and(|file| !is_stream(file))
}

async fn forward_hangups(mut hangups: Signal, triggers: Sender<Trigger>) {
    while hangups.recv().await.is_some() {
        if triggers.send(Trigger::Hangup).is_err() {
            tracing::info!("ignoring SIGHUP: there is no configuration file to read again");
        }
    }
}

fn data_dir(deployment: &Deployment, reader: &ConfigReader, newest: &Result<Loaded, Report>) -> PathBuf {
    let configured = || match newest {
        Ok(loaded) => loaded.config.options.data_dir.clone(),
        Err(_) => can_change(reader).then(|| last_good::find_data_dir(reader)).flatten(),
    };
    deployment.data_dir.clone().or_else(configured).unwrap_or_else(|| DEFAULT_DATA_DIR.into())
}

type Opened = (Arc<Instance>, Layout);

struct Opener {
    deployment: Deployment,
    registry: Arc<Registry>,
    supervisor: Arc<Supervisor>,
    data_dir: PathBuf,
    /// Stays locked from the first attempt to the second.
    disk: Option<Arc<Directory>>,
}

impl Opener {
    /// The refusal, on either side, is that of `newest`.
    async fn open_newest_or_last_good(
        &mut self,
        newest: Result<Loaded, Report>,
    ) -> Result<(Opened, Option<Refusal>), Refusal> {
        let refusal = match newest {
            Ok(loaded) => match self.open(loaded.clone()).await {
                Ok(opened) => return Ok((opened, None)),
                Err(error) => Refusal::Blocked(Box::new(Waiting { loaded, error })),
            },
            Err(report) => Refusal::Invalid(report),
        };
        let is_other =
            |saved: &Loaded| !matches!(&refusal, Refusal::Blocked(waiting) if waiting.loaded.files == saved.files);
        let saved = last_good::restore(&self.data_dir, &self.deployment.origin, &self.registry);
        let Some(saved) = saved.filter(is_other) else { return Err(refusal) };
        match self.open(saved).await {
            Ok(opened) => Ok((opened, Some(refusal))),
            Err(error) => {
                tracing::warn!(cause = format!("{error:#}"), "the last good configuration cannot start either");
                Err(refusal)
            }
        }
    }

    async fn open(&mut self, loaded: Loaded) -> anyhow::Result<Opened> {
        let layout = Layout { data_dir: self.data_dir.clone(), ..(self.deployment.lay_out)(&loaded)? };
        let disk = match &self.disk {
            Some(disk) => disk.clone(),
            None => self.disk.insert(Instance::lock(&self.data_dir)?).clone(),
        };
        let prepared = self.supervisor.prepare(&loaded.config, &layout.sources).await?;
        let instance = Instance::open(disk, &self.data_dir, loaded, self.registry.clone()).await?;
        self.supervisor.apply(&instance, prepared);
        Ok((instance, layout))
    }
}
