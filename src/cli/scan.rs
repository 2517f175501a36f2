use std::io::{BufWriter, Write, stdout};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;

use crate::app::Overrides;
use crate::hbase::embedded::{self, StoredCell};
use crate::hbase::{self, printable};
use crate::interceptor::Registry;
use crate::load::{Origin, load_untested};

/// Print the cells of a table in the embedded store, whether or not the server is running
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace scan events\n  millrace scan events --json --limit 10 -c millrace.yaml")]
pub struct Scan {
    /// The table, as the sink names it
    table: String,
    /// Print a JSON object for each cell
    #[arg(long)]
    json: bool,
    /// Begin at this row key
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
struct Line {
    row: String,
    column: String,
    timestamp: i64,
    value: String,
}

impl Scan {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let data_dir = match &self.data_dir {
            Some(directory) => directory.clone(),
            None => {
                let loaded = load_untested(&self.origin, &self.origin.host(), registry)?;
                Overrides::default().layout(&loaded.pipeline)?.data_dir
            }
        };
        let mut out = BufWriter::with_capacity(64 << 10, stdout().lock());
        let (mut rows, mut row, mut printed) = (0, Vec::new(), Ok(()));
        let scanned = embedded::scan(&data_dir, &self.table, self.from.as_bytes(), |cell| {
            let starts_row = cell.row != row;
            if starts_row {
                if self.limit == Some(rows) {
                    return ControlFlow::Break(());
                }
                rows += 1;
                cell.row.clone_into(&mut row);
            }
            printed = self.print(&mut out, cell, starts_row);
            if printed.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        if scanned == Err(hbase::Error::MissingTable) {
            match &embedded::tables(&data_dir)?[..] {
                [] => bail!("nothing has been written to the embedded store in {data_dir:?}"),
                tables => bail!("the embedded store has no table {:?}; it has {}", self.table, tables.join(", ")),
            }
        }
        scanned?;
        printed?;
        if !self.json {
            writeln!(out, "{rows} row{}", if rows == 1 { "" } else { "s" })?;
        }
        out.flush()?;
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, out: &mut impl Write, cell: StoredCell<'_>, starts_row: bool) -> std::io::Result<()> {
        let column = printable(&[cell.family, b":", cell.qualifier].concat());
        let line = Line { row: printable(cell.row), column, timestamp: cell.timestamp, value: printable(cell.value) };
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
