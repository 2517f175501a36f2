use super::regex;
use crate::java::regex::{Regex, ReplaceError, Replacement, StepLimit};

#[test]
fn everyday_patterns_are_linear() {
    for pattern in [r"^(\S+) \[([^\]]+)\] (.*)$", r"(?i)token=[0-9a-f]+", r"\R+", r"(a|b$)", r"(\w+\s?)*\z"] {
        assert!(regex(pattern).is_linear(), "{pattern}");
    }
    for pattern in [r"(a)\1", "a(?=b)", "a*+", r"\Ga", r"\bword", "(a*)*", r"\p{L}{1000}"] {
        assert!(!regex(pattern).is_linear(), "{pattern}");
    }
}

#[test]
fn catastrophic_backtracking_ends_at_the_step_limit() {
    assert_eq!(regex(r"^(a+)+\1b").is_match(&format!("{}!b", "a".repeat(40))), Err(StepLimit));
    assert_eq!(regex("(?:){2000000000}").is_match(""), Err(StepLimit));
}

#[test]
fn the_searches_in_one_text_share_the_limit() {
    let (regex, word) = (regex(r"(a+)+\1b|!"), format!("{}!b", "a".repeat(14)));
    let replace = |text: &str| regex.replace_all(text, &Replacement::default(), &mut String::new(), usize::MAX);
    assert_eq!(replace(&word), Ok(true));
    assert_eq!(replace(&word.repeat(200)), Err(ReplaceError::StepLimit(StepLimit)));
}

#[test]
fn a_linear_pattern_that_reads_to_the_end_for_every_match_is_stopped_too() {
    assert_eq!(regex("a[^x]*z|a").split(&"a".repeat(50_000), 0), Err(StepLimit));
}

#[test]
fn nested_loops_give_an_answer_unless_they_have_a_backreference() {
    let text = format!("{}!\n", "a".repeat(200));
    for pattern in ["^(a+)+$", r"^(\w+\s?)*\b$", "^(?=a)(a|aa)+$", "(a+)+(?=b)", "(a*)*b"] {
        assert_eq!(regex(pattern).is_match(&text), Ok(false), "{pattern}");
    }
}

#[test]
fn groups_are_placed_even_where_backtracking_would_take_too_long() {
    let text = format!("{}!\r\n", "a".repeat(200));
    let found = regex("(?:(a+)+b|(a*))(!$)").captures(&text).unwrap().unwrap();
    assert_eq!(
        (found.range(), found.get(1), found.get(2), found.get(3)),
        (0..201, None, Some(&text[..200]), Some("!"))
    );
}

#[test]
fn honest_patterns_get_through_a_mebibyte() {
    let text = format!("\"{}\"", "plum=1 fig ".repeat((1 << 20) / 11));
    for (pattern, matches) in [
        (r"^((?!DEBUG).)*$", true),
        (r"(?<!x)(.|\n)*", true),
        (r#""(?:[^"\\]|\\.)*"(?!x)"#, true),
        (r".*pear(?!x)", false),
        (r"(?<!x).*plum.*pear", false),
        (r"\b(\w+) \1\b", false),
        (r"(?<=fig=\w*)\d", false),
    ] {
        assert_eq!(regex(pattern).is_match(&text), Ok(matches), "{pattern}");
    }
}

#[test]
fn a_search_cannot_take_unbounded_memory() {
    assert_eq!(regex(r"(?=a)(.)*").is_match(&"a".repeat(1_300_000)), Err(StepLimit));
}

#[test]
fn the_deepest_pattern_allowed_runs() {
    let regex = regex(&format!("{}a{}", "(b|c?".repeat(100), ")?".repeat(100)));
    assert!(regex.is_linear());
    assert_eq!(regex.whole_captures("a").unwrap().unwrap().get(100), Some("a"));
}

#[test]
fn a_pattern_past_a_limit_of_size_is_refused() {
    for (pattern, cause) in [
        ("(".repeat(101), "nested more than 100 deep"),
        ("[".repeat(101), "nested more than 100 deep"),
        (format!("[{}a]", "a&&".repeat(101)), "nested more than 100 deep"),
        ("a".repeat(100_001), "longer than 100000 characters"),
        (r"\pL".repeat(500), "too many large classes"),
    ] {
        assert!(Regex::new(&pattern).unwrap_err().reason.contains(cause), "{cause}");
    }
}
