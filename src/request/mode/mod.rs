//! What a write does with its rows.

mod clause;
mod custom;
mod update;
mod versions;

use std::fmt;
use std::sync::Arc;

pub(crate) use clause::Case;
pub use clause::{Action, Clause};
pub use custom::{CustomMode, ModeContext, Statement};
pub(crate) use update::Update;
pub(crate) use versions::Versioning;

use crate::request::predicate::Predicate;

/// Stands for the table's primary key: `Mode::upsert(PRIMARY_KEY)`. Its content is no column's
/// name, and may change.
///
/// ```
/// # use pgwright::*;
/// let mode = Mode::sync(PRIMARY_KEY);
/// ```
pub const PRIMARY_KEY: [&str; 1] = ["\0primary key"];

/// What a write does with its rows. A setting that does not apply to the mode fails the write.
///
/// ```
/// use pgwright::{Mode, col};
///
/// let day = Mode::overwrite_where(col("dt").eq("2026-01-01"));
/// let newest = Mode::upsert(["id"]).newer_by("version");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Mode {
    pub(crate) kind: Kind,
    pub(crate) scope: Option<Predicate>,
    /// Pairs of a target column and a source column.
    pub(crate) key: Vec<(String, String)>,
    /// Whether a list of key columns was empty, which is more likely a slip than a wish.
    pub(crate) empty_key: bool,
    pub(crate) key_index: Option<String>,
    pub(crate) on: Option<String>,
    pub(crate) on_duplicate: Option<OnDuplicate>,
    pub(crate) order_by: Option<String>,
    pub(crate) null_keys: Option<NullKeys>,
    pub(crate) update: Update,
    pub(crate) update_if: Option<String>,
    pub(crate) delete_if: Option<String>,
    pub(crate) insert_if: Option<String>,
    pub(crate) delete_missing: bool,
    pub(crate) delete_missing_if: Option<String>,
    pub(crate) when: Vec<Clause>,
    pub(crate) versioning: Versioning,
}

/// Which mode it is. Only `plan::modes` decides anything by this.
#[derive(Clone)]
pub(crate) enum Kind {
    Append,
    Overwrite,
    RecreatePartition,
    InsertNew,
    Upsert,
    Merge,
    Sync,
    Delete,
    Scd2,
    Custom(Arc<dyn CustomMode>),
}

impl Kind {
    pub fn name(&self) -> &str {
        match self {
            Self::Append => "append",
            Self::Overwrite => "overwrite",
            Self::RecreatePartition => "recreate-partition",
            Self::InsertNew => "insert-new",
            Self::Upsert => "upsert",
            Self::Merge => "merge",
            Self::Sync => "sync",
            Self::Delete => "delete",
            Self::Scd2 => "scd2",
            Self::Custom(mode) => mode.name(),
        }
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What to do when two input rows have the same key.
///
/// ```
/// # use pgwright::*;
/// let mode = Mode::sync(["id"]).on_duplicate(OnDuplicate::Last);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnDuplicate {
    /// Keep the last one.
    Last,
    /// Fail with [`DuplicateKey`](crate::ErrorKind::DuplicateKey).
    Fail,
}

/// What NULL in a key means.
///
/// ```
/// # use pgwright::*;
/// let mode = Mode::merge(["sku", "colour"]).null_keys(NullKeys::Match);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NullKeys {
    /// NULL matches NULL.
    Match,
    /// NULL matches nothing, so the row is new each time.
    Distinct,
}

impl Mode {
    /// Adds the rows. Twice adds twice.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::append();
    /// ```
    pub fn append() -> Self {
        Self::of(Kind::Append)
    }

    /// Leaves the table holding exactly the input.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::overwrite();
    /// ```
    pub fn overwrite() -> Self {
        Self::of(Kind::Overwrite)
    }

    /// Replaces the rows for which `predicate` is true. Every input row must make it true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::overwrite_where(col("dt").eq("2026-03-01"));
    /// ```
    pub fn overwrite_where(predicate: Predicate) -> Self {
        Self {
            scope: Some(predicate),
            ..Self::overwrite()
        }
    }

    /// Replaces each partition value or range that is present in the input. With [`Mode::key`],
    /// replaces each group of rows with equal values in those columns, on any table.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::recreate_partition();
    /// ```
    pub fn recreate_partition() -> Self {
        Self::of(Kind::RecreatePartition)
    }

