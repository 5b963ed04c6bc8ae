//! Finds a table's partition for a value, without a look at each of them.

use std::collections::{BTreeMap, HashMap};

use super::axis::Axis;
use crate::sql::{Bound, Datum};

/// The bounds of one table's partitions. It understands single-column LIST and RANGE keys, of the
/// types whose values have one spelling or lie on an axis.
#[derive(Clone, Debug, Default)]
pub(super) struct ChildIndex {
    by_text: HashMap<Datum, usize>,
    by_point: HashMap<i128, usize>,
    /// For the start of each range, its end and its partition.
    by_start: BTreeMap<i128, (i128, usize)>,
    default: Option<usize>,
}

impl ChildIndex {
    pub fn add(&mut self, axis: Option<Axis>, bound: &Bound, child: usize) {
        let position = |datum: &Datum| axis?.position(datum);
        match bound {
            Bound::List(values) => {
                for value in values {
                    match position(value) {
                        Some(point) => self.by_point.insert(point, child),
                        None => self.by_text.insert(value.clone(), child),
                    };
                }
            }
            Bound::Range(from, to) => {
                if let Some((start, end)) = position(&from[0]).zip(position(&to[0])) {
                    self.by_start.insert(start, (end, child));
                }
            }
            Bound::Hash { .. } => {}
            Bound::Default => self.default = Some(child),
        }
    }

    /// The partition whose bound holds `value`, or else the DEFAULT partition.
    pub fn find(&self, axis: Option<Axis>, value: &Datum) -> Option<usize> {
        let Some(point) = axis.and_then(|axis| axis.position(value)) else {
            return self.by_text.get(value).copied().or(self.default);
        };
        let in_range = self
            .range_from(point)
            .filter(|(end, _)| point < *end)
            .map(|(_, child)| child);
        let in_list = self.by_point.get(&point).copied();
        in_list.or(in_range).or(self.default)
    }

    /// The stretch around `point` that no other range reaches into.
    pub fn gap_around(&self, point: i128) -> (i128, i128) {
        let from = match self.by_start.range(..=point).next_back() {
            Some((start, (end, _))) if point < *end => return (*start, *end),
            Some((_, (end, _))) => *end,
            None => i128::MIN,
        };
        let next = self.by_start.range(point..).next();
        (from, next.map_or(i128::MAX, |(start, _)| *start))
    }

    /// The end and the partition of the last range that starts at or before `point`.
    fn range_from(&self, point: i128) -> Option<(i128, usize)> {
        let (_, range) = self.by_start.range(..=point).next_back()?;
        Some(*range)
    }
}
