//! Settles how a table grows, from its recorded layout, the layout asked for and its partitions.

use std::collections::HashSet;

use super::axis::{Axis, PartitionInterval};
use super::{Key, KeyPart, PartitionStrategy, PartitionTree, Table};
use crate::error::{Error, ErrorKind, Message, OptionName, Result, message};
use crate::sql::Bound;
use crate::syntax::name::listed;
use crate::table::layout::{Level, Scheme};

/// How partitions are made at one depth.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rule {
    pub key: usize,
    pub growth: Growth,
    /// Whether a layout says so. If not, the existing partitions at this depth only suggest it.
    pub stated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Growth {
    List,
    Range(PartitionInterval),
    Hash(u32),
    /// The partitions show no pattern.
    Unknown,
}

/// What the partitions at one depth show of the level beneath them.
enum Shown {
    Level(Rule),
    Leaves,
    Mixed,
    Nothing,
}

impl Table {
    /// Makes a planned table partitioned by `levels`.
    pub fn partition(&mut self, levels: &[Level]) -> Result<()> {
        self.tree.rules = levels
            .iter()
            .map(|level| self.rule(level))
            .collect::<Result<_>>()?;
        self.tree.nodes[0].key = self.tree.rules.first().map(|rule| rule.key);
        self.recorded = (!levels.is_empty()).then(|| levels.to_vec());
        Ok(())
    }

    /// Sets the rules of an existing table, and refuses a layout that is not its own.
    pub fn settle(&mut self, asked: &[Level]) -> Result<()> {
        let shown: Vec<Shown> = (0..)
            .map(|depth| self.tree.shown(depth))
            .scan(true, until_no_level)
            .collect();
        let mut recorded = self.recorded.clone().unwrap_or_default();
        for (level, shown) in recorded.iter_mut().zip(&shown) {
            // The record keeps names, so after a rename only the partitions know the column.
            if let (Shown::Level(rule), None) = (shown, self.find(&level.column)) {
                level.column = self.tree.keys[rule.key].label();
            }
        }
        let own = match recorded
            .iter()
            .map(|level| self.rule(level))
            .collect::<Result<Vec<_>>>()
        {
            Ok(rules) if !rules.is_empty() => rules,
            _ => shown.iter().filter_map(Shown::rule).collect(),
        };
        if asked.is_empty() {
            self.tree.rules = own;
            return Ok(());
        }
        let wanted = asked
            .iter()
            .map(|level| self.rule(level))
            .collect::<Result<Vec<_>>>()?;
        let open_ended =
            own.iter().all(|rule| !rule.stated) && !matches!(shown.last(), Some(Shown::Leaves));
        let agree = |(own, wanted): (&Rule, &Rule)| {
            own.key == wanted.key && (own.growth == wanted.growth || own.growth == Growth::Unknown)
        };
        if (wanted.len() == own.len() || (wanted.len() > own.len() && open_ended))
            && own.iter().zip(&wanted).all(agree)
        {
            self.tree.rules = wanted;
            return Ok(());
        }
        let layout = match &own[..] {
            [] => "not partitioned".to_owned(),
            _ => format!(
                "partitioned by {}",
                listed(own.iter().map(|rule| self.tree.describe(rule)))
            ),
        };
        let asked = listed(asked.iter().map(ToString::to_string));
        let table = self.name.plainly();
        let option = Message {
            with_flags: "flag".to_owned(),
            ..Message::from("option")
        };
        Err(Error::of(
            ErrorKind::PartitionMismatch,
            message!(
                "{table} is {layout}, but {} asks for {asked}. Leave the {} out to keep the \
                 layout, or pass {} to drop the table and its rows",
                OptionName::PartitionBy,
                option,
                OptionName::RecreateTable
            ),
        ))
    }

    fn rule(&mut self, level: &Level) -> Result<Rule> {
        let Some(column) = self.find(&level.column) else {
            let choices = self.choices(&level.column);
            return Err(Error::invalid_options(message!(
                "{} {level}: the columns are {choices}",
                OptionName::PartitionBy
            )));
        };
        let part = KeyPart::of(column);
        let (strategy, growth) = match (level.by, PartitionInterval::of(level.by), part.axis) {
            (Scheme::Hash(modulus), ..) => (PartitionStrategy::Hash, Growth::Hash(modulus)),
            (_, None, _) => (PartitionStrategy::List, Growth::List),
            (_, Some(interval), Some(Axis::Timestamp | Axis::Timestamptz)) => {
                (PartitionStrategy::Range, Growth::Range(interval))
            }
            (by, Some(interval), Some(Axis::Date)) if by != Scheme::Hour => {
                (PartitionStrategy::Range, Growth::Range(interval))
            }
            (by, ..) => {
                let needs = if by == Scheme::Hour {
                    "a timestamp"
                } else {
                    "a date or timestamp"
                };
                let name = &column.name;
                let type_name = &column.ty.name;
                return Err(Error::invalid_options(message!(
                    "{} {level} needs {needs} column, but {name} is {type_name}. For a new table, \
                     give its type with {}",
                    OptionName::PartitionBy,
                    OptionName::Columns
                )));
            }
        };
        Ok(Rule {
            key: self.tree.intern(Key {
                strategy,
                parts: vec![part],
            }),
            growth,
            stated: true,
        })
    }
}

