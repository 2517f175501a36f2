use std::fmt;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::bail;

use super::terminal::{count, with_stdout};
use crate::config::load::{Origin, load_untested};
use crate::event::{from_printable, printable};
use crate::pipeline::interceptor::Registry;
use crate::sinks::hbase;
use crate::sinks::hbase::embedded::{self, StoredCell};

const PIECE_BYTES: usize = 16 << 10;

/// Print the cells of a table in the embedded store, whether or not the server is running
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace scan events\n  millrace scan events --json --limit 10 -c millrace.yaml")]
pub struct Scan {
    /// The table, as the sink names it
    table: String,
    /// Print a JSON object for each cell
    #[arg(long)]
    json: bool,
    /// Begin at this row key, spelled as `scan` prints it
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    from: String,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<u64>,
    /// The server's data directory [default: the configuration's, or millrace-data]
    #[arg(long, env = "MILLRACE_DATA_DIR", value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    origin: Origin,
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
        let data_dir = match &self.data_dir {
            Some(directory) => directory.clone(),
            None => load_untested(&self.origin, &self.origin.host(), registry)?.config.data_dir(),
        };
        with_stdout(|out| self.print_table(out, &data_dir)).map(|()| ExitCode::SUCCESS)
    }

    fn print_table(&self, out: &mut impl Write, data_dir: &Path) -> anyhow::Result<()> {
        let (mut rows, mut row, mut printed) = (0, Vec::new(), Ok(()));
        let scanned = embedded::scan(data_dir, &self.table, &from_printable(&self.from), |cell| {
            let starts_row = cell.row != row;
            if starts_row {
                if self.limit == Some(rows) {
                    return ControlFlow::Break(());
                }
                rows += 1;
                cell.row.clone_into(&mut row);
            }
            printed = self.print(out, cell, starts_row);
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if scanned == Err(hbase::Error::MissingTable) {
            match &embedded::tables(data_dir)?[..] {
                [] => bail!("nothing has been written to the embedded store in {data_dir:?}"),
                tables => bail!("the embedded store has no table {:?}; it has {}", self.table, tables.join(", ")),
            }
        }
        scanned?;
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
