//! The DELETEs of the modes that replace rows wholesale.
//!
//! The partitions are found first and by a query. Rows that a DELETE returned would all pass
//! through the coordinator, and Citus fails on such a DELETE if its condition is always false.

use crate::plan::changes::Changes;
use crate::plan::dml::insert::target_alias;
use crate::plan::dml::operands::Dml;
use crate::plan::dml::replace;
use crate::plan::hazard::HazardKind;
use crate::plan::program::Program;
use crate::plan::step::{Effect, Step};
use crate::plan::tally;
use crate::request::mode::Action;
use crate::sql::citus::{Delete, Groups};
use crate::sql::{self, Expr};
use crate::syntax::name::Ident;

pub(crate) fn delete_scope(dml: Dml<'_>) -> Program<'_, Changes> {
    delete(
        dml,
        &dml.operands.table().name.name,
        &Expr::all(dml.operands.write.scope.clone()),
    )
}

/// Deletes the rows that share their key with an input row.
pub(crate) fn delete_groups(dml: Dml<'_>) -> Program<'_, Changes> {
    let operands = dml.operands;
    let groups = Groups {
        staging: operands.input,
        key: &operands.write.key.source,
    };
    let groups = Expr::trusted(groups.to_string()).named("source");
    let matches = sql::subquery(
        &[Expr::word("1")],
        Some(&groups),
        Some(&operands.matching().condition),
    );
    delete(dml, &target_alias(), &Expr::word("EXISTS").then(&matches))
}

/// `condition` calls the table `alias`.
fn delete<'a>(dml: Dml<'a>, alias: &Ident, condition: &Expr) -> Program<'a, Changes> {
    let table = dml.operands.table();
    let delete = Delete {
        table: &table.name,
        alias,
        rows: None,
        condition,
    };
    let delete = Step::new(replace::PURPOSE, delete, Effect::Write)
        .hazard(HazardKind::DeletesRows, replace::hazard(dml.operands.write));
    let delete = dml.counter().by_tag(delete, Action::Delete);
    if !table.tree.is_partitioned() {
        return delete;
    }
    let rows = sql::subquery(
        &[Expr::word("*")],
        Some(&Expr::from(&table.name).named(alias)),
        Some(condition),
    );
    let touched = tally::touched(table, &rows.named("replaced"));
    let find = Step::new(
        "find the partitions of the rows to replace",
        touched,
        Effect::Inspect,
    );
    dml.counter().by_tally(find).plus(delete)
}
