//! Plans and makes the partitions that the survey found missing.

use std::collections::{HashMap, HashSet};

use super::draft::{Draft, Route};
use super::intent::Goal;
use super::step::{Effect, Fact, Step};
use crate::error::{Error, ErrorKind, Result};
use crate::sql::{
    Attach, Bound, CreatePartition, Datum, Do, Expr, Inherit, Oids, Quality, Rename, ReplicaIndex,
    TakenNames,
};
use crate::syntax::name::{Ident, Literal, TableName, stable_hash};
use crate::table::axis::Axis;
use crate::table::{Growth, Key, PartitionStrategy, PartitionTree};

/// Leaves room for a number that makes the name unique, and for Postgres to name indexes after it.
const NAME_BYTES: usize = 50;

/// Adds the missing partitions to the draft's tree, and asks which of their names are in use.
pub(super) fn plan(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let Some(mut routes) = draft.found.routes.take() else {
        return Ok(Vec::new());
    };
    routes.sort_by(|one, other| one.values.cmp(&other.values));
    let target = &draft.intent.load.target;
    let (table, cap) = (draft.table.name.plainly(), target.max_new_partitions);
    let first_new = draft.table.tree.nodes.len();
    let mut grower = Grower {
        tree: &mut draft.table.tree,
        first_new,
        made: HashMap::new(),
        leaves: 0,
    };
    let staged = routes.len();
    let sides = || {
        draft
            .aside
            .iter()
            .filter(|side| side.leaf.is_none())
            .map(|side| &side.destination.values)
    };
    routes.extend(sides().map(|values| Route {
        stops: vec![grower.tree.descend(values)],
        values: values.clone(),
    }));
    for Route { stops, values } in &mut routes {
        let mut leaves = Vec::new();
        for stop in stops.iter() {
            grower.descend(*stop, values, &mut leaves)?;
        }
        *stops = leaves;

        if let Some(leaf) = stops
            .iter()
            .find(|leaf| target.no_create && **leaf >= first_new)
        {
            let values = grower.tree.report(*leaf, values);
            let message = format!(
                "{table} has no partition for {values}, and --no-create forbids making one"
            );
            return Err(Error::new(ErrorKind::PartitionMismatch, message));
        }
        if grower.leaves > cap {
            return Err(Error::new(
                ErrorKind::Guard,
                format!(
                    "the write would add more than {cap} partitions to {table}. Partition by something coarser, such \
                     as month(COLUMN) or hash(COLUMN, 16), or raise --max-new-partitions"
                ),
            ));
        }
    }
    for (side, route) in draft
        .aside
        .iter_mut()
        .filter(|side| side.leaf.is_none())
        .zip(routes.split_off(staged))
    {
        side.leaf = Some(route.stops[0]);
    }
    (draft.found.arrivals, draft.found.first_new) = (Some(routes), Some(first_new));
    if draft.intent.context.goal == Goal::Partitions {
        draft.mark_arrivals();
    }
    let names: Vec<Expr> = draft.table.tree.nodes[first_new..]
        .iter()
        .map(|node| Expr::literal(node.name.name.as_str()))
        .collect();
    let taken = TakenNames {
        schema: Literal(draft.table.name.schema.as_str()),
        names: &names,
    };
    let step = Step::new(
        "see which partition names are in use",
        taken,
        Effect::Learn(Fact::TakenNames),
    );
    Ok((!names.is_empty()).then_some(step).into_iter().collect())
}

struct Grower<'a> {
    tree: &'a mut PartitionTree,
    first_new: usize,
    made: HashMap<(usize, Bound), usize>,
    leaves: usize,
}

impl Grower<'_> {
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
            let child = match self.made.get(&(node, bound.clone())) {
                Some(child) => *child,
                None => self.add(node, key, bound),
            };
            self.descend(child, values, leaves)?;
        }
        Ok(())
    }

    fn bounds(&self, node: usize, key: usize, value: Option<&str>) -> Result<Vec<Bound>> {
        let key = &self.tree.keys[key];
        let refuse = |why: &str| {
            let (table, first) = (self.tree.nodes[node].name.plainly(), &key.parts[0].label);
            let rows = match key.strategy {
                PartitionStrategy::Hash => format!("the hash of {}", key.label()),
                _ => format!("a row with {first} = {}", value.unwrap_or("NULL")),
            };
            let message = format!("{table} has no partition for {rows}, and {why}");
            Error::new(ErrorKind::PartitionMismatch, message)
        };
        match (self.tree.growth(node), value) {
            (Growth::List, _) => Ok(vec![Bound::List(vec![Datum::of(value)])]),
            (Growth::Hash(_), _) => Ok(self.tree.missing_hashes(node, self.first_new)),
            (Growth::Range(interval), Some(value)) => {
                match self.tree.free_range(node, interval, value) {
                    Some(bound) => Ok(vec![bound]),
                    None => Err(refuse(
                        "no range can be made for that value. Add a DEFAULT partition for such rows",
                    )),
                }
            }
            (Growth::Range(_), None) => Err(refuse(
                "no range holds NULL. Fill the column in, or add a DEFAULT partition",
            )),
            (Growth::Unknown, _) => Err(refuse(match (key.strategy, key.axis()) {
                (PartitionStrategy::Hash, _) => {
                    "no modulus to copy. Name one with --partition-by \"hash(COLUMN, N)\""
                }
                (_, Some(Axis::Date | Axis::Timestamp | Axis::Timestamptz)) => {
                    "its partitions show no single step to copy. Name one with --partition-by, such as month(COLUMN)"
                }
                _ => {
                    "its partitions show no single step to copy, nor can --partition-by name one. Create the partition"
                }
            })),
        }
    }

    fn add(&mut self, parent: usize, key: usize, bound: Bound) -> usize {
        let name = name_of(
            &self.tree.nodes[parent].name.name,
            &self.tree.keys[key],
            &bound,
        );
        let name = TableName {
            schema: self.tree.nodes[0].name.schema.clone(),
            name,
        };
        let child = self.tree.add(parent, 0, name, bound.clone());
        let below = self
            .tree
            .rules
            .get(self.tree.nodes[child].depth)
            .map(|rule| rule.key);
        self.tree.nodes[child].key = below;
        self.leaves += usize::from(below.is_none());
        self.made.insert((parent, bound), child);
        child
    }
}

