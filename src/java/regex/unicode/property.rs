//! Java's names for sets of characters. Each is defined by the inside of a bracket in `regex-syntax`'s notation.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, HirKind};
use unicode_blocks::{UnicodeBlock, find_unicode_block};

use super::{CharSet, complement, set_of, span};

const WORD: &str = r"\p{Alphabetic}\pM\p{Nd}\p{Pc}\p{Join_Control}";
const CASED: &str = r"\p{Lowercase}\p{Uppercase}\p{Lt}";
const IGNORABLE: &str = r"\x00-\x08\x0e-\x1b\x7f-\x9f\p{Cf}";
const CATEGORIES: &str =
    "L Lu Ll Lt Lm Lo LC M Mn Me Mc N Nd Nl No Z Zs Zl Zp Cc Cf Co P Pd Ps Pe Pc Po Pi Pf S Sm Sc Sk So";

/// The set that `members` lists, without what Unicode added after version 13, which JDK 17 does not know.
/// It is empty if `members` names an unknown property.
pub fn table(members: &str) -> CharSet {
    static UNICODE_13: LazyLock<CharSet> = LazyLock::new(|| bracket(r"\p{Age=13.0}"));
    let mut set = bracket(members);
    if members.contains(r"\p") {
        set.intersect(&UNICODE_13);
    }
    set
}

fn bracket(members: &str) -> CharSet {
    match regex_syntax::parse(&format!("[{members}]")).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(set))) => set,
        Ok(HirKind::Literal(only)) => set_of(String::from_utf8_lossy(&only.0).chars()),
        _ => CharSet::empty(),
    }
}

/// The set of `\d`, `\W` and their kin. `unicode` is the flag `(?U)`.
pub fn shorthand(letter: char, unicode: bool) -> Option<CharSet> {
    let set = table(match (letter.to_ascii_lowercase(), unicode) {
        ('d', false) => "0-9",
        ('d', true) => r"\p{Nd}",
        ('s', false) => "[:space:]",
        ('s', true) => r"\p{White_Space}",
        ('w', false) => "[:word:]",
        ('w', true) => WORD,
        ('h', _) => r"\t \xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
        ('v', _) => r"\n-\r\x85\u2028\u2029",
        _ => return None,
    });
    Some(if letter.is_ascii_uppercase() { complement(&set) } else { set })
}

/// The set of `\p{name}`, under the flags `(?i)` and `(?U)`.
pub fn named(name: &str, any_case: bool, unicode: bool) -> Option<CharSet> {
    if let Some((key, value)) = name.split_once('=') {
        match key.to_ascii_lowercase().as_str() {
            "sc" | "script" => script(value),
            "blk" | "block" => block(value),
            "gc" | "general_category" => plain(value, any_case),
            _ => None,
        }
    } else if let Some(name) = name.strip_prefix("In") {
        block(name)
    } else if let Some(name) = name.strip_prefix("Is") {
        let property = binary(name, any_case).or_else(|| unicode_posix(name, any_case));
        property.or_else(|| plain(name, any_case)).or_else(|| script(name))
    } else {
        unicode.then(|| unicode_posix(name, any_case)).flatten().or_else(|| plain(name, any_case))
    }
}

/// General categories, ASCII's POSIX classes and the methods of `Character`.
fn plain(name: &str, any_case: bool) -> Option<CharSet> {
    Some(match name {
        "Lu" | "Ll" | "Lt" if any_case => table(r"\p{LC}"),
        "Lower" | "Upper" if any_case => table("[:alpha:]"),
        "javaLowerCase" | "javaUpperCase" | "javaTitleCase" if any_case => table(CASED),
        "ASCII" | "Alnum" | "Alpha" | "Blank" | "Cntrl" | "Digit" | "Graph" | "Lower" | "Print" | "Punct" | "Space"
        | "Upper" | "XDigit" => table(&format!("[:{}:]", name.to_ascii_lowercase())),
        _ if CATEGORIES.split(' ').any(|category| category == name) => table(&format!(r"\p{{gc={name}}}")),
        "C" => complement(&table(r"\pL\pM\pN\pZ\pP\pS")),
        "Cn" => complement(&table(r"\p{Assigned}")),
        "Cs" => CharSet::empty(),
        "L1" => span(0, 0xff),
        "all" => span(0, char::MAX.into()),
        "LD" | "javaLetterOrDigit" => table(r"\pL\p{Nd}"),
        "javaLowerCase" | "javaUpperCase" | "javaTitleCase" | "javaAlphabetic" | "javaIdeographic" | "javaLetter" => {
            binary(name.strip_prefix("java")?, false)?
        }
        "javaDigit" => table(r"\p{Nd}"),
        "javaDefined" => table(r"\p{Assigned}"),
        "javaJavaIdentifierStart" => table(r"\pL\p{Nl}\p{Sc}\p{Pc}"),
        "javaJavaIdentifierPart" => table(&format!(r"\pL\p{{Nl}}\p{{Sc}}\p{{Pc}}\p{{Nd}}\p{{Mc}}\p{{Mn}}{IGNORABLE}")),
        "javaUnicodeIdentifierStart" => table(r"\pL\p{ID_Start}"),
        "javaUnicodeIdentifierPart" => table(&format!(r"\pL[\p{{ID_Continue}}--\u30fb\uff65]{IGNORABLE}")),
        "javaIdentifierIgnorable" => table(IGNORABLE),
        "javaSpaceChar" => table(r"\pZ"),
        "javaWhitespace" => table(r"\t-\r\x1c-\x1f[\pZ--\xa0\u2007\u202f]"),
        "javaISOControl" => table(r"\p{Cc}"),
        "javaMirrored" => table(r"\p{Bidi_Mirrored}--\u226d"),
        _ => return None,
    })
}

