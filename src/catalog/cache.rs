//! Keeps what was read of each table, for as long as its stamps say that it has not changed.

use std::sync::{Arc, LazyLock};

use postgres_types::Type;
use tokio_postgres::Client;

use crate::catalog::memo::Memo;
use crate::error::Result;
use crate::sql::Stamps;
use crate::syntax::name::{GivenName, Ident};
use crate::table::{CatalogSnapshot, Stamp, Table};

#[derive(Clone, Default)]
pub(crate) struct Cache(Memo<GivenName, Arc<CatalogSnapshot>>);

impl Cache {
    /// Like [`look_up`](super::look_up), and as fresh.
    pub async fn look_up(
        &self,
        client: &Client,
        given: &GivenName,
        dropping: bool,
    ) -> Result<CatalogSnapshot> {
        if let Some(lookup) = self.0.get(given).filter(|_| !dropping)
            && let Some(table) = &lookup.table
            && is_current(client, given, table).await?
        {
            return Ok(CatalogSnapshot::clone(&lookup));
        }
        let lookup = super::look_up(client, given, dropping).await?;
        self.0.insert(given.clone(), Arc::new(lookup.clone()));
        Ok(lookup)
    }

    /// For after a failure, in case its cause is a change that no stamp covers, such as to a composite type.
    pub fn forget(&self, given: &GivenName) {
        self.0.remove(given);
    }
}

/// Whether the name still leads to this table, as it was read.
pub(crate) async fn is_current(client: &Client, given: &GivenName, table: &Table) -> Result<bool> {
    static STAMPS: LazyLock<String> = LazyLock::new(|| Stamps.to_string());
    let (schema, name, oids) = (
        given.schema.as_ref().map(Ident::as_str),
        given.name.as_str(),
        table.tree.oids(),
    );
    let params = [
        (&schema as _, Type::TEXT),
        (&name as _, Type::TEXT),
        (&oids as _, Type::OID_ARRAY),
    ];
    let Some(row) = client.query_typed_opt(&STAMPS, &params).await? else {
        return Ok(false);
    };
    Ok(table.traits.stamp
        == Stamp {
            own: row.try_get(0)?,
            family: row.try_get(1)?,
        })
}
