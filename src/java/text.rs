//! Java's ways with text, where results depend on them.

use crate::event::{Arena, Body, Charset};

/// `String.trim`, which takes control characters for spaces and knows no others.
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character| character <= ' ')
}

/// `String.length`.
pub fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.encode_utf16().count() }
}

/// `BufferedReader.readLine`: lines end with LF, CR or CRLF.
pub fn take_line<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let end = memchr::memchr2(b'\n', b'\r', rest.as_bytes());
    let (line, after) = rest.split_at(end.or((!rest.is_empty()).then_some(rest.len()))?);
    *rest = after.strip_prefix("\r\n").or(after.get(1..)).unwrap_or_default();
    Some(line)
}

pub fn lines(mut text: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::from_fn(move || take_line(&mut text))
}

/// `String.getBytes`, which writes `?` for what the charset lacks.
pub fn bytes<'a>(text: &'a str, charset: Charset, arena: &'a Arena) -> Body<'a> {
    Body::encode(text, charset, arena).unwrap_or_else(|_| {
        let mut bytes = bumpalo::collections::Vec::with_capacity_in(text.len(), arena);
        let mut rest = text;
        loop {
            let ascii;
            (ascii, rest) = rest.split_at(encoding_rs::Encoding::ascii_valid_up_to(rest.as_bytes()));
            bytes.extend_from_slice_copy(ascii.as_bytes());
            let Some(character) = rest.chars().next() else { break };
            let other;
            (other, rest) = rest.split_at(character.len_utf8());
            bytes.extend_from_slice_copy(charset.encode(other).as_deref().unwrap_or(b"?"));
        }
        Body::Bytes(bytes.into_bump_slice(), charset)
    })
}

/// `Double.toString`.
pub fn double(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "Infinity" } else { "-Infinity" }.to_owned();
    }
    let mut text =
        if number == 0.0 || (1e-3..1e7).contains(&number.abs()) { number.to_string() } else { format!("{number:E}") };
    if !text.contains('.') {
        text.insert_str(text.find('E').unwrap_or(text.len()), ".0");
    }
    text
}

/// Sorts entries as a `HashMap` of them lists its keys.
pub fn sort_as_hash_map<T>(entries: &mut [(String, T)]) {
    let buckets = (entries.len() * 4).div_ceil(3).next_power_of_two().max(16);
    entries.sort_by_cached_key(|(key, _)| {
        let hash = key.encode_utf16().fold(0u32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
        (hash ^ (hash >> 16)) as usize % buckets
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_turn_scientific_where_javas_do() {
        let numbers = [2.5, -0.0, 100.0, 9_999_999.0, 1e7, 0.001, 0.00012, f64::NEG_INFINITY];
        let expected = ["2.5", "-0.0", "100.0", "9999999.0", "1.0E7", "0.001", "1.2E-4", "-Infinity"];
        assert_eq!(numbers.map(double), expected);
    }

    #[test]
    fn lines_end_with_any_terminator() {
        assert_eq!(lines("a\r\nb\rc\n\nd\n").collect::<Vec<_>>(), ["a", "b", "c", "", "d"]);
        assert_eq!(lines("").count(), 0);
    }
}
