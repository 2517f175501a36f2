//! Decides what each change comes to. It has a thread of its own, so reading and compiling delay no request.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::cluster::{Cluster, Notice, Versions};
use super::reader::ConfigReader;
use super::watch::Watch;
use super::{LayOut, Layout, Trigger, backlog, last_good};
use crate::config::load::{Files, Loaded};
use crate::options::{Place, Problem, Report, Severity};
use crate::runtime::instance::{Instance, Phase};
use crate::runtime::supervisor::Supervisor;

/// A change takes effect after one or two of these: one poll to see it, and the next to see it at rest.
pub const POLL_EVERY: Duration = Duration::from_millis(200);
/// How long the API server has to contradict a mount that looks newer.
const API_TIMEOUT: Duration = Duration::from_millis(300);

pub struct Reloader {
    pub instance: Arc<Instance>,
    pub supervisor: Arc<Supervisor>,
    /// As it was at the start.
    pub layout: Layout,
    pub lay_out: LayOut,
    pub reader: ConfigReader,
    pub cluster: Option<Cluster>,
    pub runtime: Handle,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    watch: Watch,
    /// The files of the last attempt, good or bad.
    seen: Files,
    waiting: Option<Waiting>,
    /// When a mount that the API server has not shown starts to count.
    mount_counts_at: Option<Instant>,
    saved_versions: Option<Versions>,
}

/// Why a configuration is not in force.
pub enum Refusal {
    Invalid(Report),
    /// It compiled, and what stands in its way can pass without a change to its files.
    Blocked(Box<Waiting>),
}

pub struct Waiting {
    pub loaded: Loaded,
    pub error: anyhow::Error,
}

impl Reloader {
    /// Takes note of the attempt that was made at start.
    pub fn begin(&mut self, files: Files, refusal: Option<Refusal>) {
        self.state.watch.follow(self.reader.paths(&files));
        self.state.seen = files;
        self.save_versions();
        match refusal {
            Some(refusal) => self.refuse(refusal),
            None => log_report(&self.instance.snapshot().loaded.report),
        }
    }

    /// Goes on while a stopping instance drains, since a corrected sink may be what it needs.
    pub fn run(mut self, triggers: &Receiver<Trigger>, closing: &CancellationToken) {
        let mut next_poll = Instant::now() + POLL_EVERY;
        loop {
            let trigger = triggers.recv_timeout(next_poll.saturating_duration_since(Instant::now()));
            // Sources still take events, and can no longer be changed.
            while self.instance.phase() == Phase::Leaving {
                std::thread::sleep(POLL_EVERY);
            }
            match trigger {
                _ if closing.is_cancelled() => return,
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => self.poll(),
                Ok(first) => self.handle_triggers(std::iter::once(first).chain(triggers.try_iter())),
            }
            next_poll = Instant::now() + POLL_EVERY;
        }
    }

    /// Of several versions that arrived together, only the last is compiled.
    fn handle_triggers(&mut self, triggers: impl Iterator<Item = Trigger>) {
        let mut is_asked = false;
        for trigger in triggers {
            match trigger {
                Trigger::Hangup => is_asked = true,
                Trigger::ConfigMap(keys) => {
                    self.reader.versions.accept(keys, &self.reader.host);
                    self.state.mount_counts_at = None;
                }
            }
        }
        self.reload(is_asked);
    }

    fn poll(&mut self) {
        let mut has_changed = self.state.watch.poll();
        if has_changed && self.reader.versions.is_behind(&self.reader.host) {
            self.cluster.iter().for_each(Cluster::refresh);
            self.state.mount_counts_at.get_or_insert(Instant::now() + API_TIMEOUT);
        }
        if self.state.mount_counts_at.take_if(|time| *time <= Instant::now()).is_some()
            && self.reader.versions.is_behind(&self.reader.host)
        {
            self.reader.versions = Versions::default();
            has_changed = true;
        }
        if has_changed {
            self.reload(false);
        } else {
            self.retry();
        }
    }

    /// `is_asked` is for SIGHUP, which waits for no writer and is always answered in the log.
    fn reload(&mut self, is_asked: bool) {
        self.save_versions();
        self.state.watch.follow(self.reader.paths(&self.state.seen));
        if !is_asked && self.state.seen.are_current(&self.reader) {
            return;
        }
        let (files, result) = self.reader.load(&self.instance.registry);
        self.state
            .watch
            .follow([&files, &self.state.seen].into_iter().flat_map(|files| self.reader.paths(files)).collect());
        if !((is_asked || self.state.watch.is_at_rest()) && files.are_current(&self.reader)) {
            return self.state.watch.look_again();
        }
        self.state.watch.follow(self.reader.paths(&files));
        (self.state.seen, self.state.waiting) = (files, None);

        let is_in_force = self.state.seen == self.instance.snapshot().loaded.files;
        if is_in_force && self.instance.reload_failure.lock().unwrap().is_none() {
            return tracing::info!("the configuration is unchanged");
        }
        if let Err(refusal) = result.map_err(Refusal::Invalid).and_then(|loaded| self.apply(loaded)) {
            self.refuse(refusal);
        }
    }

