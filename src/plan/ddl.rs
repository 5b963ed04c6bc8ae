//! Makes the table ready: the pre-load flags, then whatever is missing.

use super::changes::Changes;
use super::hazard::HazardKind;
use super::key::KeyIndex;
use super::locked::LockedTable;
use super::locks;
use super::logical::LogicalWrite;
use super::losses;
use super::program::Program;
use super::step::{Effect, Step};
use super::tally::{self, Entry};
use crate::request::mode::NullKeys;
use crate::sql::{
    AddColumns, AddKey, CreateIndex, CreateSchema, CreateTable, Delete, DropTable, Expr, LockMode,
    LockTables, Truncate,
};
use crate::syntax::name::{Ident, TableName};
use crate::table::Table;
use crate::table::layout::RecordedLayout;

/// Empties or drops the table, if a pre-load flag says so. The changes are the rows that go.
pub(crate) fn clear<'a>(write: &LogicalWrite<'_>, locked: &'a LockedTable) -> Program<'a, Changes> {
    let Some(old) = locked.catalog.table.as_ref().filter(|_| write.reloads) else {
        return Program::ready(Changes::default());
    };
    let table = &old.name;
    let remove = if write.load.target.recreate {
        let hazard = losses::dropping(old, &losses::of(write, old));
        Step::new("drop the table", DropTable { table }, Effect::Define)
            .hazard(HazardKind::DropsTable, hazard)
    } else {
        // TRUNCATE refuses a table that even a deferred foreign key refers to, and ignores row
        // security.
        let must_delete =
            old.traits.row_security || old.traits.referrers.iter().any(|key| !key.own);
        let sql = if must_delete {
            Delete {
                table,
                condition: None,
            }
            .to_string()
        } else {
            Truncate { table }.to_string()
        };
        let hazard = format!("every row of {} is removed", table.plainly());
        Step::new("empty the table", sql, Effect::Define).hazard(HazardKind::DeletesRows, hazard)
    };
    Program::from(lock_out_readers(table))
        .then(count_rows(old))
        .followed_by(remove.into())
}

fn count_rows(old: &Table) -> Program<'_, Changes> {
    let step = Step::new(
        "count the rows to remove",
        tally::of_table(old),
        Effect::Inspect,
    );
    Program::query(step, Changes::unknown(), |rows| {
        let mut changes = Changes::default();
        for row in rows {
            let entry = Entry::read(row)?;
            changes.rows.add(entry.action, entry.rows);
            changes.mark_in(&old.tree, entry.leaf(old)?, &entry.values, false);
        }
        Ok(changes)
    })
}

/// The table that this write drops, if any.
pub(super) fn dropped<'a>(write: &LogicalWrite<'_>, locked: &'a LockedTable) -> Option<&'a Table> {
    locked
        .catalog
        .table
        .as_ref()
        .filter(|_| write.reloads && write.load.target.recreate)
}

pub(super) fn lock_out_readers(table: &TableName) -> Step {
    let lock = LockTables {
        tables: std::slice::from_ref(table),
        only: false,
        mode: LockMode::AccessExclusive,
        waits: true,
    };
    let hazard = format!("queries on {} wait until the commit", table.plainly());
    Step::new("lock the table", lock, Effect::LockTable).hazard(HazardKind::BlocksReaders, hazard)
}

pub(crate) fn create_schema(schema: &Ident) -> [Step; 2] {
    let name = schema.as_str();
    [
        // IF NOT EXISTS alone fails when two sessions race.
        locks::advisory("wait for others that create the schema", "schema", name),
        Step::new(
            format!("create schema {name}"),
            CreateSchema { schema },
            Effect::Define,
        ),
    ]
}

/// Creates the table, or adds the new columns. A new table gets no index on its key yet.
pub(crate) fn create_or_alter(
    write: &LogicalWrite<'_>,
    locked: &LockedTable,
) -> Program<'static, ()> {
    let planned = &locked.table;
    let table = &planned.name;
    let columns = &write.columns.definitions;
    let mut steps = Vec::new();
    if write.adds_columns() {
        steps.push(lock_out_readers(table));
        steps.push(Step::new(
            "add the new columns",
            AddColumns { table, columns },
            Effect::Define,
        ));
    }
    if write.creates() {
        if !locked.catalog.schema_exists {
            steps.extend(create_schema(&table.schema));
        }
        let key = planned.tree.nodes[0]
            .key
            .map(|key| planned.tree.keys[key].clause());
        let layout = planned
            .recorded
            .as_deref()
            .map(|levels| Expr::literal(&RecordedLayout::write(levels)));
        let create = CreateTable {
            table,
            columns,
            key,
            layout,
        };
        steps.push(Step::new(
            format!("create table {}", table.plainly()),
            create,
            Effect::Define,
        ));
    }
    Program::of(steps)
}

/// Makes the indexes that the table is to get.
pub(crate) fn index(write: &LogicalWrite<'_>) -> Program<'static, ()> {
    let others = write
        .alterations
        .create_indexes(write.table(), write.creates());
    Program::of(index_key(write).into_iter().chain(others))
}

/// Gives a new table the index that the mode wants on its key.
fn index_key(write: &LogicalWrite<'_>) -> Option<Step> {
    let index = write.key.index?;
    let table = &write.table().name;
    let columns = &write.key.target;
    let sql = if index == KeyIndex::Plain {
        CreateIndex { table, columns }.to_string()
    } else {
        let nulls_match = write.key.nulls == Some(NullKeys::Match);
        AddKey {
            table,
            columns,
            primary: index == KeyIndex::Primary,
            nulls_match,
        }
        .to_string()
    };
    Some(Step::new("index the key", sql, Effect::Define))
}
