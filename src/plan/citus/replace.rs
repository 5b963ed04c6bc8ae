//! The deletes of overwrite and recreate-partition.
//!
//! The partitions are found first and by a query. Rows that a DELETE returned would all pass through the
//! coordinator, and Citus fails on such a DELETE if its condition is always false.

use crate::error::Result;
use crate::plan::draft::Draft;
use crate::plan::step::{Counted, Effect, Fact, HazardKind, Step};
use crate::plan::{replace, tally};
use crate::request::mode::{Action, Kind};
use crate::sql::citus::{Delete, Groups};
use crate::sql::{self, Expr};
use crate::syntax::name::Ident;

pub(super) fn deletes(draft: &Draft<'_>) -> Result<Vec<Step>> {
    let (intent, table) = (draft.intent, &draft.table.name);
    let (alias, condition) = match intent.load.mode.kind {
        Kind::Overwrite => (table.name.clone(), Expr::all(intent.scope.clone())),
        _ if intent.key.target.is_empty() => return replace::deletes(draft),
        _ => {
            let groups = Expr::trusted(
                Groups {
                    staging: &draft.rows(),
                    key: &intent.key.source,
                }
                .to_string(),
            );
            let (on, _) = intent
                .key
                .condition(&intent.fit, draft.found.null_keys.as_deref());
            let matches =
                sql::subquery(&[Expr::word("1")], Some(&groups.named("source")), Some(&on));
            (Ident::new("target"), Expr::word("EXISTS").then(&matches))
        }
    };
    let rows = sql::subquery(
        &[Expr::word("*")],
        Some(&Expr::from(table).named(&alias)),
        Some(&condition),
    );
    let touched = tally::touched(&draft.table, &rows.named("replaced"));
    let find = Step::new(
        "find the partitions of the rows to replace",
        touched,
        Effect::Review(Fact::Tally),
    );
    let delete = Delete {
        table,
        alias: &alias,
        rows: None,
        condition: &condition,
    };
    let delete = Step::new(
        "delete the rows to replace",
        delete,
        Effect::Write(Counted::Tag(Action::Delete)),
    )
    .hazard(HazardKind::DeletesRows, replace::hazard(draft));
    Ok(draft
        .table
        .tree
        .is_partitioned()
        .then_some(find)
        .into_iter()
        .chain([delete])
        .collect())
}
