use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::regex;
use crate::java::regex::{Regex, Replacement};

#[test]
fn a_bad_pattern_is_refused_with_the_cause_and_its_position() {
    for (pattern, position, cause) in [
        ("é(a", 2, "`(` is not closed"),
        ("ab)", 3, "closes no group"),
        ("a[]", 2, "`[` is not closed"),
        ("a**", 3, "nothing to repeat"),
        ("a{b", 2, "must start a count"),
        ("a{,2}", 2, "must start a count"),
        ("a{3,2}", 2, "below its minimum"),
        ("a{2147483648}", 2, "too large"),
        ("[z-a]", 2, "a range"),
        (r"[a-\d]", 2, "a range"),
        (r"[\b]", 2, "cannot stand in brackets"),
        (r"\Q((\E\y", 7, "unknown escape"),
        ("a\\", 2, "nothing follows"),
        (r"\x{110000}", 1, r"`\x` needs"),
        (r"\u12", 1, "four hexadecimal digits"),
        (r"\08", 1, "octal"),
        (r"\p{Latin}", 1, "unknown character property `Latin`"),
        ("(?P<n>a)", 3, "no `P`"),
        ("(?#note)", 3, "unknown flag"),
        ("(?<a_b>x)", 4, "a group's name"),
        ("(?<n>a)(?<n>b)", 11, "two groups are named `n`"),
        (r"\k<n>(?<n>a)", 1, "no group before this"),
        ("a(?<=(b|c)+)", 2, "no obvious maximum length"),
        ("(?<=a.*?)", 1, "no obvious maximum length"),
        ("(?<=(?:a)?+b++)", 1, "no obvious maximum length"),
        ("(?<=(?>a|b)c++)", 1, "no obvious maximum length"),
        (r"(?<=pin\s*=\s*)", 1, "Java misses matches"),
        (r"(?<=^|,\s*)", 1, "Java misses matches"),
        (r"(?<=\Xa)", 1, "not supported"),
        (r"\N{BELL}", 1, "not supported"),
        (r"\b{g}", 1, "not supported"),
        (r"\c\Q(", 1, "not supported"),
        ("(?c)a", 3, "not supported"),
        ("[a-z0-9&&]", 8, "`&&` needs"),
        ("[a&&[b]&c]", 8, "write this `&`"),
    ] {
        let error = Regex::new(pattern).unwrap_err();
        assert!(error.position == position && error.reason.contains(cause), "{pattern}: {error}");
    }
}

#[test]
fn a_bad_replacement_is_refused_before_any_match() {
    for (replacement, message) in [
        ("x$2", "the regex has no group 2 at character 2"),
        ("${m}", "the regex has no group named `m` at character 1"),
        ("${1}", "the regex has no group named `1` at character 1"),
        ("${n", "`${` is not closed at character 1"),
        ("$$", r"`$` needs a group's number or `{name}` (`\$` is a dollar) at character 1"),
        ("é\\", "nothing follows the backslash at character 2"),
    ] {
        assert_eq!(Replacement::parse(replacement, &regex("(?<n>a)")).unwrap_err().to_string(), message);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_pattern_runs_or_is_refused_at_a_position_in_it(pattern in r"[\[\]()?*+{}|^$.\\&<=!:#,aipuxQE01é -]{0,10}") {
        match Regex::new(&pattern) {
            Ok(regex) => prop_assert_eq!(regex.is_match("aé1 -"), regex.captures("aé1 -").map(|found| found.is_some())),
            Err(error) => prop_assert!(error.position <= pattern.chars().count() + 1),
        }
    }

    #[test]
    fn a_quoted_text_matches_itself(text in "[^E]{0,12}") {
        prop_assert_eq!(regex(&format!(r"(?x)\Q{text}\E")).is_whole_match(&text), Ok(true));
    }

    #[test]
    fn an_escaped_replacement_stands_for_itself(text in r"[$\\{}1né]{0,8}") {
        let (regex, mut output) = (regex("(?<n>a)"), String::new());
        let replacement = Replacement::parse(&text.replace('\\', r"\\").replace('$', r"\$"), &regex).unwrap();
        regex.replace_all("a", &replacement, &mut output, usize::MAX).unwrap();
        prop_assert_eq!(&output, &text);
        prop_assert!(Replacement::parse(&text, &regex).err().is_none_or(|error| error.position <= text.chars().count()));
    }
}
