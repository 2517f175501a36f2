//! What means the same as in Joda-Time 2.9.9 and Java 17.

use millrace::java::date::{DEFAULT_INPUT_FORMATS, DEFAULT_OUTPUT_FORMAT};

use super::*;

#[test]
fn recorded_results_of_java_are_reproduced() {
    let rows: Vec<_> = include_str!("recorded.tsv").lines().filter(|line| !line.starts_with('#')).collect();
    assert!(rows.len() > 500);
    for row in rows {
        let [kind, pattern, locale, zone_name, input, expected] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("malformed: {row}");
        };
        let pattern = if kind == "joda" { joda(pattern) } else { localized(pattern, locale) };
        let actual = match kind {
            "format" => write(&pattern, input.parse().unwrap(), zone_name),
            _ => pattern.parse(input, &zone(zone_name), NOW).map_or("fails".to_owned(), |millis| millis.to_string()),
        };
        assert_eq!(actual, expected, "{row}");
    }
}

#[test]
fn an_access_log_date_is_read_in_both_dialects_and_written_back() {
    let (pattern, text) = ("dd/MMM/yyyy:HH:mm:ss Z", "07/Nov/2021:23:15:09 -0330");
    assert_eq!(read(&joda(pattern), text), "2021-11-08T02:45:09Z");
    assert_eq!(read(&simple(pattern), text), "2021-11-08T02:45:09Z");
    assert_eq!(write(&simple(pattern), 1_636_339_509_000, "America/St_Johns"), text);
}

#[test]
fn the_default_formats_cover_iso_and_http_dates() {
    let patterns: Vec<_> = DEFAULT_INPUT_FORMATS.iter().map(|pattern| simple(pattern)).collect();
    for (text, expected) in [
        ("2022-04-05T06:07:08.009Z", "2022-04-05T06:07:08.009Z"),
        ("2022-04-05T06:07:08Z", "2022-04-05T06:07:08.000Z"),
        ("2022-04-05T06:07:08", "2022-04-05T06:07:08.000Z"),
        ("2022-04-05", "2022-04-05T00:00:00.000Z"),
        ("2022-04-05 15:30:00", "2022-04-05T15:30:00.000Z"),
        ("Tue Apr 5 06:07:08 CEST 2022", "2022-04-05T04:07:08.000Z"),
        ("Tue Apr  5 06:07:08 2022", "2022-04-05T06:07:08.000Z"),
        ("Tue, 05-Apr-22 06:07:08 GMT", "2022-04-05T06:07:08.000Z"),
        ("Tue, 05 Apr 2022 06:07:08 GMT", "2022-04-05T06:07:08.000Z"),
    ] {
        let millis = DatePattern::parse_first(&patterns, text, &Zone::utc(), NOW).unwrap();
        assert_eq!(write(&simple(DEFAULT_OUTPUT_FORMAT), millis, "UTC"), expected);
    }
}

#[test]
fn unix_times_are_whole_numbers() {
    assert_eq!(read(&simple("unixTimeInSeconds"), "1650000000"), "2022-04-15T05:20:00Z");
    assert_eq!(read(&simple("unixTimeInMillis"), "-1500"), "1969-12-31T23:59:58.5Z");
    assert_eq!(read(&simple("unixTimeInSeconds"), "1650000000.5"), "expected a whole number at byte 1");
    assert_eq!(write(&simple("unixTimeInSeconds"), 1_650_000_000_999, "Asia/Tokyo"), "1650000000");
    assert_eq!(write(&simple("unixTimeInSeconds"), -1500, "UTC"), "-1");
}

#[test]
fn a_skipped_time_fails_in_joda_and_moves_forward_in_simple_date_format() {
    let (pattern, text) = ("yyyy-MM-dd HH:mm", "2021-03-28 02:30");
    assert_eq!(read_in(&joda(pattern), text, "Europe/Oslo"), "the zone's clocks skipped that time");
    assert_eq!(read_in(&simple(pattern), text, "Europe/Oslo"), "2021-03-28T01:30:00Z");
}

