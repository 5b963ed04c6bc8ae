//! A load with every name resolved against its table and source.

use super::fit::Fit;
use super::key::MatchKey;
use super::{citus, refusals};
use crate::error::{Error, Result};
use crate::request::load::Load;
use crate::request::mode::{Action, Case, Clause, Kind};
use crate::request::predicate::Condition;
use crate::sql::{Expr, When, expr};
use crate::syntax::name::{self, Ident, TableName};
use crate::table::layout::Level;
use crate::table::{CatalogSnapshot, Column, PartitionStrategy, Table};

/// How far a write goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    Rows,
    /// Only the table, with the pre-load flags.
    Table,
    /// Only the partitions that the rows would need.
    Partitions,
    /// The steps, without the ones that change anything being run.
    Plan,
    /// The same, to be run later and elsewhere.
    Script,
}

/// Whose transaction a write runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Host {
    Own,
    Batch,
    /// The caller's. Above READ COMMITTED, its snapshot is `fixed`.
    Caller {
        fixed: bool,
    },
}

/// What a write depends on beside its load and its table.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Context {
    pub bulk: crate::request::bulk::Bulk,
    pub goal: Goal,
    pub host: Host,
    /// As `server_version_num` gives it.
    pub version: i32,
    /// False once an earlier write of the batch has applied the pre-load flags.
    pub preload: bool,
    /// Whether the write, or its whole batch, is to be rolled back.
    pub dry_run: bool,
}

#[derive(Debug)]
pub(crate) struct Intent<'a> {
    pub load: &'a Load,
    pub context: Context,
    pub fit: Fit,
    pub levels: Vec<Level>,
    pub key: MatchKey,
    /// Over the table's unqualified column names.
    pub scope: Option<Expr>,
    pub on: Option<Expr>,
    pub clauses: Vec<When>,
    /// Which duplicate to keep: the first in this order.
    pub order: Vec<Expr>,
}

impl Goal {
    /// Whether the mode has a part in it.
    pub fn writes(self) -> bool {
        !matches!(self, Self::Table | Self::Partitions)
    }

    pub fn rehearses(self) -> bool {
        matches!(self, Self::Plan | Self::Script)
    }
}

impl<'a> Intent<'a> {
    pub fn new(
        load: &'a Load,
        context: Context,
        lookup: &CatalogSnapshot,
        mut fit: Fit,
    ) -> Result<Self> {
        let levels = levels(load, &fit)?;
        if fit.creates {
            fit.table.partition(&levels)?
        } else {
            fit.table.settle(&levels)?
        }
        fit.table.traits.distribution = citus::rules::distribution(load, lookup, &fit)?;
        let (mode, table) = (&load.mode, &fit.table);
        let key = MatchKey::new(mode, &fit, lookup.table.as_ref())?;
        let scope = mode
            .scope
            .as_ref()
            .map(|predicate| condition(&predicate.0, table))
            .transpose()?;
        let on = mode
            .on
            .as_deref()
            .map(|on| Expr::user(on, "--on"))
            .transpose()?;
        let order = order(mode.order_by.as_deref(), &fit.input)?;
        let mut intent = Self {
            load,
            context,
            fit,
            levels,
            key,
            scope,
            on,
            clauses: Vec::new(),
            order,
        };
        intent.clauses = mode
            .clauses()
            .iter()
            .map(|clause| intent.when(clause))
            .collect::<Result<_>>()?;
        citus::rules::adapt(&mut intent)?;
        refusals::check(&intent, lookup)?;
        Ok(intent)
    }

    pub fn table(&self) -> &Table {
        &self.fit.table
    }

    /// Whether the table is, or will be, a distributed or a reference table of Citus.
    pub fn is_distributed(&self) -> bool {
        self.table().traits.distribution.is_some()
    }

    pub fn stores(&self, column: &Ident) -> bool {
        self.fit.stored.contains(column)
    }

    pub fn staging(&self) -> TableName {
        super::staging::table("staging", &self.fit.input).0
    }

    /// Whether this write empties the table first.
    pub fn reloads(&self) -> bool {
        self.context.preload && self.load.target.reloads()
    }

