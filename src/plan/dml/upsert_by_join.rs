//! An upsert of many rows.
//!
//! ON CONFLICT probes an index for each row, and then locks its match or inserts it on trial. It is
//! faster to update the rows that differ by a join, and to insert the new ones plainly. ON CONFLICT
//! is left the rest: the unchanged rows, which it locks, and any that another writer has deleted.
//!
//! The UPDATE takes its row locks in no set order, so it relies on a retry after a deadlock.

use postgres_types::Kind;

use super::insert::{self, target_alias};
use super::operands::Dml;
use super::{clauses, on_conflict, prune};
use crate::plan::changes::Changes;
use crate::plan::failure::Failure;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::plan::tally;
use crate::request::mode::{Action, NullKeys};
use crate::sql::{self, Expr, When};
use crate::syntax::name::{Ident, TableName};
use crate::table::{Column, DefaultEffect};

/// In place of an action, for the rows of the tally whose key a trigger has changed.
const REKEYED: &str = "REKEYED";

#[derive(askama::Template)]
#[template(path = "mode/upsert_by_join.sql")]
struct UpsertByJoin<'a> {
    table: &'a TableName,
    only: bool,
    staging: &'a TableName,
    rows: u64,
    order: &'a [Ident],
    columns: &'a [Ident],
    same_key: &'a Expr,
    differs: &'a Expr,
    matches: &'a Expr,
    insert: &'a str,
    upsert: &'a str,
    returned: &'a [Expr],
    tallies: &'a [String],
}

/// `None` unless it pays, and does just what ON CONFLICT would.
pub(crate) fn statements(dml: Dml<'_>) -> Option<Program<'_, Changes>> {
    let update = dml.operands.write.update()?;
    if !dml.may_join || dml.rows == 0 || !is_like_on_conflict(dml, update) {
        return None;
    }
    let step = Step::new("upsert the rows by a join", sql(dml, update), Effect::Write);
    let upsert = Program::query(step, Changes::unknown(), move |rows| {
        if rows.iter().any(|row| matches!(row.get(0), Ok(REKEYED))) {
            return Err(fall_back("a trigger changes the key"));
        }
        tally::read(dml.operands.locked, None, rows)
    });
    let upsert = upsert.map_failure(|failure| match &failure {
        Failure::Fatal(error) if error.code() == "23505" => {
            fall_back("another session has inserted one of the keys")
        }
        _ => failure.during_bulk_load(),
    });
    let counted = upsert.zip(on_conflict::counters());
    Some(counted.and_then(move |(changes, counters)| {
        // ON CONFLICT has found a row that still differs, and may have fired its trigger again.
        if counters.updated > 0 && dml.operands.table().traits.row_triggers {
            return Err(fall_back("a trigger may have skipped an update"));
        }
        let rows = counters.split(changes.rows, dml.rows);
        Ok(Changes { rows, ..changes })
    }))
}

fn fall_back(why: &str) -> Failure {
    Failure::FallBack(Reason::new(why))
}

fn is_like_on_conflict(dml: Dml<'_>, update: &When) -> bool {
    let write = dml.operands.write;
    // ON CONFLICT works out a default, and has a domain check it, for a matched row too.
    let has_effect = |column: &Column| {
        column.traits.sequence.is_some()
            || column.traits.default_effect != DefaultEffect::None
            || matches!(column.ty.wire.kind(), Kind::Domain(_))
    };
    let has_rows_to_update = !write.creates() && !write.reloads && !update.set.is_empty();
    has_rows_to_update
        && update.condition.is_none()
        && !write.has_assignments()
        && write.key.arbiter.is_none()
        && write.key.nulls != Some(NullKeys::Match)
        && !write.absent_columns().any(has_effect)
        // Under a second unique index, the order of the rows decides whether they collide.
        && dml.operands.table().unique_indexes().count() == 1
}

fn sql(dml: Dml<'_>, update: &When) -> String {
    let write = dml.operands.write;
    let table = dml.operands.table();
    let columns: Vec<Ident> = update.set.iter().map(|(name, _)| name.clone()).collect();
    let same_key = dml.operands.matching().condition;
    let mut differs = vec![same_key.clone()];
    differs.extend(prune::to_routes(dml));
    differs.push(clauses::would_change(table, &update.set));

    // Rows for one partition are written fastest one after another.
    let mut order = write.key.target.clone();
    let partition_columns = table.partition_columns();
    order.sort_by_key(|name| !partition_columns.iter().any(|column| column.name == *name));

    let tally_of = |rows: &Expr, action| tally::of_rows(table, &Expr::literal(action), rows);
    let updated = &Expr::word("updated");
    let has_left = Expr::word("pgwright_stays").is("NOT TRUE");
    let rekeyed = sql::subquery(&[Expr::word("*")], Some(updated), Some(&has_left));
    let sql = UpsertByJoin {
        table: &table.name,
        only: !table.tree.is_partitioned(),
        staging: &dml.operands.staged.table,
        rows: dml.rows,
        order: &order,
        columns: &columns,
        same_key: &same_key,
        differs: &Expr::all(differs),
        matches: &on_conflict::matches(dml),
        insert: &insert::sql(write, &Expr::word("pgwright_new"), &order),
        upsert: &on_conflict::sql(write, &Expr::word("pgwright_rest")),
        returned: &tally::returned(table, &target_alias()),
        tallies: &[
            tally_of(updated, Action::Update.verb()),
            tally_of(&Expr::word("inserted"), Action::Insert.verb()),
            tally_of(&Expr::word("written"), Action::Insert.verb()),
            tally_of(&rekeyed.named("rekeyed"), REKEYED),
        ],
    };
    sql.to_string()
}
