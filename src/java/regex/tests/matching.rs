//! The expected results are JDK 17's.

use super::regex;
use crate::java::regex::{Flags, Regex};

/// Checks that `text` reads as `expected` with each match written as `<match|group|…>`. An unset group is `-`.
#[track_caller]
fn check(pattern: &str, text: &str, expected: &str) {
    let regex = regex(pattern);
    let (mut marked, mut copied) = (String::new(), 0);
    for found in regex.captures_iter(text).map(Result::unwrap) {
        let groups: Vec<_> = (0..=regex.group_count()).map(|group| found.get(group).unwrap_or("-")).collect();
        marked += &format!("{}<{}>", &text[copied..found.range().start], groups.join("|"));
        copied = found.range().end;
    }
    assert_eq!(marked + &text[copied..], expected);
    assert_eq!(regex.is_match(text), Ok(expected != text));
}

#[test]
fn shorthands_and_posix_classes_are_ascii_unless_asked() {
    check(r"\w+", "naïve_1", "<na>ï<ve_1>");
    check(r"(?U)\w+", "naïve \u{664}", "<naïve> <\u{664}>");
    check(r"\d", "4\u{664}", "<4>\u{664}");
    check(r"\s", "a \u{b}\u{a0}", "a< ><\u{b}>\u{a0}");
    check(r"\h\v", "\u{a0}\u{2028}", "<\u{a0}\u{2028}>");
    check(r"\p{Alpha}+", "abéZ", "<ab>é<Z>");
    check(r"(?U)\p{Alpha}+", "abéZ", "<abéZ>");
    check(r"\p{Punct}", "$¿~", "<$>¿<~>");
    check(r"\p{IsGreek}+|\p{InCyrillic}+|\p{Lu}", "αβ жук Éa", "<αβ> <жук> <É>a");
    check(r"\p{javaMirrored}", "(\u{226d}", "<(>\u{226d}");
    check(r"\p{Cn}", "a\u{870}", "a<\u{870}>");
}

#[test]
fn case_is_ignored_in_ascii_unless_asked() {
    check("(?i)ék", "éK ÉK é\u{212a}", "<éK> ÉK é\u{212a}");
    check("(?iu)ék", "É\u{212a}", "<É\u{212a}>");
    check("(?i)[^a-c]", "Bd", "B<d>");
    check("(?iu)i", "İıI", "<İ><ı><I>");
    check(r"(?i)\p{Lower}", "A", "<A>");
    check(r"(?i)(a)\1", "aA", "<aA|a>");
    check("(a(?i)b|c)d", "aBd Cd cD", "<aBd|aB> <Cd|C> cD");
}

#[test]
fn lines_end_as_in_java() {
    check(".+", "a\rb\u{85}c\u{2028}d\u{b}e", "<a>\r<b>\u{85}<c>\u{2028}<d\u{b}e>");
    check("(?d).+$", "a\rb\n", "<a\rb>\n");
    check("a$", "a\r\n", "<a>\r\n");
    check("a$", "a\n\n", "a\n\n");
    check(r"\s*$", "a \r\n", "a< \r\n><>");
    check(r"a\r$", "a\r\n", "a\r\n");
    check("(a$)", "a\u{2029}", "<a|a>\u{2029}");
    check(r"a$\n", "a\n", "<a\n>");
    check("(?m)^", "a\r\nb\u{85}c\n", "<>a\r\n<>b\u{85}<>c\n");
    check("(?m)^", "", "");
    check("(?m)$", "a\r\nb", "a<>\r\nb<>");
    check(r"\R\n", "\r\n", "<\r\n>");
    check(r"\R{2}", "\r\n", "\r\n");
    check(r"(?:a\R)+\n", "a\r\n", "a\r\n");
}

#[test]
fn word_boundaries_know_every_script() {
    check(r"\b", "café olé", "<>café<> <>olé<>");
    check(r"\bcaf\b", "café caf", "café <caf>");
    check(r"a\b", "a\u{301} a", "a\u{301} <a>");
    check(r"\B.", "ab_ -", "a<b><_> <->");
}

#[test]
fn brackets_unite_and_intersect() {
    check("[[:digit:]]", "d4:", "<d>4<:>");
    check("[a-m&&[^aei]]+", "blackz", "<bl>a<ck>z");
    check("[^a[b]]", "abc", "ab<c>");
    check("[]a]+", "]a", "<]a>");
    check("[a-c&&b-d&&c-e]", "abcde", "ab<c>de");
    check(r"[\w-.]+", "a-.,", "<a-.>,");
    check("[a~~b&]+", "a~b&", "<a~b&>");
    check(r"[\Qa-c\E]+", "abc-", "<a>b<c->");
    check(r"[\v-\r]", "\n\u{c}", "\n<\u{c}>");
    check("(?x)[a b] c # note", "ac  c bc", "<ac>  c <bc>");
}

