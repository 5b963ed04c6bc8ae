//! Adds the missing partitions to the tree.

use std::collections::HashMap;

use super::names;
use crate::error::{Error, ErrorKind, Message, OptionName, Result, message};
use crate::plan::locked::LockedTable;
use crate::plan::routing::Route;
use crate::request::target::Target;
use crate::sql::{Bound, Datum};
use crate::syntax::name::TableName;
use crate::table::axis::Axis;
use crate::table::{Database, Detaching, Growth, Key, PartitionStrategy, PartitionTree};

/// Returns the table with a node for each partition to make, and the routes with only leaves for
/// their ends.
pub(crate) fn grow(
    target: &Target,
    mut locked: LockedTable,
    mut routes: Vec<Route>,
) -> Result<(LockedTable, Vec<Route>)> {
    routes.sort_by(|one, other| one.values.cmp(&other.values));
    let tree = &locked.table.tree;
    let has_added = locked.first_added < tree.nodes.len();
    if !has_added && !routes.iter().any(|route| route.lacks_partition(tree)) {
        return Ok((locked, routes));
    }
    let table = locked.table.name.plainly();
    let first_added = locked.first_added;
    let mut grower = Grower {
        tree: &mut locked.table.tree,
        database: &locked.catalog.database,
        growths: HashMap::new(),
        first_added,
        added: HashMap::new(),
        added_leaves: 0,
    };
    for route in &mut routes {
        let mut leaves = Vec::new();
        for node in &route.nodes {
            grower.descend(*node, &route.values, &mut leaves)?;
        }
        route.nodes = leaves;

        if target.no_create
            && let Some(leaf) = route.nodes.iter().find(|leaf| **leaf >= first_added)
        {
            let values = grower.tree.report(*leaf, &route.values);
            let message = message!(
                "{table} has no partition for {values}, and {} forbids making one",
                OptionName::NoCreate
            );
            return Err(Error::of(ErrorKind::PartitionMismatch, message));
        }
        let cap = target.max_new_partitions;
        if grower.added_leaves > cap {
            let message = message!(
                "the write would add more than {cap} partitions to {table}. Partition by something \
                 coarser, such as month(COLUMN) or hash(COLUMN, 16), or raise {}",
                OptionName::MaxNewPartitions
            );
            return Err(Error::of(ErrorKind::Guard, message));
        }
    }
    Ok((locked, routes))
}

struct Grower<'a> {
    tree: &'a mut PartitionTree,
    database: &'a Database,
    /// How each node grows that has needed a child. Finding that out may read all its bounds.
    growths: HashMap<usize, Growth>,
    first_added: usize,
    /// The nodes that were added, by parent and bound.
    added: HashMap<(usize, Bound), usize>,
    added_leaves: usize,
}

