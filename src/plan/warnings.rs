//! What a person should know about a write that succeeds.
//!
//! Warnings are part of the report, which is also the command line's JSON. So they spell an option
//! as its flag.

use super::bulk::jobs;
use super::changes::Changes;
use super::chooser::Chooser;
use super::columns::new_name;
use super::delivery::Delivery;
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::obstacles::Reason;
use super::physical::PhysicalPlan;
use super::rules::Deletes;
use super::staging::StagedRows;
use super::{ddl, guards, losses};
use crate::error::OptionName;
use crate::request::mode::{Action, Case};
use crate::syntax::name::{Ident, listed};
use crate::table::Column;

/// What was lost with a table that the write has dropped.
pub(crate) fn of_dropped_table(write: &LogicalWrite<'_>, locked: &LockedTable) -> Option<String> {
    let old = ddl::dropped(write, locked)?;
    let losses = losses::of(write, old);
    (!losses.is_empty()).then(|| losses::dropping(old, &losses))
}

/// Why a swap that was asked for did not happen, or not everywhere.
pub(crate) fn of_swap(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    chooser: &Chooser<'_>,
    physical: &PhysicalPlan,
) -> Option<String> {
    if !write.asks_for_swap() {
        return None;
    }
    let for_all = chooser.why_no_swap().map(|why| (0, why));
    let (node, why) = for_all.or_else(|| physical.first_passed_over(locked))?;
    let table = locked.table.tree.nodes[node].name.plainly();
    let verb = if write.rules.replaces() {
        "replaced"
    } else {
        "written"
    };
    Some(format!(
        "{table} was not swapped, but {verb} row by row, because {why}"
    ))
}

/// Why a write that asks for jobs has filled load tables itself. For streamed rows the jobs have
/// said `why_not`.
pub(crate) fn of_jobs(
    write: &LogicalWrite<'_>,
    physical: &PhysicalPlan,
    delivery: &Delivery,
    why_not: Option<Reason>,
) -> Option<String> {
    let why = match delivery {
        Delivery::Streamed => why_not?,
        Delivery::Staged { rows, because } => {
            let would_gain = !physical.load_tables.is_empty() && write.context.is_large(*rows);
            (jobs::are_wanted(write) && would_gain).then(|| because.clone())?
        }
    };
    let option = OptionName::Jobs.flag();
    Some(format!("{option} was not used, because {why}"))
}

/// `read` is the size of the input, if one was seen.
pub(crate) fn of_changes(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    read: Option<u64>,
    changes: &Changes,
) -> Vec<String> {
    let table = &locked.table;
    let mut warnings = Vec::new();
    if read == Some(0) {
        warnings.extend(of_empty_input(write, changes));
    }
    if table.traits.row_security
        && (guards::deletes_wholesale(write) || write.has_case(Case::NotMatchedBySource))
    {
        let name = table.name.plainly();
        warnings.push(format!(
            "row security is active on {name}, so rows that this role cannot see are kept"
        ));
    }
    warnings.extend(of_unmarked(write, changes));
    let update = &write.load.mode.update;
    let is_pinned = |column: &&Column| {
        let is_among = |names: &[String]| names.iter().any(|name| table.find(name) == Some(column));
        column.traits.always_identity
            && update.only.as_deref().is_none_or(is_among)
            && !is_among(&update.except)
            && write.stores(&column.name)
            && !write.key.matches_itself(&column.name)
    };
    // A plan has not run the statements, so it goes by whether a row could match.
    let could_match = write.has_case(Case::Matched)
        && write.rules.matches_rows()
        && read != Some(0)
        && !write.creates()
        && !write.reloads;
    let has_matches =
        changes.rows.updated + changes.rows.unchanged > 0 || (changes.is_partial && could_match);
    if has_matches && let Some(column) = table.columns.iter().find(is_pinned) {
        let name = &column.name;
        warnings.push(format!(
            "{name} is GENERATED ALWAYS, so matched rows keep their value, whatever the input gives"
        ));
    }
    warnings
}

