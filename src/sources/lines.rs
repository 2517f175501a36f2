//! Cuts bytes into lines, or into runs of lines that belong together, and makes an event of each.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::cri;
use super::records::{self, Records};
use crate::event::{Arena, Body, Charset, Event, Headers};
use crate::java::regex::Regex;
use crate::options::Span;
use crate::pipeline::{Decoded, InputError, Processor};

/// A longer line goes on in the next event.
pub(super) const MAX_LINE_CHARACTERS: usize = 1 << 20;
pub(super) const MAX_BYTES_PER_CHARACTER: usize = 4;
/// Once an event has this much, no further line joins it.
pub(super) const MAX_JOINED_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[schemars(title = "Multiline")]
pub struct Multiline {
    /// A regex. Only a line that holds a match begins an event, and the others join the one before. Required.
    pub start: Regex,
    /// How long an event of a stream or a file waits for its next line. Default: 1s.
    pub(super) timeout: Option<Span>,
}

#[derive(Debug, Clone)]
pub(super) struct Format {
    pub charset: Charset,
    pub ends: LineEnds,
    pub max_characters: usize,
    pub multiline: Option<Multiline>,
    /// The charset that bodies are turned into. Without it they keep their bytes, valid or not.
    pub conversion: Option<(Charset, OnInvalid)>,
    /// The lines are a container runtime's entries.
    pub is_cri: bool,
    /// For every event.
    pub headers: Vec<(String, String)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LineEnds {
    /// `\n`. A `\r` before it stays in the body.
    Newline,
    /// `\n` or `\r\n`.
    CrLf,
    /// Those, or `\r` alone.
    Any,
    /// The bytes are no text, and `max_characters` counts them.
    Never,
}

/// What becomes of bytes that are not valid in their charset.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum OnInvalid {
    /// The line is a dead letter.
    #[default]
    Fail,
    /// They become U+FFFD.
    Replace,
    /// They are left out.
    Ignore,
}

/// How much of what has come may be taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Until {
    /// The start of the last event, which more lines may join.
    LastEvent,
    /// The start of a line that has no end yet.
    LastLine,
    End,
}

/// Where an event's body is, and where the next begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Line {
    pub body: Range<usize>,
    pub next: usize,
}

pub(super) struct Lines {
    pub bytes: Vec<u8>,
    pub lines: Vec<Line>,
    pub format: Arc<Format>,
}

impl Default for Format {
    fn default() -> Self {
        let (charset, multiline, conversion, is_cri, headers) = Default::default();
        Self {
            charset,
            ends: LineEnds::CrLf,
            max_characters: MAX_LINE_CHARACTERS,
            multiline,
            conversion,
            is_cri,
            headers,
        }
    }
}

impl Format {
    pub fn of_containers(multiline: Option<Multiline>) -> Self {
        Self { multiline, is_cri: true, ..Self::default() }
    }

    /// How long an event waits for more lines, if it does.
    pub fn patience(&self) -> Option<Duration> {
        self.multiline.as_ref().map(|multiline| multiline.timeout.unwrap_or(Span::seconds(1)).0)
    }

    /// For a sample, which is whole.
    pub fn feed(&self, bytes: &[u8], processor: &mut Processor<'_>) -> Result<(), InputError> {
        let (format, start) = self.at_start_of(bytes);
        records::feed(&Arc::new(format).lines(&bytes[start..], Until::End), processor)
    }

    /// The format of a file that begins with `head`, and the length of its byte order mark.
    pub fn at_start_of(&self, head: &[u8]) -> (Self, usize) {
        let (charset, _) = self.charset.resolve_byte_order(head);
        let mark =
            charset.encode("\u{FEFF}").ok().filter(|mark| head.starts_with(mark) && self.ends != LineEnds::Never);
        (Self { charset, ..self.clone() }, mark.map_or(0, |mark| mark.len()))
    }

