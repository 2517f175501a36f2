//! A request's way from its bytes to spool records: handler, interceptors, selector.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{NamedInterceptor, Pipeline, Source};
use crate::event::{Arena, Event, Failure, Headers, Stage};
use crate::options::{OnUnmapped, Size};
use crate::pipeline::interceptor::{Context, Stop};
use crate::process::memory::{Charge, Exhausted};
use crate::process::panics;
use crate::sources::http::handler::{self, Decoded, Request};
use crate::spool::record::{self, Origin, Route};
use crate::spool::{Letter, Summary};

/// Events pass each stage in groups that stay in the processor's cache, so a large request costs no more per event.
const GROUP_EVENTS: usize = 128;
const GROUP_BYTES: usize = 128 << 10;
/// A request may take this much memory, or five times its limit if that is more.
const MIN_MEMORY_LIMIT: Size = Size::mib(80);
/// About what a header takes beside its text.
const HEADER_BYTES: usize = 32;
/// A regex has a step limit for each event, and this bounds their sum.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// An event on its way through a source.
pub struct Item<'a> {
    /// Its place in the request.
    pub index: u64,
    pub event: Event<'a>,
    pub state: EventState<'a>,
    /// Of a replayed event. Others have theirs from their request.
    pub origin: Option<&'a Origin<'a>>,
}

