//! Upsert, merge and sync: the rows are classified on the workers, then deleted, updated and inserted.
//!
//! Citus's MERGE refuses reference tables and defaults such as `now()`, and its ON CONFLICT cannot be counted. A row's
//! address differs between the copies of a shard, so a change finds its row by all of its old values instead. Rows
//! that agree in all of those have the same fate anyway.

use super::{rules, shard_column, shipping, unrehearsed};
use crate::error::Result;
use crate::plan::checks::duplicate_rule;
use crate::plan::draft::Draft;
use crate::plan::step::{Counted, Effect, Step};
use crate::plan::{classify, merge, tally};
use crate::request::mode::{Action, Case, NullKeys, OnDuplicate};
use crate::sql::citus::{Classify, Delete, KeepOneMatch, Update};
use crate::sql::{self, Expr, Insert};
use crate::syntax::name::{Ident, TableName};
use crate::table::Column;

const SHARD: &str = "pgwright_shard";

pub(super) fn changes(draft: &Draft<'_>) -> TableName {
    shipping::beside(draft, "changes")
}

/// Each of the table's columns, with the name of its old value among the changes.
fn old<'d>(draft: &'d Draft<'_>) -> impl Iterator<Item = (&'d Column, Ident)> {
    draft
        .table
        .columns
        .iter()
        .enumerate()
        .map(|(at, column)| (column, tally::old_column(at)))
}

/// The table's rows in scope, each with a stand-in for its address where two matches of it must be found. Citus fails on
/// a system column of a table whose shards it has pruned.
pub(super) fn in_scope(draft: &Draft<'_>) -> Expr {
    let values = Expr::call(
        "ROW",
        draft
            .table
            .columns
            .iter()
            .map(|column| Expr::from(&column.name)),
    )
    .cast("text");
    let address = if merge::may_match_twice(draft) {
        Expr::call("md5", [values])
    } else {
        Expr::literal("").cast("text")
    };
    let columns = [address.named("pgwright_tid"), Expr::word("*")];
    sql::subquery(
        &columns,
        Some(&(&draft.table.name).into()),
        draft.intent.scope.as_ref(),
    )
}

fn is_updated(draft: &Draft<'_>, column: &Column) -> bool {
    draft
        .intent
        .clauses
        .iter()
        .any(|clause| clause.action == Action::Update && clause.sets(&column.name))
}