#[test]
fn escapes_name_characters() {
    check(r"\0101\cI\e\x41\u00e9", "A\t\u{1b}Aé", "<A\t\u{1b}Aé>");
    check(r"\x{1F980}\uD83E\uDD80", "🦀🦀", "<🦀🦀>");
    check(r"\0777", "?7", "<?7>");
    check(r"[\uD800-\uDFFF]|\<}]", "<}]", "<<}]>");
    check(r"\Q1+\E+", "1++", "<1++>");
    check(r"\Q[a", "[a", "<[a>");
    check(r"\X", "e\u{301}a", "<e\u{301}><a>");
}

#[test]
fn quantifiers_are_greedy_lazy_or_possessive() {
    check("a{2,3}?", "aaaaa", "<aa><aa>a");
    check(r"\d++5", "125", "125");
    check("(?>on|one)s", "ones ons", "ones <ons>");
    check("(?:a|ab){2}+c", "abac aac", "abac <aac>");
    check("a{2}{3}", "aaa", "<aa>a");
    check("a*ab|a*b.", "aabc", "<aab>c");
    check(r"(?:b\2{0})*", "bb", "<bb><>");
    check("(?:a(b){0}){2,}", "aaa", "<aaa|->");
}

#[test]
fn an_empty_round_ends_a_loop() {
    check("(a*)*", "aab", "<aa|><|>b<|>");
    check("(|a)+", "aa", "<|>a<|>a<|>");
    check("(a|b*){3}c", "ac", "<ac|>");
    check("()*", "a", "<|->a<|->");
    check("(?:())*", "a", "<|>a<|>");
    check("(?:^|a){2}b", "ab", "ab");
}

#[test]
fn groups_keep_what_java_leaves_in_them() {
    check("(?:(a)|b)+", "ab", "<ab|a>");
    check("(?=(a))b|c", "ac", "a<c|a>");
    check("(?:(a)b)*ab", "abab", "<abab|a>");
    check("(?:(a))+b|c", "ac", "a<c|a>");
    check(r"(?:(\w)+,)+", "ab,cd,", "<ab,cd,|b>");
    check("(?!(a))|.", "a", "<a|a><|->");
}

#[test]
fn backreferences_repeat_a_group() {
    check(r"\b(\w+) \1\b", "go go gone", "<go go|go> gone");
    check(r#"(?<q>['"])x\k<q>"#, "\"x' 'x'", "\"x' <'x'|'>");
    check(r"(a)?b\1", "b aba", "b <aba|a>");
    check(r"(a)\11", "aa1", "<aa1|a>");
    check(r"(\2b|(a))+", "aab", "<aab|ab|a>");
    check(r"a\5", "a", "a");
}

#[test]
fn lookarounds_and_the_previous_end_take_no_text() {
    check(r"(?<=pin=\d{0,3})\d", "pin=123456", "pin=<1><2><3><4>56");
    check(r"(?<=é)\d", "é1e2", "é<1>e2");
    check("(?<=aa)a", "aaaa", "aa<a><a>");
    check(r"(?<!\d)\d\d(?!\d)", "123 45", "123 <45>");
    check(r"(?<=id=\w*)\d", "id=a1b2 3", "id=a<1>b<2> 3");
    check(r"(?<=(?:pass|pw)=\s*)\d", "pw=1 pw= 2", "pw=1 pw= <2>");
    check("(?<=(a{1,3}))b", "aaab", "aaa<b|a>");
    check(r"(?<=\d)(?=(?:\d{3})+\b)", "7654321", "7<>654<>321");
    check(r"\G0", "00700", "<0><0>700");
    check(r"\Ga|", "ba", "<>b<>a<>");
}

#[test]
fn a_whole_match_takes_the_first_way_that_reaches_the_end() {
    let found = regex("(a|ab)(c??)").whole_captures("abc").unwrap().unwrap();
    assert_eq!((found.get(1), found.get(2), found.get(3)), (Some("ab"), Some("c"), None));
    assert_eq!(regex("a$").is_whole_match("a\n"), Ok(false));
    assert_eq!(regex("(?=b)b").is_whole_match("ab"), Ok(false));
}

#[test]
fn flags_apply_until_the_pattern_turns_them_off() {
    let flags = Flags { case_insensitive: true, dot_all: true, multiline: true, ..Flags::default() };
    let regex = Regex::with_flags("a.^(?-i)b", flags).unwrap();
    assert_eq!((regex.is_match("A\nb"), regex.is_match("A\nB")), (Ok(true), Ok(false)));
}

#[test]
fn groks_names_hold_any_character_and_may_repeat() {
    let regex =
        Regex::with_flags("(?<2hb_a:b.c-d>x)(y)|(?<2hb_a:b.c-d>z)", Flags { free_names: true, ..Flags::default() });
    assert_eq!(regex.unwrap().group_names().collect::<Vec<_>>(), [(1, "2hb_a:b.c-d"), (3, "2hb_a:b.c-d")]);
}

#[test]
fn in_grok_a_brace_that_starts_no_count_is_a_character() {
    let grok = |pattern| Regex::with_flags(pattern, Flags { free_names: true, ..Flags::default() });
    assert_eq!(grok(r"{(\p{L}{2})}").unwrap().is_whole_match("{ab}"), Ok(true));
    assert!(grok("a{,2}").is_err() && grok("%{WORD").is_err());
}
