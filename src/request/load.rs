//! A target, a mode and the options of a write.

use std::time::Duration;

use crate::report::{Report, RunOrigin, Status};
use crate::request::mode::Mode;
use crate::request::shaping::Shaping;
use crate::request::target::Target;

pub(crate) const DEFAULT_LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// Everything about a write except its rows. Build it once and use it many times.
///
/// ```
/// use pgwright::{Load, Mode, Target};
///
/// let load = Load::new(Target::new("shop.orders")?, Mode::sync(["id"])).max_delete_percent(5.0);
/// # Ok::<(), pgwright::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Load {
    pub(crate) target: Target,
    pub(crate) mode: Mode,
    pub(crate) shaping: Shaping,
    pub(crate) exclude: Vec<String>,
    pub(crate) sparse: bool,
    pub(crate) dry_run: bool,
    pub(crate) lock_timeout: Duration,
    pub(crate) commit_gate: bool,
    pub(crate) min_rows: Option<u64>,
    pub(crate) max_delete: Option<Limit>,
    pub(crate) run_id: Option<String>,
    pub(crate) record: bool,
    pub(crate) strategy: Strategy,
    pub(crate) jobs: usize,
    /// The columns to return of each changed row.
    pub(crate) returning: Option<Vec<String>>,
    /// How many changed rows to return with all their columns.
    pub(crate) diff: Option<usize>,
    /// The table for the rows that are set aside.
    pub(crate) rejects: Option<String>,
    pub(crate) max_rejects: Option<Limit>,
    pub(crate) new_files: bool,
    pub(crate) changed_files: Option<ChangedFiles>,
    pub(crate) makes_events: bool,
    pub(crate) origin: RunOrigin,
    /// Doubts about how the options were written, for the report.
    pub(crate) warnings: Vec<String>,
}

/// How many rows, or which share of them, a guard allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Limit {
    Rows(u64),
    Percent(f64),
}

/// What [`Load::new_files`] does with a file that has changed since the table had it.
///
/// ```
/// # use pgwright::*;
/// # let orders = Target::new("orders")?;
/// let load = Load::new(orders, Mode::append()).new_files().changed_files(ChangedFiles::Skip);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangedFiles {
    /// Loads all of it again. Whether its old rows stay is up to the mode.
    Load,
    /// Leaves it out, with a warning.
    Skip,
}

/// How a write changes a partition that it replaces, or changes much of.
///
/// ```
/// # use pgwright::*;
/// # let orders = Target::new("orders")?;
/// let load = Load::new(orders, Mode::recreate_partition()).strategy(Strategy::Swap);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Strategy {
    /// Deletes, updates and inserts its rows.
    #[default]
    Rows,
    /// Rebuilds it in a new table, and exchanges that just before the commit. Overwrite and
    /// recreate-partition do so for each partition that they replace wholly. Upsert, merge and sync
    /// do so where at least a third of the rows change.
    ///
    /// That is faster and leaves no dead rows. It needs the table's owner, and a reader with an
    /// older REPEATABLE READ snapshot sees the new rows there. Where a partition cannot be rebuilt
    /// just as it is, it is written row by row, with a warning.
    Swap,
}

impl Load {
    /// A write of `mode` into `target`.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append());
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new(target: Target, mode: Mode) -> Self {
        Self {
            target,
            mode,
            shaping: Shaping::default(),
            exclude: Vec::new(),
            sparse: false,
            dry_run: false,
            lock_timeout: DEFAULT_LOCK_TIMEOUT,
            commit_gate: true,
            min_rows: None,
            max_delete: None,
            run_id: None,
            record: false,
            strategy: Strategy::Rows,
            jobs: 1,
            returning: None,
            diff: None,
            rejects: None,
            max_rejects: None,
            new_files: false,
            changed_files: None,
            makes_events: true,
            origin: RunOrigin::default(),
            warnings: Vec::new(),
        }
    }

