use jiff::Span;
use jiff::civil::Date;

/// How a country numbers weeks. Days of the week run from 1, Monday, to 7.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct WeekRule {
    pub first_day: i32,
    /// How many of its days week 1 must have inside the year or month.
    pub fewest_days: i32,
}

impl WeekRule {
    pub const ISO: Self = Self { first_day: 1, fewest_days: 4 };

    /// How many days into its week a weekday is.
    pub fn days_into_week(self, weekday: i32) -> i32 {
        (weekday - self.first_day).rem_euclid(7)
    }

    /// The days from `start`, the first of a year or month, to the start of its week 1.
    fn lead(self, start: Date) -> i32 {
        let before = self.days_into_week(weekday(start));
        if 7 - before >= self.fewest_days { -before } else { 7 - before }
    }

    /// A day of a week of the year or month that begins on `start`.
    pub fn day(self, start: Date, week: i32, weekday: i32) -> Option<Date> {
        add_days(start, self.lead(start) + (week - 1) * 7 + self.days_into_week(weekday))
    }

    /// The year that a date's week belongs to, and the week's number.
    pub fn year_and_week(self, date: Date) -> Option<(i32, i32)> {
        // A week belongs to the year that has its last `fewest_days` days.
        let deciding = add_days(date, 7 - self.fewest_days - self.days_into_week(weekday(date)))?;
        Some((deciding.year().into(), (i32::from(deciding.day_of_year()) - 1) / 7 + 1))
    }

    /// 0 for the days before week 1.
    pub fn week_of_month(self, date: Date) -> i32 {
        (i32::from(date.day()) - 1 - self.lead(date.first_of_month())).div_euclid(7) + 1
    }
}

pub(super) fn weekday(date: Date) -> i32 {
    date.weekday().to_monday_one_offset().into()
}

pub(super) fn add_days(date: Date, days: i32) -> Option<Date> {
    date.checked_add(Span::new().try_days(days).ok()?).ok()
}
