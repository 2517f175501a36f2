//! Moves the files of letters into the table. A file goes once HBase has all of it, and a repeat writes the same cells.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::count::keep_counting;
use super::row::{ABOUT, About, LETTER, RowName, tables_of};
use super::{LetterTable, PAGE_MEMORY_BYTES, leased};
use crate::event::{Stage, now_millis};
use crate::process::memory::Charge;
use crate::runtime::delivery::BACKOFF;
use crate::runtime::instance::{History, Instance};
use crate::sinks::hbase::{OwnTable, Page, Rows};
use crate::spool::Letter;

/// A larger letter is cut into rows, so that no letter is too large for a cell, nor a page for a reply.
const PART_BYTES: usize = 64 << 10;
const MIN_PART_BYTES: usize = 4 << 10;
/// However many requests wait for a table that fails.
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Runs until `stop`, for whichever table the configuration has.
pub async fn ship_letters(instance: Arc<Instance>, stop: CancellationToken) {
    let outbox = &instance.outbox;
    let follow_reloads = async {
        loop {
            let ticket = outbox.tickets.load(Ordering::SeqCst);
            // Apart, so that the snapshot is not held.
            let table = instance.snapshot().letter_table.clone();
            match table {
                Some(table) => tokio::select! {
                    () = keep_shipping(&instance, &table) => {}
                    () = keep_counting(&instance, &table) => {}
                },
                None => {
                    outbox.record_success(ticket);
                    outbox.woken.notified().await;
                }
            }
        }
    };
    stop.run_until_cancelled(follow_reloads).await;
}

/// Returns when the configuration no longer has this table.
async fn keep_shipping(instance: &Arc<Instance>, table: &Arc<LetterTable>) {
    let (outbox, mut failures) = (&instance.outbox, 0);
    loop {
        let (ticket, started) = (outbox.tickets.load(Ordering::SeqCst), Instant::now());
        if instance.snapshot().letter_table.as_ref().is_none_or(|current| !Arc::ptr_eq(current, table)) {
            return;
        }
        if let Err(error) = ship_all(instance.clone(), table.clone()).await {
            table.is_prepared.store(false, Ordering::Relaxed);
            outbox.record_failure(ticket, started, error.to_string());
            failures += 1;
            tokio::time::sleep(MIN_RETRY_PAUSE).await;
            _ = tokio::time::timeout(BACKOFF.pause_after(failures), outbox.woken.notified()).await;
            continue;
        }
        failures = 0;
        outbox.record_success(ticket);
        tokio::select! {
            () = outbox.woken.notified() => {}
            () = instance.spool.letter_arrivals.notified() => {}
        }
    }
}

/// Ships the letters that are on disk now.
async fn ship_all(instance: Arc<Instance>, table: Arc<LetterTable>) -> io::Result<()> {
    if !table.is_prepared.swap(true, Ordering::Relaxed) {
        table.hbase.prepare().await?;
    }
    let ship = move || {
        let spool = &instance.spool;
        let files = spool.letter_files(..)?;
        for &file in &files {
            // Not sooner, or each failed round would leave one more file.
            if files.last() == Some(&file) {
                spool.seal_letters()?;
            }
            let _turn = instance.outbox.turn.blocking_lock();
            let count = leased(PAGE_MEMORY_BYTES, || ship_file(&instance, &table, file))?;
            spool.remove_letter_file(file)?;
            table.count_shipped(count);
        }
        Ok(())
    };
    spawn_blocking(ship).await?
}

/// Returns how many letters it has.
fn ship_file(instance: &Instance, table: &LetterTable, file: u64) -> io::Result<u64> {
    let _rows = Charge::of(PAGE_MEMORY_BYTES)?;
    let (tables, history) = (tables_of(instance.snapshot().config()), instance.history());
    let (mut writer, mut count, mut written) = (Writer { table, tables, history, rows: Rows::default() }, 0, Ok(()));
    instance.spool.visit_letters(file..=file, |letter| {
        (count, written) = (count + 1, writer.add(&letter));
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    written.and_then(|()| writer.flush()).map(|()| count)
}

struct Writer<'a> {
    table: &'a LetterTable,
    tables: Vec<String>,
    history: History,
    rows: Rows,
}

impl Writer<'_> {
    fn add(&mut self, letter: &Letter<'_>) -> io::Result<()> {
        let _encoded = Charge::of(Letter::room_for(&letter.event, letter.failure.reason) as usize)?;
        let encoded = letter.encode();
        let mut parts = encoded.chunks((self.table.hbase.max_bytes() / 2).clamp(MIN_PART_BYTES, PART_BYTES));
        let first = parts.next().unwrap_or_default();
        let name = RowName::of(letter, parts.len() as u32);
        for (number, part) in (1..).zip(parts) {
            name.start(&mut self.rows, number, LETTER, part);
            // The letter's own row must find all its parts there.
            if number == name.parts || self.is_full() {
                self.flush()?;
            }
        }
        let chains = match letter.failure.stage {
            Stage::Interceptor { source, .. } | Stage::Selector { source } => {
                self.history.chains(source, letter.processed_at)
            }
            _ => Vec::new(),
        };
        let (chains, tables) = (&serde_json::value::to_raw_value(&chains)?, self.tables[..].into());
        let about = serde_json::to_vec(&About { stored_at: now_millis(), tables, chains, parts: name.parts })?;
        name.start(&mut self.rows, 0, LETTER, first);
        self.rows.push_cell(OwnTable::FAMILY.as_bytes(), ABOUT, &about);
        if self.is_full() { self.flush() } else { Ok(()) }
    }

    fn is_full(&self) -> bool {
        self.rows.size() > Page::BYTES / 2
    }

    fn flush(&mut self) -> io::Result<()> {
        self.table.wait_for(self.table.hbase.put(std::mem::take(&mut self.rows)))
    }
}