/// Columns may be missing, but only from the whole input. It is easy to expect that of a row too.
fn of_unmarked(write: &LogicalWrite<'_>, changes: &Changes) -> Option<String> {
    let table = write.table();
    let target = &write.load.target;
    let differs = |name: &&Ident| {
        let Some(column) = table.column(name).filter(|_| write.stores(name)) else {
            return false;
        };
        let mut allowed = target.allow_missing.iter();
        let may_be_missing =
            target.allow_missing_columns || allowed.any(|name| table.find(name) == Some(column));
        let loses_default =
            changes.may_include(&[Action::Insert]) && column.default_to_store().is_some();
        let loses_value = changes.may_include(&[Action::Update])
            && write.update().is_some_and(|update| update.sets(name));
        may_be_missing && (loses_default || loses_value)
    };
    let names: Vec<&Ident> = write.unmarked.iter().filter(differs).collect();
    (!names.is_empty()).then(|| {
        format!(
            "some rows lack {}, which is written as NULL there; with --sparse an insert takes the \
             default, and an update leaves the value alone",
            listed(names)
        )
    })
}

fn of_empty_input(write: &LogicalWrite<'_>, changes: &Changes) -> Option<String> {
    let name = write.table().name.plainly();
    let deletes_all_missing = write.sure_action(Case::NotMatchedBySource) == Some(Action::Delete);
    let outcome = if write.reloads || write.rules.deletes == Deletes::Scope || deletes_all_missing {
        format!("none is left in the write's scope in {name}")
    } else if write.has_case(Case::NotMatchedBySource)
        && changes.may_include(&[Action::Update, Action::Delete])
    {
        format!("every row of {name} counts as missing from it")
    } else {
        return None;
    };
    Some(format!(
        "the input has no rows, so {outcome}; --min-rows 1 refuses that"
    ))
}

/// A mode knows only this write's files, though the table may hold the rows of earlier ones.
pub(crate) fn of_new_files(
    write: &LogicalWrite<'_>,
    staged: &StagedRows,
    changes: &Changes,
) -> Vec<String> {
    let intake = &write.intake;
    let has_earlier_files = intake.files.is_some_and(|files| files.skipped > 0);
    let file_column = intake.file_column.as_ref();
    let file_column =
        file_column.and_then(|name| write.table().find(&new_name(&write.load.shaping, name)));
    let replaces_by_file = write.rules.deletes == Deletes::Groups
        && file_column.is_some_and(|column| write.key.target.contains(&column.name));
    let replaces = write.rules.replaces() || write.has_case(Case::NotMatchedBySource);

    let mut warnings = Vec::new();
    if has_earlier_files
        && changes.rows.deleted > 0
        && (write.reloads || (replaces && !replaces_by_file))
    {
        warnings.push(
            "this write has removed rows that may be those of earlier files, which --new-files does \
             not load again. To keep them, append or upsert"
                .to_owned(),
        );
    }
    let mut corrections = intake.corrections.iter().filter(|_| replaces_by_file);
    warnings.extend(corrections.find(|path| !staged.origins.has_file(path)).map(|path| {
        format!("{path} now has no rows to take the place of its old ones, so those stay. Delete them yourself")
    }));
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{bind, days, load};
    use crate::request::mode::Mode;

    #[test]
    fn an_empty_input_is_said_to_leave_nothing_only_if_it_does() {
        let warning = |mode: Mode, deleted| {
            let mut changes = Changes::default();
            changes.rows.deleted = deleted;
            of_empty_input(&bind(&load(mode), days()), &changes).unwrap_or_default()
        };
        let conditional = || Mode::merge(["id"]).delete_missing_if("target.day < 5");
        assert!(warning(Mode::sync(["id"]), 2).contains("none is left"));
        assert!(warning(conditional(), 1).contains("counts as missing"));
        assert_eq!(warning(conditional(), 0), "");
        assert_eq!(warning(Mode::recreate_partition(), 0), "");
    }
}
