//! Bytes as text, the way that commands and the console show keys and values.

/// Spells a backslash and bytes outside printable ASCII as `\xNN`, as HBase's shell does.
pub fn printable(bytes: &[u8]) -> String {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    let mut text = String::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            b' '..=b'~' if byte != b'\\' => text.push(byte.into()),
            _ => text.extend([b'\\', b'x', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]].map(char::from)),
        }
    }
    text
}

/// The reverse of [`printable`].
pub fn from_printable(text: &str) -> Vec<u8> {
    percent_encoding::percent_decode_str(&text.replace('%', "%25").replace(r"\x", "%")).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_row_key_is_read_back_as_it_was_shown(key in prop::collection::vec(prop::sample::select(&b"%\\x41 \0\xff"[..]), 0..12)) {
            prop_assert_eq!(super::from_printable(&super::printable(&key)), key);
        }
    }
}
