//! How a write's table is distributed, and the writes that Citus could not do, or not on the workers.

use super::shard_column;
use crate::error::{Error, ErrorKind, Result};
use crate::plan::fit::Fit;
use crate::plan::intent::Intent;
use crate::request::load::Load;
use crate::request::mode::{Action, Kind};
use crate::sql::Expr;
use crate::syntax::lexer;
use crate::syntax::name::{self, Ident, listed};
use crate::table::{CatalogSnapshot, CitusNode, Distribution};

/// What needs no look at the source.
pub(in crate::plan) fn check_target(load: &Load, lookup: &CatalogSnapshot) -> Result<()> {
    let name = lookup.name.plainly();
    let found = lookup
        .table
        .as_ref()
        .and_then(|table| table.traits.distribution.as_ref());
    let fault = match lookup.citus {
        _ if found.is_none() && !load.target.distributes() => return Ok(()),
        None => "--distribute-by and --reference need Citus, and this database does not have that extension. Leave \
                 them out, or connect to a Citus coordinator"
            .to_owned(),
        Some(CitusNode::Worker) => {
            format!("this is a Citus worker, whose locks other writers of {name} would not see. Connect to the coordinator")
        }
        _ if found.is_some_and(|found| !found.supported) => format!(
            "Citus manages {name}, but it is neither distributed by a hash nor a reference table. Make it one of \
             those, or a local table with undistribute_table"
        ),
        _ => return Ok(()),
    };
    Err(Error::unsupported(fault))
}

fn in_words(distribution: Option<&Distribution>) -> String {
    match distribution
        .filter(|distribution| !distribution.local)
        .map(|distribution| &distribution.column)
    {
        Some(Some(column)) => format!("distributed by {column}"),
        Some(None) => "a reference table".to_owned(),
        None => "a local table".to_owned(),
    }
}

/// The table's distribution once the write has made it ready.
pub(in crate::plan) fn distribution(
    load: &Load,
    lookup: &CatalogSnapshot,
    fit: &Fit,
) -> Result<Option<Distribution>> {
    let (table, name) = (&fit.table, lookup.name.plainly());
    let old = lookup
        .table
        .as_ref()
        .and_then(|old| old.traits.distribution.as_ref());
    let column = |column: &str, who: &str| {
        let missing = || {
            Error::invalid_options(format!(
                "{who} {column}, but the columns are {}",
                table.choices(column)
            ))
        };
        table
            .find(column)
            .map(|column| column.name.clone())
            .ok_or_else(missing)
    };
    let column = match (&load.target.distribute_by, old) {
        (Some(given), _) => Some(column(given, "--distribute-by names")?),
        (None, _) if load.target.reference => None,
        (None, None) => return Ok(None),
        (None, Some(old)) if old.local => return Ok((!fit.creates).then(|| old.clone())),
        (None, Some(old)) => {
            let who = format!("--recreate-table keeps {name} distributed by");
            old.column
                .as_ref()
                .map(|old| column(old.as_str(), &who))
                .transpose()?
        }
    };
    let wanted = Distribution {
        column,
        supported: true,
        ..Distribution::default()
    };
    match old {
        Some(old) if old.column == wanted.column && !old.local => Ok(Some(old.clone())),
        _ if fit.creates => Ok(Some(wanted)),
        _ => Err(Error::new(
            ErrorKind::PartitionMismatch,
            format!(
                "{name} is {}, and the write asks that it be {}. Leave the option out, change the table with Citus's \
                 own functions, or use --recreate-table",
                in_words(old),
                in_words(Some(&wanted))
            ),
        )),
    }
}

/// The input column that decides on which shard a row looks for its match, or else is stored.
pub(super) fn shard_source(intent: &Intent<'_>) -> Option<Ident> {
    let (shard, mode) = (shard_column(intent)?, &intent.load.mode);
    match &mode.on {
        Some(on) => lexer::conjuncts(on)
            .into_iter()
            .find_map(|term| equated(intent, term, shard)),
        None if mode.matches_rows() => intent
            .key
            .pairs()
            .find(|pair| pair.0 == shard)
            .map(|pair| pair.1.clone()),
        None => intent.stores(shard).then(|| shard.clone()),
    }
}

