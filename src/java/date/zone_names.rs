//! The English names of zones, such as `CEST` and `Pacific Standard Time`.

use std::sync::LazyLock;

use jiff::tz::TimeZone;

use super::locale::starts_with;
use super::zone::{self, Zone};

/// The names that some zones share.
#[derive(Debug)]
pub(super) struct ZoneNames {
    /// Short and long for standard time, then for daylight time.
    names: [&'static str; 4],
    /// Separated by spaces.
    ids: &'static str,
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
        let mut cells = line.split('|');
        Some(ZoneNames { names: [cells.next()?, cells.next()?, cells.next()?, cells.next()?], ids: cells.next()? })
    };
    include_str!("zone_names.txt").lines().filter(|line| !line.starts_with('#')).filter_map(row).collect()
});

/// The rows that have a name starting with each letter.
static BY_INITIAL: LazyLock<[Vec<&ZoneNames>; 26]> = LazyLock::new(|| {
    std::array::from_fn(|letter| {
        let has_initial = |row: &&ZoneNames| row.names.iter().any(|name| initial(name.as_bytes()) == Some(letter));
        TABLE.iter().filter(has_initial).collect()
    })
});

fn initial(text: &[u8]) -> Option<usize> {
    text.first().filter(|byte| byte.is_ascii_alphabetic()).map(|byte| usize::from(byte.to_ascii_lowercase() - b'a'))
}

pub(super) fn of_zone(id: &str) -> Option<&'static ZoneNames> {
    TABLE.iter().find(|row| row.ids.split(' ').any(|known| known == id))
}

impl ZoneNames {
    pub fn name(&self, daylight: bool, long: bool) -> &'static str {
        self.names[2 * usize::from(daylight) + usize::from(long)]
    }

    /// The length of the longest of these names that `text` starts with, and whether it means daylight time.
    fn read(&self, text: &[u8]) -> Option<(usize, Option<bool>)> {
        let index = (0..4).filter(|&it| starts_with(text, self.names[it])).max_by_key(|&it| self.names[it].len())?;
        Some((self.names[index].len(), (self.names[index] != self.names[index ^ 2]).then_some(index >= 2)))
    }
}

/// Reads a name as `SimpleDateFormat` does: where zones share it, `zone` is meant if it is one of them, else the first.
pub(super) fn read<'z>(text: &[u8], zone: &'z Zone) -> Option<(Named<'z>, usize)> {
    let ends_word = |&(length, _): &(usize, _)| !text.get(length).is_some_and(u8::is_ascii_alphabetic);
    if let Some((length, daylight)) = zone.names.and_then(|names| names.read(text)).filter(ends_word) {
        return Some((Named { rules: &zone.rules, daylight }, length));
    }
    BY_INITIAL[initial(text)?].iter().find_map(|row| {
        let (length, daylight) = row.read(text).filter(ends_word)?;
        let rules = row.ids.split(' ').find_map(|id| zone::rules(id.as_bytes()))?;
        Some((Named { rules, daylight }, length))
    })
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
