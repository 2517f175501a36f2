//! The `lua` interceptor: a script's `intercept(event)` gives nil, an event, or a list of events.

use smallvec::SmallVec;

use super::{Context, Interceptor, MAX_BODY_BYTES, Registry, Stop};
use crate::event::{Body, Charset, Event, Headers};
use crate::pipeline::script::{Given, MAX_RESULTS, Replaced, Script, Table, Value};
use crate::process::memory::Charge;

pub(super) fn register(registry: &mut Registry) {
    registry
        .interceptors
        .register(&["lua"], |options, section, _| Some(Box::new(Lua(Script::read(options, section, "intercept")?))));
}

struct Lua(Script);

impl Interceptor for Lua {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, context: &Context<'a>) -> Result<(), Stop> {
        let given = Given::new(event, context.identity(), context.arena);
        let mut results = Results {
            before: event,
            given: &given,
            context,
            events: SmallVec::new(),
            bytes: 0,
            charge: Charge::default(),
        };
        self.0.run(&given, |value| results.read(value)).map_err(Stop::Fail)?;
        let mut events = results.events.into_iter();
        *event = events.next().ok_or(Stop::Drop)?;
        events.for_each(|event| context.add_event(event));
        Ok(())
    }

    fn uses_identity(&self) -> bool {
        true
    }
}

struct Results<'r, 'a> {
    /// What is still the same is not copied.
    before: &'r Event<'a>,
    given: &'r Given<'r>,
    context: &'r Context<'a>,
    events: SmallVec<[Event<'a>; 1]>,
    bytes: usize,
    charge: Charge,
}

impl<'a> Results<'_, 'a> {
    fn read(&mut self, result: Value<'_>) -> Result<(), String> {
        const NO_EVENT: &str = "`intercept` must return an event, a list of events, or nil";
        let Value::Table(table) = result else {
            return if matches!(result, Value::Nil) { Ok(()) } else { Err(NO_EVENT.into()) };
        };
        match table.length() {
            0 if table.entries().next().is_none() => Ok(()),
            0 => self.add(table),
            count if count > MAX_RESULTS => Err(format!("`intercept` returns more than {MAX_RESULTS} events")),
            count => (1..=count).try_for_each(|number| match table.item(number) {
                Value::Table(event) => self.add(event),
                _ => Err(NO_EVENT.into()),
            }),
        }
    }

    fn add(&mut self, table: Table<'_>) -> Result<(), String> {
        let (mut event, mut time) = (Event::default(), None);
        for entry in table.entries() {
            match entry {
                (Value::Text(b"headers"), Value::Table(headers)) => {
                    event.headers = self.headers(headers, Replaced::ALL)?
                }
                (Value::Text(b"headers"), Value::Headers(set, replaced)) => {
                    event.headers = self.headers(set, replaced)?
                }
                (Value::Text(b"body"), value) => event.body = self.body(value)?,
                (Value::Text(b"time"), Value::Integer(millis)) => time = Some(millis),
                (Value::Text(b"time"), Value::Float(millis)) if millis.is_finite() => time = Some(millis as i64),
                (Value::Text(b"id"), _) => {}
                _ => return Err("an event has only `headers` (a table), `body`, `time` (a number) and `id`".into()),
            }
        }
        if let Some(millis) = time.filter(|_| time != self.given.time) {
            event.headers.set("timestamp", self.context.keep_number(millis));
        }
        self.events.push(event);
        Ok(())
    }

    fn body(&mut self, value: Value<'_>) -> Result<Body<'a>, String> {
        let arena = self.context.arena;
        let bytes = value.bytes(arena).ok_or("the body is not text; json.encode makes text of a table")?;
        self.count(bytes.len())?;
        Ok(if bytes == self.given.body {
            self.before.body
        } else {
            Body::new(arena.alloc_slice_copy(bytes), Charset::Utf8)
        })
    }

    /// Those that the event had keep their order, and new ones follow by name.
    fn headers(&mut self, table: Table<'_>, replaced: Replaced) -> Result<Headers<'a>, String> {
        let (arena, mut placed) = (self.context.arena, SmallVec::<[_; 2 * Headers::USUAL]>::new());
        let keep =
            |bytes| str::from_utf8(bytes).map(|text| &*arena.alloc_str(text)).map_err(|_| "a header is not UTF-8");
        placed.extend(replaced.rest(&self.before.headers).map(|(place, (name, value))| (place, name, value)));
        self.count(placed.iter().map(|(_, name, value)| name.len() + value.len() + size_of::<[&str; 2]>()).sum())?;
        for (name, value) in table.entries().filter(|(_, value)| !matches!(value, Value::Nil)) {
            let (name, value) = name
                .bytes(arena)
                .zip(value.bytes(arena))
                .ok_or("a header is not text; json.encode makes text of a table")?;
            if placed.len() == Headers::LIMIT {
                return Err(format!("the event would have more than {} headers", Headers::LIMIT));
            }
            self.count(name.len() + value.len())?;
            placed.push(match self.before.headers.iter().enumerate().find(|(_, (old, _))| old.as_bytes() == name) {
                Some((place, (name, old))) => (place, name, if old.as_bytes() == value { old } else { keep(value)? }),
                None => (usize::MAX, keep(name)?, keep(value)?),
            });
        }
        placed.sort_unstable();
        // The keys 1 and "1" are one name.
        placed.dedup_by_key(|(_, name, _)| *name);
        let mut headers = Headers::with_capacity(placed.len() + 4);
        placed.into_iter().for_each(|(_, name, value)| headers.push(name, value));
        Ok(headers)
    }

    /// Lua holds a string once, however many events have it.
    fn count(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes + size_of::<[&str; 2]>();
        if self.bytes > MAX_BODY_BYTES {
            return Err(format!("the events would grow past the limit of {MAX_BODY_BYTES} bytes"));
        }
        self.charge.raise_to(self.bytes.saturating_sub(4 << 10)).map_err(|exhausted| exhausted.to_string())
    }
}
