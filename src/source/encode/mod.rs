//! Text to binary COPY values, by the type of the column that will store them.
//!
//! An encoder takes only what it can encode exactly as the server's text input would, and declines
//! the rest, right or wrong, for the server to judge. Type modifiers and domain constraints need no
//! work here: the server applies them to binary input just as it does to text.

pub(crate) mod datetime;
mod hex;
pub(crate) mod number;
#[cfg(test)]
mod tests;

use postgres_types::{Kind, Type};

use crate::table::types::base_of;
use datetime::Moment;
use number::Decimal;

/// How the values of one column are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoder {
    Bool,
    Int2,
    Int4,
    Int8,
    Float4,
    Float8,
    Numeric,
    /// Types whose binary form is their text: strings, enums and json.
    Verbatim,
    Jsonb,
    Date,
    Time,
    Timestamp,
    Timestamptz,
    /// The same for a time that has an offset. It declines any other.
    #[cfg(feature = "files")]
    TimestampWithOffset,
    Uuid,
    Bytea,
}

impl Encoder {
    /// The encoder for a type or a domain over it, if we have one.
    pub fn of(wire: &Type) -> Option<Self> {
        let base = base_of(wire);
        Some(match *base {
            Type::BOOL => Self::Bool,
            Type::INT2 => Self::Int2,
            Type::INT4 => Self::Int4,
            Type::INT8 => Self::Int8,
            Type::FLOAT4 => Self::Float4,
            Type::FLOAT8 => Self::Float8,
            Type::NUMERIC => Self::Numeric,
            Type::TEXT | Type::VARCHAR | Type::BPCHAR | Type::JSON => Self::Verbatim,
            Type::JSONB => Self::Jsonb,
            Type::DATE => Self::Date,
            Type::TIME => Self::Time,
            Type::TIMESTAMP => Self::Timestamp,
            Type::TIMESTAMPTZ => Self::Timestamptz,
            Type::UUID => Self::Uuid,
            Type::BYTEA => Self::Bytea,
            _ if matches!(base.kind(), Kind::Enum(_)) => Self::Verbatim,
            _ => return None,
        })
    }

    /// Appends the binary form of `text`, or declines with `None`, perhaps after appending a part.
    #[inline]
    pub fn encode(self, text: &str, out: &mut Vec<u8>) -> Option<()> {
        match self {
            Self::Bool => out.push(u8::from(boolean(text)?)),
            Self::Int2 => out.extend_from_slice(&text.parse::<i16>().ok()?.to_be_bytes()),
            Self::Int4 => out.extend_from_slice(&text.parse::<i32>().ok()?.to_be_bytes()),
            Self::Int8 => out.extend_from_slice(&text.parse::<i64>().ok()?.to_be_bytes()),
            Self::Float4 => {
                out.extend_from_slice(&number::float(text, f32::is_normal)?.to_be_bytes())
            }
            Self::Float8 => {
                out.extend_from_slice(&number::float(text, f64::is_normal)?.to_be_bytes())
            }
            Self::Numeric => Decimal::parse(text)?.encode(out),
            Self::Verbatim => out.extend_from_slice(text.as_bytes()),
            Self::Jsonb => {
                out.push(JSONB_VERSION);
                out.extend_from_slice(text.as_bytes());
            }
            Self::Date => out.extend_from_slice(&datetime::date(text)?.to_be_bytes()),
            Self::Time => out.extend_from_slice(&datetime::time(text)?.to_be_bytes()),
            // The server, too, ignores an offset here.
            Self::Timestamp => out.extend_from_slice(&Moment::parse(text)?.local().to_be_bytes()),
            Self::Timestamptz => out.extend_from_slice(&Moment::parse(text)?.utc().to_be_bytes()),
            #[cfg(feature = "files")]
            Self::TimestampWithOffset => {
                let moment = Moment::parse(text).filter(|moment| moment.offset.is_some())?;
                out.extend_from_slice(&moment.utc().to_be_bytes());
            }
            Self::Uuid => hex::uuid(text, out)?,
            Self::Bytea => hex::bytea(text, out)?,
        }
        Some(())
    }
}

const JSONB_VERSION: u8 = 1;

fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    if among(["true", "t", "1"]) {
        Some(true)
    } else if among(["false", "f", "0"]) {
        Some(false)
    } else {
        None
    }
}

/// The leading ASCII digits, and the rest.
#[inline]
pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    let end = text.iter().position(|byte| !byte.is_ascii_digit());
    text.split_at(end.unwrap_or(text.len()))
}

/// The value of at most nine ASCII digits.
#[inline]
fn value_of(digits: &[u8]) -> Option<u32> {
    let mut value = 0;
    for digit in digits {
        if !digit.is_ascii_digit() {
            return None;
        }
        value = value * 10 + u32::from(digit - b'0');
    }
    Some(value)
}