impl Grower<'_> {
    /// Goes down from `node`, adding what is missing, and collects the `leaves` that it reaches.
    fn descend(
        &mut self,
        node: usize,
        values: &[Option<String>],
        leaves: &mut Vec<usize>,
    ) -> Result<()> {
        let Some(key) = self.tree.nodes[node].key else {
            leaves.push(node);
            return Ok(());
        };
        for bound in self.bounds(node, key, values[key].as_deref())? {
            let child = match self.added.get(&(node, bound.clone())) {
                Some(child) => *child,
                None => self.add(node, key, bound),
            };
            self.descend(child, values, leaves)?;
        }
        Ok(())
    }

    /// The bounds of the children that `node` needs for a row with this value of its key.
    fn bounds(&mut self, node: usize, key: usize, value: Option<&str>) -> Result<Vec<Bound>> {
        if let Some(detaching) = self.tree.detaching_for(node, value) {
            return Err(unfinished_detach(self.tree, detaching));
        }
        let growth = *self
            .growths
            .entry(node)
            .or_insert_with(|| self.tree.growth(node));
        let key = &self.tree.keys[key];
        let why = match (growth, value) {
            (Growth::List, _) => return Ok(vec![Bound::List(vec![Datum::of(value)])]),
            (Growth::Hash(_), _) => return Ok(self.tree.missing_hashes(node, self.first_added)),
            (Growth::Range(interval), Some(value)) => {
                match self.tree.free_range(node, interval, value) {
                    Some(bound) => return Ok(vec![bound]),
                    None => message!(
                        "no range can be made for that value. Add a DEFAULT partition for such rows"
                    ),
                }
            }
            (Growth::Range(_), None) => {
                message!("no range holds NULL. Fill the column in, or add a DEFAULT partition")
            }
            (Growth::Unknown, _) => no_pattern(key),
        };
        let table = self.tree.nodes[node].name.plainly();
        let rows = match key.strategy {
            PartitionStrategy::Hash => format!("the hash of {}", key.label()),
            _ => format!(
                "a row with {} = {}",
                key.parts[0].label,
                value.unwrap_or("NULL")
            ),
        };
        Err(Error::of(
            ErrorKind::PartitionMismatch,
            message!("{table} has no partition for {rows}, and {}", why),
        ))
    }

    fn add(&mut self, parent: usize, key: usize, bound: Bound) -> usize {
        let name = TableName {
            schema: self.tree.nodes[0].name.schema.clone(),
            name: names::wanted(
                &self.tree.nodes[parent].name.name,
                &self.tree.keys[key],
                &names::shown_bound(&bound, self.tree.stated_growth(parent)),
                self.database,
            ),
        };
        let child = self.tree.add(parent, 0, name, bound.clone());
        let below = self
            .tree
            .rules
            .get(self.tree.nodes[child].depth)
            .map(|rule| rule.key);
        self.tree.nodes[child].key = below;
        if below.is_none() {
            self.added_leaves += 1;
        }
        self.added.insert((parent, bound), child);
        child
    }
}

/// The error for rows that need the bound of a partition which is neither in its table nor out.
pub(crate) fn unfinished_detach(tree: &PartitionTree, detaching: &Detaching) -> Error {
    let parent = tree.nodes[detaching.parent].name.plainly();
    let partition = detaching.name.plainly();
    let message = format!(
        "rows need the place of {partition} in {parent}, but its DETACH CONCURRENTLY has not \
         finished. Wait for it, or if it was interrupted, run ALTER TABLE {parent} DETACH \
         PARTITION {partition} FINALIZE"
    );
    Error::new(ErrorKind::PartitionMismatch, message)
}

/// Why a level whose partitions show no pattern cannot grow, and what to do.
fn no_pattern(key: &Key) -> Message {
    let option = OptionName::PartitionBy;
    match (key.strategy, key.axis()) {
        (PartitionStrategy::Hash, _) => message!(
            "no modulus to copy. Name one with {} \"hash(COLUMN, N)\"",
            option
        ),
        (_, Some(Axis::Date | Axis::Timestamp | Axis::Timestamptz)) => message!(
            "its partitions show no single step to copy. Name one with {}, such as month(COLUMN)",
            option
        ),
        _ => message!(
            "its partitions show no single step to copy, nor can {} name one. Create the partition",
            option
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::{bind, days, load, locked, routes};
    use crate::request::mode::Mode;

    #[test]
    fn only_missing_partitions_are_added_and_the_cap_counts_those() {
        let load = load(Mode::append());
        let write = bind(&load, days());
        let grown =
            |target: &Target| grow(target, locked(&write), routes(write.table(), &[4, 1, 3]));

        let (table, routes) = grown(&load.target.clone().max_new_partitions(2)).unwrap();
        let name = |route: &Route| table.table.tree.nodes[route.nodes[0]].name.plainly();
        assert_eq!(
            routes.iter().map(name).collect::<Vec<_>>(),
            ["public.one", "public.t_3", "public.t_4"]
        );

        let kind = |target| grown(&target).err().map(|error| error.kind());
        assert_eq!(
            kind(load.target.clone().max_new_partitions(1)),
            Some(ErrorKind::Guard)
        );
        assert_eq!(
            kind(load.target.clone().no_create()),
            Some(ErrorKind::PartitionMismatch)
        );
    }
}
