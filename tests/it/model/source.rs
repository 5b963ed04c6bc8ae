//! A write's rows as a `Source`.

use std::convert::Infallible;

use chrono::{DateTime, Utc};
use futures_util::{StreamExt, stream};
use pgwright::{Record, Source};

use super::row::{self, Cell, Col};
use super::write::{Feed, Write};

/// The rows as a struct with these fields, beside those that every input has.
macro_rules! records {
    ($write:expr, $($field:ident: $column:ident),*) => {{
        struct Shape {
            id: Cell,
            p: Option<String>,
            ts: Option<DateTime<Utc>>,
            u: Cell,
            $($field: Cell),*
        }
        pgwright::record!(Shape { id, p, ts, u, $($field),* });
        let rows = $write.input.iter().map(|row| Shape {
            id: Col::Id.of(row),
            p: Col::P.of(row).map(|value| value.to_string()),
            ts: Col::Ts.of(row).map(row::instant),
            u: Col::U.of(row),
            $($field: Col::$column.of(row)),*
        });
        fed(rows.collect(), $write.feed)
    }};
}

pub fn of(write: &Write) -> Source<'static> {
    match (write.feed, write.missing, write.has_op) {
        (Feed::Query, ..) => Source::query(row::select(&write.columns(), &write.input), &[]),
        (_, None, false) => records!(write, q: Q, v: V),
        (_, None, true) => records!(write, q: Q, v: V, op: Op),
        (_, Some(Col::V), false) => records!(write, q: Q),
        (_, Some(Col::V), true) => records!(write, q: Q, op: Op),
        (_, Some(_), false) => records!(write, v: V),
        (_, Some(_), true) => records!(write, v: V, op: Op),
    }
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
