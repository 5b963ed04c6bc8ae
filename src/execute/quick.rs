//! A small append or upsert that repeats an earlier one: no catalog read, no temporary table, one round trip.
//!
//! It sends the write along with the checks that it rests on. If anything is not as it was, the transaction is
//! rolled back and the write takes the general way, which also words every error.

use std::collections::{HashMap, HashSet};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use bytes::BufMut;
use postgres_types::{Kind, ToSql, Type};
use tokio_postgres::Row;

use super::copy::Encoded;
use super::lease::Connections;
use super::pipeline;
use super::router::{Router, fields};
use crate::error::Result;
use crate::load::Load;
use crate::name::Ident;
use crate::plan::{Done, Draft, quick, tally};
use crate::report::Report;
use crate::source::feed::{Chunk, CopyFormat, Feed};
use crate::sql::Bound;
use crate::table::Table;
use crate::types::ColumnType;

const MOST_ROWS: usize = 2000;

/// What a write leaves for the next of the same load and source columns.
pub(crate) struct Quick {
    table: Table,
    types: Vec<ColumnType>,
    arrays: Vec<Type>,
    /// The positions of an upsert's key among the columns.
    key: Vec<usize>,
    router: Router,
    leaves: Mutex<HashMap<Vec<u8>, usize>>,
    opening: String,
    write: String,
}

/// A small input as one array for each column.
struct Arrays {
    columns: Vec<Vec<u8>>,
    rows: u64,
    leaves: Vec<usize>,
}

impl Quick {
    /// What to keep a write's shortcut under, if it can have one.
    pub async fn key(load: &Load, feed: &mut dyn Feed) -> Option<String> {
        let simple =
            !(load.is_recorded() || load.dry_run || load.target.reloads() || load.min_rows.is_some());
        (simple && load.mode.only_adds() && feed.replayable()).then_some(())?;
        feed.open().await.ok().map(|columns| format!("{load:?} {columns:?}"))
    }

    pub(super) fn after(draft: &Draft<'_>) -> Option<Self> {
        let (intent, table, input) = (draft.intent, &draft.table, &draft.intent.fit.input);
        (draft.done.rows.read as usize <= MOST_ROWS && quick::suits(draft)).then_some(())?;
        let key = intent.key.source.iter().map(|name| {
            input.iter().position(|column| {
                column.name == *name && column.equal_means_identical() && column.ty.modifier < 0
            })
        });
        Some(Self {
            key: key.collect::<Option<_>>()?,
            arrays: input.iter().map(|column| array_of(column.ty.base())).collect::<Option<_>>()?,
            types: input.iter().map(|column| column.ty.clone()).collect(),
            router: Router::new(table, input)?,
            leaves: Mutex::default(),
            opening: quick::opening(draft),
            write: quick::write(draft),
            table: table.clone(),
        })
    }

    /// Writes and commits. `None` if the write has to take the general way, and has changed nothing.
    pub async fn repeat(
        &self,
        connections: &Connections,
        load: &Load,
        feed: &mut dyn Feed,
    ) -> Result<Option<Report>> {
        let started = Instant::now();
        let Some(arrays) = self.arrays(feed).await else { return Ok(None) };
        let (tree, given) = (&self.table.tree, &load.target.name);
        let leaves: Vec<u32> =
            arrays.leaves.iter().filter(|leaf| **leaf > 0).map(|leaf| tree.nodes[*leaf].oid).collect();
        let nodes = || arrays.leaves.iter().flat_map(|leaf| tree.path(*leaf)).map(|(_, node)| node);
        let oids: Vec<u32> = nodes().map(|node| node.oid).collect();
        let (schema, table) = (given.schema.as_ref().map(Ident::as_str), given.name.as_str());
        let encoded: Vec<Encoded<'_>> = arrays.columns.iter().map(|column| Encoded(column)).collect();
        let mut params: Vec<(&(dyn ToSql + Sync), Type)> =
            vec![(&schema, Type::TEXT), (&table, Type::TEXT), (&oids, Type::OID_ARRAY)];
        params.extend(encoded.iter().zip(&self.arrays).map(|(column, array)| (column as _, array.clone())));

        let locks = [(&leaves as _, Type::OID_ARRAY)];
        let sent = pipeline::begin_with(
            connections,
            load.lock_timeout,
            (&self.opening, &locks),
            (&self.write, &params),
        );
        let (transaction, rows) = match sent.await {
            Ok(begun) => begun,
            // Whoever cancelled the statement would not want it run again.
            Err(error) if error.code() == "57014" => return Err(error),
            Err(_) => return Ok(None),
        };
        let Some(done) = self.judge(&rows, &arrays, nodes().map(|node| &node.bound)) else {
            transaction.rollback().await;
            return Ok(None);
        };
        let report = transaction.end(Ok(done.report(self.table.name.plainly(), load.mode.name()))).await?;
        Ok(Some(Report { warnings: feed.warnings(), ..report.committed().since(started) }))
    }

