//! Reads a small input, and plans all that comes before its attempt.

use std::sync::Arc;
use std::time::Instant;

use bytes::BytesMut;
use postgres_types::{ToSql, Type};

use super::arrays::Cells;
use super::memos::{MemoKey, Memos};
use crate::execute::flight::Unaltered;
use crate::execute::ingest::{Bound, Ingested};
use crate::execute::memo::Memo;
use crate::plan::bind::logical_write;
use crate::plan::bound::checks::{self, Seen};
use crate::plan::bound::parameters::Values;
use crate::plan::bound::{MOST_ROWS, groups, partitions};
use crate::plan::context::{Context, TransactionOwner};
use crate::plan::delivery::{self, Delivery};
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::step::Step;
use crate::plan::{guards, ledger};
use crate::request::load::Load;
use crate::request::mode::NullKeys;
use crate::source::Input;
use crate::source::feed::{Chunk, CopyFormat, Feed};
use crate::syntax::name::Ident;

/// Each statement that reads the rows is sent them anew.
const MOST_BYTES: usize = 8 << 20;

/// A write that is ready to be sent.
pub(crate) struct Repeat<'a> {
    pub(super) write: LogicalWrite<'a>,
    pub(super) rows: Ingested,
    pub(super) checks: Vec<Step>,
    pub(super) parameters: Vec<(BytesMut, Type)>,
    pub(super) unaltered: Arc<Unaltered>,
    pub(super) started: Instant,
}

impl Memos {
    /// `None` unless an earlier write has left a memo, and the rows are few and plainly fit. For a
    /// caller's transaction, `owner` is `None`: it is taken to be as the earlier write's was.
    pub async fn repeat<'a>(
        &self,
        key: Option<&MemoKey>,
        load: &'a Load,
        owner: Option<TransactionOwner>,
        input: &mut Input<'_>,
    ) -> Option<Repeat<'a>> {
        let started = Instant::now();
        let memo = self.get(key?)?;
        let Input::Feed(feed) = input else {
            return None;
        };
        let chunks = read(&memo, &mut **feed).await?;
        let context = Context {
            owner: owner.unwrap_or(memo.context.owner),
            ..memo.context
        };
        let write =
            logical_write(load, context, &memo.catalog, false, memo.columns.clone()).ok()?;
        ready(&memo, write, &chunks, feed.warnings(), started)
    }
}

async fn read(memo: &Memo, feed: &mut dyn Feed) -> Option<Vec<Chunk>> {
    feed.start(&memo.columns.sent_types()).ok()?;
    let mut chunks = Vec::new();
    let mut rows = 0;
    let mut bytes = 0;
    while let Some(chunk) = feed.next().await.ok()? {
        rows += chunk.ends.len();
        bytes += chunk.data.len();
        if rows > MOST_ROWS || bytes > MOST_BYTES || chunk.format != CopyFormat::Binary {
            return None;
        }
        chunks.push(chunk);
    }
    Some(chunks)
}

fn ready<'a>(
    memo: &Memo,
    mut write: LogicalWrite<'a>,
    chunks: &[Chunk],
    warnings: Vec<String>,
    started: Instant,
) -> Option<Repeat<'a>> {
    let cells = Cells::new(chunks, write.columns.input.len());
    let seen = look_at(&write, chunks, &cells)?;
    guards::min_rows(write.load, seen.read).ok()?;
    ledger::require(write.load, &write.catalog).ok()?;
    let tree = &memo.columns.table.tree;
    let routes = memo.routes(chunks);
    let lacks_partition = routes
        .iter()
        .flatten()
        .any(|route| route.lacks_partition(tree));
    if lacks_partition && write.rules.stores_rows {
        return None;
    }

    let mut values = Values::default();
    write.scope = values.bind_scope(&write).ok()?;
    let group_locks = groups::lock(&write, &memo.layout.rows, seen.distinct, &mut values);
    let (staged, checks) = checks::check(&write, &memo.layout.rows, seen, &mut values)?;
    let mut parameters = vec![
        encode(&partitions::oids(tree, routes.as_deref()), Type::OID_ARRAY)?,
        encode(&values.0, Type::TEXT_ARRAY)?,
    ];
    for array in &memo.layout.arrays {
        parameters.push((cells.encode(array)?, array.ty.clone()));
    }
    let rows = Ingested {
        delivery: Delivery::Staged {
            rows: staged.count,
            because: delivery::small_input(),
        },
        staged,
        streamed: None,
        bound: Some(Bound {
            routes,
            group_locks,
        }),
        warnings,
    };
    Some(Repeat {
        write,
        rows,
        checks,
        parameters,
        unaltered: Arc::clone(&memo.unaltered),
        started,
    })
}

fn look_at(write: &LogicalWrite<'_>, chunks: &[Chunk], cells: &Cells<'_>) -> Option<Seen> {
    let mut origins = RowOrigins::default();
    let mut read = 0;
    for chunk in chunks {
        for place in &chunk.places {
            read = origins.number(&chunk.origin, *place).unsigned_abs();
        }
    }
    let input = &write.columns.input;
    let position = |name: &Ident| input.iter().position(|column| column.name == *name);
    let key: Vec<usize> = write
        .key
        .source
        .iter()
        .map(position)
        .collect::<Option<_>>()?;
    Some(Seen {
        origins,
        read,
        distinct: cells.distinct(&key, write.key.nulls != Some(NullKeys::Distinct)),
        has_null: key.iter().map(|at| cells.has_null(*at)).collect(),
    })
}

fn encode(value: &impl ToSql, ty: Type) -> Option<(BytesMut, Type)> {
    let mut bytes = BytesMut::new();
    value.to_sql(&ty, &mut bytes).ok()?;
    Some((bytes, ty))
}
