//! Keeps what was read of each table, for as long as its stamps say that it has not changed.

use std::sync::{Arc, LazyLock};

use postgres_types::Type;
use quick_cache::sync::Cache;

use crate::driver::Connection;
use crate::error::Result;
use crate::sql::Stamps;
use crate::syntax::name::{GivenName, Ident};
use crate::table::{CatalogSnapshot, Stamp, Table};

const MOST_TABLES_KEPT: usize = 256;

/// Clones share their entries.
#[derive(Clone)]
pub(crate) struct CatalogCache(Arc<Cache<GivenName, Arc<CatalogSnapshot>>>);

impl Default for CatalogCache {
    fn default() -> Self {
        Self(Arc::new(Cache::new(MOST_TABLES_KEPT)))
    }
}

impl CatalogCache {
    /// Like [`look_up`](super::look_up), and as fresh.
    pub async fn look_up(
        &self,
        connection: Connection<'_>,
        given: &GivenName,
        dropping: bool,
    ) -> Result<Arc<CatalogSnapshot>> {
        if !dropping
            && let Some(snapshot) = self.0.get(given)
            && let Some(table) = &snapshot.table
            && is_current(connection, given, table).await?
        {
            return Ok(snapshot);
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
    static STAMPS: LazyLock<String> = LazyLock::new(|| Stamps.to_string());
    let schema = given.schema.as_ref().map(Ident::as_str);
    let name = given.name.as_str();
    let oids = table.tree.oids();
    let params = [
        (&schema as _, Type::TEXT),
        (&name as _, Type::TEXT),
        (&oids as _, Type::OID_ARRAY),
    ];
    let Some(row) = connection.query_opt(&STAMPS, &params).await? else {
        return Ok(false);
    };
    let now = Stamp {
        own: row.get(0)?,
        family: row.get(1)?,
    };
    Ok(table.traits.stamp == now)
}
