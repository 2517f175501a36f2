use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::{Charset, Event};
use crate::java::regex::Regex;

pub(super) fn register(registry: &mut Registry) {
    let names = ["regex_filter", "org.apache.flume.interceptor.RegexFilteringInterceptor$Builder"];
    registry.interceptors.register(&names, |filter: RegexFilter, _, _| Some(Box::new(filter)));
}

/// Keeps or drops the events whose body holds a match.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RegexFilter {
    /// The pattern to look for. Default: `.*`, which every body matches.
    regex: Option<Regex>,
    /// If true, events that match are dropped; if false, all others are. Default: false.
    exclude_events: bool,
    /// The charset to read the body in. Default: the event's own.
    charset: Option<Charset>,
}

impl Interceptor for RegexFilter {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let matches = match &self.regex {
            Some(regex) => regex.is_match(event.body.text(self.charset, context.arena)).map_err(Stop::fail)?,
            None => true,
        };
        if matches == self.exclude_events { Err(Stop::Drop) } else { Ok(()) }
    }

    fn is_quick(&self) -> bool {
        self.regex.as_ref().is_none_or(Regex::is_linear)
    }
}
