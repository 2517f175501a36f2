//! Date patterns, through the API that the extractor and `convertTimestamp` use.

use millrace::java::date::{DatePattern, Locale, Zone};

#[test]
fn an_access_log_date_is_read_in_both_dialects_and_written_back() {
    let (pattern, text) = ("dd/MMM/yyyy:HH:mm:ss Z", "07/Nov/2021:23:15:09 -0330");
    let simple = DatePattern::simple(pattern, Locale::root()).unwrap();
    assert_eq!(simple.parse(text, &Zone::utc(), 0), Ok(1_636_339_509_000));
    assert_eq!(DatePattern::joda(pattern).unwrap().parse(text, &Zone::utc(), 0), Ok(1_636_339_509_000));
    let mut written = String::new();
    simple.format(1_636_339_509_000, &"America/St_Johns".parse().unwrap(), &mut written).unwrap();
    assert_eq!(written, text);
}
