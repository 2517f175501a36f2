use std::io::{self, Write};
use std::process::ExitCode;

use serde::Serialize;

use super::terminal::{BAD, GOOD, escape, json_line, paint, print_problems, with_stdout};
use crate::config::load::{Origin, load_from_host};
use crate::options::{Place, Problem, Report};
use crate::pipeline::interceptor::Registry;
use crate::pipeline::{Pipeline, Sink};
use crate::runtime::instance::Access;
use crate::runtime::server::{self, ListenFlags};
use crate::sinks::hbase::{self, Connector};

/// Report every problem in a configuration, and run its tests
#[derive(clap::Args)]
#[command(after_help = "Exits with 1 if there is an error. Warnings do not count.

Examples:
  millrace validate -c millrace.yaml
  millrace validate -c millrace.yaml --connect")]
pub struct Validate {
    #[command(flatten)]
    origin: Origin,
    /// Also check that HBase lets each sink in and has its table and families; nothing is written
    #[arg(long)]
    connect: bool,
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
    hbase: String,
    table: String,
    error: Option<String>,
    /// For HBase's shell, to make what is missing.
    statements: Vec<String>,
}

impl Validate {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let (mut problems, pipeline) = match load_from_host(&self.origin, registry) {
            Ok(mut loaded) => {
                let clashes = self.listeners.layout(&loaded).err();
                loaded.report.merge(clashes.unwrap_or_default());
                (loaded.report, Some(loaded.pipeline))
            }
            Err(refused) => (refused.report, None),
        };
        for error in pipeline.iter().flat_map(|it| &it.sources).filter_map(|source| Access::load(source).err()) {
            problems
                .0
                .push(Problem::error(Place { file: self.origin.name(), ..Place::default() }, format!("{error:#}")));
        }
        let sinks = pipeline.filter(|_| self.connect).map_or(Ok(Vec::new()), |pipeline| check_sinks(&pipeline))?;
        let is_valid = !problems.has_errors() && sinks.iter().all(|sink| sink.error.is_none());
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

fn check_sinks(pipeline: &Pipeline) -> io::Result<Vec<SinkCheck>> {
    let runtime = server::runtime()?;
    let checks = runtime.block_on(futures_util::future::join_all(pipeline.sinks.iter().map(check)));
    runtime.shutdown_background();
    Ok(checks)
}

async fn check(sink: &Sink) -> SinkCheck {
    let families = sink.serializer.families();
    // The embedded store takes any table and family.
    let result = match sink.hbase.is_embedded() {
        true => Ok(()),
        false => Connector::new("").client(&sink.hbase, sink.write_to_wal).check(&sink.table, &families).await,
    };
    let statements = result.as_ref().err().map_or(Vec::new(), |error| statements(error, &sink.table, &families));
    let error = result.err().map(|error| match &error {
        hbase::Error::MissingFamilies(missing) => format!("{error}: {}", missing.join(", ")),
        _ => error.to_string(),
    });
    SinkCheck { sink: sink.name.clone(), hbase: sink.hbase.to_string(), table: sink.table.clone(), error, statements }
}

fn statements(error: &hbase::Error, table: &str, families: &[String]) -> Vec<String> {
    // The shell is Ruby, and no name may hold a backslash.
    let quoted = |name: &str| format!("'{}'", name.replace('\'', r"\'"));
    let list = |families: &[String]| {
        families.iter().map(|it| format!("{{NAME => {}}}", quoted(it))).collect::<Vec<_>>().join(", ")
    };
    match error {
        hbase::Error::MissingFamilies(missing) => vec![format!("alter {}, {}", quoted(table), list(missing))],
        hbase::Error::MissingTable => {
            let namespace = table.split_once(':').map(|(namespace, _)| namespace).filter(|name| *name != "default");
            let create = match families {
                [] => {
                    format!("create {}, {{NAME => 'FAMILY'}}  # name each family that the events choose", quoted(table))
                }
                _ => format!("create {}, {}", quoted(table), list(families)),
            };
            let namespace = namespace.map(|name| format!("create_namespace {}  # unless it exists", quoted(name)));
            namespace.into_iter().chain([create]).collect()
        }
        _ => Vec::new(),
    }
}

impl SinkCheck {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let verdict = self.error.as_ref().map_or_else(|| paint(GOOD, "ok"), |error| paint(BAD, escape(error)));
        writeln!(out, "sink {} ({}, table {}): {verdict}", self.sink, self.hbase, self.table)?;
        if !self.statements.is_empty() {
            writeln!(out, "  in `hbase shell`, run:")?;
        }
        self.statements.iter().try_for_each(|statement| writeln!(out, "    {}", escape(statement)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_missing_has_its_statement() {
        let families = ["d".to_owned(), "it's".to_owned()];
        assert_eq!(
            statements(&hbase::Error::MissingTable, "logs:web", &families),
            ["create_namespace 'logs'  # unless it exists", r"create 'logs:web', {NAME => 'd'}, {NAME => 'it\'s'}"]
        );
        let missing = hbase::Error::MissingFamilies(vec!["d".into()]);
        assert_eq!(statements(&missing, "web", &families), ["alter 'web', {NAME => 'd'}"]);
    }
}
