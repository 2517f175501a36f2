//! Values as HBase's `Bytes.toBytes` writes them, so that `Bytes.toLong` and its siblings read them back.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use smallvec::SmallVec;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "CellType")]
pub enum Type {
    #[default]
    Text,
    Long,
    Int,
    Short,
    Double,
    Float,
    Boolean,
    Decimal,
    Hex,
    Base64,
}

/// A cell's bytes, read as a type.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Typed {
    pub r#type: Type,
    pub value: String,
}

impl Type {
    /// The reverse of [`Type::encode`]. `None` for text, and for bytes that do not fit.
    pub fn decode(self, bytes: &[u8]) -> Option<Typed> {
        let value = match self {
            Self::Text => return None,
            Self::Long => i64::from_be_bytes(bytes.try_into().ok()?).to_string(),
            Self::Int => i32::from_be_bytes(bytes.try_into().ok()?).to_string(),
            Self::Short => i16::from_be_bytes(bytes.try_into().ok()?).to_string(),
            Self::Double => format!("{:?}", f64::from_be_bytes(bytes.try_into().ok()?)),
            Self::Float => format!("{:?}", f32::from_be_bytes(bytes.try_into().ok()?)),
            Self::Boolean => (u8::from_be_bytes(bytes.try_into().ok()?) != 0).to_string(),
            Self::Decimal => Decimal::from_bytes(bytes)?.to_string(),
            Self::Hex => hex::encode(bytes),
            Self::Base64 => base64::prelude::BASE64_STANDARD.encode(bytes),
        };
        Some(Typed { r#type: self, value })
    }

    /// `None` if `text` does not fit.
    pub fn encode(self, text: &str) -> Option<SmallVec<[u8; 24]>> {
        const BASE64: GeneralPurpose = GeneralPurpose::new(
            &base64::alphabet::STANDARD,
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
        );
        let (word, bytes) = (text.trim(), SmallVec::from_slice);
        let whole = || whole_number(word);
        Some(match self {
            Self::Text => bytes(text.as_bytes()),
            Self::Long => bytes(&i64::to_be_bytes(whole()?)),
            Self::Int => bytes(&i32::try_from(whole()?).ok()?.to_be_bytes()),
            Self::Short => bytes(&i16::try_from(whole()?).ok()?.to_be_bytes()),
            Self::Double => bytes(&word.parse().ok().filter(|number: &f64| number.is_finite())?.to_be_bytes()),
            Self::Float => bytes(&word.parse().ok().filter(|number: &f32| number.is_finite())?.to_be_bytes()),
            Self::Boolean if word.eq_ignore_ascii_case("true") => bytes(&[0xFF]),
            Self::Boolean => word.eq_ignore_ascii_case("false").then(|| bytes(&[0]))?,
            Self::Decimal => {
                let Decimal { unscaled, scale } = Decimal::parse(word)?;
                // As few bytes as keep the sign.
                let spare = (if unscaled < 0 { !unscaled } else { unscaled }.leading_zeros() as usize - 1) / 8;
                scale.to_be_bytes().iter().chain(&unscaled.to_be_bytes()[spare..]).copied().collect()
            }
            Self::Hex => hex::decode(word).ok()?.into(),
            Self::Base64 => BASE64.decode(word).ok()?.into(),
        })
    }
}

/// JSON's writers may spell one as 12.0 or 1e3.
pub fn whole_number(text: &str) -> Option<i64> {
    let exact = || Decimal::parse(text.trim())?.shifted(0).filter(|(_, is_exact)| *is_exact).map(|(number, _)| number);
    text.parse().ok().or_else(exact)
}

/// Java's `BigDecimal`, up to 38 digits: `unscaled` divided by ten to the power of `scale`.
pub struct Decimal {
    unscaled: i128,
    scale: i32,
}

impl Decimal {
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let unscaled = [whole, fraction].concat().parse().ok().filter(|_| !fraction.starts_with(['+', '-']))?;
        Some(Self { unscaled, scale: i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)? })
    }

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (scale, digits) = bytes.split_first_chunk().filter(|(_, digits)| (1..=16).contains(&digits.len()))?;
        let sign = i128::from(digits[0].cast_signed() >> 7);
        let unscaled = digits.iter().fold(sign, |number, byte| number << 8 | i128::from(*byte));
        Some(Self { unscaled, scale: i32::from_be_bytes(*scale) })
    }

    /// The number times ten to the power of `places`, rounded down, and whether that lost nothing.
    pub fn shifted(&self, places: i32) -> Option<(i64, bool)> {
        let places = places.checked_sub(self.scale)?;
        let power = 10_i128.checked_pow(places.unsigned_abs())?;
        let (number, rest) = match places {
            0.. => (self.unscaled.checked_mul(power)?, 0),
            _ => (self.unscaled.div_euclid(power), self.unscaled % power),
        };
        Some((number.try_into().ok()?, rest == 0))
    }
}

impl std::fmt::Display for Decimal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.scale {
            0 => write!(f, "{}", self.unscaled),
            1..=38 => {
                let (size, power) = (self.unscaled.unsigned_abs(), 10_u128.pow(self.scale.unsigned_abs()));
                let (sign, places) = (if self.unscaled < 0 { "-" } else { "" }, self.scale as usize);
                write!(f, "{sign}{}.{:0places$}", size / power, size % power)
            }
            scale => write!(f, "{}E{}", self.unscaled, -i64::from(scale)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Type;

    #[test]
    fn a_value_is_read_back_as_it_was_written() {
        for (kind, texts) in [
            (Type::Long, &["-9223372036854775808", "42"][..]),
            (Type::Int, &["-1"]),
            (Type::Short, &["300"]),
            (Type::Double, &["0.1", "1e300"]),
            (Type::Float, &["-1.1"]),
            (Type::Boolean, &["true", "false"]),
            (Type::Decimal, &["1.10", "-0.05", "128", "-129", "12E3", "1E-50", "12345678901234567890.5"]),
            (Type::Hex, &["00ff"]),
            (Type::Base64, &["AP8="]),
        ] {
            for text in texts {
                assert_eq!(kind.decode(&kind.encode(text).unwrap()).unwrap().value, *text);
            }
        }
        assert!(
            [Type::Text, Type::Long, Type::Boolean, Type::Decimal].iter().all(|kind| kind.decode(b"four").is_none())
        );
    }
}
