//! Reads a table's indexes.

use postgres_types::Type;

use crate::driver::{Connection, Row};
use crate::error::Result;
use crate::sql::fixed;
use crate::syntax::name::Ident;
use crate::table::Table;

pub(crate) struct Index {
    pub name: String,
    pub definition: String,
    /// `None` unless it is a B-tree on plain columns, for all rows.
    pub columns: Option<Vec<Ident>>,
}

/// Those that are valid, with the primary key first.
pub(crate) async fn indexes(connection: Connection<'_>, table: &Table) -> Result<Vec<Index>> {
    let index = |row: &Row| {
        let columns: Option<Vec<String>> = row.get(2)?;
        Ok(Index {
            name: row.get(0)?,
            definition: row.get(1)?,
            columns: columns.map(|names| names.into_iter().map(Ident::new).collect()),
        })
    };
    let params = [(&table.tree.nodes[0].oid as _, Type::OID)];
    let rows = connection
        .query(fixed!("catalog/indexes.sql"), &params)
        .await?;
    rows.iter().map(index).collect()
}
