use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::Event;
use crate::java::regex::Regex;

pub(super) fn register(registry: &mut Registry) {
    registry.interceptors.register(&["header_filter"], |filter: HeaderFilter, _, _| Some(Box::new(filter)));
}

/// Keeps or drops the events with a header that holds a match.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct HeaderFilter {
    /// The header to look at. An event without it does not match. Required.
    header: String,
    /// The pattern to look for. Default: any value matches.
    regex: Option<Regex>,
    /// If true, events that match are dropped; if false, all others are. Default: false.
    #[serde(default)]
    exclude_events: bool,
}

impl Interceptor for HeaderFilter {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, _: &Context<'a>) -> Result<(), Stop> {
        let matches = match (event.headers.get(&self.header), &self.regex) {
            (Some(value), Some(regex)) => regex.is_match(value).map_err(Stop::fail)?,
            (value, _) => value.is_some(),
        };
        if matches == self.exclude_events { Err(Stop::Drop) } else { Ok(()) }
    }

    fn is_quick(&self) -> bool {
        self.regex.as_ref().is_none_or(Regex::is_linear)
    }
}
