//! Passes values through sqlx as bytes, so that `ToSql` and `FromSql` alone give them meaning.

use bytes::BytesMut;
use postgres_types::{Field, Format, FromSql, IsNull, Kind, ToSql, Type, WrongType};
use sqlx::postgres::types::Oid;
use sqlx::postgres::{PgArgumentBuffer, PgArguments, PgRow, PgTypeInfo, PgTypeKind};
use sqlx::{Arguments, Encode, Postgres, Row, TypeInfo, ValueRef};

use super::errors::ours;
use crate::driver::params::Params;
use crate::error::{Cause, Error, ErrorKind, Result};
use crate::syntax::name::Ident;

pub(super) fn encode(params: &Params<'_>) -> Result<PgArguments> {
    let mut arguments = PgArguments::default();
    for (number, (value, ty)) in (1..).zip(params) {
        Parameter::new(*value, ty)
            .and_then(|parameter| arguments.add(parameter))
            .map_err(|cause| {
                Error::invalid_options(format!("parameter ${number}: {cause}")).caused_by(cause)
            })?;
    }
    Ok(arguments)
}

pub(crate) fn decode<'a, T: FromSql<'a>>(row: &'a PgRow, column: usize) -> Result<T> {
    let value = row.try_get_raw(column).map_err(ours)?;
    let ty = type_of(&value.type_info());
    let decoded = if T::accepts(&ty) {
        // Only NULL has no bytes.
        T::from_sql_nullable(&ty, value.as_bytes().ok())
    } else {
        Err(WrongType::new::<T>(ty).into())
    };
    decoded.map_err(|cause| {
        let message = format!("error deserializing column {column}: {cause}");
        Error::new(ErrorKind::Database, message).caused_by(cause)
    })
}

/// A type that sqlx has looked up, as it does for each one of a prepared statement.
pub(super) fn type_of(info: &PgTypeInfo) -> Type {
    let oid = info.oid().map_or(0, |oid| oid.0);
    if let Some(built_in) = Type::from_oid(oid) {
        return built_in;
    }
    let field = |(name, info): &(String, PgTypeInfo)| Field::new(name.clone(), type_of(info));
    let kind = match info.kind() {
        PgTypeKind::Simple => Kind::Simple,
        PgTypeKind::Pseudo => Kind::Pseudo,
        PgTypeKind::Domain(base) => Kind::Domain(type_of(base)),
        PgTypeKind::Composite(fields) => Kind::Composite(fields.iter().map(field).collect()),
        PgTypeKind::Array(element) => Kind::Array(type_of(element)),
        PgTypeKind::Enum(labels) => Kind::Enum(labels.to_vec()),
        PgTypeKind::Range(element) => Kind::Range(type_of(element)),
    };
    let (schema, name) = split(info.name()).unwrap_or_default();
    Type::new(name, oid, kind, schema)
}

/// sqlx has a type's name as SQL spells it, with a schema only if that is off the search path.
fn split(spelled: &str) -> Option<(String, String)> {
    let (first, _, rest) = Ident::take(spelled)?;
    let first = first.as_str().to_owned();
    match rest.strip_prefix('.').and_then(Ident::take) {
        Some((name, ..)) => Some((first, name.as_str().to_owned())),
        None => Some((String::new(), first)),
    }
}

struct Parameter {
    oid: Oid,
    /// `None` is NULL.
    bytes: Option<BytesMut>,
}

impl Parameter {
    fn new(value: &(dyn ToSql + Sync), ty: &Type) -> Result<Self, Cause> {
        let mut bytes = BytesMut::new();
        let bytes = match value.to_sql_checked(ty, &mut bytes)? {
            IsNull::Yes => None,
            IsNull::No if matches!(value.encode_format(ty), Format::Text) => {
                let remedy = "Pass a string, and cast it from text in the query";
                return Err(format!("sqlx cannot send the text format. {remedy}").into());
            }
            IsNull::No => Some(bytes),
        };
        let oid = Oid(ty.oid());
        Ok(Self { oid, bytes })
    }
}

impl sqlx::Type<Postgres> for Parameter {
    /// Not used, because each value says what it `produces`.
    fn type_info() -> PgTypeInfo {
        PgTypeInfo::with_oid(Oid(Type::UNKNOWN.oid()))
    }
}

impl Encode<'_, Postgres> for Parameter {
    fn encode_by_ref(&self, out: &mut PgArgumentBuffer) -> Result<sqlx::encode::IsNull, Cause> {
        let Some(bytes) = &self.bytes else {
            return Ok(sqlx::encode::IsNull::Yes);
        };
        out.extend_from_slice(bytes);
        Ok(sqlx::encode::IsNull::No)
    }

    fn produces(&self) -> Option<PgTypeInfo> {
        Some(PgTypeInfo::with_oid(self.oid))
    }
}
