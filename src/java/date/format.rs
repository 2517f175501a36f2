//! Writes an instant as `SimpleDateFormat` does.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::error::Cause;
use super::pattern::{Field, Item, Number};
use super::week::{self, WeekRule};
use super::{Layout, Zone, offset};

pub(super) fn write(layout: &Layout, millis: i64, zone: &Zone, out: &mut String) -> Result<(), Cause> {
    let instant = Timestamp::from_millisecond(millis).map_err(|_| Cause::OutOfRange)?;
    let info = zone.rules.to_offset_info(instant);
    let (clock, seconds) = (info.offset().to_datetime(instant), info.offset().seconds());
    let value = |field| value(field, clock, layout.locale.weeks());
    for item in &layout.items {
        match *item {
            Item::Literal(literal) => out.push(literal),
            Item::Number(Number { field, width, .. }) => number(field, value(field), width, out),
            Item::Name { field, long, standalone } => {
                out.push_str(layout.locale.names(field).of(value(field), long, standalone));
            }
            Item::ZoneName { long } => match zone.names {
                Some(names) => out.push_str(names.name(info.dst().is_dst(), long, layout.locale)),
                None => {
                    out.push_str("GMT");
                    offset::write(seconds, 3, out);
                }
            },
            Item::Offset => offset::write(seconds, 2, out),
            Item::IsoOffset { .. } if seconds == 0 => out.push('Z'),
            Item::IsoOffset { width } => offset::write(seconds, width, out),
            Item::ZoneId => out.push_str(zone.name()),
        }
    }
    Ok(())
}

fn value(field: Field, clock: DateTime, weeks: WeekRule) -> i32 {
    let (year, hour) = (i32::from(clock.year()), i32::from(clock.hour()));
    let of_era = |year: i32| if year > 0 { year } else { 1 - year };
    // Only the week that runs into the year 10000 has no date to decide it.
    let year_and_week = || weeks.year_and_week(clock.date()).unwrap_or((year + 1, 1));
    match field {
        Field::Era => (year > 0).into(),
        Field::Century => of_era(year) / 100,
        Field::Year => of_era(year),
        Field::WeekYear => of_era(year_and_week().0),
        Field::Month => clock.month().into(),
        Field::Week => year_and_week().1,
        Field::WeekOfMonth => weeks.week_of_month(clock.date()),
        Field::DayOfYear => clock.day_of_year().into(),
        Field::Day => clock.day().into(),
        Field::WeekdayInMonth => (i32::from(clock.day()) + 6) / 7,
        Field::Weekday => week::weekday(clock.date()),
        Field::HalfDay => hour / 12,
        Field::Hour0To23 => hour,
        Field::Hour1To24 => (hour + 23) % 24 + 1,
        Field::Hour0To11 => hour % 12,
        Field::Hour1To12 => (hour + 11) % 12 + 1,
        Field::Minute => clock.minute().into(),
        Field::Second => clock.second().into(),
        Field::Millisecond => clock.millisecond().into(),
    }
}

fn number(field: Field, value: i32, width: usize, out: &mut String) {
    match field {
        Field::Year | Field::WeekYear if width == 2 => padded(value % 100, 2, out),
        // A fraction, where Java writes a count: 5 ms is .005 and .005000, never .5 or .000005.
        Field::Millisecond if value > 0 => {
            padded(value, 3, out);
            out.extend(std::iter::repeat_n('0', width.saturating_sub(3)));
        }
        _ => padded(value, width, out),
    }
}

pub(super) fn padded(value: i32, width: usize, out: &mut String) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}
