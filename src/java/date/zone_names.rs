//! The English names of zones, such as `CEST` and `Pacific Standard Time`.

use std::sync::{LazyLock, OnceLock};

use jiff::tz::TimeZone;

use super::spellings::{Spellings, starts_with};
use super::{Locale, Zone, zone};

/// The names that some zones share: a row of `zone_names.txt`.
pub(super) struct ZoneNames {
    /// Each for standard time, then for daylight time.
    short: [&'static str; 2],
    long_in_root: [&'static str; 2],
    long_in_english: [&'static str; 2],
    /// Separated by spaces.
    ids: &'static str,
    first_zone: OnceLock<Option<&'static TimeZone>>,
}

/// The zone that a name in a date stands for.
#[derive(Clone, Copy)]
pub(super) struct Named<'z> {
    pub rules: &'z TimeZone,
    /// Whether it is the name for daylight time, if the zone has two.
    pub daylight: Option<bool>,
}

static TABLE: LazyLock<Vec<ZoneNames>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let cells: [&str; 7] = line.split('|').collect::<Vec<_>>().try_into().ok()?;
        let cell_or = |own: usize, root: usize| cells[if cells[own].is_empty() { root } else { own }];
        Some(ZoneNames {
            short: [cells[0], cells[2]],
            long_in_root: [cells[1], cells[3]],
            long_in_english: [cell_or(4, 1), cell_or(5, 3)],
            ids: cells[6],
            first_zone: OnceLock::new(),
        })
    };
    include_str!("zone_names.txt").lines().filter(|line| !line.starts_with('#')).filter_map(row).collect()
});

/// A row, and whether the name is its daylight one, as in [`Named`].
type Meaning = (&'static ZoneNames, Option<bool>);

static SPELLINGS: LazyLock<Spellings<Meaning>> =
    LazyLock::new(|| Spellings::new(TABLE.iter().flat_map(ZoneNames::meanings)));

pub(super) fn of_zone(id: &str) -> Option<&'static ZoneNames> {
    TABLE.iter().find(|row| row.ids.split(' ').any(|known| known == id))
}

impl ZoneNames {
    pub fn name(&self, daylight: bool, long: bool, locale: Locale) -> &'static str {
        let names = match (long, locale.is_root()) {
            (false, _) => self.short,
            (true, true) => self.long_in_root,
            (true, false) => self.long_in_english,
        };
        names[usize::from(daylight)]
    }

    fn meanings(&'static self) -> impl Iterator<Item = (&'static str, Meaning)> {
        [self.short, self.long_in_root, self.long_in_english].into_iter().flat_map(move |[standard, daylight]| {
            let differ = standard != daylight;
            [(standard, (self, differ.then_some(false))), (daylight, (self, differ.then_some(true)))]
        })
    }
}

/// Reads a name as `SimpleDateFormat` does: where zones share it, `zone` is meant if it is one of them, else the first.
pub(super) fn read<'z>(text: &[u8], zone: &'z Zone, locale: Locale) -> Option<(Named<'z>, usize)> {
    let ((row, daylight), length) = SPELLINGS.read(text)?;
    let is_that_name = |&(name, _): &(&str, _)| name.len() == length && starts_with(text, name);
    if let Some((_, (_, daylight))) = zone.names.and_then(|own| own.meanings().find(is_that_name)) {
        return Some((Named { rules: &zone.rules, daylight }, length));
    }
    if let Some((id, daylight)) = regional(&text[..length], locale) {
        return Some((Named { rules: zone::rules(id.as_bytes())?, daylight: Some(daylight) }, length));
    }
    let rules = (*row.first_zone.get_or_init(|| row.ids.split(' ').find_map(|id| zone::rules(id.as_bytes()))))?;
    Some((Named { rules, daylight }, length))
}

/// The shared names that Java, outside the root locale, gives to another zone than the table's first.
fn regional(name: &[u8], locale: Locale) -> Option<(&'static str, bool)> {
    let name = <[u8; 3]>::try_from(name).ok()?.map(|letter| letter.to_ascii_uppercase());
    let british = locale.name().starts_with("en_") && !matches!(locale.name(), "en_US" | "en_CA");
    match (&name, locale.name()) {
        (b"ADT", _) => Some(("America/Halifax", true)),
        (_, "root") | (b"IST", "en_IN" | "es_MX") => None,
        (b"IST", "en_IE") => Some(("Europe/Dublin", true)),
        (b"IST", _) => Some(("Asia/Jerusalem", false)),
        (b"CST", id) if british || id == "fr_CA" => Some(("Asia/Shanghai", false)),
        (b"AST", _) if !british => Some(("America/Halifax", false)),
        (b"AMT", _) => Some(("Asia/Yerevan", false)),
        _ => None,
    }
}

/// Reads one of the few names that Joda knows.
pub(super) fn read_joda(text: &[u8]) -> Option<(Named<'static>, usize)> {
    let (id, daylight, length) = match text {
        [b'U', b'T', b'C', ..] | [b'G', b'M', b'T', ..] => ("UTC", false, 3),
        [b'U', b'T', ..] => ("UTC", false, 2),
        [region, season @ (b'S' | b'D'), b'T', ..] => {
            let id = match region {
                b'E' => "America/New_York",
                b'C' => "America/Chicago",
                b'M' => "America/Denver",
                b'P' => "America/Los_Angeles",
                _ => return None,
            };
            (id, *season == b'D', 3)
        }
        _ => return None,
    };
    Some((Named { rules: zone::rules(id.as_bytes())?, daylight: Some(daylight) }, length))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_loaded_and_has_a_zone_in_the_database() {
        assert_eq!(TABLE.len(), include_str!("zone_names.txt").lines().filter(|line| !line.starts_with('#')).count());
        for row in TABLE.iter() {
            assert!(row.ids.split(' ').any(|id| zone::rules(id.as_bytes()).is_some()), "{}", row.ids);
        }
    }
}
