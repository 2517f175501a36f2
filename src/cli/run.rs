use std::process::ExitCode;

use crate::cli::server::{self, Overrides};
use crate::config::load::Origin;
use crate::pipeline::interceptor::Registry;

pub const EXAMPLES: &str = "Examples:
  millrace                                  Keep every event in the embedded store
  millrace -c millrace.yaml                 Serve a configuration
  millrace run -c millrace.yaml --listen 0.0.0.0 --data-dir /var/lib/millrace
  millrace run -c /etc/millrace/millrace.yaml --config-map millrace";

/// Serve (the default command)
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    #[command(flatten)]
    pub origin: Origin,
    #[command(flatten)]
    pub overrides: Overrides,
}

impl Run {
    pub fn run(self, registry: Registry) -> anyhow::Result<ExitCode> {
        server::run(&self.origin, &self.overrides, registry).map(|()| ExitCode::SUCCESS)
    }
}