    /// Whether an upsert can be INSERT ON CONFLICT. If not, it is a MERGE.
    pub fn on_conflict(&self) -> bool {
        let table = self.table();
        // The row to insert is checked before the conflict is found, and is all that a condition can see.
        let unfilled = |column: &Column| {
            let filled = self.stores(&column.name)
                || column.fills_itself()
                || column.traits.default.is_some();
            column.traits.not_null && !filled
        };
        let blind = self.load.mode.update_if.is_some()
            && (!self.load.exclude.is_empty()
                || self.clauses.iter().any(|clause| clause.set.is_empty()));
        let deferrable = table
            .traits
            .unique
            .iter()
            .any(|index| index.is_on(&self.key.target) && !index.immediate);
        matches!(self.load.mode.kind, Kind::Upsert)
            && !table.columns.iter().any(unfilled)
            && !blind
            && !deferrable
            && !self.is_distributed()
    }

    /// Whether rows with equal keys lie in the same partition, HASH levels aside unless `hashed`.
    pub fn key_fixes_partition(&self, table: &Table, hashed: bool) -> bool {
        let keys = || {
            table
                .tree
                .keys
                .iter()
                .filter(|key| hashed || key.strategy != PartitionStrategy::Hash)
        };
        let mut deciding = table
            .columns
            .iter()
            .filter(|column| keys().any(|key| key.reads(column)));
        deciding.all(|column| {
            self.key
                .pairs()
                .any(|pair| pair == (&column.name, &column.name))
        })
    }

    /// The positions of the key's columns in the input, if equal keys are sure to be encoded alike.
    pub fn plain_key(&self) -> Option<Vec<usize>> {
        let plain = |column: &Column| {
            column.equal_means_identical() && column.ty.modifier < 0 && self.fit.raw.is_none()
        };
        let position = |name: &Ident| {
            self.fit
                .input
                .iter()
                .position(|column| column.name == *name && plain(column))
        };
        self.key.source.iter().map(position).collect()
    }

    /// Whether an insert has to say that it means its values for an identity column.
    pub fn overriding(&self) -> bool {
        let set = |name: &Ident| self.clauses.iter().any(|clause| clause.sets(name));
        let given = |column: &Column| self.stores(&column.name) || set(&column.name);
        self.table()
            .columns
            .iter()
            .any(|column| column.traits.always_identity && given(column))
    }

    fn when(&self, clause: &Clause) -> Result<When> {
        let table = self.table();
        let mut set = Vec::new();
        for (name, value) in &clause.set {
            let column = table.find(name).ok_or_else(|| {
                Error::invalid_options(format!(
                    "a clause sets {name}, but the table's columns are {}",
                    table.choices(name)
                ))
            })?;
            let fixed = column.traits.generated
                || (column.traits.always_identity && clause.action == Action::Update);
            if fixed || set.iter().any(|(earlier, _)| *earlier == column.name) {
                let why = if fixed {
                    ", which is GENERATED ALWAYS"
                } else {
                    " twice"
                };
                return Err(Error::invalid_options(format!(
                    "a clause sets {}{why}",
                    column.name
                )));
            }
            set.push((
                column.name.clone(),
                Expr::user(value, "`set`")?.cast(&column.traits.bare_name),
            ));
        }
        let from_input = |column: &&Column| match clause.action {
            _ if !self.stores(&column.name) => false,
            Action::Insert => !set.iter().any(|(given, _)| *given == column.name),
            Action::Update if clause.set.is_empty() => {
                let matched = self
                    .key
                    .pairs()
                    .any(|pair| pair == (&column.name, &column.name));
                !(column.traits.always_identity || (matched && column.equal_means_identical()))
            }
            _ => false,
        };
        let copied: Vec<&Column> = table.columns.iter().filter(from_input).collect();
        set.extend(
            copied
                .iter()
                .map(|column| (column.name.clone(), Expr::field("source", &column.name))),
        );
        let condition = clause
            .condition
            .as_deref()
            .map(|sql| Expr::user(sql, option_of(clause)))
            .transpose()?;
        Ok(When {
            case: clause.case,
            action: clause.action,
            condition,
            set,
        })
    }
}

