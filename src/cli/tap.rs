use std::io::Write;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use super::client::Client;
use super::fleet::Instances;
use super::terminal::{BAD, DIM, ODD, escape, json_text, paint, print_event, time, with_stdout};
use crate::admin::tap::{Outcome, Sample, TapQuery};

const WAITING: &str = "waiting for events; Ctrl-C stops";

/// Show a sample of a running instance's live events
#[derive(clap::Args)]
#[command(after_help = "Examples:
  millrace tap                                  Events as they leave the interceptors
  millrace tap --stage handler --limit 5        Five events as they arrive
  millrace tap --outcome failed                 Events that become dead letters
  millrace tap --header app=shop --contains ERROR --json
  millrace tap -l app=shop                      The events of every pod with that label")]
pub struct Tap {
    #[command(flatten)]
    query: TapQuery,
    /// Print a JSON object for each event
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    instances: Instances,
}

impl Tap {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        if let Some(fleet) = self.instances.fleet()? {
            return self.merge(fleet.clients()?);
        }
        let client = self.instances.admin.client();
        let lines = client.lines("/api/tap", &self.query)?;
        eprintln!("{WAITING}");
        for line in lines {
            with_stdout(|out| self.print(out, &client, &line?))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// The limit is for all pods together.
    fn merge(&self, clients: Vec<Client>) -> anyhow::Result<ExitCode> {
        let (sender, samples) = mpsc::sync_channel(0);
        for client in clients.into_iter().map(Arc::new) {
            let (sender, query) = (sender.clone(), self.query.clone());
            std::thread::spawn(move || {
                let send = |line| _ = sender.send((client.clone(), line));
                client.lines("/api/tap", &query).map_or_else(|error| send(Err(error)), |lines| lines.for_each(send));
            });
        }
        drop(sender);
        eprintln!("{WAITING}");
        let (mut left, mut code) = (self.query.limit.unwrap_or(u64::MAX), ExitCode::SUCCESS);
        while left > 0
            && let Ok((client, line)) = samples.recv()
        {
            match line {
                Ok(line) => {
                    with_stdout(|out| self.print(out, &client, &line))?;
                    left -= 1;
                }
                Err(error) => code = client.report(&error),
            }
        }
        Ok(code)
    }

    fn print(&self, out: &mut impl Write, client: &Client, line: &str) -> anyhow::Result<()> {
        if self.json {
            return Ok(json_text(out, &client.with_pod(line))?);
        }
        let sample: Sample = serde_json::from_str(line)?;
        let outcome = match sample.outcome {
            Outcome::Passed => String::new(),
            Outcome::Dropped => paint(ODD, " dropped"),
            Outcome::Failed => paint(BAD, format!(" dead letter: {}", escape(&sample.reason.unwrap_or_default()))),
        };
        let cut = if sample.is_cut { " (shown in part)" } else { "" };
        let place = format!("{} {}", client.pod_name(), sample.stage);
        writeln!(out, "{} {}{outcome}{cut}", paint(DIM, time(sample.at)), escape(place.trim_start()))?;
        Ok(print_event(out, &sample.event)?)
    }
}
