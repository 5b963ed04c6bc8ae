//! A write's rows as a `Source`.

use std::convert::{Infallible, identity};

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use pgwright::{Maybe, Record, Source};

use super::row::{self, Cell, Col, UNSET};
use super::write::{Feed, Write};
use crate::harness::Db;

/// The rows as a struct with these fields, beside those that every input has. `$make` turns
/// a cell into a `$number`.
macro_rules! records {
    ($write:expr, $number:ty, $make:expr, $($field:ident: $column:ident),*) => {{
        struct Shape {
            id: Cell,
            p: Option<String>,
            ts: Option<DateTime<Utc>>,
            u: $number,
            $($field: $number),*
        }
        pgwright::record!(Shape { id, p, ts, u, $($field),* });
        let rows = $write.input.iter().map(|row| Shape {
            id: Col::Id.of(row),
            p: Col::P.of(row).map(|value| value.to_string()),
            ts: Col::Ts.of(row).map(row::instant),
            u: $make(Col::U.of(row)),
            $($field: $make(Col::$column.of(row))),*
        });
        fed(rows.collect(), $write.feed)
    }};
}

/// The same with the fields that the write has.
macro_rules! fitting_records {
    ($write:expr, $number:ty, $make:expr) => {
        match ($write.missing, $write.has_op) {
            (None, false) => records!($write, $number, $make, q: Q, v: V),
            (None, true) => records!($write, $number, $make, q: Q, v: V, op: Op),
            (Some(Col::V), false) => records!($write, $number, $make, q: Q),
            (Some(Col::V), true) => records!($write, $number, $make, q: Q, op: Op),
            (Some(_), false) => records!($write, $number, $make, v: V),
            (Some(_), true) => records!($write, $number, $make, v: V, op: Op),
        }
    };
}

struct Key {
    id: Cell,
}
pgwright::record!(Key { id });

/// For any feed. A file goes into the folder of `db`.
#[cfg_attr(not(feature = "files"), expect(unused_variables))]
pub fn in_folder(db: &Db, write: &Write) -> Source<'static> {
    #[cfg(feature = "files")]
    if write.feed == Feed::Json {
        return Source::file(db.file("input.jsonl", json_lines(write)));
    }
    of(write)
}

/// For a feed that needs no file.
pub fn of(write: &Write) -> Source<'static> {
    if write.feed == Feed::Query {
        Source::query(row::select(&write.columns(), &write.input), &[])
    } else if write.keys_only {
        let keys = write.input.iter().map(|row| Key {
            id: Col::Id.of(row),
        });
        fed(keys.collect(), write.feed)
    } else if write.sparse.is_empty() {
        fitting_records!(write, Cell, identity)
    } else {
        fitting_records!(write, Maybe<Cell>, maybe)
    }
}

fn maybe(cell: Cell) -> Maybe<Cell> {
    if cell == UNSET {
        Maybe::Unset
    } else {
        Maybe::Set(cell)
    }
}

fn json_lines(write: &Write) -> String {
    let line = |row: &row::Row| {
        let pair = |column: Col| {
            let value = match column.of(row) {
                UNSET => return None,
                None => "null".to_owned(),
                Some(value) if column.sql_type() == "int" => value.to_string(),
                Some(value) => format!("{:?}", column.text(value)),
            };
            Some(format!("{:?}: {value}", column.name()))
        };
        let pairs: Vec<_> = write.columns().into_iter().filter_map(pair).collect();
        format!("{{{}}}\n", pairs.join(", "))
    };
    write.input.iter().map(line).collect()
}

fn fed<R: Record + Send + 'static>(rows: Vec<R>, feed: Feed) -> Source<'static> {
    match feed {
        // The stream pauses before each row, as one that arrives in pieces does.
        Feed::Stream => Source::stream(stream::iter(rows).then(|row| async {
            tokio::task::yield_now().await;
            Ok::<_, Infallible>(row)
        })),
        _ => rows.into(),
    }
}
