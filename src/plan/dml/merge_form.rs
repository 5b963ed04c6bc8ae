//! Chooses the statements that a merge is made of.
//!
//! One MERGE does it all where the server can both run the clauses and say what they did. Otherwise
//! the rows are first classified, which gives the counts and the partitions on any version.

use super::operands::Operands;
use super::prune;
use crate::plan::logical::LogicalWrite;
use crate::plan::staging::Counterpart;
use crate::request::mode::{Action, Case};
use crate::syntax::name::Ident;
use crate::table::UniqueIndex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MergeForm {
    /// One MERGE of the staged rows, which returns what it did.
    Direct,
    /// The same MERGE, after a classification that says what it will do.
    Checked,
    /// A MERGE of the classified rows, which finds each target row by its address.
    Addressed,
    /// The same in three statements: deletes, updates, inserts.
    Stepwise,
    /// A [chain](super::chain) of DELETE, UPDATE and INSERT in one statement. Unlike MERGE, it can
    /// return rows on any version, classify them without a table, and act in a set order.
    Chained,
}

impl MergeForm {
    pub fn of(operands: Operands<'_>) -> Self {
        let write = operands.write;
        if write.wanted.is_some() || write.context.seeks_failing_row {
            return Self::Chained;
        }
        match Self::of_merge(operands) {
            Self::Direct => Self::Direct,
            _ if operands.staged.bound.is_some() => Self::Chained,
            Self::Stepwise if suits_one_statement(operands) => Self::Chained,
            form => form,
        }
    }

    fn of_merge(operands: Operands<'_>) -> Self {
        let write = operands.write;
        let table = operands.table();
        if operands.locked.lock.excludes_everyone
            || table
                .unique_indexes()
                .any(|index| may_collide(write, index))
        {
            return Self::Stepwise;
        }

        // RETURNING and BY SOURCE came with Postgres 17. BY SOURCE is a full join, which needs an
        // equality and reads the whole table, whatever the scope or the clause's condition.
        let by_source = write.has_case(Case::NotMatchedBySource);
        let full_join_suits = operands.matching().is_joinable
            && prune::to_missing_clauses(write).is_none()
            && operands.staged.counterpart == Counterpart::Scope;
        if write.context.version < 170_000
            || write.on.is_some()
            || write.scope.is_some()
            || (by_source && !full_join_suits)
        {
            return Self::Addressed;
        }

        let can_be_routed = table
            .partition_columns()
            .iter()
            .all(|column| write.stores(&column.name));
        // Only Postgres 18 returns the partition that a row has left.
        let can_be_traced =
            write.key_fixes_partition_values(table) || write.context.version >= 180_000;
        if write.stores_rows_as_given()
            && can_be_routed
            && can_be_traced
            && !operands.may_match_twice()
        {
            Self::Direct
        } else if by_source {
            Self::Checked
        } else {
            Self::Addressed
        }
    }
}

/// Whether a chain needs a statement for each action. Foreign keys and AFTER triggers act at the
/// end of a statement. If a unique value has passed from one row to another by then, they would
/// take the new row for the old.
pub(super) fn breaks_chain(operands: Operands<'_>) -> bool {
    let write = operands.write;
    let table = operands.table();
    let fires_trigger = table.traits.delete_triggers && write.has_action(Action::Delete);
    let is_referred_to = |index: &UniqueIndex| {
        let mut keys = table.traits.referrers.iter();
        keys.any(|key| {
            key.columns
                .iter()
                .all(|name| index.columns().contains(name))
        })
    };
    table
        .unique_indexes()
        .any(|index| may_collide(write, index) && (fires_trigger || is_referred_to(index)))
}

/// Between statements, a foreign key from the table to itself would act on a merge that is half
/// done. A row could then not move to another parent while its old one is deleted.
fn suits_one_statement(operands: Operands<'_>) -> bool {
    let traits = &operands.table().traits;
    let refers_to_itself = traits.referrers.iter().any(|key| key.own);
    // MERGE fails on a row that a policy forbids it to change, where UPDATE would pass over it.
    refers_to_itself && !traits.row_security && !breaks_chain(operands)
}

/// One MERGE acts in no set order, so a new row could meet a value of `index` whose old row is yet
/// to go.
fn may_collide(write: &LogicalWrite<'_>, index: &UniqueIndex) -> bool {
    let key = &write.key;
    let holds_key = index.plain
        && !key.is_empty()
        && key.target.iter().all(|name| index.columns().contains(name));
    let changes_key = key.pairs_different_columns()
        || (write.has_assignments() && key.target.iter().any(|name| write.updates(name)));
    let table = write.table();
    // A column that has no default gets its value from a trigger, if from anywhere.
    let is_derived = |name: &Ident| {
        table.column(name).is_some_and(|column| {
            let traits = &column.traits;
            let has_default = traits.default.is_some() || traits.sequence.is_some();
            traits.generated || (table.traits.row_triggers && !has_default)
        })
    };
    let is_written = !index.plain
        || index
            .columns()
            .iter()
            .any(|name| write.stores(name) || write.updates(name) || is_derived(name));
    is_written && (!holds_key || changes_key)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{bind, days, load, locked, staged};
    use crate::request::mode::Mode;
    use crate::request::predicate::col;

    #[test]
    fn one_merge_is_enough_only_where_the_server_can_say_what_it_did() {
        let key = ["day", "id"];
        let cases = [
            (Mode::sync(key), 170_000, MergeForm::Direct),
            (Mode::sync(key), 160_000, MergeForm::Addressed),
            (
                Mode::sync_where(key, col("day").eq(1)),
                180_000,
                MergeForm::Addressed,
            ),
            (
                Mode::merge(key).delete_missing_if("target.day = 1"),
                180_000,
                MergeForm::Addressed,
            ),
            (Mode::sync(["id"]), 170_000, MergeForm::Checked),
            (Mode::sync(["id"]), 180_000, MergeForm::Direct),
            (
                Mode::merge(key).update_if("true"),
                180_000,
                MergeForm::Addressed,
            ),
            (Mode::merge(["v"]), 180_000, MergeForm::Stepwise),
        ];
        for (mode, version, expected) in cases {
            let load = load(mode);
            let mut write = bind(&load, days());
            write.context.version = version;
            let staged = staged(1);
            let operands = Operands {
                write: &write,
                locked: &locked(&write),
                staged: &staged,
                input: &staged.table,
                matchable: None,
            };
            assert_eq!(MergeForm::of(operands), expected, "{version}: {load:?}");
        }
    }
}
