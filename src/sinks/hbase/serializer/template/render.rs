//! Fills in a template for one event. Row keys come from here, so what a piece gives must never change.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell};

use super::parse::{Piece, Template};
use crate::event::Charset;
use crate::java::date::{DatePattern, Zone};
use crate::sinks::hbase::serializer::keys::{Buffer, append_number};
use crate::sinks::hbase::serializer::{Input, Refusal};

/// The digits of `i64::MAX`.
const REVERSED_WIDTH: usize = 19;

thread_local! {
    static DATE_TEXT: Cell<String> = const { Cell::new(String::new()) };
}

pub(super) struct Renderer<'r, 'a> {
    input: &'r Input<'a>,
    zone: &'r Zone,
}

pub(super) enum RenderError<'t> {
    NoHeader(&'t str),
    Refused(Refusal),
}

impl From<Refusal> for RenderError<'_> {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl<'r, 'a: 'r> Renderer<'r, 'a> {
    pub(super) fn new(input: &'r Input<'a>, zone: &'r Zone) -> Self {
        Self { input, zone }
    }

    /// `None` if the event lacks a header that the template needs.
    pub(super) fn render_if_complete(&self, template: &'r Template) -> Result<Option<&'r [u8]>, Refusal> {
        match self.render(template) {
            Ok(bytes) => Ok(Some(bytes)),
            Err(RenderError::NoHeader(_)) => Ok(None),
            Err(RenderError::Refused(refusal)) => Err(refusal),
        }
    }

    pub(super) fn render(&self, template: &'r Template) -> Result<&'r [u8], RenderError<'r>> {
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
    pub(super) fn measure(&self, templates: impl Iterator<Item = &'r Template>) -> usize {
        let (input, converted) = (self.input, OnceCell::new());
        let body = input.event.body;
        let measure = |piece: &'r Piece, is_alone: bool| match piece {
            Piece::Header { name, fallback } => self.header(name, fallback.as_deref()).map_or(0, <[u8]>::len),
            Piece::Body if is_alone => body.bytes().len(),
            Piece::Body => *converted.get_or_init(|| self.body_among_text().map_or(0, |text| text.len())),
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

    /// The text around the body is UTF-8, and one value cannot be in two charsets.
    fn body_among_text(&self) -> Result<Cow<'a, [u8]>, Refusal> {
        let body = self.input.event.body;
        match body.charset() {
            Charset::Utf8 => Ok(body.bytes().into()),
            charset => match charset.decode(body.bytes()) {
                Ok(text) => Ok(text.into_owned().into_bytes().into()),
                Err(_) => {
                    Err(Refusal::Failed(format!("the body is not valid {charset}, so it cannot be joined to text")))
                }
            },
        }
    }

    fn header(&self, name: &'r str, fallback: Option<&'r str>) -> Result<&'r [u8], RenderError<'r>> {
        self.input.event.headers.get(name).or(fallback).map(str::as_bytes).ok_or(RenderError::NoHeader(name))
    }

    fn append_date(&self, pattern: &DatePattern, output: &mut Buffer<'a>) -> Result<(), Refusal> {
        let mut text = DATE_TEXT.take();
        text.clear();
        let beyond_calendar =
            |_| Refusal::Failed("the `timestamp` header is no date in milliseconds since 1970".into());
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
