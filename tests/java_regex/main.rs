//! Compares millrace's regexes with `java.util.regex`: `cargo test --test java_regex`, with JDK 17's `java` on the path.
//! `REGEX_SEED` chooses other random cases and `REGEX_CASES` how many patterns each test makes.

mod generate;
mod oracle;

use generate::Generator;
use oracle::{Case, compare};

fn compare_generated(mut case: impl FnMut(&mut Generator) -> Case) {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let mut generator = Generator(fastrand::Rng::with_seed(setting("REGEX_SEED", 1)));
    compare(&(0..setting("REGEX_CASES", 4000)).map(|_| case(&mut generator)).collect::<Vec<_>>());
}

#[test]
fn plain_patterns_match_as_in_java() {
    compare_generated(|generator| generator.grammatical(false));
}

#[test]
fn patterns_that_need_backtracking_match_as_in_java() {
    compare_generated(|generator| generator.grammatical(true));
}

#[test]
fn jumbled_syntax_is_read_or_refused_as_in_java() {
    compare_generated(Generator::jumbled);
}

#[test]
fn named_classes_have_the_members_that_java_gives_them() {
    const NAMES: &str = "L Lu Ll Lt Lm Lo LC LD L1 M Mn Me Mc N Nd Nl No Z Zs Zl Zp C Cc Cf Co Cs Cn P Pd Ps Pe Pc Po Pi \
        Pf S Sm Sc Sk So all ASCII Alnum Alpha Blank Cntrl Digit Graph Lower Print Punct Space Upper XDigit IsAlnum \
        IsAlpha IsBlank IsCntrl IsDigit IsGraph IsLower IsPrint IsPunct IsSpace IsUpper IsXDigit IsAlphabetic IsAssigned \
        IsControl IsHex_Digit IsIdeographic IsJoin_Control IsLetter IsLowercase IsUppercase IsTitlecase IsPunctuation \
        IsNoncharacter_Code_Point IsWhite_Space IsWord javaLowerCase javaUpperCase javaTitleCase javaAlphabetic \
        javaIdeographic javaDigit javaDefined javaLetter javaLetterOrDigit javaJavaIdentifierStart javaISOControl \
        javaJavaIdentifierPart javaUnicodeIdentifierStart javaUnicodeIdentifierPart javaIdentifierIgnorable javaSpaceChar \
        javaWhitespace javaMirrored IsLu gc=Nd IsLatin IsHan sc=Cyrl script=greek InGreek InBasicLatin blk=Arabic \
        InCJK_Unified_Ideographs InLatin-1Supplement InEmoticons lu alpha Latin IsKlingon InNowhere";
    const OTHERS: &str = r"\w \W \s \d \h \H \v . (?U)\w (?U)\s (?U)\d (?U)\p{alpha} (?U)\p{Punct} (?i)\p{Lower} (?i)\p{Lu}
        (?i)\p{IsUppercase} (?i)[K-s] (?iu)[K-s] (?iu)[à-ж] (?iu)[iksµÿσǆ] (?iu)[^İÅ]";
    // Most characters in use, but none that a later version of Unicode has moved to another class.
    let ranges = ['\0'..='\u{294}', '\u{296}'..='\u{362}', '\u{370}'..='\u{6ff}', '\u{1e00}'..='\u{30ff}', '一'..='丿'];
    let text: String = ranges.into_iter().chain(['\u{fe00}'..='\u{ffff}', '😀'..='🧿']).flatten().collect();
    let named = NAMES.split_whitespace().map(|name| format!(r"\p{{{name}}}"));
    let patterns = named.chain(OTHERS.split_whitespace().map(String::from));
    let case = |class| Case { pattern: format!("{class}+"), replacement: "", texts: vec![text.clone()] };
    compare(&patterns.map(case).collect::<Vec<_>>());
}
