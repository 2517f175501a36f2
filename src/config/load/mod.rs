//! From a file's name to a compiled pipeline. The server, a reload and every command load the same way.

mod copy;
mod files;
mod origin;
mod secrets;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::config::Config;
use crate::config::explain::run_tests;
use crate::options::{Document, Environment, Path, Problem, Report};
use crate::pipeline::interceptor::Registry;
pub use copy::{Draft, load_elsewhere};
pub use files::Files;
use files::Recorder;
pub use origin::Origin;
pub use secrets::{HIDDEN, Shown};

#[derive(Clone)]
pub struct Loaded {
    pub config: Arc<Config>,
    /// Warnings and notices.
    pub report: Report,
    pub origin: Origin,
    pub files: Files,
    /// The names of those that it asked for, set or not.
    pub variables: BTreeSet<String>,
}

/// A configuration with errors.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{report}")]
pub struct Refused {
    pub report: Report,
    /// As far as they were read.
    pub files: Files,
}

/// Refuses a configuration that has errors or fails one of its own tests.
pub fn load(origin: &Origin, environment: &dyn Environment, registry: &Registry) -> Result<Loaded, Refused> {
    build(origin, environment, registry, |document, environment| {
        let (config, mut report) = Config::compile(document, environment, registry);
        let Some(tested) = config.as_ref().filter(|config| !config.tests.is_empty()) else {
            return (config, report);
        };
        for (index, test_result) in run_tests(tested).iter().enumerate() {
            let place = || (document.locate)(&Path::default().key("tests").index(index));
            report.merge(Report(
                test_result.failure_message().map(|text| Problem::error(place(), text)).into_iter().collect(),
            ));
        }
        if report.has_errors() {
            return (None, report);
        }
        // Interceptors may count events, so those that saw the tests' do not serve.
        drop(config);
        Config::compile(document, environment, registry)
    })?
    .with_its_secrets(registry)
}

/// Loads from this machine's files and variables.
pub fn load_from_host(origin: &Origin, registry: &Registry) -> Result<Loaded, Refused> {
    load(origin, &origin.host(), registry)
}

/// Like [`load`], for those who want to look into a configuration even if its tests fail.
pub fn load_untested(origin: &Origin, environment: &dyn Environment, registry: &Registry) -> Result<Loaded, Refused> {
    build(origin, environment, registry, |document, environment| Config::compile(document, environment, registry))
}

fn build(
    origin: &Origin,
    environment: &dyn Environment,
    registry: &Registry,
    compile: impl FnOnce(&mut Document, &dyn Environment) -> (Option<Config>, Report),
) -> Result<Loaded, Refused> {
    let recorder = Recorder::new(environment);
    let (config, report) = match origin.parse(&recorder, registry) {
        Ok((mut document, mut report)) => {
            let (config, more) = compile(&mut document, &recorder);
            report.merge(more);
            (config.filter(|_| !report.has_errors()), report)
        }
        Err(report) => (None, report),
    };
    let (files, variables) = recorder.finish();
    match config {
        Some(config) => Ok(Loaded { config: Arc::new(config), report, origin: origin.clone(), files, variables }),
        None => Err(Refused { report, files }),
    }
}
