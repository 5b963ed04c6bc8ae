//! Which Postgres types a Rust type goes with, learnt from its `ToSql::accepts`.

use postgres_types::{Kind, Type};

use crate::table::types::base_of;

macro_rules! with_arrays {
    ($($name:literal $single:ident $array:ident,)+) => {
        [$((Type::$single, $name),)+ $((Type::$array, concat!($name, "[]")),)+]
    };
}

/// Where one Rust type takes several of these, the better choice comes first.
static NATURAL: [(Type, &str); 54] = with_arrays![
    "text" TEXT TEXT_ARRAY,
    "bigint" INT8 INT8_ARRAY,
    "integer" INT4 INT4_ARRAY,
    "smallint" INT2 INT2_ARRAY,
    "boolean" BOOL BOOL_ARRAY,
    "numeric" NUMERIC NUMERIC_ARRAY,
    "double precision" FLOAT8 FLOAT8_ARRAY,
    "real" FLOAT4 FLOAT4_ARRAY,
    "timestamp with time zone" TIMESTAMPTZ TIMESTAMPTZ_ARRAY,
    "timestamp without time zone" TIMESTAMP TIMESTAMP_ARRAY,
    "date" DATE DATE_ARRAY,
    "time without time zone" TIME TIME_ARRAY,
    "time with time zone" TIMETZ TIMETZ_ARRAY,
    "interval" INTERVAL INTERVAL_ARRAY,
    "uuid" UUID UUID_ARRAY,
    "jsonb" JSONB JSONB_ARRAY,
    "json" JSON JSON_ARRAY,
    "bytea" BYTEA BYTEA_ARRAY,
    "inet" INET INET_ARRAY,
    "cidr" CIDR CIDR_ARRAY,
    "macaddr" MACADDR MACADDR_ARRAY,
    "bit varying" VARBIT VARBIT_ARRAY,
    "point" POINT POINT_ARRAY,
    "box" BOX BOX_ARRAY,
    "path" PATH PATH_ARRAY,
    "oid" OID OID_ARRAY,
    "\"char\"" CHAR CHAR_ARRAY,
];

/// The type for a new column, as `format_type` spells it.
pub(super) fn natural(accepts: fn(&Type) -> bool) -> Option<&'static str> {
    // A type that claims to be anything, as dynamic values do, has told us nothing.
    if accepts(&Type::TEXT) && accepts(&Type::BOOL) {
        return None;
    }
    NATURAL
        .iter()
        .find(|(wire, _)| accepts(wire))
        .map(|&(_, name)| name)
}

/// How a field gets into a column.
pub(super) struct EncodedAs {
    /// The type that its `ToSql` is asked for: the column's, one beneath the column's domain, or
    /// `text`.
    pub asked: Type,
    /// Whether that gives strings, which we parse as the column's type or as `element`.
    pub via_text: bool,
    /// The element type of an array column, if `asked` is an array of something else.
    pub element: Option<Type>,
}

pub(super) fn encoded_as(accepts: fn(&Type) -> bool, column: &Type) -> Option<EncodedAs> {
    if let Some(whole) = as_a_whole(accepts, column) {
        return Some(whole);
    }
    let Kind::Array(element) = base_of(column).kind() else {
        return None;
    };
    let each = as_a_whole(|each| accepts(&array_of(each)), element)?;
    Some(EncodedAs {
        asked: array_of(&each.asked),
        element: Some(element.clone()),
        ..each
    })
}

fn as_a_whole(accepts: impl Fn(&Type) -> bool, column: &Type) -> Option<EncodedAs> {
    let mut layers = std::iter::successors(Some(column), |layer| match layer.kind() {
        Kind::Domain(inner) => Some(inner),
        _ => None,
    });
    if let Some(layer) = layers.find(|layer| accepts(layer)) {
        return Some(EncodedAs {
            asked: layer.clone(),
            via_text: false,
            element: None,
        });
    }
    let base = base_of(column);
    let takes_strings = matches!(*base, Type::UUID | Type::JSON | Type::JSONB)
        || matches!(base.kind(), Kind::Enum(_));
    if !takes_strings || !accepts(&Type::TEXT) {
        return None;
    }
    Some(EncodedAs {
        asked: Type::TEXT,
        via_text: true,
        element: None,
    })
}

/// The array type of `element`. It needs no OID, because an array's binary form names only its
/// element type.
fn array_of(element: &Type) -> Type {
    Type::new(
        format!("_{}", element.name()),
        0,
        Kind::Array(element.clone()),
        element.schema().to_owned(),
    )
}