pub(super) fn classify(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    let Some(staging) = &draft
        .found
        .shipped
        .clone()
        .filter(|_| intent.load.mode.matches_rows())
    else {
        return Ok(Vec::new());
    };
    let (changes, choice) = (&changes(draft), classify::choice(draft));
    let sharded = shard_column(intent)
        .and_then(|name| draft.table.column(name))
        .zip(rules::shard_source(intent));
    let shard = sharded.as_ref().map(|_| Ident::new(SHARD));

    // Each column of the changes: its name, its type and its value.
    let mut columns: Vec<(Ident, Expr, Expr)> = [
        ("pgwright_clause", "integer", choice.clone()),
        ("pgwright_row", "bigint", Expr::word("source.pgwright_row")),
        ("pgwright_tid", "text", Expr::word("target.pgwright_tid")),
    ]
    .map(|(name, ty, value)| (Ident::new(name), Expr::word(ty), value))
    .into();
    columns.extend(old(draft).map(|(column, name)| {
        (
            name,
            column.base_type_sql(),
            Expr::field("target", &column.name),
        )
    }));
    columns.extend(
        classify::carried(draft, true)
            .into_iter()
            .map(|(column, name)| {
                let keeps = is_updated(draft, column);
                (
                    name,
                    column.base_type_sql(),
                    classify::new_value(draft, column, &choice.parenthesized(), keeps),
                )
            }),
    );
    let definitions = sharded
        .iter()
        .map(|(column, _)| Expr::word(SHARD).then(&column.type_sql()));
    let definitions: Vec<Expr> = definitions
        .chain(
            columns
                .iter()
                .map(|(name, ty, _)| Expr::from(name).then(ty)),
        )
        .collect();
    let mut steps = shipping::colocate(draft, changes, &definitions, shard.as_ref()).to_vec();

    // Citus pushes a join down only if it sees a plain equality of the distribution columns.
    let obscured = intent.on.is_some() || intent.key.nulls == Some(NullKeys::Match);
    let same_shard = sharded.iter().filter(|_| obscured).map(|(column, source)| {
        Expr::field("target", &column.name).compare(
            "=",
            column.traits.operators.as_ref(),
            Expr::field("source", source),
        )
    });
    let on = &Expr::all(same_shard.chain([merge::matching(draft).0]));
    let (target, kept) = (&in_scope(draft), classify::counted(draft));
    // Each join takes the shard from the side that always has a row.
    let mut joins = vec![(
        "LEFT",
        sharded
            .as_ref()
            .map(|(_, source)| Expr::field("source", source)),
        kept.clone(),
    )];
    if merge::has_case(draft, Case::NotMatchedBySource) {
        let shard = sharded
            .as_ref()
            .map(|(column, _)| Expr::field("target", &column.name));
        joins.push((
            "RIGHT",
            shard,
            Expr::all([Expr::word("pgwright_row").is("NULL"), kept]),
        ));
    }
    for (join, shard, keep) in &joins {
        let values = columns
            .iter()
            .map(|(name, ty, value)| match value.to_string().as_str() {
                "NULL" => value.op("::", ty).named(name),
                _ => value.named(name),
            });
        let columns = &shard
            .iter()
            .map(|shard| shard.named(SHARD))
            .chain(values)
            .collect::<Vec<_>>();
        let sql = Classify {
            changes,
            columns,
            staging,
            join,
            target,
            on,
            keep,
        };
        steps.push(Step::new(
            "decide what happens to each row",
            sql,
            Effect::Remote,
        ));
    }

    let address = &shard
        .iter()
        .cloned()
        .chain([Ident::new("pgwright_tid")])
        .collect::<Vec<_>>();
    if merge::may_match_twice(draft) && duplicate_rule(intent) == Some(OnDuplicate::Last) {
        let same_shard = sharded
            .iter()
            .map(|(_, source)| Expr::word(SHARD).op("=", Expr::field("source", source)));
        let keep = KeepOneMatch {
            changes,
            staging,
            address,
            order: &intent.order,
            same_shard: &Expr::all(same_shard),
        };
        steps.push(Step::new(
            "keep one input row for each target row",
            keep,
            Effect::Remote,
        ));
    } else if merge::may_match_twice(draft) {
        steps.push(unrehearsed(
            draft,
            classify::refuse_second_match(draft, changes, address),
        ));
    }
    steps.extend(shipping::analyze(draft, changes));
    steps.push(classify::count(draft, changes, Effect::Review));
    if draft.table.tree.is_partitioned() {
        let columns: Vec<Expr> = old(draft)
            .map(|(column, name)| Expr::from(&name).named(&column.name))
            .collect();
        let leaving = classify::doing(draft, &[Action::Update, Action::Delete]);
        let rows = sql::subquery(&columns, Some(&changes.into()), Some(&leaving)).named("changed");
        steps.push(classify::departures(tally::touched(&draft.table, &rows)));
    }
    if !intent.context.goal.rehearses() {
        draft.found.arriving = Some(classify::arriving(draft, changes, true));
    }
    Ok(steps)
}

