//! The columns of every case. The model holds each value as a small number, whatever its SQL type.

use chrono::{DateTime, TimeDelta, Utc};

pub type Cell = Option<i32>;

/// The cell of an input row that says nothing about its column.
pub const UNSET: Cell = Some(i32::MIN);

/// A cell for each [`Col`]. In a table, that of `Op` is NULL.
pub type Row = [Cell; 7];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Col {
    Id,
    /// Text of one digit.
    P,
    Q,
    /// Half days from the start of 2026.
    Ts,
    U,
    V,
    /// Only in the input, and always excluded.
    Op,
}

pub const STORED: [Col; 6] = [Col::Id, Col::P, Col::Q, Col::Ts, Col::U, Col::V];

/// The stored columns as the model's numbers.
pub const CELLS: &str = "id, p::int, q, (extract(epoch FROM ts - '2026-01-01 00:00+00'::timestamptz) / 43200)::int, u, v";

impl Col {
    pub fn of(self, row: &Row) -> Cell {
        row[self as usize]
    }

    pub fn name(self) -> &'static str {
        ["id", "p", "q", "ts", "u", "v", "op"][self as usize]
    }

    pub fn sql_type(self) -> &'static str {
        match self {
            Self::P => "text",
            Self::Ts => "timestamptz",
            _ => "int",
        }
    }

    /// A value as a report spells it.
    pub fn text(self, value: i32) -> String {
        match self {
            Self::Ts => format!("{:?}", instant(value)),
            _ => value.to_string(),
        }
    }

    pub fn literal(self, cell: Cell) -> String {
        let value = cell.map_or("NULL".to_owned(), |value| format!("'{}'", self.text(value)));
        format!("{value}::{}", self.sql_type())
    }
}

pub fn instant(half_days: i32) -> DateTime<Utc> {
    "2026-01-01T00:00:00Z".parse::<DateTime<Utc>>().unwrap()
        + TimeDelta::hours(12 * i64::from(half_days))
}

pub fn names(columns: &[Col]) -> String {
    columns
        .iter()
        .map(|column| column.name())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Whether two rows are equal in these columns.
pub fn agree(columns: &[Col], one: &Row, other: &Row, nulls_match: bool) -> bool {
    columns.iter().all(|column| {
        column.of(one) == column.of(other) && (nulls_match || column.of(one).is_some())
    })
}

/// A query that gives these rows, in order.
pub fn select(columns: &[Col], rows: &[Row]) -> String {
    let tuple = |row: &Row| {
        let cells: Vec<_> = columns
            .iter()
            .map(|column| column.literal(column.of(row)))
            .collect();
        format!("({})", cells.join(", "))
    };
    let (rows, limit) = if rows.is_empty() {
        (&[[None; 7]][..], " LIMIT 0")
    } else {
        (rows, "")
    };
    let tuples: Vec<_> = rows.iter().map(tuple).collect();
    format!(
        "SELECT * FROM (VALUES {}) AS given ({}){limit}",
        tuples.join(", "),
        names(columns)
    )
}

/// Rows as a failure prints them.
pub fn show(rows: &[Row]) -> String {
    let cell = |cell: &Cell| match *cell {
        None => "-".to_owned(),
        UNSET => "?".to_owned(),
        Some(value) => value.to_string(),
    };
    rows.iter()
        .map(|row| format!("({})", row.iter().map(cell).collect::<Vec<_>>().join(" ")))
        .collect()
}
