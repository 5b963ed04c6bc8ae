//! Decides how a source's rows reach the server.

use super::bulk::{comparison, limits};
use super::context::Task;
use super::failure::Escalation;
use super::logical::LogicalWrite;
use super::obstacles::Reason;
use crate::request::bulk::Bulk;

#[derive(Clone, Debug)]
pub(crate) enum Delivery {
    /// The client routes them as it reads them, under the table's lock.
    Streamed,
    /// They all go to the staging table first.
    Staged { rows: u64, because: Reason },
}

/// What is known of rows that the client encodes, before any is read.
#[derive(Clone, Copy)]
pub(crate) struct ClientRows {
    pub can_read_again: bool,
    /// Whether the client can tell their partitions from their bytes.
    pub can_be_routed: bool,
}

pub(crate) fn no_rows() -> Reason {
    Reason::new("there are no rows to write")
}

pub(crate) fn from_query() -> Reason {
    Reason::new("the rows come from a query")
}

pub(crate) fn small_input() -> Reason {
    Reason::new("the input is small")
}

/// Why the rows are to be staged, however many they are.
pub(crate) fn against_streaming(
    write: &LogicalWrite<'_>,
    escalation: &Escalation,
    rows: ClientRows,
) -> Option<Reason> {
    if write.context.task != Task::Write {
        return Some(no_rows());
    }
    let obstacles = limits::known(write, escalation);
    if !obstacles.leave_any() && !comparison::is_possible(write, escalation) {
        return obstacles.attach;
    }
    let why = if write.load.rejects.is_some() {
        "the rows for --rejects have to be found among the staged ones"
    } else if !write.columns.derived.is_empty() {
        "the server has to compute the columns of --derive"
    } else if write.columns.raw.is_some() {
        "the server has to convert some of the input's types"
    } else if write.load.shaping.timezone.is_some() {
        "the server has to read the input in the zone of --timezone"
    } else if !write.load.exclude.is_empty() {
        "--exclude leaves columns out"
    } else if write.on_duplicate().is_some() && !write.has_unique_key() {
        "no unique index would find a repeated key"
    } else if !rows.can_read_again {
        // Streamed rows have no line numbers, so a fallback has to read them again.
        "the input can be read only once"
    } else if !rows.can_be_routed {
        "only the server can route rows by this table's partition key"
    } else {
        return None;
    };
    Some(Reason::new(why))
}

/// The same once the client has seen whether the input `is_large`.
pub(crate) fn against_size(write: &LogicalWrite<'_>, is_large: bool) -> Option<Reason> {
    (!is_large && write.context.bulk != Bulk::Always).then(small_input)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{bind, days, load};
    use crate::request::mode::Mode;

    const FILE: ClientRows = ClientRows {
        can_read_again: true,
        can_be_routed: true,
    };

    #[test]
    fn rows_are_streamed_only_if_a_fallback_could_follow_and_has_not() {
        let append = load(Mode::append());
        let write = bind(&append, days());
        let first_try = Escalation::default();
        assert_eq!(against_streaming(&write, &first_try, FILE), None);

        let iterator = ClientRows {
            can_read_again: false,
            ..FILE
        };
        assert!(against_streaming(&write, &first_try, iterator).is_some());

        let fallen_back = Escalation {
            no_bulk: Some(Reason::repeated_key()),
            ..first_try
        };
        assert_eq!(
            against_streaming(&write, &fallen_back, FILE),
            Some(Reason::repeated_key())
        );
    }
}
