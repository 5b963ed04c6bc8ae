//! Finds the columns that are too small for the source, and wider types that change no value.

use postgres_types::Type;

use super::binder::ColumnBinder;
use super::input::InputColumn;
use crate::source::feed::{ABSENT, Declared, Extent};
use crate::table::Column;
use crate::table::types::{ColumnType, Room};

/// The limits of `numeric` and `varchar`.
const MOST_DIGITS: usize = 1000;
const MOST_CHARACTERS: usize = 10_485_760;

impl ColumnBinder<'_> {
    /// The type for which to [measure](crate::source::feed::Feed::measure) each of the source's
    /// columns. `None` if none needs it.
    pub fn types_to_measure(&self) -> Option<Vec<ColumnType>> {
        let limited = |given: &InputColumn| {
            let column = given
                .widenable()
                .filter(|_| matches!(given.declared, Declared::Text));
            column.map(|column| column.ty.clone())
        };
        let sent = self.columns.iter().filter(|given| given.is_sent());
        let types = sent
            .filter(|given| given.name.as_str() != ABSENT)
            .map(limited);
        let text = || ColumnType::plain("text", Type::TEXT);
        let has_any = types.clone().any(|ty| ty.is_some());
        has_any.then(|| types.map(|ty| ty.unwrap_or_else(text)).collect())
    }

    /// Each column that is too small, with the name of the type that it needs. `measured` is for the
    /// source's text, and other columns go by their own types.
    pub fn too_small(&self, measured: &[Extent]) -> Vec<(Column, String)> {
        let widened = |(at, given): (usize, &InputColumn)| {
            let column = given.widenable()?;
            let needed = match given.declared {
                Declared::Text => *measured.get(at)?,
                _ => extent(&given.own.as_ref()?.ty)?,
            };
            Some((column.clone(), wider(column.ty.room()?, needed)?))
        };
        self.columns
            .iter()
            .enumerate()
            .filter_map(widened)
            .collect()
    }
}

impl InputColumn {
    /// The table's column, if it takes the source's values as they are, and has a limit to raise.
    fn widenable(&self) -> Option<&Column> {
        let column = self.column.as_ref().filter(|_| self.derived.is_none());
        column.filter(|column| column.ty.room().is_some())
    }
}

/// Whether a column of the type `to` holds every value of the type `from` as it is.
pub(super) fn holds(to: &ColumnType, from: &ColumnType) -> bool {
    let is_number = |ty: &ColumnType| !matches!(*ty.base(), Type::VARCHAR);
    match (to.room(), extent(from)) {
        (_, None) => false,
        (None, Some(_)) => to.wire == Type::NUMERIC && is_number(from),
        (Some(room), Some(needed)) => {
            is_number(to) == is_number(from) && wider(room, needed).is_none()
        }
    }
}

/// The room that the values of a type may need.
fn extent(ty: &ColumnType) -> Option<Extent> {
    let number = |integer_bytes, whole_digits, scale| Extent {
        integer_bytes,
        whole_digits,
        scale,
        characters: 0,
    };
    Some(match ty.room() {
        Some(Room::Integer(2)) => number(2, 5, 0),
        Some(Room::Integer(4)) => number(4, 10, 0),
        Some(Room::Integer(_)) => number(8, 19, 0),
        Some(Room::Numeric {
            whole_digits,
            scale,
        }) => number(16, whole_digits, scale),
        Some(Room::Characters(characters)) => Extent {
            characters,
            ..Extent::default()
        },
        None if ty.wire == Type::NUMERIC => number(16, MOST_DIGITS + 1, 0),
        None => return None,
    })
}

/// `None` if there is room enough.
fn wider(room: Room, needed: Extent) -> Option<String> {
    Some(match room {
        Room::Integer(bytes) if needed.integer_bytes > bytes => match needed.integer_bytes {
            4 => "integer".to_owned(),
            8 => "bigint".to_owned(),
            _ => "numeric".to_owned(),
        },
        Room::Numeric {
            whole_digits,
            scale,
        } if needed.whole_digits > whole_digits || needed.scale > scale => {
            let scale = scale.max(needed.scale);
            match whole_digits.max(needed.whole_digits) + scale {
                precision @ ..=MOST_DIGITS => format!("numeric({precision},{scale})"),
                _ => "numeric".to_owned(),
            }
        }
        Room::Characters(most) if needed.characters > most => match needed.characters {
            length @ ..=MOST_CHARACTERS => format!("character varying({length})"),
            _ => "character varying".to_owned(),
        },
        _ => return None,
    })
}
