//! Reads a date's fields from text.

use super::error::Cause;
use super::fields::{self, Fields};
use super::pattern::{Dialect, Field, Item, Number};
use super::zone_names::{self, Named};
use super::{Layout, Zone, offset, spellings, zone};

pub(super) fn read(layout: &Layout, text: &str, zone: &Zone, now_millis: i64) -> Result<i64, Cause> {
    let mut scanner = Scanner { text: text.as_bytes(), at: 0, joda: layout.dialect == Dialect::Joda, now_millis };
    let mut fields = Fields::new(layout, &zone.rules);
    for item in &layout.items {
        match *item {
            Item::Literal(literal) => scanner.literal(literal)?,
            Item::Number(ref number) => fields.set(number.field, scanner.number(number)?),
            Item::Name { field, .. } => {
                let found = layout.locale.names(field).spellings.read(scanner.rest());
                fields.set(field, scanner.take(found, name_of(field))?);
            }
            Item::Offset if scanner.joda => fields.offset = Some(scanner.joda_offset()?),
            Item::IsoOffset { width } => fields.offset = Some(scanner.iso_offset(width)?),
            Item::ZoneId => {
                let rules = scanner.take(zone::read_id(scanner.rest()), "a zone id such as Europe/Paris")?;
                fields.zone = Named { rules, daylight: None };
            }
            Item::ZoneName { .. } if scanner.joda => {
                let found = zone_names::read_joda(scanner.rest());
                fields.zone = scanner.take(found, "UTC, GMT or a US zone name such as PST")?;
            }
            Item::ZoneName { .. } | Item::Offset => match scanner.general_offset() {
                Some(seconds) => fields.offset = Some(seconds),
                None => {
                    let found = zone_names::read(scanner.rest(), zone, layout.locale);
                    fields.zone = scanner.take(found, "a zone name or an offset such as +0100")?;
                }
            },
        }
    }
    if scanner.at < text.len() {
        return Err(Cause::Unread { at: scanner.at });
    }
    fields.instant(now_millis)
}

fn name_of(field: Field) -> &'static str {
    match field {
        Field::Month => "the name of a month",
        Field::Weekday => "the name of a day",
        Field::HalfDay => "AM or PM",
        _ => "an era",
    }
}

struct Scanner<'t> {
    text: &'t [u8],
    at: usize,
    joda: bool,
    now_millis: i64,
}

impl<'t> Scanner<'t> {
    fn rest(&self) -> &'t [u8] {
        &self.text[self.at..]
    }

    /// Moves past what a reader found.
    fn take<T>(&mut self, found: Option<(T, usize)>, what: &'static str) -> Result<T, Cause> {
        let (value, length) = found.ok_or(Cause::Expected { what, at: self.at })?;
        self.at += length;
        Ok(value)
    }

    /// `SimpleDateFormat` allows these before any number or zone.
    fn skip_blanks(&mut self) {
        while let Some(b' ' | b'\t') = self.text.get(self.at) {
            self.at += 1;
        }
    }

    fn literal(&mut self, expected: char) -> Result<(), Cause> {
        if self.text.get(self.at).is_some_and(|&byte| byte.is_ascii() && char::from(byte) == expected) {
            self.at += 1;
            return Ok(());
        }
        let mut buffer = [0; 4];
        let literal = expected.encode_utf8(&mut buffer);
        if self.rest().starts_with(literal.as_bytes()) || self.joda && spellings::starts_with(self.rest(), literal) {
            self.at += literal.len();
            return Ok(());
        }
        Err(Cause::Literal { expected, at: self.at })
    }

    fn number(&mut self, number: &Number) -> Result<i32, Cause> {
        let (limit, sign) = match self.text.get(self.at) {
            Some(b'0'..=b'9') => (number.limit, None),
            _ => self.lead_in(number),
        };
        // Far beyond any field's range, and small enough to calculate with.
        const TOO_LARGE: i32 = 10_000_000;
        let rest = self.rest();
        let (mut value, mut length) = (0, 0);
        while let Some(digit @ b'0'..=b'9') = rest.get(length).filter(|_| length < limit) {
            value = (value * 10 + i32::from(digit - b'0')).min(TOO_LARGE);
            length += 1;
        }
        self.at += length;
        if length == 0 {
            return Err(Cause::Expected { what: "a digit", at: self.at });
        }
        match number.field {
            Field::Millisecond => {
                Ok(rest[..length].iter().zip([100, 10, 1]).map(|(digit, unit)| i32::from(digit - b'0') * unit).sum())
            }
            Field::Year | Field::WeekYear => match sign {
                Some(b'-') => Ok(-value),
                None if length == 2 && (number.width == 2 || number.width == 1 && !self.joda) => {
                    self.with_century(value)
                }
                _ => Ok(value),
            },
            _ => Ok(value),
        }
    }

    /// Moves past what may stand before a number's digits. Gives the most digits that may follow, and the sign.
    fn lead_in(&mut self, number: &Number) -> (usize, Option<u8>) {
        let start = self.at;
        if !self.joda {
            self.skip_blanks();
            return (number.limit.saturating_sub(self.at - start), None);
        }
        let (limit, sign) = match (self.rest(), number.field) {
            // Syslog pads the day with a space.
            ([b' ', ..], Field::Day) if !number.abuts => (1, None),
            (&[sign @ (b'+' | b'-'), ..], Field::Year | Field::WeekYear) => (number.limit, Some(sign)),
            _ => return (0, None),
        };
        self.at += 1;
        (limit, sign)
    }

    fn with_century(&self, year: i32) -> Result<i32, Cause> {
        // Kite fixes SimpleDateFormat's hundred years; Joda's move with the clock.
        let earliest = if self.joda { fields::year_of(self.now_millis)? - 80 } else { 2000 };
        Ok(earliest + (year - earliest).rem_euclid(100))
    }

    fn joda_offset(&mut self) -> Result<i32, Cause> {
        let found = if let [b'Z' | b'z', ..] = self.rest() { Some((0, 1)) } else { offset::any(self.rest()) };
        self.take(found, "an offset such as +0100 or Z")
    }

    fn iso_offset(&mut self, width: usize) -> Result<i32, Cause> {
        self.skip_blanks();
        let found = if let [b'Z', ..] = self.rest() { Some((0, 1)) } else { offset::exact(self.rest(), width) };
        let shapes = ["an offset such as +01 or Z", "an offset such as +0100 or Z", "an offset such as +01:00 or Z"];
        self.take(found, shapes[width - 1])
    }

    /// `+0100`, `GMT` or `GMT+01:00`, which `SimpleDateFormat` reads for both `z` and `Z`.
    fn general_offset(&mut self) -> Option<i32> {
        self.skip_blanks();
        let (seconds, length) = offset::exact(self.rest(), 2).or_else(|| {
            let after = spellings::starts_with(self.rest(), "GMT").then(|| &self.rest()[3..])?;
            Some(offset::loose(after).map_or((0, 3), |(seconds, length)| (seconds, length + 3)))
        })?;
        self.at += length;
        Some(seconds)
    }
}
