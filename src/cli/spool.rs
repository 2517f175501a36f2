use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::json;

use super::client::{AdminAddress, NotRunning};
use super::dead_letters::export_line;
use super::terminal::{Out, count, escape, json_line, json_text, print_table, time, with_stdout};
use crate::options::Size;
use crate::runtime::instance::Pauses;
use crate::runtime::instance::backlog::{Backlog, Export};
use crate::spool::{self, Spool};

/// List or export the events that sinks have yet to write, whether or not the instance is running
#[derive(clap::Args)]
#[command(after_help = "Nothing is changed, so the directory may be mounted read-only.

Examples:
  millrace spool list
  millrace spool export --data-dir /var/lib/millrace > pending.jsonl")]
pub struct ShowSpool {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Count each sink's pending events
    #[command(after_help = "Examples:\n  millrace spool list --data-dir /var/lib/millrace")]
    List {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
    /// Print the pending events as they left the interceptors, a JSON object a line
    #[command(after_help = "Examples:\n  millrace spool export --sink events --limit 10")]
    Export {
        /// Only this sink's [default: each sink's in turn]
        #[arg(long, value_name = "NAME")]
        sink: Option<String>,
        /// Stop after this many
        #[arg(long, value_name = "EVENTS")]
        limit: Option<u64>,
    },
}

/// A running instance, or a stopped one's directory.
#[derive(clap::Args)]
pub(super) struct Place {
    /// A stopped instance's directory [default: the running instance, or else MILLRACE_DATA_DIR]
    #[arg(id = "stopped", long = "data-dir", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    pub admin: AdminAddress,
}

impl Place {
    /// Calls one of the two.
    pub fn either<T>(
        &self,
        out: &mut Out,
        running: impl FnOnce(&mut Out) -> anyhow::Result<T>,
        stopped: impl FnOnce(&mut Out, &Path) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let data_dir = match &self.data_dir {
            Some(data_dir) => data_dir.clone(),
            None => match running(out) {
                Err(error) if error.is::<NotRunning>() => {
                    let variable = std::env::var_os("MILLRACE_DATA_DIR").filter(|name| !name.is_empty());
                    variable.with_context(|| format!("{error}; for a stopped one, give its --data-dir"))?.into()
                }
                result => return result,
            },
        };
        check_has_spool(&data_dir)?;
        stopped(out, &data_dir)
    }
}

pub(super) fn check_has_spool(data_dir: &Path) -> anyhow::Result<()> {
    ensure!(data_dir.join(spool::DIRECTORY).is_dir(), "{data_dir:?} is not a data directory: it has no spool");
    Ok(())
}

fn open(data_dir: &Path) -> anyhow::Result<Arc<Spool>> {
    let spool = Spool::open_read_only(&data_dir.join(spool::DIRECTORY));
    spool.with_context(|| format!("cannot read the spool in {data_dir:?}"))
}

pub(super) fn backlog_in(data_dir: &Path) -> anyhow::Result<Backlog> {
    let pauses = Pauses::open(data_dir);
    Ok(Backlog::of(&open(data_dir)?, &|sink| pauses.contains(sink))?)
}

pub(super) fn unknown_sink(name: &str, backlog: &Backlog) -> String {
    let names: Vec<_> = backlog.sinks.iter().map(|sink| &sink.name[..]).collect();
    format!("the spool knows no sink {name:?}, only {}", names.join(", "))
}

impl ShowSpool {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        with_stdout(|out| match &self.action {
            Action::List { json } => {
                let ask = |_: &mut Out| self.place.admin.client().get("/api/spool", &());
                let backlog = self.place.either(out, ask, |_, data_dir| backlog_in(data_dir))?;
                Ok(if *json { json_line(out, &backlog) } else { print(out, &backlog) }?)
            }
            Action::Export { sink, limit } => self.export(out, sink.as_deref(), *limit),
        })?;
        Ok(ExitCode::SUCCESS)
    }

    fn export(&self, out: &mut Out, sink: Option<&str>, limit: Option<u64>) -> anyhow::Result<()> {
        let running = |out: &mut Out| {
            let (client, query) = (
                self.place.admin.client(),
                json!({"sink": sink.unwrap_or_default(), "limit": limit.unwrap_or(u64::MAX)}),
            );
            client.lines("/api/spool/export", &query)?.try_for_each(|line| Ok(json_text(out, &export_line(line?)?)?))
        };
        self.place.either(out, running, |out, data_dir| {
            let spool = open(data_dir)?;
            let Some(mut export) = Export::new(spool.clone(), sink, limit) else {
                anyhow::bail!(unknown_sink(sink.unwrap_or_default(), &Backlog::of(&spool, &|_| false)?))
            };
            while !export.is_finished() {
                let mut lines = Vec::new();
                export.step(&mut lines)?;
                str::from_utf8(&lines)?.lines().try_for_each(|line| json_text(out, line))?;
            }
            Ok(())
        })
    }
}

fn print(out: &mut Out, Backlog { sinks, dead_letters, bytes }: &Backlog) -> std::io::Result<()> {
    let rows = sinks.iter().map(|sink| {
        let name = format!("{}{}", escape(&sink.name), if sink.paused { " (paused)" } else { "" });
        vec![name, sink.oldest_at.map_or("-".into(), time), sink.pending.to_string(), sink.waiting.to_string()]
    });
    print_table(out, 2, &["sink", "oldest", "pending", "waiting"], &rows.collect::<Vec<_>>())?;
    let (pending, letters) = (sinks.iter().map(|sink| sink.pending).sum(), count(*dead_letters, "dead letter"));
    writeln!(out, "{} and {letters}; the spool takes {}", count(pending, "pending event"), Size(*bytes))
}
