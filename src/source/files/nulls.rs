//! Text that stands for NULL because the column's type has no such value.
//!
//! A program that quotes every field writes NULL as `""` or `"NA"`, and so does many a JSON export.

use postgres_types::{Kind, Type};

use super::batch::{Batch, Span};
use super::spelling::Way;
use crate::error::{OptionName, Result, message};
use crate::source::encode::Encoder;
use crate::table::types::ColumnType;

/// What programs and spreadsheets write where there is no value, in any case.
const USUAL_MARKERS: [&str; 22] = [
    "NA", "N/A", "N.A.", "<NA>", "NaN", "NaT", "NULL", "(null)", "None", "nil", "\\N", "-", "--",
    ".", "?", "#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!",
];

pub(super) fn is_usual_marker(value: &str) -> bool {
    // Numbers and dates end here.
    !value.ends_with(|last: char| last.is_ascii_digit())
        && USUAL_MARKERS
            .iter()
            .any(|marker| marker.eq_ignore_ascii_case(value))
}

/// Makes NULL of the empty strings and the `markers` that a column cannot hold. A usual marker that
/// is not among them is an error.
pub(super) fn apply(batch: &mut Batch, types: &[ColumnType], markers: &[String]) -> Result<()> {
    for (column, to) in types.iter().enumerate() {
        if !is_strict(to.base()) {
            continue;
        }
        let mut nulls = Vec::new();
        for (at, value) in batch.values(column) {
            let is_given = value.is_empty() || markers.iter().any(|marker| marker == value);
            if !(is_given || is_usual_marker(value)) || has_value(to.base(), value) {
                continue;
            }
            if !is_given {
                let name = &to.name;
                let why = message!(
                    "does not fit {name}; if it stands for NULL, give {} '{value}'",
                    OptionName::Null
                );
                batch.tolerate(at, batch.refuse(at, why))?;
                continue;
            }
            nulls.push(at);
        }
        for at in nulls {
            batch.spans[at] = Span::NULL;
        }
    }
    Ok(())
}

/// Whether the type is known to take only text of a certain form.
fn is_strict(ty: &Type) -> bool {
    const SIMPLE: &[Type] = &[
        Type::BOOL,
        Type::INT2,
        Type::INT4,
        Type::INT8,
        Type::OID,
        Type::NUMERIC,
        Type::FLOAT4,
        Type::FLOAT8,
        Type::MONEY,
        Type::DATE,
        Type::TIME,
        Type::TIMETZ,
        Type::TIMESTAMP,
        Type::TIMESTAMPTZ,
        Type::INTERVAL,
        Type::UUID,
        Type::JSON,
        Type::JSONB,
        Type::INET,
        Type::CIDR,
        Type::MACADDR,
        Type::MACADDR8,
        Type::POINT,
        Type::LINE,
        Type::LSEG,
        Type::BOX,
        Type::PATH,
        Type::POLYGON,
        Type::CIRCLE,
    ];
    !matches!(ty.kind(), Kind::Simple) || SIMPLE.contains(ty)
}

/// Whether a strict type has this value. It errs towards yes, which leaves it to the server.
fn has_value(ty: &Type, text: &str) -> bool {
    if let Kind::Enum(labels) = ty.kind() {
        return labels.iter().any(|label| label == text);
    }
    let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    match *ty {
        Type::INT2 | Type::INT4 | Type::INT8 => text.parse::<i64>().is_ok(),
        Type::NUMERIC | Type::FLOAT4 | Type::FLOAT8 => text.parse::<f64>().is_ok(),
        Type::BOOL => is_among(&[
            "t", "true", "y", "yes", "on", "1", "f", "false", "n", "no", "off", "0",
        ]),
        Type::JSON | Type::JSONB => serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
        Type::UUID => Encoder::Uuid.encode(text, &mut Vec::new()).is_some(),
        Type::DATE | Type::TIMESTAMP | Type::TIMESTAMPTZ => {
            let mut ways = [Way::DayFirst, Way::MonthFirst].into_iter();
            is_among(&["infinity", "-infinity"]) || ways.any(|way| way.read(text).is_some())
        }
        _ if is_usual_marker(text) => false,
        _ => is_among(&["empty", "{}"]) || text.contains(|c: char| c.is_ascii_digit()),
    }
}