fn binary(name: &str, any_case: bool) -> Option<CharSet> {
    Some(table(match name.to_ascii_lowercase().as_str() {
        "lowercase" | "uppercase" | "titlecase" if any_case => CASED,
        "lowercase" => r"\p{Lowercase}",
        "uppercase" => r"\p{Uppercase}",
        "titlecase" => r"\p{Lt}",
        "alphabetic" => r"\p{Alphabetic}",
        "assigned" => r"\p{Assigned}",
        "control" => r"\p{Cc}",
        "hexdigit" | "hex_digit" => r"\p{Nd}\p{Hex_Digit}",
        "ideographic" => r"\p{Ideographic}",
        "joincontrol" | "join_control" => r"\p{Join_Control}",
        "letter" => r"\pL",
        "noncharactercodepoint" | "noncharacter_code_point" => r"\p{Noncharacter_Code_Point}",
        "punctuation" => r"\pP",
        "whitespace" | "white_space" => r"\p{White_Space}",
        "word" => WORD,
        _ => return None,
    }))
}

fn unicode_posix(name: &str, any_case: bool) -> Option<CharSet> {
    match name.to_ascii_lowercase().as_str() {
        "alpha" => binary("alphabetic", any_case),
        "lower" => binary("lowercase", any_case),
        "upper" => binary("uppercase", any_case),
        "space" => binary("whitespace", any_case),
        "punct" => binary("punctuation", any_case),
        "xdigit" => binary("hexdigit", any_case),
        "cntrl" => binary("control", any_case),
        "alnum" => Some(table(r"\p{Alphabetic}\p{Nd}")),
        "digit" => Some(table(r"\p{Nd}")),
        "blank" => Some(table(r"\t\p{Zs}")),
        "graph" => Some(table(r"\p{Assigned}--\pZ\p{Cc}")),
        "print" => Some(table(r"\p{Assigned}--\p{Zl}\p{Zp}\p{Cc}")),
        _ => None,
    }
}

fn script(name: &str) -> Option<CharSet> {
    let is_name = name.chars().all(|character| character.is_ascii_alphabetic() || character == '_');
    is_name.then(|| table(&format!(r"\p{{Script={name}}}"))).filter(|set| !set.ranges().is_empty())
}

fn block(name: &str) -> Option<CharSet> {
    let squeeze = |name: &str| name.replace([' ', '_', '-'], "").to_ascii_lowercase();
    let name = squeeze(name);
    let name = match name.as_str() {
        "greek" => "greekandcoptic",
        "cyrillicsupplementary" => "cyrillicsupplement",
        "combiningmarksforsymbols" => "combiningdiacriticalmarksforsymbols",
        "highsurrogates" | "highprivateusesurrogates" | "lowsurrogates" => return Some(CharSet::empty()),
        current => current,
    };
    static BLOCKS: LazyLock<Vec<UnicodeBlock>> = LazyLock::new(|| {
        // Every block starts at a multiple of 16.
        let block_at = |start| find_unicode_block(char::from_u32(start)?).filter(|block| block.start() == start);
        (0..=u32::from(char::MAX)).step_by(16).filter_map(block_at).collect()
    });
    let block = BLOCKS.iter().find(|block| squeeze(block.name()) == name)?;
    Some(span(block.start(), block.end()))
}
