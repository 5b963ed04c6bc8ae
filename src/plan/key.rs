//! The columns on which input rows meet the table's, and the index that goes with them.

use postgres_types::Kind;

use super::columns::ColumnMap;
use super::rules::{Conditions, IndexRule, KeyRule, ModeRules};
use crate::error::{Error, Message, OptionName, Result, message};
use crate::request::mode::{Mode, NullKeys};
use crate::source::feed::ABSENT;
use crate::sql::Expr;
use crate::syntax::name::{self, Ident, listed};
use crate::table::{NamedIndex, Table};

#[derive(Debug, Default)]
pub(crate) struct MatchKey {
    pub target: Vec<Ident>,
    /// The input column for each of those.
    pub source: Vec<Ident>,
    /// `None` if NULL is an error.
    pub nulls: Option<NullKeys>,
    /// What a new table gets on the key.
    pub index: Option<KeyIndex>,
    /// The index that says which rows match, where equal columns do not.
    pub arbiter: Option<NamedIndex>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyIndex {
    Primary,
    Unique,
    Plain,
}

/// The condition on `target` and `source` under which two rows match.
pub(crate) struct Matching {
    pub condition: Expr,
    /// Whether Postgres can hash or merge on it, as a full join needs.
    pub is_joinable: bool,
}

impl MatchKey {
    /// `old` is the table as it stands, even if it is about to be dropped.
    pub fn new(
        mode: &Mode,
        rules: &ModeRules,
        columns: &ColumnMap,
        old: Option<&Table>,
    ) -> Result<Self> {
        let table = &columns.table;
        let mut key = Self {
            nulls: mode.null_keys,
            ..Self::default()
        };
        let named = mode.key_index.as_deref();
        let named = named.map(|name| named_index(name, columns)).transpose()?;
        if let Some(index) = named.filter(|_| mode.key.is_empty()) {
            let origin = message!("the index of {}", OptionName::KeyIndex);
            for name in &index.reads {
                key.add(name.as_str(), name.as_str(), &origin, rules, columns)?;
            }
        } else if mode.key.is_empty() && rules.needs_key() && mode.on.is_none() {
            let origin = message!("the primary key, which stands in for {},", OptionName::Key);
            for name in primary_key(mode, table, old)? {
                key.add(name.as_str(), name.as_str(), &origin, rules, columns)?;
            }
        }
        for (target, source) in &mode.key {
            key.add(target, source, &OptionName::Key.into(), rules, columns)?;
        }
        if let Some(index) = named {
            key.follow(index)?;
        }
        if key.is_empty() {
            return Ok(key);
        }

        let index_rule = match rules.key {
            KeyRule::None | KeyRule::Groups => {
                return Ok(Self {
                    nulls: Some(NullKeys::Match),
                    ..key
                });
            }
            KeyRule::Selects => return Ok(key),
            KeyRule::Identifies => IndexRule::Plain,
            KeyRule::Matches(index_rule) => index_rule,
        };
        let subject = format!("an {}", mode.name());
        if columns.creates {
            key.index = key.new_index(index_rule, table, &subject)?;
        }
        if index_rule == IndexRule::Arbiter && key.index.is_none() {
            key.nulls = key.nulls_of_arbiter(table, &subject)?;
        }
        Ok(key)
    }

    /// Adds a pair of columns, which `origin` has named.
    fn add(
        &mut self,
        target: &str,
        source: &str,
        origin: &Message,
        rules: &ModeRules,
        columns: &ColumnMap,
    ) -> Result<()> {
        let missing = |name: &str, place: &str, choices: String| {
            Error::invalid_options(message!(
                "{} names {name}, but the columns of the {place} are {choices}",
                origin.clone()
            ))
        };
        let inputs = columns.input.iter().map(|column| column.name.as_str());
        let Some(position) = name::find(source, inputs.clone()) else {
            return Err(missing(
                source,
                "input",
                name::choices(source, inputs.filter(|name| *name != ABSENT)),
            ));
        };
        let Some(column) = columns.table.find(target) else {
            return Err(missing(target, "table", columns.table.choices(target)));
        };
        let target = &column.name;
        if self.target.contains(target) {
            return Err(Error::invalid_options(message!(
                "{} names {target} twice",
                OptionName::Key
            )));
        }
        if !columns.stored.contains(target) && rules.conditions != Conditions::Any {
            return Err(Error::invalid_options(format!(
                "{target} is in the key, so it cannot be excluded"
            )));
        }
        self.target.push(target.clone());
        self.source.push(columns.input[position].name.clone());
        Ok(())
    }

