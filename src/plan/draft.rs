//! A write under way: its intent, and what its steps have found and done so far.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Instant;

use super::aside::Side;
use super::intent::{Goal, Intent};
use super::refusals;
use crate::error::{Error, Result, Retry};
use crate::report::{PartitionValues, Report, RowCounts, Status, WrittenPartition};
use crate::request::mode::Action;
use crate::sql::Expr;
use crate::syntax::name::TableName;
use crate::table::{CatalogSnapshot, PartitionTree, Table};

#[derive(Clone)]
pub(crate) struct Draft<'a> {
    pub intent: &'a Intent<'a>,
    pub started: Instant,
    pub caution: Caution,
    /// Whether the table's lock was taken, exclusively, before the rows were staged.
    pub locked_early: bool,
    /// The table as other writers left it.
    pub lookup: CatalogSnapshot,
    /// The table as this write leaves it.
    pub table: Table,
    /// Whether the client sorts the rows into side tables as it reads them.
    pub sorts: bool,
    pub aside: Vec<Side>,
    /// The rows that went straight into partitions.
    pub copied: Vec<Side>,
    pub found: Findings,
    pub done: Done,
}

/// What earlier attempts have taught.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Caution {
    /// Keep other pgwright writers out.
    pub alone: bool,
    /// Keep every other writer out.
    pub lock_table: bool,
    /// Take no fast path.
    pub careful: bool,
    /// Let Citus use several connections to a worker.
    pub parallel: bool,
}

/// What the steps have learnt. Where one has not run, the later ones assume the worst.
#[derive(Clone, Debug, Default)]
pub(crate) struct Findings {
    /// For each key column, whether the input has a NULL in it.
    pub null_keys: Option<Vec<bool>>,
    pub duplicates: Option<bool>,
    /// Whether the client has seen that the staged keys all differ, and hold no NULL.
    pub plain_keys: bool,
    /// The staged rows that are left once duplicates are out.
    pub staged: u64,
    /// The table on the workers that the staged rows were copied to.
    pub shipped: Option<TableName>,
    /// The temporary table of the classified rows.
    pub changes: Option<TableName>,
    /// The partition values of the rows that are inserted or updated, if the rows were classified.
    pub arriving: Option<Expr>,
    /// For each clause, how many rows it takes.
    pub classes: Vec<u64>,
    /// How many input rows a MERGE acted on, where its counts do not say.
    pub acted: Option<u64>,
    pub scope_rows: Option<u64>,
    /// The staged rows' partition values, if the client read them.
    pub staged_values: Option<Vec<Vec<Option<String>>>>,
    /// Once it has been asked: what would miss rows that go aside, if anything.
    pub watcher: Option<Option<String>>,
    /// The partitions that can be exchanged, and why others cannot.
    pub swappable: BTreeSet<usize>,
    pub unswappable: BTreeMap<usize, String>,
    pub routes: Option<Vec<Route>>,
    /// Whether the routes must be found again, because the write has waited for other creators.
    pub rerouting: bool,
    /// The routes once each ends in leaves.
    pub arrivals: Option<Vec<Route>>,
    /// The position in the tree of the first partition that this write adds.
    pub first_new: Option<usize>,
    pub taken_names: HashSet<String>,
    /// Of the table and the one that it is a partition of, those that have subscribers.
    pub subscribed: Vec<String>,
}

/// Where some of the rows go.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    /// Leaves, or nodes that lack the child for these rows. Several where a hash decides.
    pub stops: Vec<usize>,
    /// For each of the tree's keys, the rows' value or one of their values.
    pub values: Vec<Option<String>>,
}

/// What the steps have done.
#[derive(Clone, Debug, Default)]
pub(crate) struct Done {
    pub rows: RowCounts,
    /// Each written partition's values and upper bounds, and whether it is new. Only the bounds tell a range
    /// with no lower bound from the DEFAULT partition.
    pub partitions: BTreeMap<(PartitionValues, PartitionValues), bool>,
    /// The tables that gained a partition, whose readers the commit must wait for.
    pub gate: BTreeSet<TableName>,
    /// The tables that are gone, so that no gate of an earlier write waits for them.
    pub dropped: Vec<TableName>,
    pub warnings: Vec<String>,
}

impl Findings {
    /// Whether rows may go aside.
    pub fn unwatched(&self) -> bool {
        self.watcher == Some(None)
    }
}

impl Done {
    pub fn report(&self, table: String, mode: &str) -> Report {
        let partitions = self
            .partitions
            .iter()
            .map(|((values, _), created)| WrittenPartition {
                values: values.clone(),
                created: *created,
            });
        Report {
            rows: self.rows,
            partitions: partitions.collect(),
            warnings: self.warnings.clone(),
            ..Report::new(table, mode)
        }
    }

