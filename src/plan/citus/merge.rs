//! Applies a merge's [classified](super::classify) changes with DELETE, UPDATE and INSERT.
//!
//! Citus's MERGE refuses reference tables and defaults such as `now()`, and its ON CONFLICT cannot
//! be counted.

use super::classify::{SHARD, old_values};
use super::rules::{shard_column, shard_source};
use super::ship;
use crate::plan::changes::Changes;
use crate::plan::dml::clauses;
use crate::plan::dml::insert::target_alias;
use crate::plan::dml::merge::{self, Applies};
use crate::plan::dml::operands::{Dml, Operands};
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::request::mode::{Action, Case, NullKeys};
use crate::sql::citus::{Delete, Update};
use crate::sql::{self, Expr, Insert};
use crate::syntax::name::{Ident, TableName};

pub(crate) fn statements(dml: Dml<'_>) -> Program<'_, Changes> {
    let operands = dml.operands;
    let write = operands.write;
    let table = &operands.table().name;
    let changes = &ship::beside(write, "changes");
    let mut programs = Vec::new();
    let mut apply = |purpose: &str, sql: String, applies| {
        programs.push(merge::as_classified(
            dml,
            Step::new(purpose, sql, Effect::Write),
            applies,
        ));
    };

    if write.has_action(Action::Delete) {
        let condition = &finds_its_row(operands, Action::Delete);
        let delete = Delete {
            table,
            alias: &target_alias(),
            rows: Some(&changes.into()),
            condition,
        };
        apply(
            "apply the deletes",
            delete.to_string(),
            Applies::Action(Action::Delete),
        );
    }
    // One statement for all clauses, since a second could take a row that the first had made for
    // its own.
    let carried = clauses::carried(write, operands.table(), true);
    let updated = carried
        .iter()
        .filter(|(column, _)| write.updates(&column.name));
    let set: Vec<_> = updated
        .map(|(column, new)| (column.name.clone(), Expr::field("source", new)))
        .collect();
    if !set.is_empty() {
        let update = Update {
            table,
            set: &set,
            changes,
            condition: &finds_its_row(operands, Action::Update),
        };
        apply(
            "apply the updates",
            update.to_string(),
            Applies::Action(Action::Update),
        );
    }
    for (at, clause) in write.clauses.iter().enumerate() {
        if clause.action == Action::Insert {
            apply(
                "apply the inserts",
                insert(operands, changes, at),
                Applies::Clause(at),
            );
        }
    }
    merge::with_hazard(dml, Program::all(programs).map(Changes::sum))
}

/// The INSERT for the clause at this position.
fn insert(operands: Operands<'_>, changes: &TableName, position: usize) -> String {
    let write = operands.write;
    let clause = &write.clauses[position];
    // Rows that keep their shard go straight to the table beside them.
    let shard_value = shard_source(write).map(|source| Expr::field("source", source));
    let keeps_shard = |column: &Ident| {
        shard_column(write) == Some(column)
            && clause
                .set
                .iter()
                .any(|(name, value)| name == column && Some(value) == shard_value.as_ref())
    };
    let mut columns = Vec::new();
    let mut values = Vec::new();
    for (column, new) in clauses::carried(write, operands.table(), true) {
        if clause.sets(&column.name) {
            let value = if keeps_shard(&column.name) {
                Expr::word(SHARD)
            } else {
                Expr::from(&new)
            };
            values.push(value.named(&column.name));
            columns.push(column.name.clone());
        }
    }
    let is_taken = Expr::word("pgwright_clause").op("=", Expr::number(position as u64 + 1));
    let insert = Insert {
        table: &operands.table().name,
        alias: &target_alias(),
        columns: &columns,
        values: &Vec::from_iter(columns.iter().map(Expr::from)),
        note: None,
        rows: &sql::subquery(&values, Some(&changes.into()), Some(&is_taken)),
        order: &[],
        overriding: write.overrides_identity(),
    };
    insert.to_string()
}

/// True for the `target` row that a change in `source` of this action was made for, unless someone
/// has changed it since.
fn finds_its_row(operands: Operands<'_>, action: Action) -> Expr {
    let write = operands.write;
    let table = operands.table();
    let key_has_no_null =
        write.key.nulls != Some(NullKeys::Match) && !write.has_case(Case::NotMatchedBySource);
    let mut terms = vec![clauses::doing(write, &[action])];
    // These equalities only let the server hash the join, or use an index.
    for (column, old) in old_values(table) {
        let stored = Expr::field("target", &column.name);
        let old = Expr::field("source", old);
        let operators = column.traits.operators.as_ref();
        let is_in_key = write.key.target.contains(&column.name);
        let narrows = is_in_key || (write.key.is_empty() && column.equal_means_identical());
        if shard_column(write) == Some(&column.name) {
            terms.push(stored.compare("=", operators, Expr::field("source", SHARD)));
        } else if narrows && (column.traits.not_null || (is_in_key && key_has_no_null)) {
            terms.push(stored.compare("=", operators, old));
        } else if narrows {
            terms
                .push(Expr::array([stored.cast(&column.ty.base_name)]).op("=", Expr::array([old])));
        }
    }
    let old: Vec<(Ident, Expr)> = old_values(table)
        .map(|(column, old)| (column.name.clone(), Expr::field("source", old)))
        .collect();
    terms.push(
        clauses::would_change(table, &old)
            .parenthesized()
            .is("FALSE"),
    );
    Expr::all(terms)
}