/// True for the `target` row that a change in `source` of this action was made for, unless someone has changed it since.
fn finds_its_row(draft: &Draft<'_>, action: Action) -> Expr {
    let (intent, shard) = (draft.intent, shard_column(draft.intent));
    let matched_plainly = intent.key.nulls != Some(NullKeys::Match)
        && !merge::has_case(draft, Case::NotMatchedBySource);
    // These equalities only let the server hash the join, or use an index.
    let equal = |(column, old): (&Column, Ident)| {
        let (stored, old) = (
            Expr::field("target", &column.name),
            Expr::field("source", old),
        );
        let (in_key, operators) = (
            intent.key.target.contains(&column.name),
            column.traits.operators.as_ref(),
        );
        if shard == Some(&column.name) {
            Some(stored.compare("=", operators, Expr::field("source", SHARD)))
        } else if !(in_key || (intent.key.target.is_empty() && column.equal_means_identical())) {
            None
        } else if column.traits.not_null || (in_key && matched_plainly) {
            Some(stored.compare("=", operators, old))
        } else {
            Some(Expr::array([stored.cast(&column.ty.base_name)]).op("=", Expr::array([old])))
        }
    };
    let values: Vec<(Ident, Expr)> = old(draft)
        .map(|(column, old)| (column.name.clone(), Expr::field("source", old)))
        .collect();
    let same = merge::changes(&draft.table, &values)
        .parenthesized()
        .is("FALSE");
    Expr::all(
        [classify::doing(draft, &[action])]
            .into_iter()
            .chain(old(draft).filter_map(equal))
            .chain([same]),
    )
}

pub(super) fn statements(draft: &Draft<'_>) -> Vec<Step> {
    let (intent, table, changes) = (draft.intent, &draft.table.name, &changes(draft));
    let (alias, carried) = (&Ident::new("target"), classify::carried(draft, true));
    let of = |action| {
        intent
            .clauses
            .iter()
            .enumerate()
            .filter(move |(_, clause)| clause.action == action)
    };
    let classified = |action| Effect::Write(Counted::Classified(Some(action)));
    let mut steps = Vec::new();
    if of(Action::Delete).next().is_some() {
        let condition = &finds_its_row(draft, Action::Delete);
        let delete = Delete {
            table,
            alias,
            rows: Some(&changes.into()),
            condition,
        };
        steps.push(Step::new(
            "apply the deletes",
            delete,
            classified(Action::Delete),
        ));
    }
    // One statement for all clauses, since a second could take a row that the first had made for its own.
    let updated = carried
        .iter()
        .filter(|(column, _)| is_updated(draft, column));
    let set: Vec<_> = updated
        .map(|(column, new)| (column.name.clone(), Expr::field("source", new)))
        .collect();
    if !set.is_empty() {
        let update = Update {
            table,
            set: &set,
            changes,
            condition: &finds_its_row(draft, Action::Update),
        };
        steps.push(Step::new(
            "apply the updates",
            update,
            classified(Action::Update),
        ));
    }
    for (at, clause) in of(Action::Insert) {
        // Rows that keep their shard go straight to the table beside them.
        let stays = |column: &Ident| {
            let source = rules::shard_source(intent).map(|source| Expr::field("source", source));
            shard_column(intent) == Some(column)
                && source.is_some_and(|source| clause.set.contains(&(column.clone(), source)))
        };
        let given = || {
            carried
                .iter()
                .filter(|(column, _)| clause.sets(&column.name))
        };
        let value = |(column, new): &(&Column, Ident)| {
            if stays(&column.name) {
                Expr::word(SHARD)
            } else {
                new.into()
            }
            .named(&column.name)
        };
        let taken = Expr::word("pgwright_clause").op("=", Expr::number(at as u64 + 1));
        let rows = &sql::subquery(
            &given().map(value).collect::<Vec<_>>(),
            Some(&changes.into()),
            Some(&taken),
        );
        let columns = &given()
            .map(|(column, _)| column.name.clone())
            .collect::<Vec<_>>();
        let insert = Insert {
            table,
            alias,
            columns,
            rows,
            order: &[],
            overriding: intent.overriding(),
        };
        steps.push(Step::new(
            "apply the inserts",
            insert,
            Effect::Write(Counted::Clause(at)),
        ));
    }
    merge::with_hazard(draft, steps)
}
