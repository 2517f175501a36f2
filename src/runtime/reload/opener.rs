//! Opens an instance on the newest configuration, or else on the last good one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::data_dir_record::DataDirRecord;
use super::reader::ConfigReader;
use super::reloader::{Refusal, Waiting};
use super::{Deployment, Layout, backlog, last_good};
use crate::config::load::Loaded;
use crate::options::Report;
use crate::pipeline::interceptor::Registry;
use crate::runtime::instance::Instance;
use crate::runtime::supervisor::Supervisor;
use crate::spool::disk::Directory;

type Opened = (Arc<Instance>, Layout);
/// The refusal, on either side, is that of the newest configuration.
type Outcome = Result<(Opened, Option<Refusal>), Refusal>;

pub(super) struct Opener {
    pub deployment: Deployment,
    pub registry: Arc<Registry>,
    pub supervisor: Arc<Supervisor>,
    data_dir: PathBuf,
    /// Stays locked from one attempt to the next.
    disk: Option<Arc<Directory>>,
}

impl Opener {
    pub fn new(deployment: Deployment, registry: Arc<Registry>) -> Self {
        Self { deployment, registry, supervisor: Arc::default(), data_dir: PathBuf::new(), disk: None }
    }

    /// Starts the sources too. An error is one that no other configuration may pass over.
    pub async fn attempt(
        &mut self,
        data_dir: PathBuf,
        reader: &ConfigReader,
        newest: Result<Loaded, Report>,
    ) -> anyhow::Result<Outcome> {
        if data_dir != self.data_dir {
            (self.data_dir, self.disk) = (data_dir, None);
        }
        let lay_out = &self.deployment.lay_out;
        let newest = newest.and_then(|loaded| lay_out(&loaded).map(|_| loaded).map_err(|report| reader.redact(report)));
        // A flag says where the data is, whatever the file says.
        let unflagged = newest.as_ref().ok().filter(|_| self.deployment.data_dir.is_none());
        let record = unflagged.and_then(|loaded| DataDirRecord::of(loaded, &self.data_dir));
        if let Some((record, loaded)) = record.as_ref().zip(unflagged) {
            record.check_nothing_is_left_behind(loaded.config.spool_limits())?;
        }
        Ok(self.open_newest_or_last_good(newest).await.inspect(|_| record.iter().for_each(DataDirRecord::save)))
    }

    async fn open_newest_or_last_good(&mut self, newest: Result<Loaded, Report>) -> Outcome {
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
        let instance = open_instance(disk, &self.data_dir, loaded, &self.registry).await?;
        self.supervisor.apply(&instance, prepared);
        Ok((instance, layout))
    }
}

/// Starts no source. If `newest` cannot take over the backlog, the configuration that accepted it delivers it.
pub async fn open_to_drain(data_dir: &Path, newest: Loaded, registry: Arc<Registry>) -> anyhow::Result<Arc<Instance>> {
    let (disk, origin) = (Instance::lock(data_dir)?, newest.origin.clone());
    let error = match open_instance(disk.clone(), data_dir, newest, &registry).await {
        Ok(instance) => return Ok(instance),
        Err(error) => error,
    };
    let Some(saved) = last_good::restore(data_dir, &origin, &registry) else { return Err(error) };
    tracing::warn!(cause = format!("{error:#}"), "delivering with the last good configuration");
    open_instance(disk, data_dir, saved, &registry).await
}

async fn open_instance(
    disk: Arc<Directory>,
    data_dir: &Path,
    loaded: Loaded,
    registry: &Arc<Registry>,
) -> anyhow::Result<Arc<Instance>> {
    backlog::check_stopped(disk.clone(), data_dir, &loaded.config)?;
    let instance = Instance::open(disk, data_dir, loaded, registry.clone()).await?;
    backlog::save_remote_sinks(&instance);
    Ok(instance)
}
