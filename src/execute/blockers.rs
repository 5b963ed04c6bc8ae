//! Names the session that was in the way of a lock.

use postgres_types::Type;

use super::session::Session;
use crate::error::{Error, ErrorKind};
use crate::plan::Effect;
use crate::sql::fixed;
use crate::syntax::name::listed;

const SAVEPOINT: &str = "pgwright_blockers";

#[derive(Debug, Default)]
pub(super) struct Wanted {
    keys: Vec<i64>,
    pub relations: Vec<u32>,
    /// Whether one of the locks was such that even a reader is in its way.
    readers: bool,
}

impl Wanted {
    pub fn note(&mut self, effect: &Effect) {
        match effect {
            Effect::Lock(key) => self.keys.extend(key),
            Effect::LockTable { readers: true } | Effect::Gate(_) => self.readers = true,
            _ => {}
        }
    }
}

impl Session<'_> {
    /// Adds to a lock timeout who holds the lock. The failed statement must have been rolled back.
    pub(super) async fn name_blockers(&self, error: Error, table: &str) -> Error {
        if error.code() != "55P03" {
            return error;
        }
        let Wanted {
            keys,
            relations,
            readers,
        } = &self.wanted;
        let context = error
            .server()
            .and_then(|server| server.where_()?.lines().next())
            .unwrap_or_default();
        let params = [
            (keys as _, Type::INT8_ARRAY),
            (relations as _, Type::OID_ARRAY),
            (readers as _, Type::BOOL),
            (&context as _, Type::TEXT),
        ];
        // Where the transaction is still usable, a failure here must leave it so.
        let saved = self.savepoint(SAVEPOINT).await.is_ok();
        let rows = self
            .client
            .query_typed(fixed!("catalog/blockers.sql"), &params)
            .await
            .unwrap_or_default();
        if saved && self.undo(SAVEPOINT).await.is_err() {
            return error;
        }
        let holder = |row: &tokio_postgres::Row| {
            let (pid, about): (i32, &str) = (row.try_get(0).ok()?, row.try_get(1).ok()?);
            Some(if about.is_empty() {
                format!("pid {pid}")
            } else {
                format!("pid {pid} ({about})")
            })
        };
        let holders = match listed(rows.iter().filter_map(holder)) {
            none if none.is_empty() && self.before_citus.is_some() => {
                "a session on a worker (see citus_locks), or one that has since let go".to_owned()
            }
            gone if gone.is_empty() => "a session that has since let go".to_owned(),
            holders => holders,
        };
        let waited = self.patience;
        let message = format!(
            "waited {waited:?} for a lock on {table}, held by {holders}. Try again, or raise --lock-timeout"
        );
        error.restated(ErrorKind::Conflict, message)
    }
}