    /// Inserts the rows whose `key` is new, and counts the rest as skipped. It needs a unique index
    /// on exactly that key, and locks no existing row. Among duplicates the first wins.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::insert_new(["event_id"]);
    /// ```
    pub fn insert_new(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::InsertNew).key(key)
    }

    /// Updates the rows whose `key` exists and inserts the rest. It needs a unique index on exactly
    /// that key, and never deletes. Among duplicates the last wins.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id", "dt"]);
    /// ```
    pub fn upsert(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::Upsert).key(key)
    }

    /// Updates the rows that match on `key` and inserts the rest. It needs no index, and never
    /// deletes unless a clause says so.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]);
    /// ```
    pub fn merge(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::Merge).key(key)
    }

    /// A merge that matches on any SQL condition over `target.` and `source.`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge_on("lower(target.email) = lower(source.email)");
    /// ```
    pub fn merge_on(condition: impl Into<String>) -> Self {
        Self {
            on: Some(condition.into()),
            ..Self::of(Kind::Merge)
        }
    }

    /// A merge that also deletes the target rows that the input lacks.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::sync(["id"]);
    /// ```
    pub fn sync(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::Sync).key(key)
    }

    /// A sync of only the rows for which `predicate` is true. Every input row must make it true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::sync_where(["id"], col("region").eq("eu"));
    /// ```
    pub fn sync_where(
        key: impl IntoIterator<Item = impl Into<String>>,
        predicate: Predicate,
    ) -> Self {
        Self {
            scope: Some(predicate),
            ..Self::sync(key)
        }
    }

    /// Deletes the rows whose `key` is in the input, which needs only those columns. Keys may
    /// repeat or match nothing. It needs no index, and creates nothing.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::delete(PRIMARY_KEY);
    /// ```
    pub fn delete(key: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::of(Kind::Delete).key(key)
    }

    /// A mode of your own.
    ///
    /// ```
    /// # use pgwright::*;
    /// fn by_id(mine: impl CustomMode) -> Mode {
    ///     Mode::custom(mine).key(["id"])
    /// }
    /// ```
    pub fn custom(mode: impl CustomMode) -> Self {
        Self::of(Kind::Custom(Arc::new(mode)))
    }

    /// Adds columns to the key.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::recreate_partition().key(["customer"]);
    /// ```
    pub fn key(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns: Vec<String> = columns.into_iter().map(Into::into).collect();
        self.empty_key |= columns.is_empty();
        if columns != PRIMARY_KEY {
            self.key
                .extend(columns.into_iter().map(|column| (column.clone(), column)));
        }
        self
    }

    /// Makes an upsert or an insert-new match rows as this unique index does, which may be partial
    /// or on expressions. It takes the place of the primary key.
    ///
    /// ```
    /// # use pgwright::*;
    /// // CREATE UNIQUE INDEX live_email ON users (lower(email)) WHERE deleted_at IS NULL
    /// let mode = Mode::upsert(PRIMARY_KEY).key_index("live_email");
    /// ```
    pub fn key_index(mut self, name: impl Into<String>) -> Self {
        self.key_index = Some(name.into());
        self
    }

    /// Adds to a merge's key a `target` column that is matched with another `source` column.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["region"]).key_pair("id", "old_id");
    /// ```
    pub fn key_pair(mut self, target: impl Into<String>, source: impl Into<String>) -> Self {
        self.key.push((target.into(), source.into()));
        self
    }

    /// Overrides what the mode does with duplicate keys in the input.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).on_duplicate(OnDuplicate::Fail);
    /// ```
    pub fn on_duplicate(mut self, rule: OnDuplicate) -> Self {
        self.on_duplicate = Some(rule);
        self
    }

    /// Among duplicates, keeps the first in this SQL order, such as `updated_at DESC`.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).order_by("updated_at DESC");
    /// ```
    pub fn order_by(mut self, order: impl Into<String>) -> Self {
        self.order_by = Some(order.into());
        self
    }

    /// Allows NULL in a key, which is otherwise an error.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).null_keys(NullKeys::Distinct);
    /// ```
    pub fn null_keys(mut self, rule: NullKeys) -> Self {
        self.null_keys = Some(rule);
        self
    }

    /// Makes a merge delete the matched rows for which `condition` is true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).delete_if("source.quantity = 0");
    /// ```
    pub fn delete_if(mut self, condition: impl Into<String>) -> Self {
        self.delete_if = Some(condition.into());
        self
    }

    /// Makes a merge or upsert update only the matched rows for which `condition` is true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).update_if("NOT target.frozen");
    /// ```
    pub fn update_if(mut self, condition: impl Into<String>) -> Self {
        self.update_if = Some(condition.into());
        self
    }

    /// Makes an upsert, merge or sync update only these columns, and those of
    /// [`Mode::update_set`]. A new row still gets all of the input's.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).update_only(["price", "stock"]);
    /// ```
    pub fn update_only(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = columns.into_iter().map(Into::into);
        self.update.only.get_or_insert_default().extend(columns);
        self
    }

    /// Makes an upsert, merge or sync leave these columns alone in a matched row. A new row still
    /// gets them.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).no_update(["created_at"]);
    /// ```
    pub fn no_update(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = columns.into_iter().map(Into::into);
        self.update.except.extend(columns);
        self
    }

    /// Makes an upsert, merge or sync give `column` of a matched row the value of `expression`,
    /// which is SQL over `target.` and `source.`. The other columns are updated as usual.
    ///
    /// If an expression reads `target`, a key that comes twice in the input fails the write, unless
    /// [`Mode::on_duplicate`] says otherwise. Only one of the rows would count.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["page"]).update_set("views", "target.views + source.views");
    /// ```
    pub fn update_set(mut self, column: impl Into<String>, expression: impl Into<String>) -> Self {
        self.update.set.push((column.into(), expression.into()));
        self
    }

    /// Makes an upsert, merge or sync keep the row with the greatest value of `column`. That
    /// decides among duplicates, and a matched row is updated only by a greater value than its own.
    /// NULL is older than any value.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::upsert(["id"]).newer_by("version");
    /// ```
    pub fn newer_by(mut self, column: impl Into<String>) -> Self {
        self.update.newer_by = Some(column.into());
        self
    }

    /// Makes a merge insert only the unmatched rows for which `condition` is true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).insert_if("source.quantity > 0");
    /// ```
    pub fn insert_if(mut self, condition: impl Into<String>) -> Self {
        self.insert_if = Some(condition.into());
        self
    }

    /// Makes a merge delete the target rows that no input row matches.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).update_if("NOT target.frozen").delete_missing();
    /// ```
    pub fn delete_missing(mut self) -> Self {
        self.delete_missing = true;
        self
    }

    /// The same, only where `condition` is true.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).delete_missing_if("target.status = 'draft'");
    /// ```
    pub fn delete_missing_if(mut self, condition: impl Into<String>) -> Self {
        self.delete_missing_if = Some(condition.into());
        self
    }

    /// Adds a clause to a merge. Its clauses then replace the default update and insert.
    ///
    /// ```
    /// # use pgwright::*;
    /// let mode = Mode::merge(["id"]).when(Clause::not_matched(Action::Insert));
    /// ```
    pub fn when(mut self, clause: Clause) -> Self {
        self.when.push(clause);
        self
    }

    pub(crate) fn name(&self) -> &str {
        self.kind.name()
    }

    /// The WHEN clauses that the settings spell out, in the order that they are tried. With no
    /// setting they update the matched rows and insert the rest.
    pub(crate) fn clauses(&self) -> Vec<Clause> {
        if !self.when.is_empty() {
            return self.when.clone();
        }
        let with = |clause: Clause, condition: &Option<String>| Clause {
            condition: condition.clone(),
            ..clause
        };
        let mut clauses = Vec::new();
        if self.delete_if.is_some() {
            clauses.push(with(Clause::matched(Action::Delete), &self.delete_if));
        }
        clauses.push(Clause {
            set: self.update.set.clone(),
            ..with(Clause::matched(Action::Update), &self.update_if)
        });
        clauses.push(with(Clause::not_matched(Action::Insert), &self.insert_if));
        if self.delete_missing || self.delete_missing_if.is_some() {
            clauses.push(with(
                Clause::not_matched_by_source(Action::Delete),
                &self.delete_missing_if,
            ));
        }
        clauses
    }

    fn of(kind: Kind) -> Self {
        Self {
            kind,
            scope: None,
            key: Vec::new(),
            empty_key: false,
            key_index: None,
            on: None,
            on_duplicate: None,
            order_by: None,
            null_keys: None,
            update: Update::default(),
            update_if: None,
            delete_if: None,
            insert_if: None,
            delete_missing: false,
            delete_missing_if: None,
            when: Vec::new(),
            versioning: Versioning::default(),
        }
    }
}
