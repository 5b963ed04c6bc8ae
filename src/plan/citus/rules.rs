//! How a write's table is distributed, and the writes that Citus could not do, or not on the
//! workers.

use crate::error::{Error, ErrorKind, Message, OptionName, Result, message};
use crate::plan::columns::ColumnMap;
use crate::plan::logical::LogicalWrite;
use crate::request::load::Load;
use crate::request::mode::Action;
use crate::sql::Expr;
use crate::syntax::lexer;
use crate::syntax::name::{self, Ident, listed};
use crate::table::{CatalogSnapshot, CitusNode, Distribution};

/// What needs no look at the source.
pub(crate) fn check_target(load: &Load, catalog: &CatalogSnapshot) -> Result<()> {
    let found = catalog
        .table
        .as_ref()
        .and_then(|table| table.traits.distribution.as_ref());
    if found.is_none() && !load.target.distributes() {
        return Ok(());
    }
    let name = catalog.name.plainly();
    let fault = match catalog.citus {
        None => message!(
            "{} and {} need Citus, and this database does not have that extension. Leave them out, \
             or connect to a Citus coordinator",
            OptionName::DistributeBy,
            OptionName::Reference
        ),
        Some(CitusNode::Worker) => message!(
            "this is a Citus worker, whose locks other writers of {name} would not see. Connect to \
             the coordinator"
        ),
        Some(CitusNode::Coordinator) if found.is_some_and(|found| !found.supported) => message!(
            "Citus manages {name}, but it is neither distributed by a hash nor a reference table. \
             Make it one of those, or a local table with undistribute_table"
        ),
        Some(CitusNode::Coordinator) => return Ok(()),
    };
    Err(Error::unsupported(fault))
}

fn in_words(distribution: Option<&Distribution>) -> String {
    match distribution {
        Some(Distribution { local: true, .. }) | None => "a local table".to_owned(),
        Some(Distribution {
            column: Some(column),
            ..
        }) => format!("distributed by {column}"),
        Some(_) => "a reference table".to_owned(),
    }
}

/// The table's distribution once the write has made it ready.
pub(crate) fn distribution(
    load: &Load,
    catalog: &CatalogSnapshot,
    columns: &ColumnMap,
) -> Result<Option<Distribution>> {
    let table = &columns.table;
    let name = catalog.name.plainly();
    let old = catalog
        .table
        .as_ref()
        .and_then(|old| old.traits.distribution.as_ref());
    let find = |column: &str, origin: Message| match table.find(column) {
        Some(column) => Ok(column.name.clone()),
        None => {
            let choices = table.choices(column);
            Err(Error::invalid_options(message!(
                "{} {column}, but the columns are {choices}",
                origin
            )))
        }
    };
    let column = match (&load.target.distribute_by, old) {
        (Some(given), _) => Some(find(given, message!("{} names", OptionName::DistributeBy))?),
        (None, _) if load.target.reference => None,
        (None, None) => return Ok(None),
        (None, Some(old)) if old.local => return Ok((!columns.creates).then(|| old.clone())),
        (None, Some(old)) => {
            let origin = message!("{} keeps {name} distributed by", OptionName::RecreateTable);
            old.column
                .as_ref()
                .map(|old| find(old.as_str(), origin))
                .transpose()?
        }
    };
    if let Some(old) = old.filter(|old| old.column == column && !old.local) {
        return Ok(Some(old.clone()));
    }
    let wanted = Distribution {
        column,
        supported: true,
        ..Distribution::default()
    };
    if columns.creates {
        return Ok(Some(wanted));
    }
    let old = in_words(old);
    let wanted = in_words(Some(&wanted));
    let message = message!(
        "{name} is {old}, and the write asks that it be {wanted}. Leave the option out, change the \
         table with Citus's own functions, or use {}",
        OptionName::RecreateTable
    );
    Err(Error::of(ErrorKind::PartitionMismatch, message))
}

/// The table's distribution column. `None` for a reference table.
pub(crate) fn shard_column<'w>(write: &'w LogicalWrite<'_>) -> Option<&'w Ident> {
    write.table().traits.distribution.as_ref()?.column.as_ref()
}

/// The input column that decides on which shard a row looks for its match, or else is stored.
pub(super) fn shard_source(write: &LogicalWrite<'_>) -> Option<Ident> {
    let shard = shard_column(write)?;
    if let Some(on) = &write.load.mode.on {
        return lexer::conjuncts(on)
            .into_iter()
            .find_map(|term| equated(write, term, shard));
    }
    if write.rules.matches_rows() {
        let (_, source) = write.key.pairs().find(|(target, _)| *target == shard)?;
        return Some(source.clone());
    }
    write.stores(shard).then(|| shard.clone())
}

