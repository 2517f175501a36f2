//! The deliberate differences from Java that `docs/reference/dates.md` lists.

use super::*;

fn both(pattern: &str) -> [DatePattern; 2] {
    [joda(pattern), simple(pattern)]
}

#[test]
fn twelve_is_noon_unless_am_says_otherwise() {
    for pattern in both("hh:mm") {
        assert_eq!(read(&pattern, "12:30"), "1970-01-01T12:30:00Z");
    }
    for pattern in both("hh:mm a") {
        assert_eq!(read(&pattern, "12:30 AM"), "1970-01-01T00:30:00Z");
        assert_eq!(read(&pattern, "13:30 PM"), "there is no such hour");
    }
    assert_eq!(read(&simple("hh:mm"), "15:30"), "1970-01-01T15:30:00Z");
}

#[test]
fn fractions_are_fractions() {
    assert_eq!(read(&simple("s.SSS"), "1.5"), "1970-01-01T00:00:01.5Z");
    assert_eq!(read(&simple("s.SSS"), "1.123987654321"), "1970-01-01T00:00:01.123Z");
    assert_eq!(write(&simple("s.S|s.SSS|s.SSSSSS"), 1005, "UTC"), "1.005|1.005|1.005000");
    assert_eq!(write(&simple("s.S|s.SSS|s.SSSSSS"), 1000, "UTC"), "1.0|1.000|1.000000");
}

#[test]
fn impossible_dates_fail() {
    for (pattern, text, what) in [
        ("yyyy-MM-dd", "2023-02-29", "day in that month"),
        ("yyyy-MM-dd", "2023-04-00", "day in that month"),
        ("yyyy-MM-dd", "2023-13-01", "month"),
        ("yyyy-DDD", "2023-366", "day in that year"),
        ("yyyy-ww", "2021-53", "week in that year"),
        ("HH:mm:ss", "24:00:01", "hour"),
        ("HH:mm:ss", "10:60:00", "minute"),
        ("HH:mm:ss", "10:00:60", "second"),
    ] {
        for pattern in both(pattern) {
            assert_eq!(read(&pattern, text), format!("there is no such {what}"), "{text}");
        }
    }
}

#[test]
fn a_date_without_a_year_is_the_nearest_to_now() {
    for pattern in both("MMM d HH:mm:ss") {
        assert_eq!(read(&pattern, "Dec 31 23:59:58"), "2026-12-31T23:59:58Z");
        assert_eq!(read(&pattern, "Jan  3 00:00:00"), "2027-01-03T00:00:00Z");
        assert_eq!(read(&pattern, "Jul  1 00:00:00"), "2027-07-01T00:00:00Z");
        assert_eq!(read(&pattern, "Jul  5 00:00:00"), "2026-07-05T00:00:00Z");
        assert_eq!(read(&pattern, "Feb 29 06:07:08"), "2028-02-29T06:07:08Z");
        assert_eq!(read(&pattern, "Feb 30 06:07:08"), "there is no such day in that month");
        assert_eq!(read_in(&pattern, "Jan  1 00:30:00", "Asia/Tokyo"), "2026-12-31T15:30:00Z");
    }
}

#[test]
fn a_wrong_weekday_never_moves_the_date() {
    let (pattern, text) = ("EEE yyyy-MM-dd", "Mon 2022-04-05");
    assert_eq!(read(&joda(pattern), text), "the date falls on another day of the week");
    assert_eq!(read(&simple(pattern), text), "2022-04-05T00:00:00Z");
}

#[test]
fn a_week_year_beside_a_month_is_read_as_the_calendar_year() {
    assert_eq!(read(&simple("YYYY-MM-dd"), "2022-04-05"), "2022-04-05T00:00:00Z");
    assert_eq!(read(&joda("xxxx-MM-dd"), "2024-12-30"), "2024-12-30T00:00:00Z");
}

#[test]
fn a_zone_name_has_its_true_offset() {
    for (name, expected) in [
        ("EDT", "16:00"),
        ("CDT", "17:00"),
        ("MDT", "18:00"),
        ("MST", "19:00"),
        ("Eastern Standard Time", "17:00"),
        ("Central European Summer Time", "10:00"),
        ("ACST", "02:30"),
        ("IDT", "09:00"),
        ("WAT", "11:00"),
        ("GMT+1", "11:00"),
        ("GMT+0530", "06:30"),
    ] {
        let actual = read(&simple("yyyy-MM-dd HH z"), &format!("2012-08-25 12 {name}"));
        assert_eq!(actual, format!("2012-08-25T{expected}:00Z"), "{name}");
    }
}

#[test]
fn a_zone_name_settles_a_repeated_hour() {
    for pattern in both("yyyy-MM-dd HH:mm z") {
        assert_eq!(read(&pattern, "2021-11-07 01:30 PDT"), "2021-11-07T08:30:00Z");
        assert_eq!(read(&pattern, "2021-11-07 01:30 PST"), "2021-11-07T09:30:00Z");
    }
}

#[test]
fn names_are_read_as_any_version_of_java_spells_them() {
    for (locale, text) in
        [("", "5 September 2022"), ("en_GB", "5 Sep 2022"), ("de", "5 SEPT 2022"), ("ru", "5 СЕНТ. 2022")]
    {
        assert_eq!(read(&localized("d MMM yyyy", locale), text), "2022-09-05T00:00:00Z", "{text}");
    }
}

#[test]
fn the_calendar_is_gregorian_throughout_and_ends_in_9999() {
    assert_eq!(simple("yyyy-MM-dd").parse("0001-01-01", &Zone::utc(), NOW), Ok(-62_135_596_800_000));
    assert_eq!(read(&simple("yyyy"), "10000"), "it is outside the years -9999 to 9999");
    let mut text = String::new();
    assert!(simple("yyyy").format(1_650_000_000_000_000, &Zone::utc(), &mut text).is_err());
    assert_eq!(text, "");
}