    /// A copy of the start of `bytes`.
    pub fn lines(self: &Arc<Self>, bytes: &[u8], until: Until) -> Lines {
        let lines = match &self.multiline {
            // Others must not wait for the thread.
            Some(multiline) if !multiline.start.is_linear() => {
                tokio::task::block_in_place(|| self.split(bytes, 0, until))
            }
            _ => self.split(bytes, 0, until),
        };
        Lines { bytes: bytes[..lines.last().map_or(0, |line| line.next)].into(), lines, format: self.clone() }
    }

    pub fn split(&self, bytes: &[u8], mut at: usize, until: Until) -> Vec<Line> {
        let [newline, carriage_return] = ["\n", "\r"].map(|text| self.charset.encode(text).unwrap_or_default());
        let lines = std::iter::from_fn(|| {
            self.line_at(bytes, at, until, &newline, &carriage_return).inspect(|line| at = line.next)
        });
        if self.is_cri {
            let goes_on = |text: &[u8]| self.goes_on(text);
            return cri::join(bytes, lines, until, self.multiline.is_some().then_some(goes_on));
        }
        let mut events = Vec::<Line>::new();
        for line in lines {
            match events.last_mut() {
                Some(event) if event.body.len() < MAX_JOINED_BYTES && self.goes_on(&bytes[line.body.clone()]) => {
                    (event.body.end, event.next) = (line.body.end, line.next);
                }
                _ => events.push(line),
            }
        }
        events
            .pop_if(|last| self.multiline.is_some() && until == Until::LastEvent && last.body.len() < MAX_JOINED_BYTES);
        events
    }

    /// A line that the regex gives up on begins an event.
    fn goes_on(&self, line: &[u8]) -> bool {
        self.multiline.as_ref().is_some_and(|it| it.start.is_match(&self.charset.decode_lossy(line)) == Ok(false))
    }

    fn line_at(
        &self,
        bytes: &[u8],
        start: usize,
        until: Until,
        newline: &[u8],
        carriage_return: &[u8],
    ) -> Option<Line> {
        if self.ends == LineEnds::Never {
            let next = bytes.len().min(start + self.max_characters);
            let is_whole = until == Until::End || next - start == self.max_characters;
            return (next > start && is_whole).then_some(Line { body: start..next, next });
        }
        let (unit, most) = (newline.len(), (self.max_characters + 2) * MAX_BYTES_PER_CHARACTER);
        let rest = &bytes[start..bytes.len().min(start + most)];
        let end = match (unit, self.ends) {
            (1, LineEnds::Any) => memchr::memchr2(b'\n', b'\r', rest),
            (1, _) => memchr::memchr(b'\n', rest),
            _ => rest.chunks(unit).position(|it| it == newline).map(|index| index * unit),
        };
        // The rest of a `\r\n` may be yet to come.
        let is_whole = end.is_some_and(|end| rest[end..] != *b"\r") || rest.len() == most || until == Until::End;
        if rest.is_empty() || !is_whole {
            return None;
        }
        let line = &rest[..end.unwrap_or(rest.len())];
        let line = line
            .strip_suffix(carriage_return)
            .filter(|_| end.is_some() && self.ends != LineEnds::Newline)
            .unwrap_or(line);
        let next = end.map_or(rest.len(), |end| end + if rest[end..].starts_with(b"\r\n") { 2 } else { unit });
        let (length, next) = self.length_of_most(line).map_or((line.len(), next), |length| (length, length));
        Some(Line { body: start..start + length, next: start + next })
    }

    /// How many bytes the first `max_characters` take, if there are more than those.
    fn length_of_most(&self, line: &[u8]) -> Option<usize> {
        let text = (line.len() > self.max_characters).then(|| self.charset.decode_lossy(line))?;
        let (end, _) = text.char_indices().nth(self.max_characters)?;
        let start = self.charset.encode(&text[..end]).ok().filter(|start| line.starts_with(start));
        Some(
            start.map_or(self.max_characters.next_multiple_of(MAX_BYTES_PER_CHARACTER).min(line.len()), |start| {
                start.len()
            }),
        )
    }

