//! Puts tables on the workers: a new target, and beside it the tables that last only for the write.

use super::rules::{shard_column, shard_source};
use crate::error::ErrorKind;
use crate::plan::checks::{self, Refusal};
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::program::Program;
use crate::plan::staging::{TemporaryTable, UncheckedRows};
use crate::plan::step::{Effect, Step};
use crate::sql::citus::{CreateUnlogged, Distribute};
use crate::sql::{AnalyzeAll, DropTable, Expr, Fill};
use crate::syntax::name::{Ident, Literal, TableName, stable_hash};
use crate::table::Column;

/// Between co-located tables, Citus drops a row with NULL in the distribution column, and says
/// nothing.
pub(crate) fn refuse_null<'a>(
    write: &LogicalWrite<'_>,
    rows: &'a UncheckedRows,
) -> Program<'a, ()> {
    let Some(column) = shard_source(write) else {
        return Program::nothing();
    };
    let refusal = Refusal {
        kind: ErrorKind::NullKey,
        problem: "the distribution column is NULL".into(),
        columns: vec![column],
        remedy: "No shard holds such a row. Fill it in".into(),
    };
    let find = checks::first_with_null(&rows.table, &refusal.columns);
    let step = refusal.step("refuse NULL in the distribution column", find);
    refusal.enforce(step, &rows.origins)
}

/// The distribution column of a table that is recreated, if its shards can stay beside their
/// neighbours.
fn lasting_column<'w>(write: &'w LogicalWrite<'_>, locked: &LockedTable) -> Option<&'w Column> {
    let old = locked.catalog.table.as_ref().filter(|_| write.creates())?;
    let was = old.column(old.traits.distribution.as_ref()?.column.as_ref()?)?;
    let is = write.table().column(shard_column(write)?)?;
    (was.name == is.name && was.ty.wire == is.ty.wire).then_some(is)
}

/// Holds the place of a table that is about to be dropped. Any other table of its group might be
/// dropped too.
pub(crate) fn hold_colocation(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
) -> Program<'static, ()> {
    let Some(column) = lasting_column(write, locked) else {
        return Program::nothing();
    };
    Program::of(colocate(
        write,
        &beside(write, "anchor"),
        &[column.definition()],
        Some(&column.name),
    ))
}

/// CREATE TABLE makes a local table, also in place of a distributed one.
pub(crate) fn distribute(write: &LogicalWrite<'_>, locked: &LockedTable) -> Program<'static, ()> {
    let table = write.table();
    let Some(distribution) = table
        .traits
        .distribution
        .as_ref()
        .filter(|_| write.creates())
    else {
        return Program::nothing();
    };
    let anchor = lasting_column(write, locked).map(|_| beside(write, "anchor"));
    let peer = anchor.as_ref().map(TableName::to_string);
    let sql = Distribute {
        table: Literal(&table.name.to_string()),
        column: distribution
            .column
            .as_ref()
            .map(|column| Literal(column.as_str())),
        peer: peer.as_deref().map(Literal),
        shards: distribution.shards,
    };
    let mut steps = vec![Step::new("distribute the table", sql, Effect::Call)];
    steps.extend(anchor.as_ref().map(drop_beside));
    Program::of(steps)
}

/// Citus cannot distribute a temporary table. The write has its target to itself, so no other takes
/// this name.
pub(super) fn beside(write: &LogicalWrite<'_>, role: &str) -> TableName {
    let table = &write.table().name;
    let hash = stable_hash(&table.plainly()) >> 16;
    TableName {
        schema: table.schema.clone(),
        name: Ident::new(format!("pgwright_{role}_{hash:012x}")),
    }
}

fn drop_beside(table: &TableName) -> Step {
    Step::new(
        "drop a table beside the target",
        DropTable { table },
        Effect::Remote,
    )
}

/// Makes a table whose rows lie with those of the target that have their value of `shard`.
pub(super) fn colocate(
    write: &LogicalWrite<'_>,
    table: &TableName,
    columns: &[Expr],
    shard: Option<&Ident>,
) -> [Step; 2] {
    let name = table.to_string();
    let peer = write.table().name.to_string();
    let distribute = Distribute {
        table: Literal(&name),
        column: shard.map(|column| Literal(column.as_str())),
        peer: Some(Literal(&peer)),
        shards: None,
    };
    let remedy = format!(
        "On Citus this mode makes a table beside its target for the length of the write. To allow \
         it: GRANT CREATE ON SCHEMA {} TO {}",
        table.schema, write.catalog.role
    );
    [
        Step::new(
            "make a table beside the target",
            CreateUnlogged { table, columns },
            Effect::Remote,
        )
        .if_denied(remedy),
        Step::new("co-locate it with the target", distribute, Effect::Call),
    ]
}

/// ANALYZE of a reference table fails in the transaction that made it, and Citus sends a list of
/// columns unquoted.
pub(super) fn analyze(write: &LogicalWrite<'_>, table: &TableName) -> Option<Step> {
    shard_column(write)
        .map(|_| Step::new("gather statistics", AnalyzeAll { table }, Effect::Remote))
}

/// The table on the workers that the staged rows are copied to, if the mode needs them there.
fn shipped(write: &LogicalWrite<'_>) -> Option<TableName> {
    // A temporary table can drive a DELETE on a distributed table, but not on a reference table.
    let deletes_reference_groups = !write.key.is_empty() && shard_column(write).is_none();
    (write.rules.joins_rows() || deletes_reference_groups).then(|| beside(write, "rows"))
}

/// Returns the table of input rows for the mode's statements to use.
pub(crate) fn rows(write: &LogicalWrite<'_>, staging: &TableName) -> Program<'static, TableName> {
    let Some(table) = shipped(write) else {
        return Program::ready(staging.clone());
    };
    let columns = TemporaryTable::for_rows("rows", &write.columns.input).definitions;
    let mut steps = colocate(write, &table, &columns, shard_source(write).as_ref()).to_vec();
    let fill = Fill {
        staging: &table,
        rows: &staging.into(),
        numbered: false,
    };
    steps.push(Step::new(
        "ship the rows to the workers",
        fill,
        Effect::Remote,
    ));
    steps.extend(analyze(write, &table));
    Program::of(steps).map(|()| table)
}

/// Drops the shipped rows, and the table of `changes`.
pub(crate) fn discard(
    write: &LogicalWrite<'_>,
    changes: Option<&TableName>,
) -> Program<'static, ()> {
    Program::of(shipped(write).iter().chain(changes).map(drop_beside))
}
