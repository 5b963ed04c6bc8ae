//! A small append or upsert that repeats an earlier one: no catalog read, no temporary table, one round trip.
//!
//! It sends the write along with the checks that it rests on. If anything is not as it was, the transaction is
//! rolled back and the write takes the general way, which also words every error.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::BufMut;
use postgres_types::{Kind, ToSql, Type};
use tokio_postgres::Row;

use super::copy::Encoded;
use super::router::{Router, fields};
use super::transaction::OwnTransaction;
use crate::error::{Error, Result, Retry};
use crate::load::Load;
use crate::name::{GivenName, Ident};
use crate::plan::{Done, Draft, apply, locks, tally};
use crate::report::Report;
use crate::source::feed::{Chunk, CopyFormat, Feed};
use crate::sql::{Bound, QuickCheck, fixed};
use crate::table::Table;
use crate::types::ColumnType;

const MOST_ROWS: usize = 2000;
const MOST_KEPT: usize = 256;

/// What a write leaves for the next of the same load and source columns.
pub(crate) struct Quick {
    given: GivenName,
    table: Table,
    types: Vec<ColumnType>,
    arrays: Vec<Type>,
    /// The positions of an upsert's key among the columns.
    key: Vec<usize>,
    router: Router,
    leaves: Mutex<HashMap<Vec<u8>, usize>>,
    check: String,
    write: String,
}

#[derive(Clone, Default)]
pub(crate) struct Shortcuts(Arc<Mutex<HashMap<String, Arc<Quick>>>>);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shortcuts {
    /// What to keep a write's shortcut under, if it can have one.
    pub async fn key(load: &Load, feed: &mut dyn Feed) -> Option<String> {
        let simple =
            !(load.is_recorded() || load.dry_run || load.target.reloads() || load.min_rows.is_some());
        (simple && load.mode.only_adds() && feed.replayable()).then_some(())?;
        feed.open().await.ok().map(|columns| format!("{load:?} {columns:?}"))
    }

    pub fn get(&self, key: &str) -> Option<Arc<Quick>> {
        locked(&self.0).get(key).cloned()
    }

    pub fn keep(&self, key: String, quick: Option<Quick>) {
        let mut kept = locked(&self.0);
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        match quick {
            Some(quick) => kept.insert(key, Arc::new(quick)),
            None => kept.remove(&key),
        };
    }
}

/// A small input as one array for each column.
pub(crate) struct Arrays {
    columns: Vec<Vec<u8>>,
    rows: u64,
    leaves: Vec<usize>,
}

impl Quick {
    pub(super) fn after(draft: &Draft<'_>) -> Option<Self> {
        let (intent, table) = (draft.intent, &draft.table);
        let (input, mode) = (&intent.fit.input, &intent.load.mode);
        let moves_sequence = table
            .columns
            .iter()
            .any(|column| column.traits.sequence.is_some() && intent.stores(&column.name));
        let as_found = !intent.fit.creates
            && !draft.adds_columns()
            && draft.found.subscribed.is_empty()
            && table.traits.root.is_none();
        let direct = intent.fit.raw.is_none()
            && intent.load.exclude.is_empty()
            && (!mode.matches_rows() || intent.on_conflict());
        (as_found
            && direct
            && !moves_sequence
            && mode.only_adds()
            && draft.done.rows.read as usize <= MOST_ROWS)
            .then_some(())?;
        let key = intent.key.source.iter().map(|name| {
            input.iter().position(|column| {
                column.name == *name && column.equal_means_identical() && column.ty.modifier < 0
            })
        });
        Some(Self {
            given: intent.load.target.name.clone(),
            key: key.collect::<Option<_>>()?,
            arrays: input.iter().map(|column| array_of(column.ty.base())).collect::<Option<_>>()?,
            types: input.iter().map(|column| column.ty.clone()).collect(),
            router: Router::new(table, input)?,
            leaves: Mutex::default(),
            check: QuickCheck { events: draft.lookup.ledger.events }.to_string(),
            write: apply::of_arrays(draft),
            table: table.clone(),
        })
    }

    /// `None` if the rows are many, or not plainly fit.
    pub async fn arrays(&self, feed: &mut dyn Feed) -> Option<Arrays> {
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
        let mut known = locked(&self.leaves);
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

    pub async fn run(&self, transaction: &OwnTransaction, load: &Load, arrays: &Arrays) -> Result<Report> {
        let (tree, name) = (&self.table.tree, self.table.name.plainly());
        let leaves: Vec<u32> =
            arrays.leaves.iter().filter(|leaf| **leaf > 0).map(|leaf| tree.nodes[*leaf].oid).collect();
        let nodes: Vec<_> =
            arrays.leaves.iter().flat_map(|leaf| tree.path(*leaf)).map(|(_, node)| node).collect();
        let oids: Vec<u32> = nodes.iter().map(|node| node.oid).collect();
        let (key, schema, table) = (
            locks::key("table", &name),
            self.given.schema.as_ref().map(Ident::as_str),
            self.given.name.as_str(),
        );
        let encoded: Vec<Encoded<'_>> = arrays.columns.iter().map(|column| Encoded(column)).collect();

        let lock = [
            (&key as _, Type::INT8),
            (&locks::PARTITION_CLASS as _, Type::INT4),
            (&leaves as _, Type::OID_ARRAY),
        ];
        let check = [
            (&schema as _, Type::TEXT),
            (&table as _, Type::TEXT),
            (&oids as _, Type::OID_ARRAY),
            (&name as _, Type::TEXT),
        ];
        let rows: Vec<_> = encoded
            .iter()
            .zip(&self.arrays)
            .map(|(column, array)| (column as &(dyn ToSql + Sync), array.clone()))
            .collect();
        let statements = [
            (fixed!("quick/lock.sql"), &lock[..]),
            (&self.check, &check),
            (&self.write, &rows),
            (fixed!("mode/upsert_counts.sql"), &[]),
        ];
        let [_, checked, tallies, counters] = transaction.repeated(statements).await?;

        let changed = || Error::conflict(Retry::Careful, format!("{name} has changed"));
        let (checked, counters) = checked.first().zip(counters.first()).ok_or_else(changed)?;
        let bounds = checked.try_get::<_, Vec<Option<&str>>>(1)?.into_iter().map(|text| Bound::parse(text?));
        let same = checked.try_get::<_, &str>(0)? == self.table.traits.stamp.own
            && bounds.eq(nodes.iter().map(|node| Some(node.bound.clone())));
        if !same || checked.try_get(2)? {
            return Err(changed());
        }
        let mut done = Done::default();
        let number = |row: &Row, at: usize| row.try_get(at).map(i64::unsigned_abs);
        for row in &tallies {
            let leaf =
                tree.find(row.try_get(1)?).filter(|leaf| arrays.leaves.contains(leaf)).ok_or_else(changed)?;
            done.mark(tree, leaf, &row.try_get::<_, Vec<Option<String>>>(2)?, false);
            done.rows.inserted += number(row, 3)?;
        }
        done.rows.read = arrays.rows;
        if !self.key.is_empty() {
            tally::split_upserted(&mut done.rows, arrays.rows, number(counters, 0)?, number(counters, 1)?);
        }
        Ok(done.report(name, load.mode.name()))
    }
}

/// The built-in array of a type that is no array itself, since `unnest` would flatten that.
fn array_of(element: &Type) -> Option<Type> {
    (1..7000).filter_map(Type::from_oid).find(|array| {
        matches!(array.kind(), Kind::Array(inner) if inner == element) && array.name().starts_with('_')
    })
}
