//! Leaves out the input rows that the table has already, so that the server sees only what differs.
//!
//! The client reads the table's rows back, and pairs them with the input's by their bytes. Equal
//! bytes mean an unchanged row. Different bytes do not mean a different key, as `1.0` and `1.00`
//! show. So the other input rows are staged as usual, and the keys of the table's other rows, the
//! *leftovers*, go to the server too. Only a leftover can be missing from the input.

use super::limits;
use crate::driver::Row;
use crate::plan::checks;
use crate::plan::context::TransactionOwner;
use crate::plan::dml::prune;
use crate::plan::failure::{Escalation, Failure};
use crate::plan::locked::{LockedTable, Sharing};
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::Reason;
use crate::plan::program::Program;
use crate::plan::routing::Route;
use crate::plan::staging::TemporaryTable;
use crate::plan::step::{Effect, Step};
use crate::request::bulk::Bulk;
use crate::request::mode::Case;
use crate::sql::{self, CopyIn, Expr, Truncate};
use crate::syntax::name::TableName;
use crate::table::Column;

/// Comparing a row costs about a tenth of what the server spends on a staged one. It is tried if at
/// least one row in so many is seen to be identical.
const ROWS_FOR_ONE_IDENTICAL: u64 = 4;
/// What a row takes in a table beyond its values, about.
pub(crate) const ROW_OVERHEAD: u64 = 24;

#[derive(askama::Template)]
#[template(path = "compare/sample.sql")]
struct Sample<'a> {
    keys: &'a TableName,
    columns: &'a [Expr],
    rows: &'a Expr,
    same_key: &'a Expr,
}

#[derive(askama::Template)]
#[template(path = "compare/read_back.sql")]
struct ReadBack<'a> {
    columns: &'a [Expr],
    rows: &'a Expr,
    locks: bool,
}

#[derive(askama::Template)]
#[template(path = "compare/sizes.sql")]
struct Sizes<'a> {
    leaves: &'a [u32],
}

#[derive(askama::Template)]
#[template(path = "compare/second_matches.sql")]
struct SecondMatches<'a> {
    staging: &'a TableName,
    leftovers: &'a TableName,
    rows: &'a Expr,
    same_key: &'a Expr,
}

/// Whether the write does nothing at all with an input row that equals its match.
pub(crate) fn is_possible(write: &LogicalWrite<'_>, escalation: &Escalation) -> bool {
    let has_old_rows = !write.creates() && !write.reloads && !write.adds_columns();
    // To lock a row that has changed since such a snapshot is an error.
    let keeps_snapshot = TransactionOwner::Caller {
        fixed_snapshot: true,
    };
    escalation.no_bulk.is_none()
        && limits::switched_off(write).is_none()
        && has_old_rows
        && !write.asks_for_swap()
        && write.context.owner != keeps_snapshot
        && write.stores_rows_as_given()
        && write.key.arbiter.is_none()
        && !write.key.pairs_different_columns()
        && write.key.finds_one_row_in(write.table())
}

/// Whether it pays to go on, when so many of these `rows` are `identical`.
pub(crate) fn pays(write: &LogicalWrite<'_>, identical: u64, rows: u64) -> bool {
    let is_forced = write.context.bulk == Bulk::Always;
    is_forced || (identical > 0 && identical * ROWS_FOR_ONE_IDENTICAL >= rows)
}

/// Whether the mode's statements would read all rows in scope, whatever the input.
pub(crate) fn reads_whole_scope(write: &LogicalWrite<'_>) -> bool {
    write.has_case(Case::NotMatchedBySource) && prune::to_missing_clauses(write).is_none()
}

/// Of these routes, each with the bytes that its rows would take in a table, those that cover at
/// least half of their partitions. Other partitions are not worth reading.
pub(crate) fn covering<'a>(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
    mut routes: Vec<(Route, u64)>,
) -> Program<'a, Vec<Route>> {
    let tree = &locked.table.tree;
    routes.retain(|(route, _)| !route.lacks_partition(tree));
    routes.sort_by(|(one, _), (other, _)| one.nodes.cmp(&other.nodes));
    let mut groups: Vec<Vec<(Route, u64)>> = Vec::new();
    let mut leaves = Vec::new();
    for group in routes.chunk_by(|(one, _), (other, _)| one.nodes == other.nodes) {
        leaves.extend(group[0].0.nodes.iter().map(|leaf| tree.nodes[*leaf].oid));
        groups.push(group.to_vec());
    }
    let is_forced = write.context.bulk == Bulk::Always;
    let purpose = "see which partitions the input covers";
    let step = Step::new(purpose, Sizes { leaves: &leaves }, Effect::Probe);
    Program::query(step, Vec::new(), move |sizes| {
        let mut sizes = sizes.iter();
        let mut covering = Vec::new();
        for group in groups {
            let mut stored = 0;
            for size in sizes.by_ref().take(group[0].0.nodes.len()) {
                stored += size
                    .get::<Option<i64>>(0)?
                    .unwrap_or_default()
                    .unsigned_abs();
            }
            let given: u64 = group.iter().map(|(_, bytes)| bytes).sum();
            if 2 * given >= stored || is_forced {
                covering.extend(group.into_iter().map(|(route, _)| route));
            }
        }
        Ok(covering)
    })
}

