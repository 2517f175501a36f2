#![no_main]

use millrace::java::regex::{Regex, Replacement};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let mut parts = input.splitn(3, '~');
    let [pattern, text, replacement] = [(); 3].map(|()| parts.next().unwrap_or("ab\né"));
    let Ok(regex) = Regex::new(pattern) else { return };
    // These take different engines, which must agree.
    if let (Ok(is_match), Ok(captures)) = (regex.is_match(text), regex.captures(text)) {
        assert_eq!(is_match, captures.is_some());
    }
    if let (Ok(is_match), Ok(captures)) = (regex.is_whole_match(text), regex.whole_captures(text)) {
        assert_eq!(is_match, captures.is_some());
    }
    if let Ok(replacement) = Replacement::parse(replacement, &regex) {
        _ = regex.replace_all(text, &replacement, &mut String::new(), 1 << 20);
    }
});
