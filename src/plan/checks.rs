//! The checks on a user's SQL and on the staged rows. They come before the write waits for any lock.

use super::draft::Draft;
use super::intent::{Host, Intent, option_of};
use super::step::{Effect, Fact, Refusal, Step};
use super::{classify, stored};
use crate::error::{Error, ErrorKind, Result};
use crate::request::mode::{Case, Kind, NullKeys, OnDuplicate};
use crate::request::predicate::Condition;
use crate::sql::{
    Analyze, CheckExpression, CheckOrder, Deduplicate, Duplicate, Expr, FirstRow, NullColumns,
    fixed,
};
use crate::syntax::name::{Ident, listed};
use crate::table::stand_in;

/// How many of a row's columns an error shows.
const SHOWN_COLUMNS: usize = 12;

/// For each piece of the user's SQL, its option and a statement that parses it and reads nothing.
pub(crate) fn parses(intent: &Intent<'_>) -> Vec<(&'static str, String)> {
    let (mode, table) = (&intent.load.mode, intent.table());
    let (input, columns) = (stand_in(&intent.fit.input), stand_in(&table.columns));
    let (source, target) = (input.named("source"), columns.named("target"));
    let check = |from: &[Expr], expression: &Expr, given: Option<&str>, condition| {
        let bare = given.map_or_else(|| expression.clone(), |sql| Expr::fragment(sql.trim()));
        CheckExpression {
            from,
            expression,
            bare: &bare,
            condition,
        }
        .to_string()
    };
    let mut parses = Vec::new();
    if let Some((scope, predicate)) = intent.scope.as_ref().zip(mode.scope.as_ref()) {
        let given = if let Condition::Sql(sql) = &predicate.0 {
            Some(sql.as_str())
        } else {
            None
        };
        parses.push((
            "--where",
            check(&[columns.named(&table.name.name)], scope, given, true),
        ));
    }
    let both = [source, target];
    parses.extend(
        intent
            .on
            .as_ref()
            .map(|on| ("--on", check(&both, on, mode.on.as_deref(), true))),
    );
    for (given, clause) in mode.clauses().iter().zip(&intent.clauses) {
        let from = match clause.case {
            Case::Matched => &both[..],
            Case::NotMatched => &both[..1],
            Case::NotMatchedBySource => &both[1..],
        };
        let condition = clause.condition.as_ref();
        parses.extend(condition.map(|sql| {
            (
                option_of(given),
                check(from, sql, given.condition.as_deref(), true),
            )
        }));
        let set = given.set.iter().zip(&clause.set);
        parses.extend(
            set.map(|((_, given), (_, value))| ("`set`", check(from, value, Some(given), false))),
        );
    }
    if mode.order_by.is_some() {
        let order = &intent.order[..intent.order.len() - 1];
        parses.push((
            "--order-by",
            CheckOrder {
                rows: &input,
                order,
            }
            .to_string(),
        ));
    }
    parses
}

/// What happens to input rows with equal keys. `None` leaves it to what they match.
pub(super) fn duplicate_rule(intent: &Intent<'_>) -> Option<OnDuplicate> {
    let mode = &intent.load.mode;
    mode.on_duplicate.or(match mode.kind {
        _ if mode.order_by.is_some() => Some(OnDuplicate::Last),
        Kind::Upsert => Some(OnDuplicate::Last),
        Kind::Sync | Kind::Custom(_) => Some(OnDuplicate::Fail),
        _ => None,
    })
}

pub(super) fn shown(columns: impl IntoIterator<Item = Ident>) -> Vec<Ident> {
    columns.into_iter().take(SHOWN_COLUMNS).collect()
}

