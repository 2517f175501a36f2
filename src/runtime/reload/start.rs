//! Reads the first configuration and starts an instance on it, or waits for one that runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::ensure;
use tokio::runtime::Handle;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::cluster::{Cluster, Versions};
use super::opener::Opener;
use super::reader::ConfigReader;
use super::reloader::{POLL_EVERY, Refusal, Reloader, State, log_report, rejection};
use super::standby::Standby;
use super::watch::Watch;
use super::{Deployment, Layout, Trigger, last_good};
use crate::config::DEFAULT_DATA_DIR;
use crate::config::load::{Files, Loaded, Refused};
use crate::options::{Environment, Report};
use crate::pipeline::interceptor::Registry;
use crate::runtime::instance::Instance;
use crate::runtime::supervisor::Supervisor;

/// As much as the main thread's, so that what compiles at start compiles on a reload.
const STACK_BYTES: usize = 8 << 20;
const RETRY_EVERY: Duration = Duration::from_secs(5);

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
    /// Saves the configuration, which has now shown that it runs. The instance then follows its changes, until
    /// `closing`.
    pub fn begin(self, closing: CancellationToken) -> std::io::Result<()> {
        let Self { reloader, triggers, is_newest } = self;
        if is_newest {
            last_good::save(&reloader.layout.data_dir, &reloader.instance.snapshot().loaded);
        }
        if can_change(&reloader.reader) {
            std::thread::Builder::new()
                .name("reload".into())
                .stack_size(STACK_BYTES)
                .spawn(move || reloader.run(&triggers, &closing))?;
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

    let (mut opener, mut standby) = (Opener::new(deployment, registry), None);
    let ((instance, layout), refusal) = loop {
        let data_dir = data_dir(&opener.deployment, &reader, &newest);
        let (report, error) = match opener.attempt(data_dir, &reader, newest).await? {
            Ok(opened) => break opened,
            Err(Refusal::Invalid(report)) => (report.clone(), Refused { report, files: files.clone() }.into()),
            Err(Refusal::Blocked(waiting)) => (reader.report(&waiting.error), waiting.error),
        };
        let Some(ports) = opener.deployment.standby.as_ref().filter(|_| can_change(&reader)) else {
            if let Some(cluster) = cluster {
                cluster.announce(rejection(&reader, "Cannot start, and there is no last good configuration.", &report));
                cluster.leave().await;
            }
            return Err(error);
        };
        let standby = match &standby {
            Some(standby) => standby,
            None => standby.insert(Standby::start(ports).await?),
        };
        if standby.show(&report) {
            log_report(&report);
            tracing::error!("there is no configuration to run, so no events are taken until it is corrected");
            let summary = "There is no last good configuration, so no events are taken.";
            cluster.iter().for_each(|cluster| cluster.announce(rejection(&reader, summary, &report)));
        }
        wait_for_change(&mut reader, &files, &triggers).await;
        (files, newest) = reader.load(&opener.registry);
    };
    if let Some(standby) = standby {
        standby.stop().await;
    }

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

/// Also returns now and then without one, as what is missing may be a port or a Secret.
async fn wait_for_change(reader: &mut ConfigReader, files: &Files, triggers: &Receiver<Trigger>) {
    let (mut watch, started) = (Watch::default(), Instant::now());
    watch.follow(reader.paths(files));
    loop {
        tokio::time::sleep(POLL_EVERY).await;
        for trigger in triggers.try_iter() {
            if let Trigger::ConfigMap(keys) = trigger {
                reader.versions.accept(keys, &reader.host);
            }
        }
        if reader.versions.is_behind(&reader.host) {
            reader.versions = Versions::default();
        }
        if watch.is_at_rest() && (started.elapsed() > RETRY_EVERY || !files.are_current(reader)) {
            return;
        }
    }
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