    /// Makes rows match as this index has them.
    fn follow(&mut self, index: &NamedIndex) -> Result<()> {
        if !index.reads_just(&self.target) {
            let name = &index.name;
            let columns = listed(&index.reads);
            return Err(Error::invalid_options(message!(
                "{} names other columns than {} {name}, which is on ({columns}). Give one of them",
                OptionName::Key,
                OptionName::KeyIndex
            )));
        }
        self.arbiter = (!index.plain).then(|| index.clone());
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.target.is_empty()
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Ident, &Ident)> {
        self.target.iter().zip(&self.source)
    }

    /// Whether this column of the table is matched with the input's of the same name.
    pub fn matches_itself(&self, column: &Ident) -> bool {
        self.pairs().any(|pair| pair == (column, column))
            && self
                .arbiter
                .as_ref()
                .is_none_or(|index| index.fixes(column))
    }

    pub fn pairs_different_columns(&self) -> bool {
        self.target != self.source
    }

    /// Whether at most one row of `table` can match an input row.
    pub fn finds_one_row_in(&self, table: &Table) -> bool {
        self.is_unique_in(table) && !table.traits.has_heirs
    }

    /// Whether an index of `table` lets no two of its own rows have the same key.
    pub fn is_unique_in(&self, table: &Table) -> bool {
        table.traits.unique.iter().any(|index| {
            let nulls_are_safe =
                index.nulls_match || index.primary || self.nulls != Some(NullKeys::Match);
            let is_within_key = index
                .columns()
                .iter()
                .all(|name| self.target.contains(name));
            index.plain && index.immediate && nulls_are_safe && is_within_key
        })
    }

    /// `has_null` says which of the input's key columns hold a NULL, if that is known.
    pub fn matching(&self, columns: &ColumnMap, has_null: Option<&[bool]>) -> Matching {
        let mut is_joinable = false;
        let mut terms = Vec::new();
        for (at, (target, source)) in self.pairs().enumerate() {
            let left = Expr::field("target", target);
            let right = Expr::field("source", source);
            let column = columns.table.column(target);
            let input = columns.input.iter().find(|column| column.name == *source);
            let must_match_null =
                self.nulls == Some(NullKeys::Match) && has_null.is_none_or(|has_null| has_null[at]);
            // One-element arrays compare NULLs as equal and can still be hashed, but only within
            // one type, and an array of arrays confuses NULL with the empty array.
            let can_wrap = column.zip(input).is_some_and(|(column, input)| {
                column.ty.name == input.ty.name
                    && !matches!(column.ty.base().kind(), Kind::Array(_))
            });
            is_joinable |= !must_match_null || can_wrap;
            terms.push(if !must_match_null {
                left.compare(
                    "=",
                    column.and_then(|column| column.traits.operators.as_ref()),
                    right,
                )
            } else if can_wrap {
                Expr::array([left]).op("=", Expr::array([right]))
            } else {
                left.op("IS NOT DISTINCT FROM", right)
            });
        }
        Matching {
            condition: Expr::all(terms),
            is_joinable,
        }
    }

