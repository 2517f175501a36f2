use std::path::{Path, PathBuf};

use crate::config::{Document, Environment, Host, Place, Problem, Report};

const BUILT_IN: &str = include_str!("built_in.yaml");

/// Which configuration to load.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Origin {
    /// The configuration [default: a built-in one that keeps every event in the embedded store]
    #[arg(short = 'c', long = "config", env = "MILLRACE_CONFIG", value_name = "FILE")]
    pub file: Option<PathBuf>,
}

impl Origin {
    /// What messages call it.
    pub fn name(&self) -> String {
        self.file.as_ref().map_or("the built-in configuration".into(), |file| file.display().to_string())
    }

    /// The file, as an [`Environment`] knows it.
    pub fn file_name(&self) -> Option<&Path> {
        self.file.as_deref().map(|file| file.file_name().map_or(file, Path::new))
    }

    pub fn host(&self) -> Host {
        Host { directory: self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).to_owned() }
    }

    pub fn text(&self, environment: &dyn Environment) -> Result<String, Report> {
        self.file_name().map_or(Ok(BUILT_IN.into()), |file| environment.read_text(file)).map_err(|error| {
            Problem::error(Place { file: self.name(), ..Place::default() }, format!("cannot read it: {error}")).into()
        })
    }

    /// The report has what was noticed on the way, and may hold errors.
    pub fn parse(&self, environment: &dyn Environment) -> Result<(Document, Report), Report> {
        Document::from_yaml(&self.name(), &self.text(environment)?, environment)
    }
}
