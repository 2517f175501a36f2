//! The last good configuration's files, kept for a start at which the newest is bad. They are saved as they were
//! read, so no variable's value reaches the disk.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};

use super::reader::ConfigReader;
use crate::config::load::{Loaded, Origin, load};
use crate::options::{Document, Environment, Host, Node};
use crate::pipeline::interceptor::Registry;
use crate::runtime::instance::state_file;

const FILE: &str = "last-good-config.json";

#[derive(Serialize, Deserialize)]
struct Saved {
    /// The configuration file that these were read for.
    file: PathBuf,
    contents: BTreeMap<PathBuf, ByteString>,
    listings: BTreeMap<PathBuf, Vec<PathBuf>>,
}

/// Saved files, with today's variables.
struct Replay {
    saved: Saved,
    host: Host,
}

/// Links are not followed, because a new version is often put in place by changing one.
fn identity(origin: &Origin) -> Option<PathBuf> {
    std::path::absolute(origin.host().resolve(origin.file_name()?)).ok()
}

pub fn save(data_dir: &Path, loaded: &Loaded) {
    let Some(file) = identity(&loaded.origin) else { return };
    let (contents, listings) = (loaded.files.contents.clone().into_iter(), loaded.files.listings.clone().into_iter());
    let contents = contents.filter_map(|(path, bytes)| Some((path, ByteString(bytes?)))).collect();
    let listings = listings.filter_map(|(path, names)| Some((path, names?))).collect();
    state_file::save(&data_dir.join(FILE), &Saved { file, contents, listings });
}

/// The last good version of `origin`, if `data_dir` has one and it is still good.
pub fn restore(data_dir: &Path, origin: &Origin, registry: &Registry) -> Option<Loaded> {
    let file = identity(origin)?;
    let saved = state_file::restore::<Saved>(&data_dir.join(FILE)).filter(|saved| saved.file == file)?;
    let loaded = load(origin, &Replay { saved, host: origin.host() }, registry);
    loaded.inspect_err(|_| tracing::warn!("the last good configuration no longer loads either")).ok()
}

/// The data directory of the configuration that `reader` has just refused. Flume's properties have no line for it: it
/// follows from their channels, so it is known by the saved file that it holds.
pub fn find_data_dir(reader: &ConfigReader) -> Option<PathBuf> {
    let holding_one = reader.named_places().into_iter().find(|place| place.join(FILE).is_file());
    holding_one.or_else(|| readable_data_dir(&reader.origin, reader))
}

/// The `dataDir` of YAML that may not even parse. Then its line is read alone.
fn readable_data_dir(origin: &Origin, environment: &dyn Environment) -> Option<PathBuf> {
    let bytes = environment.read(origin.file_name()?).ok()?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let data_dir = |yaml: &str| match Document::from_yaml("", yaml, environment).ok()?.0.root {
        Node::Map(entries) => {
            let (_, value) = entries.iter().find(|(key, _)| key == "dataDir")?;
            Some(environment.resolve(Path::new(value.as_text()?)))
        }
        _ => None,
    };
    data_dir(&text).or_else(|| text.lines().filter(|line| line.contains("dataDir")).find_map(data_dir))
}

impl Environment for Replay {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.saved.contents.get(path).ok_or(ErrorKind::NotFound)?.0.clone())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.saved.listings.get(path).ok_or(ErrorKind::NotFound)?.clone())
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.host.variable(name)
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.host.resolve(path)
    }
}