#[test]
fn a_repeated_time_is_the_first_in_joda_and_the_second_in_simple_date_format() {
    let (pattern, text) = ("yyyy-MM-dd HH:mm", "2021-10-31 02:30");
    assert_eq!(read_in(&joda(pattern), text, "Europe/Oslo"), "2021-10-31T00:30:00Z");
    assert_eq!(read_in(&simple(pattern), text, "Europe/Oslo"), "2021-10-31T01:30:00Z");
}

#[test]
fn two_digit_years_move_with_the_clock_in_joda_and_start_in_2000_for_morphlines() {
    assert_eq!(read(&joda("yy"), "46"), "2046-01-01T00:00:00Z");
    assert_eq!(read(&joda("yy"), "47"), "1947-01-01T00:00:00Z");
    assert_eq!(read(&simple("yy"), "94"), "2094-01-01T00:00:00Z");
    assert_eq!(read(&simple("yy"), "1994"), "1994-01-01T00:00:00Z");
}

#[test]
fn a_standard_name_in_summer_is_the_zone_to_joda_and_standard_time_to_simple_date_format() {
    let (pattern, text) = ("yyyy-MM-dd HH z", "2022-07-01 00 PST");
    assert_eq!(read(&joda(pattern), text), "2022-07-01T07:00:00Z");
    assert_eq!(read(&simple(pattern), text), "2022-07-01T08:00:00Z");
}

#[test]
fn a_shared_name_belongs_to_the_configured_zone_and_otherwise_depends_on_the_locale() {
    for (name, locale, zone_name, expected) in [
        ("CST", "", "UTC", "18:00"),
        ("CST", "", "Asia/Shanghai", "04:00"),
        ("CST", "en_GB", "UTC", "04:00"),
        ("IST", "", "UTC", "06:30"),
        ("IST", "en_US", "UTC", "10:00"),
        ("IST", "en_US", "Asia/Kolkata", "06:30"),
        ("IST", "en_IN", "UTC", "06:30"),
        ("IST", "en_IE", "UTC", "11:00"),
        ("AST", "", "UTC", "09:00"),
        ("AST", "de_DE", "UTC", "16:00"),
        ("MEZ", "de_DE", "UTC", "11:00"),
    ] {
        let actual = read_in(&localized("yyyy HH z", locale), &format!("2022 12 {name}"), zone_name);
        assert_eq!(actual, format!("2022-01-01T{expected}:00Z"), "{name} {locale} {zone_name}");
    }
}

#[test]
fn zones_are_written_by_name_or_else_by_offset() {
    for (zone_name, expected) in [
        ("GMT", "GMT|Greenwich Mean Time|+0000|Z"),
        ("UTC", "UTC|Coordinated Universal Time|+0000|Z"),
        ("PST", "PDT|Pacific Daylight Time|-0700|-07:00"),
        ("Europe/Dublin", "IST|Irish Summer Time|+0100|+01:00"),
        ("Etc/GMT+3", "GMT-03:00|GMT-03:00|-0300|-03:00"),
    ] {
        assert_eq!(write(&simple("z|zzzz|Z|XXX"), millis("2022-07-15T12:00:00Z"), zone_name), expected);
    }
}

#[test]
fn the_root_locale_writes_short_names_for_long_ones() {
    let instant = millis("2022-04-05T00:00:00Z");
    assert_eq!(write(&simple("EEEE d MMMM"), instant, "UTC"), "Tue 5 Apr");
    assert_eq!(write(&localized("EEEE d MMMM", "en"), instant, "UTC"), "Tuesday 5 April");
}

#[test]
fn a_leap_second_and_the_end_of_a_day_roll_over_in_simple_date_format_alone() {
    for text in ["2016-12-31 23:59:60", "2016-12-31 24:00:00"] {
        assert_eq!(read(&simple("yyyy-MM-dd HH:mm:ss"), text), "2017-01-01T00:00:00Z");
        assert!(read(&joda("yyyy-MM-dd HH:mm:ss"), text).starts_with("there is no such"));
    }
}

#[test]
fn a_time_alone_falls_on_the_first_day_of_1970() {
    assert_eq!(read(&joda("HH:mm Z"), "06:07 +0000"), "1970-01-01T06:07:00Z");
    assert_eq!(read(&simple("HH:mm"), "06:07"), "1970-01-01T06:07:00Z");
}
