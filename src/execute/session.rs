//! A connection inside a transaction, with its savepoints and settings.

use std::time::Duration;

use futures_util::FutureExt;
use postgres_types::Type;

use crate::driver::{Connection, supported_version};
use crate::error::Result;
use crate::plan::settings::Settings;
use crate::sql::{Expr, Release, Savepoint, Set, fixed};
use crate::syntax::name::Ident;

#[derive(Clone, Copy)]
pub(crate) struct Session<'a> {
    pub connection: Connection<'a>,
    /// How long to wait for a lock, also where it is the client that waits.
    pub lock_timeout: Duration,
}

/// What a write must know of a transaction that it did not begin.
pub(super) struct About {
    /// As `server_version_num` gives it.
    pub version: i32,
    /// Whether the transaction keeps one snapshot throughout.
    pub fixed_snapshot: bool,
    pub is_standby: bool,
}

/// Rolls back to a savepoint if a write's future is dropped.
pub(super) struct UndoIfDropped<'a> {
    connection: Option<Connection<'a>>,
    savepoint: &'static str,
    may_be_released: bool,
}

impl<'a> UndoIfDropped<'a> {
    /// The savepoint must be sent before the future next waits.
    pub fn new(session: Session<'a>, savepoint: &'static str) -> Self {
        Self {
            connection: Some(session.connection),
            savepoint,
            may_be_released: false,
        }
    }

    /// Call it before a RELEASE is sent. If the future is dropped after that, the RELEASE decides:
    /// the write stays if it succeeds, and is undone if it fails.
    pub fn expect_release(&mut self) {
        self.may_be_released = true;
    }

    pub fn disarm(mut self) {
        self.connection = None;
    }
}

impl Drop for UndoIfDropped<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection {
            let name = &Ident::new(self.savepoint);
            if self.may_be_released {
                // After a RELEASE that succeeded, the rollback below needs a savepoint, and gets
                // this empty one. After one that failed, this fails too, and the old one is used.
                connection.command_unheard(&Savepoint { name }.to_string());
            }
            connection.command_unheard(&Release { name, undo: true }.to_string());
        }
    }
}

impl Session<'_> {
    pub async fn savepoint(self, name: &str) -> Result<()> {
        self.connection
            .command(
                &Savepoint {
                    name: &Ident::new(name),
                }
                .to_string(),
            )
            .await
    }

    /// Sets a savepoint and does `work`, whose first statements travel with it. Outside a
    /// transaction they would run all the same, so they must do no harm there.
    pub(super) async fn after_savepoint<T>(
        self,
        name: &str,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let ((), done) = tokio::try_join!(biased; self.savepoint(name), work.map(Ok))?;
        Ok(done)
    }

    pub async fn release(self, name: &str) -> Result<()> {
        self.connection
            .command(
                &Release {
                    name: &Ident::new(name),
                    undo: false,
                }
                .to_string(),
            )
            .await
    }

    /// Rolls back to the savepoint, which frees the locks taken since, and releases it.
    pub async fn undo(self, name: &str) -> Result<()> {
        self.connection
            .command(
                &Release {
                    name: &Ident::new(name),
                    undo: true,
                }
                .to_string(),
            )
            .await
    }

    /// Changes settings for the rest of the transaction.
    pub async fn set(self, settings: &[(&'static str, Expr)]) -> Result<()> {
        self.connection.command(&Set { settings }.to_string()).await
    }

    /// The same, and returns what they were.
    pub(super) async fn exchange(self, settings: Settings) -> Result<Settings> {
        let names = settings.iter().map(|(name, _)| *name).collect();
        let (before, ()) = tokio::try_join!(biased; self.current(names), self.set(&settings))?;
        Ok(before)
    }

    pub(super) async fn current(self, names: Vec<&'static str>) -> Result<Settings> {
        let values = self.show(&names).await?;
        Ok(names
            .into_iter()
            .zip(values.iter().map(|value| Expr::literal(value)))
            .collect())
    }

    /// Learns whether statements can stay prepared on the connection.
    pub(super) async fn look_for_pooler(self) -> Result<()> {
        if let Some(id) = self.connection.id().await {
            let row = self
                .connection
                .query_one(fixed!("session/pid.sql"), &[])
                .await?;
            id.note_process(row.get(0)?);
        }
        Ok(())
    }

    /// Fails unless pgwright can work with the server.
    pub async fn check_version(self) -> Result<()> {
        self.about().await.map(drop)
    }

    pub(super) async fn about(self) -> Result<About> {
        let names = [
            "server_version_num",
            "transaction_isolation",
            "in_hot_standby",
        ];
        let values = self.show(&names).await?;
        Ok(About {
            version: supported_version(values[0].parse().unwrap_or_default())?,
            fixed_snapshot: !values[1].starts_with("read"),
            is_standby: values[2] == "on",
        })
    }

    async fn show(self, names: &[&str]) -> Result<Vec<String>> {
        let params = [(&names as _, Type::TEXT_ARRAY)];
        self.connection
            .query_one(fixed!("session/settings.sql"), &params)
            .await?
            .get(0)
    }
}
