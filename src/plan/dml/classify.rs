//! Joins the staged rows with the table once, and keeps what each clause is to do in a table of
//! changes.
//!
//! A change has the number of its clause, the input row's number, the target row's address and old
//! partition values, and the new values. Emulating BY SOURCE with a DELETE before or after a MERGE
//! would be wrong in either order, because each would see what the other did.

use super::addresses::ADDRESS;
use super::look_up::look_up;
use super::merge_form::MergeForm;
use super::operands::{Classified, Operands};
use super::{clauses, new_keys, prune};
use crate::driver::Row;
use crate::plan::changes::Changes;
use crate::plan::checks::{self, Refusal};
use crate::plan::program::Program;
use crate::plan::staging::{Counterpart, TemporaryTable};
use crate::plan::step::{Effect, InPlan, Step};
use crate::plan::tally::Entry;
use crate::plan::{stored, tally};
use crate::request::mode::{Action, Case, OnDuplicate};
use crate::sql::{self, Analyze, Cardinality, Classify, CountChanges, Expr, KeepOneMatch};
use crate::syntax::name::{Ident, TableName};

/// The column of the changes that has the target row's [image](crate::plan::wanted::Wanted::image).
pub(super) const OLD_IMAGE: &str = "pgwright_image";

#[derive(askama::Template)]
#[template(path = "mode/fill_changes.sql")]
struct FillChanges<'a> {
    changes: &'a TableName,
    query: String,
}

/// Checks the predicate if that had to wait for the lock, and classifies the rows if the merge
/// needs that.
pub(crate) fn classify(operands: Operands<'_>) -> Program<'_, Option<Classified>> {
    let target = addressed(operands, &Expr::from(&operands.table().name));
    let in_plan = as_if_created(operands);
    let in_scope = check_scope(operands, &target, |sql| match &in_plan {
        Some(target) => InPlan::RunsInstead(sql(target)),
        None => InPlan::Runs,
    });
    let form = MergeForm::of(operands);
    // Bound rows are classified by the statement that writes them.
    if form == MergeForm::Direct || operands.staged.bound.is_some() {
        return in_scope.map(|()| None);
    }

    let write = operands.write;
    let is_applied = form != MergeForm::Checked;
    let table = table_of_changes(operands, is_applied);
    let changes = &table.name;
    let mut steps = vec![table.create("make the table of changes")];
    steps.extend(fill(
        operands,
        changes,
        is_applied,
        &target,
        in_plan.as_ref(),
    ));

    let address = ["pgwright_table", "pgwright_tid"].map(Ident::new);
    let one_match = if !operands.may_match_twice() {
        Program::nothing()
    } else if write.on_duplicate() == Some(OnDuplicate::Last) {
        let keep = KeepOneMatch {
            changes,
            staging: &operands.staged.table,
            order: &write.order,
        };
        Step::new(
            "keep one input row for each target row",
            keep,
            Effect::Scratch,
        )
        .into()
    } else {
        refuse_second_match(operands, changes, &address, InPlan::Runs)
    };

    let columns = &["pgwright_clause", "pgwright_table", "pgwright_tid"].map(Ident::new);
    let analyze = Step::new(
        "gather statistics on the changes",
        Analyze {
            table: changes,
            columns,
        },
        Effect::Scratch,
    );
    let leaving = clauses::doing(write, &[Action::Update, Action::Delete]);
    let departures = tally::of_old(
        operands.table(),
        &changes.into(),
        "pgwright_table",
        &leaving,
    );
    let arriving = arriving(operands, changes, is_applied);
    let repeated = new_keys::warn(operands, &changes.into());
    in_scope
        .then(Program::of(steps))
        .then(one_match)
        .then(analyze.into())
        .then(summary(operands, table.name, Effect::Probe, departures))
        .zip(repeated)
        .map(|(mut classified, warning)| {
            classified.changes.warnings.extend(warning);
            Some(Classified {
                arriving: Some(arriving),
                ..classified
            })
        })
}

/// The check of a predicate that reads a column which only the matched row has. `in_plan` gets the
/// check's SQL for any target, and says what a plan runs.
pub(crate) fn check_scope<'a>(
    operands: Operands<'a>,
    target: &Expr,
    in_plan: impl FnOnce(&dyn Fn(&Expr) -> String) -> InPlan,
) -> Program<'a, ()> {
    let write = operands.write;
    let Some(scope) = write
        .scope
        .as_ref()
        .filter(|_| checks::scope_reads_table(write))
    else {
        return Program::nothing();
    };
    let on = operands.matching().condition;
    let merged = |target: &Expr| stored::merged(write, &operands.input(), scope, target, &on);
    let in_plan = in_plan(&|target| checks::first_outside(write, scope, &merged(target)));
    checks::inside_scope(
        write,
        scope,
        &merged(target),
        in_plan,
        &operands.staged.origins,
    )
}

