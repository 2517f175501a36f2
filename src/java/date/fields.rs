//! Finds the instant that a date's fields name.

use std::ops::RangeInclusive;

use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::Layout;
use super::error::Cause;
use super::pattern::{Dialect, Field};
use super::week::{self, WeekRule};
use super::zone_names::Named;

const EPOCH: DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const HOUR_SECONDS: i32 = 3600;

pub(super) struct Fields<'z> {
    values: [i32; Field::COUNT],
    /// One bit for each field that was read.
    present: u32,
    joda: bool,
    weeks: WeekRule,
    /// In seconds. It outranks `zone`.
    pub offset: Option<i32>,
    pub zone: Named<'z>,
}

pub(super) fn year_of(millis: i64) -> Result<i32, Cause> {
    let instant = Timestamp::from_millisecond(millis).map_err(|_| Cause::OutOfRange)?;
    Ok(Offset::UTC.to_datetime(instant).year().into())
}

impl<'z> Fields<'z> {
    pub fn new(layout: &Layout, rules: &'z TimeZone) -> Self {
        let joda = layout.dialect == Dialect::Joda;
        let weeks = if joda { WeekRule::ISO } else { layout.locale.weeks() };
        Self { values: [0; Field::COUNT], present: 0, joda, weeks, offset: None, zone: Named { rules, daylight: None } }
    }

    pub fn set(&mut self, field: Field, value: i32) {
        self.values[field as usize] = value;
        self.present |= 1 << field as u32;
    }

    fn has(&self, field: Field) -> bool {
        self.present & 1 << field as u32 != 0
    }

    fn get(&self, field: Field) -> Option<i32> {
        self.has(field).then(|| self.values[field as usize])
    }

    fn within(&self, field: Field, range: RangeInclusive<i32>, what: &'static str) -> Result<Option<i32>, Cause> {
        match self.get(field) {
            Some(value) if !range.contains(&value) => Err(Cause::NoSuch(what)),
            value => Ok(value),
        }
    }

    pub fn instant(&self, now_millis: i64) -> Result<i64, Cause> {
        let time = self.time_of_day()?;
        let date = match self.year()? {
            Some(year) => self.checked_date(year)?,
            None if [Field::Month, Field::Day, Field::DayOfYear, Field::Week].iter().any(|&it| self.has(it)) => {
                self.nearest_date(time, now_millis)?
            }
            None => self.date(1970)?,
        };
        let local = local_millis(date, time);
        Ok(local - i64::from(self.offset_at(local)?) * 1000)
    }

    /// In milliseconds.
    fn time_of_day(&self) -> Result<i32, Cause> {
        let minute = self.within(Field::Minute, 0..=59, "minute")?.unwrap_or(0);
        // SimpleDateFormat's leniency is kept for the two times that need it: a leap second, and 24:00 as a day's end.
        let last_second = if !self.joda && minute == 59 { 60 } else { 59 };
        let second = self.within(Field::Second, 0..=last_second, "second")?.unwrap_or(0);
        let within_hour = (minute * 60 + second) * 1000 + self.get(Field::Millisecond).unwrap_or(0);
        let last_hour = if !self.joda && within_hour == 0 { 24 } else { 23 };
        Ok(self.hour(last_hour)? * HOUR_SECONDS * 1000 + within_hour)
    }

    fn hour(&self, last_hour: i32) -> Result<i32, Cause> {
        let lowest = i32::from(self.joda);
        if let Some(hour) = self.within(Field::Hour0To23, 0..=last_hour, "hour")? {
            return Ok(hour);
        }
        if let Some(hour) = self.within(Field::Hour1To24, lowest..=24, "hour")? {
            return Ok(hour % 24);
        }
        let half_day = self.get(Field::HalfDay);
        let highest = |strict| if self.joda || half_day.is_some() { strict } else { last_hour };
        let hour = self.within(Field::Hour1To12, lowest..=highest(12), "hour")?;
        let hour = hour.or(self.within(Field::Hour0To11, 0..=highest(11), "hour")?).unwrap_or(0);
        // With no AM or PM to say otherwise, 12 is noon.
        Ok(half_day.map_or(hour, |half| hour % 12 + half * 12))
    }

    fn year(&self) -> Result<Option<i32>, Cause> {
        let (calendar, by_week) = (self.get(Field::Year), self.get(Field::WeekYear));
        let mut year = if self.counts_weeks() { by_week.or(calendar) } else { calendar.or(by_week) };
        if let Some(century) = self.get(Field::Century) {
            year = Some(century * 100 + year.unwrap_or(0) % 100);
        }
        match year {
            Some(0) if !self.joda => Err(Cause::NoSuch("year")),
            Some(year) if self.get(Field::Era) == Some(0) => Ok(Some(1 - year)),
            year => Ok(year),
        }
    }

    /// Whether the day is given by a week of the year. A week year beside a month, as in `YYYY-MM-dd`, is not that.
    fn counts_weeks(&self) -> bool {
        let by_week = self.has(Field::Week) || self.has(Field::WeekYear) && !self.has(Field::Month);
        by_week && !self.has(Field::Day) && !self.has(Field::DayOfYear)
    }

