//! Joins the staged rows with the table once, and keeps what each clause is to do in a table of changes.
//!
//! A change has the number of its clause, the input row's number, the target row's address and old
//! partition values, and the new values. Emulating BY SOURCE with a DELETE before or after a MERGE
//! would be wrong in either order, because each would see what the other did.

use super::checks::{PICK_ONE, duplicate_rule, shown};
use super::draft::Draft;
use super::merge::{self, Method};
use super::step::{Counted, Effect, Fact, Refusal, Step};
use super::{staging, tally};
use crate::error::{ErrorKind, Result};
use crate::request::mode::{Action, Case, OnDuplicate};
use crate::sql::{
    self, Analyze, Cardinality, Classified, Classify, Expr, KeepOneMatch, Merge, When,
};
use crate::syntax::name::{Ident, TableName};
use crate::table::Column;

/// In place of a clause's number: an input row that no clause takes, one that would change nothing,
/// and a target row that is left alone.
const SKIPPED: i32 = 0;
const UNCHANGED: i32 = -1;
const KEPT: i32 = -2;

const ADDRESS: [(&str, &str, &str); 3] = [
    ("pgwright_table", "oid", "tableoid"),
    ("pgwright_tid", "tid", "ctid"),
    ("pgwright_xmin", "xid", "xmin"),
];

/// Whether the changes are applied from their table, and not by a MERGE of the staged rows.
fn applied(draft: &Draft<'_>) -> bool {
    merge::method(draft) != Some(Method::Checked)
}

/// The columns that have a new value in the table of changes, with its name there.
pub(super) fn carried<'d>(draft: &'d Draft<'_>, applied: bool) -> Vec<(&'d Column, Ident)> {
    let placing = draft.table.partition_columns();
    let set = |column: &Column| {
        draft
            .intent
            .clauses
            .iter()
            .any(|clause| clause.sets(&column.name))
    };
    let columns = draft
        .table
        .columns
        .iter()
        .filter(|column| placing.contains(column) || (applied && set(column)));
    columns
        .zip(1..)
        .map(|(column, number)| (column, Ident::new(format!("pgwright_new{number}"))))
        .collect()
}

fn changes(draft: &Draft<'_>) -> (TableName, Vec<Expr>) {
    let ours = [("pgwright_clause", "integer"), ("pgwright_row", "bigint")]
        .into_iter()
        .chain(ADDRESS.map(|(name, ty, _)| (name, ty)));
    let old = draft
        .table
        .partition_columns()
        .into_iter()
        .enumerate()
        .map(|(at, column)| (column, tally::old_column(at)));
    // A row has no value for the columns that its clause leaves alone, and a domain might refuse NULL.
    let theirs = old
        .chain(carried(draft, applied(draft)))
        .map(|(column, name)| Expr::from(&name).then(&column.base_type_sql()));
    staging::named(
        "changes",
        ours.map(|(name, ty)| Expr::word(name).then(&Expr::word(ty)))
            .chain(theirs)
            .collect(),
    )
}

fn numbered<'d>(draft: &'d Draft<'_>) -> impl Iterator<Item = (i32, &'d When)> + Clone {
    (1..).zip(&draft.intent.clauses)
}

/// True for the changes whose clause does one of these.
pub(super) fn doing(draft: &Draft<'_>, actions: &[Action]) -> Expr {
    let numbers = numbered(draft).filter(|(_, clause)| actions.contains(&clause.action));
    Expr::word("pgwright_clause").one_of(numbers.map(|(number, _)| Expr::number(number)))
}

