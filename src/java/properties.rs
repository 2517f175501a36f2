//! The syntax of `java.util.Properties`. The `java-properties` crate refuses what Java reads, such as a comment with
//! `C:\users` or an escaped surrogate pair, and cannot say which backslashes were lost.

const BLANKS: [char; 3] = [' ', '\t', '\x0c'];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub value: String,
    /// Where the key is.
    pub line: usize,
    /// The first character of the value whose backslash means nothing here but would in a pattern, as in `\d`.
    pub needless_escape: Option<char>,
    /// Whether the value has characters that depend on the file's encoding.
    pub is_ascii: bool,
}

/// A `\u` on this line that does not make a character.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error(r"`\u` must begin a character's code, such as \u00e9; write a backslash as `\\`")]
pub struct BadEscape(pub usize);

pub fn parse(text: &str) -> Vec<Result<Entry, BadEscape>> {
    let text = text.replace("\r\n", "\n");
    let mut lines = text.split(['\n', '\r']).map(|line| line.trim_start_matches(BLANKS)).zip(1..);
    let mut entries = Vec::new();
    while let Some((mut part, line)) = lines.next() {
        if part.starts_with(['#', '!']) {
            continue;
        }
        let mut whole = String::new();
        while (part.len() - part.trim_end_matches('\\').len()) % 2 == 1 {
            whole.push_str(&part[..part.len() - 1]);
            part = lines.next().map_or("", |(next, _)| next);
        }
        whole.push_str(part);
        if !whole.is_empty() {
            entries.push(entry(&whole, line).ok_or(BadEscape(line)));
        }
    }
    entries
}

fn entry(text: &str, line: usize) -> Option<Entry> {
    let mut is_escaped = false;
    let key_end = text.find(|character| {
        let ends_key = !is_escaped && (matches!(character, '=' | ':') || BLANKS.contains(&character));
        is_escaped = !is_escaped && character == '\\';
        ends_key
    });
    let (key, rest) = text.split_at(key_end.unwrap_or(text.len()));
    let rest = rest.trim_start_matches(BLANKS);
    let written = rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start_matches(BLANKS);
    let (value, needless_escape) = unescape(written)?;
    Some(Entry { key: unescape(key)?.0, value, line, needless_escape, is_ascii: written.is_ascii() })
}

fn unescape(text: &str) -> Option<(String, Option<char>)> {
    let (mut units, mut needless, mut characters) = (Vec::new(), None, text.chars());
    while let Some(mut character) = characters.next() {
        if character == '\\' {
            character = match characters.next()? {
                't' => '\t',
                'n' => '\n',
                'r' => '\r',
                'f' => '\x0c',
                'u' => {
                    let unit = (0..4).try_fold(0, |unit, _| Some(unit * 16 + characters.next()?.to_digit(16)?))?;
                    units.push(unit as u16);
                    continue;
                }
                other => {
                    needless = needless
                        .or((other.is_ascii_alphanumeric() || ".[]()*+?|^${}".contains(other)).then_some(other));
                    other
                }
            };
        }
        units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }
    Some((String::from_utf16(&units).ok()?, needless))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pairs(text: &str) -> Vec<(String, String)> {
        parse(text).into_iter().map(Result::unwrap).map(|entry| (entry.key, entry.value)).collect()
    }

    #[test]
    fn it_reads_what_java_reads() {
        let text = "# C:\\users \\\na : b\\\r\n   c\rd\\ e \\uD83C\\uDF3E # f\n!g\nh\ni = j\\";
        let expected = [("a", "bc"), ("d e", "🌾 # f"), ("h", ""), ("i", "j")];
        assert_eq!(pairs(text), expected.map(|(key, value)| (key.into(), value.into())));
        assert_eq!(parse(text).iter().flatten().map(|entry| entry.line).collect::<Vec<_>>(), [2, 4, 6, 7]);
    }

    #[test]
    fn every_bad_escape_is_reported_with_its_line() {
        assert_eq!(parse("a = C:\\users\n\nb = \\uD83C"), [Err(BadEscape(1)), Err(BadEscape(3))]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn it_agrees_with_an_independent_parser(text in r"([ab=: \t#!é]|\\[\\ntd=: ]|\\u00e9|a\\\n|\n|\r\n|\r){0,40}") {
            let text = text + "\n\n";
            let mut theirs = Vec::new();
            java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8)
                .read_into(|key, value| theirs.push((key, value)))
                .unwrap();
            prop_assert_eq!(pairs(&text), theirs);
        }

        #[test]
        fn any_text_survives_being_escaped(key in "\\PC{1,8}", value in ".*") {
            let escaped = |text: &str| text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect::<String>();
            prop_assert_eq!(pairs(&format!("{} = {}", escaped(&key), escaped(&value))), [(key, value)]);
        }
    }
}
