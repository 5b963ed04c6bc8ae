//! One write, as a load for pgwright and as the plain SQL that it must be equal to.

use pgwright::{Load, Mode, Predicate, Strategy};

use super::shape::{K, Shape};
use crate::harness::t;
use crate::model::dice::Dice;

const KEY: [&str; 3] = ["id", "k", "j"];

/// The id that the features' CHECK constraints refuse.
const UNLUCKY: u32 = 13;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Append,
    Overwrite,
    OverwriteWhere,
    RecreatePartition,
    Upsert,
    Merge,
    Sync,
}

#[derive(Debug)]
struct Row {
    id: u32,
    k: K,
    j: u8,
    v: String,
}

pub struct Write {
    shape: Shape,
    kind: Kind,
    rows: Vec<Row>,
    /// Whether the input has the column `w`.
    is_complete: bool,
    swaps: bool,
}

impl Write {
    /// On a table with no features, these reach every method. The last has a row that some refuse.
    pub fn for_every_method(shape: Shape) -> Vec<Self> {
        let write = |turn: u8, kind, is_complete| {
            // A leaf that exists, a new one beside it, and one beneath a new parent.
            let places = [(0, 0), (0, 2 + turn), (2 + turn, 0)];
            let first_id = if kind == Kind::Append { 100 } else { 1 };
            let rows = (0..6).map(|at| {
                let (k, j) = places[at % 3];
                Row {
                    id: first_id + at as u32,
                    k: K::Plain(k),
                    j,
                    v: format!("new{turn}{at}"),
                }
            });
            Self {
                shape,
                kind,
                rows: rows.collect(),
                is_complete,
                swaps: kind == Kind::RecreatePartition,
            }
        };
        let mut unlucky = write(3, Kind::Upsert, true);
        unlucky.rows[1].id = UNLUCKY;
        vec![
            write(0, Kind::Append, false),
            write(1, Kind::RecreatePartition, true),
            write(2, Kind::Sync, false),
            unlucky,
        ]
    }

    pub fn random(dice: &mut Dice, shape: Shape, turn: u8) -> Self {
        let mut kinds = vec![Kind::Append, Kind::Append, Kind::Merge, Kind::Sync];
        kinds.extend([Kind::Overwrite, Kind::OverwriteWhere]);
        if shape.levels > 0 {
            kinds.extend([Kind::RecreatePartition; 2]);
        }
        if shape.has_primary_key {
            kinds.push(Kind::Upsert);
        }
        // Many things rule a swap out, so chance alone would seldom reach one.
        let must_swap = turn == 0 && shape.levels > 0;
        let kind = if must_swap {
            Kind::RecreatePartition
        } else {
            dice.pick(&kinds)
        };
        let first_id = if kind == Kind::Append {
            100 * (u32::from(turn) + 1)
        } else {
            1
        };
        let mut values = vec![K::Plain(0), K::Plain(0), K::Twin];
        if kind != Kind::OverwriteWhere {
            values.extend([K::Plain(1), K::Plain(2 + turn), K::Plain(2 + turn)]);
        }
        let mut rows: Vec<Row> = (0..6)
            .map(|at| Row {
                id: first_id + at,
                k: dice.pick(&values),
                j: dice.pick(&[0, 0, 1, 2 + turn]),
                v: format!("new{turn}{at}"),
            })
            .collect();
        let spoilt = dice.below(rows.len());
        match dice.below(8) {
            0 => rows[spoilt].id = UNLUCKY,
            1 => rows.iter_mut().for_each(|row| row.v = format!("all{turn}")),
            2 => rows[spoilt].v = "old001".to_owned(),
            _ => {}
        }
        Self {
            shape,
            kind,
            rows,
            // ON CONFLICT works out the defaults of rows that it updates, which uses up numbers.
            is_complete: must_swap || kind == Kind::Upsert || dice.chance(60),
            swaps: must_swap || (kind != Kind::Append && dice.chance(60)),
        }
    }