pub(super) fn classify(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    if merge::method(draft).is_none_or(|method| method == Method::Direct)
        || !draft.intent.context.goal.writes()
    {
        return Ok(Vec::new());
    }
    let (intent, table) = (draft.intent, changes(draft));
    let (changes, staging) = (&table.0, &intent.staging());
    let mut steps = vec![staging::create("make the table of changes", &table)];
    let ((on, joinable), twice) = (merge::matching(draft), merge::may_match_twice(draft));
    let counted = counted(draft);
    let joins = match (merge::has_case(draft, Case::NotMatchedBySource), joinable) {
        (false, _) => vec![("LEFT", counted)],
        (true, true) => vec![("FULL", counted)],
        (true, false) => vec![
            ("LEFT", counted.clone()),
            (
                "RIGHT",
                Expr::all([Expr::word("source.pgwright_row").is("NULL"), counted]),
            ),
        ],
    };
    let old = draft
        .table
        .partition_columns()
        .into_iter()
        .map(|column| Expr::field("target", &column.name));
    let new = |(column, _)| new_value(draft, column, &Expr::word("pgwright_clause"), false);
    let values: Vec<Expr> = old
        .chain(carried(draft, applied(draft)).into_iter().map(new))
        .collect();
    for (join, keep) in &joins {
        let (on, choice, values) = (&on, &choice(draft), &values[..]);
        let sql = |target: &Expr| {
            Classify {
                changes,
                staging,
                join,
                target,
                on,
                choice,
                values,
                keep,
            }
            .to_string()
        };
        let step = Step::new(
            "decide what happens to each row",
            sql(&addressed(draft, &(&draft.table.name).into())),
            Effect::Scratch,
        );
        steps.push(Step {
            rehearsal: as_if_ensured(draft).map(|rows| sql(&rows)),
            ..step
        });
    }
    if twice && duplicate_rule(intent) == Some(OnDuplicate::Last) {
        let keep = KeepOneMatch {
            changes,
            staging,
            order: &intent.order,
        };
        steps.push(Step::new(
            "keep one input row for each target row",
            keep,
            Effect::Scratch,
        ));
    } else if twice {
        steps.push(refuse_second_match(
            draft,
            changes,
            &["pgwright_table", "pgwright_tid"].map(Ident::new),
        ));
    }
    let columns = &["pgwright_clause", "pgwright_table", "pgwright_tid"].map(Ident::new);
    steps.push(Step::new(
        "gather statistics on the changes",
        Analyze {
            table: changes,
            columns,
        },
        Effect::Scratch,
    ));
    steps.push(count(draft, changes, Effect::Learn));
    if draft.table.tree.is_partitioned() {
        let old = tally::of_old(
            &draft.table,
            &changes.into(),
            "pgwright_table",
            &doing(draft, &[Action::Update, Action::Delete]),
        );
        steps.push(departures(old));
    }
    draft.found.arriving = Some(arriving(draft, changes, applied(draft)));
    draft.found.changes = Some(table.0);
    Ok(steps)
}

/// True for the changes that are kept: an unchanged row matters only as a second match.
pub(super) fn counted(draft: &Draft<'_>) -> Expr {
    let least = if merge::may_match_twice(draft) {
        UNCHANGED
    } else {
        SKIPPED
    };
    Expr::word("pgwright_clause").op(">=", Expr::number(least))
}

/// `address` is the columns of the changes that tell one target row from another.
pub(super) fn refuse_second_match(
    draft: &Draft<'_>,
    changes: &TableName,
    address: &[Ident],
) -> Step {
    let intent = draft.intent;
    let columns = shown(if intent.on.is_some() {
        intent.fit.stored.clone()
    } else {
        intent.key.source.clone()
    });
    let find = Cardinality {
        changes,
        staging: &intent.staging(),
        address,
        columns: &columns,
    }
    .to_string();
    let problem = format!(
        "two input rows match one row of {}",
        draft.table.name.plainly()
    );
    let refusal = Refusal {
        kind: ErrorKind::DuplicateKey,
        problem,
        columns,
        remedy: PICK_ONE.to_owned(),
    };
    Step::new(
        "refuse two matches of one row",
        find,
        Effect::Refuse(refusal),
    )
}

pub(super) fn count(draft: &Draft<'_>, changes: &TableName, effect: fn(Fact) -> Effect) -> Step {
    Step::new(
        "count the changes",
        Classified {
            changes,
            clauses: draft.intent.clauses.len(),
        },
        effect(Fact::Classes),
    )
}

pub(super) fn departures(tally: String) -> Step {
    Step::new(
        "find the partitions of the rows to change",
        tally,
        Effect::Review(Fact::Tally),
    )
}

/// The rows in scope, each with its address.
pub(super) fn addressed(draft: &Draft<'_>, rows: &Expr) -> Expr {
    let columns: Vec<Expr> = ADDRESS
        .iter()
        .map(|(name, _, system)| Expr::word(system).named(name))
        .chain([Expr::word("*")])
        .collect();
    sql::subquery(&columns, Some(rows), draft.intent.scope.as_ref())
}

/// The same as they would be after the DDL that a plan leaves undone, if there is any.
pub(super) fn as_if_ensured(draft: &Draft<'_>) -> Option<Expr> {
    let emptied = draft.intent.fit.creates || draft.intent.reloads();
    if !draft.intent.context.goal.rehearses() || !(emptied || draft.adds_columns()) {
        return None;
    }
    let old = draft.lookup.table.as_ref().filter(|_| !emptied);
    let address = ADDRESS.map(|(_, ty, system)| {
        if emptied {
            Expr::word("NULL").cast(ty).named(system)
        } else {
            Expr::word(system)
        }
    });
    let columns = draft.table.columns.iter().map(|column| {
        match old.and_then(|old| old.column(&column.name)) {
            Some(_) => Expr::from(&column.name),
            None => column.default().named(&column.name),
        }
    });
    let columns: Vec<Expr> = address.into_iter().chain(columns).collect();
    let rows = sql::subquery(
        &columns,
        old.map(|old| Expr::from(&old.name)).as_ref(),
        emptied.then(|| Expr::word("false")).as_ref(),
    );
    Some(addressed(draft, &rows.named(&draft.table.name.name)))
}

/// True for an input row that the join gave no target row.
pub(super) fn unmatched() -> Expr {
    Expr::word("target.pgwright_tid").is("NULL")
}

