//! Postgres column types, as the catalog describes them.

use postgres_types::{Kind, Type};

/// The type of a column that rows are encoded for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ColumnType {
    /// As `format_type` spells it, with its modifier: `numeric(12,2)`, or a domain's name.
    pub name: String,
    /// The same with domains replaced by their base type.
    pub base_name: String,
    /// The type for `ToSql`. Its `Kind` is filled in for enums, domains, arrays, ranges and
    /// composites.
    pub wire: Type,
    /// The modifier that applies to the base type, or -1.
    pub modifier: i32,
}

/// The limit of a type that has a wider one like it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Room {
    /// With so many bytes.
    Integer(usize),
    Numeric {
        whole_digits: usize,
        scale: usize,
    },
    /// Of `varchar`.
    Characters(usize),
}

impl ColumnType {
    /// A built-in type with no modifier, named as `format_type` would.
    pub fn plain(name: &str, wire: Type) -> Self {
        Self {
            name: name.to_owned(),
            base_name: name.to_owned(),
            wire,
            modifier: -1,
        }
    }

    /// `None` for a domain too.
    pub fn room(&self) -> Option<Room> {
        let modifier = usize::try_from(self.modifier - 4).ok();
        match self.wire {
            Type::INT2 => Some(Room::Integer(2)),
            Type::INT4 => Some(Room::Integer(4)),
            Type::INT8 => Some(Room::Integer(8)),
            Type::VARCHAR => modifier.map(Room::Characters),
            Type::NUMERIC => {
                // The precision is in the upper half. A negative scale has its highest bit set.
                let scale = modifier? & 0x7ff;
                let whole_digits = (modifier? >> 16).checked_sub(scale)?;
                Some(Room::Numeric {
                    whole_digits,
                    scale,
                })
            }
            _ => None,
        }
    }

    /// The type beneath any domains.
    pub fn base(&self) -> &Type {
        base_of(&self.wire)
    }
}

/// The type beneath any domains.
pub(crate) fn base_of(mut wire: &Type) -> &Type {
    while let Kind::Domain(inner) = wire.kind() {
        wire = inner;
    }
    wire
}
