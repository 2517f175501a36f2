use std::io::Read;
use std::path::{Path, PathBuf};

use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Sha256;

use super::{Context, Interceptor, MAX_BODY_BYTES, Registry, Stop};
use crate::event::{Body, Event, Headers};
use crate::java::regex::{Regex, Replacement};
use crate::options::Section;
use crate::process::machine;

const KEY_BYTES: std::ops::RangeInclusive<usize> = 16..=4096;
const DIGEST_BYTES: usize = 16;

pub(super) fn register(registry: &mut Registry) {
    registry.interceptors.register(&["mask"], build);
}

/// Replaces every match, in the body and in every header.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct MaskOptions {
    /// The pattern to look for. Required.
    regex: Regex,
    /// What replaces a match; `$1` and `${name}` stand for its groups. Default: `***`.
    replacement: Option<String>,
    /// In place of `replacement`, a file with a secret of 16 to 4,096 bytes, read at each reload. A match becomes the
    /// first 32 hexadecimal digits of its HMAC-SHA-256, so equal values stay equal. Default: none.
    key_file: Option<PathBuf>,
}

struct Mask {
    regex: Regex,
    with: With,
}

enum With {
    Text(Replacement),
    Digest(Hmac<Sha256>),
}

fn build(options: MaskOptions, section: &Section<'_>, _: &Registry) -> Option<Box<dyn Interceptor>> {
    let MaskOptions { regex, replacement, key_file } = options;
    if regex.is_match("").is_ok_and(|matches| matches) {
        return section.get("regex").fail("the pattern matches empty text, and so between all characters");
    }
    let with = match (replacement, key_file) {
        (Some(_), Some(_)) => return section.fail("set only one of `replacement` and `keyFile`"),
        (text, None) => {
            With::Text(section.get("replacement").check(Replacement::parse(text.as_deref().unwrap_or("***"), &regex))?)
        }
        (None, Some(file)) => {
            let key = read_key(&section.environment().resolve_secret(&file));
            With::Digest(section.get("keyFile").check(key.map_err(|cause| format!("{file:?}: {cause}")))?)
        }
    };
    Some(Box::new(Mask { regex, with }))
}

fn read_key(path: &Path) -> Result<Hmac<Sha256>, String> {
    if !path.is_file() {
        return Err("there is no such file".into());
    }
    let mut key = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(2 * *KEY_BYTES.end() as u64).read_to_end(&mut key));
    read.map_err(|error| format!("cannot read it: {error}"))?;
    let key = Some(key.trim_ascii_end()).filter(|key| KEY_BYTES.contains(&key.len()));
    // Another machine may have another key, so a generated test must not expect a digest.
    let key = key.map(|key| machine::pretended().map_or(key, |machine| machine.name.as_bytes()));
    key.and_then(|key| Hmac::new_from_slice(key).ok()).ok_or("a key has 16 to 4,096 bytes".into())
}

impl Mask {
    /// `None` if nothing matches.
    fn masked<'a>(&self, text: &str, context: &Context<'a>) -> Result<Option<&'a str>, Stop> {
        let (mut masked, limit) = (String::new(), MAX_BODY_BYTES.max(text.len()));
        let key = match &self.with {
            With::Digest(key) => key,
            With::Text(replacement) => {
                let has_match = self.regex.replace_all(text, replacement, &mut masked, limit).map_err(Stop::fail)?;
                return Ok(has_match.then(|| context.keep(&masked)));
            }
        };
        let mut copied = 0;
        for found in self.regex.captures_iter(text) {
            let range = found.map_err(Stop::fail)?.range();
            let digest = key.clone().chain_update(&text[range.clone()]).finalize().into_bytes();
            masked.extend([&text[copied..range.start], &hex::encode(&digest[..DIGEST_BYTES])]);
            copied = range.end;
            if masked.len() > limit {
                return Err(Stop::Fail(format!("the text would grow past the limit of {limit} bytes")));
            }
        }
        Ok((!masked.is_empty()).then(|| context.keep(&(masked + &text[copied..]))))
    }
}

impl Interceptor for Mask {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let mut changed = Headers::default();
        for (name, value) in event.headers.iter() {
            self.masked(value, context)?.into_iter().for_each(|masked| changed.push(name, masked));
        }
        changed.iter().for_each(|(name, masked)| event.headers.set(name, masked));
        let (body, charset) = (event.body, event.body.charset());
        if let Some(masked) = self.masked(body.text(None, context.arena), context)? {
            // Invalid bytes become U+FFFD. A dead letter would keep them, and what was to be hidden too.
            event.body = Body::encode(masked, charset, context.arena).unwrap_or(Body::Text(masked));
        }
        Ok(())
    }

    fn is_quick(&self) -> bool {
        self.regex.is_linear()
    }
}
