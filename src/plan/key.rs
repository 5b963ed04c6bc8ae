//! The columns on which input rows meet the table's, and the index that goes with them.

use postgres_types::Kind as TypeKind;

use super::fit::Fit;
use crate::error::{Error, Result};
use crate::request::mode::{Kind, Mode, NullKeys};
use crate::sql::Expr;
use crate::syntax::name::{self, Ident, listed};
use crate::table::{Column, Table};

#[derive(Debug, Default)]
pub(crate) struct MatchKey {
    pub target: Vec<Ident>,
    /// The input column for each of those.
    pub source: Vec<Ident>,
    /// `None` if NULL is an error.
    pub nulls: Option<NullKeys>,
    /// What a new table gets on the key.
    pub index: Option<KeyIndex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyIndex {
    Primary,
    Unique,
    Plain,
}

impl MatchKey {
    /// `old` is the table as it stands, even if it is about to be dropped.
    pub fn new(mode: &Mode, fit: &Fit, old: Option<&Table>) -> Result<Self> {
        let table = &fit.table;
        let mut given = mode.key.clone();
        let by_default = given.is_empty() && mode.matches_rows() && mode.on.is_none();
        if by_default {
            let primary = table
                .primary_key()
                .or_else(|| old?.primary_key())
                .ok_or_else(|| {
                    let why = if old.is_some() {
                        "has no primary key"
                    } else {
                        "does not exist yet"
                    };
                    Error::invalid_options(format!(
                        "mode {} needs --key, because {} {why}",
                        mode.name(),
                        table.name.plainly()
                    ))
                })?;
            given = primary
                .iter()
                .map(|name| (name.as_str().to_owned(), name.as_str().to_owned()))
                .collect();
        }
        let mut key = Self {
            nulls: mode.null_keys,
            ..Self::default()
        };
        for (target, source) in &given {
            let option = if by_default {
                "the primary key, which stands in for --key,"
            } else {
                "--key"
            };
            let missing = |name: &str, place: &str, columns: String| {
                Error::invalid_options(format!(
                    "{option} names {name}, but the columns of the {place} are {columns}"
                ))
            };
            let inputs = || fit.input.iter().map(|column| column.name.as_str());
            let source = name::find(source, inputs())
                .ok_or_else(|| missing(source, "input", name::choices(source, inputs())))?;
            let target = table
                .find(target)
                .ok_or_else(|| missing(target, "table", table.choices(target)))?;
            if key.target.contains(&target.name) {
                return Err(Error::invalid_options(format!(
                    "--key names {} twice",
                    target.name
                )));
            }
            if !fit.stored.contains(&target.name) && !matches!(mode.kind, Kind::Merge) {
                return Err(Error::invalid_options(format!(
                    "{} is in the key, so it cannot be excluded",
                    target.name
                )));
            }
            key.target.push(target.name.clone());
            key.source.push(fit.input[source].name.clone());
        }
        match mode.kind {
            _ if key.target.is_empty() => {}
            Kind::RecreatePartition => key.nulls = Some(NullKeys::Match),
            _ if fit.creates => key.index = key.new_index(mode, table)?,
            _ => {}
        }
        if matches!(mode.kind, Kind::Upsert) && key.index.is_none() {
            key.follow_index(table)?;
        }
        Ok(key)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Ident, &Ident)> {
        self.target.iter().zip(&self.source)
    }

    /// Whether at most one row of `table` can match an input row.
    pub fn is_unique_in(&self, table: &Table) -> bool {
        table.traits.unique.iter().any(|index| {
            let nulls_safe =
                index.nulls_match || index.primary || self.nulls != Some(NullKeys::Match);
            index.plain
                && index.immediate
                && nulls_safe
                && index
                    .columns()
                    .iter()
                    .all(|name| self.target.contains(name))
        })
    }

    /// The condition on `target` and `source`, and whether Postgres can hash or merge on it.
    /// `nulls` says which of the input's key columns hold a NULL, if that is known.
    pub fn condition(&self, fit: &Fit, nulls: Option<&[bool]>) -> (Expr, bool) {
        let mut joinable = false;
        let mut terms = Vec::new();
        for (at, (target, source)) in self.pairs().enumerate() {
            let (left, right) = (Expr::field("target", target), Expr::field("source", source));
            let null_safe =
                self.nulls == Some(NullKeys::Match) && nulls.is_none_or(|nulls| nulls[at]);
            // One-element arrays compare NULLs as equal and can still be hashed, but only within one
            // type, and an array of arrays confuses NULL with the empty array.
            let input = fit.input.iter().find(|column| column.name == *source);
            let wraps = fit.table.column(target).zip(input).is_some_and(
                |(column, input): (&Column, &Column)| {
                    column.ty.name == input.ty.name
                        && !matches!(column.ty.base().kind(), TypeKind::Array(_))
                },
            );
            joinable |= !null_safe || wraps;
            terms.push(match (null_safe, wraps) {
                (false, _) => left.compare(
                    "=",
                    fit.table
                        .column(target)
                        .and_then(|column| column.traits.operators.as_ref()),
                    right,
                ),
                (true, true) => Expr::array([left]).op("=", Expr::array([right])),
                (true, false) => left.op("IS NOT DISTINCT FROM", right),
            });
        }
        (Expr::all(terms), joinable)
    }

    fn new_index(&self, mode: &Mode, table: &Table) -> Result<Option<KeyIndex>> {
        let outside = table
            .partition_columns()
            .into_iter()
            .find(|column| !self.target.contains(&column.name));
        Ok(match (&mode.kind, outside) {
            _ if table
                .traits
                .unique
                .iter()
                .any(|index| index.is_on(&self.target)) =>
            {
                None
            }
            (Kind::Upsert, Some(column)) => {
                return Err(Error::unsupported(format!(
                    "an upsert needs a unique index on ({}), and Postgres allows none without the partition column \
                     {}. Use --mode merge, which needs no index, or add that column to --key",
                    listed(&self.target),
                    column.name
                )));
            }
            (Kind::Upsert | Kind::Sync, None)
                if self.nulls.is_none() && table.primary_key().is_none() =>
            {
                Some(KeyIndex::Primary)
            }
            (Kind::Upsert | Kind::Sync, None) => Some(KeyIndex::Unique),
            _ => Some(KeyIndex::Plain),
        })
    }

    /// ON CONFLICT matches rows as the index does, so the index decides what NULL means.
    fn follow_index(&mut self, table: &Table) -> Result<()> {
        let (name, key) = (table.name.plainly(), listed(&self.target));
        let indexes: Vec<_> = table
            .traits
            .unique
            .iter()
            .filter(|index| index.is_on(&self.target))
            .collect();
        let nulls_match = indexes.iter().any(|index| index.nulls_match);
        let fault = match (self.nulls, nulls_match) {
            _ if indexes.is_empty() => {
                format!("an upsert needs a unique index on exactly ({key}), and {name} has none")
            }
            (Some(NullKeys::Match), false) => {
                format!(
                    "--null-keys match needs a unique index on ({key}) with NULLS NOT DISTINCT, and {name} has none"
                )
            }
            (Some(NullKeys::Distinct), true) => {
                format!(
                    "--null-keys distinct contradicts the index of {name} on ({key}), which has NULLS NOT DISTINCT"
                )
            }
            _ => {
                self.nulls = self.nulls.or(nulls_match.then_some(NullKeys::Match));
                return Ok(());
            }
        };
        Err(Error::unsupported(format!(
            "{fault}. Use --mode merge, which needs no index"
        )))
    }
}
