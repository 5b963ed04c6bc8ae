//! The Postgres type that an Arrow field declares.

use arrow_schema::{DataType, Field, Fields};

use crate::error::{Error, Result};
use crate::source::feed::{Declared, SourceColumn};

/// The names of Arrow's canonical extension types.
pub(crate) const UUID: &str = "arrow.uuid";
pub(crate) const JSON: &str = "arrow.json";
pub(crate) const VARIANT: &str = "arrow.parquet.variant";
pub(super) const BOOL8: &str = "arrow.bool8";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Typing {
    /// What a new column gets, spelt as `format_type` would.
    pub name: String,
    pub claim: Claim,
}

/// How much a field says about the column that takes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Claim {
    /// The column has this type.
    Exact,
    /// A list of lists, structs or maps, which can be written as an array or as JSON.
    Nested,
    /// Nothing: there are no values but NULL, or lists of NULL.
    Blank,
    /// It is, or holds, a VARIANT, whose encoding is not read.
    Variant,
}

impl Typing {
    pub fn of_all(fields: &Fields) -> Result<Vec<(String, Self)>> {
        let named =
            |field: &Field| Some((field.name().clone(), Self::of(field, field.data_type())?));
        fields
            .iter()
            .map(|field| named(field).ok_or_else(|| unsupported(field)))
            .collect()
    }

    pub fn column(&self, name: &str) -> SourceColumn {
        let declared = match self.claim {
            Claim::Exact => Declared::Typed(self.name.clone()),
            Claim::Nested | Claim::Blank => Declared::Text,
            Claim::Variant => Declared::Unreadable(
                "holds a VARIANT, which pgwright does not decode. Export it as JSON",
            ),
        };
        SourceColumn {
            name: name.to_owned(),
            declared,
        }
    }

    fn of(field: &Field, data_type: &DataType) -> Option<Self> {
        use DataType::*;
        let extension = field.extension_type_name();
        let name = match data_type {
            _ if extension == Some(VARIANT) => {
                return Some(Self {
                    name: "jsonb".to_owned(),
                    claim: Claim::Variant,
                });
            }
            Null => {
                return Some(Self {
                    name: "text".to_owned(),
                    claim: Claim::Blank,
                });
            }
            Boolean => "boolean",
            Int8 if extension == Some(BOOL8) => "boolean",
            Int8 | Int16 | UInt8 => "smallint",
            Int32 | UInt16 => "integer",
            Int64 | UInt32 => "bigint",
            UInt64 => "numeric(20,0)",
            Float16 | Float32 => "real",
            Float64 => "double precision",
            Decimal32(digits, scale)
            | Decimal64(digits, scale)
            | Decimal128(digits, scale)
            | Decimal256(digits, scale) => &format!("numeric({digits},{scale})"),
            Utf8 | LargeUtf8 | Utf8View if extension == Some(JSON) => "jsonb",
            Utf8 | LargeUtf8 | Utf8View => "text",
            FixedSizeBinary(16) if extension == Some(UUID) => "uuid",
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "bytea",
            Date32 | Date64 => "date",
            Time32(_) | Time64(_) => "time without time zone",
            Timestamp(_, None) => "timestamp without time zone",
            Timestamp(_, Some(_)) => "timestamp with time zone",
            Duration(_) | Interval(_) => "interval",
            Struct(_) | Map(..) => "jsonb",
            Dictionary(_, values) => return Self::of(field, values),
            RunEndEncoded(_, values) => return Self::of(values, values.data_type()),
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _) => {
                return Self::of(item, item.data_type()).map(Self::listed);
            }
            Union(..) => return None,
        };
        Some(Self {
            name: name.to_owned(),
            claim: Claim::Exact,
        })
    }

    fn listed(self) -> Self {
        if self.claim == Claim::Variant {
            return self;
        }
        // Lists of lists may be ragged, and a Postgres array may not.
        if self.name.ends_with("[]") || self.claim == Claim::Nested {
            return Self {
                name: "jsonb".to_owned(),
                claim: Claim::Nested,
            };
        }
        let claim = if self.name == "jsonb" {
            Claim::Nested
        } else {
            self.claim
        };
        Self {
            name: self.name + "[]",
            claim,
        }
    }
}

pub(super) fn unsupported(field: &Field) -> Error {
    Error::input(format!(
        "{:?} has the Arrow type {}, for which Postgres has none; convert it in the source",
        field.name(),
        field.data_type()
    ))
    .in_column(field.name())
}
