use std::borrow::Cow;

use super::error::{CommandError, Kind};
use super::json;
use super::record::Value;
use crate::event::{Arena, Body, Charset};
use crate::pipeline::interceptor::{Context, MAX_BODY_BYTES};
use crate::process::memory::Charge;

/// Less than this for one event is not worth charging for.
const UNCHARGED_BYTES: usize = 16 << 10;

/// Where commands keep the text that they make for one event, and the limits on their work for it.
pub struct Workspace<'a> {
    pub arena: &'a Arena,
    /// In milliseconds since the epoch.
    pub now: i64,
    /// How much more text may be made.
    room: usize,
    /// How many bytes may still be read again. Loops within loops spend it, which keeps time linear.
    effort: usize,
    buffer: String,
    charge: Charge,
}

impl<'a> Workspace<'a> {
    /// A run that visits each of `steps` once stays well within the limit on effort, however large the event.
    pub fn new(context: &Context<'a>, event_size: usize, steps: usize) -> Self {
        let effort = (event_size.saturating_mul(4 * steps)).saturating_add(MAX_BODY_BYTES);
        let (buffer, charge) = Default::default();
        Self { arena: context.arena, now: context.now, room: MAX_BODY_BYTES, effort, buffer, charge }
    }

    /// A workspace for text that the event does not need, and that does not count against its limits.
    pub fn scratch<'b>(&self, arena: &'b Arena) -> Workspace<'b> {
        let (buffer, charge) = Default::default();
        Workspace { arena, now: self.now, room: self.room, effort: self.effort, buffer, charge }
    }

    /// Accounts for `bytes` that go into the arena.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), CommandError<'a>> {
        self.room = self.room.checked_sub(bytes).ok_or(CommandError::TOO_LARGE)?;
        let held = MAX_BODY_BYTES - self.room + self.buffer.len();
        self.charge.raise_to(held.saturating_sub(UNCHARGED_BYTES)).map_err(|_| CommandError::TOO_LARGE)
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), CommandError<'a>> {
        let exhausted = CommandError::new(Kind::Fatal, "the morphline repeats too much work on this event");
        self.effort = self.effort.checked_sub(bytes).ok_or(exhausted)?;
        Ok(())
    }

    pub fn keep(&mut self, text: &str) -> Result<&'a str, CommandError<'a>> {
        self.reserve(text.len())?;
        Ok(self.arena.alloc_str(text))
    }

    /// Keeps `text`, unless it is borrowed for long enough already.
    pub fn own(&mut self, text: Cow<'a, str>) -> Result<&'a str, CommandError<'a>> {
        match text {
            Cow::Borrowed(text) => Ok(text),
            Cow::Owned(text) => self.keep(&text),
        }
    }

    /// As in Java, invalid bytes read as U+FFFD.
    pub fn decode(&mut self, body: &Body<'a>, charset: Charset) -> Result<&'a str, CommandError<'a>> {
        match (body, charset) {
            (Body::Text(text), Charset::Utf8) => Ok(text),
            _ => self.own(charset.decode_lossy(body.bytes())),
        }
    }

    pub fn join<'p>(&mut self, parts: impl Iterator<Item = &'p str> + Clone) -> Result<&'a str, CommandError<'a>> {
        let length = parts.clone().map(str::len).sum();
        self.reserve(length)?;
        let mut text = bumpalo::collections::String::with_capacity_in(length, self.arena);
        parts.for_each(|part| text.push_str(part));
        Ok(text.into_bump_str())
    }

    /// Keeps what `write` appends to an empty string. `write` is told how long that may get.
    pub fn build<T>(
        &mut self,
        write: impl FnOnce(&mut String, usize) -> Result<T, CommandError<'a>>,
    ) -> Result<(&'a str, T), CommandError<'a>> {
        self.buffer.clear();
        self.buffer.reserve(256);
        let result = write(&mut self.buffer, self.room)?;
        self.reserve(self.buffer.len())?;
        Ok((self.arena.alloc_str(&self.buffer), result))
    }

    pub fn bytes(&self, body: Body<'a>) -> Value<'a> {
        Value::Bytes(self.arena.alloc(body))
    }

    /// The value as Java's `toString` gives it, except that bytes give their text and not their address.
    #[inline]
    pub fn text(&mut self, value: Value<'a>) -> Result<&'a str, CommandError<'a>> {
        match value {
            Value::Text(text) | Value::Typed(text) => Ok(text),
            Value::Bytes(body) => self.decode(body, body.charset()),
            Value::Json(tree) => json::compact(tree.text, self),
        }
    }
}
