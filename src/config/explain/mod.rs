//! Follows events through a pipeline by the server's own calls, and stores nothing. `explain`, the configuration's
//! tests and the playground are built on it.

mod explanation;
mod new_test;
mod test_entry;
mod test_result;

use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::SubscriberExt;

use crate::config::{Config, SinkConfig, SourceConfig};
use crate::event::{Arena, Event, Identity, OwnedEvent, Stage, from_printable, host_name};
use crate::pipeline::interceptor::Context;
use crate::pipeline::{EventState, InputError, Item, Processed, Processor};
use crate::sinks::{self, Input, NotAdded, Slot};
use crate::sources::Request;
use crate::spool::record;
pub use explanation::{Address, Cell, Explanation, Outcome, Step};
pub use new_test::{NewTest, make_test};
pub use test_result::{Difference, TestResult, run_tests};

pub enum ExplainInput<'a> {
    Request(Request<'a>),
    /// Events that are past the handler, and past the interceptors before `first_interceptor`.
    Events {
        events: Vec<Event<'a>>,
        first_interceptor: usize,
    },
}

/// The source would answer with a 4xx.
#[derive(Debug)]
pub struct Unreadable(InputError);

impl std::error::Error for Unreadable {}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the request would be refused: {}", self.0)?;
        match &self.0 {
            InputError::Malformed { position: Some(at), .. } => {
                write!(f, " (line {}, column {})", at.line, at.column)
            }
            _ => Ok(()),
        }
    }
}

/// The explanations of the first `limit` events, and how many events there are. `first` is the first one's identity.
pub fn explain(
    config: &Config,
    source: &SourceConfig,
    given: ExplainInput<'_>,
    first: Identity,
    limit: usize,
) -> Result<(Vec<Explanation>, u64), Unreadable> {
    let mut explanations = Vec::new();
    let observer = &mut |stage: Stage<'_>, items: &[Item<'_>]| observe(&mut explanations, stage, items, limit);
    let processed = match given {
        ExplainInput::Request(request) => {
            let mut processor = Processor::new(&source.pipeline, first, observer);
            source.source.decode(request, &mut processor).map(|()| processor.finish())
        }
        ExplainInput::Events { events, first_interceptor } => {
            let (arena, mut processed) = (Arena::new(), Processed::new(config.sinks.len()));
            let mut items: Vec<_> = (0..).zip(events).map(|(index, event)| Item::new(index, event)).collect();
            (processed.first, processed.counts.received) = (first, items.len() as u64);
            observer(Stage::Decode { source: &source.name }, &items);
            let context = Context::new(&arena, first.accepted_at);
            source
                .pipeline
                .run_from(first_interceptor, &mut items, &context, &mut processed, observer)
                .map(|()| processed)
        }
    };
    let processed = processed.map_err(Unreadable)?;

    let selector = Stage::Selector { source: &source.name };
    let mut records = record::records(&processed.records).peekable();
    for (key, explanation) in &mut explanations {
        let record = records.next_if(|(_, record)| (record.index, record.identity) == *key);
        match record {
            _ if explanation.event.is_none() => {}
            None => explanation.steps.push(Step::new(selector, Outcome::Skipped)),
            Some((_, record::Record { failure: Some(failure), .. })) => {
                explanation.fail(Step::new(selector, Outcome::Failed), failure.reason);
            }
            Some((route, record)) => {
                let sinks = config.sinks_of(route).map(|sink| sink.name.clone()).collect();
                explanation.steps.push(Step { sinks, ..Step::new(selector, Outcome::Passed) });
                let (identity, host) = (record.identity.unwrap_or(first.plus(record.index)), host_name());
                let input = Input { event: &record.event, identity, host, arena: &Arena::new() };
                config.sinks_of(route).for_each(|sink| serialize(explanation, sink, &input));
            }
        }
    }
    Ok((explanations.into_iter().map(|(_, explanation)| explanation).collect(), processed.counts.received))
}

/// Runs `work` with this thread's log turned off: events that are only tried must leave no trace.
pub fn unlogged<T>(work: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(tracing_subscriber::registry().with(LevelFilter::OFF), work)
}

/// Tells an event from those that interceptors have added to it.
type Key = (u64, Option<Identity>);

/// `explanations` are in the order of their events.
fn observe(explanations: &mut Vec<(Key, Explanation)>, stage: Stage<'_>, items: &[Item<'_>], limit: usize) {
    let start = explanations.partition_point(|((index, _), _)| items.first().is_none_or(|first| *index < first.index));
    let mut earlier = explanations.split_off(start).into_iter().peekable();
    // An added event has come the same way as the one before it.
    let mut so_far = Explanation { event: Some(OwnedEvent::default()), ..Explanation::default() };
    for item in items.iter().take(limit.saturating_sub(start)) {
        let key = (item.index, item.identity);
        so_far = earlier.next_if(|(other, _)| *other == key).map_or(so_far, |(_, explanation)| explanation);
        let mut explanation = so_far.clone();
        add_step(&mut explanation, stage, item);
        explanations.push((key, explanation));
    }
}

fn add_step(explanation: &mut Explanation, stage: Stage<'_>, item: &Item<'_>) {
    let Some(before) = explanation.event.take() else { return };
    let after = OwnedEvent::from(&item.event);
    match item.state {
        EventState::Alive => {
            explanation.steps.push(Step::between(stage, &before, &after));
            explanation.event = Some(after);
        }
        EventState::Dropped => explanation.steps.push(Step::new(stage, Outcome::Dropped)),
        EventState::Dead(failure) => explanation.fail(Step::between(stage, &before, &after), failure.reason),
    }
}

fn serialize(explanation: &mut Explanation, sink: &SinkConfig, input: &Input<'_>) {
    let step = |outcome| Step::new(Stage::Serializer { sink: &sink.name }, outcome);
    let mut batch = sink.sink.clone().new_batch(1);
    match batch.push(input, Slot::default()) {
        Err(NotAdded::Skipped) => return explanation.steps.push(step(Outcome::Skipped)),
        Err(NotAdded::DeadLetter(reason)) => return explanation.fail(step(Outcome::Failed), &reason),
        Ok(()) | Err(NotAdded::Full) => explanation.steps.push(step(Outcome::Passed)),
    }
    for sinks::Cell { table, row, column, value } in batch.cells() {
        let address = Address { sink: sink.name.clone(), table, row, column };
        match value {
            sinks::Change::Put(value) => {
                let kind = sink.sink.cell_type(&from_printable(&address.column));
                let typed = kind.and_then(|kind| kind.decode(&from_printable(&value)));
                explanation.cells.push(Cell { address, value, typed });
            }
            sinks::Change::Add(by) => explanation.counters.push(explanation::Counter { address, by }),
        }
    }
}
