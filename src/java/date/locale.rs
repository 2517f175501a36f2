use std::fmt;
use std::str::FromStr;
use std::sync::{LazyLock, OnceLock};

use super::pattern::Field;
use super::spellings::Spellings;
use super::week::WeekRule;

/// The language of month and day names, and the way weeks are counted: `en_US`, `de`, `fr-FR`. The default is Java's
/// root locale, whose names are English.
#[derive(Clone, Copy)]
pub struct Locale(&'static Entry);

struct Entry {
    id: &'static str,
    weeks: WeekRule,
    /// The lines of `locales.txt` that hold its names.
    block: &'static str,
    names: OnceLock<[Names; 4]>,
}

/// The names of one field's values.
pub(super) struct Names {
    /// Short, long, short standing alone, long standing alone.
    written: [Vec<&'static str>; 4],
    pub spellings: Spellings<i32>,
    first_value: i32,
}

static LOCALES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let blocks = include_str!("locales.txt").split("\n\n").skip(1).filter_map(|block| block.split_once('\n'));
    let entry = |head: &'static str, block| {
        let mut parts = head.split(':');
        let id = parts.next()?;
        let weeks = WeekRule { first_day: parts.next()?.parse().ok()?, fewest_days: parts.next()?.parse().ok()? };
        Some(Entry { id, weeks, block, names: OnceLock::new() })
    };
    blocks.flat_map(|(heads, block)| heads.split(' ').filter_map(move |head| entry(head, block))).collect()
});

impl Locale {
    pub fn root() -> Self {
        Self::find("root").expect("the table has the root locale")
    }

    pub fn english() -> Self {
        Self::find("en").expect("the table has English")
    }

    fn find(id: &str) -> Option<Self> {
        LOCALES.iter().find(|entry| entry.id.eq_ignore_ascii_case(id)).map(Self)
    }

    pub fn name(self) -> &'static str {
        self.0.id
    }

    pub(super) fn is_root(self) -> bool {
        self.0.id == "root"
    }

    pub(super) fn is_english(self) -> bool {
        self.is_root() || self.0.id.starts_with("en")
    }

    pub(super) fn weeks(self) -> WeekRule {
        self.0.weeks
    }

    pub(super) fn names(self, field: Field) -> &'static Names {
        let [months, weekdays, half_days, eras] = self.0.names.get_or_init(|| {
            [
                self.collect(["MMM", "MMMM", "LLL", "LLLL"], 1),
                self.collect(["EEE", "EEEE", "EEE", "EEEE"], 1),
                self.collect(["a"; 4], 0),
                self.collect(["G"; 4], 0),
            ]
        });
        match field {
            Field::Month => months,
            Field::Weekday => weekdays,
            Field::HalfDay => half_days,
            _ => eras,
        }
    }

    fn line(self, letters: &str) -> Option<Vec<&'static str>> {
        let names = self.0.block.lines().find_map(|line| line.strip_prefix(letters)?.strip_prefix(' '));
        names.map(|names| names.split('|').collect())
    }

    fn collect(self, lines: [&str; 4], first_value: i32) -> Names {
        let lists = |locale: Self| {
            lines.map(|it| locale.line(it).or_else(|| locale.line(&it.replace('L', "M"))).unwrap_or_default())
        };
        let written = lists(self);
        // Java's versions differ on "January" and "Sep" in English locales, so all of those read both.
        let common = [Self::english(), Self::root()].into_iter().filter(|_| self.is_english()).flat_map(lists);
        let names = written.clone().into_iter().chain(common).flat_map(|list| list.into_iter().zip(first_value..));
        // They also differ on the dot after an abbreviation.
        let spellings =
            Spellings::new(names.flat_map(|(name, value)| [(name, value), (name.trim_end_matches('.'), value)]));
        Names { written, spellings, first_value }
    }
}

impl Names {
    pub fn of(&self, value: i32, long: bool, standalone: bool) -> &'static str {
        self.written[usize::from(long) + 2 * usize::from(standalone)][(value - self.first_value) as usize]
    }
}

impl Default for Locale {
    fn default() -> Self {
        Self::root()
    }
}

impl PartialEq for Locale {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl Eq for Locale {}

impl fmt::Debug for Locale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Locale {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().replace('-', "_");
        Self::find(if id.is_empty() { "root" } else { &id }).ok_or_else(|| {
            let mut known: Vec<_> = LOCALES.iter().map(|entry| entry.id).collect();
            known.sort_unstable();
            format!("the locale {text:?} is not supported; these are: {}", known.join(", "))
        })
    }
}

crate::options::text_option!(Locale, "A locale, such as en_US or de.");
