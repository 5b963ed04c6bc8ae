//! When a write is large enough for the fast paths.

use std::sync::LazyLock;

use super::draft::Draft;
use super::intent::Goal;

/// Fewer staged rows are not worth the statements.
const FEWEST_ROWS: u64 = 20_000;

/// `PGWRIGHT_BULK=always` or `never` overrides the input's size, to test these paths or to rule them out.
pub(crate) fn forced() -> Option<bool> {
    static FORCED: LazyLock<Option<bool>> =
        LazyLock::new(|| match std::env::var("PGWRIGHT_BULK").as_deref() {
            Ok("always") => Some(true),
            Ok("never") => Some(false),
            _ => None,
        });
    *FORCED
}

/// Whether there are enough rows for a fast path.
pub(crate) fn is_large(draft: &Draft<'_>, rows: u64) -> bool {
    draft.intent.context.goal == Goal::Rows
        && !draft.caution.careful
        && forced().unwrap_or(rows >= FEWEST_ROWS)
}
