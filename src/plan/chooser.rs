//! Picks the method for each partition, and knows why it passes over the faster ones.
//!
//! It starts with every method open, and collects reasons against them as the write learns more:
//! from the load and the table's shape, from how the rows arrive, from the catalog under the lock,
//! and from the routes.

use std::collections::BTreeSet;

use super::bulk::observers::{Observers, Shortcut};
use super::bulk::swappable::Unswappable;
use super::bulk::{comparison, limits, numbers};
use super::delivery::{self, Delivery};
use super::failure::Escalation;
use super::locked::LockedTable;
use super::logical::LogicalWrite;
use super::obstacles::{Obstacles, Reason};
use super::routing::Route;
use super::rules::Deletes;
use crate::report::Method;
use crate::sql::Bound;
use crate::table::PartitionTree;

/// Moving rows to a load table reads all the staged rows, so it pays only for a few.
const MOST_MOVES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Choice {
    pub method: Method,
    /// What ruled out a faster one.
    pub why: Option<Reason>,
}

/// How freely streamed rows may be sorted into COPYs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RowOrder {
    Any,
    /// The same once they have drawn their [`numbers`].
    Numbered,
    /// They go through the table in the input's order.
    Input,
    /// The same in one COPY.
    OneCopy,
}

pub(crate) struct Chooser<'a> {
    write: &'a LogicalWrite<'a>,
    obstacles: Obstacles,
    unswappable: Unswappable,
    is_streamed: bool,
    /// Whether the input is large, and the write is free to make use of that.
    is_large: bool,
    /// Whether the load and the rows allow a [`comparison`].
    may_compare: bool,
    /// `None` unless the server was asked.
    observers: Option<Observers>,
}

impl<'a> Chooser<'a> {
    pub fn new(write: &'a LogicalWrite<'a>, escalation: &Escalation, delivery: Delivery) -> Self {
        let mut obstacles = limits::known(write, escalation);
        let mut is_large = escalation.no_bulk.is_none() && limits::switched_off(write).is_none();
        if let Delivery::Staged { rows, because } = &delivery {
            is_large &= write.context.is_large(*rows);
            obstacles.add(Obstacles::against(Method::Copy, because.clone()));
            if !write.table().tree.is_partitioned() {
                obstacles.add(Obstacles::all(because.clone()));
            } else if !is_large && !write.asks_for_swap() {
                // With no rows at all, that is the better reason.
                obstacles.add(Obstacles::all(if *rows == 0 {
                    because.clone()
                } else {
                    delivery::small_input()
                }));
            }
            if let Some(column) = numbers::counting(write, write.table()).first() {
                obstacles.add(Obstacles::all(numbers::reason(column)));
            }
        }
        let is_streamed = matches!(delivery, Delivery::Streamed);
        Self {
            write,
            obstacles,
            unswappable: Unswappable::new(),
            is_streamed,
            may_compare: is_streamed && comparison::is_possible(write, escalation),
            is_large,
            observers: None,
        }
    }

    /// Whether the table is new, has no partitions, and takes its rows by COPY before it is
    /// indexed.
    pub fn loads_own_table(&self) -> bool {
        self.write.creates()
            && !self.write.table().tree.is_partitioned()
            && self.obstacles.attach.is_none()
    }

    /// Takes the table as it is under the lock, where it may have gained partitions of another
    /// shape.
    pub fn with_table(mut self, locked: &LockedTable) -> Self {
        if self.obstacles.leave_any() {
            self.obstacles
                .add(limits::of_table(self.write, &locked.table));
        }
        self
    }

    /// Whether the choice depends on the table's [`Observers`].
    pub fn needs_observers(&self) -> bool {
        let is_plain_new_table = self.write.creates() && !self.write.table().tree.is_partitioned();
        !is_plain_new_table && (self.is_large || self.obstacles.leave_any())
    }

    pub fn with_observers(mut self, observers: Observers) -> Self {
        self.obstacles.add(observers.obstacles(self.write));
        self.observers = Some(observers);
        self
    }

    /// Takes the answer of [`limits::unstable_predicate`].
    pub fn with_unstable_predicate(mut self, reason: Option<Reason>) -> Self {
        self.obstacles.copy = self.obstacles.copy.or(reason);
        self
    }

    /// The leaves that would be swapped as things stand, if rows went there.
    pub fn swap_candidates(&self, locked: &LockedTable) -> Vec<usize> {
        if self.obstacles.swap.is_some() {
            return Vec::new();
        }
        let nodes = 0..locked.table.tree.nodes.len();
        nodes
            .filter(|node| self.choose(locked, *node).method == Method::Swap)
            .collect()
    }

