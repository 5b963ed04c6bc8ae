//! Settles how a table grows, from its recorded layout, the layout asked for and its partitions.

use std::collections::HashSet;

use super::Table;
use super::axis::{Axis, PartitionInterval};
use super::calendar::Calendar;
use super::tree::{Growth, Key, KeyPart, Node, PartitionStrategy, PartitionTree, Rule};
use crate::error::{Error, ErrorKind, Message, OptionName, Result, message};
use crate::sql::Bound;
use crate::syntax::name::listed;
use crate::table::layout::{Level, Scheme};

/// The levels that a table's existing partitions show.
struct Shown {
    /// One for each depth from the root, for as long as all nodes of a depth have the same key.
    rules: Vec<Rule>,
    /// Whether only leaves lie beneath those levels, which proves that there is no further one.
    ends_in_leaves: bool,
}

impl Table {
    /// Makes a planned table partitioned by `levels`.
    pub fn partition(&mut self, levels: &[Level]) -> Result<()> {
        self.tree.rules = self.rules(levels)?;
        self.tree.nodes[0].key = self.tree.rules.first().map(|rule| rule.key);
        self.recorded = (!levels.is_empty()).then(|| levels.to_vec());
        Ok(())
    }

    /// Sets the rules of an existing table, and refuses a layout that is not its own.
    pub fn settle(&mut self, asked: &[Level]) -> Result<()> {
        // This reads every bound.
        if !self.is_settled(asked) {
            self.tree.rules = self.rules_for(asked)?;
            self.tree.settled_for = Some(asked.to_vec());
        }
        Ok(())
    }

    pub fn is_settled(&self, asked: &[Level]) -> bool {
        self.tree.settled_for.as_deref() == Some(asked)
    }

    fn rules_for(&mut self, asked: &[Level]) -> Result<Vec<Rule>> {
        let shown = self.tree.shown();
        let own = self.own_rules(&shown);
        if asked.is_empty() {
            return Ok(own);
        }
        let wanted = self.rules(asked)?;
        // A table that was made by hand may have more levels than its partitions show so far.
        let open_ended = own.iter().all(|rule| !rule.stated) && !shown.ends_in_leaves;
        let depth_fits = wanted.len() == own.len() || (wanted.len() > own.len() && open_ended);
        let levels_agree = own.iter().zip(&wanted).all(|(own, wanted)| {
            own.key == wanted.key && (own.growth == wanted.growth || own.growth == Growth::Unknown)
        });
        if !depth_fits || !levels_agree {
            return Err(self.other_layout(&own, asked));
        }
        Ok(wanted)
    }

    /// The rules of the recorded layout, or else those that the partitions show.
    fn own_rules(&mut self, shown: &Shown) -> Vec<Rule> {
        let mut recorded = self.recorded.clone().unwrap_or_default();
        for (level, rule) in recorded.iter_mut().zip(&shown.rules) {
            // The record keeps names, so after a rename only the partitions know the column.
            if self.find(&level.column).is_none() {
                level.column = self.tree.keys[rule.key].label();
            }
        }
        match self.rules(&recorded) {
            Ok(rules) if !rules.is_empty() => rules,
            _ => shown.rules.clone(),
        }
    }

