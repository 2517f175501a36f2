//! A sample of live events. Requests spend a bounded amount on it each second, and never wait for the reader.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::ArcSwap;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::{Interval, MissedTickBehavior};

use super::Shared;
use super::answer::{ApiError, json_lines, push_line};
use crate::config::Config;
use crate::event::{Body, Event, OwnedEvent, Stage, now_millis};
use crate::pipeline::{EventState, Item};
use crate::runtime::dead_letters::{contains_text, names_stage};
use crate::runtime::instance::{Instance, Phase, Tap};

const DEFAULT_RATE: u32 = 10;
const MAX_RATE: u32 = 1000;
/// For each second.
const SEARCHED_BYTES: i64 = 32 << 20;
const COPIED_BYTES: i64 = 1 << 20;
/// A larger event is cut short.
const MAX_EVENT_BYTES: usize = 64 << 10;
const CUT_HEADER_BYTES: usize = 256;
/// Well within the time that a stop leaves for the last answers.
const NOTICE_STOP_WITHIN: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TapQuery {
    /// Show events after this stage: `handler`, or an interceptor's name [default: the last interceptor]
    #[arg(long)]
    pub stage: Option<String>,
    /// Only this source's events
    #[arg(long)]
    pub source: Option<String>,
    /// Only events with this text in the body or in a header's value
    #[arg(long, value_name = "TEXT")]
    pub contains: Option<String>,
    /// Only events with this header
    #[arg(long, value_name = "NAME[=VALUE]")]
    pub header: Option<String>,
    /// Events that passed the stage, or that were dropped or failed at or before it [default: passed]
    #[arg(long, value_enum, ignore_case = true)]
    pub outcome: Option<Outcome>,
    /// The most events in a second, up to 1000 [default: 10]
    #[arg(long, value_name = "EVENTS")]
    pub rate: Option<u32>,
    /// Stop after this many events
    #[arg(long, value_name = "EVENTS")]
    pub limit: Option<u64>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Passed,
    Dropped,
    Failed,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Sample {
    /// Milliseconds since the epoch.
    pub at: i64,
    pub source: String,
    pub stage: String,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub event: OwnedEvent,
    pub is_cut: bool,
}

/// The part that requests run.
struct Sampler {
    query: TapQuery,
    contains: Option<Finder<'static>>,
    /// Each is a source, and an interceptor or else the handler.
    stages: ArcSwap<Vec<(String, Option<String>)>>,
    /// What is left for this second.
    events: AtomicI64,
    searched: AtomicI64,
    copied: AtomicI64,
    samples: mpsc::Sender<Sample>,
}

/// The part that the connection owns.
struct TapGuard {
    instance: Arc<Instance>,
    sampler: Arc<Sampler>,
    tap: Tap,
    samples: mpsc::Receiver<Sample>,
    seconds: Interval,
    remaining: u64,
    _place: OwnedSemaphorePermit,
}

pub(super) async fn stream(State(admin): Shared, Query(mut query): Query<TapQuery>) -> Result<Response, ApiError> {
    for condition in [&mut query.stage, &mut query.source, &mut query.contains, &mut query.header] {
        condition.take_if(|text| text.is_empty());
    }
    if query.rate.is_some_and(|rate| !(1..=MAX_RATE).contains(&rate)) {
        return Err(ApiError::bad_request(format!("the rate is between 1 and {MAX_RATE} events a second")));
    }
    let instance = admin.instance.clone();
    let stages = query.stages(instance.snapshot().config()).map_err(ApiError::bad_request)?;
    let place = admin.taps.clone().try_acquire_owned();
    let place = place.map_err(|_| ApiError(StatusCode::CONFLICT, "too many taps are open; close one".into()))?;

    let (sender, samples) = mpsc::channel(MAX_RATE as usize);
    let remaining = query.limit.unwrap_or(u64::MAX);
    let contains = query.contains.as_ref().map(|text| Finder::new(text).into_owned());
    let (stages, (events, searched, copied)) = (ArcSwap::from_pointee(stages), Default::default());
    let sampler = Arc::new(Sampler { query, contains, stages, events, searched, copied, samples: sender });
    sampler.refill();
    let offered = sampler.clone();
    let tap: Tap = Arc::new(move |stage, items| offered.offer(stage, items));
    instance.taps.add(&tap);

    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    seconds.reset();
    let listening = TapGuard { instance, sampler, tap, samples, seconds, remaining, _place: place };
    let chunks = futures_util::stream::unfold(listening, |mut it| async { Some((Ok(it.next().await?.into()), it)) });
    Ok(json_lines(chunks))
}

impl TapQuery {
    fn stages(&self, config: &Config) -> Result<Vec<(String, Option<String>)>, String> {
        self.source.iter().try_for_each(|name| config.choose_source(Some(name)).map(drop))?;
        let (mut chosen, mut all) = (Vec::new(), Vec::new());
        for source in config.sources.iter().filter(|it| self.source.as_ref().is_none_or(|name| *name == it.name)) {
            let interceptors =
                [None].into_iter().chain(source.pipeline.interceptors.iter().map(|named| Some(&named.name)));
            let stages = interceptors.map(|named| match named {
                Some(name) => (named, Stage::Interceptor { source: &source.name, name }.to_string()),
                None => (named, Stage::Decode { source: &source.name }.to_string()),
            });
            let stages: Vec<_> = stages.collect();
            let last = stages.iter().rfind(|(_, stage)| self.stage.as_ref().is_none_or(|it| names_stage(it, stage)));
            chosen.extend(last.map(|(named, _)| (source.name.clone(), named.cloned())));
            all.extend(stages.into_iter().map(|(_, stage)| stage));
        }
        if chosen.is_empty() {
            Err(format!("there is no such stage; tap one of {}", all.join(", ")))
        } else {
            Ok(chosen)
        }
    }
}

impl TapGuard {
    async fn next(&mut self) -> Option<Vec<u8>> {
        self.remaining.checked_sub(1)?;
        let mut line = Vec::new();
        tokio::select! {
            // Samples come first, so that a slow reader gets no new allowance until it has caught up.
            biased;
            sample = self.samples.recv() => {
                self.remaining -= 1;
                push_line(&mut line, &sample?);
            }
            () = stopping(&self.instance) => return None,
            _ = self.seconds.tick() => {
                let stages = self.sampler.query.stages(self.instance.snapshot().config());
                self.sampler.stages.store(Arc::new(stages.unwrap_or_default()));
                self.sampler.refill();
                // Only a write finds out that the reader has gone.
                line.push(b'\n');
            }
        }
        Some(line)
    }
}

async fn stopping(instance: &Instance) {
    while instance.phase() != Phase::Stopping {
        tokio::time::sleep(NOTICE_STOP_WITHIN).await;
    }
}

impl Drop for TapGuard {
    fn drop(&mut self) {
        self.instance.taps.remove(&self.tap);
    }
}

impl Sampler {
    fn refill(&self) {
        self.events.store(self.query.rate.unwrap_or(DEFAULT_RATE).into(), Relaxed);
        self.searched.store(SEARCHED_BYTES, Relaxed);
        self.copied.store(COPIED_BYTES, Relaxed);
    }

    fn offer(&self, stage: Stage<'_>, items: &[Item<'_>]) {
        let (source, named) = match stage {
            Stage::Decode { source } => (source, None),
            Stage::Interceptor { source, name } => (source, Some(name)),
            _ => return,
        };
        let has_allowance = || [&self.events, &self.searched, &self.copied].iter().all(|left| left.load(Relaxed) > 0);
        if !has_allowance() || !self.stages.load().iter().any(|it| (&it.0[..], it.1.as_deref()) == (source, named)) {
            return;
        }
        let mut searched = 0;
        for item in items.iter().take_while(|_| has_allowance()) {
            let (outcome, stage, reason) = match item.state {
                EventState::Alive => (Outcome::Passed, stage, None),
                EventState::Dropped => (Outcome::Dropped, stage, None),
                EventState::Dead(failure) => (Outcome::Failed, failure.stage, Some(failure.reason)),
            };
            let size = item.event.size();
            searched += size as i64;
            if outcome == self.query.outcome.unwrap_or_default()
                && self.wants(&item.event)
                && self.events.fetch_sub(1, Relaxed) > 0
            {
                let is_cut = size > MAX_EVENT_BYTES;
                self.copied.fetch_sub(size.min(MAX_EVENT_BYTES) as i64, Relaxed);
                let event = if is_cut { (&cut(&item.event)).into() } else { (&item.event).into() };
                let (source, stage, reason) = (source.to_owned(), stage.to_string(), reason.map(Into::into));
                _ = self.samples.try_send(Sample { at: now_millis(), source, stage, outcome, reason, event, is_cut });
            }
        }
        self.searched.fetch_sub(searched, Relaxed);
    }

    fn wants(&self, event: &Event<'_>) -> bool {
        let has_header = |wanted: &String| match wanted.split_once('=') {
            Some((name, value)) => event.headers.get(name) == Some(value),
            None => event.headers.contains(wanted),
        };
        self.query.header.as_ref().is_none_or(has_header)
            && self.contains.as_ref().is_none_or(|text| contains_text(event, text))
    }
}

fn cut<'a>(event: &Event<'a>) -> Event<'a> {
    let start = |text: &'a str, bytes| &text[..text.floor_char_boundary(bytes)];
    let body = match event.body {
        Body::Text(text) => Body::Text(start(text, MAX_EVENT_BYTES)),
        Body::Bytes(bytes, charset) => Body::Bytes(&bytes[..bytes.len().min(MAX_EVENT_BYTES)], charset),
    };
    let headers = event.headers.iter().take(MAX_EVENT_BYTES / CUT_HEADER_BYTES);
    Event::new(headers.map(|(name, value)| (start(name, CUT_HEADER_BYTES), start(value, CUT_HEADER_BYTES))), body)
}
