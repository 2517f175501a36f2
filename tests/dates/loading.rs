//! Patterns, zones and locales as options, and what their errors say.

use super::*;

#[test]
fn a_bad_pattern_is_refused_with_its_position() {
    for (refused, reason, position) in [
        (DatePattern::joda("yyyy-MM-ddTHH"), "Joda has no letter T", 11),
        (DatePattern::joda("HH:mmXXX"), "an offset is Z", 6),
        (DatePattern::joda("HH zzzz"), "long zone names", 4),
        (DatePattern::joda(""), "empty", 1),
        (DatePattern::simple("yyyy年 e", Locale::root()), "SimpleDateFormat has no letter e", 7),
        (DatePattern::simple("HH 'h", Locale::root()), "never closed", 4),
        (DatePattern::simple("HHXXXX", Locale::root()), "X, XX or XXX", 3),
        (DatePattern::simple_output("HH z", "de".parse().unwrap()), "only in English", 4),
    ] {
        let error = refused.unwrap_err().to_string();
        assert!(error.contains(reason) && error.contains(&format!("at character {position} ")), "{error}");
    }
}

#[test]
fn quotes_hold_letters_and_a_doubled_quote_is_one() {
    for pattern in [joda("H 'o''clock' ''yy"), simple("H 'o''clock' ''yy")] {
        assert_eq!(read(&pattern, "5 o'clock '21"), "2021-01-01T05:00:00Z");
    }
}

#[test]
fn a_failure_names_the_pattern_and_the_place_but_not_the_text() {
    let pattern = joda("dd/MMM/yyyy");
    assert_eq!(
        pattern.parse("07/secret", &Zone::utc(), NOW).unwrap_err().to_string(),
        r#"the date does not fit the pattern "dd/MMM/yyyy": expected the name of a month at byte 4"#
    );
    assert_eq!(read(&pattern, "07-Nov-2021"), "expected '/' at byte 3");
    assert_eq!(read(&pattern, "07/Nov/2021 secret"), "text is left over from byte 12");
    assert_eq!(read(&pattern, ""), "expected a digit at byte 1");
}

#[test]
fn of_several_patterns_the_one_that_came_closest_gives_the_error() {
    let patterns = [simple("EEE d MMM"), simple("yyyy-MM-dd"), simple("yyyy/MM/dd")];
    let error = DatePattern::parse_first(&patterns, "2023-02-31", &Zone::utc(), NOW).unwrap_err().to_string();
    assert!(error.ends_with(r#""yyyy-MM-dd": there is no such day in that month"#), "{error}");
}

#[test]
fn a_zone_is_an_id_or_an_offset_in_any_letter_case() {
    for (text, name) in [
        (" europe/oslo ", "Europe/Oslo"),
        ("utc", "UTC"),
        ("Z", "UTC"),
        ("PST", "America/Los_Angeles"),
        ("GMT+1", "GMT+01:00"),
        ("utc-3:30", "GMT-03:30"),
        ("+0545", "GMT+05:45"),
    ] {
        assert_eq!(zone(text).name(), name);
    }
    assert_eq!(read_in(&simple("HH"), "12", "GMT+1"), "1970-01-01T11:00:00Z");
}

#[test]
fn an_unknown_zone_is_refused_rather_than_taken_for_utc() {
    for text in ["", "Etc/Unknown", "GMT+24", "GMT+1x", "../etc/passwd"] {
        assert!(text.parse::<Zone>().unwrap_err().contains("is not a time zone"), "{text}");
    }
    assert!("America/New York".parse::<Zone>().unwrap_err().ends_with("did you mean America/New_York?"));
}

#[test]
fn a_locale_is_read_in_either_spelling_and_an_unknown_one_lists_the_known() {
    assert_eq!("pt-br".parse::<Locale>().unwrap().name(), "pt_BR");
    assert_eq!("".parse(), Ok(Locale::default()));
    let error = "ja_JP".parse::<Locale>().unwrap_err();
    assert!(error.contains("\"ja_JP\" is not supported") && error.contains("de_DE"), "{error}");
}
