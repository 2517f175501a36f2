//! Sends letters on from the stage that failed, under the configuration in force.

mod batch;
mod disk;
mod table;

use std::ops::ControlFlow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::groups::{GroupCounter, Groups};
use super::selection::leased;
use super::table::tables_of;
use super::{Found, Selection};
use crate::config::explain::unlogged;
use crate::event::{Failure, Stage};
use crate::runtime::instance::{History, ResumeError, Snapshot, resume_at};
use batch::{Batch, Destination};

/// A replay gives up when the spool has had no room for this long.
const TIMEOUT: Duration = Duration::from_secs(15);
const STOPPING: &str = "the instance is stopping";

pub struct Replay {
    /// It has a cutoff, so letters that fail again are left for the next replay.
    selection: Selection,
    rules: Rules,
}

/// Where letters go.
struct Rules {
    history: History,
    /// Letters from a source's stages pass all of its interceptors, whichever they have passed already.
    from_start: bool,
    /// Those of this application, unless letters of others are meant too.
    own_tables: Option<Vec<String>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayReport {
    /// On their way to a sink.
    pub queued: u64,
    /// Dropped by an interceptor, or skipped under `onUnmapped: skip`.
    pub dropped: u64,
    /// Dead letters once more, by their new stage and reason.
    pub failed_again: Groups,
    /// Left as they were, by their stage and the reason for leaving them.
    pub kept: Groups,
    /// Left to another replay, which has claimed them in the table.
    #[serde(default)]
    pub claimed: u64,
    /// Why the replay ended early. The letters that it did not reach are still there.
    pub interruption: Option<String>,
    /// The [cutoff](super::Cutoff) that it kept to.
    #[serde(default)]
    pub up_to: String,
}

#[derive(Default)]
struct Results {
    queued: u64,
    dropped: u64,
    claimed: u64,
    failed_again: GroupCounter,
    kept: GroupCounter,
}

impl Replay {
    pub fn new(selection: Selection, from_start: bool, includes_foreign: bool) -> Self {
        let instance = &selection.instance;
        let own_tables = (!includes_foreign).then(|| tables_of(instance.snapshot().config()));
        Self { rules: Rules { history: instance.history(), from_start, own_tables }, selection }
    }

    /// Changes nothing, not even the counters of the interceptors.
    pub fn dry_run(mut self) -> anyhow::Result<ReplayReport> {
        let (instance, mut results) = (self.selection.instance.clone(), Results::default());
        let snapshot = instance.snapshot();
        let recompiled = leased(0, || snapshot.loaded.recompiled(&instance.registry))?;
        let try_letter = |page: &mut Results, found: &Found<'_>| {
            if let Some(destination) = self.rules.admit(&snapshot, found, page) {
                let mut batch = Batch::new(&recompiled.config);
                match batch.add(found, destination) {
                    Ok(()) => page.merge(batch.results),
                    Err(error) => page.keep(found, &error.to_string()),
                }
            }
            ControlFlow::Continue(())
        };
        while let Some(page) = unlogged(|| self.selection.next_page(Results::default, try_letter))? {
            results.merge(page);
        }
        Ok(results.report(None))
    }

    pub fn run(mut self) -> ReplayReport {
        let mut results = Results::default();
        let ended = match self.selection.table.clone() {
            Some(table) => self.run_from_table(&table, &mut results),
            None => self.run_from_disk(&mut results),
        };
        self.selection.recount();
        results.report(ended.err())
    }
}

/// The most letters that are sure to fit in each sink's `capacity`.
fn max_batch(snapshot: &Snapshot) -> u64 {
    snapshot.config().sinks.iter().filter_map(|sink| sink.options.capacity).map(u64::from).fold(u64::MAX, u64::min)
}

impl Rules {
    /// `None` for a letter that stays, which is then counted in `results`.
    fn admit(&self, snapshot: &Snapshot, found: &Found<'_>, results: &mut Results) -> Option<Destination> {
        let destination = self.destination(snapshot, found).map_err(|reason| results.keep(found, reason)).ok()?;
        let is_claimed = found.row.is_some_and(|row| row.claims().any(|(_, is_in_force)| is_in_force));
        results.claimed += u64::from(is_claimed);
        (!is_claimed).then_some(destination)
    }

    /// The error says why the letter stays.
    fn destination(&self, snapshot: &Snapshot, Found { letter, row }: &Found<'_>) -> Result<Destination, &'static str> {
        let config = snapshot.config();
        if row.zip(self.own_tables.as_ref()).is_some_and(|(row, tables)| row.about.is_foreign_to(tables)) {
            return Err(
                "it is from an instance that writes to other tables; replay it there, or use --include-foreign",
            );
        }
        let (name, failed) = match letter.failure.stage {
            Stage::Serializer { sink } | Stage::Destination { sink } => {
                // After a renaming, a sink's channel differs from one data directory to the next.
                let by_name = || {
                    let mut names = config.sinks.iter().map(|it| Some(&it.name[..]));
                    let mut former_names = config.sinks.iter().map(|it| it.options.renamed_from.as_deref());
                    names.position(|name| name == Some(sink)).or_else(|| former_names.position(|it| it == Some(sink)))
                };
                let by_channel = || snapshot.sinks.iter().position(|sink| sink.handle.channel.id == letter.channel);
                let sink = row.and_then(|_| by_name()).or_else(by_channel);
                return sink.map(Destination::Sink).ok_or("its sink is gone; restore it, or name it in `renamedFrom`");
            }
            Stage::Interceptor { source, name } => (source, Some(name)),
            Stage::Decode { source } | Stage::Selector { source } => (source, None),
        };
        let source = snapshot.source_index(name).or((self.from_start && config.sources.len() == 1).then_some(0));
        let source = source.ok_or("its source is gone; restore it, or if there is only one, use --from-start")?;
        if self.from_start || matches!(letter.failure.stage, Stage::Decode { .. }) {
            return Ok(Destination::Chain { source, first_interceptor: 0 });
        }
        let in_row = row.map(|row| row.about.chains());
        let then = match &in_row {
            Some(chains) => chains.iter().map(Vec::as_slice).collect(),
            None => self.history.chains(name, letter.processed_at),
        };
        match resume_at(&then, failed, &config.signatures.0[name]) {
            Ok(first_interceptor) => Ok(Destination::Chain { source, first_interceptor }),
            Err(ResumeError::Unrecorded) => {
                Err("which interceptors it has passed is not known; --from-start runs them all")
            }
            Err(ResumeError::Rearranged) => Err(
                "an interceptor that it has not passed now comes before one that it has; --from-start runs them all",
            ),
        }
    }
}

impl Results {
    fn keep(&mut self, found: &Found<'_>, reason: &str) {
        self.kept.add(found, Failure { reason, ..found.letter.failure });
    }

    fn merge(&mut self, other: Self) {
        self.queued += other.queued;
        self.dropped += other.dropped;
        self.claimed += other.claimed;
        self.failed_again.merge(other.failed_again);
        self.kept.merge(other.kept);
    }

    fn report(self, interruption: Option<String>) -> ReplayReport {
        let Self { queued, dropped, claimed, failed_again, kept } = self;
        let (failed_again, kept) = (failed_again.finish(), kept.finish());
        ReplayReport { queued, dropped, failed_again, kept, claimed, interruption, up_to: String::new() }
    }
}
