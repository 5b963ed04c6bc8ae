//! The [checks](crate::plan::checks) for bound rows. The client makes those that it can, and the
//! write assumes that the rest will pass. If one fails, the rows are staged, to say what is wrong.

use super::parameters::Values;
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::staging::{Counterpart, StagedRows};
use crate::plan::step::{Effect, Step};
use crate::plan::{checks, stored};
use crate::request::mode::OnDuplicate;
use crate::sql::Expr;
use crate::syntax::name::{Ident, TableName};

/// What the client has seen of the rows.
pub(crate) struct Seen {
    pub origins: RowOrigins,
    pub read: u64,
    /// How many are left if those whose keys have the same bytes count as one.
    pub distinct: u64,
    /// For each key column, whether it holds a NULL.
    pub has_null: Vec<bool>,
}

#[derive(askama::Template)]
#[template(path = "bound/deduplicate.sql")]
struct Deduplicated<'a> {
    rows: &'a Expr,
    columns: Vec<Ident>,
    identity: Vec<Expr>,
    order: &'a [Expr],
    comparable: Option<Expr>,
}

#[derive(askama::Template)]
#[template(path = "bound/other_count.sql")]
struct OtherCount<'a> {
    rows: &'a Expr,
    count: Expr,
}

/// The `rows` without their duplicates, and the steps that find a row if an assumption is wrong.
/// `None` if the write is seen to fail.
pub(crate) fn check(
    write: &LogicalWrite<'_>,
    rows: &Expr,
    seen: Seen,
    values: &mut Values,
) -> Option<(StagedRows, Vec<Step>)> {
    let has_key = !checks::identity(write).is_empty();
    let rule = write.on_duplicate().filter(|_| has_key);
    let repeats = seen.distinct < seen.read;
    let refuses_null = write.key.nulls.is_none() || !checks::defaulted_keys(write).is_empty();
    let has_refused_null = refuses_null && seen.has_null.contains(&true);
    if has_refused_null || (repeats && rule == Some(OnDuplicate::Fail)) {
        return None;
    }

    let mut steps = Vec::new();
    if let Some(scope) = write
        .scope
        .as_ref()
        .filter(|_| !checks::scope_reads_table(write))
    {
        let find = checks::first_outside(write, scope, &stored::inserted(write, rows, scope));
        steps.push(assumption("every row satisfies the predicate", find));
    }
    // Different bytes may be one key, as 1.0 and 1.00 are.
    let is_sure = write.bytewise_key().is_some();
    if rule.is_some() && !is_sure {
        let find = OtherCount {
            rows: &deduplicated(write, rows),
            count: values.bind(&seen.distinct.to_string(), "int8"),
        };
        steps.push(assumption("equal keys are spelt alike", find));
    }
    let (rows, count) = if repeats && rule.is_some() {
        (deduplicated(write, rows), seen.distinct)
    } else {
        (rows.clone(), seen.read)
    };
    let staged = StagedRows {
        rejected: None,
        table: TableName::temporary("pgwright_never_made"),
        origins: seen.origins,
        count,
        skipped: seen.read - count,
        read: Some(seen.read),
        has_null: Some(seen.has_null),
        may_repeat_keys: repeats || !is_sure,
        counterpart: Counterpart::Scope,
        bound: Some(rows),
    };
    Some((staged, steps))
}

fn assumption(what: &str, find: impl ToString) -> Step {
    let purpose = format!("see that {what}");
    Step::new(purpose, find.to_string(), Effect::Probe).expecting_no_row()
}

fn deduplicated(write: &LogicalWrite<'_>, rows: &Expr) -> Expr {
    let rows = Deduplicated {
        rows,
        columns: write.columns.input_names(),
        identity: checks::identity(write),
        order: &write.order,
        comparable: checks::comparable(write),
    };
    Expr::trusted(rows.to_string())
}
