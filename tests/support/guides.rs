//! Follows the README and the guides with `scripts/run-guide`.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

pub fn pages() -> Vec<PathBuf> {
    let guides = fs::read_dir(Path::new(PROJECT).join("docs/guides")).unwrap().map(|entry| entry.unwrap().path());
    guides.chain([Path::new(PROJECT).join("README.md")]).collect()
}

/// Gives the page free ports in place of the default ones, and returns what went wrong.
pub fn follow(page: &Path, options: &[&str]) -> Result<(), String> {
    let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [ingest, metrics, admin] = listeners.map(|listener| listener.local_addr().unwrap().to_string());
    let programs = Path::new(env!("CARGO_BIN_EXE_millrace")).parent().unwrap();
    let home = TempDir::new().unwrap();
    let output = Command::new(Path::new(PROJECT).join("scripts/run-guide"))
        .args(["--replace", &format!("127.0.0.1:5140={ingest}")])
        .args(options)
        .arg(page)
        .env_clear()
        .envs(std::env::vars().filter(|(name, _)| !name.starts_with("MILLRACE_") && !name.starts_with("XDG_")))
        .envs([("MILLRACE_LISTEN", ingest), ("MILLRACE_METRICS_LISTEN", metrics), ("MILLRACE_ADMIN_LISTEN", admin)])
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .env("HOME", home.path())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.success() { Ok(()) } else { Err(printed) }
}
