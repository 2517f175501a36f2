//! A request's way from its bytes to spool records: handler, interceptors, selector.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use super::{Link, Pipeline, Source};
use crate::config::{OnUnmapped, Size};
use crate::decode::{self, Decoded, Request};
use crate::event::{Arena, Event, Fault, Headers, Stage};
use crate::interceptor::{Context, Stop};
use crate::spool::Letter;
use crate::spool::record::{self, Route};

/// Events pass each stage in groups that stay in the processor's cache, so a large request costs no more per event.
const GROUP_EVENTS: usize = 128;
const GROUP_BYTES: usize = 128 << 10;
/// Interceptors may grow a request to this, or to four times its limit if that is more.
const MIN_GROWTH_LIMIT: Size = Size::mib(64);
/// A regex has a step limit for each event, and this bounds their sum.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// An event on its way through a source.
pub struct Item<'a> {
    /// Its place in the request.
    pub index: u64,
    pub event: Event<'a>,
    pub fate: Fate<'a>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate<'a> {
    Alive,
    Dropped,
    Dead(Fault<'a>),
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
    pub tallies: Vec<Tally>,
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
    pub stage: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub passed: u64,
    pub dropped: u64,
    pub failed: u64,
    pub time: Duration,
}

impl Rejection {
    pub fn new(index: u64, fault: Fault<'_>) -> Self {
        Self { index, stage: fault.stage.to_string(), reason: fault.reason.to_owned() }
    }
}

impl Intake {
    pub fn new(pipeline: &Pipeline) -> Self {
        Self { per_bit: vec![0; pipeline.sinks.len() + 1], ..Self::default() }
    }

    pub fn letter_bit(&self) -> usize {
        self.per_bit.len() - 1
    }

    /// Adds an event for the sinks of `route`, whatever any selector says.
    pub fn add(&mut self, route: Route, index: u64, event: &Event<'_>) {
        record::encode(&mut self.records, route, index, event, None);
        self.counts.accepted += 1;
        let mut bits = route;
        while bits != 0 {
            self.per_bit[bits.trailing_zeros() as usize] += 1;
            bits &= bits - 1;
        }
    }

    fn add_dead_letter(&mut self, index: u64, event: &Event<'_>, fault: Fault<'_>) {
        let bit = self.letter_bit();
        record::encode(&mut self.records, 1 << bit, index, event, Some(fault));
        self.per_bit[bit] += 1;
        self.counts.dead_lettered += 1;
        self.letter_bytes += Letter::room_for(event, fault.reason);
        self.rejected.push(Rejection::new(index, fault));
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
    ) -> Result<Intake, decode::Error> {
        let mut intake = Intake::new(self);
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
                let Some(Decoded { event, fault }) = events.next(&arena)? else {
                    has_more = false;
                    break;
                };
                bytes += event.body.bytes().len();
                let fate =
                    fault.map_or(Fate::Alive, |reason| Fate::Dead(Fault { stage, reason: arena.alloc_str(&reason) }));
                items.push(Item { index: intake.counts.received, event, fate });
                intake.counts.received += 1;
            }
            observer(stage, &items);
            source.run_from(0, &mut items, &Context { arena: &arena, now }, &mut intake, observer)?;
        }
        Ok(intake)
    }
}

impl Source {
    /// Passes `items` through the interceptors from `first_link` on and through the selector, into `intake`.
    pub fn run_from<'a>(
        &'a self,
        first_link: usize,
        items: &mut [Item<'a>],
        context: &Context<'a>,
        intake: &mut Intake,
        observer: Observer<'_>,
    ) -> Result<(), decode::Error> {
        let limit = MIN_GROWTH_LIMIT.max(Size(4 * self.options.max_request_bytes.0));
        let too_large = || {
            decode::Error::TooLarge(format!(
                "the interceptors grow the request past {limit}; send fewer events at a time"
            ))
        };
        intake.tallies.resize(self.links.len(), Tally::default());
        let mut before = Event { headers: Headers::with_capacity(Headers::USUAL), ..Event::default() };
        let mut started = Instant::now();
        for (link, tally) in self.links.iter().zip(&mut intake.tallies).skip(first_link) {
            let stage = Stage::Interceptor { source: &self.name, name: &link.name };
            for item in items.iter_mut().filter(|item| item.fate == Fate::Alive) {
                link.pass(item, stage, &mut before, context, tally);
                // The arena doubles as it grows.
                if context.arena.allocated_bytes() / 2 > limit.bytes() {
                    return Err(too_large());
                }
            }
            let finished = Instant::now();
            tally.time += finished - std::mem::replace(&mut started, finished);
            observer(stage, items);
        }
        if intake.tallies.iter().map(|tally| tally.time).sum::<Duration>() > TIME_LIMIT {
            let cause =
                format!("the interceptors need more than {TIME_LIMIT:?} for the request; send fewer events at a time");
            return Err(decode::Error::TooLarge(cause));
        }
        for item in items {
            self.route(item, intake);
            if intake.records.len() > limit.bytes() {
                return Err(too_large());
            }
        }
        Ok(())
    }

    fn route(&self, item: &Item<'_>, intake: &mut Intake) {
        match item.fate {
            Fate::Dropped => intake.counts.filtered += 1,
            Fate::Dead(fault) => intake.add_dead_letter(item.index, &item.event, fault),
            Fate::Alive => match self.selector.select(&item.event) {
                routes if routes.all() != 0 => {
                    intake.required |= routes.required;
                    intake.add(routes.all(), item.index, &item.event);
                }
                _ if self.selector.on_unmapped == OnUnmapped::Skip => intake.counts.skipped += 1,
                _ => {
                    let fault =
                        Fault { stage: Stage::Selector { source: &self.name }, reason: &self.selector.why_unmapped() };
                    intake.add_dead_letter(item.index, &item.event, fault);
                }
            },
        }
    }
}

impl Link {
    /// `before` is scratch space for undoing a failed interceptor's changes.
    #[inline]
    fn pass<'a>(
        &'a self,
        item: &mut Item<'a>,
        stage: Stage<'a>,
        before: &mut Event<'a>,
        context: &Context<'a>,
        tally: &mut Tally,
    ) {
        before.headers.copy_from(&item.event.headers);
        before.body = item.event.body;
        let result = catch_unwind(AssertUnwindSafe(|| self.interceptor.intercept(&mut item.event, context)));
        match result.unwrap_or_else(|_| Err(Stop::fail("the interceptor panicked"))) {
            Ok(()) => tally.passed += 1,
            Err(Stop::Drop) => {
                item.fate = Fate::Dropped;
                tally.dropped += 1;
            }
            Err(Stop::Fail(reason)) => {
                std::mem::swap(&mut item.event, before);
                item.fate = Fate::Dead(Fault { stage, reason: context.keep(&reason) });
                tally.failed += 1;
            }
        }
    }
}
