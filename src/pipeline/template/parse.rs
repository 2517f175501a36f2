//! The syntax of templates: Flume's `%{header}` and date escapes, `%{header:-fallback}` and `%{function()}`.

use std::str::FromStr;

use super::keys::Generated;
use crate::java::date::{DatePattern, Locale};

const MAX_BUCKETS: u32 = 10_000;

#[derive(Debug, Clone)]
pub struct Template(pub(super) Vec<Piece>);

#[derive(Debug, Clone)]
pub(super) enum Piece {
    Text(String),
    Header {
        name: String,
        fallback: Option<String>,
    },
    Body,
    Host,
    Priority,
    Millis,
    Seconds,
    ReverseMillis,
    Date(DatePattern),
    Generated(Generated),
    /// Of these, joined.
    Md5(Template),
    Json,
    /// A bucket for the values of `headers` or, if there are none, for the rest of the text.
    Salt {
        buckets: u32,
        headers: Vec<String>,
    },
}

impl Template {
    pub fn event_id() -> Self {
        Self(vec![Piece::Generated(Generated::Uuid)])
    }

    /// Whether whoever wrote `text` expects something to be filled in.
    pub fn is_meant_by(text: &str) -> bool {
        text.contains("%{") || text.parse::<Self>().is_ok_and(|template| !template.is_constant())
    }

    pub fn is_constant(&self) -> bool {
        self.0.iter().all(|piece| matches!(piece, Piece::Text(_)))
    }

    /// Its text, if that is the same for every event.
    pub fn constant(&self) -> Option<String> {
        self.0.iter().map(|piece| if let Piece::Text(text) = piece { Some(&text[..]) } else { None }).collect()
    }

    /// Whether it needs the identity that an event gets once it has passed its source.
    pub fn needs_identity(&self) -> bool {
        self.0
            .iter()
            .any(|piece| matches!(piece, Piece::Generated(_)) || matches!(piece, Piece::Md5(of) if of.needs_identity()))
    }

    /// About how often it can repeat the event. Escaping can make six bytes of one.
    pub fn repetitions(&self) -> usize {
        self.0.iter().map(|piece| if matches!(piece, Piece::Json) { 6 } else { 1 }).sum()
    }

    pub fn begins_with_time(&self) -> bool {
        match self.0.iter().find(|piece| !matches!(piece, Piece::Text(_))) {
            Some(Piece::Millis | Piece::Seconds | Piece::ReverseMillis | Piece::Date(_)) => true,
            Some(Piece::Generated(generated)) => generated.begins_with_time(),
            _ => false,
        }
    }
}

impl Piece {
    pub(super) fn salts_the_rest(&self) -> bool {
        matches!(self, Self::Salt { headers, .. } if headers.is_empty())
    }
}

impl FromStr for Template {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut pieces = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            let position = || text[..text.len() - rest.len()].chars().count() + 1;
            let (piece, after) = first_piece(rest).map_err(|error| format!("at character {}: {error}", position()))?;
            pieces.push(piece);
            rest = after;
        }
        if pieces.iter().filter(|piece| piece.salts_the_rest()).count() > 1 {
            return Err("only one salt can depend on the rest of the text; name a header in the others".into());
        }
        Ok(Self(pieces))
    }
}

crate::options::text_option!(Template, "Text with escapes, such as %{header}, %{body} or %Y.");

fn first_piece(text: &str) -> Result<(Piece, &str), String> {
    let Some(escape) = text.strip_prefix('%') else {
        let (plain, rest) = text.split_at(text.find('%').unwrap_or(text.len()));
        return Ok((Piece::Text(plain.into()), rest));
    };
    if let Some(braced) = escape.strip_prefix('{') {
        let (inside, rest) = braced.split_once('}').ok_or("`%{` has no closing `}`")?;
        return Ok((braced_escape(inside)?, rest));
    }
    let mut characters = escape.chars();
    let piece = characters.next().and_then(letter_escape);
    Ok((piece.ok_or("unknown escape; write %{name} for a header, and %% for a percent sign")?, characters.as_str()))
}

fn letter_escape(letter: char) -> Option<Piece> {
    let pattern = match letter {
        '%' => return Some(Piece::Text("%".into())),
        't' => return Some(Piece::Millis),
        's' => return Some(Piece::Seconds),
        'a' => "EEE",
        'A' => "EEEE",
        'b' => "MMM",
        'B' => "MMMM",
        'c' => "EEE MMM d HH:mm:ss yyyy",
        'd' => "dd",
        'D' => "MM/dd/yy",
        'e' => "d",
        'H' => "HH",
        'I' => "hh",
        'j' => "DDD",
        'k' => "H",
        'l' => "h",
        'm' => "MM",
        'M' => "mm",
        'n' => "M",
        'p' => "a",
        'S' => "ss",
        'y' => "yy",
        'Y' => "yyyy",
        'z' => "Z",
        _ => return None,
    };
    DatePattern::simple_output(pattern, Locale::english()).ok().map(Piece::Date)
}

fn braced_escape(inside: &str) -> Result<Piece, String> {
    if let Some((name, fallback)) = inside.split_once(":-") {
        if Template::is_meant_by(fallback) {
            return Err("the text after `:-` cannot have escapes".into());
        }
        return header(name, Some(fallback));
    }
    if let Some((name, arguments)) = inside.trim().strip_suffix(')').and_then(|call| call.split_once('(')) {
        let arguments: Vec<_> = arguments.split(',').map(str::trim).filter(|argument| !argument.is_empty()).collect();
        return function(name, &arguments);
    }
    Ok(match inside.trim() {
        "body" => Piece::Body,
        "host" | "hostname" => Piece::Host,
        "priority" => Piece::Priority,
        "timestamp" => Piece::Millis,
        "nanos" => Piece::Generated(Generated::Nanos),
        name => header(name, None)?,
    })
}

fn header(name: &str, fallback: Option<&str>) -> Result<Piece, String> {
    match name.trim() {
        "" => Err("the header's name is missing".into()),
        name if name.contains(['(', ')', '{']) => Err(format!("{name:?} is neither a header's name nor a function")),
        name => Ok(Piece::Header { name: name.into(), fallback: fallback.map(Into::into) }),
    }
}

fn function(name: &str, arguments: &[&str]) -> Result<Piece, String> {
    match (name.trim().to_ascii_lowercase().as_str(), arguments) {
        ("id", []) => Ok(Piece::Generated(Generated::Uuid)),
        ("reversetimestamp", []) => Ok(Piece::ReverseMillis),
        ("header", [name]) => Ok(Piece::Header { name: (*name).into(), fallback: None }),
        ("json", []) => Ok(Piece::Json),
        ("md5", [_, ..]) => {
            Ok(Piece::Md5(Template(arguments.iter().map(|name| braced_escape(name)).collect::<Result<_, _>>()?)))
        }
        ("salt", [buckets, headers @ ..]) => match buckets.parse() {
            Ok(buckets @ 2..=MAX_BUCKETS) => {
                Ok(Piece::Salt { buckets, headers: headers.iter().map(|&name| name.into()).collect() })
            }
            _ => Err(format!("a salt has 2 to {MAX_BUCKETS} buckets")),
        },
        _ => Err("the functions are id(), reverseTimestamp(), salt(BUCKETS), salt(BUCKETS, HEADER, ...), \
                  md5(HEADER, ...), json() and header(NAME)"
            .into()),
    }
}
