//! Compiles a ConfigMap and runs its tests. It sees neither the webhook's files and variables nor those of the pods.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::annotations::{Annotations, DEFAULT_FILE};
use super::inject::CONFIG_DIRECTORY;
use super::{Allowed, Decision};
use crate::config::explain::{TestResult, run_tests, unlogged};
use crate::config::flume::Launch;
use crate::config::load::{Files, Origin, Refused, load_elsewhere};
use crate::options::{Problem, Severity};
use crate::pipeline::interceptor::Registry;

const ANNOTATIONS: &[&str] = &["check", "config-file", "agent"];
/// The API server cuts a longer answer short.
const MAX_PROBLEMS: usize = 20;

pub(super) fn config_map(object: &Value, before: &Value, registry: &Registry) -> Decision {
    // A change of labels or finalizers must pass, whatever the contents.
    let parts = ["/data", "/binaryData", "/metadata/annotations"];
    if parts.iter().all(|part| object.pointer(part) == before.pointer(part)) {
        return Ok(Allowed::default());
    }
    let asked = Annotations::of(object, ANNOTATIONS)?;
    if asked.says("check", "false") {
        return Ok(Allowed::default());
    }
    let origin = Origin {
        file: Some(asked.get("config-file").unwrap_or(DEFAULT_FILE).into()),
        launch: Launch { agent: asked.get("agent").map(Into::into), ..Launch::default() },
    };
    let (errors, mut warnings) =
        match unlogged(|| load_elsewhere(&origin, &files_of(object), &BTreeMap::new(), registry)) {
            Ok((loaded, variables)) => {
                // The pod's variables may well give what the test expects.
                let is_sure = |failure: &String| !variables.iter().any(|name| failure.contains(name));
                let (errors, mut warnings): (Vec<_>, Vec<_>) =
                    run_tests(&loaded.config).iter().filter_map(TestResult::failure_message).partition(is_sure);
                let problems = loaded.report.0.iter().filter(|problem| problem.severity == Severity::Warning);
                warnings.extend(problems.map(Problem::to_string));
                (errors, warnings)
            }
            Err(refused) => sort_out(&refused),
        };
    if errors.is_empty() {
        warnings.truncate(MAX_PROBLEMS);
        return Ok(Allowed { changes: Vec::new(), warnings });
    }
    let more = errors.len().checked_sub(MAX_PROBLEMS + 1).map(|more| format!("and {} more", more + 1));
    let lines: Vec<_> = errors.into_iter().take(MAX_PROBLEMS).chain(more).collect();
    Err(format!("millrace would not load it:\n{}", lines.join("\n")))
}

/// The errors, and warnings in place of those about files that only the pod has.
fn sort_out(Refused { report, files }: &Refused) -> (Vec<String>, Vec<String>) {
    let unread = files.contents.iter().filter(|(_, contents)| contents.is_none()).map(|(path, _)| path);
    let outside = unread.filter(|path| path.is_absolute() && !path.starts_with(CONFIG_DIRECTORY));
    let unknown: Vec<_> = outside.chain(files.secrets.keys()).filter_map(|path| path.to_str()).collect();
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for problem in report.0.iter().filter(|problem| problem.severity == Severity::Error) {
        match unknown.iter().find(|path| problem.message.contains(*path)) {
            Some(path) => warnings.push(format!("{path} is not in the ConfigMap, so the tests were not run")),
            None => errors.push(problem.to_string()),
        }
    }
    (errors, warnings)
}

/// Each key under every path by which a pod's configuration can name it.
fn files_of(config_map: &Value) -> Files {
    let entries = |part: &str| {
        config_map[part].as_object().into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?)))
    };
    let texts = entries("data").map(|(key, text)| (key, Some(text.as_bytes().to_vec())));
    let keys: BTreeMap<_, _> =
        texts.chain(entries("binaryData").map(|(key, text)| (key, BASE64_STANDARD.decode(text).ok()))).collect();
    let mut files = Files::default();
    for directory in ["", ".", CONFIG_DIRECTORY].map(Path::new) {
        files.contents.extend(keys.iter().map(|(key, bytes)| (directory.join(key), bytes.clone())));
        files.listings.insert(directory.into(), Some(keys.keys().map(PathBuf::from).collect()));
    }
    files
}
