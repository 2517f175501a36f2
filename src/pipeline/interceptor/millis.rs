//! The serializer of `regex_extractor` that reads a date.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, ExtractorSerializer, Registry, Stop};
use crate::java::date::{DatePattern, Zone};
use crate::options::Section;

pub(super) fn register(registry: &mut Registry) {
    let names = ["millis", "org.apache.flume.interceptor.RegexExtractorInterceptorMillisSerializer"];
    registry.extractor_serializers.register(&names, build);
}

/// Reads the group as a date, and sets the header to its milliseconds since the epoch.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct MillisOptions {
    /// A Joda-Time pattern, such as `dd/MMM/yyyy:HH:mm:ss Z`. Required.
    pattern: String,
    /// The zone of a date that names none. Default: that of `TZ` or the machine.
    timezone: Option<Zone>,
}

struct Millis {
    pattern: DatePattern,
    zone: Zone,
}

fn build(options: MillisOptions, section: &Section<'_>, _: &()) -> Option<Box<dyn ExtractorSerializer>> {
    let pattern = section.get("pattern").check(DatePattern::joda(&options.pattern));
    let zone = section.check(options.timezone.map_or_else(Zone::process, Ok));
    Some(Box::new(Millis { pattern: pattern?, zone: zone? }))
}

impl ExtractorSerializer for Millis {
    fn serialize<'a>(&'a self, group: &'a str, context: &Context<'a>) -> Result<&'a str, Stop> {
        Ok(context.keep_number(self.pattern.parse(group, &self.zone, context.now).map_err(Stop::fail)?))
    }

    fn is_quick(&self) -> bool {
        true
    }
}
