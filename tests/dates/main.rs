//! Date patterns, through the API that the extractor and `convertTimestamp` use.

mod differences;
mod java;
mod loading;
mod properties;

use jiff::Timestamp;
use millrace::java::date::{DatePattern, Locale, Zone};

/// 2027-01-02T10:40:00Z
const NOW: i64 = 1_798_886_400_000;

fn joda(pattern: &str) -> DatePattern {
    DatePattern::joda(pattern).unwrap()
}

fn simple(pattern: &str) -> DatePattern {
    DatePattern::simple(pattern, Locale::root()).unwrap()
}

fn localized(pattern: &str, locale: &str) -> DatePattern {
    DatePattern::simple(pattern, locale.parse().unwrap()).unwrap()
}

fn zone(name: &str) -> Zone {
    name.parse().unwrap()
}

fn millis(instant: &str) -> i64 {
    instant.parse::<Timestamp>().unwrap().as_millisecond()
}

/// The instant in RFC 3339, or the cause of the failure.
fn read_in(pattern: &DatePattern, text: &str, zone_name: &str) -> String {
    match pattern.parse(text, &zone(zone_name), NOW) {
        Ok(millis) => Timestamp::from_millisecond(millis).unwrap().to_string(),
        Err(error) => error.to_string().split_once("\": ").unwrap().1.to_owned(),
    }
}

fn read(pattern: &DatePattern, text: &str) -> String {
    read_in(pattern, text, "UTC")
}

fn write(pattern: &DatePattern, millis: i64, zone_name: &str) -> String {
    let mut text = String::new();
    pattern.format(millis, &zone(zone_name), &mut text).unwrap();
    text
}
