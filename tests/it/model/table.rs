//! The model's table: its rows, partitions and constraints.

use std::collections::BTreeSet;

use super::row::{self, Cell, Col, Row, STORED, names};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    List(Col),
    Day,
    Hash,
    /// Made by hand: a list of `p` in which 0 and 1 share a partition.
    Shared {
        default: bool,
    },
    /// Made by hand: a range of `ts` with one partition, two days wide.
    TwoDays,
}

impl Level {
    pub fn column(self) -> Col {
        match self {
            Self::List(column) => column,
            Self::Shared { .. } => Col::P,
            Self::Day | Self::TwoDays => Col::Ts,
            Self::Hash => Col::Id,
        }
    }

    /// As `partition_by` takes it, if it can.
    pub fn flag(self) -> Option<&'static str> {
        match self {
            Self::List(_) | Self::Shared { .. } => Some(self.column().name()),
            Self::Day => Some("day(ts)"),
            Self::Hash => Some("hash(id, 2)"),
            Self::TwoDays => None,
        }
    }

    /// The list value, or the lower bound of the range. A hash has neither.
    fn value(self, row: &Row) -> Option<Cell> {
        let cell = self.column().of(row);
        match self {
            Self::List(_) | Self::Shared { .. } => Some(cell),
            Self::Day => Some(cell.map(|time| time - time % 2)),
            Self::TwoDays => Some(cell.map(|time| time - time % 4)),
            Self::Hash => None,
        }
    }
}

/// Where the rows are kept: on plain Postgres, or in one of Citus's kinds of table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Spread {
    #[default]
    Local,
    ById {
        partitioned: bool,
    },
    Reference,
}

impl Spread {
    /// Those of the layouts that such a table can have.
    pub fn layouts<'a>(self, all: &[&'a [Level]]) -> Vec<&'a [Level]> {
        let depth = usize::from(self == Self::ById { partitioned: true });
        all.iter()
            .copied()
            .filter(|levels| self == Self::Local || levels.len() == depth)
            .collect()
    }

    pub fn is_sharded(self) -> bool {
        matches!(self, Self::ById { .. })
    }

    /// Spreads the hand-made table `t`.
    pub fn sql(self) -> &'static str {
        match self {
            Self::Local => "",
            Self::ById { .. } => "SELECT create_distributed_table('t', 'id')",
            Self::Reference => "SELECT create_reference_table('t')",
        }
    }
}

/// How a unique index differs from a constraint on its columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// It holds only the rows with `v <> 0`.
    Partial,
    /// It has `id % 4` in the place of `id`.
    Expression,
}

#[derive(Clone, Debug)]
pub struct Unique {
    /// Only an index that is made by hand has one.
    pub name: Option<&'static str>,
    pub form: Form,
    pub columns: Vec<Col>,
    pub primary: bool,
    pub nulls_match: bool,
}

impl Unique {
    pub fn is_on(&self, key: &[Col]) -> bool {
        self.form == Form::Plain
            && self.columns.len() == key.len()
            && key.iter().all(|column| self.columns.contains(column))
    }

    pub fn collide(&self, one: &Row, other: &Row) -> bool {
        self.entry(one)
            .zip(self.entry(other))
            .is_some_and(|(one, other)| row::agree(&self.columns, &one, &other, self.nulls_match))
    }

    /// A row as the index sees it, if it does.
    fn entry(&self, row: &Row) -> Option<Row> {
        let mut entry = *row;
        match self.form {
            Form::Plain => {}
            Form::Partial if Col::V.of(row).is_some_and(|value| value != 0) => {}
            Form::Partial => return None,
            Form::Expression => entry[Col::Id as usize] = Col::Id.of(row).map(|id| id % 4),
        }
        Some(entry)
    }