/// The flag that gives a clause of this kind its condition.
pub(super) fn option_of(clause: &Clause) -> &'static str {
    match (clause.case, clause.action) {
        (Case::Matched, Action::Update) => "--update-if",
        (Case::Matched, Action::Delete) => "--delete-if",
        (Case::NotMatched, Action::Insert) => "--insert-if",
        (Case::NotMatchedBySource, Action::Delete) => "--delete-missing-if",
        _ => "a clause's condition",
    }
}

fn levels(load: &Load, fit: &Fit) -> Result<Vec<Level>> {
    let mut levels: Vec<Level> = Vec::new();
    for text in &load.target.partition_by {
        let level = match fit.table.find(text) {
            Some(_) => Level::list(text),
            None => Level::parse(text)?,
        };
        let Some(column) = fit.table.find(&level.column) else {
            let columns = name::choices(&level.column, fit.stored.iter().map(Ident::as_str));
            return Err(Error::invalid_options(format!(
                "--partition-by {text}: a level is a column, hour(COLUMN), day(...), month(...), year(...) or hash(COLUMN, N), \
                 and the columns are {columns}"
            )));
        };
        let column = column.name.as_str().to_owned();
        if levels.iter().any(|earlier| earlier.column == column) {
            return Err(Error::invalid_options(format!(
                "--partition-by names {column} twice. Each column may appear once"
            )));
        }
        levels.push(Level { column, ..level });
    }
    Ok(levels)
}

fn condition(given: &Condition, table: &Table) -> Result<Expr> {
    let column = |name: &str| {
        let missing = || {
            Error::invalid_options(format!(
                "the predicate reads {name}, but the columns are {}",
                table.choices(name)
            ))
        };
        table
            .find(name)
            .map(|column| Expr::from(&column.name))
            .ok_or_else(missing)
    };
    let each = |terms: &[Condition]| {
        terms
            .iter()
            .map(|term| condition(term, table))
            .collect::<Result<Vec<_>>>()
    };
    Ok(match given {
        Condition::Sql(sql) => Expr::user(sql, "--where")?,
        Condition::Compare { value, .. } if value.contains('\0') => {
            return Err(Error::invalid_options(format!(
                "the predicate's value {value:?} holds a NUL character"
            )));
        }
        Condition::Compare {
            column: name,
            operator,
            value,
        } => column(name)?
            .op(operator, Expr::literal(value))
            .parenthesized(),
        Condition::Null(name) => column(name)?.is("NULL").parenthesized(),
        Condition::All(terms) => Expr::all(each(terms)?),
        Condition::Any(terms) => Expr::any(each(terms)?),
    })
}

fn order(given: Option<&str>, input: &[Column]) -> Result<Vec<Expr>> {
    let items = given
        .map(|sql| {
            expr::list(
                sql,
                "--order-by",
                "an SQL order such as \"updated_at DESC\"",
            )
        })
        .transpose()?;
    let mut order = Vec::new();
    for item in items.unwrap_or_default() {
        let direction = |rest: &str| {
            rest.split_whitespace().all(|word| {
                ["asc", "desc", "nulls", "first", "last"].contains(&&*word.to_lowercase())
            })
        };
        // In a window's ORDER BY a number is a constant, which would silently order nothing.
        if item.starts_with(|c: char| c.is_ascii_digit())
            && direction(item.trim_start_matches(|c: char| c.is_ascii_digit()))
        {
            return Err(Error::invalid_options(format!(
                "--order-by {item}: name the column instead of its position"
            )));
        }
        let column = Ident::take(item)
            .filter(|(.., rest)| direction(rest))
            .and_then(|(name, _, rest)| {
                let at = name::find(
                    name.as_str(),
                    input.iter().map(|column| column.name.as_str()),
                )?;
                Some(Expr::from(&input[at].name).then(&Expr::fragment(rest.trim())))
            });
        order.push(column.unwrap_or_else(|| Expr::fragment(item)));
    }
    order.push(Expr::word("pgwright_row DESC"));
    Ok(order)
}