/// The input column, if `term` says that one equals the target's column `shard`.
fn equated(intent: &Intent<'_>, term: &str, shard: &Ident) -> Option<Ident> {
    let field = |text: &str| {
        let fold = |name: Ident, quoted: bool| {
            if quoted {
                name
            } else {
                Ident::new(name.as_str().to_ascii_lowercase())
            }
        };
        let (alias, alias_quoted, rest) = Ident::take(text.trim())?;
        let (column, quoted, rest) =
            Ident::take(rest.trim_start().strip_prefix('.')?.trim_start())?;
        lexer::is_blank(rest).then(|| {
            (
                fold(alias, alias_quoted).as_str().to_owned(),
                fold(column, quoted),
            )
        })
    };
    let mut sides: Vec<_> = lexer::split(term, b'=')
        .ok()?
        .into_iter()
        .map(field)
        .collect::<Option<_>>()?;
    sides.sort();
    let [(source, given), (target, stored)] = &sides[..] else {
        return None;
    };
    let at = name::find(
        given.as_str(),
        intent.fit.input.iter().map(|column| column.name.as_str()),
    )?;
    (source == "source" && target == "target" && stored == shard)
        .then(|| intent.fit.input[at].name.clone())
}

/// Refuses what Citus cannot do, and takes the distribution column out of the updates that would leave it as it is.
pub(in crate::plan) fn adapt(intent: &mut Intent<'_>) -> Result<()> {
    let (table, mode) = (intent.table(), &intent.load.mode);
    let name = table.name.plainly();
    if table
        .traits
        .distribution
        .as_ref()
        .is_none_or(|distribution| distribution.local)
    {
        return Ok(());
    }
    let refuse = |fault: String| Err(Error::unsupported(fault));
    let Some(shard) = shard_column(intent).cloned() else {
        return match table.tree.is_partitioned() {
            true => refuse(format!(
                "Citus cannot partition a reference table. Leave out --partition-by, or give {name} --distribute-by"
            )),
            false => Ok(()),
        };
    };
    if intent.fit.creates && intent.levels.len() > 1 {
        return refuse(format!(
            "Citus cannot distribute a table with nested partitions. Give {name} one level"
        ));
    }
    if let Some(index) = table
        .traits
        .unique
        .iter()
        .find(|index| !index.columns().contains(&shard))
    {
        return refuse(format!(
            "Citus cannot keep ({}) unique in {name}, because that lacks the distribution column {shard}. Add the column",
            listed(index.columns())
        ));
    }
    if !(mode.matches_rows() || matches!(mode.kind, Kind::Custom(_))) {
        return Ok(());
    }
    let Some(source) = shard_source(intent) else {
        let (what, remedy) = match (&mode.on, mode.matches_rows()) {
            (Some(_), _) => (
                "--on",
                format!("Make it `target.{shard} = source.{shard} AND ...`"),
            ),
            (None, true) => ("the key", "Add the column to --key".to_owned()),
            (None, false) => ("the input", "Add the column".to_owned()),
        };
        return refuse(format!(
            "{name} is distributed by {shard}, and {what} lacks that column, so Citus could not match rows on its \
             workers. {remedy}"
        ));
    };
    let (stored, given) = (
        table.column(&shard),
        intent.fit.input.iter().find(|column| column.name == source),
    );
    if let Some((stored, given)) = stored
        .zip(given)
        .filter(|(stored, given)| stored.ty.wire != given.ty.wire)
    {
        return refuse(format!(
            "{name} is distributed by {shard}, which is {}, and Citus cannot match that with {source}, which is {}. \
             Convert it in the source",
            stored.ty.name, given.ty.name
        ));
    }
    let kept = [
        Expr::field("source", &source),
        Expr::field("target", &shard),
    ];
    for clause in intent
        .clauses
        .iter_mut()
        .filter(|clause| clause.action == Action::Update)
    {
        clause
            .set
            .retain(|(column, value)| !(*column == shard && kept.contains(value)));
        if clause.sets(&shard) {
            return refuse(format!(
                "an update would set {shard}, and Citus cannot move a row of {name} to another shard. Delete the row \
                 and insert another"
            ));
        }
    }
    Ok(())
}
