//! Gets one batch into HBase: resends what failed, and singles out the events that HBase will never take.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use foldhash::HashSet;
use futures_util::{StreamExt, stream};
use tokio::sync::SemaphorePermit;

use super::batch::{Batch, DeadEvent, Outcome};
use super::handle::{SinkHandle, Target};
use super::last_write::keep_last_writes;
use super::retry::RetryLimiter;
use super::task::Progress;
use crate::pipeline::TableRows;
use crate::process::memory::{Lease, Share};
use crate::sinks::hbase::{Error, FailedRows, Row, Rows};
use crate::spool::Spool;
use crate::telemetry::traces::Span;

const CALLS_AT_ONCE: usize = 8;

/// What the batches of one worker share.
pub(super) struct WorkerContext {
    pub spool: Arc<Spool>,
    pub handle: Arc<SinkHandle>,
    pub target: Arc<Target>,
    pub retries: RetryLimiter,
    /// The families that the configuration names.
    pub families: Vec<String>,
}

/// Rows for one call.
struct Call {
    table: String,
    rows: Arc<Rows>,
    sequences: Vec<u64>,
}

pub(super) struct Write<'a> {
    context: &'a WorkerContext,
    progress: &'a Progress,
    timestamp: i64,
    span: Span,
    failures: u32,
    /// Its place among the batches that probe an outage.
    turn: Option<SemaphorePermit<'a>>,
    dead: Vec<DeadEvent>,
    /// Chosen by events and found missing: tables, and families in them.
    missing: HashSet<(String, Option<String>)>,
}

impl Call {
    fn part(&self, indices: &[usize]) -> Self {
        let is_whole = indices.len() == self.rows.len();
        let rows = if is_whole { self.rows.clone() } else { Arc::new(self.rows.select(indices.iter().copied())) };
        Self {
            table: self.table.clone(),
            rows,
            sequences: indices.iter().map(|index| self.sequences[*index]).collect(),
        }
    }
}

impl From<TableRows> for Call {
    fn from(TableRows { table, rows, tags }: TableRows) -> Self {
        Self { table, rows: Arc::new(rows), sequences: tags }
    }
}

impl WorkerContext {
    /// Reports an error that makes events wait, and returns its description.
    pub fn record_error(&self, table: &str, error: &Error) -> String {
        let sink = self.target.sink();
        let table = if table == sink.table { format!("the table {table}") } else { "a table that events chose".into() };
        let message = match error {
            Error::MissingTable => format!("{table} does not exist; create it, or correct the sink's `table`"),
            Error::MissingFamilies(missing) => {
                let missing: Vec<&str> =
                    self.families.iter().filter(|family| missing.contains(family)).map(String::as_str).collect();
                format!("{table} lacks the column family {}; add it, or correct the sink", missing.join(", "))
            }
            other => other.to_string(),
        };
        self.handle.record_error(message.clone(), !matches!(error, Error::Transient(_)));
        message
    }

    async fn put(&self, call: Call, timestamp: i64) -> (Call, Vec<FailedRows>) {
        let started = Instant::now();
        let failures = self.target.client.put(&call.table, call.rows.clone(), timestamp).await;
        self.measure(started, failures.is_empty());
        (call, failures)
    }

    fn measure(&self, started: Instant, is_success: bool) {
        let metrics = &self.target.metrics;
        metrics.request_duration.observe(started.elapsed().as_secs_f64());
        if is_success { &metrics.successes } else { &metrics.failures }.inc();
    }
}

impl<'a> Write<'a> {
    /// `timestamp` is for the rows that have none of their own.
    pub fn new(context: &'a WorkerContext, progress: &'a Progress, batch: &Batch, timestamp: i64) -> Self {
        let (sink, rows) = (context.target.sink(), batch.rows());
        let mut span = Span::default();
        if rows > 0 {
            context.target.metrics.batch_rows.observe(rows as f64);
            span = Span::batch(&sink.name, &sink.table, &batch.requests);
            span.record("db.operation.batch.size", rows);
        }
        Self {
            context,
            progress,
            timestamp,
            span,
            failures: 0,
            turn: None,
            dead: Vec::new(),
            missing: HashSet::default(),
        }
    }

    /// Returns when every event is written or dead, or with `None` when some must wait and others want the memory.
    pub async fn put(&mut self, batch: Batch, lease: Lease) -> Option<Outcome> {
        let rows = batch.rows();
        let Batch { mut tables, mut outcome, .. } = batch;
        self.dead.clear();
        while !tables.is_empty() {
            let (mut calls, mut overlapping) = (Vec::new(), Vec::new());
            for table in tables {
                match keep_last_writes(&table) {
                    Some(last_writes) => {
                        calls.push(last_writes.into());
                        overlapping.push(table);
                    }
                    None => calls.push(table.into()),
                }
            }
            let dead_before = self.dead.len();
            self.put_all(calls, overlapping.iter().map(|table| table.rows.size()).sum(), lease.share()).await?;
            // A dead event must not have hidden an earlier event's cell.
            tables = if self.dead.len() > dead_before { self.without_the_dead(overlapping) } else { Vec::new() };
        }
        outcome.written = rows - self.dead.len() as u64;
        outcome.dead.append(&mut self.dead);
        Some(outcome)
    }

    /// Waits until the batch may try again after a failure.
    pub async fn pause(&mut self) {
        self.turn = None;
        self.turn = self.context.retries.wait(self.failures).await;
    }

