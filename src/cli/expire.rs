//! The options of the command `expire`.

use std::time::Duration;

use clap::{ArgGroup, Args};
use pgwright::{Expiry, Result, parse_duration};

#[derive(Debug, Args)]
#[command(group(ArgGroup::new("cut").required(true)))]
pub struct ExpireOptions {
    /// The table, named as in SQL. It needs a level of partitions on a date or a time
    table: String,

    /// Cut at this ISO date or time, such as 2026-01-01
    #[arg(long, value_name = "VALUE", group = "cut")]
    before: Option<String>,

    /// Cut so long before now, such as 90d
    #[arg(long, value_name = "AGE", value_parser = parse_duration, group = "cut")]
    older_than: Option<Duration>,

    /// Keep the partitions as tables of their own
    #[arg(long)]
    detach: bool,

    /// Only list the partitions
    #[arg(long)]
    dry_run: bool,

    /// How long to wait for a lock, such as 200ms, 5s or 2min [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    lock_timeout: Option<Duration>,
}

impl ExpireOptions {
    pub fn expiry(self) -> Result<Expiry> {
        let mut expiry = match self.older_than {
            Some(age) => Expiry::older_than(&self.table, age)?,
            None => Expiry::before(&self.table, self.before.unwrap_or_default())?,
        };
        if self.detach {
            expiry = expiry.detach();
        }
        if self.dry_run {
            expiry = expiry.dry_run();
        }
        Ok(self
            .lock_timeout
            .into_iter()
            .fold(expiry, Expiry::lock_timeout))
    }
}