/// The parent's name and the value, with a hash where the name does not tell the whole value.
fn name_of(parent: &Ident, key: &Key, bound: &Bound) -> Ident {
    let value = match bound {
        Bound::Range(from, _) if from[0] == Datum::Min => Some("min".to_owned()),
        Bound::List(values) | Bound::Range(values, _) => key.parts[0].report(values[0].text()).1,
        Bound::Hash { remainder, .. } => Some(format!("h{remainder}")),
        Bound::Default => None,
    };
    let value = value.unwrap_or_else(|| "null".to_owned());
    let value = if key.parts[0].axis.is_some() {
        value.trim_end_matches('Z').trim_end_matches("T00:00:00")
    } else {
        &value
    };
    let words: Vec<&str> = value
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name = format!("{}_{}", parent.as_str(), words.join("_").to_lowercase());
    if name.len() <= NAME_BYTES && !words.is_empty() && value.starts_with(char::is_alphanumeric) {
        return Ident::new(name);
    }
    let hash = stable_hash(&format!("{parent} {value}")) as u32;
    Ident::new(format!(
        "{}_{hash:08x}",
        name[..name.floor_char_boundary(NAME_BYTES - 9)].trim_end_matches('_')
    ))
}

/// Where rows went aside, every new partition has a side table, and is made after the mode has run.
pub(super) fn create(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    Ok(if draft.aside.is_empty() {
        make(draft)
    } else {
        Vec::new()
    })
}

/// PARTITION OF would lock out readers until the commit. A table that is made aside and attached does not.
pub(super) fn make(draft: &mut Draft<'_>) -> Vec<Step> {
    let first_new = draft.found.first_new.unwrap_or(usize::MAX);
    let mut taken: HashSet<String> = std::mem::take(&mut draft.found.taken_names);
    if draft.intent.fit.creates {
        // A plan has not dropped the old table's partitions, but the write will.
        for node in draft
            .lookup
            .table
            .iter()
            .flat_map(|old| &old.tree.nodes[1..])
        {
            taken.remove(node.name.name.as_str());
        }
    }
    for node in draft.table.tree.nodes.iter_mut().skip(first_new) {
        let wanted = node.name.name.as_str().to_owned();
        let numbered = (2..).map(|number| format!("{wanted}_{number}"));
        let free = [wanted.clone()]
            .into_iter()
            .chain(numbered)
            .find(|name| taken.insert(name.clone()));
        node.name.name = Ident::new(free.unwrap_or_default());
    }

    let (root, tree, inherited) = (
        &draft.table,
        &draft.table.tree,
        &draft.table.traits.inherited,
    );
    let qualities = [
        // Without policies of its own, row security lets nobody read a partition around its table.
        inherited.row_security.then_some(Quality::RowSecurity),
        (inherited.replica_identity == 'f').then_some(Quality::FullReplicaIdentity),
        inherited.owner.clone().map(Quality::Owner),
    ];
    let (mut steps, mut names) = (Vec::new(), Vec::new());
    for (at, node) in tree.nodes.iter().enumerate().skip(first_new) {
        let (table, parent) = (
            &node.name,
            &tree.nodes[node.parent.unwrap_or_default()].name,
        );
        let define = |what: &str, sql: String| {
            Step::new(
                format!("{what} partition {}", table.plainly()),
                sql,
                Effect::Define,
            )
        };
        let key = node.key.map(|key| tree.keys[key].clause());
        let create = CreatePartition {
            table,
            like: parent,
            key,
            tablespace: inherited.tablespace.as_ref(),
        };
        let side = draft.aside.iter().find(|side| side.leaf == Some(at));
        steps.push(define(
            "create",
            side.map_or(create.to_string(), |side| {
                Rename {
                    table: &side.table,
                    name: &table.name,
                }
                .to_string()
            }),
        ));
        steps.push(define(
            "attach",
            Attach {
                parent,
                table,
                bound: &node.bound,
            }
            .to_string(),
        ));
        steps.extend(
            qualities
                .iter()
                .flatten()
                .map(|quality| define("set up", Inherit { table, quality }.to_string())),
        );
        names.push(Expr::literal(&table.to_string()));
        let hidden =
            draft.intent.fit.creates || node.parent.is_some_and(|parent| parent >= first_new);
        if draft.intent.load.commit_gate && !hidden {
            draft
                .done
                .gate
                .extend([root.lock_name().clone(), parent.clone()]);
        }
    }
    if !names.is_empty() {
        if inherited.replica_identity == 'i' {
            let body = ReplicaIndex { tables: &names }.to_string();
            steps.push(Step::new(
                "give the partitions their replica identity",
                Do {
                    body: Literal(&body),
                },
                Effect::Define,
            ));
        }
        steps.push(Step::new(
            "identify the new partitions",
            Oids { tables: &names },
            Effect::Review(Fact::Oids),
        ));
    }
    steps
}
