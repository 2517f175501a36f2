use schemars::JsonSchema;
use serde::Deserialize;

use super::{Context, Interceptor, Registry, Stop};
use crate::event::Event;
use crate::java::bytes::Decimal;
use crate::java::date::{DatePattern, Zone};
use crate::options::Section;

/// The end of the year 9999. A later time is a number in another unit.
const MAX_MILLIS: i64 = 253_402_300_799_999;

pub(super) fn register(registry: &mut Registry) {
    registry.interceptors.register(&["parse_time"], build);
}

/// Reads a header as a time, and sets another to its milliseconds since the epoch.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ParseTimeOptions {
    /// The header to read. An event without it passes unchanged. Required.
    header: String,
    /// One of these, or a list to try in order: `rfc3339`, `seconds`, `millis`, `micros`, `nanos`, or a Joda-Time
    /// pattern. Numbers may have fractions, and do not fit if they lie beyond the year 9999. Default: rfc3339.
    #[serde(default)]
    #[schemars(extend("type" = ["string", "array"]))]
    format: Vec<String>,
    /// The header to set. Default: timestamp.
    to: Option<String>,
    /// The zone of a date that names none. Default: UTC.
    timezone: Option<Zone>,
}

enum Format {
    Rfc3339,
    /// Milliseconds are the number times ten to this power.
    Number(i32),
    Pattern(DatePattern),
}

struct ParseTime {
    header: String,
    formats: Vec<Format>,
    to: String,
    zone: Zone,
    failure: String,
}

fn build(options: ParseTimeOptions, section: &Section<'_>, _: &Registry) -> Option<Box<dyn Interceptor>> {
    let ParseTimeOptions { header, format, to, timezone } = options;
    let names = if format.is_empty() { vec!["rfc3339".into()] } else { format };
    let read = |name: &String| match &name.trim().to_ascii_lowercase()[..] {
        "rfc3339" => Some(Format::Rfc3339),
        "seconds" => Some(Format::Number(3)),
        "millis" => Some(Format::Number(0)),
        "micros" => Some(Format::Number(-3)),
        "nanos" => Some(Format::Number(-6)),
        _ => section.get("format").check(DatePattern::joda(name)).map(Format::Pattern),
    };
    Some(Box::new(ParseTime {
        formats: names.iter().map(read).collect::<Option<_>>()?,
        failure: format!("the header {header:?} is not a time in {}", names.join(" or ")),
        header,
        to: to.unwrap_or("timestamp".into()),
        zone: timezone.unwrap_or_else(Zone::utc),
    }))
}

impl Interceptor for ParseTime {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let Some(text) = event.headers.get(&self.header).map(str::trim) else { return Ok(()) };
        let read = |format: &Format| match format {
            Format::Rfc3339 => text.parse().ok().map(jiff::Timestamp::as_millisecond),
            Format::Number(places) => {
                Some(Decimal::parse(text)?.shifted(*places)?.0).filter(|millis| *millis <= MAX_MILLIS)
            }
            Format::Pattern(pattern) => pattern.parse(text, &self.zone, context.now).ok(),
        };
        let millis = self.formats.iter().find_map(read).ok_or_else(|| Stop::fail(&self.failure))?;
        event.headers.set(&self.to, context.keep_number(millis));
        Ok(())
    }

    fn is_quick(&self) -> bool {
        true
    }
}
