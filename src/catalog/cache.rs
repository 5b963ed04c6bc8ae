//! Keeps what was read of each table, for as long as its stamps say that it has not changed.

use std::sync::{Arc, LazyLock};

use postgres_types::{ToSql, Type};
use quick_cache::sync::Cache;

use crate::driver::{Connection, Row};
use crate::error::Result;
use crate::sql::Stamps;
use crate::syntax::name::{GivenName, Ident};
use crate::table::{CatalogSnapshot, Stamp, Table};

const MOST_TABLES_KEPT: usize = 256;

static STAMPS: LazyLock<String> = LazyLock::new(|| Stamps.to_string());

/// Clones share their entries.
#[derive(Clone)]
pub(crate) struct CatalogCache(Arc<Cache<GivenName, Arc<CatalogSnapshot>>>);

impl Default for CatalogCache {
    fn default() -> Self {
        Self(Arc::new(Cache::new(MOST_TABLES_KEPT)))
    }
}

impl CatalogCache {
    /// Like [`look_up`](super::look_up), and as fresh. It must be in a transaction.
    pub async fn look_up(
        &self,
        connection: Connection<'_>,
        given: &GivenName,
        dropping: bool,
    ) -> Result<Arc<CatalogSnapshot>> {
        if !dropping
            && let Some(snapshot) = self.0.get(given)
            && let Some(table) = &snapshot.table
        {
            let stamps = StampQuery::new(given, table);
            let now = connection.query_planned(&STAMPS, &stamps.params()).await?;
            if stamps.finds_same(&now)? {
                return Ok(Arc::clone(&snapshot));
            }
        }
        let snapshot = Arc::new(super::look_up(connection, given, dropping).await?);
        self.0.insert(given.clone(), Arc::clone(&snapshot));
        Ok(snapshot)
    }

    /// For after a failure, in case its cause is a change that no stamp covers, such as to a
    /// composite type.
    pub fn forget(&self, given: &GivenName) {
        self.0.remove(given);
    }
}

/// Whether the name still leads to this table, as it was read.
pub(crate) async fn is_current(
    connection: Connection<'_>,
    given: &GivenName,
    table: &Table,
) -> Result<bool> {
    let stamps = StampQuery::new(given, table);
    let now = connection.query(&STAMPS, &stamps.params()).await?;
    stamps.finds_same(&now)
}

/// What [`STAMPS`] is asked about a table, and what it said when the table was read.
struct StampQuery<'a> {
    schema: Option<&'a str>,
    name: &'a str,
    oids: Vec<u32>,
    earlier: &'a Stamp,
}

impl<'a> StampQuery<'a> {
    fn new(given: &'a GivenName, table: &'a Table) -> Self {
        Self {
            schema: given.schema.as_ref().map(Ident::as_str),
            name: given.name.as_str(),
            oids: table.tree.oids(),
            earlier: &table.traits.stamp,
        }
    }

    fn params(&self) -> [(&(dyn ToSql + Sync), Type); 3] {
        [
            (&self.schema, Type::TEXT),
            (&self.name, Type::TEXT),
            (&self.oids, Type::OID_ARRAY),
        ]
    }

    fn finds_same(&self, answer: &[Row]) -> Result<bool> {
        let Some(row) = answer.first() else {
            return Ok(false);
        };
        let now = Stamp {
            own: row.get(0)?,
            family: row.get(1)?,
        };
        Ok(*self.earlier == now)
    }
}