    pub fn event<'a>(&'a self, line: &'a [u8], arena: &'a Arena) -> Decoded<'a> {
        let mut headers = Headers::with_capacity(Headers::USUAL);
        self.headers.iter().for_each(|(name, value)| headers.set(name, value));
        let body = match self.conversion {
            Some((charset, on_invalid)) => self.convert(line, charset, on_invalid, arena),
            None if self.is_cri => cri::text_of(line, &mut headers, arena).map(|text| Body::new(text, self.charset)),
            None => Ok(Body::new(line, self.charset)),
        };
        let (body, failure) =
            body.map_or_else(|cause| (Body::new(line, self.charset), Some(cause)), |body| (body, None));
        Decoded { failure, ..Event { headers, body }.into() }
    }

    fn convert<'a>(
        &self,
        line: &'a [u8],
        charset: Charset,
        on_invalid: OnInvalid,
        arena: &'a Arena,
    ) -> Result<Body<'a>, String> {
        let text = match on_invalid {
            OnInvalid::Fail => self.charset.decode(line),
            OnInvalid::Replace => Ok(self.charset.decode_lossy(line)),
            OnInvalid::Ignore => Ok(self.charset.decode_with(line, |_, _| {})),
        };
        let text = match text.map_err(|_| format!("the line has bytes that are not valid {}", self.charset))? {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => arena.alloc_str(&text),
        };
        Body::encode(text, charset, arena).map_err(|_| format!("the line has characters that {charset} lacks"))
    }
}

impl Records for Lines {
    fn count(&self) -> usize {
        self.lines.len()
    }

    fn bytes(&self) -> usize {
        self.bytes.len()
    }

    fn decode<'a>(&'a self, index: usize, _: i64, arena: &'a Arena) -> Decoded<'a> {
        self.format.event(&self.bytes[self.lines[index].body.clone()], arena)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn bodies(format: &Format, bytes: &[u8], until: Until) -> (Vec<String>, usize) {
        let lines = format.split(bytes, 0, until);
        let texts = lines.iter().map(|line| format.charset.decode(&bytes[line.body.clone()]).unwrap().into_owned());
        (texts.collect(), lines.last().map_or(0, |line| line.next))
    }

    #[test]
    fn lines_are_cut_between_characters_and_joined_up_to_the_next_start() {
        let short = Format { max_characters: 2, ..Format::default() };
        assert_eq!(bodies(&short, "é🌾é\r\nab\r\n\nc".as_bytes(), Until::End).0, ["é🌾", "é", "ab", "", "c"]);
        let multiline = Some(Multiline { start: "^\\S".parse().unwrap(), timeout: None });
        let joining = Format { multiline, ..Format::default() };
        assert_eq!(bodies(&joining, b" a\nb\n c\nd\n e\n f", Until::LastEvent), (vec![" a".into(), "b\n c".into()], 8));
        assert_eq!(bodies(&joining, b"d\n e\n f", Until::LastLine).0, ["d\n e"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_events_are_the_same_however_the_bytes_arrive(
            text in "[aé\u{0A0A} \r\n]{0,40}", step in 1..9_usize, max_characters in 1..30_usize, kind in 0..4_usize, joins: bool,
        ) {
            use {Charset::*, LineEnds::*};
            let (charset, ends) = [(Utf8, Newline), (Utf8, CrLf), (Utf8, Any), (Utf16Le, CrLf)][kind];
            let multiline = joins.then(|| Multiline { start: "^a".parse().unwrap(), timeout: None });
            let format = Format { charset, ends, max_characters, multiline, ..Format::default() };
            let bytes = charset.encode(&text).unwrap();
            let (mut found, mut start) = (Vec::new(), 0);
            for (end, until) in (0..bytes.len()).step_by(step).map(|end| (end, Until::LastEvent)).chain([(bytes.len(), Until::End)]) {
                let (more, length) = bodies(&format, &bytes[start..end], until);
                (found, start) = ([found, more].concat(), start + length);
            }
            prop_assert_eq!(found.concat().replace(['\r', '\n'], ""), text.replace(['\r', '\n'], ""));
            prop_assert_eq!((found, start), bodies(&format, &bytes, Until::End));
        }
    }
}
