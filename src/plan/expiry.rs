//! Finds the partitions that lie wholly before a time, and the steps that remove them.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::changes::Changes;
use super::locks;
use super::partners::Partners;
use super::step::{Effect, Step};
use super::table_locks::TableLocks;
use crate::error::{Error, Result};
use crate::request::expiry::{Cut, Expiry};
use crate::source::encode::datetime::Moment;
use crate::sql::{Bound, Datum, Detach, DropLayout, DropTable, LockMode};
use crate::syntax::name::{TableName, listed};
use crate::table::axis::Axis;
use crate::table::calendar::first_instant;
use crate::table::{CatalogSnapshot, Key, PartitionStrategy, Table};

const DAY: i128 = 86_400_000_000;
/// From 1970, where an [`Axis`] counts from, to 2000, where a [`Moment`] does.
const YEAR_2000: i128 = 10_957 * DAY;

pub(crate) struct Expired<'a> {
    expiry: &'a Expiry,
    table: Table,
    /// The positions in the tree of the partitions to remove. None lies beneath another.
    nodes: Vec<usize>,
}

impl<'a> Expired<'a> {
    pub fn find(expiry: &'a Expiry, catalog: &CatalogSnapshot, now: DateTime<Utc>) -> Result<Self> {
        let mut table = expirable(catalog)?.clone();
        table.settle(&[])?;
        let tree = &table.tree;
        if !tree.keys.iter().any(|key| time_axis(key).is_some()) {
            return Err(Error::unsupported(format!(
                "{} has no level of partitions on a single date or time column, so none can expire. Delete \
                 its old rows with mode delete",
                table.name.plainly()
            )));
        }
        // An unreadable time is an error even where there is no partition to judge.
        cut(expiry, &table, 0, now)?;
        let mut nodes = Vec::new();
        let mut open = vec![0];
        while let Some(parent) = open.pop() {
            let children = &tree.nodes[parent].children;
            let key = tree.nodes[parent].key.map(|key| &tree.keys[key]);
            let Some(axis) = key.and_then(time_axis) else {
                open.extend(children);
                continue;
            };
            let cut = cut(expiry, &table, parent, now)?;
            let is_old = |child: &&usize| ends_by(&tree.nodes[**child].bound, axis, cut);
            nodes.extend(children.iter().filter(is_old));
        }
        Ok(Self {
            expiry,
            table,
            nodes,
        })
    }

    pub fn names(&self) -> Vec<TableName> {
        let name = |node: &usize| self.table.tree.nodes[*node].name.clone();
        self.nodes.iter().map(name).collect()
    }

    /// The same with the partitions beneath them.
    pub fn all_names(&self) -> Vec<TableName> {
        let nodes = self.table.tree.nodes.iter().enumerate();
        let gone = nodes.filter(|(at, _)| self.includes(*at));
        gone.map(|(_, node)| node.name.clone()).collect()
    }

    /// The partitions as reports and events name them.
    pub fn changes(&self) -> Changes {
        let tree = &self.table.tree;
        let mut changes = Changes::default();
        let mut unnamed = BTreeSet::from_iter(self.nodes.iter().copied());
        for (leaf, values) in tree.bounded_places() {
            if let Some(top) = self.top_of(leaf) {
                unnamed.remove(&top);
                changes.mark_in(tree, leaf, &values, false);
            }
        }
        for node in unnamed {
            changes.mark_in(tree, node, &[], false);
        }
        changes
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.expiry.detach && !self.nodes.is_empty() {
            let names = listed(self.names().iter().map(TableName::plainly));
            warnings.push(format!(
                "the rows are kept, in tables of their own: {names}"
            ));
        }
        let nodes = self.table.tree.nodes.iter().enumerate();
        let mut ranges = nodes
            .filter(|(_, node)| matches!(node.bound, Bound::Range(..)))
            .peekable();
        if self.table.recorded.is_none()
            && ranges.peek().is_some()
            && ranges.all(|(at, _)| self.includes(at))
        {
            warnings.push(
                "no range is left to show the step of new partitions, so the next write needs --partition-by"
                    .to_owned(),
            );
        }
        warnings
    }

    /// Whether the partitions are detached, which locks the tables that share a foreign key.
    pub fn detaches(&self) -> bool {
        // A foreign key would keep DROP from going on. DETACH sees whether any row refers to them.
        self.expiry.detach || !self.table.traits.referrers.is_empty()
    }

