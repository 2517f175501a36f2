#![no_main]

use millrace::java::date::{DatePattern, Locale, Zone};

const NOW: i64 = 1_800_000_000_000;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let (pattern, text) = input.split_once('~').unwrap_or((input, ""));
    let zone: Zone = "America/New_York".parse().unwrap();
    let mut formatted = String::new();
    if let Ok(output) = DatePattern::simple_output(pattern, Locale::default()) {
        _ = output.format(text.parse().unwrap_or(NOW), &zone, &mut formatted);
    }
    for parser in [DatePattern::joda(pattern), DatePattern::simple(pattern, Locale::default())].iter().flatten() {
        _ = [text, &formatted].map(|text| parser.parse(text, &zone, NOW));
    }
});
