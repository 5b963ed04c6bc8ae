//! Makes the table ready: the pre-load flags, then whatever is missing.

use super::draft::Draft;
use super::key::KeyIndex;
use super::step::{Effect, Fact, HazardKind, Step};
use super::{locks, tally};
use crate::error::Result;
use crate::request::mode::NullKeys;
use crate::sql::{
    AddColumns, AddKey, CreateIndex, CreateSchema, CreateTable, Delete, DropTable, Expr,
    LockTables, ReadTable, Truncate,
};
use crate::syntax::name::{Ident, TableName, listed};
use crate::table::layout::RecordedLayout;

pub(super) fn clear(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let Some(old) = draft
        .lookup
        .table
        .as_ref()
        .filter(|_| draft.intent.reloads())
    else {
        return Ok(Vec::new());
    };
    let (table, name) = (&old.name, old.name.plainly());
    let mut steps = vec![lock_out_readers(table)];
    if !draft.is_script() {
        steps.push(Step::new(
            "count the rows to remove",
            tally::of_table(old),
            Effect::Review(Fact::Cleared),
        ));
    }
    if draft.intent.load.target.recreate {
        draft.done.dropped = old
            .tree
            .nodes
            .iter()
            .map(|node| node.name.clone())
            .collect();
        let flattens = old.tree.is_partitioned() && !draft.table.tree.is_partitioned();
        let layout =
            flattens.then(|| "its partitioning, since --partition-by is not given".to_owned());
        let lost: Vec<String> = old
            .traits
            .belongings
            .iter()
            .cloned()
            .chain(layout)
            .collect();
        let with = if lost.is_empty() {
            String::new()
        } else {
            format!(", and with it {}", listed(&lost))
        };
        let message = format!("--recreate-table drops {name}{with}");
        draft
            .done
            .warnings
            .extend((!lost.is_empty()).then(|| message.clone()));
        steps.push(
            Step::new("drop the table", DropTable { table }, Effect::Define)
                .hazard(HazardKind::DropsTable, message),
        );
    } else {
        // TRUNCATE refuses a table that even a deferred foreign key refers to, and ignores row security.
        let deletes = old.traits.row_security || old.traits.referrers.iter().any(|key| !key.own);
        let sql = if deletes {
            Delete {
                table,
                condition: None,
            }
            .to_string()
        } else {
            Truncate { table }.to_string()
        };
        let step = Step::new("empty the table", sql, Effect::Define);
        steps.push(step.hazard(
            HazardKind::DeletesRows,
            format!("every row of {name} is removed"),
        ));
    }
    Ok(steps)
}

fn lock_out_readers(table: &TableName) -> Step {
    let lock = LockTables {
        tables: std::slice::from_ref(table),
        only: false,
        readers: true,
    };
    Step::new("lock the table", lock, Effect::LockTable { readers: true }).hazard(
        HazardKind::BlocksReaders,
        format!("queries on {} wait until the commit", table.plainly()),
    )
}

pub(crate) fn schema(schema: &Ident) -> [Step; 2] {
    // IF NOT EXISTS alone fails when two sessions race.
    let lock = locks::advisory(
        "wait for others that create the schema",
        "schema",
        schema.as_str(),
        false,
    );
    [
        lock,
        Step::new(
            format!("create schema {}", schema.as_str()),
            CreateSchema { schema },
            Effect::Define,
        ),
    ]
}

pub(super) fn create(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let (intent, planned) = (draft.intent, &draft.table);
    let (table, columns) = (&planned.name, &intent.fit.definitions[..]);
    let mut steps = Vec::new();
    if draft.adds_columns() {
        let add = Step::new(
            "add the new columns",
            AddColumns { table, columns },
            Effect::Define,
        );
        steps.extend([lock_out_readers(table), add]);
    } else if intent.fit.creates {
        steps.extend(
            (!draft.lookup.schema_exists)
                .then(|| schema(&table.schema))
                .into_iter()
                .flatten(),
        );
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
        // A table that is its own side table is indexed once it is full.
        steps.extend(index(draft).filter(|_| !draft.sorts || planned.tree.is_partitioned()));
    } else {
        return Ok(steps);
    }
    steps.push(Step::new(
        "read the catalog again",
        ReadTable,
        Effect::Review(Fact::OwnTable),
    ));
    Ok(steps)
}

/// What a new table gets on the key.
pub(super) fn index(draft: &Draft<'_>) -> Option<Step> {
    let (intent, table) = (draft.intent, &draft.table.name);
    let (columns, nulls_match) = (
        &intent.key.target[..],
        intent.key.nulls == Some(NullKeys::Match),
    );
    intent.key.index.map(|index| {
        let sql = match index {
            KeyIndex::Plain => CreateIndex { table, columns }.to_string(),
            _ => AddKey {
                table,
                columns,
                primary: index == KeyIndex::Primary,
                nulls_match,
            }
            .to_string(),
        };
        Step::new("index the key", sql, Effect::Define)
    })
}
