//! Which is newer, the mounted ConfigMap or the one that the API server last showed. A mount carries no version
//! number, so it is known by its contents: one that matches a version which the API has since replaced is stale.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Keys;
use crate::options::{Environment, Host};

const MAX_TRAIL: usize = 256;

/// The hash of each key's contents.
type Fingerprint = BTreeMap<String, String>;

/// Empty while the mount is the newest that is known.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions {
    newest: Keys,
    /// What the mount shows and may yet show, oldest first, up to `newest`.
    trail: Vec<Fingerprint>,
}

fn hash(contents: &[u8]) -> String {
    hex::encode(&Sha256::digest(contents)[..16])
}

impl Versions {
    pub fn newest(&self, key: &str) -> Option<&[u8]> {
        self.newest.get(key).map(|contents| &contents.0[..])
    }

    /// Whether the newest version has this key, or has dropped it and the mount may lag.
    pub fn knows(&self, key: &str) -> bool {
        self.trail.iter().any(|version| version.contains_key(key))
    }

    pub fn names(&self) -> BTreeSet<&str> {
        self.trail.iter().flat_map(Fingerprint::keys).map(String::as_str).collect()
    }

    /// Takes the API server's word that `keys` are the newest, and so that whatever is mounted is not newer.
    pub fn accept(&mut self, keys: Keys, mount: &Host) {
        let version: Fingerprint = keys.iter().map(|(key, contents)| (key.clone(), hash(&contents.0))).collect();
        if self.trail.last() != Some(&version) {
            self.trail.push(version);
        }
        if self.trail.len() > MAX_TRAIL {
            self.trail.remove(1);
        }
        self.newest = keys;
        if let Some(unknown) = self.locate(mount) {
            self.trail.insert(0, unknown);
        }
    }

    /// Whether the mount shows a version that the API server has not.
    pub fn is_behind(&mut self, mount: &Host) -> bool {
        self.locate(mount).is_some()
    }

    /// Forgets the versions that the mount has passed, so that going back to one of them counts as new. Returns the
    /// mount's fingerprint if it is not on the trail.
    fn locate(&mut self, mount: &Host) -> Option<Fingerprint> {
        let names = self.names();
        let read = || -> Fingerprint {
            names.iter().filter_map(|name| Some(((*name).into(), hash(&mount.read(Path::new(name)).ok()?)))).collect()
        };
        // The kubelet may swap the directory between two files.
        let (first, second) = (read(), read());
        let mounted = if first == second { first } else { read() };
        match self.trail.iter().position(|version| *version == mounted) {
            Some(passed) => {
                self.trail.drain(..passed);
                None
            }
            // The kubelet empties the mount of an optional ConfigMap that was deleted.
            None => Some(mounted).filter(|mounted| !mounted.is_empty()),
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::ByteString;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 64, ..ProptestConfig::default() })]

        /// Contents repeat, as they do when somebody goes back, and the kubelet skips versions.
        #[test]
        fn a_mount_that_trails_the_api_never_counts_as_newer(steps in prop::collection::vec((0..4u8, 0..3usize), 1..30)) {
            let directory = tempfile::tempdir().unwrap();
            let (mount, file) = (Host { directory: directory.path().into() }, directory.path().join("key"));
            let (mut versions, mut mounted) = (Versions::default(), 0);
            std::fs::write(&file, [steps[0].0]).unwrap();
            for (newest, (contents, catching_up)) in steps.iter().enumerate() {
                versions.accept([("key".into(), ByteString(vec![*contents]))].into(), &mount);
                mounted = newest.min(mounted + catching_up);
                std::fs::write(&file, [steps[mounted].0]).unwrap();
                prop_assert!(!versions.is_behind(&mount));
            }
            std::fs::write(&file, "never seen").unwrap();
            prop_assert!(versions.is_behind(&mount));
        }
    }
}
