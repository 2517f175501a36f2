use std::path::PathBuf;

use crate::options::{Address, Place, Problem, Report};

/// Where an instance keeps its data and listens, once flags have had their say.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub data_dir: PathBuf,
    /// An entry for each port.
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

    /// Whether the ports that only a restart can change are the same.
    pub(super) fn has_operator_ports_of(&self, other: &Self) -> bool {
        (&self.metrics, &self.admin) == (&other.metrics, &other.admin)
    }

    /// The settings of `wanted` that wait for a restart.
    pub fn needing_restart(&self, wanted: &Self) -> Vec<&'static str> {
        let settings = [
            ("dataDir", self.data_dir != wanted.data_dir),
            ("metrics.listen", self.metrics != wanted.metrics),
            ("admin.listen", self.admin != wanted.admin),
        ];
        settings.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }
}
