//! Sources that read files. A file's position is stored in the same write as its lines, so each line is taken once.

mod chunks;
mod cursor;
mod flume_positions;
pub mod follower;
mod mark;
mod rotation;
pub mod spooldir;
pub mod taildir;

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The regular files in a directory whose names `is_wanted`, through symbolic links.
fn list(directory: &Path, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if is_wanted(&entry.file_name().to_string_lossy()) {
            let path = entry.path();
            files.extend(fs::metadata(&path).ok().filter(Metadata::is_file).map(|metadata| (path, metadata)));
        }
    }
    Ok(files)
}

/// The directories that match, where `*` stands for any characters of a name.
fn expand(pattern: &Path) -> io::Result<Vec<PathBuf>> {
    let Some(text) = pattern.to_str().filter(|text| text.contains('*')) else { return Ok(vec![pattern.into()]) };
    // It would otherwise go unnoticed that a volume is not mounted.
    fs::read_dir(pattern.iter().take_while(|name| !name.as_encoded_bytes().contains(&b'*')).collect::<PathBuf>())?;
    let escaped: Vec<_> = text.split('*').map(glob::Pattern::escape).collect();
    let found = glob::glob(&escaped.join("*")).map_err(io::Error::other)?;
    // Listing a directory that cannot be read reports why.
    Ok(found.map(|path| path.unwrap_or_else(|error| error.path().into())).filter(|path| !path.is_file()).collect())
}

/// Looking for changes takes about 2% of a core at most, however many files there are.
fn pause_after_scan(scan_time: Duration) -> Duration {
    (scan_time * 50).clamp(Duration::from_millis(100), Duration::from_secs(2))
}
