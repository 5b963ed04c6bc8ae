//! How a write is to be done: the method for each partition that its rows go to.

use std::collections::{BTreeMap, BTreeSet};

use super::bulk::load_table::LoadTable;
use super::bulk::rewrite;
use super::changes::Changes;
use super::chooser::{Choice, Chooser};
use super::dml::insert;
use super::dml::operands::Dml;
use super::locked::LockedTable;
use super::modes;
use super::obstacles::Reason;
use super::program::Program;
use super::routing::Route;
use super::rules::Deletes;
use crate::error::Result;
use crate::report::{ChosenMethod, Method};
use crate::syntax::name::TableName;

/// The write follows it, and plans and reports show it.
pub(crate) struct PhysicalPlan {
    /// The routes of the rows that the mode's statements write. `None` if no rows were seen.
    pub dml: Option<Vec<Route>>,
    /// Those of the rows that are copied straight into their partitions.
    pub copied: Vec<Route>,
    pub load_tables: Vec<LoadTable>,
    /// The partitions that load tables replace.
    pub swapped: Vec<TableName>,
    /// Whether direct COPY has done the mode's deleting.
    copies_directly: bool,
    /// Whether the table is new, and gets its index only once its rows are in.
    loads_own_table: bool,
    /// The leaves that get each choice, by their position in the tree.
    choices: BTreeMap<Choice, BTreeSet<usize>>,
}

impl PhysicalPlan {
    /// Each of the `routes` ends in leaves.
    pub fn new(chooser: &Chooser<'_>, locked: &LockedTable, routes: Option<Vec<Route>>) -> Self {
        let table = &locked.table;
        let mut dml = routes.as_ref().map(|_| Vec::new());
        let mut copied = Vec::new();
        let mut load_tables = Vec::new();
        let mut choices = BTreeMap::<Choice, BTreeSet<usize>>::new();
        for route in routes.unwrap_or_default() {
            let choice = chooser.choose_for(locked, &route);
            let method = choice.method;
            let leaves = choices.entry(choice).or_default();
            let is_first_to_leaf = !route.nodes.iter().all(|leaf| leaves.contains(leaf));
            leaves.extend(&route.nodes);
            match method {
                Method::Dml => dml.get_or_insert_default().push(route),
                Method::Copy => copied.push(route),
                Method::Attach | Method::Swap if !is_first_to_leaf => {}
                Method::Attach | Method::Swap => {
                    load_tables.push(LoadTable::new(table, route, method == Method::Swap))
                }
            }
        }
        if choices.is_empty() {
            // The mode's statements still run, and may delete.
            choices.insert(
                Choice {
                    method: Method::Dml,
                    why: Some(chooser.why_no_bulk()),
                },
                BTreeSet::new(),
            );
        }
        let swapped_in = load_tables
            .iter()
            .filter(|load_table| load_table.is_swapped_in);
        let swapped = swapped_in
            .map(|load_table| table.tree.nodes[load_table.leaf()].name.clone())
            .collect();
        Self {
            dml,
            copied,
            load_tables,
            swapped,
            copies_directly: chooser.copies_directly(),
            loads_own_table: chooser.loads_own_table(),
            choices,
        }
    }

    pub fn methods(&self) -> Vec<ChosenMethod> {
        let chosen = |(choice, leaves): (&Choice, &BTreeSet<usize>)| ChosenMethod {
            method: choice.method,
            partitions: leaves.len() as u64,
            why: choice
                .why
                .as_ref()
                .map(Reason::to_string)
                .unwrap_or_default(),
        };
        self.choices.iter().map(chosen).collect()
    }

    pub fn has_bulk_method(&self) -> bool {
        !self.copied.is_empty() || !self.load_tables.is_empty()
    }

    /// Whether the load table of this name becomes a partition.
    pub fn makes_use_of(&self, name: &TableName) -> bool {
        self.load_tables
            .iter()
            .any(|load_table| load_table.name == *name)
    }

    /// The leaves that the mode's statements put rows in.
    pub fn dml_leaves(&self) -> impl Iterator<Item = usize> {
        self.dml
            .iter()
            .flatten()
            .flat_map(|route| route.nodes.iter().copied())
    }

    /// The statements for the rows that are still staged.
    pub fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        let write = dml.operands.write;
        let has_nothing_to_delete = self.copies_directly
            || self.loads_own_table
            || (write.creates() && self.has_bulk_method());
        if has_nothing_to_delete && self.dml_leaves().next().is_none() {
            return Ok(Program::ready(Changes::default()));
        }
        // A DELETE of the whole scope would now take the rows that were copied.
        if self.copies_directly && write.rules.deletes == Deletes::Scope {
            return Ok(insert::staged_rows(dml));
        }
        modes::of(&write.load.mode).statements(dml)
    }

    /// The new nodes of the tree that are made empty: all but those that load tables become.
    pub fn empty_partitions(&self, locked: &LockedTable) -> Vec<usize> {
        let filled: BTreeSet<usize> = self.load_tables.iter().map(LoadTable::leaf).collect();
        (locked.first_added..locked.table.tree.nodes.len())
            .filter(|node| !filled.contains(node))
            .collect()
    }

    /// The first partition that exists and takes DML against the user's wish, with the reason.
    pub fn first_passed_over(&self, locked: &LockedTable) -> Option<(usize, &Reason)> {
        let mut with_dml = self
            .choices
            .iter()
            .filter(|(choice, _)| choice.method == Method::Dml)
            .filter(|(choice, _)| choice.why != Some(rewrite::barely_changes()));
        with_dml.find_map(|(choice, leaves)| {
            let leaf = leaves.iter().find(|leaf| !locked.is_new(**leaf))?;
            Some((*leaf, choice.why.as_ref()?))
        })
    }

    /// What the bulk methods have done once they have loaded so many `rows`.
    pub fn bulk_changes(&self, locked: &LockedTable, rows: u64) -> Changes {
        let mut changes = Changes::default();
        changes.rows.inserted = rows;
        changes.mark_routes(locked, &self.copied);
        changes.mark_routes(
            locked,
            self.load_tables.iter().map(|load_table| &load_table.route),
        );
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::delivery::Delivery;
    use crate::plan::failure::Escalation;
    use crate::plan::fixtures::{bind, days, load, locked, routes};
    use crate::plan::partitions::grow::grow;
    use crate::request::mode::Mode;

    #[test]
    fn methods_count_partitions_and_not_values() {
        let append = load(Mode::append());
        let write = bind(&append, days());
        let chooser = Chooser::new(&write, &Escalation::default(), Delivery::Streamed);
        let (locked, routes) = grow(
            &append.target,
            locked(&write),
            routes(write.table(), &[1, 3, 4, 8, 9]),
        )
        .unwrap();
        let taken = |plan: &PhysicalPlan| -> Vec<_> {
            plan.methods()
                .iter()
                .map(|chosen| (chosen.method, chosen.partitions))
                .collect()
        };

        let plan = PhysicalPlan::new(&chooser, &locked, Some(routes));
        assert_eq!(taken(&plan), [(Method::Copy, 2), (Method::Attach, 2)]);
        assert_eq!(plan.empty_partitions(&locked), [0; 0]);
        assert_eq!(plan.bulk_changes(&locked, 5).partitions.len(), 5);

        let empty = PhysicalPlan::new(&chooser, &locked, Some(Vec::new()));
        assert_eq!(taken(&empty), [(Method::Dml, 0)]);
    }
}