    /// Whether the partitions to swap are [rewritten](super::bulk::rewrite).
    pub fn rewrites(&self) -> bool {
        self.obstacles.swap.is_none() && self.write.rules.matches_rows()
    }

    pub fn with_unswappable(mut self, leaves: Unswappable) -> Self {
        self.unswappable.extend(leaves);
        self
    }

    /// Takes the routes of the rows, which `are_classified` if a merge has looked at them already.
    pub fn with_routes(
        mut self,
        locked: &LockedTable,
        routes: Option<&[Route]>,
        are_classified: bool,
    ) -> Self {
        // Streamed rows are where they belong by now.
        if self.is_streamed {
            return self;
        }
        let leaves = routes.into_iter().flatten().flat_map(|route| &route.nodes);
        let new_leaves: BTreeSet<&usize> = leaves.filter(|leaf| locked.is_new(**leaf)).collect();
        if are_classified {
            let reason = Reason::new("the merge has had to classify the staged rows");
            self.obstacles
                .add(Obstacles::against(Method::Attach, reason));
        } else if new_leaves.len() > MOST_MOVES && !self.write.asks_for_swap() {
            self.obstacles.add(Obstacles::all(Reason::new(format!(
                "the staged rows need more than {MOST_MOVES} new partitions"
            ))));
        }
        self
    }

    /// The method for the rows on `route`. Where a hash decides between several nodes, it is the
    /// slowest of theirs.
    pub fn choose_for(&self, locked: &LockedTable, route: &Route) -> Choice {
        let choices = route.nodes.iter().map(|node| self.choose(locked, *node));
        let slowest = choices.min_by_key(|choice| choice.method);
        slowest.unwrap_or_else(|| self.choose(locked, 0))
    }

    /// The method for the rows whose route ends at `node`: a leaf, or the parent of a partition
    /// that is missing.
    fn choose(&self, locked: &LockedTable, node: usize) -> Choice {
        let tree = &locked.table.tree;
        let is_new = tree.nodes[node].key.is_some() || locked.is_new(node);
        // A load table is for the rows of one value or range at each level.
        let mixed = |why: &str| (!has_one_value_or_range(tree, node)).then(|| Reason::new(why));
        let (method, obstacle) = if is_new && !tree.is_partitioned() {
            // A new table is its own load table. It needs what attaching needs, but has nothing to attach.
            (Method::Copy, self.obstacles.attach.clone())
        } else if is_new {
            let obstacle = self.obstacles.attach.clone();
            (
                Method::Attach,
                obstacle.or_else(|| mixed("the new partition's parent holds several values")),
            )
        } else if self.write.asks_for_swap() {
            let obstacle = self
                .obstacles
                .swap
                .as_ref()
                .or(self.unswappable.get(&node))
                .cloned();
            (
                Method::Swap,
                obstacle.or_else(|| mixed("the partition can hold other values too")),
            )
        } else {
            // Each value would have a DELETE of its own, which reads the whole partition.
            let deletes_values = self.write.rules.deletes == Deletes::Groups;
            let is_shared =
                mixed("the partition can hold other values too").filter(|_| deletes_values);
            (Method::Copy, self.obstacles.copy.clone().or(is_shared))
        };
        if obstacle.is_some() {
            return Choice {
                method: Method::Dml,
                why: obstacle,
            };
        }
        let swap_is_faster = method == Method::Copy && !is_new && self.write.rules.replaces();
        Choice {
            method,
            why: self.obstacles.swap.clone().filter(|_| swap_is_faster),
        }
    }

    /// Why an input with no rows, or none that were seen, takes DML.
    pub fn why_no_bulk(&self) -> Reason {
        let obstacle = if self.write.creates() {
            &self.obstacles.attach
        } else {
            &self.obstacles.copy
        };
        obstacle.clone().unwrap_or_else(delivery::no_rows)
    }

    /// Why no partition at all is swapped, though the load asks for it.
    pub fn why_no_swap(&self) -> Option<&Reason> {
        self.obstacles
            .swap
            .as_ref()
            .filter(|_| self.write.asks_for_swap())
    }

    /// Whether partitions that exist take their rows by direct COPY, in place of the mode's
    /// statements.
    pub fn copies_directly(&self) -> bool {
        self.obstacles.copy.is_none()
    }

