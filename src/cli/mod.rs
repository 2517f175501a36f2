//! The command line.

mod flume;
mod operate;
mod run;
mod scan;
mod validate;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::interceptor::Registry;
use crate::load::Refused;
use crate::telemetry::logs::{self, LogOptions};

/// Takes events over HTTP, passes them through Flume's interceptors and writes them to HBase
#[derive(Parser)]
#[command(name = "millrace", version, args_conflicts_with_subcommands = true, after_help = run::EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: run::Run,
    #[command(flatten)]
    logs: LogOptions,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Validate(validate::Validate),
    Scan(scan::Scan),
    #[command(flatten)]
    Operate(operate::Command),
    #[command(flatten)]
    Flume(flume::Command),
}

/// The whole program, with the interceptors in `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let cli = Cli::parse();
    logs::start(&cli.logs);
    let result = match cli.command.unwrap_or(Command::Run(cli.run)) {
        Command::Run(command) => command.run(registry),
        Command::Validate(command) => command.run(&registry),
        Command::Scan(command) => command.run(&registry),
        Command::Operate(command) => command.run(registry),
        Command::Flume(command) => command.run(registry),
    };
    result.unwrap_or_else(|error| {
        match error.downcast_ref::<std::io::Error>() {
            // The reader, such as `head`, has what it wants.
            Some(error) if error.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            _ if error.is::<Refused>() => eprintln!("{error}"),
            _ => eprintln!("error: {error:#}"),
        }
        ExitCode::FAILURE
    })
}
