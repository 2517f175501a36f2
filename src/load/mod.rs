//! From a file's name to a compiled pipeline. The server, a reload and every command load the same way.

mod files;
mod origin;

use std::sync::Arc;

use crate::config::{Environment, Report};
use crate::interceptor::Registry;
use crate::pipeline::Pipeline;
pub use files::Files;
use files::Recorder;
pub use origin::Origin;

#[derive(Clone)]
pub struct Loaded {
    pub pipeline: Arc<Pipeline>,
    /// Warnings and notices.
    pub report: Report,
    pub origin: Origin,
    pub files: Files,
}

/// A configuration with errors.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{report}")]
pub struct Refused {
    pub report: Report,
    /// As far as they were read.
    pub files: Files,
}

pub fn load(origin: &Origin, environment: &dyn Environment, registry: &Registry) -> Result<Loaded, Refused> {
    let recorder = Recorder::new(environment);
    let (pipeline, report) = match origin.parse(&recorder) {
        Ok((document, mut report)) => {
            let (pipeline, more) = Pipeline::compile(&document, &recorder, registry);
            report.merge(more);
            (pipeline.filter(|_| !report.has_errors()), report)
        }
        Err(report) => (None, report),
    };
    let files = recorder.finish();
    match pipeline {
        Some(pipeline) => Ok(Loaded { pipeline: Arc::new(pipeline), report, origin: origin.clone(), files }),
        None => Err(Refused { report, files }),
    }
}

/// Loads from this machine's files and variables.
pub fn load_from_host(origin: &Origin, registry: &Registry) -> Result<Loaded, Refused> {
    load(origin, &origin.host(), registry)
}
