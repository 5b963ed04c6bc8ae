//! Runs a prepared write, and judges whether it may commit.

use std::time::Instant;

use bytes::BytesMut;
use postgres_types::Type;
use quick_cache::sync::Cache;

use super::arrays::{Cells, array_of};
use crate::catalog;
use crate::driver::{Encoded, Lease, Pool, Row};
use crate::error::Result;
use crate::execute::ingest::Router;
use crate::execute::transaction::OwnTransaction;
use crate::plan::changes::Changes;
use crate::plan::context::LARGE_BYTES;
use crate::plan::dml::on_conflict::Counters;
use crate::plan::locked::LockedTable;
use crate::plan::logical::LogicalWrite;
use crate::plan::prepared::{self, PreparedStatements};
use crate::report::{ChosenMethod, Method, Report};
use crate::request::load::Load;
use crate::source::feed::{Chunk, CopyFormat, Feed};
use crate::sql::{Bound, fixed};
use crate::table::types::ColumnType;
use crate::table::{Node, Table};

const MOST_ROWS: usize = 2000;
const MOST_GROUPS_KEPT: usize = 100_000;
const MOST_ANALYSES_KEPT: usize = 256;

/// The columns of the row that the write's statement returns. The written rows' LIST values follow,
/// an array for each partition key.
mod returned {
    pub const ANALYZED_AT: usize = 0;
    pub const IS_SAME_TABLE: usize = 1;
    pub const NESTED_BOUNDS: usize = 2;
    pub const UPDATED: usize = 3;
    pub const SKIPPED: usize = 4;
    pub const OIDS: usize = 5;
}

/// What a write leaves for the next of the same load and source columns.
pub(crate) struct PreparedWrite {
    statements: PreparedStatements,
    table: Table,
    types: Vec<ColumnType>,
    array_types: Vec<Type>,
    /// The positions of an upsert's key among the columns.
    key: Vec<usize>,
    router: Router,
    /// Where the way down the tree ends for each of the router's groups.
    nodes: Cache<Vec<u8>, usize>,
    /// Each server process and time at which the statement was analyzed, if the table was then
    /// found unchanged.
    checked: Cache<(i32, String), ()>,
}

/// A small input, ready to send.
struct Arrays {
    columns: Vec<BytesMut>,
    rows: u64,
    /// The partitions of its rows, in the order of their oids.
    leaves: Vec<usize>,
}

impl PreparedWrite {
    /// `read` is the number of rows that `write` had.
    pub(in crate::execute) fn after(
        write: &LogicalWrite<'_>,
        locked: LockedTable,
        read: u64,
    ) -> Option<Self> {
        if read > MOST_ROWS as u64 {
            return None;
        }
        let input = &write.columns.input;
        Some(Self {
            statements: prepared::after(write, &locked)?,
            types: write.columns.sent_types(),
            array_types: input
                .iter()
                .map(|column| array_of(column.ty.base()))
                .collect::<Option<_>>()?,
            key: write.bytewise_key()?,
            router: Router::new(&locked.table, input)?,
            nodes: Cache::new(MOST_GROUPS_KEPT),
            checked: Cache::new(MOST_ANALYSES_KEPT),
            table: locked.table,
        })
    }