pub(super) fn input(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, read) = (draft.intent, draft.done.rows.read);
    if let Some(least) = intent.load.min_rows.filter(|least| read < *least) {
        let message =
            format!("the input has {read} rows, and --min-rows asks for {least}. Check its source");
        return Err(Error::new(ErrorKind::Guard, message));
    }
    let scope = intent.scope.iter().filter(|_| !scope_reads_table(intent));
    let mut steps: Vec<Step> = scope
        .map(|scope| inside(intent, scope, &stored::inserted(intent, &scope.to_string())))
        .collect();
    // A caller's transaction would keep the setting.
    if draft.found.staged >= 50_000
        && !draft.is_script()
        && matches!(intent.context.host, Host::Own | Host::Batch)
    {
        steps.push(Step::new(
            "make room for joins and sorts",
            fixed!("session/work_mem.sql"),
            Effect::Scratch,
        ));
    }
    let (staging, key) = (&intent.staging(), &intent.key.source[..]);
    if key.is_empty() {
        return Ok(steps);
    }
    if draft.found.plain_keys {
        (draft.found.null_keys, draft.found.duplicates) =
            (Some(vec![false; key.len()]), Some(false));
    }
    match intent.key.nulls {
        _ if draft.found.plain_keys => {}
        None => {
            let condition = &Expr::any(key.iter().map(|column| Expr::from(column).is("NULL")));
            let refusal = Refusal {
                kind: ErrorKind::NullKey,
                problem: "the key has a NULL".to_owned(),
                columns: key.to_vec(),
                remedy: "Fill it in, or say what it means with --null-keys match or --null-keys distinct"
                    .to_owned(),
            };
            let find = FirstRow {
                rows: &staging.into(),
                alias: &Ident::new("source"),
                columns: key,
                condition,
            };
            steps.push(Step::new(
                "refuse NULL in the key",
                find,
                Effect::Refuse(refusal),
            ));
        }
        Some(NullKeys::Match) if !draft.is_script() && !intent.on_conflict() => {
            let find = NullColumns {
                staging,
                columns: key,
            };
            steps.push(Step::new(
                "see which key columns hold NULL",
                find,
                Effect::Learn(Fact::NullKeys),
            ));
        }
        Some(_) => {}
    }
    // Autovacuum cannot see temporary tables, so without this the joins are planned on guesses.
    steps.push(Step::new(
        "gather statistics on the key",
        Analyze {
            table: staging,
            columns: key,
        },
        Effect::Scratch,
    ));
    let condition = comparable(intent);
    let find = Duplicate {
        staging,
        key,
        condition: condition.as_ref(),
    };
    match duplicate_rule(intent) {
        _ if draft.found.plain_keys || matches!(intent.load.mode.kind, Kind::RecreatePartition) => {
        }
        Some(OnDuplicate::Fail) => {
            let refusal = Refusal {
                kind: ErrorKind::DuplicateKey,
                problem: "two input rows have the same key".to_owned(),
                columns: key.to_vec(),
                remedy: PICK_ONE.to_owned(),
            };
            steps.push(Step::new(
                "refuse duplicate keys",
                find,
                Effect::Refuse(refusal),
            ));
        }
        _ if draft.is_script() => {}
        _ => steps.push(Step::new(
            "look for duplicate keys",
            find,
            Effect::Learn(Fact::Duplicates),
        )),
    }
    Ok(steps)
}

pub(super) const PICK_ONE: &str =
    "Remove one, or choose between them with --on-duplicate last or --order-by";

pub(super) fn deduplicate(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    let (key, order) = (&intent.key.source[..], &intent.order[..]);
    if key.is_empty()
        || duplicate_rule(intent) != Some(OnDuplicate::Last)
        || draft.found.duplicates == Some(false)
    {
        return Ok(Vec::new());
    }
    let condition = comparable(intent);
    let sql = Deduplicate {
        staging: &intent.staging(),
        key,
        order,
        condition: condition.as_ref(),
    };
    Ok(vec![Step::new(
        format!("keep one row for each ({})", listed(key)),
        sql,
        Effect::Learn(Fact::Losers),
    )])
}

/// The rows that can be duplicates at all.
fn comparable(intent: &Intent<'_>) -> Option<Expr> {
    let present = intent
        .key
        .source
        .iter()
        .map(|column| Expr::from(column).is("NOT NULL"));
    (intent.key.nulls == Some(NullKeys::Distinct)).then(|| Expr::all(present))
}

/// Whether the predicate reads a column that the input lacks and that a matched row keeps.
fn scope_reads_table(intent: &Intent<'_>) -> bool {
    let lacks = |scope: &Expr| !stored::absent(intent, &scope.to_string())[0].is_empty();
    intent.load.mode.matches_rows()
        && intent.context.goal.writes()
        && intent.scope.as_ref().is_some_and(lacks)
}

/// The check of such a predicate, which has to wait for the table's lock.
pub(super) fn inside_as_merged(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let Some(step) = inside_when_merged_with(draft, || {
        classify::addressed(draft, &(&draft.table.name).into())
    }) else {
        return Ok(Vec::new());
    };
    let rehearsal =
        classify::as_if_ensured(draft).and_then(|table| inside_when_merged_with(draft, || table));
    Ok(vec![Step {
        rehearsal: rehearsal.map(|step| step.sql),
        ..step
    }])
}

pub(super) fn inside_when_merged_with(
    draft: &Draft<'_>,
    table: impl FnOnce() -> Expr,
) -> Option<Step> {
    let scope = draft
        .intent
        .scope
        .as_ref()
        .filter(|_| scope_reads_table(draft.intent))?;
    Some(inside(
        draft.intent,
        scope,
        &stored::merged(draft, &scope.to_string(), &table()),
    ))
}

fn inside(intent: &Intent<'_>, scope: &Expr, rows: &Expr) -> Step {
    let (table, sql) = (intent.table(), scope.to_string());
    let read = table
        .columns
        .iter()
        .filter(|column| column.appears_in(&sql))
        .map(|column| &column.name);
    let others = intent
        .fit
        .stored
        .iter()
        .filter(|name| !read.clone().any(|read| read == *name));
    let columns = shown(read.clone().chain(others).cloned());
    let find = FirstRow {
        rows,
        alias: &table.name.name,
        columns: &columns,
        condition: &scope.is("NOT TRUE"),
    }
    .to_string();
    let refusal = Refusal {
        kind: ErrorKind::OutsidePredicate,
        problem: format!("the row does not satisfy --where {}", sql.trim()),
        columns,
        remedy: "A later run could not replace it. Widen the predicate, or leave the row out"
            .to_owned(),
    };
    Step::new(
        "refuse rows outside the predicate",
        find,
        Effect::Refuse(refusal),
    )
}
