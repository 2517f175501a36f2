//! Charsets under Java's names and rules. `encoding_rs` follows the web's, which lack UTF-32, cannot write UTF-16
//! and read Latin-1 as windows-1252.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use encoding_rs::{DecoderResult, Encoding, UTF_16BE, UTF_16LE, mem};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Charset {
    #[default]
    Utf8,
    /// Read by its byte order mark, else big-endian. Written big-endian, after a mark.
    Utf16,
    Utf16Be,
    Utf16Le,
    /// Read by its byte order mark, else big-endian. Written big-endian, with no mark.
    Utf32,
    Utf32Be,
    Utf32Le,
    Latin1,
    Ascii,
    Legacy(&'static Encoding),
}

#[derive(Debug, thiserror::Error)]
#[error("unknown charset {0:?}; use one such as UTF-8, UTF-16, UTF-32 or ISO-8859-1")]
pub struct UnknownCharset(String);

#[derive(Debug, thiserror::Error, PartialEq, Eq)]
#[error("the text is not valid {0}")]
pub struct InvalidText(pub Charset);

impl Charset {
    pub fn name(self) -> &'static str {
        match self {
            Self::Utf8 => "UTF-8",
            Self::Utf16 => "UTF-16",
            Self::Utf16Be => "UTF-16BE",
            Self::Utf16Le => "UTF-16LE",
            Self::Utf32 => "UTF-32",
            Self::Utf32Be => "UTF-32BE",
            Self::Utf32Le => "UTF-32LE",
            Self::Latin1 => "ISO-8859-1",
            Self::Ascii => "US-ASCII",
            Self::Legacy(encoding) => encoding.name(),
        }
    }

    /// The charset that a byte order mark at the start of `bytes` selects, and the bytes after the mark.
    pub fn resolve_byte_order(self, bytes: &[u8]) -> (Self, &[u8]) {
        match (self, bytes) {
            (Self::Utf16, [0xFF, 0xFE, rest @ ..]) => (Self::Utf16Le, rest),
            (Self::Utf16, [0xFE, 0xFF, rest @ ..] | rest) => (Self::Utf16Be, rest),
            (Self::Utf32, [0xFF, 0xFE, 0, 0, rest @ ..]) => (Self::Utf32Le, rest),
            (Self::Utf32, [0, 0, 0xFE, 0xFF, rest @ ..] | rest) => (Self::Utf32Be, rest),
            _ => (self, bytes),
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Result<Cow<'_, str>, InvalidText> {
        let mut damaged = false;
        let text = self.decode_with(bytes, |_, _| damaged = true);
        if damaged { Err(InvalidText(self)) } else { Ok(text) }
    }

    /// Reads invalid bytes as U+FFFD.
    pub fn decode_lossy(self, bytes: &[u8]) -> Cow<'_, str> {
        self.decode_with(bytes, |_, text| text.push(char::REPLACEMENT_CHARACTER))
    }

    /// Calls `on_invalid` with each invalid sequence and the text so far.
    pub fn decode_with(self, bytes: &[u8], on_invalid: impl FnMut(&[u8], &mut String)) -> Cow<'_, str> {
        let (charset, bytes) = self.resolve_byte_order(bytes);
        let utf32 = char::from_u32;
        match charset {
            Self::Utf8 => decode_utf8(bytes, on_invalid),
            Self::Utf16 | Self::Utf16Be => decode_stream(UTF_16BE, bytes, on_invalid),
            Self::Utf16Le => decode_stream(UTF_16LE, bytes, on_invalid),
            Self::Utf32 | Self::Utf32Be => decode_units(bytes, |unit| utf32(u32::from_be_bytes(unit)), on_invalid),
            Self::Utf32Le => decode_units(bytes, |unit| utf32(u32::from_le_bytes(unit)), on_invalid),
            Self::Ascii if !bytes.is_ascii() => {
                decode_units(bytes, |[byte]| byte.is_ascii().then_some(byte.into()), on_invalid)
            }
            Self::Latin1 | Self::Ascii => mem::decode_latin1(bytes),
            Self::Legacy(encoding) => decode_stream(encoding, bytes, on_invalid),
        }
    }

    /// Fails if the charset lacks one of the characters.
    pub fn encode(self, text: &str) -> Result<Cow<'_, [u8]>, InvalidText> {
        Ok(match self {
            _ if text.is_empty() => Cow::Borrowed(&[]),
            Self::Utf8 => text.as_bytes().into(),
            Self::Utf16 => encode_utf16(&[0xFE, 0xFF], text, u16::to_be_bytes),
            Self::Utf16Be => encode_utf16(&[], text, u16::to_be_bytes),
            Self::Utf16Le => encode_utf16(&[], text, u16::to_le_bytes),
            Self::Utf32 | Self::Utf32Be => text.chars().flat_map(|c| u32::from(c).to_be_bytes()).collect(),
            Self::Utf32Le => text.chars().flat_map(|c| u32::from(c).to_le_bytes()).collect(),
            Self::Ascii if text.is_ascii() => text.as_bytes().into(),
            Self::Latin1 if mem::is_str_latin1(text) => mem::encode_latin1_lossy(text),
            Self::Ascii | Self::Latin1 => return Err(InvalidText(self)),
            Self::Legacy(encoding) => match encoding.encode(text) {
                (bytes, _, false) => bytes,
                (_, _, true) => return Err(InvalidText(self)),
            },
        })
    }
}

