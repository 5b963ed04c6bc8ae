//! The checks on the staged rows. They need no lock on the target.

use super::context::{Task, TransactionOwner};
use super::logical::LogicalWrite;
use super::origins::RowOrigins;
use super::program::Program;
use super::rules::KeyRule;
use super::staging::UncheckedRows;
use super::step::{Effect, InPlan, Step};
use super::stored;
use crate::driver::Row;
use crate::error::{Error, ErrorKind, Message, OptionName, Result, message};
use crate::request::mode::{NullKeys, OnDuplicate};
use crate::source::shown;
use crate::sql::{Analyze, Expr, FirstRow, NullColumns, fixed};
use crate::syntax::lexer;
use crate::syntax::name::{Ident, TableName, listed};

/// How many of a row's columns an error shows.
const SHOWN_COLUMNS: usize = 12;
/// From this many rows on, joins and sorts need more than the default `work_mem`.
const MANY_ROWS: u64 = 50_000;

#[derive(askama::Template)]
#[template(path = "check/duplicate.sql")]
struct Duplicate<'a> {
    staging: &'a Expr,
    key: &'a [Expr],
    condition: Option<&'a Expr>,
}

#[derive(askama::Template)]
#[template(path = "check/deduplicate.sql")]
struct Deduplicate<'a> {
    staging: &'a TableName,
    key: &'a [Expr],
    order: &'a [Expr],
    condition: Option<&'a Expr>,
}

/// The error for a row that a check finds.
pub(super) struct Refusal {
    pub kind: ErrorKind,
    pub problem: Message,
    /// The check returns the numbers of the rows at fault, and their values of these columns.
    pub columns: Vec<Ident>,
    pub remedy: Message,
}

impl Refusal {
    /// The step that looks for such a row with `sql`.
    pub fn step(&self, purpose: &str, sql: impl ToString) -> Step {
        let raised = format!("{}: ({})", self.problem.with_flags, listed(&self.columns));
        Step::new(purpose, sql.to_string(), Effect::Refuse(raised))
    }

    /// Fails the write if `step` finds a row.
    pub fn enforce(self, step: Step, origins: &RowOrigins) -> Program<'_, ()> {
        Program::query(step, (), move |rows| match rows.first() {
            Some(row) => Err(self.error(row, origins)?.into()),
            None => Ok(()),
        })
    }

    fn error(self, row: &Row, origins: &RowOrigins) -> Result<Error> {
        let numbers: Vec<i64> = row.get(0)?;
        let values: Vec<Option<&str>> = row.get(1)?;
        let places: Vec<String> = numbers.iter().map(|number| origins.name(*number)).collect();
        let places = places.join(" and ");
        let null = values.iter().position(Option::is_none);
        let at_fault = null.filter(|_| self.kind == ErrorKind::NullKey);
        let pairs = listed(self.columns.iter().zip(values).map(|(column, value)| {
            format!(
                "{} = {}",
                column.as_str(),
                value.map_or("NULL".to_owned(), shown)
            )
        }));
        let message = message!("{places}: {}: {pairs}. {}", self.problem, self.remedy);
        // Of two rows, it is the later that makes the fault.
        let number = numbers.last().copied().unwrap_or_default();
        let error = origins.locate(Error::of(self.kind, message), number);
        Ok(match at_fault.and_then(|at| self.columns.get(at)) {
            Some(column) => error.in_column(column.as_str()),
            None => error,
        })
    }

    /// For two input rows with the same [`identity`].
    pub fn repeated_key(write: &LogicalWrite<'_>) -> Self {
        let columns = match &write.key.arbiter {
            Some(index) => Vec::from_iter(index.parts.iter().map(|part| Ident::new(&part.sql))),
            None => write.key.source.clone(),
        };
        let mut refusal = Self::duplicate("two input rows have the same key".to_owned(), columns);
        if write.accumulates {
            refusal.remedy = message!(
                "{} builds on the table's row, and only one of them would count. Combine them, or \
                 keep one with {} last",
                OptionName::UpdateSet,
                OptionName::OnDuplicate
            );
        }
        refusal
    }

    /// For two input rows where there may be only one.
    pub fn duplicate(problem: String, columns: Vec<Ident>) -> Self {
        let remedy = message!(
            "Remove one, or choose between them with {} last or {}",
            OptionName::OnDuplicate,
            OptionName::OrderBy
        );
        Self {
            kind: ErrorKind::DuplicateKey,
            problem: problem.into(),
            columns,
            remedy,
        }
    }
}

/// As many of these columns as an error shows.
pub(super) fn shown_columns(columns: impl IntoIterator<Item = Ident>) -> Vec<Ident> {
    columns.into_iter().take(SHOWN_COLUMNS).collect()
}

/// What the checks have seen of the keys.
#[derive(Default)]
pub(crate) struct KeyFacts {
    pub has_null: Option<Vec<bool>>,
    pub may_repeat: bool,
}