/// The statements of one comparison.
pub(crate) struct Comparison<'a> {
    write: &'a LogicalWrite<'a>,
    locked: &'a LockedTable,
    /// It holds the keys of a sample first, and then those of the leftovers.
    keys: TemporaryTable,
    /// The positions of the key's columns in a row.
    pub key_positions: Vec<usize>,
}

impl<'a> Comparison<'a> {
    pub fn new(write: &'a LogicalWrite<'a>, locked: &'a LockedTable) -> Self {
        let input = write.columns.input.iter().enumerate();
        let (key_positions, key): (Vec<usize>, Vec<&Column>) = input
            .filter(|(_, column)| write.key.source.contains(&column.name))
            .unzip();
        let definition = |column: &Column| Expr::from(&column.name).then(&column.base_type_sql());
        Self {
            write,
            locked,
            keys: TemporaryTable::new("keys", key.into_iter().map(definition).collect()),
            key_positions,
        }
    }

    pub fn create_table(&self) -> Step {
        self.keys.create("make a table for the keys to compare")
    }

    pub fn copy_keys(&self, purpose: &str) -> Step {
        let copy = CopyIn {
            table: &self.keys.name,
            columns: &[],
            binary: true,
            freeze: false,
            condition: None,
        };
        Step::new(purpose, copy, Effect::Scratch)
    }

    /// Also goes first, since an earlier write of the transaction may have used the table.
    pub fn empty_table(&self) -> Step {
        let table = &self.keys.name;
        let purpose = "empty the table of keys";
        Step::new(purpose, Truncate { table }, Effect::Scratch)
    }

    /// The COPY that gives the rows with the sample's keys, which lie on these `routes`.
    pub fn read_sample(&self, routes: &[Route]) -> Step {
        let sql = Sample {
            keys: &self.keys.name,
            columns: &self.columns(),
            rows: &self.rows(Some(routes)),
            same_key: &self.same_key(),
        };
        Step::new("read the table's rows with those keys", sql, Effect::Probe)
    }

    /// The COPY that gives the table's `rows`, and locks them if it `may_lock`.
    ///
    /// ON CONFLICT locks a row that it leaves unchanged, so that writers who share the table end as
    /// if they had taken turns. A row that someone else has locked is not read, and so is staged.
    pub fn read_back(&self, rows: &Expr, may_lock: bool) -> Step {
        let is_shared = self.locked.lock.sharing != Sharing::Exclusive;
        let update = self.write.update();
        let updates = update.is_some_and(|update| !update.set.is_empty());
        let sql = ReadBack {
            columns: &self.columns(),
            rows,
            locks: may_lock && is_shared && updates,
        };
        let purpose = "read the table's rows, to leave out those that the input repeats";
        Step::new(purpose, sql, Effect::Probe)
    }

    /// The rows in scope, as a relation. With `routes`, at least those that lie there.
    pub fn rows(&self, routes: Option<&[Route]>) -> Expr {
        let table = &self.locked.table;
        let mut rows = Expr::from(&table.name);
        let all = [Expr::word("*")];
        if let Some(scope) = &self.write.scope {
            rows = sql::subquery(&all, Some(&rows), Some(scope));
        }
        match routes.and_then(|routes| prune::matching_routes(self.write, table, routes)) {
            Some(pruned) => sql::subquery(&all, Some(&rows.named("target")), Some(&pruned)),
            None => rows,
        }
    }

    /// Falls back if a staged row shares its key with one that was left out. Only the staging table
    /// can say which of the two wins. `rows` are those that were read back.
    pub fn no_second_match(&self, staging: &TableName, rows: &Expr) -> Program<'static, ()> {
        let table = &self.keys.name;
        let sql = SecondMatches {
            staging,
            leftovers: table,
            rows,
            same_key: &self.same_key(),
        };
        let purpose = "see that no staged row has the key of one that was left out";
        let step = Step::new(purpose, sql, Effect::Probe);
        let check = Program::query(step, (), |rows| match Row::only(rows)?.count(0)? {
            0 => Ok(()),
            _ => Err(Failure::FallBack(Reason::new(
                "the input repeats a key, or another session is writing one of its rows",
            ))),
        });
        Program::from(checks::analyze(self.write, table)).then(check)
    }

    /// True if the row `target` is a leftover.
    pub fn is_leftover(&self) -> Expr {
        let keys = Expr::from(&self.keys.name).named("source");
        Expr::word("EXISTS").then(&sql::subquery(&[], Some(&keys), Some(&self.same_key())))
    }

    fn columns(&self) -> Vec<Expr> {
        let input = self.write.columns.input.iter();
        input
            .map(|column| Expr::field("target", &column.name))
            .collect()
    }

    /// A row with NULL in its key is neither left out nor a leftover.
    fn same_key(&self) -> Expr {
        let key = &self.write.key;
        let has_null = vec![false; key.target.len()];
        key.matching(&self.write.columns, Some(&has_null)).condition
    }
}
