use std::fmt;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};

use super::server;
use super::terminal::{count, with_stdout};
use crate::config::load::{Origin, load_untested};
use crate::config::{Config, SinkConfig};
use crate::event::{from_printable, printable};
use crate::pipeline::interceptor::Registry;
use crate::sinks::hbase::embedded::{self, StoredCell};
use crate::sinks::hbase::{self, RowRange, Scanner};

const PIECE_BYTES: usize = 16 << 10;
const ROWS_AT_A_TIME: u64 = 5000;

/// Print the cells of a table, from HBase or the embedded store, whether or not the server is running
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  millrace scan events\n  millrace scan events -c millrace.yaml --prefix order-17 --json --limit 10"
)]
pub struct Scan {
    /// The table, as the sink names it
    table: String,
    /// Print a JSON object for each cell
    #[arg(long)]
    json: bool,
    /// Begin at this row key, spelled as `scan` prints it
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    from: String,
    /// Print only the rows whose keys begin with this
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    prefix: String,
    /// Read through this sink [default: the one that has the table]
    #[arg(long, value_name = "NAME", conflicts_with = "data_dir")]
    sink: Option<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<u64>,
    /// Read the embedded store in this data directory [default: MILLRACE_DATA_DIR, or the configuration's]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    origin: Origin,
}

enum Store {
    Embedded(PathBuf),
    HBase(Scanner),
}

#[derive(serde::Serialize)]
struct Line<'a> {
    row: Spelled<'a>,
    column: Spelled<'a>,
    timestamp: i64,
    value: Spelled<'a>,
}

/// Bytes that are spelled a piece at a time, as the whole can take four times their size.
struct Spelled<'a>(&'a [u8]);

impl fmt::Display for Spelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Only a short text can need padding.
        match self.0.len() <= PIECE_BYTES {
            true => f.pad(&printable(self.0)),
            false => self.0.chunks(PIECE_BYTES).try_for_each(|piece| f.write_str(&printable(piece))),
        }
    }
}

impl serde::Serialize for Spelled<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Scan {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let store = self.store(registry)?;
        with_stdout(|out| self.print_table(out, &store)).map(|()| ExitCode::SUCCESS)
    }

    fn store(&self, registry: &Registry) -> anyhow::Result<Store> {
        let variable = std::env::var_os("MILLRACE_DATA_DIR").filter(|name| !name.is_empty()).map(PathBuf::from);
        if let Some(directory) = self.data_dir.clone().or(variable.clone().filter(|_| self.origin.file.is_none())) {
            return Ok(Store::Embedded(directory));
        }
        let config = load_untested(&self.origin, &self.origin.host(), registry)?.config;
        let scanner = self.choose_sink(&config)?.and_then(|sink| Scanner::of(sink.sink.clone()));
        Ok(scanner.map_or_else(|| Store::Embedded(variable.unwrap_or_else(|| config.data_dir())), Store::HBase))
    }

    /// The one that is named, or that has the table, or any if all lead to one place.
    fn choose_sink<'a>(&self, config: &'a Config) -> anyhow::Result<Option<&'a SinkConfig>> {
        let mut sinks: Vec<_> = config.sinks.iter().filter_map(|sink| Some((sink, sink.sink.destination()?))).collect();
        let names = sinks.iter().map(|(sink, _)| &sink.name[..]).collect::<Vec<_>>().join(", ");
        if let Some(name) = &self.sink {
            sinks.retain(|(sink, _)| sink.name == *name);
            ensure!(!sinks.is_empty(), "there is no HBase sink {name:?}; there are {names}");
        } else if sinks.iter().any(|(_, destination)| destination.table == self.table) {
            sinks.retain(|(_, destination)| destination.table == self.table);
        }
        if sinks.windows(2).any(|pair| pair[0].1.address != pair[1].1.address) {
            // A copy in the embedded store is the one that costs nothing to look at.
            sinks.retain(|(_, destination)| destination.is_embedded);
            ensure!(!sinks.is_empty(), "the sinks lead to different clusters; choose one of {names} with --sink");
        }
        Ok(sinks.first().map(|(sink, _)| *sink))
    }

    fn print_table(&self, out: &mut impl Write, store: &Store) -> anyhow::Result<()> {
        let range = RowRange::new(from_printable(&self.from), from_printable(&self.prefix));
        let (mut rows, mut row, mut printed) = (0, Vec::new(), Ok(()));
        let visit = |cell: StoredCell<'_>| {
            let starts_row = cell.row != row;
            if starts_row {
                if self.limit == Some(rows) || range.ends_before(cell.row) {
                    return ControlFlow::Break(());
                }
                rows += 1;
                cell.row.clone_into(&mut row);
            }
            printed = self.print(out, cell, starts_row);
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        match store {
            Store::Embedded(data_dir) => match embedded::scan(data_dir, &self.table, &range.start, visit) {
                Err(hbase::Error::MissingTable) => match &embedded::tables(data_dir)?[..] {
                    [] => bail!("nothing has been written to the embedded store in {data_dir:?}"),
                    tables => bail!("the embedded store has no table {:?}; it has {}", self.table, tables.join(", ")),
                },
                scanned => scanned?,
            },
            Store::HBase(scanner) => {
                hbase::check_table_name(&self.table).map_err(anyhow::Error::msg)?;
                let (runtime, at_a_time) = (server::runtime()?, self.limit.unwrap_or(u64::MAX).min(ROWS_AT_A_TIME) + 1);
                let scanned = runtime.block_on(scanner.scan(&self.table, &range, at_a_time as usize, visit));
                runtime.shutdown_background();
                scanned.with_context(|| format!("cannot read {} from HBase", self.table))?;
            }
        }
        printed?;
        if !self.json {
            writeln!(out, "{}", count(rows, "row"))?;
        }
        Ok(())
    }

    fn print(&self, out: &mut impl Write, cell: StoredCell<'_>, starts_row: bool) -> std::io::Result<()> {
        let column = &cell.column();
        let [row, column, value] = [cell.row, column, cell.value].map(Spelled);
        let line = Line { row, column, timestamp: cell.timestamp, value };
        if self.json {
            serde_json::to_writer(&mut *out, &line)?;
            return writeln!(out);
        }
        if starts_row {
            writeln!(out, "{}", line.row)?;
        }
        writeln!(out, "  {:<24} {}", line.column, line.value)
    }
}