    fn new_index(&self, rule: IndexRule, table: &Table, subject: &str) -> Result<Option<KeyIndex>> {
        if table
            .traits
            .unique
            .iter()
            .any(|index| index.is_on(&self.target))
        {
            return Ok(None);
        }
        let outside_key = table
            .partition_columns()
            .into_iter()
            .find(|column| !self.target.contains(&column.name));
        let can_be_primary = self.nulls.is_none() && table.primary_key().is_none();
        Ok(Some(match (rule, outside_key) {
            (IndexRule::Arbiter, Some(column)) => {
                let key = listed(&self.target);
                let column = &column.name;
                return Err(Error::unsupported(message!(
                    "{subject} needs a unique index on ({key}), and Postgres allows none without \
                     the partition column {column}. Use {} merge, which needs no index, or add \
                     that column to {}",
                    OptionName::Mode,
                    OptionName::Key
                )));
            }
            (IndexRule::Plain, _) | (IndexRule::UniqueIfPossible, Some(_)) => KeyIndex::Plain,
            (_, None) if can_be_primary => KeyIndex::Primary,
            (_, None) => KeyIndex::Unique,
        }))
    }

    /// ON CONFLICT matches rows as the index does, so the index decides what NULL means.
    fn nulls_of_arbiter(&self, table: &Table, subject: &str) -> Result<Option<NullKeys>> {
        let name = table.name.plainly();
        let key = listed(&self.target);
        let indexes: Vec<_> = table
            .traits
            .unique
            .iter()
            .filter(|index| index.is_on(&self.target))
            .collect();
        let nulls_match = match &self.arbiter {
            Some(index) => index.nulls_match,
            None => indexes.iter().any(|index| index.nulls_match),
        };
        let fault = if indexes.is_empty() && self.arbiter.is_none() {
            let mut named = table.traits.named_indexes.iter();
            if let Some(index) = named.find(|index| index.reads_just(&self.target)) {
                // A merge would also match the rows that this index leaves out.
                let index = index.name.as_str();
                return Err(Error::unsupported(message!(
                    "{subject} needs a unique index on exactly ({key}), and {name} has only \
                     {index}, which is partial or on expressions. To match rows as it does, give \
                     {} {index}",
                    OptionName::KeyIndex
                )));
            }
            message!("{subject} needs a unique index on exactly ({key}), and {name} has none")
        } else if self.nulls == Some(NullKeys::Match) && !nulls_match {
            message!(
                "{} match needs a unique index on ({key}) with NULLS NOT DISTINCT, and {name} has \
                 none",
                OptionName::NullKeys
            )
        } else if self.nulls == Some(NullKeys::Distinct) && nulls_match {
            message!(
                "{} distinct contradicts the index of {name} on ({key}), which has NULLS NOT \
                 DISTINCT",
                OptionName::NullKeys
            )
        } else {
            return Ok(self.nulls.or(nulls_match.then_some(NullKeys::Match)));
        };
        if self.arbiter.is_some() {
            return Err(Error::unsupported(fault));
        }
        Err(Error::unsupported(message!(
            "{}. Use {} merge, which needs no index",
            fault,
            OptionName::Mode
        )))
    }
}

fn named_index<'t>(wanted: &str, columns: &'t ColumnMap) -> Result<&'t NamedIndex> {
    let table = &columns.table;
    let indexes = &table.traits.named_indexes;
    let names = || indexes.iter().map(|index| index.name.as_str());
    let name = table.name.plainly();
    let fault = match name::find(wanted, names()).map(|at| &indexes[at]) {
        Some(index) if !index.reads.is_empty() => return Ok(index),
        Some(_) => "that index reads no column, so it gives no key".to_owned(),
        None if columns.creates => {
            format!("the write creates {name}, so it has no such index. Create both first")
        }
        None if indexes.is_empty() => format!("{name} has no valid unique index. Create it first"),
        None => {
            let choices = name::choices(wanted, names());
            format!("the valid unique indexes of {name} are {choices}")
        }
    };
    Err(Error::invalid_options(message!(
        "{} {wanted}: {fault}",
        OptionName::KeyIndex
    )))
}

fn primary_key<'t>(mode: &Mode, table: &'t Table, old: Option<&'t Table>) -> Result<&'t [Ident]> {
    table
        .primary_key()
        .or_else(|| old?.primary_key())
        .ok_or_else(|| {
            let mode = mode.name();
            let name = table.name.plainly();
            let why = if old.is_some() {
                "has no primary key"
            } else {
                "does not exist yet"
            };
            Error::invalid_options(message!(
                "mode {mode} needs {}, because {name} {why}",
                OptionName::Key
            ))
        })
}
