//! A write as plain data, and the `Load` that means the same.

use pgwright::{Action, Clause, Load, Mode, NullKeys, OnDuplicate, Strategy};

use super::expr::{Cond, Term};
use super::row::{Col, Row, STORED};
use super::table::{Level, Spread};
use crate::harness::t;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Append,
    Overwrite,
    RecreatePartition,
    InsertNew,
    Upsert,
    Merge,
    Sync,
    Delete,
}

impl Kind {
    pub fn updates(self) -> bool {
        matches!(self, Self::Upsert | Self::Merge | Self::Sync)
    }

    /// Whether a unique index says which rows match.
    pub fn needs_index(self) -> bool {
        matches!(self, Self::InsertNew | Self::Upsert)
    }
}

/// The columns that the input may lack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MayLack {
    #[default]
    Nothing,
    Only(Col),
    Any,
}

#[derive(Clone, Debug)]
pub enum Returning {
    Columns(Vec<Col>),
    /// All columns of this many changes.
    Diff(usize),
}

/// The options that shape the update of a matched row.
#[derive(Clone, Debug, Default)]
pub struct Update {
    pub only: Option<Vec<Col>>,
    pub except: Vec<Col>,
    pub set: Vec<(Col, Term)>,
    pub newer_by: Option<Col>,
}

impl Update {
    pub fn copies(&self, column: Col) -> bool {
        let is_named = self.only.iter().all(|only| only.contains(&column));
        (is_named && !self.except.contains(&column)) || self.newer_by == Some(column)
    }

    pub fn reads_target(&self) -> bool {
        let is_target = |term: &Term| matches!(term, Term::Target(_));
        self.set.iter().any(|(_, value)| value.reads(&is_target))
    }