    /// Unless it is [`RowOrder::Any`], no streamed row may be staged, since it would be written
    /// after the others.
    pub fn row_order(&self, locked: &LockedTable) -> RowOrder {
        let may_attach = self.obstacles.attach.is_none();
        let counts_rows = !numbers::counting(self.write, &locked.table).is_empty();
        if may_attach && counts_rows {
            RowOrder::Numbered
        } else if !self.copies_directly() {
            RowOrder::Any
        } else if !self.allows(Shortcut::ManyCopies) {
            RowOrder::OneCopy
        } else if counts_rows {
            RowOrder::Input
        } else {
            RowOrder::Any
        }
    }

    pub fn observers(&self) -> Option<&Observers> {
        self.observers.as_ref()
    }

    /// Whether the server was asked, and knows of nothing that could tell the `shortcut` was taken.
    pub fn allows(&self, shortcut: Shortcut) -> bool {
        self.observers()
            .is_some_and(|observers| observers.against(shortcut).is_none())
    }

    pub fn may_compare(&self) -> bool {
        self.may_compare && self.allows(Shortcut::Comparison)
    }

    /// Whether an upsert of so many `rows` may update them by a join.
    pub fn may_join(&self, rows: u64) -> bool {
        self.is_large && self.write.context.is_large(rows) && self.allows(Shortcut::Join)
    }
}

fn has_one_value_or_range(tree: &PartitionTree, node: usize) -> bool {
    tree.path(node).iter().all(|(_, node)| match &node.bound {
        Bound::List(values) => values.len() == 1,
        Bound::Range(..) => true,
        Bound::Hash { .. } | Bound::Default => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::bulk::observers::Observer;
    use crate::plan::fixtures::{bind, days, load, locked};
    use crate::request::load::{Load, Strategy};
    use crate::request::mode::Mode;
    use crate::request::predicate::Predicate;

    fn from_query(rows: u64) -> Delivery {
        Delivery::Staged {
            rows,
            because: Reason::new("a query"),
        }
    }

    /// The choice for a new partition, for one of a single day and for one of two days.
    fn choices(load: &Load, delivery: Delivery, observer: Option<Observer>) -> [String; 3] {
        let write = bind(load, days());
        let found = observer.map(|observer| (observer, Reason::new("it is seen")));
        let chooser = Chooser::new(&write, &Escalation::default(), delivery)
            .with_observers(Observers(found.into_iter().collect()));
        [0, 1, 2].map(|node| {
            let choice = chooser.choose(&locked(&write), node);
            match choice.why {
                Some(why) => format!("{}: {why}", choice.method),
                None => choice.method.to_string(),
            }
        })
    }

    #[test]
    fn each_partition_gets_the_fastest_method_that_nothing_rules_out() {
        let append = load(Mode::append());
        assert_eq!(
            choices(&append, Delivery::Streamed, None),
            ["attach", "copy", "copy"]
        );
        assert_eq!(
            choices(&append, from_query(20_000), None),
            ["attach", "dml: a query", "dml: a query"]
        );
        assert_eq!(
            choices(&append, from_query(19_999), None)[0],
            "dml: the input is small"
        );
        assert_eq!(
            choices(&append, Delivery::Streamed, Some(Observer::Rule)),
            ["dml: it is seen"; 3]
        );
        assert_eq!(
            choices(&append, Delivery::Streamed, Some(Observer::Publication)),
            ["dml: it is seen", "copy", "copy"]
        );

        let upsert = choices(&load(Mode::upsert(["day", "id"])), Delivery::Streamed, None);
        assert_eq!(
            upsert[..2],
            [
                "attach",
                "dml: mode upsert compares each row with the table's"
            ]
        );
    }

    #[test]
    fn a_swap_takes_any_number_of_rows_but_only_a_partition_of_one_value() {
        let swap = load(Mode::recreate_partition()).strategy(Strategy::Swap);
        assert_eq!(
            choices(&swap, from_query(1), None),
            [
                "attach",
                "swap",
                "dml: the partition can hold other values too"
            ]
        );
    }

    #[test]
    fn only_a_real_subquery_rules_out_direct_copy() {
        let existing = |sql: &str| {
            let overwrite = load(Mode::overwrite_where(Predicate::sql(sql)));
            choices(&overwrite, Delivery::Streamed, None)[1].clone()
        };
        assert_eq!(
            existing("v = 'vegetable'"),
            "copy: only --strategy swap exchanges partitions"
        );
        assert_eq!(
            existing("day IN (TABLE days)"),
            "dml: the predicate has a subquery"
        );
    }
}
