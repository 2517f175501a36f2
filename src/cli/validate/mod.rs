mod backlogs;

use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::terminal::{BAD, GOOD, escape, json_line, paint, print_problems, with_stdout};
use crate::cli::server::{self, ListenFlags};
use crate::config::load::{Origin, load_from_host};
use crate::config::{Config, SinkConfig};
use crate::options::{Place, Problem, Report};
use crate::pipeline::interceptor::Registry;
use crate::sinks::Diagnosis;

/// Report every problem in a configuration, and run its tests
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if there is an error. Warnings do not count.

Examples:
  millrace validate -c millrace.yaml
  millrace validate -c millrace.yaml --connect
  millrace validate -c next.yaml --against localhost:5141")]
pub struct Validate {
    #[command(flatten)]
    origin: Origin,
    /// Also ask HBase who each sink is, and whether its table and families take its writes; nothing is written
    #[arg(long)]
    connect: bool,
    /// Also check that it could take over the backlog of the instances with this metrics port, at each address of HOST
    #[arg(long, value_name = "HOST:PORT", value_delimiter = ',')]
    against: Vec<String>,
    /// Print the findings as a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    listeners: ListenFlags,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Validation {
    is_valid: bool,
    problems: Report,
    sinks: Vec<SinkCheck>,
}

#[derive(Serialize)]
struct SinkCheck {
    sink: String,
    r#type: &'static str,
    hbase: Option<String>,
    table: Option<String>,
    #[serde(flatten)]
    found: Diagnosis,
}

impl Validate {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let (mut problems, config) = match load_from_host(&self.origin, registry) {
            Ok(mut loaded) => {
                let clashes = self.listeners.layout(&loaded).err();
                loaded.report.merge(clashes.unwrap_or_default());
                (loaded.report, Some(loaded.config))
            }
            Err(refused) => (refused.report, None),
        };
        let whole_file = Place { file: self.origin.name(), ..Place::default() };
        for error in config.iter().flat_map(|it| &it.sources).filter_map(|source| source.open_files().err()) {
            problems.0.push(Problem::error(whole_file.clone(), format!("{error:#}")));
        }
        for (severity, message) in config.iter().flat_map(|config| backlogs::check(&self.against, config)) {
            problems.0.push(Problem { severity, ..Problem::error(whole_file.clone(), message) });
        }
        let sinks = config.filter(|_| self.connect).map_or(Ok(Vec::new()), |config| check_sinks(&config))?;
        let is_valid = !problems.has_errors() && sinks.iter().all(|sink| sink.found.error.is_none());
        with_stdout(|out| {
            if self.json {
                json_line(out, &Validation { is_valid, problems, sinks })?;
            } else {
                print_problems(&problems);
                sinks.iter().try_for_each(|sink| sink.print(out))?;
                if is_valid {
                    writeln!(out, "{} is valid", self.origin.name())?;
                }
            }
            Ok(if is_valid { ExitCode::SUCCESS } else { ExitCode::FAILURE })
        })
    }
}

fn check_sinks(config: &Config) -> io::Result<Vec<SinkCheck>> {
    let runtime = server::runtime()?;
    let checks = runtime.block_on(futures_util::future::join_all(config.sinks.iter().map(check)));
    runtime.shutdown_background();
    Ok(checks)
}

async fn check(config: &SinkConfig) -> SinkCheck {
    let (hbase, table) = config.sink.destination().map(|it| (it.address, it.table)).unzip();
    let (sink, r#type) = (config.name.clone(), config.kind);
    SinkCheck { sink, r#type, hbase, table, found: config.sink.diagnose().await }
}

impl SinkCheck {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Diagnosis { reached, version, user, writable, error, statements } = &self.found;
        let summary = error.as_ref().map_or_else(|| paint(GOOD, "ok"), |error| paint(BAD, escape(error)));
        let destination =
            self.hbase.as_ref().zip(self.table.as_ref()).map(|(at, table)| format!("{at}, table {table}"));
        writeln!(out, "sink {} ({}): {summary}", self.sink, destination.as_deref().unwrap_or(self.r#type))?;
        let untold = |what: &str| reached.as_ref().map(|_| what.to_owned());
        let facts = [
            ("reached", reached.clone()),
            ("version", version.clone().or_else(|| untold("it does not tell"))),
            ("logged in as", user.clone().or_else(|| untold("nobody; the gateway writes as its own user"))),
            ("may write to", writable.clone()),
        ];
        for (name, fact) in facts {
            fact.iter().try_for_each(|fact| writeln!(out, "  {name:<13} {}", escape(fact)))?;
        }
        if !statements.is_empty() {
            writeln!(out, "  in `hbase shell`, run:")?;
        }
        statements.iter().try_for_each(|statement| writeln!(out, "    {}", escape(statement)))
    }
}
