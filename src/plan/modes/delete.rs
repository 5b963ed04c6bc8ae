//! Deletes the rows whose keys are in the input.

use super::operation::{Operation, skipping_rest};
use crate::error::{Error, Result};
use crate::plan::changes::Changes;
use crate::plan::citus;
use crate::plan::dml::operands::{Classified, Dml, Operands};
use crate::plan::dml::replace;
use crate::plan::hazard::HazardKind;
use crate::plan::locked::Sharing;
use crate::plan::logical::LogicalWrite;
use crate::plan::obstacles::{Obstacles, Reason};
use crate::plan::program::Program;
use crate::plan::rules::{Conditions, Deletes, KeyRule, ModeRules};
use crate::request::mode::{Action, Clause, Mode};
use crate::syntax::name::listed;

pub(super) struct Delete;

impl Operation for Delete {
    fn rules(&self, _: &Mode) -> ModeRules {
        ModeRules {
            key: KeyRule::Selects,
            on_duplicate: None,
            keeps_first: false,
            conditions: Conditions::None,
            clauses: vec![Clause::matched(Action::Delete)],
            deletes: Deletes::ByClause,
            stores_rows: false,
            can_share: true,
            keeps_versions: false,
            own_columns: None,
        }
    }

    fn check(&self, write: &LogicalWrite<'_>) -> Result<()> {
        if write.creates() {
            return Err(Error::unsupported(
                "mode delete creates no table, so it has no first write. Plan it against the table",
            ));
        }
        Ok(())
    }

    fn sharing(&self, _: &LogicalWrite<'_>) -> Sharing {
        Sharing::OwnRows
    }

    fn obstacles(&self, _: &LogicalWrite<'_>) -> Obstacles {
        Obstacles::all(Reason::new("mode delete stores no rows"))
    }

    fn classify<'a>(&self, _: Operands<'a>) -> Program<'a, Option<Classified>> {
        Program::ready(None)
    }

    fn statements<'a>(&self, dml: Dml<'a>) -> Result<Program<'a, Changes>> {
        let write = dml.operands.write;
        let delete = if write.is_distributed() {
            citus::replace::delete_groups(dml)
        } else {
            replace::delete_keys(dml)
        };
        let delete = delete.hazard(HazardKind::DeletesRows, hazard(write));
        Ok(delete.map(move |changes| skipping_rest(changes, dml.rows)))
    }
}

fn hazard(write: &LogicalWrite<'_>) -> String {
    let table = write.table();
    let name = table.name.plainly();
    let key = listed(&write.key.target);
    let hazard = format!("the rows of {name} whose ({key}) is in the input are deleted");
    match table.traits.referrers.iter().find(|key| key.cascades) {
        Some(key) => format!(
            "{hazard}, and a foreign key carries that on to {}",
            key.table
        ),
        None => hazard,
    }
}
