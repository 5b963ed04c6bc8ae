//! Keeps a memo for each load that may be repeated.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;

use crate::driver::ConnectionId;
use crate::error::Result;
use crate::execute::memo::Memo;
use crate::execute::request::Outcome;
use crate::plan::{bound, validate};
use crate::report::{Status, WrittenPartition};
use crate::request::bulk::Bulk;
use crate::request::load::Load;
use crate::source::Input;
use crate::source::feed::Declared;

const MOST_KEPT: usize = 1024;

/// Clones share their entries.
#[derive(Clone)]
pub(crate) struct Memos(Arc<Cache<MemoKey, Arc<Memo>>>);

/// Writes that differ only in their rows, their run id or a predicate's values have the same.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct MemoKey {
    shape: String,
    connection: Option<ConnectionId>,
}

impl Default for Memos {
    fn default() -> Self {
        Self(Arc::new(Cache::new(MOST_KEPT)))
    }
}

impl MemoKey {
    /// `None` for a write that cannot repeat another.
    pub async fn of(load: &Load, bulk: Bulk, input: &mut Input<'_>) -> Result<Option<Self>> {
        validate::load(load)?;
        let Input::Feed(feed) = input else {
            return Ok(None);
        };
        // The ledger may yet say that the source is not needed.
        let is_too_early = load.run_id.is_some() && !(feed.opens_at_once() && feed.replayable());
        if !bound::suits_load(load, bulk) || is_too_early {
            return Ok(None);
        }
        if load.sparse {
            feed.mark_absent();
        }
        // A failure must end the write: a pipe that was opened again would seem to hold no rows.
        let columns = feed.open().await?;
        // Each input has its own types inferred for the text columns that the table lacks.
        let has_text = columns
            .iter()
            .any(|column| matches!(column.declared, Declared::Text));
        if columns.is_empty() || (has_text && !load.exclude.is_empty()) {
            return Ok(None);
        }
        // Such columns have the same names in files that differ.
        if feed.remarks().by_position > 0 {
            return Ok(None);
        }
        let mut shape = Load {
            run_id: None,
            origin: Default::default(),
            ..load.clone()
        };
        if let Some(predicate) = &mut shape.mode.scope {
            predicate.0.clear_values();
        }
        Ok(Some(Self {
            shape: format!("{shape:?} {bulk:?} {columns:?}"),
            connection: None,
        }))
    }

    /// For connections that may lead to different databases. Each keeps to its own memo, and starts
    /// with the last one of any other.
    pub fn on(self, connection: Option<ConnectionId>) -> Self {
        Self { connection, ..self }
    }
}

impl Memos {
    /// Those of writes in a caller's transaction, which has no writer to keep them.
    pub fn of_callers() -> &'static Self {
        static MEMOS: LazyLock<Memos> = LazyLock::new(Memos::default);
        &MEMOS
    }

    pub(super) fn get(&self, key: &MemoKey) -> Option<Arc<Memo>> {
        let of_any_connection = || self.0.get(&key.clone().on(None));
        self.0.get(key).or_else(of_any_connection)
    }

    /// Takes what a write of staged rows has left.
    pub fn replace(&self, key: MemoKey, outcome: &mut Outcome) {
        let report = &outcome.report;
        let is_large = report.rows().read() > bound::MOST_ROWS as u64;
        let has_grown = report.partitions().iter().any(WrittenPartition::created);
        // Neither says anything against the memo of an earlier write.
        if report.status() == Status::AlreadyApplied || (is_large && !has_grown) {
            return;
        }
        let memo = outcome.memo.take().map(Arc::new);
        for key in [key.clone().on(None), key] {
            match &memo {
                Some(memo) => self.0.insert(key, Arc::clone(memo)),
                None => drop(self.0.remove(&key)),
            }
        }
    }
}
