//! A condition on the partition keys that holds in some of a table's partitions, in a form that
//! Postgres prunes by.
//!
//! Postgres plans the condition once for each partition, and tests it on each row. So values share
//! one IN list, and ranges that touch become one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::sql::{Bound, Datum, Expr};
use crate::table::{Key, PartitionStrategy, PartitionTree};

/// More ranges than this are halved by a comparison, so that a row is tested against few of them.
const RANGES_IN_A_ROW: usize = 8;

/// A node of the tree, with the values that its rows have for the LIST keys above it.
pub(super) type Place<'a> = (usize, &'a [Option<String>]);

/// One level of the way to a place.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// The key at this position has a value inside the bound.
    Inside(usize, Bound),
    /// Into the DEFAULT partition of this node. Its values are not listed, as they have no limit.
    Default(usize),
}

/// True for the rows in these `places`, and perhaps for others. `parts` gives a key as SQL, or
/// `None` if the condition may not depend on that key.
pub(super) fn cover<'a>(
    tree: &PartitionTree,
    places: impl IntoIterator<Item = Place<'a>>,
    parts: impl Fn(&Key) -> Option<Vec<Expr>>,
) -> Expr {
    let parts: Vec<_> = tree.keys.iter().map(parts).collect();
    let mut ways = BTreeSet::new();
    for (node, values) in places {
        let mut way = Vec::new();
        for (at, child) in tree.path(node) {
            way.push(match &child.bound {
                _ if parts[at].is_none() => continue,
                Bound::Hash { .. } => continue,
                Bound::List(_) => {
                    Turn::Inside(at, Bound::List(vec![Datum::of(values[at].as_deref())]))
                }
                Bound::Range(..) => Turn::Inside(at, child.bound.clone()),
                Bound::Default => Turn::Default(child.parent.unwrap_or_default()),
            });
        }
        ways.insert(way);
    }
    if ways.is_empty() {
        // Postgres locks the partitions before it sees that a join on `false` needs none of them.
        let Some(part) = parts.iter().flatten().flatten().next() else {
            return Expr::word("false");
        };
        return Expr::all([part.is("NULL"), part.is("NOT NULL")]);
    }
    along(tree, &parts, ways.iter().map(Vec::as_slice).collect())
}

/// True for the rows that take one of these `ways`.
fn along(tree: &PartitionTree, parts: &[Option<Vec<Expr>>], ways: Vec<&[Turn]>) -> Expr {
    let mut by_first: BTreeMap<&Turn, Vec<&[Turn]>> = BTreeMap::new();
    for way in ways {
        let Some((first, rest)) = way.split_first() else {
            return Expr::word("true");
        };
        by_first.entry(first).or_default().push(rest);
    }
    let parts_of = |at: usize| parts[at].as_deref().unwrap_or_default();
    let mut terms = Vec::new();
    // The bounds that have the same condition beneath them share a term.
    let mut shared: BTreeMap<(usize, Expr), Vec<&Bound>> = BTreeMap::new();
    for (turn, rests) in by_first {
        let beneath = along(tree, parts, rests);
        match turn {
            Turn::Inside(at, bound) => shared.entry((*at, beneath)).or_default().push(bound),
            Turn::Default(parent) => {
                let at = tree.nodes[*parent].key.unwrap_or_default();
                let bounds: Vec<&Bound> =
                    tree.children(*parent).map(|child| &child.bound).collect();
                terms.push(Expr::all([
                    outside_all(&tree.keys[at], parts_of(at), &bounds),
                    beneath,
                ]));
            }
        }
    }
    for ((at, beneath), bounds) in shared {
        terms.push(Expr::all([
            inside_any(&tree.keys[at], parts_of(at), &bounds),
            beneath,
        ]));
    }
    Expr::any(terms)
}