    /// What the write did, unless the table or the `bounds` of its partitions have changed.
    fn judge<'b>(
        &self,
        rows: &[Row],
        arrays: &Arrays,
        bounds: impl Iterator<Item = &'b Bound>,
    ) -> Option<Done> {
        let (check, tallies) = rows.split_last()?;
        let facts: Vec<&str> = check.try_get(2).ok()?;
        let [stamp, "false", updated, skipped, now @ ..] = &facts[..] else { return None };
        let same_bounds = now.iter().map(|text| Bound::parse(text)).eq(bounds.cloned().map(Some));
        (*stamp == self.table.traits.stamp.own && same_bounds).then_some(())?;

        let (tree, mut done) = (&self.table.tree, Done::default());
        for row in tallies {
            let leaf = tree.find(row.try_get(1).ok()?).filter(|leaf| arrays.leaves.contains(leaf))?;
            done.mark(tree, leaf, &row.try_get::<_, Vec<Option<String>>>(2).ok()?, false);
            done.rows.inserted += row.try_get::<_, i64>(3).ok()?.unsigned_abs();
        }
        done.rows.read = arrays.rows;
        if !self.key.is_empty() {
            tally::split_upserted(&mut done.rows, arrays.rows, updated.parse().ok()?, skipped.parse().ok()?);
        }
        Some(done)
    }

    /// `None` if the rows are many, or not plainly fit.
    async fn arrays(&self, feed: &mut dyn Feed) -> Option<Arrays> {
        feed.start(&self.types).ok()?;
        let chunk = feed.next().await.ok()??;
        (chunk.format == CopyFormat::Binary
            && chunk.ends.len() <= MOST_ROWS
            && feed.next().await.ok()?.is_none())
        .then_some(())?;
        self.transpose(&chunk)
    }

    fn transpose(&self, chunk: &Chunk) -> Option<Arrays> {
        // The dimensions, a flag for NULLs that the server ignores, the element's type, the length and the first index.
        let header = |column: &ColumnType| {
            [1, 1, column.base().oid(), chunk.ends.len() as u32, 1].map(u32::to_be_bytes).concat()
        };
        let mut columns: Vec<Vec<u8>> = self.types.iter().map(header).collect();
        let (mut start, mut group, mut leaves, mut keys) = (0, Vec::new(), Vec::new(), HashSet::new());
        let mut known = self.leaves.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() > 100_000 {
            known.clear();
        }
        for &end in &chunk.ends {
            let row = &chunk.data[std::mem::replace(&mut start, end)..end];
            let values: Vec<Option<&[u8]>> = fields(&row[2..]).collect();
            for (column, value) in columns.iter_mut().zip(&values) {
                column.put_i32(value.map_or(-1, |value| value.len() as i32));
                column.put_slice(value.unwrap_or_default());
            }
            let key: Vec<&[u8]> = self.key.iter().map(|at| values[*at]).collect::<Option<_>>()?;
            (key.is_empty() || keys.insert(key)).then_some(())?;
            self.router.group(row, chunk.format, &mut group)?;
            if !known.contains_key(&group) {
                known.insert(group.clone(), self.table.tree.descend(&self.router.values(&group)?));
            }
            leaves.push(known[&group]);
        }
        leaves.sort_by_key(|leaf| self.table.tree.nodes[*leaf].oid);
        leaves.dedup();
        let complete = leaves.iter().all(|leaf| self.table.tree.nodes[*leaf].key.is_none());
        complete.then_some(Arrays { columns, rows: chunk.ends.len() as u64, leaves })
    }
}

/// The built-in array of a type that is no array itself, since `unnest` would flatten that.
fn array_of(element: &Type) -> Option<Type> {
    static ARRAYS: LazyLock<Vec<Type>> = LazyLock::new(|| {
        (1..7000).filter_map(Type::from_oid).filter(|ty| ty.name().starts_with('_')).collect()
    });
    ARRAYS.iter().find(|array| matches!(array.kind(), Kind::Array(inner) if inner == element)).cloned()
}