    /// It asks for a swap only if it `may_swap`.
    pub fn load(&self, may_swap: bool) -> Load {
        let mode = match self.kind {
            Kind::Append => Mode::append(),
            Kind::Overwrite => Mode::overwrite(),
            Kind::OverwriteWhere => Mode::overwrite_where(Predicate::sql(self.scope())),
            Kind::RecreatePartition => Mode::recreate_partition(),
            Kind::Upsert => Mode::upsert(KEY),
            Kind::Merge => Mode::merge(KEY),
            Kind::Sync => Mode::sync(KEY),
        };
        let load = Load::new(t().allow_missing_columns(), mode);
        if self.swaps && may_swap {
            return load.strategy(Strategy::Swap);
        }
        load
    }

    /// A MERGE inserts in no set order, so any of its rows may get any of a sequence's numbers.
    pub fn draws_in_any_order(&self) -> bool {
        matches!(self.kind, Kind::Merge | Kind::Sync) && !self.is_complete
    }

    pub fn csv(&self) -> String {
        let w = if self.is_complete { ",2" } else { "" };
        let line =
            |Row { id, k, j, v }: &Row| format!("{id},{},{j},{v}{w}\n", self.shape.spell(*k));
        let lines: String = self.rows.iter().map(line).collect();
        format!("{}\n{lines}", self.columns())
    }

    pub fn query(&self) -> String {
        let object = |Row { id, k, j, v }: &Row| {
            let k = self.shape.spell(*k);
            serde_json::json!({"id": id, "k": k, "j": j, "v": v, "w": 2})
        };
        let rows: serde_json::Value = self.rows.iter().map(object).collect();
        format!(
            "SELECT {} FROM json_to_recordset('{rows}') AS input ({})",
            self.columns(),
            self.shape.columns()
        )
    }

    /// What someone would run by hand, in one transaction.
    pub fn plain_sql(&self) -> String {
        let query = self.query();
        let input = format!("(SELECT *, row_number() OVER () AS line FROM ({query}) q) AS input");
        let columns = self.columns();
        let insert = format!("INSERT INTO t ({columns}) SELECT {columns} FROM {input}");
        let matches = "(t.id, t.k, t.j) = (input.id, input.k, input.j)";
        let set = if self.is_complete {
            "k = input.k, v = input.v, w = input.w"
        } else {
            "k = input.k, v = input.v"
        };
        let merge = format!(
            "UPDATE t SET {set} FROM {input} WHERE {matches};
             {insert} WHERE NOT EXISTS (SELECT FROM t WHERE {matches}) ORDER BY line"
        );
        let keys = self.shape.partition_keys();
        let statements = match self.kind {
            Kind::Append => insert,
            Kind::Overwrite => format!("DELETE FROM t; {insert}"),
            Kind::OverwriteWhere => format!("DELETE FROM t WHERE {}; {insert}", self.scope()),
            Kind::RecreatePartition => {
                format!("DELETE FROM t WHERE ({keys}) IN (SELECT {keys} FROM {input}); {insert}")
            }
            Kind::Upsert | Kind::Merge => merge,
            Kind::Sync => {
                format!(
                    "DELETE FROM t WHERE NOT EXISTS (SELECT FROM {input} WHERE {matches}); {merge}"
                )
            }
        };
        let partitions = |row: &Row| self.shape.create_partitions(row.k, row.j);
        self.rows.iter().map(partitions).collect::<String>() + &statements
    }

    fn columns(&self) -> &'static str {
        if self.is_complete {
            "id,k,j,v,w"
        } else {
            "id,k,j,v"
        }
    }

    fn scope(&self) -> String {
        format!("k = '{}'", self.shape.spell(K::Plain(0)))
    }
}

impl std::fmt::Display for Write {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rows = self.csv().replace('\n', " ");
        write!(f, "{:?} (swap: {}) of {rows}", self.kind, self.swaps)
    }
}
