use super::regex;
use crate::java::regex::{ReplaceError, Replacement};

#[test]
fn replacements_follow_javas_syntax() {
    for (pattern, replacement, text, expected) in [
        ("o*", "-", "food", "-f--d-"),
        ("x*", "-", "é🦀", "-é-🦀-"),
        ("$", "!", "hi\r\n", "hi!\r\n!"),
        (r"(\d)", "$10$1x", "n7", "n707x"),
        ("(.)(.)(.)(.)(.)(.)(.)(.)(.)(.)", "$10|$11|$01", "qrstuvwxyz", "z|q1|q"),
        (r"(?<who>\w+)@(?<site>\w+)", "${site}/${who}/$0", "ida@mill", "mill/ida/ida@mill"),
        ("(x)|(y)", "<$1:$2>", "xy", "<x:><:y>"),
        ("cost", r"\$5\\\n", "cost", r"$5\n"),
    ] {
        let (regex, mut output) = (regex(pattern), String::new());
        let replacement = Replacement::parse(replacement, &regex).unwrap();
        assert_eq!(regex.replace_all(text, &replacement, &mut output, usize::MAX), Ok(true));
        assert_eq!(output, expected, "{pattern}");
    }
}

#[test]
fn replacing_appends_and_only_if_something_matched() {
    let (regex, mut output) = (regex("a"), String::from(">"));
    assert_eq!(regex.replace_all("plum", &Replacement::default(), &mut output, 0), Ok(false));
    assert_eq!(regex.replace_first("banana", &Replacement::default(), &mut output, 5), Ok(true));
    assert_eq!(output, ">bnana");
}

#[test]
fn replacing_stops_at_the_output_limit() {
    let (regex, mut output) = (regex("a"), String::new());
    let doubled = Replacement::parse("$0$0", &regex).unwrap();
    assert_eq!(regex.replace_all("banana", &doubled, &mut output, 8), Err(ReplaceError::TooLong { limit: 8 }));
    assert!(output.len() <= 8);
    assert_eq!(regex.replace_all("banana", &doubled, &mut output, 9), Ok(true));
}

#[test]
fn splitting_follows_javas_rules() {
    let cases: [(_, _, _, &[&str]); 8] = [
        (",", ",a,,b,,", 0, &["", "a", "", "b"]),
        (",", ",a,,b,,", -1, &["", "a", "", "b", "", ""]),
        (",", "a,b,c", 2, &["a", "b,c"]),
        (",", "a,b", 1, &["a,b"]),
        (",", ",,", 0, &[]),
        (",", "", 0, &[""]),
        ("", "abc", 0, &["a", "b", "c"]),
        ("(?=[A-Z])", "OneTwo", -1, &["One", "Two"]),
    ];
    for (pattern, text, limit, pieces) in cases {
        assert_eq!(regex(pattern).split(text, limit).unwrap(), pieces, "{pattern} on {text}");
    }
}