    fn apply(&self, mut mode: Mode) -> Mode {
        if let Some(only) = &self.only {
            mode = mode.update_only(only.iter().map(|column| column.name()));
        }
        mode = mode.no_update(self.except.iter().map(|column| column.name()));
        for (column, value) in &self.set {
            mode = mode.update_set(column.name(), value.sql());
        }
        if let Some(column) = self.newer_by {
            mode = mode.newer_by(column.name());
        }
        mode
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preload {
    Truncate,
    Recreate,
    Both,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Feed {
    #[default]
    Slice,
    Stream,
    Query,
    /// A file of JSON lines.
    #[cfg(feature = "files")]
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Case {
    Matched,
    NotMatched,
    BySource,
}

#[derive(Clone, Debug)]
pub struct When {
    pub case: Case,
    pub action: Action,
    pub condition: Option<Cond>,
    pub set: Vec<(Col, Term)>,
}

impl When {
    pub fn new(case: Case, action: Action, condition: Option<Cond>) -> Self {
        Self {
            case,
            action,
            condition,
            set: Vec::new(),
        }
    }

    fn clause(&self) -> Clause {
        let clause = match self.case {
            Case::Matched => Clause::matched(self.action),
            Case::NotMatched => Clause::not_matched(self.action),
            Case::BySource => Clause::not_matched_by_source(self.action),
        };
        let clause = self
            .condition
            .iter()
            .fold(clause, |clause, condition| clause.only_if(condition.sql()));
        self.set.iter().fold(clause, |clause, (column, value)| {
            clause.set(column.name(), value.sql())
        })
    }

    fn as_flag(&self, mode: Mode) -> Mode {
        match (
            self.case,
            self.action,
            self.condition.as_ref().map(Cond::sql),
        ) {
            (Case::BySource, _, None) => mode.delete_missing(),
            (Case::BySource, _, Some(sql)) => mode.delete_missing_if(sql),
            (_, _, None) => mode,
            (_, Action::Delete, Some(sql)) => mode.delete_if(sql),
            (_, Action::Update, Some(sql)) => mode.update_if(sql),
            (_, _, Some(sql)) => mode.insert_if(sql),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Write {
    pub kind: Kind,
    pub scope: Option<Cond>,
    /// Pairs of a target column and a source column.
    pub key: Vec<(Col, Col)>,
    /// The index that is named in the place of `key`, which then holds its columns.
    pub key_index: Option<&'static str>,
    pub on: Option<Cond>,
    pub on_duplicate: Option<OnDuplicate>,
    /// A column, and whether it descends.
    pub order_by: Option<(Col, bool)>,
    pub null_keys: Option<NullKeys>,
    /// Every clause, those that the mode implies included.
    pub clauses: Vec<When>,
    /// Whether they are given as a list, and not by flags.
    pub listed: bool,
    pub update: Update,
    pub scope_as_text: bool,
    pub preload: Option<Preload>,
    pub partition_by: Vec<Level>,
    pub missing: Option<Col>,
    pub may_lack: MayLack,
    /// Whether the input has no column but those of `key`.
    pub keys_only: bool,
    /// The columns that a row may leave unset. The write is sparse if there are any.
    pub sparse: Vec<Col>,
    pub returning: Option<Returning>,
    pub has_op: bool,
    pub dry_run: bool,
    pub feed: Feed,
    pub input: Vec<Row>,
}

impl Write {
    pub fn stored(&self) -> Vec<Col> {
        if self.keys_only {
            return self.key.iter().map(|(_, source)| *source).collect();
        }
        STORED
            .into_iter()
            .filter(|column| Some(*column) != self.missing)
            .collect()
    }

    pub fn columns(&self) -> Vec<Col> {
        self.stored()
            .into_iter()
            .chain(self.has_op.then_some(Col::Op))
            .collect()
    }

    /// The columns in which every input row has a value, or NULL.
    pub fn always_set(&self) -> Vec<Col> {
        let mut columns = self.columns();
        columns.retain(|column| !self.sparse.contains(column));
        columns
    }

    pub fn load(&self, spread: Spread, strategy: Strategy) -> Load {
        let mut target = match self.preload {
            None => t(),
            Some(Preload::Truncate) => t().truncate_table(),
            Some(Preload::Recreate) => t().recreate_table(),
            Some(Preload::Both) => t().truncate_table().recreate_table(),
        };
        if !self.partition_by.is_empty() {
            target = target.partition_by(self.partition_by.iter().filter_map(|level| level.flag()));
        }
        let target = match self.may_lack {
            MayLack::Nothing => target,
            MayLack::Only(column) => target.allow_missing([column.name()]),
            MayLack::Any => target.allow_missing_columns(),
        };
        let target = match spread {
            Spread::Local => target,
            Spread::Reference => target.reference(),
            Spread::ById { .. } => target.distribute_by("id"),
        };
        let can_swap = !matches!(self.kind, Kind::Append | Kind::InsertNew | Kind::Delete);
        let load = Load::new(target, self.mode()).exclude(self.has_op.then_some("op"));
        let load = if can_swap {
            load.strategy(strategy)
        } else {
            load
        };
        let load = match &self.returning {
            None => load,
            Some(Returning::Columns(columns)) => {
                load.returning(columns.iter().map(|column| column.name()))
            }
            Some(Returning::Diff(most)) => load.diff(*most),
        };
        let load = if self.sparse.is_empty() {
            load
        } else {
            load.sparse()
        };
        if self.dry_run { load.dry_run() } else { load }
    }

    fn mode(&self) -> Mode {
        let none = pgwright::PRIMARY_KEY;
        let scope = self.scope.as_ref().map(if self.scope_as_text {
            Cond::as_text
        } else {
            Cond::as_built
        });
        let mut mode = match (self.kind, scope) {
            (Kind::Append, _) => Mode::append(),
            (Kind::Overwrite, scope) => scope.map_or_else(Mode::overwrite, Mode::overwrite_where),
            (Kind::RecreatePartition, _) => Mode::recreate_partition(),
            (Kind::InsertNew, _) => Mode::insert_new(none),
            (Kind::Delete, _) => Mode::delete(none),
            (Kind::Upsert, _) => Mode::upsert(none),
            (Kind::Merge, _) => self
                .on
                .as_ref()
                .map_or(Mode::merge(none), |on| Mode::merge_on(on.sql())),
            (Kind::Sync, scope) => {
                scope.map_or(Mode::sync(none), |scope| Mode::sync_where(none, scope))
            }
        };
        if let Some(name) = self.key_index {
            mode = mode.key_index(name);
        } else {
            for (target, source) in &self.key {
                mode = mode.key_pair(target.name(), source.name());
            }
        }
        mode = self.update.apply(mode);
        if let Some(rule) = self.on_duplicate {
            mode = mode.on_duplicate(rule);
        }
        if let Some((column, descends)) = self.order_by {
            mode = mode.order_by(format!(
                "{} {}",
                column.name(),
                if descends { "DESC" } else { "ASC" }
            ));
        }
        if let Some(rule) = self.null_keys {
            mode = mode.null_keys(rule);
        }
        self.clauses
            .iter()
            .fold(mode, |mode, when| match self.kind {
                Kind::Sync => mode,
                _ if self.listed => mode.when(when.clause()),
                _ => when.as_flag(mode),
            })
    }
}
