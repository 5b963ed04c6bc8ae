//! Values as the server's text input reads them, and as JSON.

use std::fmt::{Display, Result, Write};

use chrono::{Datelike, Days, NaiveDate};
use postgres_types::{Kind, Type};

use super::column::Value;
use super::time::{DAY, SECOND};
use crate::table::types::base_of;

/// What a column's type makes of a list.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    Json,
    Array,
    JsonArray,
}

impl Form {
    pub fn of(wire: &Type) -> Self {
        let is_json = |wire| matches!(*base_of(wire), Type::JSON | Type::JSONB);
        match base_of(wire).kind() {
            Kind::Array(element) if is_json(element) => Self::JsonArray,
            Kind::Array(_) => Self::Array,
            _ if is_json(wire) => Self::Json,
            _ => Self::Plain,
        }
    }
}

pub(super) fn write(value: &Value<'_>, form: Form, out: &mut String) -> Result {
    match *value {
        Value::List(items, ref range) if matches!(form, Form::Array | Form::JsonArray) => {
            joined(['{', '}'], range.clone(), out, |item, out| {
                match items.get(item) {
                    Value::Null => out.write_str("NULL"),
                    list @ Value::List(..) if form == Form::Array => write(&list, form, out),
                    other => {
                        let mut text = String::new();
                        write(&other, Form::Plain, &mut text)?;
                        write!(
                            out,
                            "\"{}\"",
                            text.replace('\\', "\\\\").replace('"', "\\\"")
                        )
                    }
                }
            })
        }
        Value::Null | Value::List(..) | Value::Struct(..) | Value::Map(..) => json(value, out),
        Value::Bool(value) => write!(out, "{value}"),
        Value::Int(n) => write!(out, "{n}"),
        Value::Float4(x) if x.is_finite() => write!(out, "{x:?}"),
        Value::Float4(x) => write(&Value::Float8(x.into()), form, out),
        Value::Float8(f64::INFINITY) => out.write_str("Infinity"),
        Value::Float8(f64::NEG_INFINITY) => out.write_str("-Infinity"),
        Value::Float8(x) => write!(out, "{x:?}"),
        Value::Decimal(n, scale) => decimal(n, scale, out),
        Value::WideDecimal(n, scale) => decimal(n, scale, out),
        Value::Text(text) | Value::Json(text) => out.write_str(text),
        Value::Bytes(bytes) => {
            out.push_str("\\x");
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
        }
        Value::Uuid(bytes) => {
            for (at, byte) in bytes.iter().enumerate() {
                if matches!(at, 4 | 6 | 8 | 10) {
                    out.push('-');
                }
                write!(out, "{byte:02x}")?;
            }
            Ok(())
        }
        Value::Date(days) => {
            let era = date(days, out)?;
            out.write_str(era)
        }
        Value::Time(micros) => clock(micros, out),
        Value::Timestamp { micros, zoned } => {
            let era = date(micros.div_euclid(DAY.into()) as i64, out)?;
            out.push('T');
            clock(micros.rem_euclid(DAY.into()), out)?;
            write!(out, "{}{era}", if zoned { "+00:00" } else { "" })
        }
        Value::Interval {
            months,
            days,
            micros,
        } => {
            // With a sign on every part, no IntervalStyle reads it differently.
            let plus = if micros < 0 { "" } else { "+" };
            write!(out, "{months:+} mons {days:+} days {plus}")?;
            clock(micros, out)
        }
    }
}

/// As in `to_jsonb`, whatever JSON has no type for is a string.
fn json(value: &Value<'_>, out: &mut String) -> Result {
    match *value {
        Value::Null => out.write_str("null"),
        Value::List(items, ref range) => joined(['[', ']'], range.clone(), out, |item, out| {
            json(&items.get(item), out)
        }),
        Value::Struct(fields, row) => joined(['{', '}'], fields, out, |(name, column), out| {
            member(&Value::Text(name), &column.get(row), out)
        }),
        Value::Map([keys, values], ref range) => {
            joined(['{', '}'], range.clone(), out, |at, out| {
                member(&keys.get(at), &values.get(at), out)
            })
        }
        Value::Float4(x) if x.is_finite() => write(value, Form::Plain, out),
        Value::Float8(x) if x.is_finite() => write(value, Form::Plain, out),
        Value::Bool(_)
        | Value::Int(_)
        | Value::Decimal(..)
        | Value::WideDecimal(..)
        | Value::Json(_) => write(value, Form::Plain, out),
        _ => string(value, out),
    }
}

fn member(key: &Value<'_>, value: &Value<'_>, out: &mut String) -> Result {
    string(key, out)?;
    out.push(':');
    json(value, out)
}

fn string(value: &Value<'_>, out: &mut String) -> Result {
    out.push('"');
    let start = out.len();
    write(value, Form::Plain, out)?;
    if out[start..]
        .bytes()
        .any(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
    {
        let quoted = serde_json::Value::String(out.split_off(start));
        out.pop();
        return write!(out, "{quoted}");
    }
    out.write_char('"')
}

fn joined<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String) -> Result,
) -> Result {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(item, out)?;
    }
    out.write_char(close)
}

fn decimal(digits: impl Display, scale: i8, out: &mut String) -> Result {
    write!(out, "{digits}")?;
    if scale == 0 {
        Ok(())
    } else {
        write!(out, "e{}", -i16::from(scale))
    }
}

/// Writes a date, and returns its era, which goes at the end of the whole value.
fn date(days: i64, out: &mut String) -> std::result::Result<&'static str, std::fmt::Error> {
    // The calendar repeats every 400 years, which carries chrono beyond its own range.
    const CYCLE: i64 = 146_097;
    let date = NaiveDate::default() + Days::new(days.rem_euclid(CYCLE) as u64);
    let year = i64::from(date.year()) + days.div_euclid(CYCLE) * 400;
    let (year, era) = if year > 0 {
        (year, "")
    } else {
        (1 - year, " BC")
    };
    write!(out, "{year:04}-{:02}-{:02}", date.month(), date.day())?;
    Ok(era)
}

fn clock(micros: i128, out: &mut String) -> Result {
    let sign = if micros < 0 { "-" } else { "" };
    let seconds = micros.abs() / i128::from(SECOND);
    let fraction = micros.abs() % i128::from(SECOND);
    write!(
        out,
        "{sign}{:02}:{:02}:{:02}",
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    )?;
    if fraction > 0 {
        write!(out, ".{fraction:06}")?;
        out.truncate(out.trim_end_matches('0').len());
    }
    Ok(())
}
