use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::{Charset, Event};
use crate::java::regex::Regex;
use crate::options::{Nested, Section};

/// Turns the text of one of `regex_extractor`'s groups into a header's value.
pub trait ExtractorSerializer: Send + Sync {
    /// Returns `group`, a part of it, or new text from [`Context::keep`].
    fn serialize<'a>(&'a self, group: &'a str, context: &Context<'a>) -> Result<&'a str, Stop>;

    /// As [`Interceptor::is_quick`].
    fn is_quick(&self) -> bool {
        false
    }
}

pub(super) fn register(registry: &mut Registry) {
    let names = ["regex_extractor", "org.apache.flume.interceptor.RegexExtractorInterceptor$Builder"];
    registry.interceptors.register(&names, build);
    registry.extractor_serializers.register(
        &["default", "passthrough", "org.apache.flume.interceptor.RegexExtractorInterceptorPassThroughSerializer"],
        |serializer: PassThrough, _, _| Some(Box::new(serializer)),
    );
}

/// Copies the groups of the body's first match into headers.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct RegexExtractorOptions {
    /// The pattern to look for. Required.
    regex: Regex,
    /// One for each group, in order: the header's `name`, and a `type` with its options. Required.
    #[serde(rename = "serializers")]
    _serializers: Nested,
    /// The charset to read the body in. Default: the event's own.
    charset: Option<Charset>,
}

struct RegexExtractor {
    regex: Regex,
    /// Those of group 1, 2 and so on.
    targets: Vec<Target>,
    charset: Option<Charset>,
}

struct Target {
    header: String,
    serializer: Box<dyn ExtractorSerializer>,
}

fn build(options: RegexExtractorOptions, section: &Section<'_>, registry: &Registry) -> Option<Box<dyn Interceptor>> {
    let RegexExtractorOptions { regex, charset, .. } = options;
    let list = section.get("serializers");
    // Every item is built before any failure counts, so that all their problems are reported.
    let targets: Vec<_> = list.items().iter().map(|item| build_target(item, registry)).collect();
    if regex.as_str().is_empty() {
        return section.get("regex").fail("the pattern is empty");
    }
    let (groups, serializers) = (regex.group_count(), targets.len());
    if serializers == 0 {
        return list.fail("list a serializer for each group, such as `- name: status`");
    }
    if serializers > groups {
        list.warn(format!("`regex` has {groups} group(s) for {serializers} serializer(s); the others set nothing"));
    }
    let mut targets = targets.into_iter().collect::<Option<Vec<_>>>()?;
    targets.truncate(groups);
    Some(Box::new(RegexExtractor { regex, targets, charset }))
}

fn build_target(item: &Section<'_>, registry: &Registry) -> Option<Target> {
    let Some(header) = item.get("name").node().as_text().filter(|name| !name.is_empty()) else {
        return item.fail("expected a mapping with the header's `name`");
    };
    let (_, serializer) = registry.extractor_serializers.build(&item.sharing(&["name"]), Some("default"), &())?;
    Some(Target { header: header.to_owned(), serializer })
}

impl Interceptor for RegexExtractor {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let text = event.body.text(self.charset, context.arena);
        let Some(found) = self.regex.captures(text).map_err(Stop::fail)? else { return Ok(()) };
        for (index, Target { header, serializer }) in self.targets.iter().enumerate() {
            // Flume overwrites the header with null for a group that took no part, and null is absent here.
            let Some(group) = found.get(index + 1) else {
                event.headers.remove(header);
                continue;
            };
            let value = serializer.serialize(group, context).map_err(|stop| match stop {
                Stop::Fail(reason) => Stop::Fail(format!("header {header:?}: {reason}")),
                Stop::Drop => Stop::Drop,
            })?;
            event.headers.set(header, value);
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        self.regex.is_linear() && self.targets.iter().all(|target| target.serializer.is_quick())
    }
}

/// Sets the header to the group's text.
#[derive(Deserialize, JsonSchema)]
struct PassThrough {}

impl ExtractorSerializer for PassThrough {
    fn serialize<'a>(&'a self, group: &'a str, _: &Context<'a>) -> Result<&'a str, Stop> {
        Ok(group)
    }

    fn is_quick(&self) -> bool {
        true
    }
}