    fn ddl(&self) -> String {
        let name = self.name.expect("the name of a hand-made index");
        let columns = names(&self.columns);
        let nulls = if self.nulls_match {
            "NULLS NOT DISTINCT"
        } else {
            ""
        };
        let constraint = format!("ALTER TABLE t ADD CONSTRAINT {name}");
        let index = format!("CREATE UNIQUE INDEX {name} ON t");
        match self.form {
            Form::Plain if self.primary => format!("{constraint} PRIMARY KEY ({columns})"),
            Form::Plain => format!("{constraint} UNIQUE {nulls} ({columns})"),
            Form::Partial => format!("{index} ({columns}) {nulls} WHERE v <> 0"),
            Form::Expression => format!("{index} ({}) {nulls}", columns.replace("id", "(id % 4)")),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    pub levels: Vec<Level>,
    pub unique: Vec<Unique>,
    pub not_null: Vec<Col>,
    pub defaults: Row,
    pub rows: Vec<Row>,
    /// The partition values that writes have made room for.
    pub made: BTreeSet<Vec<Cell>>,
}

impl Table {
    pub fn partition_columns(&self) -> Vec<Col> {
        self.levels.iter().map(|level| level.column()).collect()
    }

    pub fn values(&self, row: &Row) -> Vec<Cell> {
        self.levels
            .iter()
            .filter_map(|level| level.value(row))
            .collect()
    }

    /// A row's partition, in the form of the harness's `written`.
    pub fn label(&self, row: &Row) -> String {
        let pair = |level: &Level| {
            let column = level.column();
            let value = level
                .value(row)?
                .map_or("NULL".to_owned(), |value| column.text(value));
            Some(format!("{}={value}", column.name()))
        };
        self.levels
            .iter()
            .filter_map(pair)
            .collect::<Vec<_>>()
            .join(",")
    }

    pub fn has_room_for(&self, row: &Row) -> bool {
        let values = self.values(row);
        self.made.contains(&values)
            || match self.levels[..] {
                [Level::Shared { default }] => default || matches!(values[0], Some(0 | 1)),
                [Level::TwoDays] => values[0] == Some(0),
                _ => self.levels.is_empty(),
            }
    }

    pub fn primary_key(&self) -> Option<&[Col]> {
        self.unique
            .iter()
            .find(|index| index.primary)
            .map(|index| &index.columns[..])
    }

    pub fn refuses_null_in(&self, row: &Row) -> bool {
        self.not_null
            .iter()
            .chain(self.primary_key().unwrap_or_default())
            .any(|column| column.of(row).is_none())
    }

    pub fn collide(&self, one: &Row, other: &Row) -> bool {
        self.unique.iter().any(|index| index.collide(one, other))
    }

    pub fn breaks_a_constraint(&self) -> bool {
        let clashes = |at: usize| {
            self.rows[..at]
                .iter()
                .any(|other| self.collide(&self.rows[at], other))
        };
        self.rows.iter().any(|row| self.refuses_null_in(row)) || (0..self.rows.len()).any(clashes)
    }

    /// The statements that make this table by hand, as `t`, with no rows.
    pub fn ddl(&self) -> String {
        let column = |column: &Col| {
            let not_null = if self.not_null.contains(column) {
                " NOT NULL"
            } else {
                ""
            };
            let default = column
                .of(&self.defaults)
                .map(|value| format!(" DEFAULT {value}"));
            format!(
                "{} {}{not_null}{}",
                column.name(),
                column.sql_type(),
                default.unwrap_or_default()
            )
        };
        let columns: Vec<_> = STORED.iter().map(column).collect();
        let shared =
            "PARTITION BY LIST (p); CREATE TABLE pair PARTITION OF t FOR VALUES IN ('0', '1')";
        let layout = match self.levels[..] {
            [] => String::new(),
            [Level::List(column)] => format!("PARTITION BY LIST ({})", column.name()),
            [Level::Shared { default: false }] => shared.to_owned(),
            [Level::Shared { default: true }] => {
                format!("{shared}; CREATE TABLE rest PARTITION OF t DEFAULT")
            }
            [Level::TwoDays] => "PARTITION BY RANGE (ts); CREATE TABLE early PARTITION OF t
                FOR VALUES FROM ('2026-01-01 00:00+00') TO ('2026-01-03 00:00+00')"
                .to_owned(),
            _ => panic!("{:?} is not made by hand", self.levels),
        };
        let mut statements = vec![format!("CREATE TABLE t ({}) {layout}", columns.join(", "))];
        statements.extend(self.unique.iter().map(Unique::ddl));
        statements.join("; ")
    }
}
