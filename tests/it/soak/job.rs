//! The soak test's writes, and what each must do to a table in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use pgwright::{Bulk, Load, Mode, Predicate, Strategy};

use crate::harness::load;

/// A row of `t`, which is partitioned by `p` and has the key `(p, k)`. `v` comes from the job that wrote
/// it.
pub struct Row {
    p: i32,
    k: i32,
    v: i32,
}
pgwright::record!(Row { p, k, v });

pub type Table = BTreeMap<(i32, i32), i32>;

/// How many keys of a partition the jobs fight over.
pub const KEYS: i32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Append,
    Upsert,
    Merge,
    RecreatePartition,
    OverwriteWhere,
    SyncWhere,
    Overwrite,
    Sync,
}

impl Kind {
    pub fn deletes(self) -> bool {
        !matches!(self, Self::Append | Self::Upsert | Self::Merge)
    }
}

/// One write. Each of its rows has a twin in the partition `-p`, so half of it never looks whole.
pub struct Job {
    pub id: i32,
    pub kind: Kind,
    pub rows: Vec<Row>,
    /// The positive ones of its partitions.
    pub groups: BTreeSet<i32>,
    pub bulk: Bulk,
    pub swaps: bool,
    pub connections: usize,
}

/// A number below `limit` that depends only on `about`.
pub fn roll(about: impl Hash, limit: i32) -> i32 {
    let mut hasher = DefaultHasher::new();
    about.hash(&mut hasher);
    (hasher.finish() % limit as u64) as i32
}

impl Kind {
    pub fn matches_rows(self) -> bool {
        matches!(
            self,
            Self::Upsert | Self::Merge | Self::SyncWhere | Self::Sync
        )
    }
}

impl Job {
    pub fn new(id: i32) -> Self {
        let kind = match roll((id, "kind"), 100) {
            0..20 => Kind::Append,
            20..45 => Kind::Upsert,
            45..57 => Kind::Merge,
            57..77 => Kind::RecreatePartition,
            77..87 => Kind::OverwriteWhere,
            87..97 => Kind::SyncWhere,
            97..99 => Kind::Overwrite,
            _ => Kind::Sync,
        };
        // The busy partitions move on as the test runs, so there are always some to add. They
        // slow down, because each write gets dearer with their number.
        let first = 1 + (2.0 * f64::from(id).cbrt()) as i32;
        let groups: BTreeSet<i32> = (0..2).map(|n| first + roll((id, "group", n), 5)).collect();
        let keys: BTreeSet<i32> = match kind {
            Kind::Append => [KEYS + id].into(),
            _ => (0..3).map(|n| roll((id, "key", n), KEYS)).collect(),
        };
        // Jobs that match rows often give the same value, so that some rows are unchanged.
        let v = if kind.matches_rows() { id / 32 } else { id };
        let partitions = groups.iter().flat_map(|group| [*group, -group]);
        let rows = partitions
            .flat_map(|p| keys.iter().map(move |&k| Row { p, k, v }))
            .collect();
        let bulk = match roll((id, "bulk"), 3) {
            0 => Bulk::Always,
            _ => Bulk::Auto,
        };
        let can_swap = !matches!(kind, Kind::Append | Kind::Overwrite | Kind::Sync);
        Self {
            id,
            kind,
            rows,
            groups,
            bulk,
            swaps: can_swap && roll((id, "swap"), 5) == 0,
            connections: 1 + roll((id, "jobs"), 2) as usize,
        }
    }

    /// One of the partitions that it writes.
    pub fn partition(&self) -> i32 {
        *self.groups.last().expect("a group")
    }

    /// Whether the table holds no other job's rows afterwards.
    pub fn replaces_table(&self) -> bool {
        matches!(self.kind, Kind::Overwrite | Kind::Sync)
    }

    pub fn csv(&self) -> String {
        let line = |Row { p, k, v }: &Row| format!("{p},{k},{v}\n");
        "p,k,v\n".to_owned() + &self.rows.iter().map(line).collect::<String>()
    }

    pub fn load(&self) -> Load {
        let list: Vec<String> = self
            .groups
            .iter()
            .map(|group| format!("{group}, -{group}"))
            .collect();
        let key = ["p", "k"];
        let scope = Predicate::sql(format!("p IN ({})", list.join(", ")));
        let mode = match self.kind {
            Kind::Append => Mode::append(),
            Kind::Upsert => Mode::upsert(key),
            Kind::Merge => Mode::merge(key),
            Kind::RecreatePartition => Mode::recreate_partition(),
            Kind::OverwriteWhere => Mode::overwrite_where(scope),
            Kind::SyncWhere => Mode::sync_where(key, scope),
            Kind::Overwrite => Mode::overwrite(),
            Kind::Sync => Mode::sync(key),
        };
        let load = load(mode)
            .run_id(self.id.to_string())
            .jobs(self.connections);
        if self.swaps {
            return load.strategy(Strategy::Swap);
        }
        load
    }

    /// Applies the job, and returns how many rows it inserted, updated and deleted.
    pub fn replay(&self, table: &mut Table) -> (u64, u64, u64) {
        let before = table.len();
        table.retain(|&(p, k), _| {
            let outside = !self.groups.contains(&p.abs());
            let given = self.rows.iter().any(|row| (row.p, row.k) == (p, k));
            match self.kind {
                Kind::Append | Kind::Upsert | Kind::Merge => true,
                Kind::RecreatePartition | Kind::OverwriteWhere => outside,
                Kind::SyncWhere => outside || given,
                Kind::Overwrite => false,
                Kind::Sync => given,
            }
        });
        let deleted = before - table.len();
        let mut inserted = 0;
        let mut updated = 0;
        for row in &self.rows {
            match table.insert((row.p, row.k), row.v) {
                None => inserted += 1,
                Some(old) => updated += u64::from(old != row.v),
            }
        }
        (inserted, updated, deleted as u64)
    }
}
