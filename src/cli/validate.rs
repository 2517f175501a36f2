use std::process::ExitCode;

use crate::instance::Access;
use crate::interceptor::Registry;
use crate::load::{Origin, load_from_host};

/// Report every problem in a configuration
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  millrace validate -c millrace.yaml")]
pub struct Validate {
    #[command(flatten)]
    origin: Origin,
}

impl Validate {
    pub fn run(self, registry: &Registry) -> anyhow::Result<ExitCode> {
        let loaded = load_from_host(&self.origin, registry)?;
        loaded.report.0.iter().for_each(|problem| eprintln!("{problem}"));
        loaded.pipeline.sources.iter().try_for_each(|source| Access::load(source).map(drop))?;
        println!("{} is valid", self.origin.name());
        Ok(ExitCode::SUCCESS)
    }
}