/// The columns of the changes, each with its type.
pub(super) fn columns(operands: Operands<'_>, is_applied: bool) -> Vec<(Expr, Expr)> {
    let table = operands.table();
    let own = [("pgwright_clause", "integer"), ("pgwright_row", "bigint")].into_iter();
    let mut columns: Vec<_> = own
        .chain(ADDRESS.map(|(name, ty, _)| (name, ty)))
        .map(|(name, ty)| (Expr::word(name), Expr::word(ty)))
        .collect();
    let old = table
        .partition_columns()
        .into_iter()
        .enumerate()
        .map(|(at, column)| (column, tally::old_column(at)));
    // A row has no value for the columns that its clause leaves alone, and a domain might refuse
    // NULL.
    for (column, name) in old.chain(clauses::carried(operands.write, table, is_applied)) {
        columns.push((Expr::from(&name), column.base_type_sql()));
    }
    if operands.write.wanted.is_some() {
        columns.push((Expr::word(OLD_IMAGE), Expr::word("bytea")));
    }
    columns
}

fn table_of_changes(operands: Operands<'_>, is_applied: bool) -> TemporaryTable {
    let columns = columns(operands, is_applied);
    let definitions = columns.iter().map(|(name, ty)| name.then(ty));
    TemporaryTable::new("changes", definitions.collect())
}

/// The statements that fill the table of changes. A plan joins with `in_plan` if there is one.
fn fill(
    operands: Operands<'_>,
    changes: &TableName,
    is_applied: bool,
    target: &Expr,
    in_plan: Option<&Expr>,
) -> Vec<Step> {
    let statements = |target| {
        let queries = queries(operands, is_applied, target).into_iter();
        queries.map(|query| FillChanges { changes, query }.to_string())
    };
    let mut instead = in_plan.into_iter().flat_map(statements);
    let step = |sql| {
        Step::new("decide what happens to each row", sql, Effect::Scratch)
            .in_plan(instead.next().map_or(InPlan::Runs, InPlan::RunsInstead))
    };
    statements(target).map(step).collect()
}

/// The queries whose rows together are the changes. `target` is the table's [`addressed`] rows.
pub(super) fn queries(operands: Operands<'_>, is_applied: bool, target: &Expr) -> Vec<String> {
    let write = operands.write;
    let table = operands.table();
    let matching = operands.matching();
    let keep = clauses::worth_keeping(operands.may_match_twice());
    let on = matching.condition;
    let on_matchable = Expr::all([on.clone()].into_iter().chain(operands.matchable.cloned()));
    let may_act_on = prune::to_missing_clauses(write);
    let joins = if !write.has_case(Case::NotMatchedBySource) {
        vec![("LEFT", on_matchable, keep)]
    } else if matching.is_joinable && may_act_on.is_none() {
        vec![("FULL", on, keep)]
    } else {
        // Each of the two joins reads only the part of the table that it needs.
        let has_no_source = Expr::word("source.pgwright_row").is("NULL");
        let is_missing = [has_no_source, keep.clone()].into_iter().chain(may_act_on);
        vec![
            ("LEFT", on_matchable, keep),
            ("RIGHT", on, Expr::all(is_missing)),
        ]
    };

    let mut values: Vec<Expr> = table
        .partition_columns()
        .into_iter()
        .map(|column| Expr::field("target", &column.name))
        .collect();
    for (column, _) in clauses::carried(write, table, is_applied) {
        values.push(clauses::new_value(
            write,
            table,
            column,
            &Expr::word("pgwright_clause"),
            false,
        ));
    }
    values.extend(write.wanted.as_ref().map(|wanted| wanted.image("target")));
    let choice = &clauses::choice(write, table);
    let query = |(join, on, keep): &(&'static str, Expr, Expr)| {
        let classify = Classify {
            staging: &operands.staged.rows(),
            join,
            target,
            on,
            choice,
            values: &values,
            keep,
        };
        classify.to_string()
    };
    joins.iter().map(query).collect()
}

/// `address` is the columns of the changes that tell one target row from another.
pub(crate) fn refuse_second_match<'a>(
    operands: Operands<'a>,
    changes: &TableName,
    address: &[Ident],
    in_plan: InPlan,
) -> Program<'a, ()> {
    let write = operands.write;
    let columns = if write.on.is_some() {
        &write.columns.stored
    } else {
        &write.key.source
    };
    let problem = format!(
        "two input rows match one row of {}",
        operands.table().name.plainly()
    );
    let refusal = Refusal::duplicate(problem, checks::shown_columns(columns.clone()));
    let find = Cardinality {
        changes,
        staging: &operands.staged.table,
        address,
        columns: &refusal.columns,
    };
    let step = refusal
        .step("refuse two matches of one row", find)
        .in_plan(in_plan);
    refusal.enforce(step, &operands.staged.origins)
}

