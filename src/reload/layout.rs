use std::path::PathBuf;

use anyhow::ensure;

use crate::config::Address;

/// What only a restart can change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub data_dir: PathBuf,
    pub sources: Vec<(String, Address)>,
    pub metrics: Address,
    pub admin: Address,
}

impl Layout {
    /// The settings of `wanted` that wait for a restart. Fails if it would leave a listener without its source.
    pub(super) fn put_off(&self, wanted: &Self) -> anyhow::Result<Vec<String>> {
        for (name, _) in &self.sources {
            ensure!(
                wanted.address_of(name).is_some(),
                "the source {name} is listening, so removing or renaming it needs a restart"
            );
        }
        let sources = wanted.sources.iter().filter_map(|(name, address)| match self.address_of(name) {
            None => Some(format!("the new source {name}")),
            Some(current) => (current != address).then(|| format!("sources.{name}.listen")),
        });
        let others = [
            ("dataDir", self.data_dir != wanted.data_dir),
            ("metrics.listen", self.metrics != wanted.metrics),
            ("admin.listen", self.admin != wanted.admin),
        ];
        Ok(sources.chain(others.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key.into())).collect())
    }

    fn address_of(&self, source: &str) -> Option<&Address> {
        self.sources.iter().find(|(name, _)| name == source).map(|(_, address)| address)
    }
}