/// The number of the first clause that takes the row.
pub(super) fn choice(draft: &Draft<'_>) -> Expr {
    let of_case = |case: Case| {
        let (idle, same) = if case == Case::NotMatchedBySource {
            (KEPT, KEPT)
        } else {
            (SKIPPED, UNCHANGED)
        };
        let (mut branches, mut otherwise) = (Vec::new(), Expr::number(idle));
        for (number, clause) in numbered(draft).filter(|(_, clause)| clause.case == case) {
            let result = match clause.action {
                Action::Nothing => Expr::number(idle),
                Action::Update => Expr::case(
                    [(
                        merge::changes(&draft.table, &clause.set),
                        Expr::number(number),
                    )],
                    Expr::number(same),
                ),
                Action::Insert | Action::Delete => Expr::number(number),
            };
            match &clause.condition {
                Some(condition) => branches.push((condition.clone(), result)),
                None => otherwise = result,
            }
        }
        Expr::case(branches, otherwise)
    };
    let lone = [
        (unmatched(), Case::NotMatched),
        (
            Expr::word("source.pgwright_row").is("NULL"),
            Case::NotMatchedBySource,
        ),
    ];
    Expr::case(
        lone.map(|(test, case)| (test, of_case(case))),
        of_case(Case::Matched),
    )
}

/// What `column` holds once the clause numbered `chosen` has run. Unless it decides the partition, it is NULL where
/// the clause leaves it alone, except that an update `keeps` it.
pub(super) fn new_value(draft: &Draft<'_>, column: &Column, chosen: &Expr, keeps: bool) -> Expr {
    let places = draft.table.partition_columns().contains(&column);
    let values: Vec<(i32, Expr)> = numbered(draft)
        .filter_map(|(number, clause)| {
            let set = clause
                .set
                .iter()
                .find(|(name, _)| *name == column.name)
                .map(|(_, value)| value.clone());
            let kept = match clause.action {
                Action::Insert if places => Some(column.default()),
                Action::Update if places || keeps => Some(Expr::field("target", &column.name)),
                _ => None,
            };
            Some((number, set.or(kept)?))
        })
        .collect();
    let copied = Expr::field("source", &column.name);
    if !values.is_empty() && values.iter().all(|(_, value)| *value == copied) {
        return copied;
    }
    let taken_by = |(number, value)| (chosen.op("=", Expr::number(number)), value);
    Expr::case(values.into_iter().map(taken_by), Expr::word("NULL"))
}

/// The partition values of the rows that are inserted or updated.
pub(super) fn arriving(draft: &Draft<'_>, changes: &TableName, applied: bool) -> Expr {
    let columns: Vec<Expr> = carried(draft, applied)
        .iter()
        .map(|(column, name)| Expr::from(name).named(&column.name))
        .collect();
    sql::subquery(
        &columns,
        Some(&changes.into()),
        Some(&doing(draft, &[Action::Insert, Action::Update])),
    )
}

/// The MERGE that carries out the changes of one action, or of all. `None` if no clause has any.
pub(super) fn apply(draft: &Draft<'_>, only: Option<Action>) -> Option<Step> {
    let actions = only.map_or(
        vec![Action::Delete, Action::Update, Action::Insert],
        |action| vec![action],
    );
    let carried = carried(draft, true);
    let value = |name: &Ident| {
        carried
            .iter()
            .find(|(column, _)| column.name == *name)
            .map(|(_, new)| (name.clone(), Expr::field("source", new)))
    };
    let acts = |clause: &When| {
        actions.contains(&clause.action)
            && (clause.action == Action::Delete || !clause.set.is_empty())
    };
    let clauses: Vec<When> = numbered(draft)
        .filter(|(_, clause)| acts(clause))
        .map(|(number, clause)| When {
            case: if clause.action == Action::Insert {
                Case::NotMatched
            } else {
                Case::Matched
            },
            action: clause.action,
            condition: Some(Expr::word("source.pgwright_clause").op("=", Expr::number(number))),
            set: clause
                .set
                .iter()
                .filter_map(|(name, _)| value(name))
                .collect(),
        })
        .collect();
    // A row that someone else has changed since has another address, and the count gives that away.
    let same_row = Expr::all(ADDRESS.map(|(name, _, system)| {
        Expr::field("target", system).op("=", Expr::field("source", name))
    }));
    let on = &if only == Some(Action::Insert) {
        Expr::word("false")
    } else {
        same_row
    };
    let rows = &sql::subquery(
        &[Expr::word("*")],
        Some(&(&changes(draft).0).into()),
        Some(&doing(draft, &actions)),
    );
    let merge = Merge {
        table: &draft.table.name,
        rows,
        on,
        clauses: &clauses,
        overriding: draft.intent.overriding(),
    };
    let purpose = only.map_or("apply the changes".to_owned(), |action| {
        format!("apply the {}s", action.verb().to_lowercase())
    });
    (!clauses.is_empty())
        .then(|| Step::new(purpose, merge, Effect::Write(Counted::Classified(only))))
}
