//! The command line.

mod client;
mod dead_letters;
mod drain;
mod explain;
mod fleet;
mod flume;
mod run;
mod scan;
pub mod server;
mod sink;
mod spool;
mod status;
mod tap;
mod terminal;
mod test;
mod validate;
mod webhook;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::config::load::Refused;
use crate::pipeline::interceptor::Registry;
use crate::telemetry::logs::{self, LogOptions};
use terminal::{escape_lines, with_stdout};

/// Takes events over HTTP, passes them through Flume's interceptors and writes them to HBase
#[derive(Parser)]
#[command(name = "millrace", version, after_help = run::EXAMPLES)]
#[command(override_usage = "millrace [OPTIONS]\n       millrace <COMMAND> [OPTIONS]")]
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
    Explain(explain::Explain),
    Test(test::Test),
    Scan(scan::Scan),
    Status(status::ShowStatus),
    Tap(tap::Tap),
    DeadLetters(dead_letters::DeadLetters),
    Sink(sink::ControlSink),
    Spool(spool::ShowSpool),
    Drain(drain::Drain),
    Webhook(webhook::Webhook),
    #[command(flatten)]
    Flume(flume::Command),
    /// Print the configuration's JSON Schema, for editors
    #[command(after_help = "Examples:
  millrace schema > millrace.schema.json
  Then begin the configuration with: # yaml-language-server: $schema=millrace.schema.json")]
    Schema,
    /// Print completions for a shell
    #[command(after_help = "Examples:
  source <(millrace completions bash)
  millrace completions fish > ~/.config/fish/completions/millrace.fish")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

/// The whole program, with the interceptors in `registry`.
pub fn main(registry: Registry) -> ExitCode {
    let cli = parse();
    logs::start(&cli.logs);
    let result = match cli.command.unwrap_or(Command::Run(cli.run)) {
        Command::Run(command) => command.run(registry),
        Command::Validate(command) => command.run(&registry),
        Command::Explain(command) => command.run(&registry),
        Command::Test(command) => command.run(&registry),
        Command::Scan(command) => command.run(&registry),
        Command::Status(command) => command.run(),
        Command::Tap(command) => command.run(),
        Command::DeadLetters(command) => command.run(),
        Command::Sink(command) => command.run(),
        Command::Spool(command) => command.run(),
        Command::Drain(command) => command.run(registry),
        Command::Webhook(command) => command.run(registry),
        Command::Flume(command) => command.run(registry),
        Command::Schema => print(format!("{:#}\n", crate::config::schema::schema(&registry)).as_bytes()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "millrace", &mut script);
            print(&script)
        }
    };
    result.unwrap_or_else(|error| {
        match error.downcast_ref::<std::io::Error>() {
            // The reader, such as `head`, has what it wants.
            Some(error) if error.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            _ if error.is::<Refused>() => eprintln!("{}", escape_lines(&error.to_string())),
            _ => eprintln!("error: {}", escape_lines(&format!("{error:#}"))),
        }
        ExitCode::FAILURE
    })
}

/// Only the logging options may come before a command. Any other would be taken for `run`'s, and ignored.
fn parse() -> Cli {
    let mut command = Cli::command();
    let matches = command.get_matches_mut();
    let is_given = |id: &clap::Id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine);
    let early = command
        .get_arguments()
        .find(|it| !it.is_global_set() && it.get_action().takes_values() && is_given(it.get_id()));
    if let (Some(name), Some(option)) = (matches.subcommand_name(), early.and_then(clap::Arg::get_long)) {
        let message = format!("put --{option} after the command `{name}`");
        command.error(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

fn print(bytes: &[u8]) -> anyhow::Result<ExitCode> {
    with_stdout(|out| Ok(out.write_all(bytes)?)).map(|()| ExitCode::SUCCESS)
}
