//! Letters that have been through the pipeline again, and are not yet stored.

use super::{Found, Results};
use crate::config::Config;
use crate::event::{Arena, Failure, Stage};
use crate::pipeline::interceptor::Context;
use crate::pipeline::{InputError, Item, Processed};
use crate::process::memory::Charge;
use crate::runtime::instance::Snapshot;
use crate::sinks::{Input, NotAdded, Slot};
use crate::spool::ChannelShare;
use crate::spool::record::{self, Record, Route};

#[derive(Clone, Copy)]
pub enum Destination {
    Chain { source: usize, first_interceptor: usize },
    Sink(usize),
}

pub struct Batch<'p> {
    config: &'p Config,
    pub count: u64,
    pub processed: Processed,
    pub(super) results: Results,
    arena: Arena,
}

impl<'p> Batch<'p> {
    pub fn new(config: &'p Config) -> Self {
        let (results, arena) = Default::default();
        Self { config, count: 0, processed: Processed::new(config.sinks.len()), results, arena }
    }

    pub fn add(
        &mut self,
        found @ Found { letter, .. }: &Found<'_>,
        destination: Destination,
    ) -> Result<(), InputError> {
        let (index, start) = (self.count, self.processed.records.len());
        self.count += 1;
        self.arena.reset();
        let item = Item { origin: Some(&letter.origin), ..Item::new(index, letter.event.clone()) };
        match destination {
            Destination::Sink(bit) => {
                self.processed.charge(&self.arena, letter.event.size())?;
                self.processed.add(1 << bit, &item);
            }
            Destination::Chain { source, first_interceptor } => {
                let context = Context::new(&self.arena, letter.origin.identity.accepted_at);
                self.config.sources[source].pipeline.run_from(
                    first_interceptor,
                    &mut vec![item],
                    &context,
                    &mut self.processed,
                    &mut |_, _| {},
                )?;
            }
        }
        let _row = Charge::of(self.processed.records.len() - start)?;
        self.predict_outcome(found, start);
        Ok(())
    }

    pub fn shares(&self, snapshot: &Snapshot) -> Vec<ChannelShare> {
        // No sink may do without a letter, and those that fail again take the room that they leave.
        let firm = |share| ChannelShare { is_optional: false, letter_bytes: 0, ..share };
        snapshot.shares(&self.processed).into_iter().map(firm).collect()
    }

    /// Counts what will become of the records from `start` on, as far as can be known without writing.
    fn predict_outcome(&mut self, found: &Found<'_>, start: usize) {
        let records = std::mem::take(&mut self.processed.records);
        self.results.dropped += u64::from(records.len() == start);
        record::records(&records[start..]).for_each(|(route, record)| self.predict_record(found, route, &record));
        self.processed.records = records;
    }

    fn predict_record(&mut self, found: &Found<'_>, route: Route, record: &Record<'_>) {
        if let Some(failure) = record.failure {
            return self.results.failed_again.add(found, failure);
        }
        let origin = found.letter.origin;
        let (identity, host) = (record.identity.unwrap_or(origin.identity), origin.host);
        let input = Input { event: &record.event, identity, host, arena: &self.arena };
        let mut is_written = false;
        for sink in self.config.sinks_of(route) {
            match sink.sink.clone().new_batch(1).push(&input, Slot::default()) {
                Ok(()) | Err(NotAdded::Full) => is_written = true,
                Err(NotAdded::Skipped) => {}
                Err(NotAdded::DeadLetter(reason)) => {
                    let failure = Failure { stage: Stage::Serializer { sink: &sink.name }, reason: &reason };
                    return self.results.failed_again.add(found, failure);
                }
            }
        }
        *if is_written { &mut self.results.queued } else { &mut self.results.dropped } += 1;
    }
}
