//! A table's partitions and the keys that choose among them.

use std::collections::HashMap;

use postgres_types::Type;
use serde::Deserialize;

use super::Column;
use super::axis::{Axis, PartitionInterval};
use super::calendar::Calendar;
use super::children::ChildIndex;
use super::layout::Level;
use crate::report::PartitionValues;
use crate::sql::{Bound, Datum, Expr};
use crate::syntax::name::{Ident, TableName};

/// A table and all its partitions. An unpartitioned table is a tree of one node.
///
/// Nodes and keys are referred to by their positions in `nodes` and `keys`.
#[derive(Clone, Debug)]
pub(crate) struct PartitionTree {
    /// The root comes first, and every parent before its children.
    pub nodes: Vec<Node>,
    /// Each distinct partition key, once.
    pub keys: Vec<Key>,
    /// How new partitions are made, by depth.
    pub rules: Vec<Rule>,
    /// The layout that was asked for when the rules were found.
    pub(super) settled_for: Option<Vec<Level>>,
    /// The partitions that an unfinished DETACH CONCURRENTLY hides. Their bounds are still taken.
    pub detaching: Vec<Detaching>,
    by_oid: HashMap<u32, usize>,
    /// For each node that has children.
    child_indexes: HashMap<usize, ChildIndex>,
}

#[derive(Clone, Debug)]
pub(crate) struct Detaching {
    pub name: TableName,
    pub parent: usize,
    pub bound: Bound,
}

/// How and where a table keeps its rows. For a partitioned table, that is what it gives to new
/// partitions, and `None` leaves it to the session's default.
#[derive(Clone, Debug, Default, Deserialize)]
pub(crate) struct Storage {
    pub access_method: Option<Ident>,
    pub tablespace: Option<Ident>,
}

/// How partitions are made at one depth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rule {
    pub key: usize,
    pub growth: Growth,
    /// Whether a layout says so. If not, the existing partitions at this depth only suggest it.
    pub stated: bool,
}

/// What bound a new partition gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Growth {
    List,
    Range(PartitionInterval),
    Hash(u32),
    /// The partitions show no pattern.
    Unknown,
}

impl Growth {
    /// That of a level whose ranges follow a zone.
    pub fn calendar(self) -> Option<Calendar> {
        match self {
            Self::Range(PartitionInterval::Local(calendar)) => Some(calendar),
            _ => None,
        }
    }
}

