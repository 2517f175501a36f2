use std::process::ExitCode;

use crate::interceptor::Registry;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _registry: Registry) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
