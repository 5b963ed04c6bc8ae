//! When a write is large enough for the fast paths.

use super::draft::Draft;
use super::intent::{Goal, Intent};
use crate::request::bulk::Bulk;

/// Fewer staged rows are not worth the statements.
const FEWEST_ROWS: u64 = 20_000;

pub(crate) fn forced(intent: &Intent<'_>) -> Option<bool> {
    match intent.context.bulk {
        Bulk::Always => Some(true),
        Bulk::Never => Some(false),
        Bulk::Auto => None,
    }
}

/// Whether there are enough rows for a fast path.
pub(crate) fn is_large(draft: &Draft<'_>, rows: u64) -> bool {
    draft.intent.context.goal == Goal::Rows
        && !draft.caution.careful
        && forced(draft.intent).unwrap_or(rows >= FEWEST_ROWS)
}