/// Refuses rows outside the predicate, and keys that the mode cannot take.
pub(crate) fn input<'a>(
    write: &'a LogicalWrite<'a>,
    rows: &'a UncheckedRows,
) -> Program<'a, KeyFacts> {
    let mut checks = Program::nothing();
    if let Some(scope) = &write.scope
        && !scope_reads_table(write)
    {
        let as_stored = stored::inserted(write, &Expr::from(&rows.table), scope);
        checks = inside_scope(write, scope, &as_stored, InPlan::Runs, &rows.origins);
    }
    checks = checks.then(make_room(write, rows.count));
    let key = &write.key.source;
    if key.is_empty() {
        return checks.map(|()| KeyFacts::default());
    }
    checks = checks.then(lacking_keys(write, rows));
    let analyze = analyze(write, &rows.table);
    if rows.has_distinct_keys {
        let facts = KeyFacts {
            has_null: Some(vec![false; key.len()]),
            may_repeat: false,
        };
        return checks.then(analyze.into()).map(|()| facts);
    }
    checks
        .then(null_keys(write, rows))
        .followed_by(analyze.into())
        .zip(repeated_keys(write, rows))
        .map(|(has_null, may_repeat)| KeyFacts {
            has_null,
            may_repeat,
        })
}

/// Raises `work_mem` if so many `rows` need that.
pub(crate) fn make_room(write: &LogicalWrite<'_>, rows: u64) -> Program<'static, ()> {
    // A caller's transaction would keep the setting.
    let may_set =
        !write.context.is_script && !matches!(write.context.owner, TransactionOwner::Caller { .. });
    if rows < MANY_ROWS || !may_set {
        return Program::nothing();
    }
    let sql = fixed!("session/work_mem.sql");
    Step::new("make room for joins and sorts", sql, Effect::Scratch).into()
}

/// Autovacuum cannot see temporary tables, so without this the joins are planned on guesses.
pub(crate) fn analyze(write: &LogicalWrite<'_>, table: &TableName) -> Step {
    let columns = &write.key.source;
    let purpose = "gather statistics on the key";
    Step::new(purpose, Analyze { table, columns }, Effect::Scratch)
}

/// The key columns in which a sparse row would match NULL, and then store a default.
pub(super) fn defaulted_keys(write: &LogicalWrite<'_>) -> Vec<Ident> {
    let has_default = |column: &&Ident| {
        write.key.nulls == Some(NullKeys::Match) && write.columns.or_default(column).is_some()
    };
    write
        .key
        .source
        .iter()
        .filter(has_default)
        .cloned()
        .collect()
}

fn lacking_keys<'a>(write: &LogicalWrite<'_>, rows: &'a UncheckedRows) -> Program<'a, ()> {
    let columns = defaulted_keys(write);
    if columns.is_empty() {
        return Program::nothing();
    }
    let find = FirstRow {
        rows: &Expr::from(&rows.table),
        alias: &Ident::new("source"),
        columns: &columns,
        condition: &Expr::any(
            columns
                .iter()
                .filter_map(|column| write.columns.lacks(column)),
        ),
    }
    .to_string();
    let refusal = Refusal {
        kind: ErrorKind::NullKey,
        problem: "the row lacks a part of its key".into(),
        columns,
        remedy: "It would match NULL and store the default. Give it a value, or null".into(),
    };
    let step = refusal.step("refuse rows that lack their key", find);
    refusal.enforce(step, &rows.origins)
}

/// Refuses a NULL in the key, or says which key columns hold one where that makes the join cheaper.
fn null_keys<'a>(
    write: &LogicalWrite<'_>,
    rows: &'a UncheckedRows,
) -> Program<'a, Option<Vec<bool>>> {
    let key = &write.key.source;
    match write.key.nulls {
        None => {
            let refusal = Refusal {
                kind: ErrorKind::NullKey,
                problem: "the key has a NULL".into(),
                columns: key.clone(),
                remedy: message!(
                    "Fill it in, or say what it means with {} match or {} distinct",
                    OptionName::NullKeys,
                    OptionName::NullKeys
                ),
            };
            let step = refusal.step("refuse NULL in the key", first_with_null(&rows.table, key));
            refusal.enforce(step, &rows.origins).map(|()| None)
        }
        Some(NullKeys::Match) if !write.context.is_script => {
            let find = NullColumns {
                staging: &rows.table,
                columns: key,
            };
            let step = Step::new("see which key columns hold NULL", find, Effect::Probe);
            Program::query(step, None, |rows| Ok(Some(Row::only(rows)?.get(0)?)))
        }
        Some(_) => Program::ready(None),
    }
}

/// The query for the first of `rows` with a NULL in one of `columns`.
pub(super) fn first_with_null(rows: &TableName, columns: &[Ident]) -> String {
    let condition = &Expr::any(columns.iter().map(|column| Expr::from(column).is("NULL")));
    FirstRow {
        rows: &rows.into(),
        alias: &Ident::new("source"),
        columns,
        condition,
    }
    .to_string()
}

