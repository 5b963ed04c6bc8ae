//! A small append or upsert that repeats an earlier one: no catalog read, no temporary table, one round trip.
//!
//! It sends the write along with the checks that it rests on. If anything is not as it was, the transaction is
//! rolled back and the write takes the general way, which also words every error.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::Instant;

use bytes::BufMut;
use postgres_types::{Kind, ToSql, Type};
use tokio_postgres::Row;

use super::fields::{Encoded, fields};
use super::lease::Connections;
use super::pipeline;
use super::router::Router;
use super::transaction::OwnTransaction;
use crate::catalog;
use crate::catalog::memo::Memo;
use crate::error::Result;
use crate::plan::{Done, Draft, quick, tally};
use crate::report::Report;
use crate::request::load::Load;
use crate::source::feed::{Chunk, CopyFormat, Feed};
use crate::sql::{Bound, fixed};
use crate::syntax::name::GivenName;
use crate::table::Table;
use crate::table::types::ColumnType;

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
    /// Each server process and time at which the write's statement was analyzed, if the table was then found unchanged.
    checked: Memo<(i32, String), ()>,
}

/// A small input as one array for each column.
struct Arrays {
    columns: Vec<Vec<u8>>,
    rows: u64,
    leaves: Vec<usize>,
}

impl Quick {
    /// What to keep a write's shortcut under, if it can have one.
    pub async fn key(load: &Load, feed: &mut dyn Feed) -> Result<Option<String>> {
        load.validate()?;
        let simple = !(load.is_recorded()
            || load.dry_run
            || load.target.reloads()
            || load.min_rows.is_some());
        if !(simple && load.mode.never_deletes() && feed.replayable()) {
            return Ok(None);
        }
        // A failure must end the write: a pipe that was opened again would seem to hold no rows.
        let columns = feed.open().await?;
        Ok((!columns.is_empty()).then(|| format!("{load:?} {columns:?}")))
    }

    pub(super) fn after(draft: &Draft<'_>) -> Option<Self> {
        let (intent, table, input) = (draft.intent, &draft.table, &draft.intent.fit.input);
        (draft.done.rows.read as usize <= MOST_ROWS && quick::suits(draft)).then_some(())?;
        Some(Self {
            key: intent.plain_key()?,
            arrays: input
                .iter()
                .map(|column| array_of(column.ty.base()))
                .collect::<Option<_>>()?,
            types: input.iter().map(|column| column.ty.clone()).collect(),
            router: Router::new(table, input)?,
            leaves: Mutex::default(),
            opening: quick::opening(draft),
            write: quick::write(draft),
            checked: Memo::default(),
            table: table.clone(),
        })
    }

    /// Writes and commits. `None` if the write has to take the general way, and has changed nothing.
    #[tracing::instrument(name = "write", level = "info", skip_all, fields(table = load.target.name.name.as_str(), mode = load.mode.name()))]
    pub async fn repeat(
        &self,
        connections: &Connections,
        load: &Load,
        feed: &mut dyn Feed,
    ) -> Result<Option<Report>> {
        let started = Instant::now();
        let Some(arrays) = self.arrays(feed).await else {
            return Ok(None);
        };
        let (tree, given) = (&self.table.tree, &load.target.name);
        let leaves: Vec<u32> = arrays
            .leaves
            .iter()
            .filter(|leaf| **leaf > 0)
            .map(|leaf| tree.nodes[*leaf].oid)
            .collect();
        let paths = arrays
            .leaves
            .iter()
            .flat_map(|leaf| tree.path(*leaf).into_iter().skip(1));
        let (oids, bounds): (Vec<u32>, Vec<&Bound>) =
            paths.map(|(_, node)| (node.oid, &node.bound)).unzip();
        let encoded: Vec<Encoded<'_>> = arrays
            .columns
            .iter()
            .map(|column| Encoded(column))
            .collect();
        let mut params: Vec<(&(dyn ToSql + Sync), Type)> = vec![(&oids, Type::OID_ARRAY)];
        params.extend(
            encoded
                .iter()
                .zip(&self.arrays)
                .map(|(column, array)| (column as _, array.clone())),
        );

        let locks = [(&leaves as _, Type::OID_ARRAY)];
        let sent = pipeline::begin_with(
            connections,
            load.lock_timeout,
            (&self.opening, &locks),
            (&self.write, &params),
        );
        let (transaction, row) = match sent.await {
            Ok(begun) => begun,
            // Whoever cancelled the statement would not want it run again.
            Err(error) if error.code() == "57014" => return Err(error),
            Err(_) => return Ok(None),
        };
        let done = match self.judge(&row, &arrays, &bounds) {
            Some((analyzed, done)) if self.holds(&transaction, given, &analyzed).await => done,
            _ => {
                transaction.rollback().await;
                return Ok(None);
            }
        };
        match transaction.commit(fixed!("quick/commit.sql")).await {
            // A deferred constraint has waited for only a part of the lock timeout.
            Err(error) if error.code() == "55P03" => return Ok(None),
            committed => committed?,
        }
        let report = done.report(self.table.name.plainly(), load.mode.name());
        Ok(Some(Report {
            warnings: feed.warnings(),
            ..report.committed().since(started)
        }))
    }

