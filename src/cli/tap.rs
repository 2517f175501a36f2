use std::io::Write;
use std::process::ExitCode;

use super::client::AdminAddress;
use super::terminal::{BAD, DIM, ODD, escape, json_text, paint, print_event, time, with_stdout};
use crate::admin::tap::{Outcome, Sample, TapQuery};

/// Show a sample of a running instance's live events
#[derive(clap::Args)]
#[command(after_help = "Examples:
  millrace tap                                  Events as they leave the interceptors
  millrace tap --stage handler --limit 5        Five events as they arrive
  millrace tap --outcome failed                 Events that become dead letters
  millrace tap --header app=shop --contains ERROR --json")]
pub struct Tap {
    #[command(flatten)]
    query: TapQuery,
    /// Print a JSON object for each event
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    admin: AdminAddress,
}

impl Tap {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let client = self.admin.client();
        let lines = client.lines("/api/tap", &self.query)?;
        eprintln!("waiting for events; Ctrl-C stops");
        for line in lines {
            with_stdout(|out| self.print(out, &line?))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, out: &mut impl Write, line: &str) -> anyhow::Result<()> {
        if self.json {
            return Ok(json_text(out, line)?);
        }
        let sample: Sample = serde_json::from_str(line)?;
        let outcome = match sample.outcome {
            Outcome::Passed => String::new(),
            Outcome::Dropped => paint(ODD, " dropped"),
            Outcome::Failed => paint(BAD, format!(" dead letter: {}", escape(&sample.reason.unwrap_or_default()))),
        };
        let cut = if sample.is_cut { " (shown in part)" } else { "" };
        writeln!(out, "{} {}{outcome}{cut}", paint(DIM, time(sample.at)), escape(&sample.stage))?;
        Ok(print_event(out, &sample.event)?)
    }
}
