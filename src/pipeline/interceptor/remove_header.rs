use foldhash::HashSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::Event;
use crate::java::regex::Regex;
use crate::options::Section;

pub(super) fn register(registry: &mut Registry) {
    let names = ["remove_header", "org.apache.flume.interceptor.RemoveHeaderInterceptor$Builder"];
    registry.interceptors.register(&names, build);
}

/// Removes every header that one of the options names.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct RemoveHeaderOptions {
    /// One name. Default: none.
    with_name: Option<String>,
    /// Several names, as a list or in one text. Default: none.
    #[schemars(extend("type" = ["string", "array"]))]
    from_list: Vec<String>,
    /// The pattern that separates the names in `fromList`. Default: `\s*,\s*`.
    from_list_separator: Option<Regex>,
    /// A pattern that the whole name matches. Default: none.
    matching: Option<Regex>,
}

struct RemoveHeader {
    names: HashSet<String>,
    matching: Option<Regex>,
}

fn build(options: RemoveHeaderOptions, section: &Section<'_>, _: &Registry) -> Option<Box<dyn Interceptor>> {
    let separator = section.check(options.from_list_separator.map_or_else(|| Regex::new(r"\s*,\s*"), Ok))?;
    let mut names: HashSet<String> = options.with_name.into_iter().collect();
    for list in &options.from_list {
        let listed = section.get("fromListSeparator").check(separator.split(list.trim(), 0))?;
        names.extend(listed.into_iter().map(str::to_owned));
    }
    if names.is_empty() && section.get("matching").is_absent() {
        section.warn("this removes nothing; set `withName`, `fromList` or `matching`");
    }
    Some(Box::new(RemoveHeader { names, matching: options.matching }))
}

impl Interceptor for RemoveHeader {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, _: &Context<'a>) -> Result<(), Stop> {
        event.headers.retain(|name, _| !self.names.contains(name));
        let Some(pattern) = &self.matching else { return Ok(()) };
        let mut matched = Ok(false);
        event.headers.retain(|name, _| {
            if matched.is_ok() {
                matched = pattern.is_whole_match(name);
            }
            !matches!(matched, Ok(true))
        });
        matched.map(drop).map_err(Stop::fail)
    }

    fn is_quick(&self) -> bool {
        self.matching.as_ref().is_none_or(Regex::is_linear)
    }
}
