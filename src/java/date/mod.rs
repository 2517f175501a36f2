//! Joda and `SimpleDateFormat` patterns.
//!
//! Both dialects compile to the same items (`pattern`). Reading a date first collects its fields from the text (`scan`)
//! and then finds the instant that they name (`fields`). `docs/reference/dates.md` lists where the results differ from
//! Java's.

mod error;
mod fields;
mod format;
mod locale;
mod offset;
mod pattern;
mod scan;
mod spellings;
mod week;
mod zone;
mod zone_names;

use error::Cause;
pub use error::{DateError, PatternError};
pub use locale::Locale;
use pattern::{Dialect, Item};
pub use zone::Zone;

/// What `convertTimestamp` writes when it has no `outputFormat`.
pub const DEFAULT_OUTPUT_FORMAT: &str = "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'";

/// What `convertTimestamp` tries, in this order, when it has no `inputFormats`.
pub const DEFAULT_INPUT_FORMATS: &[&str] = &[
    DEFAULT_OUTPUT_FORMAT,
    "yyyy-MM-dd'T'HH:mm:ss'Z'",
    "yyyy-MM-dd'T'HH:mm:ss",
    "yyyy-MM-dd",
    "yyyy-MM-dd HH:mm:ss",
    "EEE MMM d HH:mm:ss z yyyy",
    "EEE MMM d HH:mm:ss yyyy",
    "EEEE, dd-MMM-yy HH:mm:ss zzz",
    "EEE, dd MMM yyyy HH:mm:ss zzz",
];

/// A compiled date pattern. Instants are milliseconds since 1970-01-01T00:00:00Z.
#[derive(Debug, Clone)]
pub struct DatePattern {
    source: Box<str>,
    form: Form,
}

#[derive(Debug, Clone)]
enum Form {
    Calendar(Layout),
    /// A count of units since the epoch.
    Unix {
        unit_millis: i64,
    },
}

#[derive(Debug, Clone)]
struct Layout {
    items: Vec<Item>,
    dialect: Dialect,
    locale: Locale,
}

impl DatePattern {
    /// A Joda-Time pattern for reading English dates, as the extractor's millis serializer takes it.
    pub fn joda(pattern: &str) -> Result<Self, PatternError> {
        Self::compile(pattern, Dialect::Joda, Locale::english())
    }

    /// A `SimpleDateFormat` pattern, `unixTimeInMillis` or `unixTimeInSeconds`, as `convertTimestamp` takes them.
    pub fn simple(pattern: &str, locale: Locale) -> Result<Self, PatternError> {
        let unit_millis = match pattern {
            "unixTimeInMillis" => 1,
            "unixTimeInSeconds" => 1000,
            _ => return Self::compile(pattern, Dialect::Simple, locale),
        };
        Ok(Self { source: pattern.into(), form: Form::Unix { unit_millis } })
    }

    /// Like [`simple`](Self::simple), for an `outputFormat`: it also refuses what can be read but not written.
    pub fn simple_output(pattern: &str, locale: Locale) -> Result<Self, PatternError> {
        let compiled = Self::simple(pattern, locale)?;
        pattern::check_writable(pattern, locale)?;
        Ok(compiled)
    }

    fn compile(pattern: &str, dialect: Dialect, locale: Locale) -> Result<Self, PatternError> {
        let items = pattern::compile(pattern, dialect)?;
        Ok(Self { source: pattern.into(), form: Form::Calendar(Layout { items, dialect, locale }) })
    }

    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Reads the whole of `text`. `zone` applies unless the text names one; `now_millis` places a date that has no
    /// year, or no century.
    pub fn parse(&self, text: &str, zone: &Zone, now_millis: i64) -> Result<i64, DateError<'_>> {
        match &self.form {
            Form::Calendar(layout) => scan::read(layout, text, zone, now_millis),
            Form::Unix { unit_millis } => match text.parse::<i64>() {
                Ok(count) => count.checked_mul(*unit_millis).ok_or(Cause::OutOfRange),
                Err(_) => Err(Cause::Expected { what: "a whole number", at: 0 }),
            },
        }
        .map_err(|cause| DateError { pattern: &self.source, cause })
    }

    /// Reads `text` with the first of `patterns` that fits. The error is that of the pattern that came closest.
    pub fn parse_first<'p>(
        patterns: &'p [Self],
        text: &str,
        zone: &Zone,
        now_millis: i64,
    ) -> Result<i64, DateError<'p>> {
        let mut closest: Option<DateError> = None;
        for pattern in patterns {
            match pattern.parse(text, zone, now_millis) {
                Ok(millis) => return Ok(millis),
                Err(error) if closest.is_none_or(|it| error.cause.progress() > it.cause.progress()) => {
                    closest = Some(error);
                }
                Err(_) => {}
            }
        }
        Err(closest.unwrap_or(DateError { pattern: "", cause: Cause::Unread { at: 0 } }))
    }

    /// Appends the instant as it reads in `zone`. Fails, appending nothing, outside the years -9999 to 9999.
    pub fn format(&self, millis: i64, zone: &Zone, out: &mut String) -> Result<(), DateError<'_>> {
        match &self.form {
            Form::Calendar(layout) => {
                format::write(layout, millis, zone, out).map_err(|cause| DateError { pattern: &self.source, cause })
            }
            Form::Unix { unit_millis } => {
                out.push_str(itoa::Buffer::new().format(millis / unit_millis));
                Ok(())
            }
        }
    }
}
