//! A job file's `[[expire]]`.

use serde::Deserialize;

use super::options::{Timeout, time};
use crate::error::{Error, Result};
use crate::request::expiry::Expiry;
use crate::request::variables::Variables;

#[derive(Clone, Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with a table, and before or older_than"
)]
pub(super) struct JobExpiry {
    #[serde(skip)]
    pub line: usize,
    pub table: String,
    #[serde(default, deserialize_with = "time")]
    before: Option<String>,
    older_than: Option<Timeout>,
    #[serde(default)]
    detach: bool,
    #[serde(default)]
    dry_run: bool,
    lock_timeout: Option<Timeout>,
}

impl JobExpiry {
    pub fn texts(&self) -> impl Iterator<Item = String> {
        self.before.iter().chain([&self.table]).cloned()
    }

    pub fn filled(&self, variables: &Variables) -> Result<Expiry> {
        let table = variables.name(&self.table)?;
        let expiry = match (&self.before, self.older_than) {
            (Some(time), None) => Expiry::before(&table, variables.text(time)?)?,
            (None, Some(age)) => Expiry::older_than(&table, age.0)?,
            _ => {
                return Err(Error::invalid_options(
                    "give either `before` or `older_than`",
                ));
            }
        };
        Ok(Expiry {
            detach: self.detach,
            dry_run: self.dry_run,
            lock_timeout: self
                .lock_timeout
                .map_or(expiry.lock_timeout, |timeout| timeout.0),
            ..expiry
        })
    }
}
