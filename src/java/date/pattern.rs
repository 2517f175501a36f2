//! Turns a pattern's letters into items. What a letter means in each dialect is decided here.

use super::{Locale, PatternError};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Joda,
    Simple,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    /// 0 is BC.
    Era,
    Century,
    Year,
    WeekYear,
    Month,
    Week,
    WeekOfMonth,
    DayOfYear,
    Day,
    /// 2 for the month's second Tuesday.
    WeekdayInMonth,
    /// 1 is Monday.
    Weekday,
    /// 0 is AM.
    HalfDay,
    Hour0To23,
    Hour1To24,
    Hour0To11,
    Hour1To12,
    Minute,
    Second,
    Millisecond,
}

impl Field {
    pub const COUNT: usize = Self::Millisecond as usize + 1;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Number {
    pub field: Field,
    /// How often the letter is repeated.
    pub width: usize,
    /// The most digits to read.
    pub limit: usize,
    /// Whether another number follows with nothing between.
    pub abuts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Item {
    Literal(char),
    Number(Number),
    Name {
        field: Field,
        long: bool,
        standalone: bool,
    },
    /// `z`
    ZoneName {
        long: bool,
    },
    /// `Z`, and Joda's `ZZ`
    Offset,
    /// `X` to `XXX`
    IsoOffset {
        width: usize,
    },
    /// Joda's `ZZZ`
    ZoneId,
}

enum Token {
    Literal(char),
    Letters { letter: char, count: usize, position: usize },
}

pub(super) fn compile(pattern: &str, dialect: Dialect) -> Result<Vec<Item>, PatternError> {
    if pattern.is_empty() {
        return Err(refusal(pattern, 1, "the pattern is empty"));
    }
    let mut items = Vec::new();
    for token in tokens(pattern, dialect)? {
        let item = match token {
            Token::Literal(literal) => Item::Literal(literal),
            Token::Letters { letter, count, position } => {
                item(letter, count, dialect).map_err(|reason| refusal(pattern, position, reason))?
            }
        };
        if let (Some(Item::Number(previous)), Item::Number(_)) = (items.last_mut(), item) {
            previous.abuts = true;
            if dialect == Dialect::Simple || matches!(previous.field, Field::Year | Field::WeekYear) {
                previous.limit = previous.width;
            }
        }
        items.push(item);
    }
    // Java takes a month that is the pattern's only field to stand alone, which changes its case in some languages.
    let mut fields = items.iter_mut().filter(|item| !matches!(item, Item::Literal(_)));
    if let (Some(Item::Name { standalone, .. }), None) = (fields.next(), fields.next()) {
        *standalone = true;
    }
    Ok(items)
}

pub(super) fn check_writable(pattern: &str, locale: Locale) -> Result<(), PatternError> {
    for token in tokens(pattern, Dialect::Simple)? {
        if let Token::Letters { letter: 'z', position, .. } = token
            && !locale.is_english()
        {
            return Err(refusal(pattern, position, "zone names are written only in English; use Z or XXX"));
        }
    }
    Ok(())
}

fn refusal(pattern: &str, position: usize, reason: impl Into<String>) -> PatternError {
    PatternError { pattern: pattern.to_owned(), position, reason: reason.into() }
}

fn tokens(pattern: &str, dialect: Dialect) -> Result<Vec<Token>, PatternError> {
    let mut tokens = Vec::new();
    let mut open_quote = None;
    let mut characters = pattern.chars().zip(1..).peekable();
    while let Some((character, position)) = characters.next() {
        let mut repeats = || characters.next_if(|&(next, _)| next == character).is_some();
        if character == '\'' && !repeats() {
            open_quote = open_quote.xor(Some(position));
        } else if character.is_ascii_alphabetic() && open_quote.is_none() {
            let mut count = 1;
            while repeats() {
                count += 1;
            }
            tokens.push(Token::Letters { letter: character, count, position });
        } else {
            tokens.push(Token::Literal(character));
        }
    }
    match (open_quote, dialect) {
        (Some(position), Dialect::Simple) => Err(refusal(pattern, position, "the quote is never closed")),
        _ => Ok(tokens),
    }
}

fn item(letter: char, count: usize, dialect: Dialect) -> Result<Item, String> {
    use Dialect::{Joda, Simple};
    let name = |field| Item::Name { field, long: count > 3, standalone: letter == 'L' };
    // Joda stops at the digits that a field can have. SimpleDateFormat reads all there are.
    let number = |field, digits: usize| {
        let limit = if dialect == Joda { digits.max(count) } else { usize::MAX };
        Item::Number(Number { field, width: count, limit, abuts: false })
    };
    Ok(match (letter, dialect) {
        ('G', _) => name(Field::Era),
        ('C', Joda) => number(Field::Century, 1),
        ('y', _) | ('Y', Joda) => number(Field::Year, 9),
        ('x', Joda) | ('Y', Simple) => number(Field::WeekYear, 9),
        ('M', _) | ('L', Simple) if count > 2 => name(Field::Month),
        ('M', _) | ('L', Simple) => number(Field::Month, 2),
        ('w', _) => number(Field::Week, 2),
        ('W', Simple) => number(Field::WeekOfMonth, 1),
        ('D', _) => number(Field::DayOfYear, 3),
        ('d', _) => number(Field::Day, 2),
        ('F', Simple) => number(Field::WeekdayInMonth, 1),
        ('E', _) => name(Field::Weekday),
        ('e', Joda) | ('u', Simple) => number(Field::Weekday, 1),
        ('a', _) => name(Field::HalfDay),
        ('H', _) => number(Field::Hour0To23, 2),
        ('k', _) => number(Field::Hour1To24, 2),
        ('K', _) => number(Field::Hour0To11, 2),
        ('h', _) => number(Field::Hour1To12, 2),
        ('m', _) => number(Field::Minute, 2),
        ('s', _) => number(Field::Second, 2),
        ('S', _) => number(Field::Millisecond, 1),
        ('z', Joda) if count > 3 => return Err("Joda cannot read long zone names; use z, Z or ZZZ".into()),
        ('z', _) => Item::ZoneName { long: count > 3 },
        ('Z', Joda) if count > 2 => Item::ZoneId,
        ('Z', _) => Item::Offset,
        ('X', Simple) if count > 3 => return Err("an offset is X, XX or XXX".into()),
        ('X', Simple) => Item::IsoOffset { width: count },
        ('X', Joda) => return Err("Joda has no letter X; an offset is Z".into()),
        (_, Joda) => return Err(format!("Joda has no letter {letter}; plain text goes in single quotes")),
        (_, Simple) => {
            return Err(format!("SimpleDateFormat has no letter {letter}; plain text goes in single quotes"));
        }
    })
}
