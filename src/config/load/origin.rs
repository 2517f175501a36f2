use std::path::{Path, PathBuf};

use crate::config::flume::{self, Launch, Text};
use crate::options::{Document, Environment, Host, Place, Problem, Report, Severity};
use crate::pipeline::interceptor::Registry;

const BUILT_IN: &str = include_str!("built_in.yaml");

/// Which configuration to load.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Origin {
    /// The configuration, as YAML or Flume's properties [default: a built-in one that keeps every event in the embedded store]
    #[arg(short = 'c', long = "config", env = "MILLRACE_CONFIG", value_name = "FILE")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub launch: Launch,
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
        self.read(environment).map(|contents| contents.text)
    }

    pub fn read(&self, environment: &dyn Environment) -> Result<Text, Report> {
        let contents = self.file_name().map_or(Ok(BUILT_IN.to_owned().into()), |file| Text::read(file, environment));
        contents.map_err(|error| Problem::error(self.place(), format!("cannot read it: {error}")).into())
    }

    /// The report has what was noticed on the way, and may hold errors.
    pub fn parse(&self, environment: &dyn Environment, registry: &Registry) -> Result<(Document, Report), Report> {
        let contents = self.read(environment)?;
        if let Some(file) = self.file.as_deref().filter(|file| flume::is_properties(file, &contents.text)) {
            let (tree, report) = flume::translate(file, &contents, &self.launch, environment, registry)?;
            return Ok((tree.into_document(), report));
        }
        let (document, mut report) = Document::from_yaml(&self.name(), &contents.text, environment)?;
        if !self.launch.defines.is_empty() || self.launch.conf_dir.is_some() {
            let message = "-D and --conf are ignored, as this is not a Flume properties file".into();
            report.0.push(Problem { severity: Severity::Warning, place: self.place(), message });
        }
        Ok((document, report))
    }

    pub(super) fn place(&self) -> Place {
        Place { file: self.name(), ..Place::default() }
    }
}
