use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, LazyLock, OnceLock};

use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use super::offset;
use super::zone_names::{self, ZoneNames};
use crate::process::machine;

/// A time zone: an id such as `Europe/Oslo`, one of Java's short ids such as `PST`, or an offset such as `GMT+1`.
#[derive(Clone)]
pub struct Zone {
    name: Arc<str>,
    pub(super) rules: TimeZone,
    pub(super) names: Option<&'static ZoneNames>,
}

/// The ids that Java has beside the database's.
const SHORT_IDS: [(&str, &str); 27] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
    ("UT", "UTC"),
    ("Z", "UTC"),
];

type LazyRules = OnceLock<Option<TimeZone>>;

/// The database that is compiled in, so that a result does not depend on the machine. A zone loads on first use.
static DATABASE: LazyLock<BTreeMap<Box<[u8]>, LazyRules>> = LazyLock::new(|| {
    TimeZoneDatabase::bundled().available().map(|id| (id.as_str().as_bytes().into(), OnceLock::new())).collect()
});

/// The rules of the zone with exactly this id.
pub(super) fn rules(id: &[u8]) -> Option<&'static TimeZone> {
    DATABASE.get(id)?.get_or_init(|| TimeZoneDatabase::bundled().get(str::from_utf8(id).ok()?).ok()).as_ref()
}

/// The zone with the longest id that `text` starts with, and that id's length.
pub(super) fn read_id(text: &[u8]) -> Option<(&'static TimeZone, usize)> {
    const LONGEST_ID: usize = 40;
    let word = text.iter().take(LONGEST_ID).take_while(|byte| byte.is_ascii_alphanumeric() || b"/_+-".contains(byte));
    (1..=word.count()).rev().find_map(|length| Some((rules(&text[..length])?, length)))
}

impl Zone {
    pub fn utc() -> Self {
        Self::new("UTC", TimeZone::UTC)
    }

    /// The zone that `TZ` names, else the machine's, else UTC. Fails if `TZ` is set to something that is no zone.
    pub fn process() -> Result<Self, String> {
        let variable = machine::pretended().map(|machine| machine.time_zone.into()).or_else(|| std::env::var_os("TZ"));
        Self::from_tz_variable(variable.as_deref().map(|value| value.to_string_lossy()).as_deref())
    }

    pub(super) fn from_tz_variable(value: Option<&str>) -> Result<Self, String> {
        // Java's reading comes first. To it `GMT+1` is east of Greenwich; `UTC+1` it leaves to POSIX, where that is west.
        let for_java = value.map(|value| value.trim_start_matches(':')).filter(|id| !id.starts_with("UTC"));
        if let Some(zone) = for_java.and_then(|id| id.strip_prefix("posix/").unwrap_or(id).parse().ok()) {
            return Ok(zone);
        }
        match (TimeZone::try_system_with_tz_env(value.map(str::as_bytes)), value) {
            (Ok(rules), _) => Ok(match rules.iana_name().and_then(|id| id.parse().ok()) {
                Some(zone) => zone,
                None => Self::new(value.unwrap_or("localtime"), rules),
            }),
            (Err(_), None) => Ok(Self::utc()),
            (Err(_), Some(value)) => Err(format!("the environment variable TZ is wrong: {}", unknown(value))),
        }
    }

    fn new(name: &str, rules: TimeZone) -> Self {
        Self { name: name.into(), names: zone_names::of_zone(name), rules }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    fn from_offset(text: &str) -> Option<Self> {
        let text = text.to_ascii_uppercase();
        let text = ["GMT", "UTC", "UT"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(&text);
        let (seconds, _) =
            offset::loose(text.as_bytes()).filter(|&(seconds, length)| length == text.len() && seconds % 60 == 0)?;
        let mut name = String::from("GMT");
        offset::write(seconds, 3, &mut name);
        Some(Self::new(&name, TimeZone::fixed(Offset::from_seconds(seconds).ok()?)))
    }
}

fn unknown(text: &str) -> String {
    let ids = DATABASE.keys().filter_map(|id| str::from_utf8(id).ok());
    match crate::options::nearest(text, ids) {
        Some(id) => format!("{text:?} is not a time zone; did you mean {id}?"),
        None => format!("{text:?} is not a time zone; write one such as UTC, Europe/Paris or GMT+01:00"),
    }
}

impl FromStr for Zone {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let id = SHORT_IDS.iter().find(|(short, _)| short.eq_ignore_ascii_case(text)).map_or(text, |(_, id)| id);
        match TimeZoneDatabase::bundled().get(id) {
            Ok(rules) if !rules.is_unknown() => Ok(Self::new(rules.iana_name().unwrap_or(id), rules.clone())),
            _ => Self::from_offset(text).ok_or_else(|| unknown(text)),
        }
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Zone {}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

crate::options::text_option!(Zone, "A time zone, such as UTC, Europe/Paris or GMT+01:00.");

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn the_tz_variable_means_what_it_means_to_java() {
        let july = Timestamp::from_second(1_657_886_400).unwrap();
        for (value, hours) in [
            ("Europe/Oslo", 2),
            (":Asia/Tokyo", 9),
            ("posix/Asia/Tokyo", 9),
            ("/nowhere/zoneinfo/Asia/Tokyo", 9),
            ("PST", -7),
            ("GMT+1", 1),
            ("UTC+3", -3),
            ("UTC", 0),
            ("", 0),
            ("CST-8", 8),
            ("CET-1CEST,M3.5.0,M10.5.0/3", 2),
        ] {
            let zone = Zone::from_tz_variable(Some(value)).unwrap();
            assert_eq!(zone.rules.to_offset(july).seconds(), hours * 3600, "{value}");
        }
    }

    #[test]
    fn a_misspelt_tz_variable_is_refused_rather_than_taken_for_utc() {
        let error = Zone::from_tz_variable(Some("Europe/Olso")).unwrap_err();
        assert!(error.contains("TZ") && error.contains("did you mean Europe/Oslo?"), "{error}");
    }
}
