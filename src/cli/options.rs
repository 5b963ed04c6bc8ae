//! The options of a write. One definition gives the flags and, with underscores, the serde keys.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use pgwright::{
    Files, Load, Mode, NullKeys, OnDuplicate, Predicate, Result, Source, Strategy, Target,
    Variables,
};
use serde::Deserialize;

use crate::file_options::FileOptions;
use crate::help::{CLAUSES, INPUT, KEYS, MODE, SAFETY, TABLE};
use crate::values::{List, MaxDelete, Timeout, invalid};
use crate::when::When;

// Serde can refuse unknown keys through one level of `flatten` only, so the groups are headings
// rather than structs.
#[derive(Clone, Debug, Default, PartialEq, Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    /// The table, named as in SQL: orders, shop.orders or '"My Shop"."Order"'
    pub table: String,

    /// CSV, TSV, JSON or Parquet files, or folders of them, read as one input; - is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Take the rows from this query, which runs on the server
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = INPUT)]
    query: Option<String>,

    #[command(flatten)]
    #[serde(flatten)]
    reading: FileOptions,

    /// Input columns that conditions may read but the table does not store
    #[arg(long, value_name = "COLUMNS", help_heading = INPUT)]
    exclude: Option<List>,

    /// What to do with the rows
    #[arg(long, value_enum, default_value_t, help_heading = MODE)]
    mode: ModeName,

    /// Limit overwrite or sync to the rows where this is true. It must be true of every input row
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = MODE)]
    r#where: Option<String>,

    /// For overwrite and recreate-partition: delete the old rows, or rebuild whole partitions aside and
    /// exchange them [default: rows]
    #[arg(long, help_heading = MODE)]
    strategy: Option<StrategyName>,

    /// The columns that identify a row, as a,b [default: the primary key]. For merge, id=old_id pairs
    /// target.id with source.old_id. For recreate-partition, the columns that form a group
    #[arg(long, value_name = "COLUMNS", help_heading = KEYS)]
    key: Option<List>,

    /// For merge: match on this condition over target. and source., in place of a key
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = KEYS)]
    on: Option<String>,

    /// When input rows share a key [default: last for upsert, fail for sync; a merge fails if they match one row]
    #[arg(long, value_name = "RULE", help_heading = KEYS)]
    on_duplicate: Option<DuplicateRule>,

    /// Of input rows that share a key, keep the first in this order, such as "updated_at DESC"
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = KEYS)]
    order_by: Option<String>,

    /// Allow NULL in a key, and say whether it matches another NULL
    #[arg(long, value_name = "RULE", help_heading = KEYS)]
    null_keys: Option<NullRule>,

    /// Delete the matched rows where this is true
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = CLAUSES)]
    delete_if: Option<String>,

    /// Update only the matched rows where this is true. Upsert takes it too
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = CLAUSES)]
    update_if: Option<String>,

    /// Insert only the unmatched input rows where this is true
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = CLAUSES)]
    insert_if: Option<String>,

    /// Delete the table's rows that no input row matches
    #[arg(long, help_heading = CLAUSES)]
    delete_missing: bool,

    /// The same, only where this is true
    #[arg(long, value_name = "SQL", allow_hyphen_values = true, help_heading = CLAUSES)]
    delete_missing_if: Option<String>,

    #[arg(skip)]
    when: Vec<When>,

    /// Partition levels, outermost first, as a,b. A column makes a LIST level; hour(ts), day(ts),
    /// month(ts) or year(ts) a RANGE level in UTC; hash(id, 8) a HASH level
    #[arg(long, value_name = "LEVELS", help_heading = TABLE)]
    partition_by: Option<List>,

    /// On Citus: make a new table a distributed one, sharded by this column
    #[arg(long, value_name = "COLUMN", help_heading = TABLE)]
    distribute_by: Option<String>,

    /// On Citus: make a new table a reference table, copied to every node
    #[arg(long, help_heading = TABLE)]
    reference: bool,

    /// Types for some or all columns of a new table, such as "id int, zip text"
    #[arg(long, value_name = "DEFINITIONS", help_heading = TABLE)]
    columns: Option<String>,

    /// Empty the table first
    #[arg(long, help_heading = TABLE)]
    truncate_table: bool,

    /// Drop the table and create it anew first. Its grants and indexes are lost
    #[arg(long, help_heading = TABLE)]
    recreate_table: bool,

    /// Run no DDL: a missing table or partition is an error
    #[arg(long, help_heading = TABLE)]
    no_create: bool,

    /// Convert input columns of another type, by Postgres's assignment rules
    #[arg(long, help_heading = TABLE)]
    cast: bool,

    /// Let the input lack columns: inserts take the default, and updates leave them alone
    #[arg(long, help_heading = TABLE)]
    allow_missing_columns: bool,

    /// Add the input's new columns to the table
    #[arg(long, help_heading = TABLE)]
    add_columns: bool,

    /// Do the write and roll it back, for exact counts
    #[arg(long, help_heading = SAFETY)]
    pub dry_run: bool,

    /// Apply the write once: a repeat with this id changes nothing, and reports the first run
    #[arg(long, value_name = "ID", help_heading = SAFETY)]
    pub run_id: Option<String>,

    /// Keep the report in the ledger, for `pgwright history`
    #[arg(long, help_heading = SAFETY)]
    record: bool,

    /// Fail if the input has fewer rows
    #[arg(long, value_name = "N", help_heading = SAFETY)]
    min_rows: Option<u64>,

    /// Fail if the rows in the write's scope would shrink by more than this count or share
    #[arg(long, value_name = "N|P%", help_heading = SAFETY)]
    max_delete: Option<MaxDelete>,

    /// Fail if the write needs more new partitions [default: 1000]
    #[arg(long, value_name = "N", help_heading = SAFETY)]
    max_new_partitions: Option<usize>,

    /// How long to wait for a lock, such as 200ms, 5s or 2min [default: 60s]
    #[arg(long, value_name = "TIME", help_heading = SAFETY)]
    lock_timeout: Option<Timeout>,

    /// Commit new partitions without waiting for open readers, which may then miss them
    #[arg(long, help_heading = SAFETY)]
    no_commit_gate: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ModeName {
    #[default]
    Append,
    Overwrite,
    RecreatePartition,
    #[value(alias = "upsert-no-delete")]
    #[serde(alias = "upsert-no-delete")]
    Upsert,
    Merge,
    Sync,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum DuplicateRule {
    Last,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum NullRule {
    Match,
    Distinct,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum StrategyName {
    Rows,
    Swap,
}

/// Calls a builder's method only for an option that was given.
pub trait Given: Sized {
    fn with<T>(self, option: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match option {
            Some(value) => set(self, value),
            None => self,
        }
    }

    fn with_flag(self, flag: bool, set: impl FnOnce(Self) -> Self) -> Self {
        if flag { set(self) } else { self }
    }
}

impl Given for Target {}
impl Given for Mode {}
impl Given for Load {}

impl WriteOptions {
    /// The options with their templates filled in, and their files relative to `folder`.
    pub fn filled(&self, variables: &Variables, folder: &Path) -> Result<Self> {
        let mut filled = self.clone();
        let Self {
            query,
            r#where,
            on,
            order_by,
            delete_if,
            update_if,
            insert_if,
            delete_missing_if,
            columns,
            when,
            ..
        } = &mut filled;
        let given = [
            query,
            r#where,
            on,
            order_by,
            delete_if,
            update_if,
            insert_if,
            delete_missing_if,
            columns,
        ];
        for sql in given
            .into_iter()
            .flatten()
            .chain(when.iter_mut().flat_map(When::sql))
        {
            *sql = variables.sql(sql)?;
        }
        for file in filled
            .files
            .iter_mut()
            .filter(|file| *file != Path::new("-"))
        {
            *file = folder.join(file.to_str().map_or(Ok(file.clone()), |text| {
                variables.path(text).map(PathBuf::from)
            })?);
        }
        filled.table = variables.name(&self.table)?;
        filled.run_id = self
            .run_id
            .as_deref()
            .map(|id| variables.text(id))
            .transpose()?;
        Ok(filled)
    }

    /// Drops the pre-load flags if the table is among `reloaded`, and adds it if they stay.
    pub fn reload_once(&mut self, reloaded: &mut HashSet<String>) {
        if (self.truncate_table || self.recreate_table) && !reloaded.insert(self.table.clone()) {
            (self.truncate_table, self.recreate_table) = (false, false);
        }
    }

    pub fn load(&self) -> Result<Load> {
        Ok(Load::new(self.target()?, self.mode()?)
            .with(self.exclude.as_ref(), Load::exclude)
            .with_flag(self.dry_run, Load::dry_run)
            .with(self.run_id.as_ref(), Load::run_id)
            .with_flag(self.record, Load::record)
            .with(self.strategy, |load, name| match name {
                StrategyName::Rows => load.strategy(Strategy::Rows),
                StrategyName::Swap => load.strategy(Strategy::Swap),
            })
            .with(self.min_rows, Load::min_rows)
            .with(self.max_delete, |load, limit| match limit {
                MaxDelete::Rows(rows) => load.max_delete(rows),
                MaxDelete::Percent(percent) => load.max_delete_percent(percent),
            })
            .with(
                self.lock_timeout.map(|timeout| timeout.0),
                Load::lock_timeout,
            )
            .with_flag(self.no_commit_gate, Load::no_commit_gate))
    }

    /// Whether the command line should install the ledger first. A dry run changes nothing, so it does not.
    pub fn needs_ledger(&self) -> bool {
        (self.run_id.is_some() || self.record) && !self.dry_run
    }

    pub fn source(&self) -> Result<Source<'static>> {
        let is_stdin = |path: &PathBuf| path == Path::new("-");
        match (&self.query, &self.files[..]) {
            (None, []) => Err(invalid(
                "there is no input. Give files, - for standard input, or --query SQL",
            )),
            (None, [only]) if is_stdin(only) => Ok(self.reading.apply(Files::stdin()).into()),
            (None, files) if files.iter().any(is_stdin) => Err(invalid(
                "- (standard input) cannot be combined with other files. Give it alone",
            )),
            (None, files) => Ok(self.reading.apply(Files::new(files)).into()),
            (Some(query), []) => match self.reading.first_given() {
                Some(flag) => Err(invalid(format!(
                    "{flag} does not apply to --query, only to files"
                ))),
                None => Ok(Source::query(query, &[])),
            },
            (Some(_), [file, ..]) => Err(invalid(format!(
                "both --query and the file {} are given. Give one",
                file.display()
            ))),
        }
    }

    fn target(&self) -> Result<Target> {
        Ok(Target::new(&self.table)?
            .with(self.partition_by.as_ref(), Target::partition_by)
            .with(self.distribute_by.as_ref(), Target::distribute_by)
            .with_flag(self.reference, Target::reference)
            .with(self.columns.as_ref(), Target::columns)
            .with_flag(self.truncate_table, Target::truncate_table)
            .with_flag(self.recreate_table, Target::recreate_table)
            .with_flag(self.no_create, Target::no_create)
            .with_flag(self.cast, Target::cast)
            .with_flag(self.allow_missing_columns, Target::allow_missing_columns)
            .with_flag(self.add_columns, Target::add_columns)
            .with(self.max_new_partitions, Target::max_new_partitions))
    }

    /// Every setting is passed on whatever the mode, so that the library refuses those that do not apply.
    fn mode(&self) -> Result<Mode> {
        let add_to_key = |mode: Mode, column: &String| match column.split_once('=') {
            Some((target, source)) => mode.key_pair(target, source),
            None => mode.key([column]),
        };
        let on_duplicate = self.on_duplicate.map(|rule| match rule {
            DuplicateRule::Last => OnDuplicate::Last,
            DuplicateRule::Fail => OnDuplicate::Fail,
        });
        let null_keys = self.null_keys.map(|rule| match rule {
            NullRule::Match => NullKeys::Match,
            NullRule::Distinct => NullKeys::Distinct,
        });
        Ok(self
            .bare_mode()?
            .with(self.key.as_ref(), |mode, key| {
                key.into_iter().fold(mode, add_to_key)
            })
            .with(on_duplicate, Mode::on_duplicate)
            .with(self.order_by.as_ref(), Mode::order_by)
            .with(null_keys, Mode::null_keys)
            .with(self.delete_if.as_ref(), Mode::delete_if)
            .with(self.update_if.as_ref(), Mode::update_if)
            .with(self.insert_if.as_ref(), Mode::insert_if)
            .with(Some(&self.when), |mode, clauses| {
                clauses.iter().map(When::clause).fold(mode, Mode::when)
            })
            .with_flag(self.delete_missing, Mode::delete_missing)
            .with(self.delete_missing_if.as_ref(), Mode::delete_missing_if))
    }

    /// `--where` and `--on` choose the constructor, so the library never sees them on another mode.
    fn bare_mode(&self) -> Result<Mode> {
        use pgwright::PRIMARY_KEY;

        let refuse = |flag: &str, modes: &str| {
            let mode = self.mode.to_possible_value().unwrap_or_default();
            Err(invalid(format!(
                "{flag} does not apply to mode {}, only to {modes}",
                mode.get_name()
            )))
        };
        match (
            self.mode,
            self.r#where.as_ref().map(Predicate::sql),
            &self.on,
        ) {
            (ModeName::Append, None, None) => Ok(Mode::append()),
            (ModeName::Overwrite, None, None) => Ok(Mode::overwrite()),
            (ModeName::Overwrite, Some(scope), None) => Ok(Mode::overwrite_where(scope)),
            (ModeName::RecreatePartition, None, None) => Ok(Mode::recreate_partition()),
            (ModeName::Upsert, None, None) => Ok(Mode::upsert(PRIMARY_KEY)),
            (ModeName::Merge, None, None) => Ok(Mode::merge(PRIMARY_KEY)),
            (ModeName::Merge, None, Some(condition)) => Ok(Mode::merge_on(condition)),
            (ModeName::Sync, None, None) => Ok(Mode::sync(PRIMARY_KEY)),
            (ModeName::Sync, Some(scope), None) => Ok(Mode::sync_where(PRIMARY_KEY, scope)),
            (ModeName::Merge, Some(_), _) | (_, Some(_), None) => {
                refuse("--where", "overwrite and sync")
            }
            (_, _, Some(_)) => refuse("--on", "merge"),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};
    use serde_json::{from_value, json};

    use super::*;

    fn command() -> Command {
        WriteOptions::augment_args(Command::new("write"))
    }

    #[test]
    fn every_flag_is_a_key_with_underscores() {
        for flag in command()
            .get_arguments()
            .filter_map(|argument| argument.get_long())
        {
            let key = flag.replace('-', "_");
            // No option takes an object, so a key that is known fails on its value.
            let error = from_value::<WriteOptions>(json!({ &key: {} }))
                .unwrap_err()
                .to_string();
            assert!(!error.contains("unknown field"), "{key}: {error}");
        }
        let error = from_value::<WriteOptions>(json!({ "partition": ["dt"] })).unwrap_err();
        assert!(
            error.to_string().contains("unknown field `partition`"),
            "{error}"
        );
    }

    #[test]
    fn flags_and_keys_give_the_same_options() {
        let flags = "write t a.csv --mode upsert-no-delete --key a,b --partition-by hash(a,4),b --null NA \
                     --where x --max-delete 5 --lock-timeout 200ms --null-keys match --cast";
        let keys = json!({
            "table": "t", "files": ["a.csv"], "mode": "upsert-no-delete", "key": ["a", "b"],
            "partition_by": ["hash(a,4)", "b"], "null": ["NA"], "where": "x", "max_delete": 5,
            "lock_timeout": "200ms", "null_keys": "match", "cast": true,
        });
        let matches = command()
            .try_get_matches_from(flags.split_whitespace())
            .unwrap();
        assert_eq!(
            WriteOptions::from_arg_matches(&matches).unwrap(),
            from_value(keys).unwrap()
        );
    }
}
