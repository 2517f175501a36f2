//! Fills in a template for one event. Row keys come from here, so what a piece gives must never change.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use md5::{Digest, Md5};
use serde::Serializer;

use super::keys::{Buffer, append_number};
use super::parse::{Piece, Template};
use super::{Input, Unusable};
use crate::event::Charset;
use crate::java::date::{DatePattern, Zone};

/// The digits of `i64::MAX`.
const REVERSED_WIDTH: usize = 19;

thread_local! {
    static DATE_TEXT: Cell<String> = const { Cell::new(String::new()) };
}

pub struct Renderer<'r, 'a> {
    input: &'r Input<'a>,
    zone: &'r Zone,
}

pub enum RenderError<'t> {
    NoHeader(&'t str),
    Unusable(Unusable),
}

impl RenderError<'_> {
    pub fn unless_missing<T>(self) -> Result<Option<T>, Unusable> {
        match self {
            Self::NoHeader(_) => Ok(None),
            Self::Unusable(unusable) => Err(unusable),
        }
    }
}

impl From<Unusable> for RenderError<'_> {
    fn from(unusable: Unusable) -> Self {
        Self::Unusable(unusable)
    }
}

impl<'r, 'a: 'r> Renderer<'r, 'a> {
    pub fn new(input: &'r Input<'a>, zone: &'r Zone) -> Self {
        Self { input, zone }
    }

    /// `None` if the event lacks a header that the template needs.
    pub fn render_if_complete(&self, template: &'r Template) -> Result<Option<&'r [u8]>, Unusable> {
        self.render(template).map(Some).or_else(RenderError::unless_missing)
    }

    /// Unlike [`Self::render`], this also converts a body that stands alone.
    pub fn render_as_text(&self, template: &'r Template) -> Result<&'r str, RenderError<'r>> {
        let bytes = match &template.0[..] {
            [Piece::Body] => self.input.arena.alloc_slice_copy(&self.body_among_text()?),
            _ => self.render(template)?,
        };
        Ok(str::from_utf8(bytes).map_err(|_| Unusable("the body is not valid UTF-8".into()))?)
    }

    pub fn render(&self, template: &'r Template) -> Result<&'r [u8], RenderError<'r>> {
        match &template.0[..] {
            [Piece::Text(text)] => return Ok(text.as_bytes()),
            [Piece::Header { name, fallback }] => return self.header(name, fallback.as_deref()),
            [Piece::Body] => return Ok(self.input.event.body.bytes()),
            _ => {}
        }
        let mut output = Buffer::with_capacity_in(64, self.input.arena);
        let mut late_salt = None;
        for piece in &template.0 {
            match piece {
                Piece::Salt { buckets, .. } if piece.salts_the_rest() => late_salt = Some((output.len(), *buckets)),
                _ => self.append(piece, &mut output)?,
            }
        }
        if let Some((place, buckets)) = late_salt {
            let unsalted = output.len();
            append_bucket(crc32fast::hash(&output), buckets, &mut output);
            let width = output.len() - unsalted;
            output[place..].rotate_right(width);
        }
        Ok(output.into_bump_slice())
    }

    /// The bytes of the event that go into `templates`, found without copying them.
    pub fn measure(&self, templates: impl Iterator<Item = &'r Template>) -> usize {
        let (input, converted) = (self.input, OnceCell::new());
        let body = input.event.body;
        let measure = |piece: &'r Piece, is_alone: bool| match piece {
            Piece::Header { name, fallback } => self.header(name, fallback.as_deref()).map_or(0, <[u8]>::len),
            Piece::Body if is_alone => body.bytes().len(),
            Piece::Body => *converted.get_or_init(|| self.body_among_text().map_or(0, |text| text.len())),
            Piece::Json => input.event.size(),
            Piece::Host => input.host().len(),
            Piece::Priority => input.priority().len(),
            _ => 0,
        };
        templates.flat_map(|Template(pieces)| pieces.iter().map(|piece| measure(piece, pieces.len() == 1))).sum()
    }

    fn append(&self, piece: &'r Piece, output: &mut Buffer<'a>) -> Result<(), RenderError<'r>> {
        let input = self.input;
        match piece {
            Piece::Text(text) => output.extend_from_slice_copy(text.as_bytes()),
            Piece::Header { name, fallback } => output.extend_from_slice_copy(self.header(name, fallback.as_deref())?),
            Piece::Body => output.extend_from_slice_copy(&self.body_among_text()?),
            Piece::Host => output.extend_from_slice_copy(input.host().as_bytes()),
            Piece::Priority => output.extend_from_slice_copy(input.priority().as_bytes()),
            Piece::Millis => append_number(input.time()?, output),
            Piece::Seconds => append_number(input.time()? / 1000, output),
            Piece::ReverseMillis => append_padded(i64::MAX.abs_diff(input.time()?), REVERSED_WIDTH, output),
            Piece::Date(pattern) => self.append_date(pattern, output)?,
            Piece::Generated(generated) => generated.append(input.identity, output),
            Piece::Md5(of) => {
                let mut digits = [0; 32];
                hex::encode_to_slice(Md5::digest(self.render(of)?), &mut digits).expect("a digest has 16 bytes");
                output.extend_from_slice_copy(&digits);
            }
            Piece::Json => output.extend_from_slice_copy(&self.json()?),
            Piece::Salt { buckets, headers } => {
                let mut hasher = crc32fast::Hasher::new();
                for name in headers {
                    hasher.update(self.header(name, None)?);
                }
                append_bucket(hasher.finalize(), *buckets, output);
            }
        }
        Ok(())
    }

    fn json(&self) -> Result<Vec<u8>, Unusable> {
        let (event, mut json) = (self.input.event, Vec::with_capacity(self.input.event.size() + 256));
        let body = event.body.charset().decode(event.body.bytes());
        let body = body.map_err(|_| Unusable("the body is no text, so JSON cannot hold it".into()))?;
        json.extend(br#"{"headers":"#);
        let written = serde_json::Serializer::new(&mut json).collect_map(event.headers.iter());
        json.extend(br#","body":"#);
        written.and(serde_json::to_writer(&mut json, &body)).expect("it is plain text");
        json.push(b'}');
        Ok(json)
    }

    /// The text around the body is UTF-8, and one value cannot be in two charsets.
    fn body_among_text(&self) -> Result<Cow<'a, [u8]>, Unusable> {
        let body = self.input.event.body;
        match body.charset() {
            Charset::Utf8 => Ok(body.bytes().into()),
            charset => match charset.decode(body.bytes()) {
                Ok(text) => Ok(text.into_owned().into_bytes().into()),
                Err(_) => Err(Unusable(format!("the body is not valid {charset}, so it cannot be joined to text"))),
            },
        }
    }

    fn header(&self, name: &'r str, fallback: Option<&'r str>) -> Result<&'r [u8], RenderError<'r>> {
        self.input.event.headers.get(name).or(fallback).map(str::as_bytes).ok_or(RenderError::NoHeader(name))
    }

    fn append_date(&self, pattern: &DatePattern, output: &mut Buffer<'a>) -> Result<(), Unusable> {
        let mut text = DATE_TEXT.take();
        text.clear();
        let beyond_calendar = |_| Unusable("the `timestamp` header is no date in milliseconds since 1970".into());
        pattern.format(self.input.time()?, self.zone, &mut text).map_err(beyond_calendar)?;
        output.extend_from_slice_copy(text.as_bytes());
        DATE_TEXT.set(text);
        Ok(())
    }
}

fn append_bucket(hash: u32, buckets: u32, output: &mut Buffer<'_>) {
    append_padded((hash % buckets).into(), (buckets - 1).ilog10() as usize + 1, output);
}

fn append_padded(number: u64, width: usize, output: &mut Buffer<'_>) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number);
    output.resize(output.len() + width.saturating_sub(digits.len()), b'0');
    output.extend_from_slice_copy(digits.as_bytes());
}
