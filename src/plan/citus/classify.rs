//! Classifies a merge's rows on the workers, into a table of changes that is co-located with the
//! target.
//!
//! A row's address differs between the copies of a shard, so a change keeps all of its old values
//! instead. Rows that agree in all of those have the same fate anyway.

use super::rules::{shard_column, shard_source};
use super::ship;
use crate::plan::dml::operands::{Classified, Operands};
use crate::plan::dml::{classify, clauses};
use crate::plan::program::Program;
use crate::plan::step::{Effect, InPlan, Step};
use crate::plan::tally;
use crate::request::mode::{Action, Case, NullKeys, OnDuplicate};
use crate::sql::citus::{Classify, KeepOneMatch};
use crate::sql::{self, Expr};
use crate::syntax::name::{Ident, TableName};
use crate::table::{Column, Table};

/// The distribution column of the table of changes.
pub(super) const SHARD: &str = "pgwright_shard";

/// A distributed table's distribution column, and the input column that is matched with it.
struct Sharding<'a> {
    target: &'a Column,
    source: Ident,
}

/// A column of the table of changes.
struct ChangeColumn {
    name: Ident,
    ty: Expr,
    value: Expr,
}

/// Each of the table's columns, with the name of its old value among the changes.
pub(super) fn old_values(table: &Table) -> impl Iterator<Item = (&Column, Ident)> {
    table
        .columns
        .iter()
        .enumerate()
        .map(|(at, column)| (column, tally::old_column(at)))
}

