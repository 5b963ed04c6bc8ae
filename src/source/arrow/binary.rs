//! Values to binary COPY fields, by the type of the column that will store them.

use std::ops::Range;

use postgres_types::{Kind, Type};

use super::column::{Column, Value};
use super::text::{Form, write};
use super::time::DAY;
use crate::source::chunk::length_prefixed;
use crate::source::encode::Encoder;
use crate::table::types::base_of;

/// From 1970 to 2000, where Postgres starts counting.
const EPOCH_DAYS: i64 = 10_957;
/// What Postgres can store, in days from 2000.
const DATES: Range<i64> = -2_451_545..2_145_031_949;
const TIMESTAMPS: Range<i64> = DATES.start * DAY..106_751_983 * DAY;

/// How the values of one column are encoded.
pub(super) enum Binary {
    Scalar(Encoder, Form),
    Interval,
    /// With the OID of its elements' type.
    Array(Box<Binary>, u32),
}

impl Binary {
    pub fn of(wire: &Type) -> Option<Self> {
        let base = base_of(wire);
        match base.kind() {
            Kind::Array(element) => Some(Self::Array(Box::new(Self::of(element)?), element.oid())),
            _ if *base == Type::INTERVAL => Some(Self::Interval),
            _ => Some(Self::Scalar(Encoder::of(base)?, Form::of(base))),
        }
    }

    /// Appends a value that is not NULL, or declines with `None`, perhaps after appending a part.
    #[inline]
    pub fn encode(&self, value: &Value<'_>, scratch: &mut String, out: &mut Vec<u8>) -> Option<()> {
        match (self, value) {
            (Self::Scalar(encoder, form), _) => scalar(*encoder, *form, value, scratch, out),
            (
                Self::Interval,
                &Value::Interval {
                    months,
                    days,
                    micros,
                },
            ) => {
                out.extend_from_slice(&i64::try_from(micros).ok()?.to_be_bytes());
                out.extend_from_slice([days, months].map(i32::to_be_bytes).as_flattened());
                Some(())
            }
            (Self::Array(element, oid), Value::List(items, range)) => {
                element.array(*oid, items, range.clone(), scratch, out)
            }
            _ => None,
        }
    }

    fn array(
        &self,
        oid: u32,
        items: &Column,
        range: Range<usize>,
        scratch: &mut String,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        // Dimensions, flags that the server works out anew, type, length and lower bound.
        let header = [1, 0, oid, u32::try_from(range.len()).ok()?, 1];
        out.extend_from_slice(header.map(u32::to_be_bytes).as_flattened());
        for item in range {
            match items.get(item) {
                Value::Null => out.extend_from_slice(&(-1_i32).to_be_bytes()),
                // A further dimension, whose shape the server's text input checks.
                Value::List(..) if !matches!(self, Self::Scalar(_, Form::Json)) => return None,
                value => length_prefixed(out, |out| self.encode(&value, scratch, out))?,
            }
        }
        Some(())
    }
}

#[inline]
fn scalar(
    encoder: Encoder,
    form: Form,
    value: &Value<'_>,
    scratch: &mut String,
    out: &mut Vec<u8>,
) -> Option<()> {
    match (encoder, value) {
        (_, Value::Text(text) | Value::Json(text)) => encoder.encode(text, out)?,
        (Encoder::Bool, &Value::Bool(value)) => out.push(value.into()),
        (Encoder::Int2, &Value::Int(n)) => {
            out.extend_from_slice(&i16::try_from(n).ok()?.to_be_bytes())
        }
        (Encoder::Int4, &Value::Int(n)) => {
            out.extend_from_slice(&i32::try_from(n).ok()?.to_be_bytes())
        }
        (Encoder::Int8, &Value::Int(n)) => out.extend_from_slice(&n.to_be_bytes()),
        (Encoder::Float4, &Value::Float4(x)) => out.extend_from_slice(&x.to_be_bytes()),
        (Encoder::Float8, &Value::Float8(x)) => out.extend_from_slice(&x.to_be_bytes()),
        (Encoder::Numeric, &Value::Decimal(n, scale)) => numeric(n, scale, out),
        (Encoder::Bytea, Value::Bytes(bytes)) | (Encoder::Uuid, Value::Uuid(bytes)) => {
            out.extend_from_slice(bytes);
        }
        (Encoder::Date, &Value::Date(days)) => {
            let days = days - EPOCH_DAYS;
            if !DATES.contains(&days) {
                return None;
            }
            out.extend_from_slice(&(days as i32).to_be_bytes());
        }
        (Encoder::Time, &Value::Time(micros)) => {
            let micros = i64::try_from(micros).ok()?;
            if !(0..=DAY).contains(&micros) {
                return None;
            }
            out.extend_from_slice(&micros.to_be_bytes());
        }
        (Encoder::Timestamp | Encoder::Timestamptz, &Value::Timestamp { micros, .. }) => {
            let micros = i64::try_from(micros - i128::from(EPOCH_DAYS * DAY)).ok()?;
            if !TIMESTAMPS.contains(&micros) {
                return None;
            }
            out.extend_from_slice(&micros.to_be_bytes());
        }
        _ => {
            scratch.clear();
            write(value, form, scratch).ok()?;
            encoder.encode(scratch, out)?;
        }
    }
    Some(())
}

/// Appends a `numeric`: four header words, then digits in base 10,000, aligned on the point.
fn numeric(number: i128, scale: i8, out: &mut Vec<u8>) {
    let exponent = -i16::from(scale);
    // The last group is filled up with this many zeros.
    let padding = exponent.rem_euclid(4) as usize;
    let mut rest = number.unsigned_abs();
    let mut groups = [[0; 2]; 11];
    let mut first = groups.len() - 1;
    let last = match padding {
        0 => take::<10_000>(&mut rest),
        1 => take::<1_000>(&mut rest) * 10,
        2 => take::<100>(&mut rest) * 100,
        _ => take::<10>(&mut rest) * 1_000,
    };
    groups[first] = last.to_be_bytes();
    while rest > 0 {
        first -= 1;
        groups[first] = take::<10_000>(&mut rest).to_be_bytes();
    }
    let count = (groups.len() - first) as i16;
    let sign = if number < 0 { 0x4000 } else { 0 };
    let header = [
        count,
        count - 1 + exponent.div_euclid(4),
        sign,
        scale.max(0).into(),
    ];
    out.extend_from_slice(header.map(i16::to_be_bytes).as_flattened());
    out.extend_from_slice(groups[first..].as_flattened());
}

/// Divides by `BASE` and gives the remainder. Most numbers are spared a slow 128-bit division.
#[inline]
fn take<const BASE: u64>(number: &mut u128) -> u16 {
    if let Ok(small) = u64::try_from(*number) {
        *number = (small / BASE).into();
        return (small % BASE) as u16;
    }
    let remainder = *number % u128::from(BASE);
    *number /= u128::from(BASE);
    remainder as u16
}