/// The table itself, or one of its partitions.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub oid: u32,
    pub name: TableName,
    pub parent: Option<usize>,
    pub depth: usize,
    pub bound: Bound,
    /// The key that chooses among its children. `None` for a leaf.
    pub key: Option<usize>,
    pub children: Vec<usize>,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Key {
    pub strategy: PartitionStrategy,
    pub parts: Vec<KeyPart>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PartitionStrategy {
    List,
    Range,
    Hash,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyPart {
    /// The column's name or the expression's text, for reports.
    pub label: String,
    /// `None` for an expression, or a column under a collation of its own.
    pub column: Option<Ident>,
    /// The column or the expression as SQL, with unqualified column names.
    pub sql: Expr,
    pub axis: Option<Axis>,
    /// The schema of its comparison operators, as in [`ColumnTraits`](super::ColumnTraits).
    pub operators: Option<Ident>,
    /// The largest value of an integer type.
    pub most: Option<i128>,
}

impl KeyPart {
    pub fn of(column: &Column) -> Self {
        Self {
            label: column.name.as_str().to_owned(),
            column: Some(column.name.clone()),
            sql: Expr::from(&column.name),
            axis: Axis::of(&column.traits.bare_name),
            operators: column.traits.operators.clone(),
            most: match *column.ty.base() {
                Type::INT2 => Some(i16::MAX.into()),
                Type::INT4 => Some(i32::MAX.into()),
                Type::INT8 => Some(i64::MAX.into()),
                _ => None,
            },
        }
    }

    /// The label with the server's text for a value, as a report gives them.
    pub fn report(&self, text: Option<&str>) -> (String, Option<String>) {
        let value = text.map(|text| match self.axis {
            Some(axis) => axis.report(text),
            None => text.to_owned(),
        });
        (self.label.clone(), value)
    }
}

impl Key {
    pub fn sql(&self) -> Vec<Expr> {
        self.parts.iter().map(|part| part.sql.clone()).collect()
    }

    /// True for the rows inside `bound`, where `values` stand for the key's parts.
    pub fn inside(&self, bound: &Bound, values: &[Expr]) -> Expr {
        bound.condition(values, self.parts[0].operators.as_ref())
    }

    pub fn reads(&self, column: &Column) -> bool {
        self.parts.iter().any(|part| match &part.column {
            Some(name) => *name == column.name,
            None => column.appears_in(&part.sql.to_string()),
        })
    }

    /// Whether rows that are equal in `column` may still differ in this key. An expression or
    /// another collation can tell apart what the column calls equal, such as `Bob` and `bob`.
    pub fn splits_equal_values(&self, column: &Column) -> bool {
        let derives_from_it =
            |part: &KeyPart| part.column.is_none() && column.appears_in(&part.sql.to_string());
        !column.equal_means_identical() && self.parts.iter().any(derives_from_it)
    }

    /// What follows PARTITION BY.
    pub fn clause(&self) -> Expr {
        let strategy = match self.strategy {
            PartitionStrategy::List => "LIST ",
            PartitionStrategy::Range => "RANGE ",
            PartitionStrategy::Hash => "HASH ",
        };
        Expr::call(strategy, self.sql())
    }

    pub fn label(&self) -> String {
        crate::syntax::name::listed(self.parts.iter().map(|part| &part.label))
    }

    /// The line that a single-column RANGE key lies on.
    pub fn axis(&self) -> Option<Axis> {
        match (self.strategy, &self.parts[..]) {
            (PartitionStrategy::Range, [only]) => only.axis,
            _ => None,
        }
    }

    /// What a report says of a row whose value for this key is `value`, in a partition with
    /// `bound`.
    pub fn report(&self, bound: &Bound, value: Option<&str>) -> Vec<(String, Option<String>)> {
        match (self.strategy, bound) {
            (PartitionStrategy::List, _) => vec![self.parts[0].report(value)],
            (PartitionStrategy::Range, Bound::Range(from, _)) => self
                .parts
                .iter()
                .zip(from)
                .map(|(part, datum)| part.report(datum.text()))
                .collect(),
            (PartitionStrategy::Range, _) => {
                self.parts.iter().map(|part| part.report(None)).collect()
            }
            (PartitionStrategy::Hash, _) => Vec::new(),
        }
    }
}

impl PartitionTree {
    pub fn single(name: TableName, oid: u32) -> Self {
        let root = Node {
            oid,
            name,
            parent: None,
            depth: 0,
            bound: Bound::Default,
            key: None,
            children: Vec::new(),
            storage: Storage::default(),
        };
        Self {
            nodes: vec![root],
            keys: Vec::new(),
            rules: Vec::new(),
            settled_for: None,
            detaching: Vec::new(),
            by_oid: HashMap::from([(oid, 0)]),
            child_indexes: HashMap::new(),
        }
    }

    /// Adds a partition, which is stored as its parent says. The parent must have its key.
    pub fn add(&mut self, parent: usize, oid: u32, name: TableName, bound: Bound) -> usize {
        self.settled_for = None;
        let at = self.nodes.len();
        let depth = self.nodes[parent].depth + 1;
        let axis = self.axis_of(parent);
        let index = self.child_indexes.entry(parent).or_default();
        index.add(axis, &bound, at);
        self.nodes.push(Node {
            oid,
            name,
            parent: Some(parent),
            depth,
            bound,
            key: None,
            children: Vec::new(),
            storage: self.nodes[parent].storage.clone(),
        });
        self.nodes[parent].children.push(at);
        self.by_oid.insert(oid, at);
        at
    }

    /// Gives a planned node the oid that it got.
    pub fn identify(&mut self, node: usize, oid: u32) {
        self.nodes[node].oid = oid;
        self.by_oid.insert(oid, node);
    }

    /// The position of `key` among the keys, where it is added if new.
    pub fn intern(&mut self, key: Key) -> usize {
        if let Some(position) = self.keys.iter().position(|known| *known == key) {
            return position;
        }
        self.keys.push(key);
        self.keys.len() - 1
    }

    pub fn is_partitioned(&self) -> bool {
        self.nodes[0].key.is_some()
    }

    pub fn find(&self, oid: u32) -> Option<usize> {
        self.by_oid.get(&oid).copied()
    }

    pub fn oids(&self) -> Vec<u32> {
        self.nodes.iter().map(|node| node.oid).collect()
    }

    pub fn children(&self, node: usize) -> impl Iterator<Item = &Node> {
        self.nodes[node]
            .children
            .iter()
            .map(|child| &self.nodes[*child])
    }

    /// The way from the root down to `node`: each key, with the child that it chose.
    pub fn path(&self, node: usize) -> Vec<(usize, &Node)> {
        let mut path = Vec::new();
        let mut child = &self.nodes[node];
        while let Some(parent) = child.parent {
            let parent = &self.nodes[parent];
            if let Some(key) = parent.key {
                path.push((key, child));
            }
            child = parent;
        }
        path.reverse();
        path
    }

    /// What a report says of a row in `node`, whose `values` are given by key.
    pub fn report(&self, node: usize, values: &[Option<String>]) -> PartitionValues {
        let mut parts = Vec::new();
        for (key, child) in self.path(node) {
            let value = values.get(key).and_then(Option::as_deref);
            parts.extend(self.keys[key].report(&child.bound, value));
        }
        PartitionValues(parts)
    }

    /// The deepest node that takes a row with these `values`, which are given by key. It is a leaf
    /// unless the row's partition is missing.
    ///
    /// This handles single-column LIST and RANGE keys, and is right only for the types whose
    /// values have one spelling.
    pub fn descend(&self, values: &[Option<String>]) -> usize {
        let mut node = 0;
        while let Some(key) = self.nodes[node].key {
            let value = Datum::of(values[key].as_deref());
            let index = self.child_indexes.get(&node);
            let Some(child) = index.and_then(|index| index.find(self.axis_of(node), &value)) else {
                break;
            };
            node = child;
        }
        node
    }

    /// The same for a tree whose last level may be a HASH level: each node that the row may go to.
    pub fn ends_for(&self, values: &[Option<String>]) -> Vec<usize> {
        let at = self.descend(values);
        let node = &self.nodes[at];
        let is_hash = |key: usize| self.keys[key].strategy == PartitionStrategy::Hash;
        if !node.key.is_some_and(is_hash) {
            return vec![at];
        }
        let mut ends = node.children.clone();
        if ends.is_empty() || !self.missing_hashes(at, self.nodes.len()).is_empty() {
            ends.push(at);
        }
        ends
    }

    /// The partition of `node` that is being detached, if it may be the one for this value of the
    /// node's key. As with [`PartitionTree::descend`], another spelling of the value is missed.
    pub fn detaching_for(&self, node: usize, value: Option<&str>) -> Option<&Detaching> {
        let detaching = self.detaching.iter().find(|child| child.parent == node)?;
        let axis = self.axis_of(node);
        let mut index = ChildIndex::default();
        index.add(axis, &detaching.bound, 0);
        let holds_value = index.find(axis, &Datum::of(value)).is_some();
        (holds_value || matches!(detaching.bound, Bound::Hash { .. })).then_some(detaching)
    }

    /// The axis of the first part of `node`'s key.
    fn axis_of(&self, node: usize) -> Option<Axis> {
        self.keys[self.nodes[node].key?].parts[0].axis
    }

    /// The upper bound of each range on the way to `node`.
    pub fn ends(&self, node: usize) -> PartitionValues {
        let mut ends = Vec::new();
        for (key, child) in self.path(node) {
            let key = &self.keys[key];
            if key.strategy != PartitionStrategy::Range {
                continue;
            }
            for (at, part) in key.parts.iter().enumerate() {
                let end = match &child.bound {
                    Bound::Range(_, to) => to[at].text(),
                    _ => None,
                };
                ends.push(part.report(end));
            }
        }
        PartitionValues(ends)
    }

    /// Each leaf, once for each combination of LIST values that the bounds above it name. The
    /// values are given by key. Leaves at or under a DEFAULT partition are left out.
    pub fn bounded_places(&self) -> Vec<(usize, Vec<Option<String>>)> {
        let mut places = Vec::new();
        let mut open = vec![(0, vec![None; self.keys.len()])];
        while let Some((node, values)) = open.pop() {
            let Some(key) = self.nodes[node].key else {
                places.push((node, values));
                continue;
            };
            for &child in &self.nodes[node].children {
                match &self.nodes[child].bound {
                    Bound::Default => {}
                    Bound::List(datums) => {
                        for datum in datums {
                            let mut values = values.clone();
                            values[key] = datum.text().map(str::to_owned);
                            open.push((child, values));
                        }
                    }
                    Bound::Range(..) | Bound::Hash { .. } => open.push((child, values.clone())),
                }
            }
        }
        places
    }

    /// For each key, its value if it is a LIST key and otherwise NULL. Together with the leaf,
    /// that is all that a report needs to know of a row.
    pub fn list_values(&self) -> Vec<Expr> {
        let value = |key: &Key| match key.strategy {
            PartitionStrategy::List => key.parts[0].sql.clone(),
            _ => Expr::word("NULL").cast("text"),
        };
        self.keys.iter().map(value).collect()
    }

    /// The ranges of `node`'s children, unless one of them is off the axis.
    pub fn ranges(&self, node: usize) -> Option<Vec<(i128, i128)>> {
        let axis = self.keys[self.nodes[node].key?].axis()?;
        let mut ranges = Vec::new();
        for child in self.children(node) {
            if let Bound::Range(from, to) = &child.bound {
                ranges.push((axis.position(&from[0])?, axis.position(&to[0])?));
            }
        }
        Some(ranges)
    }

    /// The bound of the range of `interval` that holds `value`, cut short where it would overlap
    /// one of `node`'s children or leave the type. No child may hold the value.
    pub fn free_range(
        &self,
        node: usize,
        interval: PartitionInterval,
        value: &str,
    ) -> Option<Bound> {
        let key = &self.keys[self.nodes[node].key?];
        let axis = key.axis()?;
        let most = key.parts[0].most.unwrap_or(i128::MAX);
        let point = axis.parse(value)?;
        let (mut from, mut to) = interval.range(point)?;
        if let Some(index) = self.child_indexes.get(&node) {
            let (start, end) = index.gap_around(point);
            from = from.max(start);
            to = to.min(end);
        }
        let from = if from < -most - 1 {
            Datum::Min
        } else {
            Datum::Value(axis.format(from)?)
        };
        let to = if to > most {
            Datum::Max
        } else {
            Datum::Value(axis.format(to)?)
        };
        Some(Bound::Range(vec![from], vec![to]))
    }

    /// The interval that the children of all these nodes follow.
    pub fn shown_interval(&self, nodes: &[usize]) -> Option<PartitionInterval> {
        let key = self.nodes[*nodes.first()?].key?;
        let axis = self.keys[key].axis()?;
        let mut ranges = Vec::new();
        for &node in nodes {
            ranges.extend(self.ranges(node)?);
        }
        PartitionInterval::shown_by(axis, ranges.into_iter())
    }
}
