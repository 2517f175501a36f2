//! URIs as `java.net.URI` reads them. It follows RFC 2396, and so differs from the crates, which follow RFC 3986 or
//! the web's rules: it allows letters outside ASCII, and a name such as `my_host` is an authority with no host.

use std::net::Ipv6Addr;

/// The parts of a URI, still percent-encoded.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Uri<'a> {
    pub scheme: Option<&'a str>,
    pub scheme_specific_part: &'a str,
    pub authority: Option<&'a str>,
    pub user_info: Option<&'a str>,
    pub host: Option<&'a str>,
    pub port: Option<i32>,
    pub path: Option<&'a str>,
    pub query: Option<&'a str>,
    pub fragment: Option<&'a str>,
}

/// Which bytes a part may hold.
type Allowed = [bool; 256];

static USER_INFO: Allowed = allow(b";:&=+$,");
static AUTHORITY: Allowed = allow(b";:&=+$,@");
static PATH: Allowed = allow(b";:&=+$,@/");
static ANY: Allowed = allow(b";:&=+$,@/?[]");

const fn allow(punctuation: &[u8]) -> Allowed {
    let mut allowed = [false; 256];
    let mut index = 0;
    while index < allowed.len() {
        allowed[index] = matches!(index as u8, b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'\''..=b'*' | 0x80..)
            || matches!(index as u8, b'_' | b'-' | b'!' | b'.' | b'~' | b'%');
        index += 1;
    }
    index = 0;
    while index < punctuation.len() {
        allowed[punctuation[index] as usize] = true;
        index += 1;
    }
    allowed
}

/// `text`, if it has only allowed characters, visible ones outside ASCII and whole escapes.
fn checked<'a>(text: &'a str, allowed: &Allowed) -> Option<&'a str> {
    let bytes = text.as_bytes();
    let is_escape = |at: usize| bytes.get(at + 1..at + 3).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    let is_valid = bytes.iter().all(|byte| allowed[usize::from(*byte)])
        && memchr::memchr_iter(b'%', bytes).all(is_escape)
        && (text.is_ascii() || !text.contains(|it: char| it.is_control() || it.is_whitespace()));
    is_valid.then_some(text)
}

/// Takes from `text` what follows `mark`. The outer `None` means that this is invalid.
fn take_suffix<'a>(text: &mut &'a str, mark: char) -> Option<Option<&'a str>> {
    let Some((before, suffix)) = text.split_once(mark) else { return Some(None) };
    *text = before;
    checked(suffix, &ANY).map(Some)
}

impl<'a> Uri<'a> {
    pub fn parse(mut text: &'a str) -> Option<Self> {
        let mut uri = Self { fragment: take_suffix(&mut text, '#')?, ..Self::default() };
        let delimiter = memchr::memchr3(b':', b'/', b'?', text.as_bytes());
        if let Some(colon) = delimiter.filter(|index| text[*index..].starts_with(':')) {
            let scheme = &text[..colon];
            let is_valid = scheme.starts_with(|first: char| first.is_ascii_alphabetic())
                && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
            uri.scheme = Some(is_valid.then_some(scheme)?);
            text = &text[colon + 1..];
        }
        uri.scheme_specific_part = text;
        if uri.scheme.is_some() && !text.starts_with('/') {
            return checked(text, &ANY).filter(|opaque| !opaque.is_empty()).map(|_| uri);
        }
        uri.query = take_suffix(&mut text, '?')?;
        if let Some(rest) = text.strip_prefix("//") {
            let authority;
            (authority, text) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            if !authority.is_empty() {
                uri.authority = Some(authority);
                uri.read_server(authority).or_else(|| checked(authority, &AUTHORITY).map(drop))?;
            } else if text.is_empty() && uri.query.is_none() && uri.fragment.is_none() {
                return None;
            }
        }
        uri.path = Some(checked(text, &PATH)?);
        Some(uri)
    }

    /// Reads `[user@]host[:port]`, or changes nothing.
    fn read_server(&mut self, authority: &'a str) -> Option<()> {
        let (user_info, server) = match authority.split_once('@') {
            Some((user_info, server)) => (Some(checked(user_info, &USER_INFO)?), server),
            None => (None, authority),
        };
        let end =
            if server.starts_with('[') { server.find(']')? + 1 } else { server.find(':').unwrap_or(server.len()) };
        let (host, port) = server.split_at(end);
        let port = match port {
            "" | ":" => None,
            _ => Some(port.strip_prefix(':').filter(|it| it.bytes().all(|byte| byte.is_ascii_digit()))?.parse().ok()?),
        };
        is_host(host).then(|| (self.user_info, self.host, self.port) = (user_info, Some(host), port))
    }
}

fn is_host(host: &str) -> bool {
    if let Some(bracketed) = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        let (address, scope) = bracketed.split_once('%').unwrap_or((bracketed, "0"));
        return address.parse::<Ipv6Addr>().is_ok()
            && !scope.is_empty()
            && scope.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte));
    }
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = host.strip_suffix('.').unwrap_or(host);
    let ends_in_word = name.rsplit_once('.').is_none_or(|(_, last)| last.starts_with(char::is_alphabetic));
    // Unlike `Ipv4Addr`, Java allows leading zeros.
    let is_address = || host.split('.').count() == 4 && host.split('.').all(|it| it.parse::<u8>().is_ok());
    name.split('.').all(is_label) && (ends_in_word || is_address())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_parts_of_a_uri_spell_it(text in "(a:|//|%41|\\[::1\\]|[/?#@:.a1é%\\[ ]){0,8}") {
            if let Some(uri) = Uri::parse(&text) {
                let part = |before, it: Option<&str>, after| it.map_or(String::new(), |it| [before, it, after].concat());
                let whole = part("", uri.scheme, ":") + uri.scheme_specific_part + &part("#", uri.fragment, "");
                prop_assert_eq!(&whole, &text);
                let hierarchy = part("//", uri.authority, "") + &part("", uri.path, "") + &part("?", uri.query, "");
                prop_assert!(uri.scheme_specific_part.ends_with(&hierarchy));
                prop_assert!(!text.contains(' '));
            }
        }
    }
}
