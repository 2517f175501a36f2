use std::path::PathBuf;

use anyhow::ensure;

use crate::options::{Address, Place, Problem, Report};

/// What only a restart can change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub data_dir: PathBuf,
    pub sources: Vec<(String, Address)>,
    pub metrics: Address,
    pub admin: Address,
}

impl Layout {
    /// A problem for each listener whose port another has. `places` are a pipeline's `listen_places`.
    pub fn clashes(&self, places: &[Option<Place>], whole_file: &Place) -> Report {
        let sources = self.sources.iter().map(|(name, address)| (format!("the source {name}"), address));
        let others = [("the metrics listener".into(), &self.metrics), ("the admin listener".into(), &self.admin)];
        let listeners: Vec<_> = sources.chain(others).zip(places).collect();
        let problems = listeners.iter().enumerate().filter_map(|(index, ((name, address), place))| {
            let ((other, taken), other_place) =
                listeners[..index].iter().find(|((_, it), _)| it.clashes_with(address))?;
            let place = place.as_ref().or(other_place.as_ref()).unwrap_or(whole_file);
            let message = format!("{other} on {taken} and {name} on {address} share a port; give one of them another");
            Some(Problem::error(place.clone(), message))
        });
        Report(problems.collect())
    }

    pub(super) fn listens_like(&self, other: &Self) -> bool {
        (self.sources.len(), &self.metrics, &self.admin) == (other.sources.len(), &other.metrics, &other.admin)
            && self.sources.iter().all(|(name, address)| other.address_of(name) == Some(address))
    }

    /// The settings of `wanted` that wait for a restart. Fails if it would leave a listener without its source.
    pub(super) fn needing_restart(&self, wanted: &Self) -> anyhow::Result<Vec<String>> {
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