    pub fn mark(
        &mut self,
        tree: &PartitionTree,
        node: usize,
        values: &[Option<String>],
        created: bool,
    ) {
        *self
            .partitions
            .entry((tree.report(node, values), tree.ends(node)))
            .or_default() |= created;
    }
}

impl Caution {
    pub fn learn(&mut self, retry: Retry) {
        self.lock_table |= retry == Retry::Stale || (retry == Retry::Alone && self.alone);
        self.alone |= matches!(retry, Retry::Alone | Retry::Stale);
        self.careful |= retry == Retry::Careful;
        self.parallel |= retry == Retry::Parallel;
    }
}

impl<'a> Draft<'a> {
    pub fn new(intent: &'a Intent<'a>, lookup: CatalogSnapshot) -> Self {
        let (caution, found, done) = Default::default();
        Self {
            intent,
            started: Instant::now(),
            caution,
            locked_early: false,
            sorts: false,
            aside: Vec::new(),
            copied: Vec::new(),
            lookup,
            table: intent.table().clone(),
            found,
            done,
        }
    }

    pub fn report(&self) -> Report {
        let load = self.intent.load;
        Report {
            status: if load.dry_run {
                Status::RolledBack
            } else {
                Status::Pending
            },
            run_id: load
                .run_id
                .clone()
                .filter(|_| self.intent.context.goal.writes()),
            ..self
                .done
                .report(self.table.name.plainly(), load.mode.name())
                .since(self.started)
        }
    }

    /// The table of input rows to join with the target.
    pub fn rows(&self) -> TableName {
        self.found
            .shipped
            .clone()
            .unwrap_or_else(|| self.intent.staging())
    }

    pub fn is_script(&self) -> bool {
        self.intent.context.goal == Goal::Script
    }

    /// Whether this write adds columns to a table that it keeps.
    pub fn adds_columns(&self) -> bool {
        !self.intent.fit.creates && !self.intent.fit.definitions.is_empty()
    }

    /// Takes the catalog as it is now that a lock is held.
    pub fn refresh(&mut self, now: CatalogSnapshot) -> Result<()> {
        let intent = self.intent;
        let same = match (&self.lookup.table, &now.table) {
            _ if self.lookup.name != now.name => false,
            _ if intent.reloads() && intent.load.target.recreate => true,
            (Some(was), Some(is)) => {
                (
                    was.tree.nodes[0].oid,
                    &was.columns,
                    &was.traits.unique,
                    was.traits.distribution.is_some(),
                ) == (
                    is.tree.nodes[0].oid,
                    &is.columns,
                    &is.traits.unique,
                    is.traits.distribution.is_some(),
                )
            }
            (was, is) => was.is_none() && is.is_none(),
        };
        if !same {
            let name = self.lookup.name.plainly();
            return Err(Error::conflict(
                Retry::Restage,
                format!("{name} was altered while the rows were read. Try again"),
            ));
        }
        refusals::check_target(intent.load, intent.context.goal, &now)?;
        if let Some(table) = &now.table {
            refusals::check_dependents(intent, table)?;
            if !intent.fit.creates {
                self.adopt(Table {
                    columns: intent.table().columns.clone(),
                    ..table.clone()
                })?;
            }
        }
        self.lookup = now;
        Ok(())
    }

    pub fn adopt(&mut self, mut table: Table) -> Result<()> {
        table.settle(&self.intent.levels)?;
        self.table = table;
        Ok(())
    }

    pub fn is_new(&self, node: usize) -> bool {
        self.intent.fit.creates || self.found.first_new.is_some_and(|first| node >= first)
    }

    /// Records that rows with these key `values` were written in the partition `node`.
    pub fn mark(&mut self, node: usize, values: &[Option<String>]) {
        let new = self.is_new(node);
        self.done.mark(&self.table.tree, node, values, new);
    }

    pub fn mark_arrivals(&mut self) {
        for Route { stops, values } in self.found.arrivals.clone().unwrap_or_default() {
            stops.into_iter().for_each(|leaf| self.mark(leaf, &values));
        }
    }

    /// Counts rows whose statement did not say where they lie. Inserted and updated ones went where
    /// the survey said; the planner accounts for the partitions of deleted ones.
    pub fn count(&mut self, action: Action, rows: u64) {
        self.done.rows.add(action, rows);
        match action {
            _ if rows == 0 => {}
            _ if !self.table.tree.is_partitioned() => self.mark(0, &[]),
            Action::Insert | Action::Update => self.mark_arrivals(),
            _ => {}
        }
    }
}
