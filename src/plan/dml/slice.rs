//! The rows of a table that share a partition value or range at each level.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Error, OptionName, Result, message};
use crate::sql::{Bound, Datum, Expr};
use crate::syntax::name::TableName;
use crate::table::{Growth, Key, PartitionStrategy, Table};

/// It may be a whole partition, or a part of one that holds other values too.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Slice {
    /// The leaf to stay in, if a range of a DEFAULT partition may reach into others.
    within: Option<usize>,
    /// The position of each level's key, with the bound on it.
    bounds: Vec<(usize, Bound)>,
}

impl Slice {
    /// The slice of the rows that go to `leaf` with these partition `values`.
    pub fn of(table: &Table, leaf: usize, values: &[Option<String>]) -> Result<Self> {
        let tree = &table.tree;
        let mut within = None;
        let mut bounds = Vec::new();
        for (at, child) in tree.path(leaf) {
            let key = &tree.keys[at];
            if key.strategy == PartitionStrategy::Hash {
                continue;
            }
            let value = values[at].as_deref();
            let is_default = child.bound == Bound::Default;
            let is_one_value =
                key.strategy == PartitionStrategy::List || (is_default && value.is_none());
            let bound = if is_one_value && key.parts.len() == 1 {
                Bound::List(vec![Datum::of(value)])
            } else if is_default {
                within = Some(leaf);
                let growth = tree.growth(child.parent.unwrap_or_default());
                range_in_default(key, growth, value, &child.name)?
            } else {
                child.bound.clone()
            };
            bounds.push((at, bound));
        }
        Ok(Self { within, bounds })
    }

    /// Joins the slices of one leaf that differ only in a listed value, at the level that has the
    /// most. Postgres looks a row up in a list, where it would try each term of an OR.
    pub fn merged(slices: BTreeSet<Self>) -> Vec<Self> {
        let levels = slices.first().map_or(0, |slice| slice.bounds.len());
        let values_at = |level: &usize| {
            let bounds = slices.iter().map(|slice| &slice.bounds[*level].1);
            let lists = bounds.filter(|bound| matches!(bound, Bound::List(_)));
            lists.collect::<BTreeSet<_>>().len()
        };
        let Some(level) = (0..levels).max_by_key(values_at) else {
            return Vec::from_iter(slices);
        };
        let mut lists = BTreeMap::<Self, Vec<Datum>>::new();
        for mut slice in slices {
            let values = match &mut slice.bounds[level].1 {
                Bound::List(values) => std::mem::take(values),
                _ => Vec::new(),
            };
            lists.entry(slice).or_default().extend(values);
        }
        let refill = |(mut slice, values): (Self, Vec<Datum>)| {
            if let Bound::List(list) = &mut slice.bounds[level].1 {
                *list = values;
            }
            slice
        };
        lists.into_iter().map(refill).collect()
    }

    /// True for its rows.
    pub fn condition(&self, table: &Table) -> Expr {
        let inside = |(at, bound): &(usize, Bound)| {
            let key = &table.tree.keys[*at];
            key.inside(bound, &key.sql())
        };
        let in_leaf = self.within.map(|leaf| table.lies_in(leaf));
        Expr::all(in_leaf.into_iter().chain(self.bounds.iter().map(inside)))
    }
}

/// The range that `value` would have if the DEFAULT `partition` did not take it.
fn range_in_default(
    key: &Key,
    growth: Growth,
    value: Option<&str>,
    partition: &TableName,
) -> Result<Bound> {
    if let Growth::Range(interval) = growth
        && let Some((axis, value)) = key.axis().zip(value)
        && let Some(bound) = interval.bound(axis, value)
    {
        return Ok(bound);
    }
    let label = key.label();
    let value = value.unwrap_or("NULL");
    let partition = partition.plainly();
    Err(Error::invalid_options(message!(
        "{label} = {value} falls in the DEFAULT partition {partition}, which has no range to \
         replace. Say which rows to replace with {}, or with {} overwrite {}",
        OptionName::Key,
        OptionName::Mode,
        OptionName::Where
    )))
}