    /// Writes and commits. `None` if an ordinary write has to take over. Nothing is changed then.
    #[tracing::instrument(
        name = "write",
        level = "info",
        skip_all,
        fields(table = load.target.name.name.as_str(), mode = load.mode.name())
    )]
    pub async fn repeat(
        &self,
        pool: &Pool,
        load: &Load,
        feed: &mut dyn Feed,
    ) -> Result<Option<Report>> {
        let started = Instant::now();
        let Some(arrays) = self.read(feed).await else {
            return Ok(None);
        };
        let lease = pool.lease_within(load.lock_timeout).await?;
        let (transaction, row) = match self.send(pool, lease, load, &arrays).await {
            Ok(sent) => sent,
            // Whoever cancelled the statement would not want it run again.
            Err(error) if error.code() == "57014" => return Err(error),
            Err(_) => return Ok(None),
        };
        let changes = match self.changes(&row, &arrays) {
            Some(changes)
                if self
                    .is_unchanged(&transaction, load, &row, &arrays)
                    .await
                    .unwrap_or(false) =>
            {
                changes
            }
            _ => {
                transaction.rollback().await;
                return Ok(None);
            }
        };
        match transaction.commit(fixed!("prepared/commit.sql")).await {
            // A deferred constraint has waited for only a part of the lock timeout.
            Err(error) if error.code() == "55P03" => return Ok(None),
            committed => committed?,
        }
        let method = ChosenMethod {
            method: Method::Dml,
            partitions: arrays.leaves.len() as u64,
            why: self.statements.why.to_string(),
        };
        let report = Report {
            rows: changes.rows,
            partitions: changes.written_partitions(),
            methods: vec![method],
            warnings: feed.warnings(),
            ..Report::new(self.table.name.plainly(), load.mode.name())
        };
        Ok(Some(report.committed().since(started)))
    }

    /// `None` if the rows are many, or are not plainly fit.
    async fn read(&self, feed: &mut dyn Feed) -> Option<Arrays> {
        feed.start(&self.types).ok()?;
        let chunk = feed.next().await.ok()??;
        let is_small = chunk.ends.len() <= MOST_ROWS && chunk.data.len() < LARGE_BYTES;
        if !is_small || chunk.format != CopyFormat::Binary || feed.next().await.ok()?.is_some() {
            return None;
        }
        let cells = Cells::new(&chunk, self.types.len());
        if !cells.has_distinct_keys(&self.key) {
            return None;
        }
        let columns = self
            .types
            .iter()
            .enumerate()
            .map(|(at, ty)| cells.array(at, ty));
        Some(Arrays {
            columns: columns.collect::<Option<_>>()?,
            rows: chunk.ends.len() as u64,
            leaves: self.leaves(&chunk)?,
        })
    }

    /// `None` if a row needs a new partition.
    fn leaves(&self, chunk: &Chunk) -> Option<Vec<usize>> {
        let tree = &self.table.tree;
        let mut leaves = Vec::new();
        for group in self.router.groups_in(chunk)? {
            let node = match self.nodes.get(&group) {
                Some(node) => node,
                None => {
                    let node = tree.descend(&self.router.values(&group)?);
                    self.nodes.insert(group, node);
                    node
                }
            };
            if tree.nodes[node].key.is_some() {
                return None;
            }
            leaves.push(node);
        }
        leaves.sort_by_key(|leaf| tree.nodes[*leaf].oid);
        leaves.dedup();
        Some(leaves)
    }

    /// The nodes below the first level on the way to the rows' partitions. DDL on those does not
    /// make the server analyze the statement again.
    fn nested_nodes(&self, arrays: &Arrays) -> Vec<&Node> {
        let paths = arrays
            .leaves
            .iter()
            .flat_map(|leaf| self.table.tree.path(*leaf).into_iter().skip(1));
        paths.map(|(_, node)| node).collect()
    }

    /// Begins a transaction, takes the locks and writes. After an error, nothing is left open.
    async fn send(
        &self,
        pool: &Pool,
        lease: Lease,
        load: &Load,
        arrays: &Arrays,
    ) -> Result<(OwnTransaction, Row)> {
        let partitions = arrays.leaves.iter().filter(|leaf| **leaf > 0);
        let partitions: Vec<u32> = partitions
            .map(|leaf| self.table.tree.nodes[*leaf].oid)
            .collect();
        let locks = [(&partitions as _, Type::OID_ARRAY)];

        let nested: Vec<u32> = self
            .nested_nodes(arrays)
            .iter()
            .map(|node| node.oid)
            .collect();
        let columns: Vec<Encoded<'_>> = arrays
            .columns
            .iter()
            .map(|column| Encoded(column))
            .collect();
        let mut params = vec![(&nested as _, Type::OID_ARRAY)];
        for (column, ty) in columns.iter().zip(&self.array_types) {
            params.push((column as _, ty.clone()));
        }

        let opening = (self.statements.opening.as_str(), &locks[..]);
        let write = (self.statements.write.as_str(), &params[..]);
        match pool.begin_with(&lease, opening, write).await {
            Ok((running, row)) => {
                let transaction = OwnTransaction::of(pool, lease, running, load.lock_timeout);
                Ok((transaction, row))
            }
            Err(error) => {
                lease.roll_back().await;
                Err(error)
            }
        }
    }

    /// Whether the table is as we know it. The write has it locked, so the answer stands until the
    /// commit.
    async fn is_unchanged(
        &self,
        transaction: &OwnTransaction,
        load: &Load,
        row: &Row,
        arrays: &Arrays,
    ) -> Result<bool> {
        let bounds: Vec<&str> = row.get(returned::NESTED_BOUNDS)?;
        let known = self
            .nested_nodes(arrays)
            .into_iter()
            .map(|node| Some(node.bound.clone()));
        if !row.get::<bool>(returned::IS_SAME_TABLE)?
            || !bounds.into_iter().map(Bound::parse).eq(known)
        {
            return Ok(false);
        }
        let analysis = (transaction.backend().pid, row.get(returned::ANALYZED_AT)?);
        if self.checked.get(&analysis).is_some() {
            return Ok(true);
        }
        let is_current =
            catalog::is_current(transaction.connection(), &load.target.name, &self.table).await?;
        if is_current {
            self.checked.insert(analysis, ());
        }
        Ok(is_current)
    }

    /// What the statement did. `None` if a row went into a partition that we have not locked.
    fn changes(&self, row: &Row, arrays: &Arrays) -> Option<Changes> {
        let tree = &self.table.tree;
        // With no row written, each array is NULL.
        let oids: Vec<u32> = row
            .get::<Option<_>>(returned::OIDS)
            .ok()?
            .unwrap_or_default();
        let column = |at: usize| {
            Some(
                row.get::<Option<Vec<Option<&str>>>>(at)
                    .ok()?
                    .unwrap_or_default(),
            )
        };
        let keys: Vec<_> = (returned::OIDS + 1..row.width())
            .map(column)
            .collect::<Option<_>>()?;
        let values = |at: usize| keys.iter().map(move |key| key[at]);
        let order = |a: &usize, b: &usize| {
            oids[*a]
                .cmp(&oids[*b])
                .then_with(|| values(*a).cmp(values(*b)))
        };
        let mut one_for_each_value: Vec<usize> = (0..oids.len()).collect();
        one_for_each_value.sort_unstable_by(order);
        one_for_each_value.dedup_by(|a, b| order(a, b).is_eq());

        let mut changes = Changes::default();
        for at in one_for_each_value {
            let leaf = tree
                .find(oids[at])
                .filter(|leaf| arrays.leaves.contains(leaf))?;
            let values: Vec<_> = values(at).map(|value| value.map(str::to_owned)).collect();
            changes.mark_in(tree, leaf, &values, false);
        }
        changes.rows.read = arrays.rows;
        changes.rows.inserted = oids.len() as u64;
        if !self.key.is_empty() {
            let counters = Counters {
                updated: row.count(returned::UPDATED).ok()?,
                skipped: row.count(returned::SKIPPED).ok()?,
            };
            changes.rows = counters.split(changes.rows, arrays.rows);
        }
        Some(changes)
    }
}
