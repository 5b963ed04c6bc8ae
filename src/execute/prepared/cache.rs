//! Keeps a prepared write for each load that may be repeated.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::write::PreparedWrite;
use crate::error::Result;
use crate::plan::{prepared, validate};
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::source::feed::Feed;

const MOST_KEPT: usize = 256;

/// Clones share their entries.
#[derive(Clone)]
pub(crate) struct PreparedWrites(Arc<Cache<String, Arc<PreparedWrite>>>);

impl Default for PreparedWrites {
    fn default() -> Self {
        Self(Arc::new(Cache::new(MOST_KEPT)))
    }
}

impl PreparedWrites {
    /// What to keep the prepared form of this write under, if it can have one.
    pub async fn key(load: &Load, bulk: Bulk, feed: &mut dyn Feed) -> Result<Option<String>> {
        validate::load(load)?;
        if !prepared::suits(load, bulk) || !feed.replayable() {
            return Ok(None);
        }
        // A failure must end the write: a pipe that was opened again would seem to hold no rows.
        let columns = feed.open().await?;
        Ok((!columns.is_empty()).then(|| format!("{load:?} {bulk:?} {columns:?}")))
    }

    pub fn get(&self, key: &str) -> Option<Arc<PreparedWrite>> {
        self.0.get(key)
    }

    /// Takes what an ordinary write has left for the next.
    pub fn replace(&self, key: String, prepared: Option<PreparedWrite>) {
        match prepared {
            Some(prepared) => self.0.insert(key, Arc::new(prepared)),
            None => drop(self.0.remove(&key)),
        }
    }
}