impl<'a> Item<'a> {
    pub fn new(index: u64, event: Event<'a>) -> Self {
        Self { index, event, state: EventState::Alive, origin: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventState<'a> {
    Alive,
    Dropped,
    Dead(Failure<'a>),
}

/// Sees a group of events after the handler and after each interceptor, including those that went no further.
pub type Observer<'o> = &'o mut dyn FnMut(Stage<'_>, &[Item<'_>]);

/// What a request comes to. Nothing is stored or counted yet.
#[derive(Debug, Default)]
pub struct Intake {
    /// Spool [records](record::encode). Bit `n` of a route is sink `n`, and the bit after the last sink's is for dead
    /// letters.
    pub records: Vec<u8>,
    /// How many records each bit has.
    pub per_bit: Vec<u32>,
    /// The sinks that some event needs; the others are optional.
    pub required: Route,
    /// The room that the dead letters among the records will take.
    pub letter_bytes: u64,
    pub counts: Counts,
    pub rejected: Vec<Rejection>,
    /// One for each interceptor.
    pub interceptor_counts: Vec<InterceptorCounts>,
    /// The texts of `rejected`, where they differ from the one before.
    rejection_bytes: usize,
    /// For all of this, and for the group of events at hand.
    charge: Charge,
}

/// `received` is the sum of the others.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub received: u64,
    /// On their way to at least one sink.
    pub accepted: u64,
    /// Dropped by an interceptor.
    pub filtered: u64,
    /// Routed nowhere, under `onUnmapped: skip`.
    pub skipped: u64,
    pub dead_lettered: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub struct Rejection {
    pub index: u64,
    pub stage: Arc<str>,
    pub reason: Arc<str>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct InterceptorCounts {
    pub passed: u64,
    pub dropped: u64,
    pub failed: u64,
    pub time: Duration,
}

impl From<Counts> for Summary {
    fn from(counts: Counts) -> Self {
        [counts.accepted, counts.filtered, counts.skipped, counts.dead_lettered].map(|count| count as u32)
    }
}

impl From<Summary> for Counts {
    fn from(summary: Summary) -> Self {
        let [accepted, filtered, skipped, dead_lettered] = summary.map(u64::from);
        Self { received: accepted + filtered + skipped + dead_lettered, accepted, filtered, skipped, dead_lettered }
    }
}

impl Rejection {
    /// Adds one to `list`, and returns the bytes of text that it does not share with the one before.
    pub fn push(list: &mut Vec<Self>, index: u64, stage: &str, reason: &str) -> usize {
        let same = list.last().filter(|last| (&*last.stage, &*last.reason) == (stage, reason));
        let bytes = same.map_or(stage.len() + reason.len() + 64, |_| 0);
        let rejection = same.cloned().unwrap_or_else(|| Self { index, stage: stage.into(), reason: reason.into() });
        list.push(Self { index, ..rejection });
        bytes
    }
}

impl Intake {
    pub fn new(pipeline: &Pipeline) -> Self {
        Self { per_bit: vec![0; pipeline.sinks.len() + 1], ..Self::default() }
    }

    pub fn letter_bit(&self) -> usize {
        self.per_bit.len() - 1
    }

    /// The memory that [`Self::rejected`] takes.
    pub fn rejected_bytes(&self) -> usize {
        size_of_val(&self.rejected[..]) + self.rejection_bytes
    }

    /// Charges for what is here, for what `arena` holds, and for `more`.
    pub fn charge(&mut self, arena: &Arena, more: usize) -> Result<(), Exhausted> {
        let in_arena = arena.allocated_bytes().saturating_sub(arena.chunk_capacity());
        self.charge.raise_to(self.records.len() + self.rejected_bytes() + in_arena + more)
    }

    /// Adds an event for the sinks of `route`, whatever any selector says.
    pub fn add(&mut self, route: Route, index: u64, event: &Event<'_>, origin: Option<Origin<'_>>) {
        record::encode_with_origin(&mut self.records, route, index, event, None, origin);
        self.counts.accepted += 1;
        let mut bits = route;
        while bits != 0 {
            self.per_bit[bits.trailing_zeros() as usize] += 1;
            bits &= bits - 1;
        }
    }

    fn add_dead_letter(&mut self, index: u64, event: &Event<'_>, failure: Failure<'_>, origin: Option<Origin<'_>>) {
        let bit = self.letter_bit();
        record::encode_with_origin(&mut self.records, 1 << bit, index, event, Some(failure), origin);
        self.per_bit[bit] += 1;
        self.counts.dead_lettered += 1;
        self.letter_bytes += Letter::room_for(event, failure.reason);
        self.rejection_bytes += Rejection::push(&mut self.rejected, index, &failure.stage.to_string(), failure.reason);
    }
}

impl Pipeline {
    /// `now` is the time of acceptance, in milliseconds since the epoch.
    pub fn take_in(
        &self,
        source: &Source,
        request: Request<'_>,
        now: i64,
        observer: Observer<'_>,
    ) -> Result<Intake, handler::Error> {
        let mut intake = Intake::new(self);
        // Finds a shortage before the work, for the usual copies: the decoded events and their records.
        Charge::of(2 * request.body.len()).map_err(|_| source.too_large())?;
        intake.records.reserve(request.body.len() + request.body.len() / 2 + 256);
        let input = source.handler.open(request)?;
        let mut events = input.events();
        let mut arena = Arena::with_capacity((2 * request.body.len()).min(GROUP_BYTES) + 256);
        let mut has_more = true;
        while has_more {
            arena.reset();
            let stage = Stage::Decode { source: &source.name };
            let (mut items, mut bytes) = (Vec::new(), 0);
            while items.len() < GROUP_EVENTS && bytes < GROUP_BYTES {
                let Some(Decoded { event, failure }) = events.next(&arena)? else {
                    has_more = false;
                    break;
                };
                bytes += event.body.bytes().len() + event.headers.len() * HEADER_BYTES;
                let state = failure.map_or(EventState::Alive, |reason| {
                    EventState::Dead(Failure { stage, reason: arena.alloc_str(&reason) })
                });
                items.push(Item { state, ..Item::new(intake.counts.received, event) });
                intake.counts.received += 1;
            }
            observer(stage, &items);
            source.run_from(0, &mut items, &Context { arena: &arena, now }, &mut intake, observer)?;
        }
        // From here on the lease stands for it, on whichever thread.
        intake.charge = Charge::default();
        Ok(intake)
    }
}

impl Source {
    pub fn memory_limit(&self) -> Size {
        MIN_MEMORY_LIMIT.max(Size(5 * self.options.max_request_bytes.0))
    }

    pub fn too_large(&self) -> handler::Error {
        let limit = self.memory_limit();
        handler::Error::TooLarge(format!(
            "the request grows past {limit} of memory on its way through the interceptors; send fewer events at a time"
        ))
    }

    /// Passes `items` through the interceptors from `first_interceptor` on and through the selector, into `intake`.
    pub fn run_from<'a>(
        &'a self,
        first_interceptor: usize,
        items: &mut [Item<'a>],
        context: &Context<'a>,
        intake: &mut Intake,
        observer: Observer<'_>,
    ) -> Result<(), handler::Error> {
        intake.interceptor_counts.resize(self.interceptors.len(), InterceptorCounts::default());
        let mut before = Event { headers: Headers::with_capacity(Headers::USUAL), ..Event::default() };
        let mut started = Instant::now();
        for (place, named) in self.interceptors.iter().enumerate().skip(first_interceptor) {
            let stage = Stage::Interceptor { source: &self.name, name: &named.name };
            for item in items.iter_mut().filter(|item| item.state == EventState::Alive) {
                named.pass(item, stage, &mut before, context, &mut intake.interceptor_counts[place]);
                intake.charge(context.arena, 0).map_err(|_| self.too_large())?;
            }
            let finished = Instant::now();
            intake.interceptor_counts[place].time += finished - std::mem::replace(&mut started, finished);
            observer(stage, items);
        }
        if intake.interceptor_counts.iter().map(|counts| counts.time).sum::<Duration>() > TIME_LIMIT {
            let cause =
                format!("the interceptors need more than {TIME_LIMIT:?} for the request; send fewer events at a time");
            return Err(handler::Error::TooLarge(cause));
        }
        for item in items {
            let size = item.event.size() + item.event.headers.len() * HEADER_BYTES;
            intake.charge(context.arena, size).map_err(|_| self.too_large())?;
            self.route(item, intake);
        }
        Ok(())
    }

    fn route(&self, item: &Item<'_>, intake: &mut Intake) {
        let origin = item.origin.copied();
        match item.state {
            EventState::Dropped => intake.counts.filtered += 1,
            EventState::Dead(failure) => intake.add_dead_letter(item.index, &item.event, failure, origin),
            EventState::Alive => match self.selector.select(&item.event) {
                routes if routes.all() != 0 => {
                    intake.required |= routes.required;
                    intake.add(routes.all(), item.index, &item.event, origin);
                }
                _ if self.selector.on_unmapped == OnUnmapped::Skip => intake.counts.skipped += 1,
                _ => {
                    let failure = Failure {
                        stage: Stage::Selector { source: &self.name },
                        reason: &self.selector.why_unmapped(),
                    };
                    intake.add_dead_letter(item.index, &item.event, failure, origin);
                }
            },
        }
    }
}

impl NamedInterceptor {
    /// `before` is scratch space for undoing a failed interceptor's changes.
    #[inline]
    fn pass<'a>(
        &'a self,
        item: &mut Item<'a>,
        stage: Stage<'a>,
        before: &mut Event<'a>,
        context: &Context<'a>,
        counts: &mut InterceptorCounts,
    ) {
        before.headers.copy_from(&item.event.headers);
        before.body = item.event.body;
        let result = panics::contain(|| self.interceptor.intercept(&mut item.event, context));
        match result.unwrap_or_else(|| Err(Stop::fail("the interceptor panicked"))) {
            Ok(()) => counts.passed += 1,
            Err(Stop::Drop) => {
                item.state = EventState::Dropped;
                counts.dropped += 1;
            }
            Err(Stop::Fail(reason)) => {
                std::mem::swap(&mut item.event, before);
                item.state = EventState::Dead(Failure { stage, reason: context.keep(&reason) });
                counts.failed += 1;
            }
        }
    }
}