    /// `SimpleDateFormat` ignores a weekday that contradicts the date. Joda would move the date to it.
    fn checked_date(&self, year: i32) -> Result<Date, Cause> {
        let date = self.date(year)?;
        match self.get(Field::Weekday) {
            Some(weekday) if self.joda && weekday != week::weekday(date) => Err(Cause::WrongWeekday),
            _ => Ok(date),
        }
    }

    fn date(&self, year: i32) -> Result<Date, Cause> {
        let year = i16::try_from(year).ok().filter(|year| (-9999..=9999).contains(year)).ok_or(Cause::OutOfRange)?;
        let month = self.within(Field::Month, 1..=12, "month")?.unwrap_or(1) as i8;
        let weekday = self.within(Field::Weekday, 1..=7, "day of the week")?;
        let first_of = |month| Date::new(year, month, 1).map_err(|_| Cause::OutOfRange);
        if let Some(day) = self.within(Field::Day, 1..=31, "day in that month")?
            && (self.has(Field::Month) || !self.has(Field::DayOfYear))
        {
            return Date::new(year, month, day as i8).map_err(|_| Cause::NoSuch("day in that month"));
        }
        if let Some(day) = self.get(Field::DayOfYear) {
            let date = week::add_days(first_of(1)?, day - 1);
            return date.filter(|date| date.year() == year).ok_or(Cause::NoSuch("day in that year"));
        }
        if self.counts_weeks() {
            let week = self.get(Field::Week).unwrap_or(1);
            let date = self.weeks.day(first_of(1)?, week, weekday.unwrap_or(self.weeks.first_day));
            let in_year = |&date: &Date| self.weeks.year_and_week(date) == Some((year.into(), week));
            return date.filter(in_year).ok_or(Cause::NoSuch("week in that year"));
        }
        self.day_in_month(first_of(month)?, weekday).ok_or(Cause::NoSuch("week in that month"))
    }

    /// The day of a date that gives no more than a week of the month and a weekday.
    fn day_in_month(&self, first: Date, weekday: Option<i32>) -> Option<Date> {
        let day = weekday.unwrap_or(self.weeks.first_day);
        if let Some(week) = self.get(Field::WeekOfMonth) {
            return self.weeks.day(first, week, day).filter(|_| week <= 6);
        }
        match (self.get(Field::WeekdayInMonth), weekday) {
            (None, None) => Some(first),
            (nth, _) => week::add_days(first, (day - week::weekday(first)).rem_euclid(7) + (nth.unwrap_or(1) - 1) * 7)
                .filter(|date| date.first_of_month() == first),
        }
    }

    fn nearest_date(&self, time: i32, now_millis: i64) -> Result<Date, Cause> {
        let this_year = year_of(now_millis)?;
        let offset = self.offset.unwrap_or_else(|| offset_info(self.zone.rules, now_millis).0);
        let local_now = now_millis + i64::from(offset) * 1000;
        let distance = |&date: &Date| local_millis(date, time).abs_diff(local_now);
        let nearest = |reach: i32| {
            (this_year - reach..=this_year + reach).filter_map(|year| self.date(year).ok()).min_by_key(distance)
        };
        // 29 February, day 366 and week 53 can be years away.
        match nearest(1).filter(|date| distance(date) < 366 * 86_400_000).or_else(|| nearest(4)) {
            Some(date) => Ok(date),
            None => self.date(this_year),
        }
    }

    /// The offset, in seconds, of clocks that show `local`.
    fn offset_at(&self, local: i64) -> Result<i32, Cause> {
        if let Some(offset) = self.offset {
            return Ok(offset);
        }
        let Named { rules, daylight } = self.zone;
        let clock = EPOCH.checked_add(SignedDuration::from_millis(local)).map_err(|_| Cause::OutOfRange)?;
        let offset = match rules.to_ambiguous_timestamp(clock).offset() {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { .. } if self.joda => return Err(Cause::Gap),
            AmbiguousOffset::Gap { before, after } => {
                return Ok(if daylight == Some(true) { after } else { before }.seconds());
            }
            // Unless a name says which of the two is meant, Joda takes the first and SimpleDateFormat the second.
            AmbiguousOffset::Fold { before, .. } if daylight.unwrap_or(self.joda) => before,
            AmbiguousOffset::Fold { after, .. } => after,
        }
        .seconds();
        // To Joda, PST in July is just the Pacific zone. To SimpleDateFormat it is standard time.
        Ok(match daylight {
            Some(named) if !self.joda => {
                let (_, actual) = offset_info(rules, local - i64::from(offset) * 1000);
                offset + (i32::from(named) - i32::from(actual)) * HOUR_SECONDS
            }
            _ => offset,
        })
    }
}

fn local_millis(date: Date, time: i32) -> i64 {
    date.duration_since(EPOCH.date()).as_secs() * 1000 + i64::from(time)
}

/// A zone's offset in seconds at an instant, and whether that is daylight time.
fn offset_info(rules: &TimeZone, millis: i64) -> (i32, bool) {
    let limit = if millis < 0 { Timestamp::MIN } else { Timestamp::MAX };
    let info = rules.to_offset_info(Timestamp::from_millisecond(millis).unwrap_or(limit));
    (info.offset().seconds(), info.dst().is_dst())
}