/// Counts the changes in `table`, and runs `departures`: a tally of the partitions that rows leave
/// or are changed in. Both steps have this `effect`.
pub(crate) fn summary(
    operands: Operands<'_>,
    table: TableName,
    effect: Effect,
    departures: String,
) -> Program<'_, Classified> {
    let clauses = operands.write.clauses.len();
    let step = Step::new(
        "count the changes",
        CountChanges {
            changes: &table,
            clauses,
        },
        effect.clone(),
    );
    let counts = Program::query(step, (Vec::new(), Changes::unknown()), move |rows| {
        let row = Row::only(rows)?;
        let per_clause: Vec<i64> = row.get(0)?;
        let taken = row.count(1)?;
        let differing = row.count(2)?;
        let mut changes = Changes::default();
        changes.rows.skipped = differing - taken;
        changes.rows.unchanged = operands.staged.count - differing;
        Ok((
            per_clause.into_iter().map(i64::unsigned_abs).collect(),
            changes,
        ))
    });
    let departures = if operands.table().tree.is_partitioned() {
        let step = Step::new(
            "find the partitions of the rows to change",
            departures,
            effect,
        );
        Program::query(step, (Changes::default(), None), move |rows| {
            let entries: Vec<Entry> = rows.iter().map(Entry::read).collect::<Result<_, _>>()?;
            let leaving = prune::to_tally(&operands.table().tree, &entries);
            Ok((tally::read(operands.locked, None, rows)?, leaving))
        })
    } else {
        Program::ready((Changes::default(), None))
    };
    counts.zip(departures).map(
        |((per_clause, changes), (departures, leaving))| Classified {
            table,
            per_clause,
            arriving: None,
            leaving,
            changes: changes.plus(departures),
        },
    )
}

/// The partition values of the rows that are inserted or updated.
pub(crate) fn arriving(operands: Operands<'_>, changes: &TableName, is_applied: bool) -> Expr {
    let carried = clauses::carried(operands.write, operands.table(), is_applied);
    let columns: Vec<Expr> = carried
        .iter()
        .map(|(column, name)| Expr::from(name).named(&column.name))
        .collect();
    let arrives = clauses::doing(operands.write, &[Action::Insert, Action::Update]);
    sql::subquery(&columns, Some(&changes.into()), Some(&arrives))
}

/// Those of `rows` that are the staged rows' [`Counterpart`], each with its address.
pub(super) fn addressed(operands: Operands<'_>, rows: &Expr) -> Expr {
    let mut columns = ADDRESS
        .map(|(name, _, system)| Expr::word(system).named(name))
        .to_vec();
    columns.push(Expr::word("*"));
    let scope = operands.write.scope.as_ref();
    match &operands.staged.counterpart {
        Counterpart::Scope => sql::subquery(&columns, Some(rows), scope),
        Counterpart::Outside(leaves) => {
            let oids = leaves.iter().map(|oid| Expr::number(*oid).cast("oid"));
            let is_outside = Expr::word("NOT").then(&Expr::word("tableoid").one_of(oids));
            let condition = Expr::all(scope.cloned().into_iter().chain([is_outside]));
            sql::subquery(&columns, Some(rows), Some(&condition))
        }
        Counterpart::Leftovers { keys, .. } => {
            let in_scope = sql::subquery(&columns, Some(rows), scope);
            look_up(operands.write, keys, &in_scope, &[Expr::word("*")])
        }
    }
}

/// The same for the table as it would be after the DDL that a plan leaves undone, if there is any.
fn as_if_created(operands: Operands<'_>) -> Option<Expr> {
    let write = operands.write;
    let is_emptied = write.creates() || write.reloads;
    if !is_emptied && !write.adds_columns() {
        return None;
    }
    let old = operands
        .locked
        .catalog
        .table
        .as_ref()
        .filter(|_| !is_emptied);
    let mut columns = Vec::new();
    for (_, ty, system) in ADDRESS {
        columns.push(if is_emptied {
            Expr::word("NULL").cast(ty).named(system)
        } else {
            Expr::word(system)
        });
    }
    for column in &operands.table().columns {
        let exists = old.is_some_and(|old| old.column(&column.name).is_some());
        columns.push(if exists {
            Expr::from(&column.name)
        } else {
            column.default().named(&column.name)
        });
    }
    let from = old.map(|old| Expr::from(&old.name));
    let no_rows = is_emptied.then(|| Expr::word("false"));
    let rows = sql::subquery(&columns, from.as_ref(), no_rows.as_ref());
    Some(addressed(
        operands,
        &rows.named(&operands.table().name.name),
    ))
}
