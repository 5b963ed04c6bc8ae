//! Describes types to the driver. Its own lookup uses named statements, which a pooler mixes up.

use std::collections::HashMap;

use postgres_types::{Field, Kind, Type};
use serde::Deserialize;

use crate::driver::Connection;
use crate::error::Result;
use crate::sql::fixed;

#[derive(Deserialize)]
struct TypeRow {
    name: String,
    schema: String,
    /// `pg_type.typtype`, or `a` for an array.
    class: char,
    inner: Option<u32>,
    labels: Vec<String>,
    fields: Vec<(String, u32)>,
}

pub(super) async fn resolve(connection: Connection<'_>, oids: Vec<u32>) -> Result<Vec<Type>> {
    let unknown: Vec<u32> = oids
        .iter()
        .copied()
        .filter(|oid| Type::from_oid(*oid).is_none())
        .collect();
    let mut rows = HashMap::new();
    if !unknown.is_empty() {
        let params = [(&unknown as _, Type::OID_ARRAY)];
        rows = super::parse(
            &connection
                .query_one(fixed!("catalog/types.sql"), &params)
                .await?,
        )?;
    }
    Ok(oids.into_iter().map(|oid| build(&rows, oid)).collect())
}

fn build(rows: &HashMap<u32, TypeRow>, oid: u32) -> Type {
    let Some(row) = rows.get(&oid).filter(|_| Type::from_oid(oid).is_none()) else {
        return Type::from_oid(oid).unwrap_or(Type::UNKNOWN);
    };
    let inner = || build(rows, row.inner.unwrap_or_default());
    let kind = match row.class {
        'a' => Kind::Array(inner()),
        'd' => Kind::Domain(inner()),
        'r' => Kind::Range(inner()),
        'm' => Kind::Multirange(inner()),
        'e' => Kind::Enum(row.labels.clone()),
        'c' => Kind::Composite(
            row.fields
                .iter()
                .map(|(name, oid)| Field::new(name.clone(), build(rows, *oid)))
                .collect(),
        ),
        _ => Kind::Simple,
    };
    Type::new(row.name.clone(), oid, kind, row.schema.clone())
}