    /// Tries a blocked configuration again, and says nothing unless it succeeds.
    fn retry(&mut self) {
        let Some(waiting) = self.state.waiting.take() else { return };
        self.state.waiting = match self.apply(waiting.loaded) {
            Ok(()) => None,
            Err(Refusal::Blocked(waiting)) => Some(*waiting),
            Err(refusal) => return self.refuse(refusal),
        };
    }

    fn apply(&self, loaded: Loaded) -> Result<(), Refusal> {
        let wanted = (self.lay_out)(&loaded).map_err(|report| Refusal::Invalid(self.reader.redact(report)))?;
        let apply = async {
            self.instance.check(&loaded.config)?;
            if self.instance.phase() != Phase::Ready {
                return self.instance.apply(loaded.clone()).await;
            }
            let prepared = self.supervisor.prepare(&loaded.config, &wanted.sources).await?;
            self.instance.apply(loaded.clone()).await.map(|()| self.supervisor.apply(&self.instance, prepared))
        };
        if let Err(error) = self.runtime.block_on(apply) {
            return Err(Refusal::Blocked(Box::new(Waiting { loaded, error })));
        }
        backlog::save_remote_sinks(&self.instance);
        let needing_restart = self.layout.needing_restart(&wanted);
        // Addresses that were never bound may be ones that cannot be.
        if self.layout.has_operator_ports_of(&wanted) {
            last_good::save(&self.layout.data_dir, &loaded);
        }

        log_report(&loaded.report);
        let hash = loaded.files.hash();
        let mut message = format!("The configuration {hash} is in force.");
        if !needing_restart.is_empty() {
            let settings = needing_restart.join(", ");
            tracing::warn!(settings, "these settings need a restart; the rest is in force");
            message += &format!(" These settings need a restart: {settings}.");
        }
        self.record("success", None, Notice::reloaded(message));
        tracing::info!(hash, "configuration reloaded");
        Ok(())
    }

    fn refuse(&mut self, refusal: Refusal) {
        let (report, outlook) = match refusal {
            Refusal::Invalid(report) => (report, ""),
            Refusal::Blocked(waiting) => {
                let report = self.reader.report(&waiting.error);
                self.state.waiting = Some(*waiting);
                (report, " It is applied once this clears.")
            }
        };
        log_report(&report);
        let hash = self.instance.snapshot().loaded.files.hash();
        let message = format!("The configuration is refused, and {hash} stays in force.{outlook}");
        self.record("failure", Some(report.to_string()), rejection(&self.reader, &message, &report));
        tracing::error!(hash, "configuration refused; the last good one stays in force");
    }

    fn record(&self, outcome: &str, failure: Option<String>, notice: Notice) {
        *self.instance.reload_failure.lock().unwrap() = failure;
        self.instance.metrics.config_reloads.with_label_values(&[outcome]).inc();
        if let Some(cluster) = &self.cluster {
            cluster.announce(notice);
        }
    }

    fn save_versions(&mut self) {
        if let Some(cluster) = &self.cluster
            && self.state.saved_versions.as_ref() != Some(&self.reader.versions)
        {
            cluster.save(&self.layout.data_dir, &self.reader.versions);
            self.state.saved_versions = Some(self.reader.versions.clone());
        }
    }
}

/// More people may read Events than a pod's log, so a problem in a file that could be a Secret only gives its place.
pub fn rejection(reader: &ConfigReader, summary: &str, report: &Report) -> Notice {
    let errors = report.0.iter().filter(|problem| problem.severity == Severity::Error);
    let lines = errors.map(|problem| match reader.is_public(&problem.place.file) {
        true => format!("\n{problem}"),
        false => {
            format!("\n{}", Problem::error(Place { key: String::new(), ..problem.place.clone() }, "see the pod's log"))
        }
    });
    Notice::rejected(lines.fold(summary.to_owned(), |message, line| message + &line))
}

pub fn log_report(report: &Report) {
    for problem in &report.0 {
        match problem.severity {
            Severity::Error => tracing::error!("{problem}"),
            Severity::Warning => tracing::warn!("{problem}"),
            Severity::Notice => tracing::info!("{problem}"),
        }
    }
}
