//! Puts tables on the workers: a new target, and beside it the tables that last only for the write.

use super::{merge, rules, shard_column};
use crate::error::Result;
use crate::plan::draft::Draft;
use crate::plan::staging;
use crate::plan::step::{Effect, Step};
use crate::request::mode::Kind;
use crate::sql::citus::{CreateUnlogged, Distribute};
use crate::sql::{AnalyzeAll, DropTable, Expr, Fill};
use crate::syntax::name::{Ident, Literal, TableName, stable_hash};
use crate::table::Column;

/// The distribution column of a table that is recreated, if its shards can stay beside their neighbours.
fn lasting_column<'d>(draft: &'d Draft<'_>) -> Option<&'d Column> {
    let (old, name) = (
        draft
            .lookup
            .table
            .as_ref()
            .filter(|_| draft.intent.fit.creates)?,
        shard_column(draft.intent)?,
    );
    let was = old.column(old.traits.distribution.as_ref()?.column.as_ref()?)?;
    draft
        .intent
        .table()
        .column(name)
        .filter(|is| (&was.name, &was.ty.wire) == (name, &is.ty.wire))
}

/// Holds the place of a table that is about to be dropped. Any other table of its group might be dropped too.
pub(super) fn anchor(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let hold = |column: &Column| {
        colocate(
            draft,
            &beside(draft, "anchor"),
            &[column.definition()],
            Some(&column.name),
        )
    };
    Ok(lasting_column(draft).into_iter().flat_map(hold).collect())
}

fn drop_beside(table: TableName) -> Step {
    Step::new(
        "drop a table beside the target",
        DropTable { table: &table },
        Effect::Remote,
    )
}

/// CREATE TABLE makes a local table, also in place of a distributed one.
pub(super) fn distribute(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, table) = (draft.intent, draft.table.name.to_string());
    let Some(distribution) = intent
        .table()
        .traits
        .distribution
        .as_ref()
        .filter(|_| intent.fit.creates)
    else {
        return Ok(Vec::new());
    };
    draft.table.traits.distribution = Some(distribution.clone());
    let anchor = lasting_column(draft).map(|_| beside(draft, "anchor"));
    let peer = anchor.as_ref().map(TableName::to_string);
    let sql = Distribute {
        table: Literal(&table),
        column: distribution
            .column
            .as_ref()
            .map(|column| Literal(column.as_str())),
        peer: peer.as_deref().map(Literal),
        shards: distribution.shards,
    };
    Ok([Step::new("distribute the table", sql, Effect::Call)]
        .into_iter()
        .chain(anchor.map(drop_beside))
        .collect())
}

/// Citus cannot distribute a temporary table. The write has its target to itself, so no other takes this name.
pub(super) fn beside(draft: &Draft<'_>, role: &str) -> TableName {
    let table = &draft.table.name;
    let name = Ident::new(format!(
        "pgwright_{role}_{:012x}",
        stable_hash(&table.plainly()) >> 16
    ));
    TableName {
        schema: table.schema.clone(),
        name,
    }
}

/// Makes a table whose rows lie with those of the target that have their value of `shard`.
pub(super) fn colocate(
    draft: &Draft<'_>,
    table: &TableName,
    columns: &[Expr],
    shard: Option<&Ident>,
) -> [Step; 2] {
    let (name, peer) = (table.to_string(), draft.table.name.to_string());
    let column = shard.map(|column| Literal(column.as_str()));
    let distribute = Distribute {
        table: Literal(&name),
        column,
        peer: Some(Literal(&peer)),
        shards: None,
    };
    let remedy = format!(
        "On Citus this mode makes a table beside its target for the length of the write. To allow it: GRANT CREATE ON \
         SCHEMA {} TO {}",
        table.schema, draft.lookup.role
    );
    [
        Step::new(
            "make a table beside the target",
            CreateUnlogged { table, columns },
            Effect::Remote,
        )
        .if_denied(remedy),
        Step::new("co-locate it with the target", distribute, Effect::Call),
    ]
}

/// ANALYZE of a reference table fails in the transaction that made it, and Citus sends a list of columns unquoted.
pub(super) fn analyze(draft: &Draft<'_>, table: &TableName) -> Option<Step> {
    shard_column(draft.intent)
        .map(|_| Step::new("gather statistics", AnalyzeAll { table }, Effect::Remote))
}

pub(super) fn ship(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    // A temporary table can drive a DELETE on a distributed table, but not on a reference table.
    let groups = !intent.key.target.is_empty() && shard_column(intent).is_none();
    if !(groups
        || intent.load.mode.matches_rows()
        || matches!(intent.load.mode.kind, Kind::Custom(_)))
    {
        return Ok(Vec::new());
    }
    let (table, shard) = (beside(draft, "rows"), rules::shard_source(intent));
    let mut steps = colocate(
        draft,
        &table,
        &staging::table("rows", &intent.fit.input).1,
        shard.as_ref(),
    )
    .to_vec();
    let fill = Fill {
        staging: &table,
        rows: &(&intent.staging()).into(),
        numbered: false,
    };
    steps.push(Step::new(
        "ship the rows to the workers",
        fill,
        Effect::Remote,
    ));
    steps.extend(analyze(draft, &table));
    draft.found.shipped = Some(table);
    Ok(steps)
}

pub(super) fn discard(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let changes = draft
        .intent
        .load
        .mode
        .matches_rows()
        .then(|| merge::changes(draft));

    Ok(draft
        .found
        .shipped
        .take()
        .into_iter()
        .chain(changes)
        .map(drop_beside)
        .collect())
}