/// Refuses a repeated key, or says whether there may be one.
fn repeated_keys<'a>(write: &LogicalWrite<'_>, rows: &'a UncheckedRows) -> Program<'a, bool> {
    if matches!(write.rules.key, KeyRule::Groups | KeyRule::Selects) {
        return Program::ready(true);
    }
    let find = first_duplicate(write, &Expr::from(&rows.table));
    if write.on_duplicate() == Some(OnDuplicate::Fail) {
        let refusal = Refusal::repeated_key(write);
        let step = refusal.step("refuse duplicate keys", find);
        return refusal.enforce(step, &rows.origins).map(|()| false);
    }
    if write.context.is_script {
        return Program::ready(true);
    }
    Program::query(
        Step::new("look for duplicate keys", find, Effect::Probe),
        false,
        |rows| Ok(!rows.is_empty()),
    )
}

/// The query for two of `rows` that have the same key.
pub(super) fn first_duplicate(write: &LogicalWrite<'_>, rows: &Expr) -> String {
    Duplicate {
        staging: rows,
        key: &identity(write),
        condition: comparable(write).as_ref(),
    }
    .to_string()
}

/// Removes the rows that lose to a duplicate, and counts them.
pub(crate) fn deduplicate(
    write: &LogicalWrite<'_>,
    rows: &TableName,
    keys: &KeyFacts,
) -> Program<'static, u64> {
    if !keys.may_repeat || write.on_duplicate() != Some(OnDuplicate::Last) {
        return Program::ready(0);
    }
    let key = &write.key.source;
    let condition = comparable(write);
    let sql = Deduplicate {
        staging: rows,
        key: &identity(write),
        order: &write.order,
        condition: condition.as_ref(),
    };
    Program::count(
        Step::new(
            format!("keep one row for each ({})", listed(key)),
            sql,
            Effect::Scratch,
        ),
        0,
        Ok,
    )
}

/// What two duplicates are equal in, over the input's unqualified column names.
pub(super) fn identity(write: &LogicalWrite<'_>) -> Vec<Expr> {
    let Some(index) = &write.key.arbiter else {
        return write.key.source.iter().map(Expr::from).collect();
    };
    index.parts.iter().map(|part| part.value()).collect()
}

/// The rows that can be duplicates at all.
pub(super) fn comparable(write: &LogicalWrite<'_>) -> Option<Expr> {
    let nulls_differ = match &write.key.arbiter {
        // An expression may be NULL where no column is.
        Some(index) => !index.nulls_match,
        None => write.key.nulls == Some(NullKeys::Distinct),
    };
    let mut terms = Vec::from_iter(indexed(write));
    if nulls_differ {
        terms.extend(identity(write).iter().map(|part| part.is("NOT NULL")));
    }
    (!terms.is_empty()).then(|| Expr::all(terms))
}

/// The input rows that the key's index would hold, if it is partial.
pub(super) fn indexed(write: &LogicalWrite<'_>) -> Option<Expr> {
    let predicate = write.key.arbiter.as_ref()?.predicate()?;
    Some(stored::of_new_row(write, &predicate))
}

/// Whether the predicate reads a column that a matched row may not take from the input. Its
/// check must then wait for the table's lock.
pub(super) fn scope_reads_table(write: &LogicalWrite<'_>) -> bool {
    let reads_absent = |scope: &Expr| {
        let absent = stored::absent(write, scope);
        !absent.defaulted.is_empty() || !absent.altered.is_empty()
    };
    write.rules.matches_rows()
        && write.context.task == Task::Write
        && write.scope.as_ref().is_some_and(reads_absent)
}

/// Refuses the first of `rows` that lies outside `scope`.
pub(super) fn inside_scope<'a>(
    write: &LogicalWrite<'_>,
    scope: &Expr,
    rows: &Expr,
    in_plan: InPlan,
    origins: &'a RowOrigins,
) -> Program<'a, ()> {
    let sql = scope.to_string();
    let predicate = sql.trim();
    let refusal = Refusal {
        kind: ErrorKind::OutsidePredicate,
        problem: message!("the row does not satisfy {} {predicate}", OptionName::Where),
        columns: scope_columns(write, scope),
        remedy: "A later run could not replace it. Widen the predicate, or leave the row out"
            .into(),
    };
    let step = refusal.step(
        "refuse rows outside the predicate",
        first_outside(write, scope, rows),
    );
    refusal.enforce(step.in_plan(in_plan), origins)
}

/// The query for the first of `rows` that lies outside `scope`.
pub(super) fn first_outside(write: &LogicalWrite<'_>, scope: &Expr, rows: &Expr) -> String {
    let alias = &write.table().name.name;
    FirstRow {
        rows,
        alias,
        columns: &scope_columns(write, scope),
        condition: &scope.is("NOT TRUE"),
    }
    .to_string()
}

/// The columns to show of such a row: first those that the predicate reads.
fn scope_columns(write: &LogicalWrite<'_>, scope: &Expr) -> Vec<Ident> {
    let mentions = lexer::mentioned_in(&scope.to_string());
    let columns = write.table().columns.iter();
    let read: Vec<&Ident> = columns
        .filter(|column| mentions(column.name.as_str()))
        .map(|column| &column.name)
        .collect();
    let others = write
        .columns
        .stored
        .iter()
        .filter(|name| !read.contains(name));
    shown_columns(read.iter().copied().chain(others).cloned())
}
