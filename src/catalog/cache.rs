//! Keeps what was read of each table, for as long as its stamps say that it has not changed.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use postgres_types::Type;
use tokio_postgres::Client;

use crate::error::Result;
use crate::name::{GivenName, Ident};
use crate::sql::Stamps;
use crate::table::{Lookup, Stamp};

/// A program that writes ever new tables starts over at this many.
const MOST_TABLES: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Cache(Arc<Mutex<HashMap<GivenName, Arc<Lookup>>>>);

impl Cache {
    /// Like [`look_up`](super::look_up), and as fresh.
    pub async fn look_up(&self, client: &Client, given: &GivenName, dropping: bool) -> Result<Lookup> {
        static STAMPS: LazyLock<String> = LazyLock::new(|| Stamps.to_string());
        let kept = self.entries().get(given).cloned().filter(|_| !dropping);
        if let Some(lookup) = kept
            && let Some(table) = &lookup.table
        {
            let (schema, name, oids) =
                (given.schema.as_ref().map(Ident::as_str), given.name.as_str(), table.tree.oids());
            let params =
                [(&schema as _, Type::TEXT), (&name as _, Type::TEXT), (&oids as _, Type::OID_ARRAY)];
            if let Some(row) = client.query_typed_opt(&STAMPS, &params).await?
                && table.traits.stamp == (Stamp { own: row.try_get(0)?, family: row.try_get(1)? })
            {
                return Ok(Lookup::clone(&lookup));
            }
        }
        let lookup = super::look_up(client, given, dropping).await?;
        let mut entries = self.entries();
        if entries.len() >= MOST_TABLES {
            entries.clear();
        }
        entries.insert(given.clone(), Arc::new(lookup.clone()));
        Ok(lookup)
    }

    /// For after a failure, in case its cause is a change that no stamp covers, such as to a composite type.
    pub fn forget(&self, given: &GivenName) {
        self.entries().remove(given);
    }

    fn entries(&self) -> MutexGuard<'_, HashMap<GivenName, Arc<Lookup>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