/// A plan has shipped no rows, and so runs none of these steps.
pub(crate) fn classify(operands: Operands<'_>) -> Program<'_, Option<Classified>> {
    let write = operands.write;
    let table = operands.table();
    let target = shard_column(write).and_then(|name| table.column(name));
    let sharding = target
        .zip(shard_source(write))
        .map(|(target, source)| Sharding { target, source });
    let sharding = sharding.as_ref();
    let changes = ship::beside(write, "changes");
    let columns = columns(operands);

    let mut definitions = Vec::new();
    definitions
        .extend(sharding.map(|sharding| Expr::word(SHARD).then(&sharding.target.type_sql())));
    definitions.extend(
        columns
            .iter()
            .map(|column| Expr::from(&column.name).then(&column.ty)),
    );
    let shard = sharding.map(|_| Ident::new(SHARD));
    let mut fill = ship::colocate(write, &changes, &definitions, shard.as_ref()).to_vec();
    fill.extend(joins(operands, &changes, &columns, sharding));

    let old: Vec<Expr> = old_values(table)
        .map(|(column, name)| Expr::from(&name).named(&column.name))
        .collect();
    let leaving = clauses::doing(write, &[Action::Update, Action::Delete]);
    let departures =
        sql::subquery(&old, Some(&Expr::from(&changes)), Some(&leaving)).named("changed");
    let arriving = classify::arriving(operands, &changes, true);
    classify::check_scope(operands, &in_scope(operands), |_| InPlan::Skips)
        .then(Program::of(fill))
        .then(one_match(operands, &changes, sharding))
        .then(Program::of(ship::analyze(write, &changes)))
        .then(classify::summary(
            operands,
            changes,
            Effect::Inspect,
            tally::touched(table, &departures),
        ))
        .map(|classified| {
            let was_filled = !classified.changes.is_partial;
            Some(Classified {
                arriving: was_filled.then_some(arriving),
                ..classified
            })
        })
}

/// The table's rows in scope, each with a stand-in for its address where two matches of it must be
/// found. Citus fails on a system column of a table whose shards it has pruned.
fn in_scope(operands: Operands<'_>) -> Expr {
    let table = operands.table();
    let address = if operands.may_match_twice() {
        let values = table.columns.iter().map(|column| Expr::from(&column.name));
        Expr::call("md5", [Expr::call("ROW", values).cast("text")])
    } else {
        Expr::literal("").cast("text")
    };
    let columns = [address.named("pgwright_tid"), Expr::word("*")];
    sql::subquery(
        &columns,
        Some(&Expr::from(&table.name)),
        operands.write.scope.as_ref(),
    )
}

/// All but the distribution column.
fn columns(operands: Operands<'_>) -> Vec<ChangeColumn> {
    let write = operands.write;
    let table = operands.table();
    let choice = clauses::choice(write, table);
    let ours = |name, ty, value| ChangeColumn {
        name: Ident::new(name),
        ty: Expr::word(ty),
        value,
    };
    let mut columns = vec![
        ours("pgwright_clause", "integer", choice.clone()),
        ours("pgwright_row", "bigint", Expr::word("source.pgwright_row")),
        ours("pgwright_tid", "text", Expr::word("target.pgwright_tid")),
    ];
    for (column, name) in old_values(table) {
        columns.push(ChangeColumn {
            name,
            ty: column.base_type_sql(),
            value: Expr::field("target", &column.name),
        });
    }
    for (column, name) in clauses::carried(write, table, true) {
        let value = clauses::new_value(
            write,
            table,
            column,
            &choice.parenthesized(),
            write.updates(&column.name),
        );
        columns.push(ChangeColumn {
            name,
            ty: column.base_type_sql(),
            value,
        });
    }
    columns
}

/// The statements that fill the table of changes.
fn joins(
    operands: Operands<'_>,
    changes: &TableName,
    columns: &[ChangeColumn],
    sharding: Option<&Sharding<'_>>,
) -> Vec<Step> {
    let write = operands.write;
    let target_shard = sharding.map(|sharding| Expr::field("target", &sharding.target.name));
    let source_shard = sharding.map(|sharding| Expr::field("source", &sharding.source));
    let mut on = Vec::new();
    // Citus pushes a join down only if it sees a plain equality of the distribution columns.
    let hides_equality = write.on.is_some() || write.key.nulls == Some(NullKeys::Match);
    if hides_equality && let Some(Sharding { target, source }) = sharding {
        let operators = target.traits.operators.as_ref();
        on.push(Expr::field("target", &target.name).compare(
            "=",
            operators,
            Expr::field("source", source),
        ));
    }
    on.push(operands.matching().condition);
    let on = &Expr::all(on);

    let target = &in_scope(operands);
    let join = |join, shard: Option<Expr>, keep: &Expr| {
        let mut values: Vec<Expr> = shard.iter().map(|shard| shard.named(SHARD)).collect();
        for ChangeColumn { name, ty, value } in columns {
            let is_untyped = *value == Expr::word("NULL");
            values.push(if is_untyped {
                value.op("::", ty).named(name)
            } else {
                value.named(name)
            });
        }
        let sql = Classify {
            changes,
            columns: &values,
            staging: operands.input,
            join,
            target,
            on,
            keep,
        };
        Step::new("decide what happens to each row", sql, Effect::Remote)
    };
    // Each join takes the shard from the side that always has a row.
    let keep = clauses::worth_keeping(operands.may_match_twice());
    let mut steps = vec![join("LEFT", source_shard, &keep)];
    if write.has_case(Case::NotMatchedBySource) {
        let has_no_source = Expr::word("pgwright_row").is("NULL");
        steps.push(join(
            "RIGHT",
            target_shard,
            &Expr::all([has_no_source, keep]),
        ));
    }
    steps
}

/// Leaves one input row for each target row, or refuses a second.
fn one_match<'a>(
    operands: Operands<'a>,
    changes: &TableName,
    sharding: Option<&Sharding<'_>>,
) -> Program<'a, ()> {
    if !operands.may_match_twice() {
        return Program::nothing();
    }
    let mut address: Vec<Ident> = sharding.iter().map(|_| Ident::new(SHARD)).collect();
    address.push(Ident::new("pgwright_tid"));
    if operands.write.on_duplicate() != Some(OnDuplicate::Last) {
        return classify::refuse_second_match(operands, changes, &address, InPlan::Skips);
    }
    let same_shard =
        sharding.map(|sharding| Expr::word(SHARD).op("=", Expr::field("source", &sharding.source)));
    let keep = KeepOneMatch {
        changes,
        staging: operands.input,
        address: &address,
        order: &operands.write.order,
        same_shard: &Expr::all(same_shard),
    };
    Step::new(
        "keep one input row for each target row",
        keep,
        Effect::Remote,
    )
    .into()
}