/// The input column, if `term` says that one equals the target's column `shard`.
fn equated(write: &LogicalWrite<'_>, term: &str, shard: &Ident) -> Option<Ident> {
    let sides = lexer::split(term, b'=').ok()?;
    let mut sides: Vec<_> = sides.into_iter().map(field).collect::<Option<_>>()?;
    sides.sort();
    let [(source, given), (target, stored)] = &sides[..] else {
        return None;
    };
    if source.as_str() != "source" || target.as_str() != "target" || stored != shard {
        return None;
    }
    let input = &write.columns.input;
    let at = name::find(
        given.as_str(),
        input.iter().map(|column| column.name.as_str()),
    )?;
    Some(input[at].name.clone())
}

/// Reads `alias.column`, and nothing more.
fn field(sql: &str) -> Option<(Ident, Ident)> {
    let fold = |name: Ident, quoted: bool| {
        if quoted {
            name
        } else {
            Ident::new(name.as_str().to_ascii_lowercase())
        }
    };
    let (alias, alias_quoted, rest) = Ident::take(sql.trim())?;
    let (column, quoted, rest) = Ident::take(rest.trim_start().strip_prefix('.')?.trim_start())?;
    lexer::is_blank(rest).then(|| (fold(alias, alias_quoted), fold(column, quoted)))
}

/// Refuses what Citus cannot do, and takes the distribution column out of the updates that would
/// leave it as it is.
pub(crate) fn adapt(mut write: LogicalWrite<'_>) -> Result<LogicalWrite<'_>> {
    if write
        .table()
        .traits
        .distribution
        .as_ref()
        .is_none_or(|distribution| distribution.local)
    {
        return Ok(write);
    }
    check_layout(&write)?;
    let Some(shard) = shard_column(&write)
        .filter(|_| write.rules.joins_rows())
        .cloned()
    else {
        return Ok(write);
    };
    let source = joined_source(&write, &shard)?;
    let unchanged = [
        Expr::field("source", &source),
        Expr::field("target", &shard),
    ];
    let name = write.table().name.plainly();
    for clause in write
        .clauses
        .iter_mut()
        .filter(|clause| clause.action == Action::Update)
    {
        clause
            .set
            .retain(|(column, value)| !(*column == shard && unchanged.contains(value)));
        if clause.sets(&shard) {
            return Err(Error::unsupported(format!(
                "an update would set {shard}, and Citus cannot move a row of {name} to another \
                 shard. Delete the row and insert another"
            )));
        }
    }
    Ok(write)
}

fn check_layout(write: &LogicalWrite<'_>) -> Result<()> {
    let table = write.table();
    let name = table.name.plainly();
    let Some(shard) = shard_column(write) else {
        if table.tree.is_partitioned() {
            return Err(Error::unsupported(message!(
                "Citus cannot partition a reference table. Leave out {}, or give {name} {}",
                OptionName::PartitionBy,
                OptionName::DistributeBy
            )));
        }
        return Ok(());
    };
    if write.creates() && write.levels.len() > 1 {
        return Err(Error::unsupported(format!(
            "Citus cannot distribute a table with nested partitions. Give {name} one level"
        )));
    }
    if let Some(index) = table
        .traits
        .unique
        .iter()
        .find(|index| !index.columns().contains(shard))
    {
        return Err(Error::unsupported(format!(
            "Citus cannot keep ({}) unique in {name}, because that lacks the distribution column \
             {shard}. Add the column",
            listed(index.columns())
        )));
    }
    Ok(())
}

/// The input column that is joined with `shard`, or why the join could not run on the workers.
fn joined_source(write: &LogicalWrite<'_>, shard: &Ident) -> Result<Ident> {
    let name = write.table().name.plainly();
    let Some(source) = shard_source(write) else {
        let (what, remedy): (Message, Message) = if write.on.is_some() {
            (
                OptionName::On.into(),
                message!("Make it `target.{shard} = source.{shard} AND ...`"),
            )
        } else if write.rules.matches_rows() {
            (
                "the key".into(),
                message!("Add the column to {}", OptionName::Key),
            )
        } else {
            ("the input".into(), "Add the column".into())
        };
        return Err(Error::unsupported(message!(
            "{name} is distributed by {shard}, and {} lacks that column, so Citus could not match \
             rows on its workers. {}",
            what,
            remedy
        )));
    };
    if let Some(stored) = write.table().column(shard)
        && let Some(given) = write
            .columns
            .input
            .iter()
            .find(|column| column.name == source)
        && stored.ty.wire != given.ty.wire
    {
        return Err(Error::unsupported(format!(
            "{name} is distributed by {shard}, which is {}, and Citus cannot match that with \
             {source}, which is {}. Convert it in the source",
            stored.ty.name, given.ty.name
        )));
    }
    Ok(source)
}
