//! Lets a write that replaces a few groups of rows lock just those, and share the table.
//!
//! Two such writes are apart only if the same columns mark their groups. So each leaves shared locks
//! that tell its columns, and then looks whether anyone has left others. Of two that differ, at
//! least one sees that, and starts over with the table to itself.

use postgres_types::Type;

use super::parameters::Values;
use crate::plan::context::TransactionOwner;
use crate::plan::locks;
use crate::plan::logical::LogicalWrite;
use crate::plan::rules::Deletes;
use crate::plan::step::{Effect, Step};
use crate::request::predicate::Condition;
use crate::sql::{self, Expr};
use crate::syntax::name::Ident;
use crate::table::{Column, Table};

/// As many locks as Postgres sets aside for a transaction by default.
const MOST_GROUPS: u64 = 64;
const MOST_COLUMNS: usize = 4;

#[derive(askama::Template)]
#[template(path = "bound/lock_groups.sql")]
struct LockGroups<'a> {
    marks: Vec<i64>,
    class: i32,
    table: Expr,
    columns: &'a [&'a Ident],
    groups: &'a Expr,
}

#[derive(askama::Template)]
#[template(path = "bound/other_groups.sql")]
struct OtherGroups {
    marks: Vec<i64>,
}

/// The steps that lock the groups, after the table's shared lock. `None` if the write must lock as
/// its mode says. The `rows` have so many `distinct` keys.
pub(crate) fn lock(
    write: &LogicalWrite<'_>,
    rows: &Expr,
    distinct: u64,
    values: &mut Values,
) -> Option<Vec<Step>> {
    let table = write.table();
    // Two transactions that each replace several groups can deadlock, where they would queue for
    // the table. Only `is_in` asks for that.
    let is_alone = write.context.owner == TransactionOwner::Write;
    let (columns, groups) = match write.rules.deletes {
        Deletes::Groups if is_alone && distinct <= MOST_GROUPS => {
            let columns = write
                .key
                .target
                .iter()
                .filter_map(|name| table.column(name));
            (columns.collect(), rows.clone())
        }
        Deletes::Scope => {
            let scope = &write.load.mode.scope.as_ref()?.0;
            of_predicate(table, scope, is_alone, values)?
        }
        _ => return None,
    };
    let columns: Vec<&Column> = columns;
    let can_hash =
        |column: &&Column| column.equal_means_identical() || *column.ty.base() == Type::NUMERIC;
    // A trigger may move a row into a group that is not locked.
    if !(1..=MOST_COLUMNS).contains(&columns.len())
        || !columns.iter().all(can_hash)
        || table.traits.row_triggers
    {
        return None;
    }
    Some(steps(table, &columns, &groups))
}

/// The columns that the predicate ties to a few values, and a subquery of those values.
fn of_predicate<'t>(
    table: &'t Table,
    predicate: &Condition,
    is_alone: bool,
    values: &mut Values,
) -> Option<(Vec<&'t Column>, Expr)> {
    let terms = match predicate {
        Condition::All(terms) => terms,
        only => std::slice::from_ref(only),
    };
    let mut tied: Vec<(&Column, &[String])> = Vec::new();
    let mut lists = 0;
    for term in terms {
        match term {
            Condition::Compare {
                column,
                operator: "=",
                value,
            } => {
                tied.push((table.find(column)?, std::slice::from_ref(value)));
            }
            Condition::In { column, values } if values.len() as u64 <= MOST_GROUPS => {
                lists += 1;
                tied.push((table.find(column)?, values));
            }
            Condition::Compare { .. } | Condition::Null(_) => {}
            _ => return None,
        }
    }
    if lists > 1 || (lists == 0 && !is_alone) {
        return None;
    }
    let mut columns = Vec::new();
    let mut selected = Vec::new();
    for (column, given) in tied {
        if columns.contains(&column) {
            return None;
        }
        let ty = &column.traits.bare_name;
        let bound: Vec<Expr> = given.iter().map(|value| values.bind(value, ty)).collect();
        let value = match &bound[..] {
            [only] => only.clone(),
            _ => Expr::call("unnest", [Expr::array(bound).cast(&format!("{ty}[]"))]),
        };
        columns.push(column);
        selected.push(value.named(&column.name));
    }
    Some((columns, sql::subquery(&selected, None, None)))
}

fn steps(table: &Table, columns: &[&Column], groups: &Expr) -> Vec<Step> {
    let name = table.lock_name().plainly();
    let mut names: Vec<&Ident> = columns.iter().map(|column| &column.name).collect();
    names.sort();
    let of_column = |column: &Ident| locks::key("groups by", &format!("{name} {column}"));
    let of_count = |count: usize| locks::key("groups of", &format!("{name} {count}"));

    // Another set of columns has another size, or a column that this one lacks.
    let own = names.iter().map(|name| of_column(name));
    let all = table.columns.iter().map(|column| &column.name);
    let other_columns = all.filter(|name| !names.contains(name)).map(of_column);
    let other_counts = (1..=MOST_COLUMNS).filter(|count| *count != names.len());
    let lock = LockGroups {
        marks: own.chain([of_count(names.len())]).collect(),
        class: locks::GROUP_CLASS,
        table: Expr::literal(&name),
        columns: &names,
        groups,
    };
    let look = OtherGroups {
        marks: other_columns.chain(other_counts.map(of_count)).collect(),
    };
    vec![
        Step::new("lock the groups to replace", lock, Effect::Lock(None)),
        // It looks by trying locks, so it can be sent in one statement with them.
        Step::new(
            "see that nobody replaces groups by other columns",
            look,
            Effect::Lock(None),
        )
        .expecting_no_row(),
    ]
}
