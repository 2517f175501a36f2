mod instance;
mod pods;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use super::fleet::{Fleet, Instances};
use super::terminal::{Out, escape, json_line, with_stdout};
use crate::admin::status::Status;

const WATCH_EVERY: Duration = Duration::from_secs(1);
/// A single look needs two readings for its rates.
const RATE_SAMPLE: Duration = Duration::from_millis(500);
const CLEAR_SCREEN: &str = "\x1B[H\x1B[2J";

/// Show a running instance's ledger, rates, backlog and configuration, or a line for each pod
#[derive(clap::Args)]
#[command(after_help = "With -l, exits with 1 if a pod does not answer.

Examples:
  millrace status
  millrace status --watch
  millrace status -l app.kubernetes.io/instance=millrace
  kubectl exec millrace-0 -- millrace status --json")]
pub struct ShowStatus {
    /// Show it anew every second
    #[arg(short, long)]
    watch: bool,
    /// Print a JSON object for each instance, with --watch one a second
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    instances: Instances,
}

impl ShowStatus {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        self.instances.fleet()?.map_or_else(|| self.show_instance(), |fleet| self.show_fleet(&fleet))
    }

    fn show_instance(&self) -> anyhow::Result<ExitCode> {
        let client = self.instances.admin.client();
        let read = || client.get::<Status>("/api/status", &());
        let mut status = read()?;
        let mut earlier = None;
        if !self.json {
            std::thread::sleep(RATE_SAMPLE);
            earlier = Some(std::mem::replace(&mut status, read()?));
        }
        loop {
            self.show(|out| match &earlier {
                Some(earlier) if !self.json => instance::print(out, &status, earlier),
                _ => json_line(out, &status),
            })?;
            if !self.watch {
                return Ok(ExitCode::SUCCESS);
            }
            earlier = Some(std::mem::replace(&mut status, next_reading(read)));
        }
    }

    fn show_fleet(&self, fleet: &Fleet<'_>) -> anyhow::Result<ExitCode> {
        let mut answers = fleet.statuses()?;
        loop {
            let pods = pods::stragglers_first(&answers);
            self.show(|out| match self.json {
                true => pods.iter().try_for_each(|pod| json_line(out, pod)),
                false => pods::print(out, &pods),
            })?;
            if !self.watch {
                return Ok(ExitCode::from(u8::from(answers.iter().any(|(_, status)| status.is_err()))));
            }
            answers = next_reading(|| fleet.statuses());
        }
    }

    fn show(&self, print: impl FnOnce(&mut Out) -> io::Result<()>) -> anyhow::Result<()> {
        with_stdout(|out| {
            if self.watch && !self.json {
                write!(out, "{}", if io::stdout().is_terminal() { CLEAR_SCREEN } else { "\n" })?;
            }
            Ok(print(out)?)
        })
    }
}

/// A watcher wants to see an instance come back from a restart.
fn next_reading<T>(read: impl Fn() -> anyhow::Result<T>) -> T {
    loop {
        std::thread::sleep(WATCH_EVERY);
        match read() {
            Ok(reading) => return reading,
            Err(error) => eprintln!("{}", escape(&format!("{error:#}"))),
        }
    }
}