fn decode_utf8(bytes: &[u8], mut on_invalid: impl FnMut(&[u8], &mut String)) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling_and_without_replacement(bytes).unwrap_or_else(|| {
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            if !chunk.invalid().is_empty() {
                on_invalid(chunk.invalid(), &mut text);
            }
        }
        text.into()
    })
}

fn decode_stream<'a>(
    encoding: &'static Encoding,
    bytes: &'a [u8],
    mut on_invalid: impl FnMut(&[u8], &mut String),
) -> Cow<'a, str> {
    if let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        return text;
    }
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let (mut text, mut read) = (String::new(), 0);
    let mut room = "\0".repeat(4096);
    loop {
        let (result, more, written) = decoder.decode_to_str_without_replacement(&bytes[read..], &mut room, true);
        text.push_str(&room[..written]);
        read += more;
        match result {
            DecoderResult::InputEmpty => return text.into(),
            DecoderResult::OutputFull => {}
            DecoderResult::Malformed(length, overread) => {
                let end = read - usize::from(overread);
                on_invalid(&bytes[end - usize::from(length)..end], &mut text);
            }
        }
    }
}

fn decode_units<const N: usize>(
    bytes: &[u8],
    read: impl Fn([u8; N]) -> Option<char>,
    mut on_invalid: impl FnMut(&[u8], &mut String),
) -> Cow<'static, str> {
    let mut text = String::with_capacity(bytes.len() / N);
    for unit in bytes.chunks(N) {
        match unit.try_into().ok().and_then(&read) {
            Some(character) => text.push(character),
            None => on_invalid(unit, &mut text),
        }
    }
    text.into()
}

fn encode_utf16(mark: &[u8], text: &str, order: impl Fn(u16) -> [u8; 2]) -> Cow<'static, [u8]> {
    let mut units = vec![0; text.len() + 1];
    let length = mem::convert_str_to_utf16(text, &mut units);
    mark.iter().copied().chain(units[..length].iter().flat_map(|unit| order(*unit))).collect()
}

impl FromStr for Charset {
    type Err = UnknownCharset;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        // Most requests name this one, and folding a name allocates.
        if name.eq_ignore_ascii_case("utf-8") {
            return Ok(Self::Utf8);
        }
        Ok(match name.trim().to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" => Self::Utf8,
            "utf16" | "unicode" => Self::Utf16,
            "utf16be" => Self::Utf16Be,
            "utf16le" => Self::Utf16Le,
            "utf32" => Self::Utf32,
            "utf32be" => Self::Utf32Be,
            "utf32le" => Self::Utf32Le,
            "iso88591" | "88591" | "latin1" | "l1" | "cp819" => Self::Latin1,
            "usascii" | "ascii" => Self::Ascii,
            _ => Encoding::for_label_no_replacement(name.as_bytes())
                .filter(|encoding| encoding.is_ascii_compatible() && *encoding != encoding_rs::UTF_8)
                .map(Self::Legacy)
                .ok_or_else(|| UnknownCharset(name.to_owned()))?,
        })
    }
}

impl fmt::Display for Charset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

crate::options::text_option!(Charset, "A charset's name, such as UTF-8, UTF-16 or ISO-8859-1.");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unicode_charset_reads_back_what_it_wrote() {
        for name in ["utf8", "UTF-16", "utf-16be", "UTF-16LE", "UTF-32", "utf-32le", "GB18030"] {
            let charset: Charset = name.parse().unwrap();
            assert_eq!(charset.decode(&charset.encode("thé 🌾").unwrap()).unwrap(), "thé 🌾", "{name}");
            assert_eq!(charset.name().parse::<Charset>().unwrap(), charset);
        }
    }

    #[test]
    fn latin1_is_not_windows_1252() {
        assert_eq!(Charset::Latin1.decode(b"\x80\xE9").unwrap(), "\u{80}é");
        assert_eq!(Charset::Latin1.encode("€"), Err(InvalidText(Charset::Latin1)));
    }

    #[test]
    fn invalid_bytes_fail_or_become_replacement_characters() {
        for (charset, bytes) in
            [(Charset::Ascii, &b"a\xE9"[..]), (Charset::Utf32, b"\0\0\0a\0"), (Charset::Utf8, b"a\xFF")]
        {
            assert_eq!(charset.decode(bytes), Err(InvalidText(charset)));
            assert_eq!(charset.decode_lossy(bytes), "a\u{FFFD}");
        }
    }
}