    /// The error for a layout that was `asked` for and is not the table's `own`.
    fn other_layout(&self, own: &[Rule], asked: &[Level]) -> Error {
        let layout = match own {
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
        Error::of(
            ErrorKind::PartitionMismatch,
            message!(
                "{table} is {layout}, but {} asks for {asked}. Leave the {} out to keep the \
                 layout, or pass {} to drop the table and its rows",
                OptionName::PartitionBy,
                option,
                OptionName::RecreateTable
            ),
        )
    }

    fn rules(&mut self, levels: &[Level]) -> Result<Vec<Rule>> {
        levels.iter().map(|level| self.rule(level)).collect()
    }

    /// The rule that a level states. Its key is added to the tree if it is new.
    fn rule(&mut self, level: &Level) -> Result<Rule> {
        let Some(column) = self.find(&level.column) else {
            let choices = self.choices(&level.column);
            return Err(Error::invalid_options(message!(
                "{} {level}: the columns are {choices}",
                OptionName::PartitionBy
            )));
        };
        let part = KeyPart::of(column);
        if level.zone.is_some() && part.axis != Some(Axis::Timestamptz) {
            let name = &column.name;
            let type_name = &column.ty.name;
            return Err(Error::invalid_options(message!(
                "{} {level} needs a timestamptz column, but {name} is {type_name}. Leave the zone \
                 out, or for a new table say with {} which zone the times are in",
                OptionName::PartitionBy,
                OptionName::Timezone
            )));
        }
        let unit = level.by;
        let interval = match level.zone {
            Some(zone) => Some(PartitionInterval::Local(Calendar { unit, zone })),
            None => PartitionInterval::of(unit),
        };
        let (strategy, growth) = match (level.by, interval, part.axis) {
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

impl PartitionTree {
    fn shown(&self) -> Shown {
        let mut shown = Shown {
            rules: Vec::new(),
            ends_in_leaves: false,
        };
        loop {
            let nodes = self.regular_nodes(shown.rules.len());
            let Some(&first) = nodes.first() else {
                return shown;
            };
            let key = self.nodes[first].key;
            if nodes.iter().any(|&node| self.nodes[node].key != key) {
                return shown;
            }
            let Some(key) = key else {
                shown.ends_in_leaves = true;
                return shown;
            };
            let growth = match self.keys[key].strategy {
                PartitionStrategy::List => Growth::List,
                PartitionStrategy::Range => self
                    .shown_interval(&nodes)
                    .map_or(Growth::Unknown, Growth::Range),
                PartitionStrategy::Hash => self
                    .shown_modulus(&nodes)
                    .map_or(Growth::Unknown, Growth::Hash),
            };
            shown.rules.push(Rule {
                key,
                growth,
                stated: false,
            });
        }
    }

    /// The nodes at `depth`, without DEFAULT partitions, which need not follow the layout.
    fn regular_nodes(&self, depth: usize) -> Vec<usize> {
        let is_regular =
            |node: &Node| node.depth == depth && (depth == 0 || node.bound != Bound::Default);
        (0..self.nodes.len())
            .filter(|&node| is_regular(&self.nodes[node]))
            .collect()
    }

    /// The modulus that the children of all these nodes have, if they agree.
    fn shown_modulus(&self, nodes: &[usize]) -> Option<u32> {
        let mut shown = None;
        for child in nodes.iter().flat_map(|&node| self.children(node)) {
            let Bound::Hash { modulus, .. } = child.bound else {
                return None;
            };
            if shown.is_some_and(|shown| shown != modulus) {
                return None;
            }
            shown = Some(modulus);
        }
        shown
    }

    /// How `node` gets new children. The rule for its depth decides. If that rule shows no
    /// pattern, or is for another key, the node's own children may still show one.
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

    /// What the rule for the depth of `node` says, with no look at its children.
    pub fn stated_growth(&self, node: usize) -> Growth {
        let rule = self.rules.get(self.nodes[node].depth);
        rule.map_or(Growth::Unknown, |rule| rule.growth)
    }

    /// The intervals that `key` is cut by, and whether every one of its ranges follows them.
    pub fn intervals(&self, key: usize) -> (Vec<PartitionInterval>, bool) {
        // A rule cuts the key too, though it has no ranges of its own.
        let mut cuts = Vec::new();
        for rule in &self.rules {
            if rule.key == key {
                cuts.push((rule.growth, Some(Vec::new())));
            }
        }
        for node in 0..self.nodes.len() {
            if self.nodes[node].key == Some(key) {
                cuts.push((self.growth(node), self.ranges(node)));
            }
        }

        let mut intervals = Vec::new();
        let mut regular = true;
        for (growth, ranges) in cuts {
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
        let (present, missing): (Vec<Bound>, Vec<Bound>) = (0..modulus)
            .map(|remainder| Bound::Hash { modulus, remainder })
            .partition(|bound| bounds.contains(bound));
        // A child with another modulus was split by hand, so its owner manages this level now.
        if present.len() < bounds.len() {
            return Vec::new();
        }
        missing
    }

    /// A level as the option `partition_by` would name it, where it can.
    fn describe(&self, rule: &Rule) -> String {
        let column = self.keys[rule.key].label();
        let by = match rule.growth {
            Growth::List => Some(Scheme::List),
            Growth::Hash(modulus) => Some(Scheme::Hash(modulus)),
            Growth::Range(PartitionInterval::Local(calendar)) => Some(calendar.unit),
            Growth::Range(interval) => [Scheme::Hour, Scheme::Day, Scheme::Month, Scheme::Year]
                .into_iter()
                .find(|by| PartitionInterval::of(*by) == Some(interval)),
            Growth::Unknown => None,
        };
        let zone = rule.growth.calendar().map(|calendar| calendar.zone);
        match by {
            Some(by) => Level { column, by, zone }.to_string(),
            None => self.keys[rule.key].clause().to_string(),
        }
    }
}