    async fn put_all(&mut self, mut calls: Vec<Call>, other_bytes: usize, memory: &Share) -> Option<()> {
        let (context, timestamp) = (self.context, self.timestamp);
        loop {
            let mut waiting = Vec::new();
            while !calls.is_empty() {
                let attempts = std::mem::take(&mut calls).into_iter().map(|call| context.put(call, timestamp));
                let mut answers = stream::iter(attempts).buffer_unordered(CALLS_AT_ONCE);
                while let Some((call, failures)) = answers.next().await {
                    if failures.iter().map(|failure| failure.rows.len()).sum::<usize>() < call.rows.len() {
                        self.progress.is_partly_stored.store(true, Ordering::Relaxed);
                    }
                    failures.into_iter().for_each(|failure| self.judge(&call, failure, &mut calls, &mut waiting));
                }
            }
            if waiting.is_empty() {
                break;
            }
            calls = waiting;
            self.progress
                .bytes_held
                .store(other_bytes + calls.iter().map(|call| call.rows.size()).sum::<usize>(), Ordering::Relaxed);
            context.handle.wake.notify_one();
            self.failures += 1;
            tokio::select! {
                () = self.pause() => {}
                () = memory.wanted() => return None,
            }
        }
        if self.failures > 0 {
            context.retries.record_recovery();
        }
        Some(())
    }

    /// Sorts failed rows into the dead, those to send `now`, and those `waiting` for a pause.
    fn judge(
        &mut self,
        call: &Call,
        FailedRows { rows, error }: FailedRows,
        now: &mut Vec<Call>,
        waiting: &mut Vec<Call>,
    ) {
        match &error {
            Error::Rejected(reason) => {
                match rows[..] {
                    [index] => self.reject(call.sequences[index], reason),
                    _ => now.extend(rows.chunks(rows.len().div_ceil(2).max(1)).map(|half| call.part(half))),
                }
                return;
            }
            Error::MissingTable if call.table != self.context.target.sink().table => {
                self.record_missing(&call.table, None)
            }
            Error::MissingFamilies(families) => {
                // A table that the event chose is its fault even if it merely lacks a configured family.
                let is_chosen = |family: &&String| {
                    call.table != self.context.target.sink().table || !self.context.families.contains(family)
                };
                for family in families.iter().filter(is_chosen).collect::<Vec<_>>() {
                    self.record_missing(&call.table, Some(family));
                }
            }
            _ => {}
        }
        let alive: Vec<usize> = rows
            .into_iter()
            .filter(|&index| !self.reject_if_misplaced(&call.table, call.rows.get(index), call.sequences[index]))
            .collect();
        if !alive.is_empty() {
            self.record_failure(&call.table, &error);
            waiting.push(call.part(&alive));
        }
    }

    fn record_failure(&mut self, table: &str, error: &Error) {
        self.progress.has_failed.store(true, Ordering::Relaxed);
        let cause = self.context.record_error(table, error);
        self.span.record_retry(&cause);
    }

    fn record_missing(&mut self, table: &str, family: Option<&str>) {
        if self.missing.insert((table.to_owned(), family.map(Into::into))) {
            self.context.handle.record_missing(table, family);
        }
    }

    fn reject(&mut self, sequence: u64, reason: &str) {
        DeadEvent::push(&mut self.dead, sequence, true, reason);
    }

    fn reject_if_misplaced(&mut self, table: &str, row: Row<'_>, sequence: u64) -> bool {
        if self.missing.is_empty() {
            return false;
        }
        let families = row.cells().map(|cell| Some(String::from_utf8_lossy(cell.family).into_owned()));
        let reason = match [None]
            .into_iter()
            .chain(families)
            .find(|family| self.missing.contains(&(table.to_owned(), family.clone())))
        {
            None => return false,
            Some(None) => format!("the table {table} does not exist"),
            Some(Some(family)) => format!("the table {table} has no column family {family:?}"),
        };
        self.reject(sequence, &reason);
        true
    }

    fn without_the_dead(&mut self, mut tables: Vec<TableRows>) -> Vec<TableRows> {
        let dead: HashSet<u64> = self.dead.iter().map(|dead| dead.sequence).collect();
        for TableRows { table, rows, tags } in &mut tables {
            let is_alive = |index: &usize| {
                !dead.contains(&tags[*index]) && !self.reject_if_misplaced(table, rows.get(*index), tags[*index])
            };
            let alive: Vec<usize> = (0..rows.len()).filter(is_alive).collect();
            (*rows, *tags) = (rows.select(alive.iter().copied()), alive.iter().map(|index| tags[*index]).collect());
        }
        tables.retain(|table| !table.rows.is_empty());
        tables
    }

    /// Adds the batch to the serializer's counter, at least once.
    pub async fn count(&mut self, written: u64) {
        let (context, sink) = (self.context, self.context.target.sink());
        let Some(counter) = sink.serializer.counter().filter(|_| written > 0) else { return };
        self.progress.bytes_held.store(0, Ordering::Relaxed);
        loop {
            let started = Instant::now();
            let result = context.target.client.increment(&sink.table, &counter, written as i64).await;
            context.measure(started, result.is_ok());
            let Err(error) = result else { return };
            self.record_failure(&sink.table, &error);
            self.failures += 1;
            self.pause().await;
        }
    }
}
