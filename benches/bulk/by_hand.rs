//! The SQL that people write around COPY.

use std::path::Path;
use std::pin::pin;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::SinkExt;
use tokio_postgres::Client;

use crate::common::Outcome;

const STAGE: &str = "CREATE TEMP TABLE s (LIKE t) ON COMMIT DROP";
const UPSERT: &str = "INSERT INTO t (id, customer, note, day) SELECT id, customer, note, day FROM s
    ON CONFLICT (id, day) DO UPDATE SET customer = excluded.customer, note = excluded.note";
const DELETE_MISSING: &str =
    "DELETE FROM t WHERE NOT EXISTS (SELECT FROM s WHERE (s.id, s.day) = (t.id, t.day))";

#[derive(Clone, Copy)]
pub struct ByHand {
    before: &'static [&'static str],
    copies_to: &'static str,
    after: &'static [&'static str],
}

impl ByHand {
    pub const APPEND: Self = Self {
        before: &[],
        copies_to: "t",
        after: &[],
    };
    pub const REPLACE: Self = Self {
        before: &["DELETE FROM t WHERE day >= 5"],
        ..Self::APPEND
    };
    pub const UPSERT: Self = Self {
        before: &[STAGE],
        copies_to: "s",
        after: &[UPSERT],
    };
    pub const SYNC: Self = Self {
        after: &["ANALYZE s", DELETE_MISSING, UPSERT],
        ..Self::UPSERT
    };

    /// Writes the file to the table `t` in one transaction, and says how long that took.
    pub async fn write(self, client: &Client, csv: &Path) -> Outcome<Duration> {
        let started = Instant::now();
        let data = std::fs::read(csv)?;
        let header = data.split(|byte| *byte == b'\n').next();
        let columns = str::from_utf8(header.unwrap_or_default())?;
        let table = self.copies_to;
        let copy = format!("COPY {table} ({columns}) FROM STDIN (FORMAT csv, HEADER)");

        client.batch_execute("BEGIN").await?;
        client.batch_execute(&self.before.join(";")).await?;
        let mut sink = pin!(client.copy_in(&copy).await?);
        for piece in data.chunks(1 << 16) {
            sink.feed(Bytes::copy_from_slice(piece)).await?;
        }
        sink.finish().await?;
        client.batch_execute(&self.after.join(";")).await?;
        client.batch_execute("COMMIT").await?;
        Ok(started.elapsed())
    }
}
