use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::spool::{Place, backlog_in, unknown_sink};
use super::terminal::{Out, count, escape, json_line, with_stdout};
use crate::admin::sinks::SinkState;
use crate::runtime::instance::{Instance, Pauses};

/// Pause a sink for maintenance, or resume it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace sink pause events\n  millrace sink resume events")]
pub struct ControlSink {
    #[command(subcommand)]
    action: Action,
    /// Print a JSON object
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Keep a sink's events in the spool until it is resumed, also across restarts
    #[command(after_help = "Returns when no write is under way. Under `ack: hbase`, requests for the sink get 503.

Examples:
  millrace sink pause events")]
    Pause {
        /// As in the configuration
        name: String,
    },
    /// Let a paused sink write again
    #[command(after_help = "Examples:
  millrace sink resume events
  millrace sink resume events --data-dir /var/lib/millrace")]
    Resume {
        /// As in the configuration
        name: String,
    },
}

impl ControlSink {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (name, verb, is_paused) = match &self.action {
            Action::Pause { name } => (name.trim(), "pause", true),
            Action::Resume { name } => (name.trim(), "resume", false),
        };
        let path = format!("/api/sinks/{}/{verb}", utf8_percent_encode(name, NON_ALPHANUMERIC));
        with_stdout(|out| {
            let ask = |_: &mut Out| self.place.admin.client().post(&path, &json!({}));
            let state = self.place.either(out, ask, |_, data_dir| set_paused_in(data_dir, name, is_paused))?;
            if self.json {
                json_line(out, &state)?;
            } else {
                let condition = if state.paused { "paused" } else { "not paused" };
                writeln!(out, "{} is {condition}, with {}", escape(name), count(state.pending, "pending event"))?;
            }
            Ok(ExitCode::SUCCESS)
        })
    }
}

fn set_paused_in(data_dir: &Path, name: &str, paused: bool) -> anyhow::Result<SinkState> {
    let _lock = Instance::lock(data_dir)?;
    let backlog = backlog_in(data_dir)?;
    let sink = backlog.sinks.iter().find(|sink| sink.name == name).with_context(|| unknown_sink(name, &backlog))?;
    Pauses::open(data_dir).set(name, paused).with_context(|| format!("cannot note this in {data_dir:?}"))?;
    Ok(SinkState { name: name.into(), paused, pending: sink.pending })
}
