//! What statements have done to the table.

use std::collections::BTreeMap;

use super::locked::LockedTable;
use super::program::Program;
use super::routing::Route;
use crate::report::{Change, PartitionValues, RowCounts, WrittenPartition};
use crate::request::mode::Action;
use crate::syntax::name::Ident;
use crate::table::PartitionTree;

/// A partition as reports and events name it: by its values, and by its upper bounds. Only those
/// tell a range with no lower bound from the DEFAULT partition.
pub(crate) type PartitionId = (PartitionValues, PartitionValues);

/// Each statement gives its own, and they add up to the write's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub rows: RowCounts,
    /// Of the updated rows, those that were closed because the input lacks their keys.
    pub closed: u64,
    /// Each written partition, and whether it is new.
    pub partitions: BTreeMap<PartitionId, bool>,
    /// Whether a statement was only listed, so that the counts leave out what it would do.
    pub is_partial: bool,
    /// The changed rows, if the load wants them.
    pub returned: Vec<Change>,
    /// What a person should know about them.
    pub warnings: Vec<String>,
    /// For columns that have a sequence, the furthest values among rows that are not staged.
    pub edges: Vec<(Ident, i64)>,
}

impl Changes {
    /// What a statement that a plan has not run is taken to have done.
    pub fn unknown() -> Self {
        Self {
            is_partial: true,
            ..Self::default()
        }
    }

    pub fn sum(parts: impl IntoIterator<Item = Self>) -> Self {
        parts.into_iter().fold(Self::default(), Self::plus)
    }

    pub fn plus(mut self, other: Self) -> Self {
        self.rows.inserted += other.rows.inserted;
        self.rows.updated += other.rows.updated;
        self.rows.deleted += other.rows.deleted;
        self.rows.unchanged += other.rows.unchanged;
        self.rows.skipped += other.rows.skipped;
        self.closed += other.closed;
        self.is_partial |= other.is_partial;
        self.returned.extend(other.returned);
        self.warnings.extend(other.warnings);
        self.edges.extend(other.edges);
        if self.partitions.is_empty() {
            self.partitions = other.partitions;
            return self;
        }
        for (partition, is_new) in other.partitions {
            *self.partitions.entry(partition).or_default() |= is_new;
        }
        self
    }

    /// Records that rows with these partition values were written in the leaf `node`.
    pub fn mark(&mut self, locked: &LockedTable, node: usize, values: &[Option<String>]) {
        self.mark_in(&locked.table.tree, node, values, locked.is_new(node));
    }

    /// Records that rows were written wherever these routes lead.
    pub fn mark_routes<'r>(
        &mut self,
        locked: &LockedTable,
        routes: impl IntoIterator<Item = &'r Route>,
    ) {
        for route in routes {
            for leaf in &route.nodes {
                self.mark(locked, *leaf, &route.values);
            }
        }
    }

    pub fn mark_in(
        &mut self,
        tree: &PartitionTree,
        node: usize,
        values: &[Option<String>],
        is_new: bool,
    ) {
        let partition = (tree.report(node, values), tree.ends(node));
        *self.partitions.entry(partition).or_default() |= is_new;
    }

    /// Whether a row got one of these actions, or may have.
    pub fn may_include(&self, actions: &[Action]) -> bool {
        let count = |action: &Action| match action {
            Action::Insert => self.rows.inserted,
            Action::Update => self.rows.updated,
            Action::Delete => self.rows.deleted,
            Action::Nothing => 0,
        };
        self.is_partial || actions.iter().any(|action| count(action) > 0)
    }

    pub fn written_partitions(&self) -> Vec<WrittenPartition> {
        let written = |((values, _), created): (&PartitionId, &bool)| WrittenPartition {
            values: values.clone(),
            created: *created,
        };
        self.partitions.iter().map(written).collect()
    }
}

impl<'a> Program<'a, Changes> {
    /// This and then `other`, with the changes of both.
    pub fn plus(self, other: Self) -> Self {
        self.zip(other).map(|(first, second)| first.plus(second))
    }
}