    /// Gives an input column another name. All other options know it by the new one.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::upsert(["order_id"])).rename("Order ID", "order_id");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn rename(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.shaping.renamed.push((from.into(), to.into()));
        self
    }

    /// Renames the input columns that [`Load::rename`] does not, so that `Order ID` and `orderId`
    /// become `order_id`.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).snake_case();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn snake_case(mut self) -> Self {
        self.shaping.snake_case = true;
        self
    }

    /// Adds a column to the input, whose value is SQL over the input's own columns. It can be a key
    /// or a partition column like any other.
    ///
    /// If the input has a column of that name, this replaces it. The SQL then reads that column
    /// with the type that a new table would give it.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append())
    ///     .derive("placed_at", "to_timestamp(placed_at)")
    ///     .derive("feed", "'north'");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn derive(mut self, column: impl Into<String>, sql: impl Into<String>) -> Self {
        self.shaping.derived.push((column.into(), sql.into()));
        self
    }

    /// Reads the input's times that have no offset as local to this zone, and not as UTC. It is a
    /// name that the server knows, or an offset such as `+02:00`, which is east of Greenwich.
    ///
    /// A source query and the SQL of [`Load::derive`] run in this zone too. Predicates and
    /// partition bounds do not.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).timezone("America/New_York");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn timezone(mut self, zone: impl Into<String>) -> Self {
        self.shaping.timezone = Some(zone.into());
        self
    }

    /// Names input columns that conditions may read but the table does not store.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let feed = Mode::merge(["id"])
    ///     .on_duplicate(OnDuplicate::Last)
    ///     .delete_if("source.op = 'D'")
    ///     .insert_if("source.op <> 'D'");
    /// let load = Load::new(orders, feed).exclude(["op"]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn exclude(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.exclude.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Tells a value that a row lacks from NULL. A key that a JSON object lacks, or a Rust field
    /// that is unset, takes the column's default on insert and is left alone on update. The input
    /// may also lack a column altogether.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let patch = Load::new(orders, Mode::upsert(["id"])).sparse();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn sparse(mut self) -> Self {
        self.sparse = true;
        self
    }

    /// Does the write and rolls it back, for exact counts.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::overwrite()).dry_run();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn dry_run(mut self) -> Self {
        self.dry_run = true;
        self
    }

    /// How long to wait for any one lock before failing with
    /// [`Conflict`](crate::ErrorKind::Conflict). The default is a minute; zero does not wait.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).lock_timeout(std::time::Duration::from_secs(2));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn lock_timeout(mut self, timeout: Duration) -> Self {
        self.lock_timeout = timeout;
        self
    }

    /// Commits a new partition without waiting for open readers. A query that is planned during the
    /// commit may then miss that partition while it sees the rest of the write.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).no_commit_gate();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn no_commit_gate(mut self) -> Self {
        self.commit_gate = false;
        self
    }

    /// Fails with [`Guard`](crate::ErrorKind::Guard) if the input has fewer rows.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::overwrite()).min_rows(1);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn min_rows(mut self, rows: u64) -> Self {
        self.min_rows = Some(rows);
        self
    }

    /// Fails with [`Guard`](crate::ErrorKind::Guard) if the write's scope would lose more rows.
    /// Where rows are replaced wholesale, the loss is the deleted rows minus the inserted ones.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::sync(["id"])).max_delete(100);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_delete(mut self, rows: u64) -> Self {
        self.max_delete = Some(Limit::Rows(rows));
        self
    }

    /// The same as a share of the scope's rows, from 0 to 100.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::sync(["id"])).max_delete_percent(5.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_delete_percent(mut self, percent: f64) -> Self {
        self.max_delete = Some(Limit::Percent(percent));
        self
    }

    /// Applies the write once per table. Another with the same id, even at the same time, writes
    /// nothing and reports [`AlreadyApplied`](crate::Status::AlreadyApplied) with the first one's
    /// counts.
    ///
    /// It needs the ledger: see [`Writer::migrate`](crate::Writer::migrate).
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).run_id("2026-03-01");
    /// # Ok::<(), Error>(())
    /// ```
    pub fn run_id(mut self, id: impl Into<String>) -> Self {
        self.run_id = Some(id.into());
        self
    }

    /// Keeps the write's report in the ledger, for [`Writer::history`](crate::Writer::history), as
    /// a run id does.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).record();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn record(mut self) -> Self {
        self.record = true;
        self
    }

    /// Chooses how partitions that exist are changed.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::overwrite()).strategy(Strategy::Swap);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn strategy(mut self, strategy: Strategy) -> Self {
        self.strategy = strategy;
        self
    }

    /// Loads and indexes new and swapped partitions over so many further connections, from 2 to 12.
    /// The default of 1 uses the write's own.
    ///
    /// The write still attaches them all in its one transaction, but their tables are committed
    /// before that. If the program is killed in between, they stay until the next write with this
    /// option drops them. A REPEATABLE READ snapshot that is taken in between sees the rows of the
    /// new partitions early.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).jobs(4);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn jobs(mut self, connections: usize) -> Self {
        self.jobs = connections;
        self
    }

    /// Has the report list every [`Change`](crate::Change), with the old and new values of these
    /// columns. The rows are then written by [`Method::Dml`](crate::Method::Dml), and the changes
    /// are all held in memory.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).returning(["id", "created_at"]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn returning(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let columns = columns.into_iter().map(Into::into);
        self.returning.get_or_insert_default().extend(columns);
        self
    }

    /// The same with all columns, for the first `changes` changes. With [`Load::dry_run`] it shows
    /// what a write would do.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::sync(["id"])).dry_run().diff(100);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn diff(mut self, changes: usize) -> Self {
        self.diff = Some(changes);
        self
    }

    /// Sets bad rows aside in this table, which is made if it is missing, and writes the rest. It
    /// needs [`Load::max_rejects`] or [`Load::max_rejects_percent`].
    ///
    /// A row is bad if it cannot be parsed, has a value that its column does not take or a NULL in
    /// its key, lies outside the predicate, or breaks a NOT NULL, CHECK or foreign key constraint.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).rejects("bad_orders").max_rejects(100);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn rejects(mut self, table: impl Into<String>) -> Self {
        self.rejects = Some(table.into());
        self
    }

    /// Fails with [`Guard`](crate::ErrorKind::Guard) if [`Load::rejects`] would set more rows aside.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).rejects("bad_orders").max_rejects(100);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_rejects(mut self, rows: u64) -> Self {
        self.max_rejects = Some(Limit::Rows(rows));
        self
    }

    /// The same as a share of the input's rows, from 0 to 100.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).rejects("bad_orders").max_rejects_percent(1.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn max_rejects_percent(mut self, percent: f64) -> Self {
        self.max_rejects = Some(Limit::Percent(percent));
        self
    }

    /// Loads only those of the source's files that the table has not had, and notes them in the
    /// ledger. With none, it changes nothing, whatever the mode. A file that has changed since is
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), unless [`Load::changed_files`] says more.
    ///
    /// It needs the ledger: see [`Writer::migrate`](crate::Writer::migrate).
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::append()).new_files();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn new_files(mut self) -> Self {
        self.new_files = true;
        self
    }

    /// Says what [`Load::new_files`] does with a file that has changed.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::upsert(["id"])).new_files().changed_files(ChangedFiles::Load);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn changed_files(mut self, rule: ChangedFiles) -> Self {
        self.changed_files = Some(rule);
        self
    }

    /// Tells the table's subscribers nothing of this write, so what they have made of the old rows
    /// stays.
    ///
    /// ```
    /// # use pgwright::*;
    /// # let orders = Target::new("orders")?;
    /// let load = Load::new(orders, Mode::delete(["id"])).no_events();
    /// # Ok::<(), Error>(())
    /// ```
    pub fn no_events(mut self) -> Self {
        self.makes_events = false;
        self
    }

    /// The report of a write to `table` that has done nothing yet.
    pub(crate) fn blank_report(&self, table: String) -> Report {
        Report {
            status: if self.dry_run {
                Status::RolledBack
            } else {
                Status::Pending
            },
            run_id: self.run_id.clone(),
            origin: self.origin.clone(),
            warnings: self.warnings.clone(),
            ..Report::new(table, self.mode.name())
        }
    }

    pub(crate) fn is_recorded(&self) -> bool {
        self.record || self.run_id.is_some()
    }

    /// An append that needs only the partition columns, and changes no column.
    pub(crate) fn for_partitions(target: &Target) -> Self {
        let target = Target {
            add_columns: false,
            widen_columns: false,
            indexes: Vec::new(),
            columns: None,
            ..target.clone()
        };
        Self::new(target.allow_missing_columns(), Mode::append())
    }
}
