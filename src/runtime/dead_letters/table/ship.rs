//! Moves the files of letters into the table. A file goes once HBase has all of it, and a repeat writes the same cells.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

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
const COUNT_EVERY: Duration = Duration::from_secs(10);
/// The pause after a count is at least this many times as long as it took.
const COUNT_PAUSE_RATIO: u32 = 200;
/// However many requests wait for a table that fails.
const MIN_RETRY_PAUSE: Duration = Duration::from_millis(100);

struct Shipper {
    instance: Arc<Instance>,
    table: Arc<LetterTable>,
    is_prepared: bool,
    count_at: Instant,
}

pub async fn ship_letters(instance: Arc<Instance>, stop: CancellationToken) {
    let (outbox, mut shipper, mut failures) = (&instance.outbox, None::<Shipper>, 0);
    let ship = async {
        loop {
            let (ticket, started) = (outbox.tickets.load(Ordering::SeqCst), Instant::now());
            let Some(table) = instance.snapshot().letter_table.clone() else {
                shipper = None;
                outbox.record_success(ticket);
                outbox.woken.notified().await;
                continue;
            };
            shipper.take_if(|shipper| !Arc::ptr_eq(&shipper.table, &table));
            let shipper = shipper.get_or_insert_with(|| Shipper::new(instance.clone(), table));
            if let Err(error) = shipper.ship_all().await {
                outbox.record_failure(ticket, started, error.to_string());
                failures += 1;
                tokio::time::sleep(MIN_RETRY_PAUSE).await;
                _ = tokio::time::timeout(BACKOFF.pause_after(failures), outbox.woken.notified()).await;
                continue;
            }
            failures = 0;
            if outbox.is_count_stale.swap(false, Ordering::SeqCst) {
                shipper.count().await;
            }
            outbox.record_success(ticket);
            if shipper.count_at <= Instant::now() {
                shipper.count().await;
            }
            tokio::select! {
                () = outbox.woken.notified() => {}
                () = instance.spool.letter_arrivals.notified() => {}
                () = tokio::time::sleep_until(shipper.count_at.into()) => {}
            }
        }
    };
    stop.run_until_cancelled(ship).await;
}

impl Shipper {
    fn new(instance: Arc<Instance>, table: Arc<LetterTable>) -> Self {
        Self { instance, table, is_prepared: false, count_at: Instant::now() }
    }

    /// Ships the letters that are on disk now.
    async fn ship_all(&mut self) -> io::Result<()> {
        if !std::mem::take(&mut self.is_prepared) {
            self.table.hbase.prepare().await?;
        }
        let (instance, table) = (self.instance.clone(), self.table.clone());
        let ship = move || -> io::Result<()> {
            let spool = &instance.spool;
            let files = spool.letter_files(..)?;
            for &file in &files {
                // Not sooner, or each failed round would leave one more file.
                if files.last() == Some(&file) {
                    spool.seal_letters()?;
                }
                let _turn = instance.outbox.turn.blocking_lock();
                let count = leased(PAGE_MEMORY_BYTES, || ship_file(&instance, &table, file))?;
                table.count.lock().unwrap().letters += count;
                spool.remove_letter_file(file)?;
            }
            Ok(())
        };
        spawn_blocking(ship).await??;
        self.is_prepared = true;
        Ok(())
    }

    async fn count(&mut self) {
        let (table, started) = (self.table.clone(), Instant::now());
        // What is wrong shows when the table is next prepared.
        self.is_prepared = spawn_blocking(move || table.recount()).await.is_ok_and(|counted| counted.is_ok());
        let taken = if self.is_prepared { started.elapsed() } else { Duration::ZERO };
        self.count_at = Instant::now() + COUNT_EVERY.max(taken * COUNT_PAUSE_RATIO);
    }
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
