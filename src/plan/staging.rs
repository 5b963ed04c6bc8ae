//! The temporary tables that hold a write's rows before they touch the target.

use super::draft::Draft;
use super::intent::{Host, Intent};
use super::step::{Effect, Step};
use crate::error::Result;
use crate::sql::{CopyIn, CreateTemporary, Expr, Fill, Truncate};
use crate::syntax::name::{TableName, stable_hash};
use crate::table::Column;

/// A temporary table's name and definitions. The name follows from the definitions, so that the writes of
/// one transaction share a table, and a thousand of them do not fill the server's lock table.
pub(super) fn named(role: &str, definitions: Vec<Expr>) -> (TableName, Vec<Expr>) {
    let hash = stable_hash(&Expr::array(definitions.clone()).to_string()) >> 16;
    (
        TableName::temporary(format!("pgwright_{role}_{hash:012x}")),
        definitions,
    )
}

/// A table for these columns, after one that numbers the rows.
pub(super) fn table(role: &str, columns: &[Column]) -> (TableName, Vec<Expr>) {
    named(
        role,
        [Expr::word("pgwright_row bigint")]
            .into_iter()
            .chain(columns.iter().map(Column::definition))
            .collect(),
    )
}

pub(super) fn create(purpose: &str, (table, columns): &(TableName, Vec<Expr>)) -> Step {
    Step::new(purpose, CreateTemporary { table, columns }, Effect::Scratch)
}

/// How the rows get into the staging table.
pub(crate) struct Staging {
    pub create: Vec<Step>,
    /// The table that the source fills.
    pub entry: TableName,
    /// Takes the rows from there to the staging table, if those differ.
    pub convert: Option<Step>,
}

impl Staging {
    pub fn new(intent: &Intent<'_>) -> Self {
        let staging = table("staging", &intent.fit.input);
        let mut create = vec![create("make the staging table", &staging)];
        let Some(raw) = intent.fit.raw.as_deref().map(|raw| table("raw", raw)) else {
            return Self {
                create,
                entry: staging.0,
                convert: None,
            };
        };
        create.push(self::create(
            "make a table for the rows in their own types",
            &raw,
        ));
        let fill = Fill {
            staging: &staging.0,
            rows: &Expr::from(&raw.0),
            numbered: false,
        };
        let convert = Step::new(
            "convert the rows to the table's types",
            fill,
            Effect::Scratch,
        );
        Self {
            create,
            entry: raw.0,
            convert: Some(convert),
        }
    }

    pub fn copy(&self) -> Step {
        Step::new(
            "stage the rows",
            CopyIn {
                table: &self.entry,
                columns: &[],
                binary: true,
            },
            Effect::Scratch,
        )
    }

    pub fn query(&self, query: &Expr) -> Step {
        let fill = Fill {
            staging: &self.entry,
            rows: &query.parenthesized(),
            numbered: true,
        };
        Step::new("stage the query's rows", fill, Effect::Scratch)
    }
}

/// Empties the temporary tables where the transaction may go on to use them again.
pub(super) fn tidy(draft: &mut Draft<'_>) -> Result<Vec<Step>> {
    let intent = draft.intent;
    if intent.context.host == Host::Own && !draft.is_script() {
        return Ok(Vec::new());
    }
    let raw = intent.fit.raw.as_deref().map(|raw| table("raw", raw).0);
    let tables = [Some(intent.staging()), raw, draft.found.changes.clone()];
    let empty = |table| {
        Step::new(
            "empty a temporary table",
            Truncate { table: &table },
            Effect::Scratch,
        )
    };
    Ok(tables.into_iter().flatten().map(empty).collect())
}
