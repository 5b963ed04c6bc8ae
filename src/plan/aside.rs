//! Loads the rows of new partitions into bare side tables, which are indexed once and then attached.
//!
//! Index upkeep is most of the cost of an insert, and such rows can match nothing. A large input from the client is
//! sorted into its side tables as it is read. Any other is staged first, and moved on the server.

use std::hash::{BuildHasher, RandomState};

use super::draft::{Draft, Route};
use super::fast::{forced, is_large};
use super::intent::{Goal, Intent};
use super::key::KeyIndex;
use super::step::{Effect, Fact, Step};
use super::{apply, checks, ensure, merge, partitions, replace, straight, swap};
use crate::error::Result;
use crate::request::mode::{Action, Kind};
use crate::sql::{
    self, AnalyzeAll, CreatePartition, CreateTwin, Expr, FirstRow, MoveAside, OneRow, Watcher,
};
use crate::syntax::name::{Ident, TableName};
use crate::table::{Column, Key, PartitionStrategy};

/// Each move reads all the staged rows.
const MOST_MOVES: usize = 32;
/// A DEFAULT partition can take any number of values, and the client keeps each.
const MOST_GROUPS: usize = 100_000;

/// Where the rows with these partition values go in place of the staging table.
#[derive(Clone, Debug)]
pub(crate) struct Destination {
    pub values: Vec<Option<String>>,
    pub way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    /// Into a side table that becomes a new partition.
    New,
    /// Into a side table that replaces this partition.
    Replace(usize),
    /// Straight into this partition.
    Join(usize),
}

impl Destination {
    pub fn replaces(&self) -> Option<usize> {
        if let Way::Replace(leaf) = self.way {
            Some(leaf)
        } else {
            None
        }
    }