    /// The gate comes first, since Postgres would wait for its locks in the readers' way.
    pub fn remove(&self, partners: &Partners) -> Vec<Step> {
        let tree = &self.table.tree;
        let parent_of = |node: usize| &tree.nodes[tree.nodes[node].parent.unwrap_or_default()];
        let mut gated = vec![self.table.name.clone()];
        for node in &self.nodes {
            let parent = parent_of(*node);
            let defaults = parent.children.iter().map(|child| &tree.nodes[*child]);
            let defaults = defaults.filter(|child| child.bound == Bound::Default);
            for table in [parent].into_iter().chain(defaults) {
                if !gated.contains(&table.name) {
                    gated.push(table.name.clone());
                }
            }
        }
        gated.extend(self.all_names());
        let partner_mode = if self.table.traits.referrers.is_empty() {
            LockMode::ShareRowExclusive
        } else {
            LockMode::AccessExclusive
        };
        let gate = TableLocks::new(gated, LockMode::AccessExclusive)
            .with_partners(&partners.lockable, partner_mode);
        let mut steps = vec![
            locks::reserve(&gate),
            locks::in_tries("wait for open readers", gate),
        ];
        for node in &self.nodes {
            let table = &tree.nodes[*node].name;
            let mut define = |purpose: &str, sql: String| {
                steps.push(Step::new(purpose, sql, Effect::Define));
            };
            if self.detaches() {
                let parent = &parent_of(*node).name;
                define("detach a partition", Detach { parent, table }.to_string());
            }
            if self.expiry.detach {
                define(
                    "forget its table's layout",
                    DropLayout { table }.to_string(),
                );
            } else {
                define("drop a partition", DropTable { table }.to_string());
            }
        }
        steps
    }

    fn includes(&self, node: usize) -> bool {
        self.top_of(node).is_some()
    }

    /// The partition to remove that is this node, or lies above it.
    fn top_of(&self, node: usize) -> Option<usize> {
        let parent = |node: &usize| self.table.tree.nodes[*node].parent;
        std::iter::successors(Some(node), parent).find(|node| self.nodes.contains(node))
    }
}

fn expirable(catalog: &CatalogSnapshot) -> Result<&Table> {
    let name = catalog.name.plainly();
    let fault = match &catalog.table {
        None => format!("there is no table {name}. Check the name and the database"),
        Some(table) if table.traits.distribution.is_some() => {
            format!("Citus manages {name}. Use its own drop_old_time_partitions")
        }
        Some(table) => match &table.traits.root {
            Some(root) => format!("{name} is a partition. Expire {}", root.plainly()),
            None => return Ok(table),
        },
    };
    Err(Error::unsupported(fault))
}

fn time_axis(key: &Key) -> Option<Axis> {
    match &key.parts[..] {
        [only] if key.strategy != PartitionStrategy::Hash => {
            only.axis.filter(|axis| *axis != Axis::Number)
        }
        _ => None,
    }
}

/// Where the cut lies for the children of `parent`.
fn cut(expiry: &Expiry, table: &Table, parent: usize, now: DateTime<Utc>) -> Result<i128> {
    let text = match &expiry.cut {
        Cut::OlderThan(age) => {
            return Ok(i128::from(now.timestamp_micros()) - age.as_micros().cast_signed());
        }
        Cut::Before(text) => text,
    };
    let point = Moment::parse(text.trim()).and_then(|moment| {
        let point = YEAR_2000 + i128::from(moment.utc());
        let calendar = table.tree.stated_growth(parent).calendar();
        let Some(calendar) = calendar.filter(|_| moment.offset.is_none()) else {
            return Some(point);
        };
        let local = DateTime::from_timestamp_micros(point.try_into().ok()?)?.naive_utc();
        first_instant(calendar.zone, local)
    });
    point.ok_or_else(|| {
        Error::invalid_options(format!(
            "{text:?} is no ISO date or time. Write it like 2026-01-31 or 2026-01-31 13:45+01"
        ))
    })
}

/// Whether all that a bound takes lies before the cut. A date lasts until its end.
fn ends_by(bound: &Bound, axis: Axis, cut: i128) -> bool {
    let lasts = if axis == Axis::Date { DAY } else { 1 };
    let is_over = |value: &Datum| {
        axis.position(value)
            .is_some_and(|start| start <= cut - lasts)
    };
    match bound {
        Bound::List(values) => values.iter().all(is_over),
        Bound::Range(_, to) => axis.position(&to[0]).is_some_and(|end| end <= cut),
        Bound::Hash { .. } | Bound::Default => false,
    }
}