/// Lets through every level, and the first thing after them.
fn until_no_level(more: &mut bool, shown: Shown) -> Option<Shown> {
    std::mem::replace(more, matches!(shown, Shown::Level(_))).then_some(shown)
}

impl Shown {
    fn rule(&self) -> Option<Rule> {
        match self {
            Self::Level(rule) => Some(*rule),
            _ => None,
        }
    }
}

impl PartitionTree {
    fn shown(&self, depth: usize) -> Shown {
        let regular = |node: &usize| {
            self.nodes[*node].depth == depth
                && (depth == 0 || self.nodes[*node].bound != Bound::Default)
        };
        let nodes: Vec<usize> = (0..self.nodes.len()).filter(regular).collect();
        let Some(first) = nodes.first().map(|node| self.nodes[*node].key) else {
            return Shown::Nothing;
        };
        if nodes.iter().any(|node| self.nodes[*node].key != first) {
            return Shown::Mixed;
        }
        let Some(key) = first else {
            return Shown::Leaves;
        };
        let growth = match self.keys[key].strategy {
            PartitionStrategy::List => Growth::List,
            PartitionStrategy::Range => self
                .shown_interval(&nodes)
                .map_or(Growth::Unknown, Growth::Range),
            PartitionStrategy::Hash => {
                let mut moduli = nodes
                    .iter()
                    .flat_map(|node| self.children(*node))
                    .map(|child| match child.bound {
                        Bound::Hash { modulus, .. } => Growth::Hash(modulus),
                        _ => Growth::Unknown,
                    });
                moduli
                    .next()
                    .filter(|first| moduli.all(|other| other == *first))
                    .unwrap_or(Growth::Unknown)
            }
        };
        Shown::Level(Rule {
            key,
            growth,
            stated: false,
        })
    }

    /// How `node` gets new children. Unless a layout says otherwise, siblings count before cousins.
    pub fn growth(&self, node: usize) -> Growth {
        let Some(key) = self.nodes[node].key else {
            return Growth::Unknown;
        };
        let rule = self
            .rules
            .get(self.nodes[node].depth)
            .filter(|rule| rule.key == key);
        match (self.keys[key].strategy, rule) {
            (PartitionStrategy::List, _) => Growth::List,
            (_, Some(rule)) if rule.stated || rule.growth != Growth::Unknown => rule.growth,
            _ => self
                .shown_interval(&[node])
                .map_or(Growth::Unknown, Growth::Range),
        }
    }

    /// The intervals that `key` is cut by, and whether every one of its ranges follows them.
    pub fn intervals(&self, key: usize) -> (Vec<PartitionInterval>, bool) {
        let planned = self
            .rules
            .iter()
            .filter(|rule| rule.key == key)
            .map(|rule| (rule.growth, Some(Vec::new())));
        let nodes = (0..self.nodes.len()).filter(|node| self.nodes[*node].key == Some(key));
        let (mut intervals, mut regular) = (Vec::new(), true);
        for (growth, ranges) in
            planned.chain(nodes.map(|node| (self.growth(node), self.ranges(node))))
        {
            let Growth::Range(interval) = growth else {
                regular = false;
                continue;
            };
            regular &= ranges.is_some_and(|ranges| {
                ranges
                    .iter()
                    .all(|range| interval.range(range.0) == Some(*range))
            });
            if !intervals.contains(&interval) {
                intervals.push(interval);
            }
        }
        (intervals, regular)
    }

    /// The HASH partitions that `node` lacks, not counting the nodes from `first_new` on.
    pub fn missing_hashes(&self, node: usize, first_new: usize) -> Vec<Bound> {
        let Growth::Hash(modulus) = self.growth(node) else {
            return Vec::new();
        };
        let children = self.nodes[node]
            .children
            .iter()
            .filter(|child| **child < first_new);
        let bounds: HashSet<&Bound> = children.map(|child| &self.nodes[*child].bound).collect();
        let all: Vec<Bound> = (0..modulus)
            .map(|remainder| Bound::Hash { modulus, remainder })
            .collect();
        // Someone who has split a partition has taken the level in hand.
        let as_made = all.iter().filter(|bound| bounds.contains(bound)).count() == bounds.len();
        all.into_iter()
            .filter(|bound| as_made && !bounds.contains(bound))
            .collect()
    }

    /// A level as the option `partition_by` would name it, where it can.
    fn describe(&self, rule: &Rule) -> String {
        let column = self.keys[rule.key].label();
        let by = match rule.growth {
            Growth::List => Some(Scheme::List),
            Growth::Hash(modulus) => Some(Scheme::Hash(modulus)),
            Growth::Range(interval) => [Scheme::Hour, Scheme::Day, Scheme::Month, Scheme::Year]
                .into_iter()
                .find(|by| PartitionInterval::of(*by) == Some(interval)),
            Growth::Unknown => None,
        };
        by.map_or_else(
            || self.keys[rule.key].clause().to_string(),
            |by| Level { column, by }.to_string(),
        )
    }
}
