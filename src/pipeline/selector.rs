use std::collections::BTreeMap;

use foldhash::HashMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::event::Event;
use crate::options::{Catalog, OnUnmapped, Section, nearest};
use crate::spool::record::Route;

/// Chooses an event's sinks. Bit `n` of a route is the pipeline's `n`th sink.
#[derive(Default)]
pub struct Selector {
    /// The header to look at, and the routes for its values.
    by_header: Option<(String, HashMap<String, Routes>)>,
    otherwise: Routes,
    pub(super) on_unmapped: OnUnmapped,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Routes {
    pub required: Route,
    pub optional: Route,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct ReplicatingOptions {
    /// The sinks that get every event. Default: all.
    sinks: Option<Vec<String>>,
    /// Sinks that miss events rather than cause a 503. Default: none.
    optional: Vec<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
struct MultiplexingOptions {
    /// The header whose value chooses the sinks. Default: flume.selector.header.
    header: Option<String>,
    /// The sinks for each value. Default: none.
    mapping: BTreeMap<String, Vec<String>>,
    /// The sinks for a missing, blank or unmapped value. Default: none.
    default: Vec<String>,
    /// Further sinks for each value, which miss events rather than cause a 503. Default: none.
    optional: BTreeMap<String, Vec<String>>,
    /// What happens to an event with no sink. Default: deadLetter.
    on_unmapped: OnUnmapped,
}

impl Routes {
    pub fn all(self) -> Route {
        self.required | self.optional
    }
}

impl Selector {
    /// The context is the names of the sinks.
    pub fn catalog() -> Catalog<Self, Vec<String>> {
        let mut catalog = Catalog::new("selector");
        catalog.register(
            &["replicating", "org.apache.flume.channel.ReplicatingChannelSelector"],
            |options, section, sinks: &Vec<String>| Some(Self::replicating(options, section, sinks)),
        );
        catalog.register(
            &["multiplexing", "org.apache.flume.channel.MultiplexingChannelSelector"],
            |options, section, sinks| Some(Self::multiplexing(options, section, sinks)),
        );
        catalog
    }

    pub(super) fn read(section: &Section<'_>, sinks: &[&str]) -> Option<Self> {
        let sinks = sinks.iter().map(ToString::to_string).collect();
        Self::catalog().build(section, Some("replicating"), &sinks).map(|(_, selector)| selector)
    }

    fn replicating(options: ReplicatingOptions, section: &Section<'_>, sinks: &[String]) -> Self {
        let chosen = route(options.sinks.as_deref().unwrap_or(sinks), &section.get("sinks"), sinks);
        let optional = route(&options.optional, &section.get("optional"), sinks);
        Self { otherwise: Routes { required: chosen & !optional, optional }, ..Self::default() }
    }

    fn multiplexing(options: MultiplexingOptions, section: &Section<'_>, sinks: &[String]) -> Self {
        let otherwise = Routes { required: route(&options.default, &section.get("default"), sinks), optional: 0 };
        let mut by_value = HashMap::default();
        for (value, names) in options.mapping {
            let required = route(&names, &section.get("mapping").get(&value), sinks);
            by_value.insert(value, Routes { required, optional: 0 });
        }
        for (value, names) in options.optional {
            let optional = route(&names, &section.get("optional").get(&value), sinks);
            by_value.entry(value).or_insert(otherwise).optional = optional;
        }
        let header = options.header.unwrap_or_else(|| "flume.selector.header".into());
        Self { by_header: Some((header, by_value)), otherwise, on_unmapped: options.on_unmapped }
    }

    #[inline]
    pub(super) fn select(&self, event: &Event<'_>) -> Routes {
        let mapped = self.by_header.as_ref().and_then(|(header, by_value)| by_value.get(event.headers.get(header)?));
        mapped.copied().unwrap_or(self.otherwise)
    }

    /// Every sink that some event can be sent to.
    pub fn reach(&self) -> Route {
        let mapped = self.by_header.iter().flat_map(|(_, by_value)| by_value.values());
        mapped.fold(self.otherwise.all(), |route, routes| route | routes.all())
    }

    pub(super) fn why_unmapped(&self) -> String {
        match &self.by_header {
            Some((header, _)) => {
                format!("no sink is mapped to the value of the header {header:?}, and there is no default")
            }
            None => "the selector has no sinks".into(),
        }
    }
}

/// As in Flume, one item may hold several names with spaces between them.
fn route(names: &[String], section: &Section<'_>, sinks: &[String]) -> Route {
    let bit = |name: &str| {
        sinks.iter().position(|sink| sink == name).or_else(|| {
            let nearest = nearest(name, sinks.iter().map(String::as_str)).unwrap_or_default();
            section.fail(format!("there is no sink {name:?}; the nearest is `{nearest}`"))
        })
    };
    names.iter().flat_map(|names| names.split_whitespace()).filter_map(bit).fold(0, |route, bit| route | 1 << bit)
}
