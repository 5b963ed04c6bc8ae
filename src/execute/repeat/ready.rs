//! Reads a small input, and plans all that comes before its attempt.

use std::sync::Arc;
use std::time::Instant;

use bytes::BytesMut;
use postgres_types::{ToSql, Type};

use super::arrays::Cells;
use super::read_ahead::ReadAhead;
use crate::driver::Pool;
use crate::execute::flight::Unaltered;
use crate::execute::ingest::{Bound, Ingested, Loaded};
use crate::execute::memo::Memo;
use crate::execute::session::Session;
use crate::plan::bind::logical_write;
use crate::plan::bound::checks::{self, Seen};
use crate::plan::bound::parameters::Values;
use crate::plan::bound::{groups, partitions};
use crate::plan::context::{Context, TransactionOwner};
use crate::plan::delivery::{self, Delivery};
use crate::plan::logical::LogicalWrite;
use crate::plan::origins::RowOrigins;
use crate::plan::{conversion, guards, ledger};
use crate::request::load::Load;
use crate::request::mode::NullKeys;
use crate::source::Input;
use crate::source::feed::Chunk;
use crate::syntax::name::Ident;

/// Where a write runs.
#[derive(Clone, Copy)]
pub(crate) enum Place<'a> {
    Alone(&'a Pool),
    InBatch(Session<'a>),
    /// The transaction is taken to be of the same kind as the earlier write's.
    InCallers(Session<'a>),
}

/// A write that is ready to be sent.
pub(super) struct Repeat<'a> {
    pub(super) write: LogicalWrite<'a>,
    pub(super) rows: Ingested,
    pub(super) parameters: Vec<(BytesMut, Type)>,
    pub(super) unaltered: Arc<Unaltered>,
    pub(super) started: Instant,
}

/// `None` unless the rows are few, and plainly fit.
pub(super) async fn read<'a>(
    memo: &Memo,
    load: &'a Load,
    place: Place<'_>,
    input: &mut Input<'_>,
) -> Option<Repeat<'a>> {
    let started = Instant::now();
    let Input::Feed(feed) = input else {
        return None;
    };
    let owner = match place {
        Place::Alone(_) => TransactionOwner::Write,
        Place::InBatch(_) => TransactionOwner::Batch,
        Place::InCallers(_) => memo.context.owner,
    };
    let context = Context {
        owner,
        ..memo.context
    };
    let write = logical_write(load, context, &memo.catalog, false, memo.columns.clone()).ok()?;
    feed.follow(conversion::text_rules(&write));
    let mut ahead = ReadAhead::of(&mut **feed, memo.columns.sent_types()).await?;
    let write = write.lacking(&feed.absent_columns());
    let repeat = ahead
        .whole()
        .and_then(|chunks| ready(memo, write, chunks, feed.warnings(), started));
    ahead.put_back(input);
    repeat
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
        loaded: Loaded::default(),
        bound: Some(Bound {
            checks,
            routes,
            group_locks,
        }),
        warnings,
    };
    Some(Repeat {
        write,
        rows,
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