    pub fn joins(&self) -> Option<usize> {
        if let Way::Join(leaf) = self.way {
            Some(leaf)
        } else {
            None
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Side {
    pub destination: Destination,
    pub table: TableName,
    pub rows: u64,
    /// The old rows that were deleted to make room for them.
    pub deleted: u64,
    /// The partition that it becomes, once that is in the tree.
    pub leaf: Option<usize>,
}

/// Why the rows must go in through the table, as far as the load and the catalog show.
pub(crate) fn obstacle(intent: &Intent<'_>) -> Option<&'static str> {
    let (table, load) = (intent.table(), intent.load);
    let tree = &table.tree;
    // Sorted into partitions, the rows would draw their numbers in another order than the input's.
    let drawn = |column: &Column| {
        column.traits.sequence.is_some()
            && (tree.is_partitioned()
                || intent.stores(&column.name)
                || column.traits.default.is_none())
    };
    let even = tree
        .rules
        .iter()
        .map(|rule| rule.key)
        .eq(0..tree.keys.len())
        && tree.nodes.iter().all(|node| {
            node.key.is_some() || node.depth == tree.keys.len() || node.bound == sql::Bound::Default
        });
    let faults = [
        (
            intent.context.goal != Goal::Rows || forced(intent) == Some(false),
            "side tables are switched off",
        ),
        (intent.is_distributed(), "Citus manages it"),
        (load.target.no_create, "--no-create forbids it"),
        (
            intent.key.pairs().any(|(target, source)| target != source),
            "the key pairs different columns",
        ),
        (
            matches!(load.mode.kind, Kind::Custom(_)) || !merge::is_plain(intent),
            "the mode has clauses",
        ),
        (
            !tree.is_partitioned() && !intent.fit.creates && !straight::suits(intent),
            "it is not partitioned",
        ),
        (table.traits.root.is_some(), "it is a partition itself"),
        (
            !even
                || tree
                    .keys
                    .iter()
                    .any(|key| key.strategy == PartitionStrategy::Hash),
            "it has a HASH level, or levels that differ",
        ),
        (
            table
                .partition_columns()
                .iter()
                .any(|column| !intent.stores(&column.name)),
            "the input lacks a partition column",
        ),
        (
            table.columns.iter().any(drawn),
            "it has an identity or serial column",
        ),
        (
            !intent.key.target.is_empty()
                && !intent.fit.creates
                && !intent.key_fixes_partition(table, true),
            "the key does not hold the partition columns",
        ),
    ];
    faults
        .into_iter()
        .find_map(|(found, why)| found.then_some(why))
}

/// Whether rows can go aside unseen by the checks on the staging table. Duplicates then show when the index is built.
pub(crate) fn sorts_on_client(intent: &Intent<'_>) -> bool {
    let unique = intent.key.is_unique_in(intent.table())
        || intent
            .key
            .index
            .is_some_and(|index| index != KeyIndex::Plain);
    let whole = intent.fit.raw.is_none() && intent.load.exclude.is_empty();
    obstacle(intent).is_none() && whole && (unique || checks::duplicate_rule(intent).is_none())
}

fn wanted(draft: &Draft<'_>) -> bool {
    let large = is_large(draft, draft.found.staged) || swap::asked(draft);
    let partitioned = draft.table.tree.is_partitioned();
    !draft.caution.careful
        && obstacle(draft.intent).is_none()
        && if draft.sorts {
            partitioned || straight::suits(draft.intent)
        } else {
            partitioned && large
        }
}

pub(super) fn look(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let watcher = Watcher {
        family: &draft.table.tree.oids(),
    };
    let step = || {
        Step::new(
            "see what would miss rows that are loaded aside",
            watcher,
            Effect::Learn(Fact::Watcher),
        )
    };
    let may_update =
        apply::may_update_first(draft) && (draft.sorts || is_large(draft, draft.found.staged));
    Ok((wanted(draft) || may_update)
        .then(step)
        .into_iter()
        .collect())
}

/// Decides on the client where each row goes.
pub(crate) struct Sorting<'a>(pub &'a Draft<'a>);

impl Sorting<'_> {
    pub fn destination(&self, values: &[Option<String>]) -> Option<Destination> {
        let (draft, tree) = (self.0, &self.0.table.tree);
        let stop = tree.descend(values);
        let way = match tree.nodes[stop].key {
            None if draft.intent.fit.creates => Way::New,
            _ if !draft.found.unwatched() => return None,
            None if straight::applies(draft) => Way::Join(stop),
            None if draft.found.swappable.contains(&stop) => Way::Replace(stop),
            None => return None,
            Some(_) => Way::New,
        };
        Some(Destination {
            values: values.to_vec(),
            way,
        })
    }

    /// The positions of the columns to order a destination's rows by. A side table has no index yet, and needs none.
    pub fn order(&self, destination: &Destination) -> Vec<usize> {
        let columns = destination
            .joins()
            .map_or(&[][..], |_| apply::index_order(self.0));
        let stored = &self.0.intent.fit.stored;
        columns
            .iter()
            .filter_map(|column| stored.iter().position(|name| name == column))
            .collect()
    }

    pub fn has_room(&self, groups: usize, sides: usize) -> bool {
        groups < MOST_GROUPS
            && sides
                <= self
                    .0
                    .intent
                    .load
                    .target
                    .max_new_partitions
                    .saturating_add(self.0.table.tree.nodes.len())
    }
}

/// A side table, and the step that makes it. The target stands in for one if it is new and has no partitions, or if
/// the rows go straight in.
pub(crate) fn side(draft: &Draft<'_>, destination: Destination) -> (Side, Option<Step>) {
    let root = &draft.table;
    let like = &root.tree.nodes[destination.replaces().unwrap_or(0)].name;
    let name = Ident::new(format!(
        "pgwright_side_{:016x}",
        RandomState::new().hash_one(0)
    ));
    let apart = root.tree.is_partitioned() && destination.joins().is_none();
    let table = &if apart {
        TableName {
            schema: like.schema.clone(),
            name,
        }
    } else {
        root.name.clone()
    };
    let sql = match destination.replaces() {
        Some(_) => CreateTwin { table, like }.to_string(),
        None => CreatePartition {
            table,
            like,
            key: None,
            tablespace: root.traits.inherited.tablespace.as_ref(),
        }
        .to_string(),
    };
    let step = apart.then(|| Step::new("make a side table", sql, Effect::Define));
    (
        Side {
            leaf: destination.replaces(),
            destination,
            table: table.clone(),
            rows: 0,
            deleted: 0,
        },
        step,
    )
}

/// The rows of a partition or side table that the predicate must be tried on. One stands for all if it reads only
/// columns that are the same throughout.
pub(super) fn witnesses(draft: &Draft<'_>, rows: &TableName) -> Expr {
    let (table, scope) = (
        &draft.table,
        Expr::all(draft.intent.scope.clone())
            .to_string()
            .to_lowercase(),
    );
    let fixed = |column: &Column| {
        let listed = |key: &Key| {
            key.strategy == PartitionStrategy::List
                && key.parts[0].column.as_ref() == Some(&column.name)
        };
        column.equal_means_identical() && table.tree.keys.iter().any(listed)
    };
    let whole_row = [
        "ctid",
        "xmin",
        "xmax",
        "tableoid",
        &table.name.name.as_str().to_lowercase(),
    ]
    .iter()
    .any(|name| scope.contains(name));
    let same = !whole_row
        && table
            .columns
            .iter()
            .all(|column| fixed(column) || !column.appears_in(&scope));
    if same {
        Expr::trusted(OneRow { table: rows }.to_string())
    } else {
        rows.into()
    }
}

/// What the staging table's checks would have refused. The write then starts over by way of that table, which
/// knows each row's line.
pub(super) fn check(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, table) = (draft.intent, &draft.table);
    let nullable = |name: &&Ident| {
        intent.load.mode.matches_rows()
            && table
                .column(name)
                .is_some_and(|column| !column.traits.not_null)
    };
    let nulls = intent
        .key
        .target
        .iter()
        .filter(nullable)
        .map(|name| Expr::from(name).is("NULL"));
    let faults: Vec<Expr> = intent
        .scope
        .iter()
        .map(|scope| scope.is("NOT TRUE"))
        .chain(nulls)
        .collect();
    let (condition, columns) = (&Expr::any(faults.clone()), &intent.fit.stored[..1]);
    let step = |side: &Side| {
        let only_scope = faults.len() == intent.scope.iter().len();
        let rows = if only_scope {
            witnesses(draft, &side.table)
        } else {
            (&side.table).into()
        };
        let rows = &sql::subquery(
            &[Expr::word("0::int8 AS pgwright_row, *")],
            Some(&rows.named("side")),
            None,
        );
        Step::new(
            "check the rows that went aside",
            FirstRow {
                rows,
                alias: &table.name.name,
                columns,
                condition,
            },
            Effect::Learn(Fact::Doubt),
        )
    };
    Ok(draft
        .aside
        .iter()
        .filter(|_| !faults.is_empty())
        .map(step)
        .collect())
}

/// Moves staged rows aside, once their partitions are known.
pub(super) fn fill(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let goes = |route: &Route| {
        draft.is_new(route.stops[0]) || draft.found.swappable.contains(&route.stops[0])
    };
    if draft.sorts || !wanted(draft) || !draft.found.unwatched() || draft.found.arriving.is_some() {
        return Ok(Vec::new());
    }
    let (mut moved, kept): (Vec<Route>, Vec<Route>) = draft
        .found
        .arrivals
        .iter()
        .flatten()
        .cloned()
        .partition(goes);
    moved.sort_by_key(|route| route.stops[0]);
    moved.dedup_by_key(|route| route.stops[0]);
    if moved.len() > MOST_MOVES && !swap::asked(draft) {
        return Ok(Vec::new());
    }
    let mut steps = Vec::new();
    for Route { stops, values } in moved {
        let condition = &replace::group(&draft.table, stops[0], &values)?;
        let (side, create) = side(
            draft,
            Destination {
                values,
                way: if draft.is_new(stops[0]) {
                    Way::New
                } else {
                    Way::Replace(stops[0])
                },
            },
        );
        let sql = MoveAside {
            staging: &draft.intent.staging(),
            side: &side.table,
            columns: &draft.intent.fit.stored,
            condition,
        };
        steps.extend(create.into_iter().chain([Step::new(
            "move rows aside",
            sql,
            Effect::Review(Fact::Moved(draft.aside.len())),
        )]));
        draft.aside.push(Side {
            leaf: Some(stops[0]),
            ..side
        });
    }
    draft.found.arrivals = Some(kept);
    Ok(steps)
}

/// Runs after the mode, which must not see these rows: a sync would delete them.
pub(super) fn attach(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    merge::count_unchanged(draft);
    let sides = draft.aside.clone();
    let mut steps = match draft.table.tree.is_partitioned() {
        true if !sides.is_empty() => partitions::make(draft),
        false if draft.sorts && draft.intent.fit.creates => {
            ensure::index(draft).into_iter().collect()
        }
        _ => Vec::new(),
    };
    for side in &sides {
        let leaf = side.leaf.unwrap_or(0);
        draft.done.rows.add(Action::Insert, side.rows);
        draft.mark(leaf, &side.destination.values);
        let table = if side.destination.replaces().is_some() {
            &side.table
        } else {
            &draft.table.tree.nodes[leaf].name
        };
        steps.push(Step::new(
            "gather statistics",
            AnalyzeAll { table },
            Effect::Define,
        ));
    }
    Ok(steps)
}