fn outside_all(key: &Key, parts: &[Expr], bounds: &[&Bound]) -> Expr {
    let takes_null =
        |bound: &&Bound| matches!(bound, Bound::List(values) if values.contains(&Datum::Null));
    let mut terms = vec![Expr::call("NOT ", [inside_any(key, parts, bounds)])];
    if !bounds.iter().any(takes_null) {
        terms.push(parts[0].is("NULL"));
    }
    Expr::any(terms)
}

fn inside_any(key: &Key, parts: &[Expr], bounds: &[&Bound]) -> Expr {
    let mut values = Vec::new();
    let mut ranges = Vec::new();
    for bound in bounds {
        match bound {
            Bound::List(datums) => values.extend_from_slice(datums),
            Bound::Range(from, to) => ranges.push((&from[..], &to[..])),
            Bound::Hash { .. } | Bound::Default => {}
        }
    }
    if key.strategy == PartitionStrategy::List {
        return key.inside(&Bound::List(values), parts);
    }
    let mut ranges = joined(&ranges);
    if let Some(axis) = key.axis() {
        ranges.sort_by_key(|(from, _)| axis.position(&from[0]));
    }
    inside_ranges(key, parts, &ranges)
}

type Range<'a> = (&'a [Datum], &'a [Datum]);

/// The same ranges, where one that starts at the end of another has become part of it. Ranges of
/// different parents may overlap, so several can start or end at one value.
fn joined<'a>(ranges: &[Range<'a>]) -> Vec<Range<'a>> {
    let mut unused: HashMap<&[Datum], Vec<&[Datum]>> = HashMap::new();
    for (from, to) in ranges {
        unused.entry(from).or_default().push(to);
    }
    let mut take = |from: &[Datum]| unused.get_mut(from)?.pop();

    // Beginning where no range ends gives the fewest.
    let ends: HashSet<&[Datum]> = ranges.iter().map(|(_, to)| *to).collect();
    let mut starts: Vec<&[Datum]> = ranges.iter().map(|(from, _)| *from).collect();
    starts.sort_by_key(|from| ends.contains(from));

    let mut joined = Vec::new();
    for from in starts {
        let Some(mut to) = take(from) else {
            continue;
        };
        while let Some(further) = take(to) {
            to = further;
        }
        joined.push((from, to));
    }
    joined
}

fn inside_ranges(key: &Key, parts: &[Expr], ranges: &[Range<'_>]) -> Expr {
    let inside = |&(from, to): &Range<'_>| key.inside(&Bound::Range(from.into(), to.into()), parts);
    if ranges.len() <= RANGES_IN_A_ROW || !are_in_order(key, ranges) {
        return Expr::any(ranges.iter().map(inside));
    }
    let (lower, upper) = ranges.split_at(ranges.len() / 2);
    let is_lower = inside(&(&[Datum::Min], lower[lower.len() - 1].1));
    Expr::any([
        Expr::all([is_lower, inside_ranges(key, parts, lower)]),
        inside_ranges(key, parts, upper),
    ])
}

/// Whether the ranges are known to end in this order. Only an axis says that without the server.
fn are_in_order(key: &Key, ranges: &[Range<'_>]) -> bool {
    let end = |(_, to): &Range<'_>| key.axis()?.position(&to[0]);
    let ends: Option<Vec<i128>> = ranges.iter().map(end).collect();
    ends.is_some_and(|ends| ends.is_sorted())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn joined_ranges_hold_the_same_values(
            spans in prop::collection::vec((0..8_usize, 1..4_usize), 0..10)
        ) {
            let points: Vec<_> = (0..12).map(|n| [Datum::of(Some(&n.to_string()))]).collect();
            let ranges: Vec<Range<'_>> = spans
                .iter()
                .map(|(from, length)| (&points[*from][..], &points[from + length][..]))
                .collect();
            let number = |bound: &[Datum]| points.iter().position(|point| point == bound).unwrap();
            let values = |ranges: &[Range<'_>]| -> BTreeSet<usize> {
                ranges.iter().flat_map(|(from, to)| number(from)..number(to)).collect()
            };
            prop_assert_eq!(values(&joined(&ranges)), values(&ranges));
        }
    }
}
