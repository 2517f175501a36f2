//! Commands that turn each value of a field into another.

use base64::Engine;
use base64::engine::{GeneralPurpose, general_purpose};
use serde::Deserialize;
use sha2::Digest;

use super::Command;
use crate::event::{Body, Charset};
use crate::java;
use crate::options::Nested;
use crate::pipeline::interceptor::morphline::error::{CommandError, Kind};
use crate::pipeline::interceptor::morphline::field_expression::Constant;
use crate::pipeline::interceptor::morphline::place::{ConfigPlace, Switch};
use crate::pipeline::interceptor::morphline::record::{Record, Value};
use crate::pipeline::interceptor::morphline::workspace::Workspace;

#[derive(Deserialize)]
struct TranslateOptions {
    field: String,
    #[serde(rename = "dictionary")]
    _dictionary: Nested,
    fallback: Option<String>,
}

struct Translate {
    dictionary: foldhash::HashMap<String, Constant>,
    /// A longer value need not be hashed.
    longest_key: usize,
    options: TranslateOptions,
}

pub fn translate(place: &ConfigPlace<'_>) -> Option<Box<dyn Command>> {
    let entries = place.get("dictionary").fields().into_iter();
    let dictionary: foldhash::HashMap<_, _> = entries.map(|(key, entry)| (key, Constant::new(entry.value))).collect();
    let longest_key = dictionary.keys().map(String::len).max().unwrap_or(0);
    Some(Box::new(Translate { dictionary, longest_key, options: place.read()? }))
}

impl Command for Translate {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let TranslateOptions { field, fallback, .. } = &self.options;
        record.map(field, |value| {
            let key = Some(workspace.text(value)?).filter(|key| key.len() <= self.longest_key);
            let found = key.and_then(|key| self.dictionary.get(key)).map(Constant::value);
            found.or(fallback.as_deref().map(Value::Text)).ok_or(CommandError::about(
                Kind::Failed,
                field,
                "is not in the dictionary",
            ))
        })
    }
}

#[derive(Deserialize)]
pub struct ToString {
    field: String,
    #[serde(default)]
    trim: Switch<false>,
}

impl Command for ToString {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        record.map(&self.field, |value| {
            workspace.text(value).map(|text| Value::Text(if self.trim.0 { java::text::trim(text) } else { text }))
        })
    }
}

#[derive(Deserialize)]
pub struct ToByteArray {
    field: String,
    #[serde(default)]
    charset: Charset,
}

impl Command for ToByteArray {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        record.map(&self.field, |value| match value {
            Value::Bytes(_) => Ok(value),
            _ => bytes_of(value, self.charset, workspace).map(|bytes| workspace.bytes(bytes)),
        })
    }
}

fn bytes_of<'a>(
    value: Value<'a>,
    charset: Charset,
    workspace: &mut Workspace<'a>,
) -> Result<Body<'a>, CommandError<'a>> {
    if let Value::Bytes(body) = value {
        return Ok(*body);
    }
    let body = java::text::bytes(workspace.text(value)?, charset, workspace.arena);
    workspace.reserve(if charset == Charset::Utf8 { 0 } else { body.bytes().len() }).map(|()| body)
}

#[derive(Deserialize)]
pub struct DecodeBase64 {
    field: String,
}

impl Command for DecodeBase64 {
    /// Commons Codec takes both alphabets, passes over other characters and stops at the padding.
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        const LENIENT: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            general_purpose::NO_PAD.with_decode_allow_trailing_bits(true),
        );
        record.map(&self.field, |value| {
            let mut digits = workspace.text(value)?.split('=').next().unwrap_or_default().as_bytes().to_vec();
            let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() | (*byte == b'+') | (*byte == b'/');
            digits.iter_mut().for_each(|byte| {
                *byte = match *byte {
                    b'-' => b'+',
                    b'_' => b'/',
                    other => other,
                };
            });
            if digits.iter().filter(|byte| !is_digit(byte)).count() > 0 {
                digits.retain(is_digit);
            }
            digits.truncate(digits.len() - usize::from(digits.len() % 4 == 1));
            let length = digits.len() * 3 / 4;
            workspace.reserve(length)?;
            let bytes = workspace.arena.alloc_slice_fill_copy(length, 0);
            LENIENT
                .decode_slice(&digits, bytes)
                .map_err(|_| CommandError::about(Kind::Exception, &self.field, "is not Base64"))?;
            Ok(workspace.bytes(Body::new(bytes, Charset::Utf8)))
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HashDigest {
    input_field: String,
    output_field: String,
    hash_type: HashType,
    #[serde(default)]
    charset: Charset,
    #[serde(default)]
    preserve_existing: Switch<true>,
}

#[derive(Clone, Copy, Deserialize)]
enum HashType {
    #[serde(rename = "MD5")]
    Md5,
    #[serde(rename = "SHA-1", alias = "SHA1", alias = "SHA")]
    Sha1,
    #[serde(rename = "SHA-224", alias = "SHA224")]
    Sha224,
    #[serde(rename = "SHA-256", alias = "SHA256")]
    Sha256,
    #[serde(rename = "SHA-384", alias = "SHA384")]
    Sha384,
    #[serde(rename = "SHA-512", alias = "SHA512")]
    Sha512,
}

impl Command for HashDigest {
    fn apply<'a>(&'a self, record: &mut Record<'a>, workspace: &mut Workspace<'a>) -> Result<(), CommandError<'a>> {
        let old = record.fields.len();
        record.for_each(&self.input_field, |record, value| {
            let bytes = bytes_of(value, self.charset, workspace)?.bytes();
            let digest: &[u8] = match self.hash_type {
                HashType::Md5 => &md5::Md5::digest(bytes),
                HashType::Sha1 => &sha1::Sha1::digest(bytes),
                HashType::Sha224 => &sha2::Sha224::digest(bytes),
                HashType::Sha256 => &sha2::Sha256::digest(bytes),
                HashType::Sha384 => &sha2::Sha384::digest(bytes),
                HashType::Sha512 => &sha2::Sha512::digest(bytes),
            };
            record.add(&self.output_field, Value::Text(workspace.keep(&hex::encode(digest))?))
        })?;
        if !self.preserve_existing.0 {
            record.fields.extract_if(..old, |field| field.name == self.output_field).for_each(drop);
        }
        Ok(())
    }
}
