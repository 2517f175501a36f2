use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

const ZONES: &[&str] =
    &["UTC", "GMT-3:30", "America/New_York", "Europe/Dublin", "Asia/Kathmandu", "Australia/Lord_Howe"];

/// Each names a day in both dialects.
const DAYS: &[&str] = &["yyyy-MM-dd", "yyyyMMdd", "d/M/yyyy", "EEE, d MMM yyyy", "MMMM d, yyyy G", "yyyy.DDD"];
const TIMES: &[&str] = &["HH:mm:ss.SSS", "HHmmssSSS", "h:m:s,SSSSSS a", "a KK.mm.ss.SSS", "k:mm:ss.SSS"];

/// From 1990 to 2100.
const INSTANTS: std::ops::Range<i64> = 631_152_000_000..4_102_444_800_000;

/// Every supported locale, as the refusal of another one lists them.
fn locales() -> Vec<String> {
    let error = "none".parse::<Locale>().unwrap_err();
    error.split_once("these are: ").unwrap().1.split(", ").map(str::to_owned).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_is_read_back_in_every_locale(
        day in select([DAYS, &["YYYY-'W'ww-u", "yyyy MMM W EEEE", "yyyy LLLL F E"]].concat()),
        time in select(TIMES),
        offset in select(&["Z", "XX", "XXX"][..]),
        locale in select(locales()),
        zone_name in select(ZONES),
        instant in INSTANTS,
    ) {
        let pattern = localized(&format!("{day} {time} {offset}"), &locale);
        let text = write(&pattern, instant, zone_name);
        prop_assert_eq!(pattern.parse(&text, &Zone::utc(), NOW), Ok(instant), "{}", text);
    }

    #[test]
    fn joda_reads_what_simple_date_format_writes(
        day in select(DAYS), time in select(TIMES), zone_name in select(ZONES), instant in INSTANTS,
    ) {
        let source = format!("{day}'T'{time}Z");
        let (pattern, text) = (joda(&source), write(&localized(&source, "en"), instant, zone_name));
        prop_assert_eq!(pattern.parse(&text, &Zone::utc(), NOW), Ok(instant), "{}", text);
    }

    #[test]
    fn a_zone_reads_its_own_names_back(name in select(&["z", "zzzz"][..]), zone_name in select(ZONES), instant in INSTANTS) {
        let pattern = simple(&format!("yyyy-MM-dd HH:mm:ss.SSS {name}"));
        let text = write(&pattern, instant, zone_name);
        prop_assert_eq!(pattern.parse(&text, &zone(zone_name), NOW), Ok(instant), "{}", text);
    }

    #[test]
    fn iso_weeks_agree_with_the_calendar(instant in INSTANTS) {
        let date = jiff::tz::Offset::UTC.to_datetime(Timestamp::from_millisecond(instant).unwrap()).date();
        let week = date.iso_week_date();
        let text = format!("{}-{}-{}", week.year(), week.week(), week.weekday().to_monday_one_offset());
        prop_assert_eq!(&write(&localized("Y-w-u", "de_DE"), instant, "UTC"), &text);
        prop_assert_eq!(read(&joda("xxxx-w-e"), &text), format!("{date}T00:00:00Z"));
    }

    #[test]
    fn a_date_within_half_a_year_of_now_needs_no_year(now in INSTANTS, days in -180..=180i64, zone_name in select(ZONES)) {
        let (pattern, instant) = (simple("MMM d HH:mm:ss.SSS Z"), now + days * 86_400_000);
        prop_assert_eq!(pattern.parse(&write(&pattern, instant, zone_name), &Zone::utc(), now), Ok(instant));
    }

    #[test]
    fn no_pattern_text_or_instant_causes_a_panic(
        source in "([GCyYxMLwWDdFEeuaHkKhmsSzZX]{1,2}|yyyy|MMM|ZZZ|[-: 'é]){1,4}",
        text in "([0-9]{1,4}|9{12}|9999|[-+: é]|Jan|Mon|PM|BC|GMT|PST|Z|Europe/Oslo|\\PC){0,5}",
        instant in prop_oneof![any::<i64>(), -377_705_000_000_000..253_402_207_200_000i64, Just(253_402_207_199_999)],
        zone_name in select(ZONES),
    ) {
        let zone = zone(zone_name);
        for pattern in [DatePattern::joda(&source), DatePattern::simple(&source, Locale::root())].into_iter().flatten() {
            let mut written = String::new();
            let succeeded = pattern.format(instant, &zone, &mut written).is_ok();
            prop_assert!(succeeded || written.is_empty());
            for error in [&text, &written].into_iter().filter_map(|text| pattern.parse(text, &zone, instant).err()) {
                let names_the_pattern = error.to_string().contains(&format!("{source:?}"));
                prop_assert!(names_the_pattern);
            }
        }
    }

    #[test]
    fn an_accepted_zone_is_found_again_by_its_name(text in "(GMT|utc)?[-+][0-9:]{1,8}|\\PC{0,6}") {
        if let Ok(found) = text.parse::<Zone>() {
            let pattern = simple("HH:mm:ss");
            prop_assert_eq!(write(&pattern, NOW, found.name()), write(&pattern, NOW, &text));
        }
    }
}
