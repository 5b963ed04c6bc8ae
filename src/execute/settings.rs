//! Reads and changes a session's settings, for the length of its transaction.

use postgres_types::Type;

use super::session::Session;
use crate::error::{Error, Result};
use crate::plan::settings::Settings;
use crate::sql::{Expr, Set, fixed};

pub(super) fn supported(version: i32) -> Result<i32> {
    let message = || {
        format!(
            "the server runs Postgres {}, and pgwright needs 15 or later",
            version / 10_000
        )
    };
    if version >= 150_000 {
        Ok(version)
    } else {
        Err(Error::unsupported(message()))
    }
}

impl Session<'_> {
    pub(crate) async fn set(&self, settings: &Settings) -> Result<()> {
        self.command(Set { settings }.to_string()).await
    }

    async fn show(&self, names: &[&str]) -> Result<Vec<String>> {
        Ok(self
            .client
            .query_typed_one(
                fixed!("session/settings.sql"),
                &[(&names, Type::TEXT_ARRAY)],
            )
            .await?
            .try_get(0)?)
    }

    /// The server's version, and whether the transaction keeps one snapshot throughout.
    pub(super) async fn about(&self) -> Result<(i32, bool)> {
        let about = self
            .show(&["server_version_num", "transaction_isolation"])
            .await?;
        Ok((
            supported(about[0].parse().unwrap_or_default())?,
            !about[1].starts_with("read"),
        ))
    }

    pub(super) async fn current(&self, names: Vec<&'static str>) -> Result<Settings> {
        let values = self.show(&names).await?;
        Ok(names
            .into_iter()
            .zip(values.iter().map(|value| Expr::literal(value)))
            .collect())
    }

    /// Sets these, and returns what they were.
    pub(super) async fn exchange(&self, settings: Settings) -> Result<Settings> {
        let names = settings.iter().map(|(name, _)| *name).collect();
        Ok(tokio::try_join!(biased; self.current(names), self.set(&settings))?.0)
    }
}