    /// Whether the table is as we know it. The write has it locked, so this stands until the commit.
    async fn holds(&self, transaction: &OwnTransaction, given: &GivenName, analyzed: &str) -> bool {
        let analysis = (transaction.pid(), analyzed.to_owned());
        if self.checked.get(&analysis).is_some() {
            return true;
        }
        let current = catalog::is_current(transaction.client(), given, &self.table)
            .await
            .unwrap_or(false);
        if current {
            self.checked.insert(analysis, ());
        }
        current
    }

    /// When the statement was analyzed and what it did, unless its row shows a change, as to the nested `bounds`.
    fn judge(&self, row: &Row, arrays: &Arrays, bounds: &[&Bound]) -> Option<(String, Done)> {
        let now: Vec<&str> = row.try_get(2).ok()?;
        let same_bounds = now
            .into_iter()
            .map(Bound::parse)
            .eq(bounds.iter().map(|bound| Some((*bound).clone())));
        (row.try_get(1).ok()? && same_bounds).then_some(())?;

        let (tree, mut done) = (&self.table.tree, Done::default());
        let oids: Vec<u32> = row.try_get::<_, Option<_>>(5).ok()?.unwrap_or_default();
        let column = |at: usize| {
            Some(
                row.try_get::<_, Option<Vec<Option<&str>>>>(at)
                    .ok()?
                    .unwrap_or_default(),
            )
        };
        let keys: Vec<_> = (6..row.len()).map(column).collect::<Option<_>>()?;
        let values = |at: usize| keys.iter().map(move |key| key[at]);
        let mut written: Vec<usize> = (0..oids.len()).collect();
        let order = |a: &usize, b: &usize| {
            oids[*a]
                .cmp(&oids[*b])
                .then_with(|| values(*a).cmp(values(*b)))
        };
        written.sort_unstable_by(order);
        written.dedup_by(|a, b| order(a, b).is_eq());
        for at in written {
            let leaf = tree
                .find(oids[at])
                .filter(|leaf| arrays.leaves.contains(leaf))?;
            done.mark(
                tree,
                leaf,
                &values(at)
                    .map(|value| value.map(str::to_owned))
                    .collect::<Vec<_>>(),
                false,
            );
        }
        (done.rows.read, done.rows.inserted) = (arrays.rows, oids.len() as u64);
        if !self.key.is_empty() {
            let counter = |at: usize| row.try_get(at).ok().map(i64::unsigned_abs);
            tally::split_upserted(&mut done.rows, arrays.rows, counter(3)?, counter(4)?);
        }
        Some((row.try_get(0).ok()?, done))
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
        let (rows, width) = (chunk.ends.len(), self.types.len());
        let starts = [&0].into_iter().chain(&chunk.ends);
        let data = || {
            starts
                .clone()
                .zip(&chunk.ends)
                .map(|(start, end)| &chunk.data[*start..*end])
        };
        let mut values: Vec<Option<&[u8]>> = Vec::with_capacity(rows * width);
        data().for_each(|row| values.extend(fields(&row[2..])));
        let column = |(at, column): (usize, &ColumnType)| {
            let mut array = Vec::with_capacity(20 + chunk.data.len());
            // The dimensions, a flag for NULLs that the server ignores, the element's type, the length and the first index.
            [1, 1, column.base().oid(), rows as u32, 1]
                .into_iter()
                .for_each(|word| array.put_u32(word));
            for value in values.iter().skip(at).step_by(width) {
                array.put_i32(value.map_or(-1, |value| value.len() as i32));
                array.put_slice(value.unwrap_or_default());
            }
            array
        };
        let columns = self.types.iter().enumerate().map(column).collect();
        if !self.key.is_empty() {
            let mut keys = Vec::with_capacity(rows * self.key.len());
            for row in values.chunks(width) {
                self.key
                    .iter()
                    .try_for_each(|at| row[*at].map(|value| keys.push(value)))?;
            }
            let mut keys: Vec<&[&[u8]]> = keys.chunks(self.key.len()).collect();
            keys.sort_unstable();
            keys.windows(2)
                .all(|pair| pair[0] != pair[1])
                .then_some(())?;
        }

        let (mut group, mut leaves) = (Vec::new(), Vec::with_capacity(rows));
        let mut known = self.leaves.lock().unwrap_or_else(PoisonError::into_inner);
        if known.len() > 100_000 {
            known.clear();
        }
        for row in data() {
            self.router.group(row, chunk.format, &mut group)?;
            leaves.push(match known.get(&group) {
                Some(leaf) => *leaf,
                None => *known
                    .entry(group.clone())
                    .or_insert(self.table.tree.descend(&self.router.values(&group)?)),
            });
        }
        leaves.sort_by_key(|leaf| self.table.tree.nodes[*leaf].oid);
        leaves.dedup();
        let complete = leaves
            .iter()
            .all(|leaf| self.table.tree.nodes[*leaf].key.is_none());
        complete.then_some(Arrays {
            columns,
            rows: chunk.ends.len() as u64,
            leaves,
        })
    }
}

/// The built-in array of a type that is no array itself, since `unnest` would flatten that.
fn array_of(element: &Type) -> Option<Type> {
    static ARRAYS: LazyLock<Vec<Type>> = LazyLock::new(|| {
        (1..7000)
            .filter_map(Type::from_oid)
            .filter(|ty| ty.name().starts_with('_'))
            .collect()
    });
    ARRAYS
        .iter()
        .find(|array| matches!(array.kind(), Kind::Array(inner) if inner == element))
        .cloned()
}
