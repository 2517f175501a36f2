use std::time::Duration;

use super::options::SinkOptions;
use super::{TableRows, Tables};
use crate::options::{Node, OnUnmapped, Section, Size, Span};
use crate::process::panics;
use crate::sinks::hbase::serializer::{self, Input, Refusal, Serializer, SinkDefaults};
use crate::sinks::hbase::{self, check_table_name};

const DEFAULT_BATCH_BYTES: Size = Size::mib(1);
const MAX_BATCH_BYTES: Size = Size::mib(64);
/// Region servers warn about, or refuse, more than 5,000 rows in a request.
const DEFAULT_BATCH_EVENTS: usize = 4000;

pub struct Sink {
    pub name: String,
    pub hbase: hbase::Settings,
    pub table: String,
    pub serializer: Box<dyn Serializer>,
    pub batch_bytes: usize,
    pub batch_events: usize,
    pub batch_delay: Duration,
    pub write_to_wal: bool,
    pub capacity: Option<u64>,
    pub renamed_from: Option<String>,
    on_unmapped: OnUnmapped,
    as_written: Node,
}

/// Why an event has no row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unwritten {
    Skipped,
    DeadLetter(String),
}

impl Sink {
    pub(super) fn read(name: &str, section: &Section<'_>) -> Option<Self> {
        let mut options: SinkOptions = section.read()?;
        let hbase = hbase::Settings::read(&section.get("hbase"));
        let serializer_section = section.get("serializer");
        let serializer = match &options.spec {
            Some(spec) => {
                let spelled_out = [
                    ("table", true),
                    ("serializer", true),
                    ("writeBufferSize", spec.write_buffer_size.is_some()),
                    ("writeToWal", spec.write_to_wal.is_some()),
                ];
                for (key, _) in
                    spelled_out.into_iter().filter(|(key, in_spec)| *in_spec && !section.get(key).is_absent())
                {
                    section.get(key).error("`spec` sets this too; keep one of them");
                }
                options.table = Some(spec.table.clone());
                options.write_buffer_size = spec.write_buffer_size.map(Size).or(options.write_buffer_size);
                options.write_to_wal = spec.write_to_wal.or(options.write_to_wal);
                spec.build(&section.get("spec"))
            }
            None if !section.get("spec").is_absent() => return None,
            None => {
                let defaults = SinkDefaults { column_family: options.column_family };
                let built = serializer::catalog().build(
                    &serializer_section.sharing(&["onUnmapped"]),
                    Some("simple"),
                    &defaults,
                );
                built.map(|(_, serializer)| serializer)
            }
        };
        let on_unmapped =
            serializer_section.get("onUnmapped").read().flatten().or(options.on_unmapped).unwrap_or_default();

        let table = options.table.map(|table| table.trim().to_owned()).or_else(|| section.fail("`table` is required"));
        table.iter().for_each(|table| _ = section.get("table").check(check_table_name(table)));
        let batch_bytes = options.write_buffer_size.filter(|size| size.0 > 0).unwrap_or(DEFAULT_BATCH_BYTES);
        if batch_bytes > MAX_BATCH_BYTES {
            section.get("writeBufferSize").error(format!("must be at most {MAX_BATCH_BYTES}"));
        }
        if options.write_to_wal == Some(false) {
            section.get("writeToWal").warn("without its write-ahead log, HBase may lose events that it has confirmed");
        }
        let (hbase, serializer) = (hbase?, serializer?);
        if serializer.keys_begin_with_time() && !hbase.is_embedded() {
            serializer_section.warn(
                "row keys begin with a time, so one region takes every write; the template serializer can salt them",
            );
        }
        Some(Self {
            name: name.to_owned(),
            hbase,
            table: table?,
            serializer,
            batch_bytes: batch_bytes.bytes(),
            batch_events: options.batch_size.map_or(DEFAULT_BATCH_EVENTS, |size| size.get() as usize),
            batch_delay: options.batch_delay.unwrap_or(Span::millis(50)).0,
            write_to_wal: options.write_to_wal.unwrap_or(true),
            capacity: options.capacity.map(Into::into),
            renamed_from: options.renamed_from,
            on_unmapped,
            as_written: section.node().clone(),
        })
    }

    /// Whether a reload can leave the sink's writer running.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, &self.as_written, &self.hbase) == (&other.name, &other.as_written, &other.hbase)
    }

    /// Adds the event's row to `tables` under `tag`, and returns the table's rows, of which it is the last.
    pub fn add_row<'t>(
        &self,
        input: &Input<'_>,
        tag: u64,
        tables: &'t mut Tables,
    ) -> Result<&'t mut TableRows, Unwritten> {
        let unwritten = |refusal| match refusal {
            Refusal::Unmapped(_) if self.on_unmapped == OnUnmapped::Skip => Unwritten::Skipped,
            Refusal::Unmapped(reason) | Refusal::Failed(reason) => Unwritten::DeadLetter(reason),
        };
        let table = without_panic(|| self.serializer.table(input)).map_err(unwritten)?.unwrap_or(&self.table);
        let target = tables.of(table);
        let index = target.rows.len();
        let added = without_panic(|| self.serializer.serialize(input, &mut target.rows))
            .and_then(|()| self.hbase.limits().check(table, target.rows.get(index)).map_err(Refusal::Failed));
        if let Err(refusal) = added {
            target.rows.truncate(index);
            return Err(unwritten(refusal));
        }
        target.tags.push(tag);
        Ok(target)
    }
}

/// A panic would come back with every retry, and stop the sink for good.
fn without_panic<T>(step: impl FnOnce() -> Result<T, Refusal>) -> Result<T, Refusal> {
    panics::contain(step).unwrap_or_else(|| Err(Refusal::Failed("the serializer panicked".into())))
}
