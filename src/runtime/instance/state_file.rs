//! Small JSON files in the data directory: private, replaced in one step, and marked with their format.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::ensure;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    saved: T,
}

/// A failure is only logged: only a later start reads these files.
pub fn save(path: &Path, value: &impl Serialize) {
    if let Err(error) = try_save(path, value) {
        tracing::error!(%error, file = %path.display(), "cannot save a file for the next start");
    }
}

pub fn try_save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let directory = path.with_file_name(".");
    let mut draft = NamedTempFile::new_in(&directory)?;
    draft.write_all(&serde_json::to_vec(&Envelope { format: FORMAT, saved: value })?)?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    File::open(directory)?.sync_all()
}

pub fn restore<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let bytes = match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return None,
        result => result,
    };
    let restored = bytes.map_err(anyhow::Error::from).and_then(|bytes| parse(&bytes));
    restored.inspect_err(|error| tracing::warn!(%error, file = %path.display(), "ignoring a saved file")).ok()
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> anyhow::Result<T> {
    // The parser's own error could quote the contents.
    let damaged = |_| anyhow::anyhow!("the file is damaged");
    let Envelope::<IgnoredAny> { format, .. } = serde_json::from_slice(bytes).map_err(damaged)?;
    ensure!(format == FORMAT, "it has format {format}, and this version reads format {FORMAT}");
    Ok(serde_json::from_slice::<Envelope<T>>(bytes).map_err(damaged)?.saved)
}
